"""An RFC's front matter: its number, title, status and operators.

It is read from YAML's nodes and not its values, since only they have lines and show a repeated key.
"""

import keyword
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import yaml

from spec_impl.errors import UsageError, unknown
from spec_impl.formats import DTYPES, Format, dtypes_named
from spec_impl.spec.markdown import Page, Place, SpecError
from spec_impl.spec.model import RESULT, SHARED, Operator, Rfc

_SIZE_LIMIT = 1 << 16  # YAML is slow to parse
_DEPTH_LIMIT = 8
# Names that the tables and the scripts that call a target use for something else.
_COLUMNS = ("clause", "level", "dtypes", "dout", "where", "result", "rule", "check", "basis")
_RESERVED = (*_COLUMNS, RESULT, SHARED, "fmt", "np", "op", "got", "exact", "any", "raises")


@dataclass(frozen=True)
class _Entry:
    key: str
    place: Place
    node: yaml.Node | None

    def text(self) -> str:
        if not isinstance(self.node, yaml.ScalarNode) or not self.node.value:
            raise SpecError(self.place, f"`{self.key}` must be text")
        return str(self.node.value)

    def choice(self, *choices: str) -> str:
        if self.text().lower() not in choices:
            raise SpecError(self.place, f"`{self.key}` cannot be `{self.text()}`", f"choose from {', '.join(choices)}")
        return self.text().lower()

    def names(self) -> tuple[str, ...]:
        items = self.node.value if isinstance(self.node, yaml.SequenceNode) else []
        if not items or not all(isinstance(item, yaml.ScalarNode) for item in items):
            raise SpecError(self.place, f"`{self.key}` must be a list of names", "write it as `[one, another]`")
        return tuple(item.value.lower() for item in items)

    def entries(self) -> dict[str, "_Entry"]:
        if not isinstance(self.node, yaml.MappingNode):
            raise SpecError(self.place, f"`{self.key}` must be a mapping", "write it as `key: value`")
        entries: dict[str, _Entry] = {}
        for key, value in self.node.value:
            place = replace(self.place, line=key.start_mark.line + 2)
            if (name := _Entry("key", place, key).text().lower()) in entries:
                raise SpecError(place, f"`{name}` is repeated")
            entries[name] = _Entry(name, place, value)
        return entries

    def fields(self, required: Sequence[str], optional: Sequence[str]) -> dict[str, "_Entry"]:
        entries, known = self.entries(), [*required, *optional]
        for key, entry in entries.items():
            if key not in known:
                raise SpecError.at(entry.place, unknown("key", key, known))
        for key in required:
            if key not in entries:
                raise SpecError(self.place, f"`{key}` is missing")
        return entries


def read_front_matter(page: Page) -> Rfc:
    """The RFC, as yet without clauses."""
    fields = _root(page).fields(["number", "title", "status"], ["operators"])
    if not re.fullmatch(r"[0-9]{1,4}", fields["number"].text()):
        raise SpecError(fields["number"].place, "`number` must be a number of up to four digits")
    status = fields["status"].choice("draft", "accepted", "withdrawn")
    operators = tuple(map(_operator, fields["operators"].entries().values())) if "operators" in fields else ()
    return Rfc(page, int(fields["number"].text()), fields["title"].text(), status, operators, ())


def is_usable_name(word: str) -> bool:
    return bool(re.fullmatch(r"[a-z][a-z0-9_]*", word)) and not keyword.iskeyword(word) and word not in _RESERVED


def read_dtypes(names: Sequence[str], place: Place) -> tuple[Format, ...]:
    try:
        chosen = {fmt for name in names for fmt in dtypes_named(name.strip())}
    except UsageError as error:
        raise SpecError.at(place, error) from None
    return tuple(fmt for fmt in DTYPES.values() if fmt in chosen)


def _root(page: Page) -> _Entry:
    top = Place(page.path, 1)
    if page.front_matter is None:
        raise SpecError(top, "an RFC starts with front matter", "put its number, title and status between `---` lines")
    if len(page.front_matter) > _SIZE_LIMIT:
        raise SpecError(top, f"the front matter is larger than the limit of {_SIZE_LIMIT >> 10} KiB")
    text, depth = page.front_matter.expandtabs(2), 0
    try:
        # Composing is recursive, and the interpreter's limit on that is not ours to rely on.
        for event in yaml.parse(text, yaml.SafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _DEPTH_LIMIT:
                raise SpecError(top, "the front matter is nested too deeply")
        return _Entry("front matter", top, yaml.compose(text, yaml.SafeLoader))
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        place = replace(top, line=mark.line + 2) if mark else top
        raise SpecError(place, f"the front matter is not YAML: {getattr(error, 'problem', error)}") from None


def _operator(entry: _Entry) -> Operator:
    name, place = entry.key, entry.place
    fields = entry.fields(["operands", "dtypes"], ["result", "elementwise", "aliases"])
    operands = fields["operands"].names()
    for word in (name, *operands):
        if not is_usable_name(word):
            raise SpecError(place, f"`{word}` cannot name an operator or operand", "use another identifier")
    if len(set(operands)) != len(operands) or len(operands) > 3:
        raise SpecError(place, f"`{name}` needs one to three operands, with different names")
    operator = Operator(
        name,
        place,
        operands,
        read_dtypes(fields["dtypes"].names(), fields["dtypes"].place),
        result=fields["result"].choice("same", "bool", "real", "chosen") if "result" in fields else "same",
        elementwise="elementwise" not in fields or fields["elementwise"].choice("true", "false") == "true",
        aliases=fields["aliases"].names() if "aliases" in fields else (),
    )
    if operator.is_cast and operands != ("x",):
        raise SpecError(place, f"`{name}` chooses its result's dtype, so it is a cast", "give it one operand, `x`")
    return operator
