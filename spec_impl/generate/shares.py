"""How much effort a signature gets. A framework makes one kernel for many dtypes, and has hundreds of signatures."""

from spec_impl.budget import Effort
from spec_impl.formats import DTYPES, FLOAT32, FloatFormat, Format, IntFormat
from spec_impl.oracle import keeps_shape
from spec_impl.spec.model import Kind
from spec_impl.spec.signature import Signature


def effort_for(signature: Signature, is_users: bool) -> Effort:
    """A user's own functions are few, which leaves time for everything."""
    if signature.terms.is_quick:
        return Effort.QUICK
    if signature.operator.example:  # whose author waits for the verdict
        return Effort.FULL
    # Of a row operator's parameters, only one that changes the length of a result has a bearing on layouts.
    operator = signature.operator
    if (
        operator.kind is Kind.ROW
        and not signature.has_first_arguments
        and (operator.gives != "row" or keeps_shape(signature))
    ):
        return Effort.FULL if is_users else Effort.MINOR
    if is_users:
        return Effort.THOROUGH
    return Effort.FULL if _leads(signature) else Effort.LIGHT


def _leads(signature: Signature) -> bool:
    """Whether its dtype leads its family. With parameters that are not at their first values, only one dtype leads."""
    operator = signature.operator
    if operator.kind is Kind.ARRAY:  # whose formula is slow to enclose, and is mostly about floats
        is_first = all(fmt == operator.own_dtypes[name][0] for name, fmt in signature.own_formats.items())
        if not is_first or (isinstance(signature.fmt, IntFormat) and FLOAT32 in operator.dtypes):
            return False
    if not signature.has_first_arguments:
        return signature.fmt == (FLOAT32 if FLOAT32 in operator.dtypes else operator.dtypes[0])
    if operator.result == "widened" and isinstance(signature.fmt, IntFormat) and DTYPES["int64"] in operator.dtypes:
        return signature.fmt.name == "int64"  # a target that cannot widen an int32 is not judged on one
    formats = [signature.fmt, *filter(None, [signature.to])]
    return all(_leader(fmt) == fmt or _leader(fmt) not in operator.dtypes for fmt in formats)


def _leader(fmt: Format) -> Format:
    if fmt.parts == 2:
        return DTYPES["complex64"]
    if isinstance(fmt, FloatFormat):
        return DTYPES["float16" if fmt.bits <= 16 else "float32"]
    return DTYPES["int32"]
