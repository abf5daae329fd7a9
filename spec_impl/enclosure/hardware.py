"""RFC 38: what the allowances add to the radius of a step."""

from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from spec_impl import allowances
from spec_impl.allowances import APPROXIMATE_DIVISION, FP8_ACCUMULATOR, NARROW_SUMS, NOTHING, TF32, Allowed
from spec_impl.enclosure.intervals import Interval, limits

# The allowances under which a formula is being enclosed.
ALLOWED: ContextVar[Allowed] = ContextVar("ALLOWED", default=NOTHING)
# No option permits these, which round every sum after each term. They are allowed only to explain a fault.
ACCUMULATORS = {"float16-accumulator": torch.float16, "bfloat16-accumulator": torch.bfloat16}

_HALVES = {torch.float16: "float16", torch.bfloat16: "bfloat16"}
_FLOAT8 = (torch.float8_e4m3fn, torch.float8_e5m2, torch.float8_e4m3fnuz, torch.float8_e5m2fnuz)
_DIVISION_ULPS = 2.5  # from the exact quotient
# The steps whose result has the elements of their first operand, at most scaled.
_PASSING = {"_to_copy", "clone", "div", "neg", "index", "index_select", "gather", "repeat", "constant_pad_nd"}


def error_of_a_term(dtype: torch.dtype) -> float:
    """A whole ULP of the accumulator, since tensor cores truncate."""
    narrow = [limits(ACCUMULATORS[name]).unit for name in ALLOWED.get() if name in ACCUMULATORS]
    return max([limits(dtype).wide_ulp, *narrow])


def division_ulps(dtype: torch.dtype) -> float:
    """Returns what a division or a square root may add to its rounding, in ULP of float32."""
    return _DIVISION_ULPS if APPROXIMATE_DIVISION in ALLOWED.get() and dtype != torch.float64 else 0


def source_of(x: Interval, y: Interval) -> torch.dtype:
    """Returns the dtype in which a kernel would hand the factors of a product to a tensor core."""
    if x.origin in _FLOAT8 and y.origin in _FLOAT8:
        return torch.float8_e4m3fn
    return x.origin if x.dtype not in _HALVES and x.origin in _HALVES and x.origin == y.origin else x.dtype


def as_factor(x: Interval, source: torch.dtype) -> Interval:
    """Returns a factor of a product, with room for the bits that TF32 drops. Rounding them away loses no more."""
    if TF32 not in ALLOWED.get() or x.dtype != torch.float32 or source in _FLOAT8:
        return x
    kept = (x.value.float().view(torch.int32) & -(2**allowances.TF32_LOST_BITS)).view(torch.float32)
    lost = (x.value - kept).abs_()
    if x.radius is not None:
        lost = torch.where(x.radius > 0, x.sizes().mul_(allowances.TF32_UNIT), lost)
    return replace(x, radius=lost.nan_to_num_(nan=0, posinf=0).add_(x.radii))


class Sum(NamedTuple):
    """What is known of each element of a bilinear step."""

    terms: Tensor  # how many products are not 0
    sizes: Tensor  # the sum of theirs, and of that of the start
    start: Tensor | float  # its size


def error_of_a_narrow_sum(function: Any, x: Interval, y: Interval, source: torch.dtype, known: Sum) -> Tensor | None:
    """Returns what an accumulator that is narrower than float32 adds to a bilinear step, if one is allowed."""
    # torch's own product in 16 bits may have narrow sums, whatever its factors came from.
    half = x.dtype if x.dtype in _HALVES else source
    roundings: list[tuple[Tensor, float]] = []
    if FP8_ACCUMULATOR in ALLOWED.get() and source in _FLOAT8 and function is torch.matmul:
        roundings.append((known.terms, allowances.FP8_UNIT))
    if NARROW_SUMS in ALLOWED.get() and half in _HALVES:
        terms = function(*(torch.ones_like(item.value, dtype=torch.float32) for item in (x, y))).double()
        roundings.append((allowances.narrow_roundings(terms, _HALVES[half]).minimum(known.terms), limits(half).unit))
    if not roundings:
        return None
    reach = known.sizes
    if function is torch.matmul:  # the order of a convolution's terms is unknown
        reach = torch.fmin(reach, _reach(x, y) + known.start)
    error = torch.stack([allowances.running_error(*item, reach, known.sizes) for item in roundings]).sum(0)
    if NARROW_SUMS in ALLOWED.get() and half == torch.float16:
        error += roundings[-1][0] * limits(half).underflow
        error.masked_fill_(reach + error > limits(half).largest, torch.inf)
    return error.nan_to_num_(torch.inf, torch.inf)


def _reach(x: Interval, y: Interval) -> Any:
    def product(left: Tensor, right: Tensor, terms: slice) -> Tensor:
        return left[..., terms] @ (right[terms] if right.ndim == 1 else right[..., terms, :])

    x_sizes, y_sizes = x.sizes(), y.sizes()
    return allowances.reach_of(
        x.value.shape[-1],
        lambda terms: product(x.value, y.value, terms),
        lambda terms: product(x_sizes, y_sizes, terms),
    )


class _Origin(NamedTuple):
    dtype: torch.dtype
    size: int  # of that tensor, in elements


class Origins:
    """Follows each tensor back through casts and scaling, to the narrowest one that held its elements."""

    def __init__(self) -> None:
        self._known: WeakKeyDictionary[Any, _Origin] = WeakKeyDictionary()

    def of(self, tensor: Tensor) -> _Origin:
        storage = tensor.untyped_storage()
        known = self._known.get(storage) if tensor.itemsize > 1 else None  # bytes may be viewed as float8
        return known or _Origin(tensor.dtype, storage.nbytes() // tensor.itemsize)

    def note(self, step: str, operands: Sequence[Tensor], result: Tensor) -> None:
        origins = list(map(self.of, operands))
        origin: _Origin | None
        if step == "mul":  # a scale may be in float8 too, but has fewer elements than what it scales
            origin = max(origins, key=lambda item: (item.size, item.dtype in _FLOAT8))
        elif step == "copy":
            origin = origins[-1]
        else:
            origin = origins[0] if step in _PASSING else None
        if origin and origin.dtype.itemsize <= result.itemsize:
            self._known[result.untyped_storage()] = origin
        else:
            self._known.pop(result.untyped_storage(), None)
