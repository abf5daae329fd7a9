"""Other readings of a formula that a kernel's wrong results fit. Each points to a kind of mistake."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from spec_impl.calls import Call
from spec_impl.check.findings import Finding
from spec_impl.check.simpler_arrays import axis_named, reshaped
from spec_impl.formats import FloatFormat
from spec_impl.oracle import Enclosed, Numbers, OutsideDomainError, as_numbers, enclose_call, plain_results
from spec_impl.spec.signature import Signature

_FEWEST = 8  # elements, which do not fit a factor by chance
_BLOCKS = [2**power for power in range(12, 1, -1)]


def reading_of(signature: Signature, findings: Sequence[Finding]) -> str:
    """Returns the first that any of these findings fits, in words that follow "fits". The last is the one shown."""
    shown = findings[-1].outcome.call
    for finding in findings:
        call, output = finding.outcome.call, finding.output
        fmt, shape = call.outputs[output]
        if len(call) == 1 and isinstance(fmt, FloatFormat) and not finding.clause.rows:
            got = as_numbers(fmt, finding.got).reshape(1, *shape)
            for reading in (_torch, _zeros, _factor, _tail, _narrow_sums):
                with suppress(OutsideDomainError), np.errstate(all="ignore"):
                    if text := next(reading(signature, call, output, got), ""):
                        return f"{text}, in a larger call" if reading is _factor and call is not shown else text
    return ""


def _fits(got: Numbers, enclosed: Enclosed) -> bool:
    """A bound that would take zeros too is no evidence."""
    is_inside = (np.abs(got - enclosed.value) <= enclosed.tolerance) | (got == enclosed.value)
    is_narrow = enclosed.tolerance.sum() < np.abs(enclosed.value).sum() / 2
    return bool(is_inside.all() and is_narrow)


def _torch(signature: Signature, call: Call, output: str, got: Numbers) -> Iterator[str]:
    if not call.gradients and np.array_equal(plain_results(signature, call)[output], got[0], equal_nan=True):
        yield (
            "what the reference itself gives in torch on a CPU. So one of torch's steps breaks its RFC, "
            "or else this bound is a bug in opspec"
        )


def _zeros(signature: Signature, call: Call, output: str, got: Numbers) -> Iterator[str]:
    if not got.any() and _is_varied(enclose_call(signature, call)[output].value):
        yield "a result that is left at zero"


def _is_varied(value: Numbers) -> bool:
    return bool(np.count_nonzero(value) >= _FEWEST and len(np.unique(value)) > 2)


def _factor(signature: Signature, call: Call, output: str, got: Numbers) -> Iterator[str]:
    value, tolerance = enclose_call(signature, call)[output]
    if _is_varied(value):
        factor = float((got * value).sum() / (value * value).sum())
        if _fits(got, Enclosed(factor * value, abs(factor) * tolerance)) and abs(factor - 1) > 1e-3:
            yield f"the true result times {factor:.4g}"


def _tail(signature: Signature, call: Call, output: str, got: Numbers) -> Iterator[str]:
    """The results, as far as they go, are those for an axis that ends with its last whole block."""
    assert call.frame
    for name, size in call.frame.sizes.items():
        for whole in dict.fromkeys(size // block * block for block in _BLOCKS if size > block and size % block):
            if shorter := reshaped(signature, call, call.frame.resized({name: whole})):
                enclosed = enclose_call(signature, shorter)[output]
                head = got[tuple(map(slice, enclosed.value.shape))] if got.ndim == enclosed.value.ndim else got
                if head.shape == enclosed.value.shape and _fits(head, enclosed):
                    yield f"a missing tail: right for the first {whole} of {axis_named(call.frame, name)} = {size}"


def _narrow_sums(signature: Signature, call: Call, output: str, got: Numbers) -> Iterator[str]:
    for dtype in ("float16", "bfloat16"):
        enclosed = enclose_call(signature, call, frozenset([f"{dtype}-accumulator"]))[output]
        # Any result that is nearly right fits so wide a bound. Such sums would use some of it.
        if _fits(got, enclosed) and (np.abs(got - enclosed.value) > enclosed.tolerance / 64).any():
            yield f"sums that are kept in {dtype}"
