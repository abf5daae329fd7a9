"""The entries of a page's YAML. They are read from its nodes, since only those have lines and show a repeated key."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import yaml

from spec_impl.errors import unknown
from spec_impl.spec.cells import Argument, CellError, parse_argument
from spec_impl.spec.markdown import Page, Place, SpecError

_SIZE_LIMIT = 1 << 16  # YAML is slow to parse
_DEPTH_LIMIT = 8
_FULL_WIDTH = str.maketrans(
    {"：": ": ", "，": ", ", "、": ", ", "［": "[", "］": "]", "【": "[", "】": "]", "｛": "{", "｝": "}"}
)


@dataclass(frozen=True)
class Entry:
    key: str
    place: Place
    node: yaml.Node | None

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.node, yaml.MappingNode)

    @property
    def is_list(self) -> bool:
        return isinstance(self.node, yaml.SequenceNode)

    def items(self, may_be_empty: bool = False) -> list["Entry"]:
        if not isinstance(self.node, yaml.SequenceNode) or not (self.node.value or may_be_empty):
            raise SpecError(self.place, f"`{self.key}` must be a list", "write it as `[one, another]`")
        return [replace(self, node=item) for item in self.node.value]

    def text(self) -> str:
        if not isinstance(self.node, yaml.ScalarNode) or not self.node.value:
            raise SpecError(self.place, f"`{self.key}` must be text")
        return str(self.node.value)

    def choice(self, *choices: str) -> str:
        if self.text().lower() not in choices:
            raise SpecError(self.place, f"`{self.key}` cannot be `{self.text()}`", f"choose from {', '.join(choices)}")
        return self.text().lower()

    def argument(self) -> Argument:
        """A parameter's value. YAML's own rules would read `1e-5` as text, and `no` as false."""
        if self.is_list:
            return tuple(map(Entry.argument, self.items()))
        try:
            return parse_argument(self.text())
        except CellError as error:
            raise SpecError(self.place, str(error)) from None

    def names(self) -> tuple[str, ...]:
        items = self.node.value if isinstance(self.node, yaml.SequenceNode) else []
        if not items or not all(isinstance(item, yaml.ScalarNode) for item in items):
            raise SpecError(self.place, f"`{self.key}` must be a list of names", "write it as `[one, another]`")
        return tuple(item.value.lower() for item in items)

    def entries(self) -> dict[str, "Entry"]:
        if not isinstance(self.node, yaml.MappingNode):
            raise SpecError(self.place, f"`{self.key}` must be a mapping", "write it as `key: value`")
        entries: dict[str, Entry] = {}
        for key, value in self.node.value:
            place = replace(self.place, line=key.start_mark.line + 2)
            if (name := Entry("key", place, key).text().lower()) in entries:
                raise SpecError(place, f"`{name}` is repeated")
            entries[name] = Entry(name, place, value)
        return entries

    def fields(self, required: Sequence[str], optional: Sequence[str]) -> dict[str, "Entry"]:
        entries, known = self.entries(), [*required, *optional]
        for key, entry in entries.items():
            if key not in known:
                raise SpecError.at(entry.place, unknown("key", key, known))
        for key in required:
            if key not in entries:
                raise SpecError(self.place, f"`{key}` is missing")
        return entries


def root_entry(page: Page) -> Entry:
    top = Place(page.path, 1)
    if page.front_matter is None:
        raise SpecError(top, "an RFC starts with front matter", "put its number, title and status between `---` lines")
    if len(page.front_matter) > _SIZE_LIMIT:
        raise SpecError(top, f"the front matter is larger than the limit of {_SIZE_LIMIT >> 10} KiB")
    text, depth = "\n".join(map(_with_plain_signs, page.front_matter.expandtabs(2).split("\n"))), 0
    try:
        # Composing is recursive, and the interpreter's limit on that is not ours to rely on.
        for event in yaml.parse(text, yaml.SafeLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _DEPTH_LIMIT:
                raise SpecError(top, "the front matter is nested too deeply")
        return Entry("front matter", top, yaml.compose(text, yaml.SafeLoader))
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        place = replace(top, line=mark.line + 2) if mark else top
        raise SpecError(place, f"the front matter is not YAML: {getattr(error, 'problem', error)}") from None


def _with_plain_signs(line: str) -> str:
    """A Chinese keyboard types full-width punctuation. In a title it is meant."""
    if title := re.match(r"(?i)title *[:：]", line):
        return f"title: {line[title.end() :]}"
    return line.translate(_FULL_WIDTH)
