"""The elements of a matrix product that are not finite, computed again in case a step of torch's overflowed."""

import torch
from torch import Tensor

from spec_impl.kernels.frontend.composed import is_known_finite
from spec_impl.kernels.frontend.rows import from_parts, parts_of, row_kernel
from spec_impl.kernels.runtime.rows.launch import RowCall
from spec_impl.kernels.trace.arithmetic import Arithmetic
from spec_impl.kernels.trace.rows import Row, in_float64, total
from spec_impl.kernels.trace.unbounded import Unbounded
from spec_impl.kernels.trace.value import Element, Value


def without_overflow(left: Tensor, right: Tensor, product: Tensor) -> Tensor:
    if is_known_finite(product):
        return product
    batch = product.shape[:-2]
    left, right, stack = (x.expand(*batch, -1, -1).reshape(-1, *x.shape[-2:]) for x in (left, right, product))
    call = RowCall(product.dtype, axes=[-2])
    return _finite_or_again.compute(call, left[..., None], right[:, None], stack[:, :, None]).view(product.shape)


@row_kernel(differentiable=False)
def _finite_or_again(left: Row, right: Row, product: Value) -> Element:
    left.passes.may_retry = True
    if not left.passes.is_retry:
        return product
    if not left.dtype.is_complex:
        return from_parts(_dot(left, right))
    (a, b), (c, d) = parts_of(left), parts_of(right)
    return from_parts(_dot(a, c) - _dot(b, d), _dot(a, d) + _dot(b, c))


def _dot(x: Row, y: Row) -> Unbounded:
    if x.dtype != torch.float64:  # which has room for these, and is much quicker without an exponent
        return Unbounded(total(in_float64(x) * in_float64(y)))
    sums = Arithmetic(x)
    return sums.total(sums.numbers(x) * sums.numbers(y))
