"""The declaration of an array operator: the names of its operands' axes, its index operands and its outputs."""

import re
from collections.abc import Mapping
from dataclasses import replace
from math import prod

from spec_impl.assumptions import Assumption
from spec_impl.errors import UsageError, unknown
from spec_impl.formats import DTYPES, FloatFormat, Format, IntFormat, dtypes_named
from spec_impl.spec.entries import Entry
from spec_impl.spec.markdown import SpecError
from spec_impl.spec.model import Form, Operator

ARRAY_KEYS = ("shapes", "forms", "when", "gradients", "indices", "outputs", "where")
LEADING = "..."  # any number of axes, which are the same in each operand that has them
_NAME = r"[A-Za-z][A-Za-z0-9_]*"
_SIZE = re.compile(rf"({_NAME}|[0-9]{{1,6}})([*+]({_NAME}|[0-9]{{1,6}}))*")


def size_of(axis: str, sizes: Mapping[str, int]) -> int:
    """An axis is a name, a number, or sums and products of those."""
    if axis in sizes:
        return sizes[axis]
    return sum(
        prod(int(word) if word.isdigit() else sizes[word] for word in term.split("*")) for term in axis.split("+")
    )


def names_in(axis: str) -> list[str]:
    return [word for word in re.split("[*+]", axis) if not word.isdigit()]


def sizes_in(form: Form) -> set[str]:
    return {name for axes in form.shapes.values() for axis in axes if axis != LEADING for name in names_in(axis)}


def with_shapes(operator: Operator, fields: Mapping[str, Entry]) -> Operator:
    if "shapes" not in fields:
        hint = f"name each operand's axes, as in `shapes: {{{operator.operands[0]}: [N, C]}}`"
        raise SpecError(operator.place, f"`{operator.name}` is an array operator, so it needs `shapes`", hint)
    shapes = {name: _axes(entry) for name, entry in fields["shapes"].fields(operator.operands, []).items()}
    operator = replace(
        operator,
        shapes={name: shapes[name] for name in operator.operands},
        when=_when(operator, fields["when"]) if "when" in fields else {},
        has_gradients="gradients" not in fields or fields["gradients"].choice("true", "false") == "true",
    )
    others = fields["forms"].items() if "forms" in fields else []
    operator = replace(operator, other_forms=tuple(_form(operator, entry) for entry in others))
    for form in operator.forms:
        for name in {str(value) for value in form.values.get("dtype", ())} - DTYPES.keys():
            raise SpecError.at(fields["parameters"].place, unknown("dtype", name, DTYPES))
        for name in sizes_in(form) & form.values.keys():
            if not all(type(value) is int and value > 0 for value in form.values[name]):
                message = f"the parameter `{name}` is a size, so its values must be 1 or more"
                raise SpecError(fields["shapes"].place, message)
    sizes = set.intersection(*map(sizes_in, operator.forms))
    if any(fmt.parts > 1 for formats in (operator.dtypes, *operator.own_dtypes.values()) for fmt in formats):
        raise SpecError(fields["dtypes"].place, "an array operator cannot have a complex dtype")

    indices = fields["indices"].fields([], operator.operands) if "indices" in fields else {}
    relations = fields["where"].items() if "where" in fields else []
    outputs = fields["outputs"].names() if "outputs" in fields else ()
    if not all(re.fullmatch(_NAME, name) for name in outputs) or len(set(outputs)) < len(outputs):
        raise SpecError(fields["outputs"].place, "each output needs an identifier of its own")
    return replace(
        _led_by_floats(operator),
        indices={name: _limit(operator, entry, sizes) for name, entry in indices.items()},
        relations=tuple(_relation(entry, sizes | operator.parameters.keys()) for entry in relations),
        outputs=outputs if len(outputs) > 1 else (),
    )


def _form(operator: Operator, entry: Entry) -> Form:
    """Reads a further form, whose entry lists only what differs from the first."""
    first, given = operator.forms[0], entry.fields([], [*operator.operands, *operator.parameters, "when"])
    shapes = {name: _axes(given[name]) if name in given else axes for name, axes in first.shapes.items()}
    values = {
        name: tuple(map(Entry.argument, given[name].items())) if name in given else own
        for name, own in first.values.items()
    }
    return Form(shapes, values, _when(operator, given["when"]) if "when" in given else first.when)


def _when(operator: Operator, entry: Entry) -> dict[str, tuple[Format, ...]]:
    try:
        named = entry.fields([], operator.operands).items()
        return {name: tuple(fmt for word in item.names() for fmt in dtypes_named(word)) for name, item in named}
    except SpecError:
        raise
    except UsageError as error:
        raise SpecError.at(entry.place, error) from None


def _led_by_floats(operator: Operator) -> Operator:
    """An operator's dtype is that of its floats, even if `dtypes` lists an index or a mask first."""
    dtypes = {name: operator.own_dtypes.get(name, operator.dtypes) for name in operator.operands}
    floats = [name for name, formats in dtypes.items() if any(isinstance(fmt, FloatFormat) for fmt in formats)]
    if not set(floats) <= operator.own_dtypes.keys() or not floats:
        return operator
    leading = dtypes.pop(floats[0])
    return replace(operator, dtypes=leading, own_dtypes=dtypes)


def _axes(entry: Entry) -> tuple[str, ...]:
    items = entry.items(may_be_empty=True)
    if items and items[0].text() == LEADING:
        return (LEADING, *map(_axis, items[1:]))
    return tuple(map(_axis, items))


def _axis(entry: Entry) -> str:
    text = entry.text().replace(" ", "")
    if not _SIZE.fullmatch(text):
        hint = "write a name, a number, or a sum or product such as `2*D`. Only the first may be `...`"
        raise SpecError(entry.place, f"cannot read the size `{entry.text()}`", hint)
    return text


def _limit(operator: Operator, entry: Entry, sizes: set[str]) -> str:
    """What an index operand's values are less than."""
    if not all(isinstance(fmt, IntFormat) for fmt in operator.own_dtypes.get(entry.key, operator.dtypes)):
        hint = f"add `{entry.key}: [int64]` to `dtypes`"
        raise SpecError(entry.place, f"`{entry.key}` holds indices, so its dtypes must be integers", hint)
    for name in set(names_in(limit := _axis(entry))) - sizes:
        raise SpecError.at(entry.place, unknown("size", name, sizes))
    return limit


def _relation(entry: Entry, names: set[str]) -> Assumption:
    try:
        relation = Assumption.parse(entry.text())
        for name in relation.names - names:
            raise unknown("size", name, names)
    except UsageError as error:
        raise SpecError.at(entry.place, error) from None
    return relation
