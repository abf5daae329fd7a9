"""isinf, isnan and isfinite."""

import torch

from spec_impl.kernels.dtypes import ALL
from spec_impl.kernels.frontend.decorator import elementwise
from spec_impl.kernels.trace.floats import is_finite, is_infinite, is_nan
from spec_impl.kernels.trace.value import Complex, Element, Value


@elementwise(ALL)
def isinf(x: Element) -> Value:
    """Whether each element is +∞ or −∞. A complex number is infinite if either part is."""
    if isinstance(x, Complex):
        return is_infinite(x.real) | is_infinite(x.imag)
    return is_infinite(x) if x.dtype.is_floating_point else x.constant(False, torch.bool)


@elementwise(ALL)
def isnan(x: Element) -> Value:
    """Whether each element is a NaN. A complex number is one if either part is."""
    if isinstance(x, Complex):
        return is_nan(x.real) | is_nan(x.imag)
    return is_nan(x) if x.dtype.is_floating_point else x.constant(False, torch.bool)


@elementwise(ALL)
def isfinite(x: Element) -> Value:
    """Whether each element is neither infinite nor a NaN. A complex number is finite if both parts are."""
    if isinstance(x, Complex):
        return is_finite(x.real) & is_finite(x.imag)
    return is_finite(x) if x.dtype.is_floating_point else x.constant(True, torch.bool)
