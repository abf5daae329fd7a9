"""A value with a radius, and what rounding adds to that radius."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce
from itertools import product
from math import inf, isfinite
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor, dtype

from spec_impl.errors import UsageError


class UnknownStepError(UsageError):
    """The formula has a step for which no radius can be derived."""

    def __init__(self, message: str, help: str = "write that step in simpler operators") -> None:
        super().__init__(message, help)


class TooLargeError(UsageError):
    """The formula has a step with too many elements."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "use a smaller example")


@dataclass(frozen=True)
class Interval:
    """What a tensor may hold in a correct kernel. Intervals share their tensors, so no rule changes one in place."""

    dtype: dtype
    value: Tensor  # float64, or the integers or bools themselves
    radius: Tensor | None = None  # None if every element is exact
    floor: float = -inf  # no element is less, whatever its radius: a sum of squares has a root
    is_whole: bool = False  # whether each element is a whole number, so that a small one is never rounded
    chosen_from: Tensor | None = None  # the values of which these are the greatest or the least
    factors: tuple["Interval", "Interval"] | None = None  # the matrices of which this gradient is the product
    origin: "torch.dtype | None" = None  # that held its elements before casts and scaling. Only allowances need it.

    @property
    def radii(self) -> Tensor:
        return torch.zeros_like(self.value, dtype=torch.float64) if self.radius is None else self.radius

    def reshaped(self, shape: Sequence[int]) -> "Interval":
        radius = None if self.radius is None else self.radius.reshape(shape)
        return Interval(self.dtype, self.value.reshape(shape), radius, self.floor)

    def doubled(self) -> "Interval":
        """Returns twice the radius, for a step that jumps.

        A kernel may be two radii out, and no later factor would make up for a jump.
        """
        return self if self.radius is None else replace(self, radius=2 * self.radius)

    def sizes(self) -> Tensor:
        """Returns a new tensor of the greatest size that each element may have."""
        return self.value.abs() if self.radius is None else self.value.abs().add_(self.radius)

    def ends(self) -> tuple[Tensor, Tensor]:
        """Returns the least and the greatest that each element may be, rounded outwards."""
        if self.radius is None:
            return self.value, self.value
        value = self.value.double()
        reach = value.abs().add_(self.radius).mul_(2.0**-52).clamp_(max=self.radius).add_(self.radius)
        low = value - reach
        return low if self.floor == -inf else low.clamp_(min=self.floor), reach.add_(value)


class Step(NamedTuple):
    """One ATen operator of a formula, as it ran."""

    name: str
    function: Callable[..., Any]
    dtype: dtype  # of its first result
    shape: torch.Size
    stored: float  # the unit roundoff of the outputs, which the backward pass may read. It is 0 until then.
    is_for_gradients: bool  # whether only the backward pass will be judged, which may find this result again


# A rule takes the step and its arguments, with an interval for each tensor. It returns an interval for each result.
RULES: dict[str, Callable[..., Any]] = {}
# The rules that hold for integers and bools too. Any other step on those alone is arithmetic or logic.
FOR_INTEGERS: set[str] = set()
Rule = TypeVar("Rule", bound=Callable[..., Any])


def rule(names: str, for_integers: bool = False) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names.split(), function))
        FOR_INTEGERS.update(names.split() if for_integers else [])
        return function

    return register


class Limits(NamedTuple):
    unit: float  # the relative error of one rounding
    wide_ulp: float  # the spacing above 1 in the accumulator, which is float32 or wider
    underflow: float  # the absolute error of one underflow
    largest: float


@cache
def limits(of: dtype) -> Limits:
    info = torch.finfo(of)
    # The value is itself computed in float64, so each step rounds once there too.
    unit = info.eps / 2 + 2.0**-53
    underflow = 2.0**-24 if of == torch.float16 else info.smallest_normal
    return Limits(unit, min(info.eps, 2.0**-23), underflow, info.max)


def given(tensor: Tensor) -> Interval:
    """Returns the interval of a tensor that no step made. It is exact, but a subnormal may be read as 0."""
    if not tensor.dtype.is_floating_point:
        return Interval(tensor.dtype, tensor)
    value = tensor.to(torch.float64, copy=True)
    sizes = (tensor if tensor.itemsize > 1 else value).abs()  # torch has little arithmetic in 8 bits
    normal = 0.0 if tensor.dtype == torch.float16 or tensor.itemsize == 1 else limits(tensor.dtype).underflow
    if not tensor.numel() or sizes.amin().item() >= normal:
        return Interval(tensor.dtype, value)
    if sizes.sign().mul_(normal).sub_(sizes).amax().item() <= 0:  # the small ones are zeros
        return Interval(tensor.dtype, value)
    is_inexact = ~((sizes >= normal) | (sizes == 0))
    return Interval(tensor.dtype, value, (is_inexact.double() * normal).masked_fill_(value.isnan(), inf))


def constant(number: float, to: dtype) -> Interval:
    """Returns the interval of a Python number, which a kernel may round to the step's dtype or to its accumulator's."""
    if not to.is_floating_point:
        return Interval(to, torch.tensor(number))
    value = torch.tensor(float(number), dtype=torch.float64)
    errors = [abs(value.to(narrow).item() - number) for narrow in (to, to if to.itemsize > 4 else torch.float32)]
    error = max(filter(isfinite, errors), default=0.0) if number == number else inf
    radius = torch.tensor(error, dtype=torch.float64) if error else None
    return Interval(to, value, radius, number - error if number >= 0 else -inf, float(number).is_integer())


def cast(x: Interval | float, to: dtype) -> Interval:
    if not isinstance(x, Interval):
        return constant(x, to)
    if x.dtype == to:
        return x
    if to == torch.bool:
        return Interval(to, x.value != 0, None if x.radius is None else either(x.radius, x.value.abs()))
    if not to.is_floating_point:
        radius = spread(torch.trunc, x.doubled())[1] if x.dtype.is_floating_point and not x.is_whole else x.radius
        return Interval(to, x.value.to(to), radius)
    if to.itemsize == 1:
        return _quantised(replace(x, value=x.value.double()), to)
    exact = replace(x, dtype=to, value=x.value.double(), is_whole=x.is_whole or not x.dtype.is_floating_point)
    if x.dtype == torch.bool or (x.dtype.is_floating_point and x.dtype.itemsize < to.itemsize):
        return exact
    result = rounded(exact, [exact])
    if result is not exact and (x.radius is None or exact.is_whole):
        is_kept = exact.value.to(to).double() == exact.value
        if x.radius is not None:
            is_kept &= x.radius == 0
        if x.dtype.is_floating_point:
            is_kept &= (exact.value.abs() >= limits(to).underflow) | (exact.value == 0)
        return exact if is_kept.all() else replace(result, radius=result.radii.masked_fill(is_kept, 0))
    return result


def _quantised(x: Interval, to: dtype) -> Interval:
    """A cast to 8 bits is the point of a formula, and no error. So it is exact, unless x is near a tie."""
    info = torch.finfo(to)

    def nearest(numbers: Tensor) -> Tensor:
        binades = torch.frexp(numbers.abs().clamp_(info.smallest_normal, info.max)).exponent - 1
        steps = torch.ldexp(torch.full_like(numbers, info.eps), binades)
        return (numbers / steps).round_().mul_(steps)

    value, radius = spread(nearest, x.doubled())
    # Beyond the range, casts differ: they saturate, or give an infinity or NaN.
    reach = value.abs() if radius is None else value.abs() + radius
    is_open = ~(reach <= info.max) if info.min < 0 else ~((reach <= info.max) & (value > 0))
    if is_open.any():
        radius = (torch.zeros_like(value) if radius is None else radius).masked_fill(is_open, inf)
    return Interval(to, value, radius, 0 if x.floor >= 0 else -inf)


def either(radius: Tensor, distance: Tensor) -> Tensor:
    """Returns the radius of a bool that says which side of a limit a number is on: 1 if it may be on either."""
    return (~(distance > radius) & (radius > 0)).double()


def rounded(x: Interval, operands: Sequence[Interval] = (), ulps: float = 0, keeps_zeros: bool = True) -> Interval:
    """Adds one rounding to the radius, after an error of `ulps` in the accumulator.

    The radius becomes infinite where the result may overflow or be NaN. An infinity that comes from one in `operands`
    is exact.
    """
    if not x.value.numel():
        return Interval(x.dtype, x.value)
    unit, wide_ulp, underflow, largest = limits(x.dtype)
    unit += ulps * wide_ulp
    sizes = x.sizes()
    least, greatest = (end.item() for end in torch.aminmax(sizes))
    if x.is_whole and greatest * unit <= 1:
        return x
    is_lost = None if greatest * (1 + ulps * wide_ulp) <= largest else ~(sizes * (1 + ulps * wide_ulp) <= largest)
    if not least >= underflow and keeps_zeros and x.dtype != torch.float64:
        # An exact zero stays exact, except in float64, where the value may itself have underflowed.
        sizes.clamp_(min=sizes.sign().mul_(underflow / unit))
    elif not least >= underflow / unit:
        sizes.clamp_(min=underflow / unit)
    radius = sizes.mul_(unit) if x.radius is None else torch.add(x.radius, sizes, alpha=unit, out=sizes)
    if is_lost is not None:
        radius.masked_fill_(is_lost, inf)
        if operands:
            radius.masked_fill_(_is_exact_infinity(x, operands), 0)
    floor = max(x.floor * (1 - unit) - underflow, 0) if x.floor >= 0 else -inf
    return Interval(x.dtype, x.value, radius, floor, x.is_whole)


def _is_exact_infinity(x: Interval, operands: Sequence[Interval]) -> Tensor:
    is_inherited = reduce(torch.logical_or, [operand.value.isinf() for operand in operands])
    have_signs = reduce(torch.logical_and, [operand.radii < operand.value.abs() for operand in operands])
    return x.value.isinf() & is_inherited & (x.radii.isfinite() | have_signs)


def spread(function: Callable[..., Tensor], *operands: Interval, turns: bool = False) -> tuple[Tensor, Tensor | None]:
    """Returns an elementwise function's value, and the furthest that it moves over its operands' intervals.

    It must be monotonic in each operand. With `turns`, it may turn or have a pole where the first is 0.
    """
    value = function(*(operand.value for operand in operands))
    if all(operand.radius is None for operand in operands):
        return value, None
    points = [[operand.value] if operand.radius is None else list(operand.ends()) for operand in operands]
    if turns and operands[0].radius is not None:
        points[0].append(torch.zeros_like(operands[0].value).clamp_(*points[0]))
    radius = furthest(value, [function(*corner) for corner in product(*points)])
    for operand in operands:
        if operand.radius is not None and not is_finite(operand.radius):  # an operand that may be anything may be NaN
            radius.masked_fill_(operand.radius == inf, inf)
    return value, radius


def furthest(value: Tensor, others: Sequence[Tensor]) -> Tensor:
    """Returns the greatest distance from `value` to any of the others."""
    distances = [(other.double() - value.double()).abs_() for other in others]
    if is_finite(greatest := reduce(torch.maximum, distances)):
        return greatest
    distances = [distance.masked_fill_(other == value, 0) for distance, other in zip(distances, others, strict=True)]
    return reduce(torch.maximum, distances).nan_to_num_(nan=inf, posinf=inf)


def is_finite(sizes: Tensor) -> bool:
    """Whether all are finite. One sum is several times quicker than the comparisons and masks that it saves."""
    return isfinite(sizes.sum().item())
