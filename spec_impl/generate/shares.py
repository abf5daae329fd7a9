"""Which signatures get every layout. A framework makes one kernel for many dtypes, and has hundreds of signatures."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from numpy.random import Generator

from spec_impl.budget import Effort
from spec_impl.formats import DTYPES, FLOAT32, FloatFormat, Format, IntFormat
from spec_impl.oracle import keeps_shape
from spec_impl.spec.model import Kind
from spec_impl.spec.signature import Signature

Layout = TypeVar("Layout")

_SHARE = 5


def has_main_dtype(signature: Signature) -> bool:
    """Whether it has float32, or else the operator's first dtype."""
    dtypes = signature.operator.dtypes
    return signature.fmt == (FLOAT32 if FLOAT32 in dtypes else dtypes[0])


def gets_every_layout(signature: Signature) -> bool:
    """True in the leading dtype of each family. Parameters that are not at their first values have one such dtype."""
    operator = signature.operator
    if signature.is_thorough:
        return True
    if not signature.has_first_arguments:
        # Of a row operator's, only one that changes the length of a result has a bearing on layouts.
        return has_main_dtype(signature) and (
            operator.kind is not Kind.ROW or (operator.gives == "row" and not keeps_shape(signature))
        )
    if operator.result == "widened" and isinstance(signature.fmt, IntFormat) and DTYPES["int64"] in operator.dtypes:
        return signature.fmt.name == "int64"  # a target that cannot widen an int32 is not judged on one
    formats = [signature.fmt, *filter(None, [signature.to])]
    return all(_leader(fmt) == fmt or _leader(fmt) not in operator.dtypes for fmt in formats)


def effort_for(signature: Signature) -> Effort:
    if signature.is_thorough:
        return Effort.THOROUGH
    return Effort.FULL if gets_every_layout(signature) else Effort.LIGHT


def chosen_for(signature: Signature, layouts: Iterable[Layout], rng: Generator) -> Iterator[Layout]:
    """All of the layouts, or else the first and one in five of the rest."""
    is_whole, turn = gets_every_layout(signature), rng.integers(_SHARE)
    return (layout for number, layout in enumerate(layouts) if is_whole or not number or number % _SHARE == turn)


def _leader(fmt: Format) -> Format:
    if fmt.parts == 2:
        return DTYPES["complex64"]
    if isinstance(fmt, FloatFormat):
        return DTYPES["float16" if fmt.bits <= 16 else "float32"]
    return DTYPES["int32"]
