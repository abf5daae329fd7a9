"""The rules for arithmetic, elementary functions, casts and constants."""

from dataclasses import replace
from math import inf, pi
from typing import Any

import torch

from spec_impl.enclosure.hardware import division_ulps
from spec_impl.enclosure.intervals import (
    Interval,
    Step,
    UnknownStepError,
    cast,
    either,
    is_finite,
    limits,
    rounded,
    rule,
    spread,
)

Operand = Interval | float

# The errors that RFC 17 recommends, in ULP.
ULPS = {
    name: ulps
    for ulps, names in {
        0: "sqrt",
        2: "log1p rsqrt",
        3: "exp exp2 expm1 log log2 log10",
        4: "sin cos sinh cosh asin acos asinh acosh sigmoid",
        5: "tan tanh atan atanh",
        16: "erf erfc erfinv pow",
    }.items()
    for name in names.split()
}
TO_WHOLE = {"floor", "ceil", "trunc", "round", "sign", "sgn"}


def add(x: Interval, y: Interval, subtracts: bool = False) -> Interval:
    radius = x.radius if y.radius is None else y.radius if x.radius is None else x.radius + y.radius
    value = x.value - y.value if subtracts else x.value + y.value
    floor = x.floor + y.floor if min(x.floor, y.floor) >= 0 and not subtracts else -inf
    return rounded(Interval(x.dtype, value, radius, floor, x.is_whole and y.is_whole), [x, y])


def multiply(x: Interval, y: Interval, keeps_zeros: bool = True) -> Interval:
    if x.value.numel() < y.value.numel():
        x, y = y, x  # so that most passes are over the smaller
    radius = None if y.radius is None else x.value.abs() * y.radius
    if x.radius is not None:
        radius = x.radius * y.sizes() if radius is None else radius.addcmul_(x.radius, y.sizes())
    floor = x.floor * y.floor if min(x.floor, y.floor) >= 0 else 0 if x is y else -inf
    product = Interval(x.dtype, x.value * y.value, radius, floor, x.is_whole and y.is_whole)
    return rounded(product, [x, y], keeps_zeros=keeps_zeros)


def divide(x: Interval, y: Interval) -> Interval:
    value, least = x.value / y.value, y.value.abs()
    if y.radius is None:
        radius = None if x.radius is None else x.radius / least
    else:
        radius = value.abs().mul_(y.radius).add_(0 if x.radius is None else x.radius)
        radius /= least.sub_(y.radius).clamp_(min=max(y.floor, 0))
    quotient = Interval(x.dtype, value, radius, 0 if min(x.floor, y.floor) >= 0 else -inf)
    return rounded(quotient, [x, y], division_ulps(x.dtype))


@rule("add sub rsub")
def _add(step: Step, x: Operand, y: Operand, alpha: float = 1) -> Interval:
    x, y = cast(x, step.dtype), cast(y, step.dtype)
    if step.name == "rsub":
        x, y = y, x
    return add(x, y if alpha == 1 else multiply(y, cast(alpha, step.dtype)), subtracts=step.name != "add")


@rule("mul")
def _multiply(step: Step, x: Operand, y: Operand) -> Interval:
    # Another formula for the same gradient may underflow where this one has an exact 0.
    return multiply(cast(x, step.dtype), cast(y, step.dtype), keeps_zeros=not step.stored)


@rule("div")
def _divide(step: Step, x: Operand, y: Operand, rounding_mode: str | None = None) -> Interval:
    quotient = divide(cast(x, step.dtype), cast(y, step.dtype))
    return Interval(step.dtype, *spread(getattr(torch, rounding_mode), quotient)) if rounding_mode else quotient


@rule("reciprocal")
def _reciprocal(step: Step, x: Interval) -> Interval:
    return _divide(step, 1, x)


@rule("neg")
def _negative(step: Step, x: Interval) -> Interval:
    return Interval(step.dtype, -x.value, x.radius, is_whole=x.is_whole)


@rule("abs")
def _absolute(step: Step, x: Interval) -> Interval:
    return Interval(step.dtype, x.value.abs(), x.radius, 0, x.is_whole)


@rule("pow")
def _power(step: Step, x: Operand, exponent: Operand) -> Interval:
    x = cast(x, step.dtype)
    if exponent == 1:
        return x
    if exponent in (2, 3):
        return multiply(x, x) if exponent == 2 else multiply(multiply(x, x), x)
    value, radius = spread(torch.pow, x, cast(exponent, step.dtype), turns=True)
    is_even = not isinstance(exponent, Interval) and exponent % 2 == 0
    return _approximated("pow", Interval(step.dtype, value, radius, 0 if is_even or x.floor >= 0 else -inf), x)


@rule(" ".join(ULPS.keys() - {"pow"}))
def _elementary(step: Step, x: Interval) -> Interval:
    x, name = cast(x, step.dtype), step.name
    if name in ("exp", "sigmoid"):  # a GPU takes exp2 of a rounded x·log₂e
        error = x.value.abs().nan_to_num_(posinf=0).mul_(limits(step.dtype).wide_ulp / 2)
        x = replace(x, radius=error if x.radius is None else error.add_(x.radius))
    value, radius = spread(step.function, x, turns=name == "cosh")
    if x.radius is not None and name in ("sin", "cos"):
        slope = x.value.cos() if name == "sin" else x.value.sin()
        radius = (x.radius * (slope.abs() + x.radius).clamp(max=1)).clamp(max=2).masked_fill(x.radius == inf, inf)
    if x.radius is not None and radius is not None and name == "tan":
        low, high = x.ends()
        radius.masked_fill_((x.radius >= pi / 2) | (low.tan() > high.tan()), inf)  # a pole lies between
    floor = 0 if name in ("exp", "exp2", "sigmoid", "cosh", "rsqrt") else -inf
    if name == "sqrt":
        floor = max(x.floor, 0) ** 0.5
    result = Interval(step.dtype, value, radius, floor)
    return _approximated(name, result, result if name.startswith("log") else x)  # log 0 is no overflow


def _approximated(name: str, result: Interval, operand: Interval) -> Interval:
    own_ulps = 2 if result.dtype == torch.float64 else 0  # the value and the ends are approximations too
    divided = division_ulps(result.dtype) if name in ("sqrt", "rsqrt", "sigmoid") else 0
    result = rounded(result, [operand], ULPS[name] + own_ulps + divided)
    if name in ("exp", "exp2", "sigmoid", "pow") and result.radius is not None:  # these may clamp their arguments
        underflow = 2 * limits(torch.promote_types(result.dtype, torch.float32)).underflow
        result.radius.add_(1 if is_finite(operand.value) else operand.value.isfinite(), alpha=underflow)
    return result


@rule("hypot")
def _hypotenuse(step: Step, x: Interval, y: Interval) -> Interval:
    x, y = cast(x, step.dtype), cast(y, step.dtype)
    return rounded(Interval(step.dtype, x.value.hypot(y.value), x.radii.hypot(y.radii), 0), [x, y], ulps=4)


@rule("atan2")
def _angle(step: Step, y: Interval, x: Interval) -> Interval:
    """The angle may jump by a full turn at the origin, and on the negative x axis."""
    x, y = cast(x, step.dtype), cast(y, step.dtype)
    moved = x.radii.hypot(y.radii)
    turned = (moved / x.value.hypot(y.value)).asin().nan_to_num(nan=2 * pi)
    turned.masked_fill_((x.value < 0) & (either(y.radii, y.value.abs()) > 0), 2 * pi)
    radius = turned.masked_fill_(moved == 0, 0).masked_fill_(moved == inf, inf)
    return rounded(Interval(step.dtype, y.value.atan2(x.value), radius), ulps=8)


@rule("floor ceil trunc round sign sgn relu maximum minimum clamp clamp_min clamp_max")
def _unrounded(step: Step, *arguments: Operand | None, **keywords: Any) -> Interval:
    """These are monotonic, and their results need no rounding."""
    operands = [cast(argument, step.dtype) for argument in arguments if argument is not None]
    if step.name in TO_WHOLE:
        operands = [operand.doubled() for operand in operands]

    def function(*points: torch.Tensor) -> Any:
        rest = iter(points)
        filled = [None if argument is None else next(rest) for argument in arguments]
        return getattr(torch, step.name)(*filled, **keywords)

    floor = 0 if step.name == "relu" else -inf
    if step.name in ("maximum", "clamp_min") or (step.name == "clamp" and len(arguments) == 2):
        floor = max(operand.floor for operand in operands)
    result = Interval(step.dtype, *spread(function, *operands), floor)
    if keywords.get("decimals"):
        return rounded(result, operands, ulps=2)
    return replace(result, is_whole=step.name in TO_WHOLE or all(operand.is_whole for operand in operands))


@rule("frexp")
def _split(step: Step, x: Interval) -> list[Interval]:
    """Both parts jump at a power of two."""
    fraction, exponent = torch.frexp(x.value)
    if x.radius is None:
        return [Interval(step.dtype, fraction), Interval(exponent.dtype, exponent)]
    low, high = (torch.frexp(end).exponent for end in x.doubled().ends())
    jumps = torch.zeros_like(x.radius).masked_fill_((low != high) | (x.radius == inf), inf)
    return [
        Interval(step.dtype, fraction, x.radius.ldexp(-exponent) + jumps),
        Interval(exponent.dtype, exponent, jumps),
    ]


@rule("_to_copy clone", for_integers=True)
def _cast(step: Step, x: Interval, **_: Any) -> Interval:
    return cast(x, step.dtype)


@rule("copy fill full full_like", for_integers=True)
def _fill(step: Step, _: object, source: Operand, *rest: Any, **keywords: Any) -> Interval:
    return cast(source, step.dtype)


@rule("new_full")
def _new_full(step: Step, _: Interval, shape: object, number: float, **keywords: Any) -> Interval:
    return cast(number, step.dtype)


@rule("scalar_tensor")
def _scalar(step: Step, number: float, **_: Any) -> Interval:
    return cast(number, step.dtype)


@rule("zero zeros _efficientzerotensor zeros_like new_zeros", for_integers=True)
@rule("empty empty_like empty_strided new_empty new_empty_strided", for_integers=True)
def _zeros(step: Step, *_: Any, **keywords: Any) -> Interval:
    return cast(0, step.dtype)


@rule("ones ones_like new_ones", for_integers=True)
def _ones(step: Step, *_: Any, **keywords: Any) -> Interval:
    return cast(1, step.dtype)


@rule("arange linspace eye")
def _range(step: Step, *arguments: Any, **keywords: Any) -> Interval:
    if any(isinstance(argument, Interval) for argument in arguments):
        raise UnknownStepError(f"aten.{step.name} has no rule for ends that are tensors", "pass numbers")
    value = step.function(*arguments, dtype=torch.float64)
    if torch.equal(value, value.round()):
        return cast(Interval(torch.int64, value.long()), step.dtype)
    unit, wide_ulp, _, _ = limits(step.dtype)
    # start + i·step may cancel, and `linspace` rounds its ends and its step to the dtype.
    error = 2 * (max(2 * unit, wide_ulp) if step.name == "linspace" else wide_ulp) * value.abs().max()
    return rounded(Interval(step.dtype, value, error.expand(value.shape)))
