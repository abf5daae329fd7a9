"""From what a reviewer types to the answers."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from spec_impl.errors import UsageError, unknown
from spec_impl.explain import arrays, elementwise, formulas
from spec_impl.explain.answer import Answer
from spec_impl.explain.samples import Sampler
from spec_impl.explain.sizes import framed, read_shape
from spec_impl.formats import Format, dtypes_named, typed
from spec_impl.spec.catalog import Catalog
from spec_impl.spec.cells import Argument, CellError, Setting, parse_argument
from spec_impl.spec.model import BY_ARRAY, SHARED, Kind, Operator
from spec_impl.spec.signature import Signature


@dataclass(frozen=True)
class Explanation:
    fmt: Format
    notes: list[str]
    answers: list[Answer]


def explain(
    catalog: Catalog,
    name: str,
    texts: Sequence[str],
    dtype: str | None = None,
    dout: str | None = None,
    axes: str | None = None,
    to: str | None = None,
    settings: Sequence[str] = (),
) -> Explanation:
    """Each of `settings` is `NAME=VALUE`, for a parameter or for an operand that has dtypes of its own."""
    operator = _operator(catalog, name)
    may_be_left_out = len(operator.optional) if operator.kind in BY_ARRAY else 0
    if not 0 <= (count := len(operator.operands)) - len(texts) <= may_be_left_out:
        advice = ", and quote a value that has spaces or brackets" if texts else ", or --shape for the tolerances"
        raise UsageError(
            f"{operator.name} takes {count} {'value' if count == 1 else 'values'}, not {len(texts)}",
            f"give {' and '.join(operator.operands)}{advice}",
        )
    given = dict(zip(operator.operands, texts, strict=False)) | ({} if dout is None else {"dout": dout})
    shared = [text for operand, text in given.items() if operand not in operator.own_dtypes]
    fmt = _dtype(operator, dtype) if dtype else typed.natural_dtype(shared, _dtypes(operator, to), dout is not None)
    drawn: dict[str, Argument] = {}
    if operator.kind is Kind.ARRAY:
        given = {key: text for key, text in given.items() if key not in operator.optional or text.lower() != "none"}
        drawn, settings = _apart(operator, settings, axes, given, fmt)
    signature = _signatures(operator, fmt, to, settings)[0]
    read = {operand: typed.read(text, signature.format_of(operand)) for operand, text in given.items()}
    operands = {operand: value.ranks for operand, value in read.items()}
    if operator.kind is Kind.ARRAY:
        answers = formulas.answers(signature, operands, drawn, catalog.clauses_of(SHARED))
    elif operator.kind in BY_ARRAY:
        answers = arrays.answers(signature, operands, axes, catalog.clauses_of(SHARED))
    else:
        answers = elementwise.answers(signature, operands, axes)
    return Explanation(fmt, list(dict.fromkeys(note for value in read.values() for note in value.notes)), list(answers))


def samplers_for(
    catalog: Catalog,
    name: str,
    shapes: Sequence[str],
    dtype: str | None = None,
    axes: str | None = None,
    to: str | None = None,
    settings: Sequence[str] = (),
) -> list[Sampler]:
    """Returns samplers of operands with those shapes: one for `dtype`, or else one for each of the usual floats."""
    operator, read = _operator(catalog, name), list(map(read_shape, shapes))
    samplers = []
    for fmt in [_dtype(operator, dtype)] if dtype else _usual_dtypes(operator, to):
        drawn, others = dict[str, Argument](), settings
        if operator.kind is Kind.ARRAY:
            drawn, others = _apart(operator, settings, axes, {}, fmt)
        signature = min(_signatures(operator, fmt, to, others), key=lambda item: item.forms[0])
        if fmt.parts > 1 or signature.result.parts > 1:
            raise UsageError("tolerances are derived only for real dtypes", "choose another --dtype")
        samplers.append(Sampler(signature, *framed(signature, read, axes, drawn)))
    return samplers


def _dtypes(operator: Operator, to: str | None) -> Sequence[Format]:
    """Returns the dtypes that an operand may have. For a cast, they are the partners of the dtype that it gives."""
    return operator.result_formats(_dtype(operator, to)) if to and operator.kind is Kind.CAST else operator.dtypes


def _usual_dtypes(operator: Operator, to: str | None) -> list[Format]:
    """The first of these groups that the operator has, or else one dtype."""
    own = _dtypes(operator, to)
    groups = ([fmt for fmt in dtypes_named(name) if fmt in own] for name in ("float", "float8", "int32"))
    return next(filter(None, groups), [own[0]])


def _operator(catalog: Catalog, name: str) -> Operator:
    operator = catalog.operator(name)
    if operator.kind is Kind.TOPIC:
        raise UsageError(f"{operator.name} has only prose clauses", f"read them with `opspec show {operator.name}`")
    return operator


def _apart(
    operator: Operator, settings: Sequence[str], axes: str | None, given: Mapping[str, str], fmt: Format
) -> tuple[dict[str, Argument], list[str]]:
    """Splits the settings into an array operator's parameters, which take any value, and the others.

    A mask that is given as numbers is taken to have a float dtype.
    """
    if axes:
        settings = [*settings, f"axis={axes}"]
    values, others = {}, []
    for setting in settings:
        name, _, text = map(str.strip, setting.partition("="))
        if name not in operator.parameters:
            others.append(setting)
            continue
        try:
            values[name] = parse_argument(text)
        except CellError as error:
            raise UsageError(f"cannot set `{name}`: {error}") from None
    for name in operator.may_share_dtype:
        if re.search(r"(?i)\d|inf|∞", given.get(name, "")) and not any(item.startswith(name) for item in others):
            others.append(f"{name}={fmt.name}")
    return values, others


def _signatures(operator: Operator, fmt: Format, to: str | None, settings: Sequence[str]) -> list[Signature]:
    """Returns the signatures that have the dtype, the destination and the settings."""
    if operator.kind is Kind.CAST and not to:
        raise UsageError(f"{operator.name} needs a dtype to cast to", "add --to, as in `--to float16`")
    if to and operator.kind is not Kind.CAST:
        raise UsageError(f"{operator.name} is not a cast", "leave out --to")
    signatures = [item for item in Signature.all_of(operator, fmt) if not to or item.to == _dtype(operator, to)]
    if not signatures:
        partners = ", ".join(item.name for item in operator.result_formats(fmt))
        raise UsageError(f"{operator.name} is not specified from {fmt.name} to {to}", f"choose --to from {partners}")
    for setting in settings:
        name, _, text = (word.strip() for word in setting.replace("−", "-").partition("="))
        if name in operator.own_dtypes:
            choices = [item.name for item in operator.own_dtypes[name]]
            signatures = [item for item in signatures if item.own_formats[name] in dtypes_named(text)]
        elif name in operator.parameters:
            choices = list(map(str, operator.parameters[name].values))
            test = Setting.of(name, "=", text.lower())
            signatures = [item for item in signatures if test.holds(item.arguments[name])]
        elif known := [*operator.parameters, *operator.own_dtypes]:
            raise unknown("parameter", name, known)
        else:
            raise UsageError(f"{operator.name} has no parameter to set", "leave out --set")
        if not signatures:
            raise UsageError(f"the RFC does not specify `{setting}`", f"choose {name} from {', '.join(choices)}")
    return signatures


def _dtype(operator: Operator, name: str) -> Format:
    named = dtypes_named(name)
    usable = ", ".join(fmt.name for fmt in operator.dtypes if len(named) == 1 or fmt in named)
    if len(named) > 1 and usable:
        raise UsageError(f"`{name}` is ambiguous: it is a group of dtypes", f"choose from {usable}")
    if named[0] not in operator.dtypes:
        raise UsageError(
            f"{operator.name} is not specified for {name}",
            f"choose from {', '.join(fmt.name for fmt in operator.dtypes)}",
        )
    return named[0]
