"""An RFC's front matter: its number, title, status, reference and operators."""

import keyword
import math
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from spec_impl.errors import UsageError
from spec_impl.formats import DTYPES, Format, dtypes_named
from spec_impl.spec import release_1
from spec_impl.spec.entries import Entry, root_entry
from spec_impl.spec.markdown import Page, Place, SpecError
from spec_impl.spec.model import RESULT, SHARED, Kind, Operator, Parameter, ReferenceName, Rfc
from spec_impl.spec.shapes import ARRAY_KEYS, with_shapes

# Names that the tables and the scripts that call a target use for something else.
_COLUMNS = ("clause", "level", "dtypes", "operators", "dout", "where", "result", "rule", "check", "basis")
_RESERVED = (*_COLUMNS, RESULT, SHARED, "fmt", "np", "op", "got", "exact", "any", "raises")
_ONLY_COLUMNS = {"where", "rule"}  # free for an operator or a parameter, since neither heads a column
_KEYS = [
    "kind",
    "result",
    "parameters",
    "optional",
    "gives",
    "parts",
    "per_column",
    "view",
    "wide_scalars",
    "symbol",
    "aliases",
    "calls",
    "elementwise",
    *ARRAY_KEYS,
]
# The parameters that each kind's driver knows how to fill in, and the forms that each can take.
_DRIVEN: dict[Kind, dict[str, tuple[str, ...]]] = {
    Kind.ROW: {"axis": ("one", "one-or-all", "several"), "keepdims": ("any",), "dtype": ("any",)},
    Kind.CONTRACTION: {"axes": ("pairs",)},
}
# By the number of operands.
_SYMBOLS = {
    1: ("-", "+", "~", "abs"),
    2: ("+", "-", "*", "/", "//", "%", "**", "<<", ">>", "&", "|", "^", "==", "!=", "<", "<=", ">", ">="),
}
_MOST_SIGNATURES = 1000
_SAME = "same"  # among an operand's own dtypes, it stands for the operator's


def read_front_matter(page: Page) -> Rfc:
    """The RFC, as yet without clauses."""
    root = root_entry(page)
    fields = root.fields(["number", "title", "status"], ["reference", "operators", "topics"])
    if not re.fullmatch(r"[0-9]{1,4}", fields["number"].text()):
        raise SpecError(fields["number"].place, "`number` must be a number of up to four digits")
    number, title = int(fields["number"].text()), fields["title"].text()
    status = fields["status"].choice("draft", "accepted", "withdrawn")
    groups: release_1.Groups
    if "reference" in fields:
        reference, groups = _reference(fields["reference"]), {}
    else:
        reference, groups = ReferenceName(root.place, release_1.reference_of(number, title)), release_1.GROUPS
    declared = [
        read(entry, groups)
        for key, read in (("operators", _operator), ("topics", _topic))
        if key in fields
        for entry in fields[key].entries().values()
    ]
    reference = replace(reference, is_for_rows=any(operator.kind is Kind.ROW for operator in declared))
    operators = tuple(replace(operator, reference=reference) for operator in declared)
    return Rfc(page, number, title, status, operators, (), reference)


def is_usable_name(word: str) -> bool:
    return bool(re.fullmatch(r"[a-z][a-z0-9_]*", word)) and not keyword.iskeyword(word) and word not in _RESERVED


def read_dtypes(names: Sequence[str], place: Place, groups: release_1.Groups) -> tuple[Format, ...]:
    """`groups` are those that mean less than they usually do."""
    try:
        named = [dtypes_named(name) for name in names]
    except UsageError as error:
        raise SpecError.at(place, error) from None
    chosen = {fmt for formats in named for fmt in groups.get(formats, formats)}
    return tuple(fmt for fmt in DTYPES.values() if fmt in chosen)


def _reference(entry: Entry) -> ReferenceName:
    name = entry.text()
    if name.lower().endswith(".py"):
        return ReferenceName(entry.place, entry.place.path.parent / name.replace("\\", "/"))
    if not _is_dotted(name):
        raise SpecError(entry.place, f"`{name}` is neither a .py file nor a module's name")
    return ReferenceName(entry.place, name)


def _is_dotted(name: str) -> bool:
    return name.isascii() and all(word.isidentifier() and not keyword.iskeyword(word) for word in name.split("."))


def _require_usable(words: Collection[str], what: str, place: Place) -> None:
    for word in words:
        if not is_usable_name(word):
            raise SpecError(place, f"`{word}` cannot name {what}", "use another identifier")


def _topic(entry: Entry, groups: release_1.Groups) -> Operator:
    fields = entry.fields(["dtypes"], ["aliases"])
    _require_usable([entry.key], "a topic", entry.place)
    dtypes = read_dtypes(fields["dtypes"].names(), fields["dtypes"].place, groups)
    aliases = fields["aliases"].names() if "aliases" in fields else ()
    return Operator(entry.key, entry.place, Kind.TOPIC, (), dtypes, aliases=aliases)


def _operator(entry: Entry, groups: release_1.Groups) -> Operator:
    name, place = entry.key, entry.place
    fields = entry.fields(["operands", "dtypes"], _KEYS)
    operands = fields["operands"].names()
    _require_usable({name} - _ONLY_COLUMNS, "an operator or operand", place)
    _require_usable(operands, "an operator or operand", place)
    if len(set(operands)) != len(operands):
        raise SpecError(place, f"the operands of `{name}` need different names")
    dtypes, own_dtypes = _dtypes(fields["dtypes"], operands, groups)
    result = fields["result"].choice("same", "real", "widened", "chosen", *DTYPES) if "result" in fields else "same"
    kind = Kind.CAST if result == "chosen" else Kind.ELEMENTWISE
    if "kind" in fields:
        kind = Kind(fields["kind"].choice("elementwise", "cast", "row", "contraction", "array"))
    if len(operands) > 3 and kind is not Kind.ARRAY:
        raise SpecError(place, f"`{name}` needs one to three operands", "an operator of `kind: array` may have more")
    operator = Operator(
        name,
        place,
        kind,
        operands,
        dtypes,
        own_dtypes,
        may_share_dtype=tuple(key for key in own_dtypes if _SAME in fields["dtypes"].entries()[key].names()),
        result="chosen" if kind is Kind.CAST else result,
        aliases=fields["aliases"].names() if "aliases" in fields else (),
        calls=_calls(fields["calls"]) if "calls" in fields else {},
        optional=_optional(fields["optional"], operands) if "optional" in fields else {},
        may_return_view="view" in fields and fields["view"].choice("true", "false") == "true",
        may_widen_scalars="wide_scalars" not in fields or fields["wide_scalars"].choice("true", "false") == "true",
        symbol=_symbol(fields["symbol"], operands) if "symbol" in fields else "",
    )
    if "elementwise" in fields and fields["elementwise"].choice("true", "false") == "false" and "kind" not in fields:
        return release_1.with_kind(operator)
    if "parameters" in fields:
        operator = _with_parameters(operator, fields["parameters"])
    operator = _with_row_keys(operator, fields)
    if "optional" in fields and fields["optional"].is_list and kind is not Kind.ARRAY:
        raise SpecError(fields["optional"].place, "`optional` must be a mapping", "write it as `operand: default`")
    if kind is Kind.ARRAY:
        operator = with_shapes(operator, fields)
    elif keys := [key for key in ARRAY_KEYS if key in fields]:
        raise SpecError(fields[keys[0]].place, f"`{keys[0]}` is about an array operator", "add `kind: array`")
    _require_fit(operator)
    return operator


def _symbol(entry: Entry, operands: Sequence[str]) -> str:
    if len(operands) not in _SYMBOLS:
        raise SpecError(entry.place, "only an operator of one or two operands can have a `symbol`")
    return entry.choice(*_SYMBOLS[len(operands)])


def _dtypes(
    entry: Entry, operands: Sequence[str], groups: release_1.Groups
) -> tuple[tuple[Format, ...], dict[str, tuple[Format, ...]]]:
    """A list is for all the operands. In a mapping the first entry is for those that have none."""
    entries = entry.fields([], operands) if entry.is_mapping else {"": entry}
    if not entries:
        raise SpecError(entry.place, "`dtypes` is empty")
    (_, first), *others = entries.items()
    own = {
        name: read_dtypes([word for word in item.names() if word != _SAME], item.place, groups) for name, item in others
    }
    return read_dtypes(first.names(), first.place, groups), own


def _optional(entry: Entry, operands: Sequence[str]) -> dict[str, int | float | str]:
    if entry.is_list:  # an array operator's reference gets None for an operand that is left out
        if not set(entry.names()) <= set(operands[1:]):
            raise SpecError(entry.place, "`optional` lists some of the operands after the first")
        return dict.fromkeys(entry.names(), 0)
    found: dict[str, int | float | str] = {}
    for name, item in entry.fields([], operands[1:]).items():
        value = item.argument()
        found[name] = value if isinstance(value, (int, float)) else item.choice("least", "greatest")
    return found


def _calls(entry: Entry) -> dict[str, str]:
    calls = entry.entries()
    for item in calls.values():
        if not _is_dotted(item.text()) or "." not in item.text():
            hint = "write it like `torch.special.logit`; for any other call, wrap it in a function and use --impl"
            raise SpecError(item.place, f"`{item.text()}` is not the dotted name of a function", hint)
    return {target: item.text() for target, item in calls.items()}


def _with_parameters(operator: Operator, entry: Entry) -> Operator:
    entries, known = entry.entries(), _DRIVEN.get(operator.kind, {})
    _require_usable(entries.keys() - _ONLY_COLUMNS, "a parameter", entry.place)
    if shared := entries.keys() & operator.operands:
        raise SpecError(entry.place, f"`{min(shared)}` names both an operand and a parameter")
    driven = {name: item.choice(*known[name]) for name, item in entries.items() if name in known}
    parameters = {name: _parameter(item, operator.kind) for name, item in entries.items() if name not in known}
    return replace(operator, parameters=parameters, driven=driven)


def _parameter(entry: Entry, kind: Kind) -> Parameter:
    if entry.key == "dtype" and kind is not Kind.ARRAY:
        raise SpecError(entry.place, "only a row or array operator can have the parameter `dtype`")
    if not entry.is_mapping:
        return Parameter(tuple(dict.fromkeys(map(Entry.argument, entry.items()))))
    fields = entry.fields(["default"], ["values"])
    values = [fields["default"], *(fields["values"].items() if "values" in fields else ())]
    return Parameter(tuple(dict.fromkeys(map(Entry.argument, values))), is_optional=True)


def _with_row_keys(operator: Operator, fields: dict[str, Entry]) -> Operator:
    for key in ("gives", "parts", "per_column"):
        if key in fields and operator.kind is not Kind.ROW:
            raise SpecError(fields[key].place, f"`{key}` is about a row operator", "add `kind: row`")
    gives = fields["gives"].choice("value", "row", "index") if "gives" in fields else "value"
    is_apart = "parts" in fields and fields["parts"].choice("together", "apart") == "apart"
    result = "int64" if gives == "index" and "result" not in fields else operator.result
    per_column = fields["per_column"].names() if "per_column" in fields else ()
    if not set(per_column) <= set(operator.operands[1:]):
        raise SpecError(fields["per_column"].place, "`per_column` lists some of the operands after the first")
    return replace(operator, gives=gives, judges_parts_apart=is_apart, result=result, per_column=per_column)


def _require_fit(operator: Operator) -> None:
    """Raises unless the declaration suits the operator's kind."""
    name, kind, driven = operator.name, operator.kind, operator.driven
    if operator.result == "chosen" and (kind is not Kind.CAST or operator.operands != ("x",)):
        raise SpecError(
            operator.place, f"`{name}` chooses its result's dtype, so it is a cast", "give it one operand, `x`"
        )
    if kind is Kind.CONTRACTION and (operator.operands != ("x", "y") or operator.own_dtypes or operator.parameters):
        raise SpecError(operator.place, "a contraction has the operands `x` and `y`, of one dtype, and at most `axes`")
    if operator.gives == "row" and (operator.takes_all_axes or "keepdims" in driven):
        raise SpecError(operator.place, f"`{name}` gives a row, so it has one axis and no `keepdims`")
    if kind not in (Kind.ELEMENTWISE, Kind.ARRAY) and not operator.optional.keys() <= set(operator.per_column):
        raise SpecError(
            operator.place, "only an elementwise or array operator's operand, or a `per_column` one, can be `optional`"
        )
    if operator.per_column and "axis" in driven:
        raise SpecError(operator.place, f"`{name}` has `per_column` operands, so its rows lie along the last axis")
    if operator.judges_parts_apart and operator.result not in ("same", "widened"):
        raise SpecError(operator.place, f"the parts of `{name}` cannot be judged apart, since its result has none")
    parameters = () if kind is Kind.ARRAY else operator.parameters.values()
    choices = [*operator.own_dtypes.values(), *(parameter.values for parameter in parameters)]
    if (count := len(operator.dtypes) * math.prod(map(len, choices))) > _MOST_SIGNATURES:
        message = f"`{name}` has {count:,} combinations of dtypes and parameters, and the limit is {_MOST_SIGNATURES:,}"
        raise SpecError(operator.place, message, "list fewer values")
