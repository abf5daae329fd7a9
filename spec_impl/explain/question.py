"""From what a reviewer types to the answers."""

import importlib
import importlib.util
from collections.abc import Sequence
from dataclasses import dataclass

from spec_impl.check.inputs import Signature
from spec_impl.check.validate import require_names
from spec_impl.errors import UsageError
from spec_impl.explain import elementwise, typed
from spec_impl.explain.answer import Answer
from spec_impl.formats import Format, dtypes_named
from spec_impl.spec.catalog import Catalog
from spec_impl.spec.model import Operator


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
) -> Explanation:
    operator = catalog.operator(name)
    if len(texts) != (count := len(operator.operands)):
        raise UsageError(
            f"{operator.name} takes {count} value{'s' * (count > 1)}, not {len(texts)}",
            f"give {' and '.join(operator.operands)}, and quote a value that has spaces or brackets",
        )
    given = dict(zip(operator.operands, texts, strict=True)) | ({} if dout is None else {"dout": dout})
    fmt = (
        _dtype(operator, dtype)
        if dtype
        else typed.natural_dtype(list(given.values()), operator.dtypes, dout is not None)
    )
    if operator.is_cast and not to:
        raise UsageError(f"{operator.name} needs a dtype to cast to", "add --to, as in `--to float16`")
    if to and not operator.is_cast:
        raise UsageError(f"{operator.name} is not a cast", "leave out --to")
    signature = Signature(operator, fmt, _dtype(operator, to) if to else None)
    read = {operand: typed.read(text, signature.format_of(operand)) for operand, text in given.items()}
    operands = {operand: value.ranks for operand, value in read.items()}
    clauses = catalog.clauses_of(operator.name)
    require_names(clauses, operator)

    if operator.elementwise:
        if axes is not None:
            raise UsageError(f"{operator.name} is elementwise, and has no axes", "leave out --axes")
        answers = elementwise.answers(signature, clauses, operands)
    elif importlib.util.find_spec(module := f"{__package__}.{operator.name}"):
        # An operator with prose clauses has a module of its own here, which knows which of them decides.
        answers = importlib.import_module(module).answers(signature, clauses, operands, axes)
    else:
        raise UsageError(f"{operator.name} has only prose clauses", f"read them with `opspec show {operator.name}`")
    return Explanation(fmt, list(dict.fromkeys(note for value in read.values() for note in value.notes)), list(answers))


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
