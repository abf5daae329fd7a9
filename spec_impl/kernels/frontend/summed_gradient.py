"""The gradient of an operand that was broadcast, as one row kernel. Only the sum has to fit the dtype."""

from collections.abc import Callable, Sequence
from functools import reduce
from inspect import Parameter, Signature
from operator import itemgetter
from typing import Any

import torch
from torch import Tensor

from spec_impl.kernels.dtypes import HALVES, arithmetic_dtype, count_parts
from spec_impl.kernels.frontend.rows import RowOp, broadcast_axes, from_parts
from spec_impl.kernels.runtime.kernel import KernelFunction, OnOwnDtypes, applied
from spec_impl.kernels.runtime.rows.launch import RowCall
from spec_impl.kernels.trace.arithmetic import Arithmetic
from spec_impl.kernels.trace.convert import cast, convert
from spec_impl.kernels.trace.floats import absolute, is_finite, split_exponent
from spec_impl.kernels.trace.primitives import larger, where
from spec_impl.kernels.trace.rows import Row
from spec_impl.kernels.trace.unbounded import Unbounded
from spec_impl.kernels.trace.value import Complex, Element, Value

_FAR = 1000  # an exponent near the end of float64's range


class SummedGradient:
    def __init__(self, name: str, parameters: Sequence[str], position: int, gradient: KernelFunction) -> None:
        self._position = position

        # A row kernel casts its first operand to its result's dtype, so that one is `dout` again, and is not read.
        def kernel(model: Row, *operands: Any) -> Element:
            own, dout = model.passes.spread(operands[position]), operands[-1]
            others: list[Row] = [*operands[:position], *operands[position + 1 :]]

            def terms(term: Callable[..., Any]) -> Row:
                return others[0].map(lambda *xs: term(gradient, *xs[:position], own, *xs[position:]), *others[1:])

            return _sum(terms, dout, model.dtype)

        kinds = {"model": Row, **dict.fromkeys(parameters, Row), parameters[position]: Value, "dout": Row}
        kernel.__name__ = f"{name}_summed_grad_{parameters[position]}"
        kernel.__signature__ = Signature(  # type: ignore[attr-defined]
            [Parameter(each, Parameter.POSITIONAL_ONLY, annotation=kind) for each, kind in kinds.items()]
        )
        self.op = RowOp(kernel, (), "operands", differentiable=True)

    def __call__(self, operands: Sequence[Tensor], dout: Tensor) -> Tensor:
        own = operands[self._position]
        tensors = [x if x.dim() else x.to(dout.device) for x in operands]
        total = self.op(RowCall(own.dtype, broadcast_axes(own.shape, dout.shape)), dout, *tensors, dout)
        return total.reshape(own.shape) if own.dim() else total.reshape(()).to(own.device)


def _sum(terms_by: Callable[[Callable[..., Any]], Row], dout: Row, own_dtype: torch.dtype) -> Element:
    """The sum of the gradients of an operand's copies. `dout` has the operands' promoted dtype."""
    sums = Arithmetic(dout, torch.float32 if dout.dtype in HALVES else torch.float64)
    terms = terms_by(_unbounded_term if sums.is_retry else _plain_term)
    parts = [terms.map(itemgetter(part), dtype=sums.dtype) for part in range(count_parts(own_dtype))]
    if sums.is_retry:
        return from_parts(*sums.totals(*parts))
    # A sum below this may be wrong for the terms that underflowed.
    least = convert(dout.length, sums.dtype) * (2 * torch.finfo(arithmetic_dtype(dout.dtype)).smallest_normal)
    totals = sums.totals(*map(sums.numbers, parts))
    return from_parts(*(sums.doubted(total, lambda size: (size > 0) & (size < least)) for total in totals))


def _plain_term(gradient: KernelFunction, *elements: Element) -> Sequence[Value]:
    """One term in plain floats. If it may have underflowed to 0, it is the least subnormal, which the sum shows."""
    dtype = arithmetic_dtype(elements[-1].dtype)
    term = _term(gradient, dtype, elements[-1].dtype, elements)
    if all(x.dtype == torch.float16 for x in elements):  # what float32 loses is nothing to them
        return _parts(term)
    is_lost = reduce(Value.__and__, (_is_nonzero(cast(x, dtype)) for x in elements), ~_is_nonzero(term))
    return [where(is_lost, part.bits.constant(1).view(part.dtype), part) for part in _parts(term)]


def _unbounded_term(gradient: KernelFunction, *elements: Element) -> list[Unbounded]:
    """A gradient is linear in `dout`. So a term beyond even float64's range comes from a `dout` that is scaled."""
    *operands, dout = elements
    wide = torch.promote_types(dout.dtype, torch.float64)
    plain, upstream = _parts(_term(gradient, wide, dout.dtype, elements)), _parts(cast(dout, wide))
    _, exponent = split_exponent(reduce(larger, map(absolute, upstream)))
    fits, size = reduce(Value.__and__, map(is_finite, plain)), reduce(larger, map(absolute, plain))
    shift = where(fits, where(size < 2.0**-_FAR, _FAR - larger(exponent, 0), 0), -_FAR - exponent)
    scaled = [Unbounded.split(part, shift).rounded(torch.float64) for part in upstream]
    term = _term(gradient, wide, dout.dtype, [*operands, Complex(*scaled) if wide.is_complex else scaled[0]])
    return [Unbounded.split(part, -shift) for part in _parts(term)]


def _term(gradient: KernelFunction, dtype: torch.dtype, promoted: torch.dtype, elements: Sequence[Element]) -> Element:
    """One element's gradient in `dtype`, for the operands as the operator saw them."""
    *operands, dout = elements
    if not isinstance(gradient, OnOwnDtypes):
        operands = [cast(x, promoted) for x in operands]
    return applied(gradient, dtype, [*operands, dout])


def _parts(x: Element) -> Sequence[Value]:
    return x if isinstance(x, Complex) else [x]


def _is_nonzero(x: Element) -> Value:
    return reduce(Value.__or__, (part != 0 for part in _parts(x)))
