"""RFC 37: quantisers and scaled products.

The quantisers compute in float64, in which a quotient of float32 numbers is on the right side of every tie.
"""

from math import inf, nan
from typing import NamedTuple

import torch
from torch import Tensor

from spec_impl.formats import Format
from spec_impl.reference.arrays.common import NOT_FINITE, Changes, some_of, sprinkled

Blocks = tuple[Tensor, Tensor]  # elements and scales


class _Grid(NamedTuple):
    """The values of a format."""

    digits: int  # after the point
    least_exponent: int
    greatest_exponent: int
    lowest: float
    largest: float

    def step(self, x: Tensor) -> Tensor:
        return 2.0 ** (_exponent(x).clamp(self.least_exponent, self.greatest_exponent) - self.digits)

    def nearest(self, x: Tensor) -> Tensor:
        x = x.clamp(self.lowest, self.largest)
        return (x / self.step(x)).round() * self.step(x)


_GRIDS = {
    "int8": _Grid(7, 7, 7, -128, 127),
    "float8_e4m3fn": _Grid(3, -6, 8, -448, 448),
    "float8_e5m2": _Grid(2, -14, 15, -57344, 57344),
    "float4_e2m1fn": _Grid(1, 0, 2, -6, 6),
}
# For each scheme: the dtype of its elements, that of its scales, and the length of a block.
_SCHEMES = {
    "mxfp8": ("float8_e4m3fn", "float8_e8m0fnu", 32),
    "mxfp4": ("float4_e2m1fn", "float8_e8m0fnu", 32),
    "nvfp4": ("float4_e2m1fn", "float8_e4m3fn", 16),
}
_NEAR = 2.0**-21  # an approximate reciprocal and two products


def _exponent(x: Tensor) -> Tensor:
    """⌊log₂|x|⌋, or −1 for 0."""
    return torch.frexp(x).exponent.double() - 1


def _is_power_of_two(x: Tensor) -> Tensor:
    return torch.frexp(x).mantissa.abs() == 0.5


def _quotient(x: Tensor, divisor: Tensor, nudge: float) -> Tensor:
    """The reciprocal of a power of two is exact, so that quotient is never nudged."""
    return x / divisor * (1 + nudge * (~_is_power_of_two(divisor)).double()) if nudge else x / divisor


def quantize(x: Tensor, scale: Tensor, dtype: str) -> Tensor:
    """x / scale, rounded to the nearest value of the dtype, and saturated."""
    return _stored(x.double() / scale.double(), dtype)


def quantize_dtypes(dtype: str) -> list[str]:
    return [dtype]


def _stored(quotients: Tensor, dtype: str) -> Tensor:
    values = _GRIDS[dtype].nearest(quotients)
    values = values if "float8" in dtype else values.where(~values.isnan(), 0)
    return values.to(torch.int8) if dtype == "int8" else values


def divided_in_float32(x: Tensor, scale: Tensor, dtype: str) -> Tensor:
    """The result for a quotient that was first rounded to float32."""
    return _stored((x / scale).float().double(), dtype)


def just_below(x: Tensor, scale: Tensor, dtype: str) -> Tensor:
    """The result for a quotient that is smaller by 2⁻²¹ of itself."""
    return _stored(_quotient(x, scale, -_NEAR), dtype)


def just_above(x: Tensor, scale: Tensor, dtype: str) -> Tensor:
    """The result for a quotient that is greater by 2⁻²¹ of itself."""
    return _stored(_quotient(x, scale, _NEAR), dtype)


def _is_usual(scale: Tensor) -> Tensor:
    return (scale.abs() >= 2**-100) & (scale.abs() <= 2.0**100)


def is_in_range(x: Tensor, scale: Tensor, dtype: str) -> Tensor:
    """Whether the scale is from 2⁻¹⁰⁰ to 2¹⁰⁰ in size, and the quotient is no larger than the dtype's largest value."""
    return _is_usual(scale) & ((x.double() / scale.double()).abs() <= _GRIDS[dtype].largest)


def is_beyond_range(x: Tensor, scale: Tensor, dtype: str) -> Tensor:
    """Whether the scale is from 2⁻¹⁰⁰ to 2¹⁰⁰ in size, and the quotient is larger than the dtype's largest value."""
    return _is_usual(scale) & ((x.double() / scale.double()).abs() > _GRIDS[dtype].largest)


def is_below_minus_127(x: Tensor, scale: Tensor) -> Tensor:
    """Whether the quotient is below −127."""
    return _is_usual(scale) & (x.double() / scale.double() < -127)


def is_near_a_tie(x: Tensor, scale: Tensor, dtype: str) -> Tensor:
    """Whether the quotient is within 2⁻²¹ of a tie, and the scale is no power of two."""
    below, above = (function(x.double(), scale.double(), dtype) for function in (just_below, just_above))
    return _is_usual(scale) & (below != above) & ~x.isnan()


def is_nan(x: Tensor, scale: Tensor) -> Tensor:
    """Whether x is NaN."""
    return x.isnan().expand_as(x * scale)


def is_open(x: Tensor, scale: Tensor, dtype: str) -> Tensor:
    """Whether the scale is not from 2⁻¹⁰⁰ to 2¹⁰⁰ in size, or x is NaN and the dtype has none."""
    return ~_is_usual(scale) | (x.isnan() & ("float8" not in dtype))


def _ties(shape: torch.Size, dtype: str) -> Tensor:
    """Midpoints throughout a format's range, the subnormal ones included."""
    grid = _GRIDS[dtype]
    binades = min(grid.greatest_exponent - grid.least_exponent + 5, 24)
    sizes = (grid.largest * 2 ** (-binades * torch.rand(shape, dtype=torch.float64))).clamp(max=grid.largest * 0.999)
    return ((sizes / grid.step(sizes)).floor() + 0.5) * grid.step(sizes) * torch.randn(shape).sign()


def ties(x: Tensor, scale: Tensor, dtype: str) -> Changes:
    """Quotients at a tie, for scales that are powers of two."""
    scale = 2.0 ** torch.randint(-3, 0, scale.shape)
    return {"x": _ties(x.shape, dtype) * scale, "scale": scale}


def ties_by_odd_scales(x: Tensor, scale: Tensor, dtype: str) -> Changes:
    """Quotients at a tie, for scales whose reciprocals are rounded."""
    scale = torch.tensor([7, 15, 41, 47, 55, 61])[torch.randint(6, scale.shape)] / 64
    return {"x": _ties(x.shape, dtype) * scale, "scale": scale}


def large_quotients(x: Tensor, scale: Tensor, dtype: str) -> Changes:
    """Quotients in the top binade, beyond it, and infinite."""
    sizes = _GRIDS[dtype].largest * 2 ** (2.5 * torch.rand(x.shape) - 1) / 4
    return {"x": sprinkled(sizes * x.sign(), (inf, -inf), 0.1), "scale": torch.tensor(0.25)}


def a_few_nans(x: Tensor) -> Changes:
    """A few NaNs, among ordinary values."""
    return {"x": sprinkled(x, (nan, -nan), 0.1)}


def quantize_blocks(x: Tensor, scheme: str, rule: str, tensor_scale: float | None) -> Blocks:
    """The elements of x in a small format, and a scale for each block of them."""
    return _quantised(x.double(), scheme, _scales(x.double(), scheme, rule, tensor_scale), tensor_scale)


def quantize_blocks_dtypes(scheme: str) -> list[str]:
    return list(_SCHEMES[scheme][:2])


def quantize_blocks_details(x: Tensor, scheme: str, rule: str, tensor_scale: float | None) -> dict[str, Tensor]:
    elements, scales = quantize_blocks(x, scheme, rule, tensor_scale)
    restored = elements * _for_each_element(scales, x, scheme) * (tensor_scale or 1)
    return {"restored": restored, "error": restored - x}


def _greatest(x: Tensor, scheme: str) -> Tensor:
    """The greatest size in each block. The last may be short."""
    length = _SCHEMES[scheme][2]
    count = -(-x.size(-1) // length)
    sizes = torch.constant_pad_nd(x.double().abs(), [0, count * length - x.size(-1)])
    return sizes.reshape(*x.shape[:-1], count, length).amax(-1)


def _for_each_element(by_block: Tensor, x: Tensor, scheme: str) -> Tensor:
    return by_block[..., torch.arange(x.size(-1)) // _SCHEMES[scheme][2]]


def _scales(
    x: Tensor, scheme: str, rule: str, tensor_scale: float | None, nudge: float = 0, least: float = 2**-6
) -> Tensor:
    greatest, grid = _greatest(x, scheme), _GRIDS[_SCHEMES[scheme][0]]
    if scheme == "nvfp4":
        scales = _GRIDS["float8_e4m3fn"].nearest((greatest / 6 / (tensor_scale or 1) * (1 + nudge)).clamp(min=least))
    elif tensor_scale is not None:
        raise ValueError("only nvfp4 has a tensor scale")
    else:
        # Each rule goes up a binade once the greatest size, as a number from 1 to 2, passes some limit.
        size = 2 * torch.frexp(greatest).mantissa
        goes_up = {
            "floor": size >= 2,
            "ceil": size > 1,
            "even": size >= 2 - 2.0 ** (-grid.digits - 1),
            "rceil": size * (1 + nudge) > grid.largest / 2**grid.greatest_exponent,
        }[rule]
        exponents = (_exponent(greatest) - grid.greatest_exponent + goes_up).where(greatest != 0, -127)
        scales = 2.0 ** exponents.clamp(-127, 127)
    return scales.where(greatest < inf, nan)


def _quantised(x: Tensor, scheme: str, scales: Tensor, tensor_scale: float | None, nudge: float = 0) -> Blocks:
    divisors = _for_each_element(scales, x, scheme) * (tensor_scale or 1)
    return _GRIDS[_SCHEMES[scheme][0]].nearest(_quotient(x, divisors, nudge)).where(divisors > 0, 0), scales


def by_ceil(x: Tensor, scheme: str) -> Blocks:
    """The blocks by the rule `ceil`."""
    return quantize_blocks(x, scheme, "ceil", None)


def by_even(x: Tensor, scheme: str) -> Blocks:
    """The blocks by the rule `even`."""
    return quantize_blocks(x, scheme, "even", None)


def by_rceil(x: Tensor, scheme: str) -> Blocks:
    """The blocks by the rule `rceil`."""
    return quantize_blocks(x, scheme, "rceil", None)


def by_greater_rceil(x: Tensor, scheme: str) -> Blocks:
    """The same, for a quotient that is greater by 2⁻²¹ of itself."""
    return greater_scales(x, scheme, "rceil", None)


def smaller_scales(x: Tensor, scheme: str, rule: str, tensor_scale: float | None) -> Blocks:
    """The exact blocks, with any quotient in a scale smaller by 2⁻²¹ of itself."""
    return _quantised(x, scheme, _scales(x, scheme, rule, tensor_scale, -_NEAR), tensor_scale)


def greater_scales(x: Tensor, scheme: str, rule: str, tensor_scale: float | None) -> Blocks:
    """The exact blocks, with any such quotient greater by as much."""
    return _quantised(x, scheme, _scales(x, scheme, rule, tensor_scale, _NEAR), tensor_scale)


def fit_their_scales(x: Tensor, scheme: str, tensor_scale: float | None, got: Blocks) -> Tensor:
    """Each element is x over the scale that was returned, rounded. Within 2⁻²¹ of a tie, it may be either neighbour.

    That does not hold where the scale, with the tensor's, is a power of two.
    """
    elements, scales = got
    below, above = (_quantised(x.double(), scheme, scales, tensor_scale, nudge)[0] for nudge in (-_NEAR, _NEAR))
    return (elements == below) | (elements == above)


def smaller_unclamped(x: Tensor, scheme: str, tensor_scale: float | None) -> Blocks:
    """The exact blocks with no least scale, and with a quotient that is smaller by 2⁻²¹ of itself."""
    return _quantised(x, scheme, _scales(x, scheme, "", tensor_scale, -_NEAR, 0), tensor_scale)


def greater_unclamped(x: Tensor, scheme: str, tensor_scale: float | None) -> Blocks:
    """The same, with a quotient that is greater by as much."""
    return _quantised(x, scheme, _scales(x, scheme, "", tensor_scale, _NEAR, 0), tensor_scale)


def _in_each(is_block: Tensor, x: Tensor, scheme: str, output: str) -> Tensor:
    return is_block if output == "scales" else _for_each_element(is_block, x, scheme)


def is_ordinary(x: Tensor, scheme: str, output: str) -> Tensor:
    """Whether the block is finite, and its greatest size is at least 2⁻¹⁰⁰."""
    greatest = _greatest(x, scheme)
    return _in_each((greatest >= 2**-100) & (greatest < inf), x, scheme, output)


def is_short(x: Tensor, scheme: str, output: str) -> Tensor:
    """Whether the block is a last one that is short.

    Otherwise: the block is whole.
    """
    length = _SCHEMES[scheme][2]
    return _in_each(torch.arange(length, x.size(-1) + length, length) > x.size(-1), x, scheme, output)


def is_tiny(x: Tensor, scheme: str, output: str) -> Tensor:
    """Whether the block's greatest size is less than 2⁻¹⁰⁰, or is 0."""
    return _in_each(_greatest(x, scheme) < 2**-100, x, scheme, output)


def is_zero(x: Tensor, scheme: str, output: str) -> Tensor:
    """Whether the block is all zeros."""
    return _in_each(_greatest(x, scheme) == 0, x, scheme, output)


def is_clamped(x: Tensor, scheme: str, tensor_scale: float | None, output: str) -> Tensor:
    """Whether the block's scale would be less than 2⁻⁶."""
    return _in_each(_greatest(x, scheme) / 6 / (tensor_scale or 1) < 2**-6, x, scheme, output)


def has_nan(x: Tensor, scheme: str, output: str) -> Tensor:
    """Whether the block has a NaN.

    Otherwise: the block has no NaN.
    """
    return _in_each(_greatest(x, scheme).isnan(), x, scheme, output)


def is_not_finite(x: Tensor, scheme: str, output: str) -> Tensor:
    """Whether the block has a NaN or an infinity."""
    return _in_each(~(_greatest(x, scheme) < inf), x, scheme, output)


def _scaled_blocks(x: Tensor, scheme: str, powers: Tensor) -> Tensor:
    return x.double() * _for_each_element(2.0 ** powers.double(), x, scheme)


def rule_edges(x: Tensor, scheme: str) -> Changes:
    """Blocks of ties, whose greatest sizes are at and beside the limits where the rules differ."""
    name, _, length = _SCHEMES[scheme]
    grid, shape = _GRIDS[name], _greatest(x, scheme).shape
    limits = torch.tensor([1, 1.25, 1.5, 1.75, 1.9375, 1.96875])[torch.randint(6, shape)]
    greatest = (limits + torch.randint(-1, 2, shape) * 2**-7) * 2**grid.greatest_exponent
    elements = _ties(x.shape, name).clamp(-(2.0**grid.greatest_exponent) / 2, 2.0**grid.greatest_exponent / 2)
    is_greatest = torch.arange(x.size(-1)) % length == torch.randint(min(length, x.size(-1) % length or length), ())
    elements = (_for_each_element(greatest, x, scheme) * x.sign()).where(is_greatest, elements)
    return {"x": _scaled_blocks(elements, scheme, torch.randint(-4, 6, shape))}


def whole_range(x: Tensor, scheme: str) -> Changes:
    """Blocks of every size that the dtype holds."""
    most = int(_exponent(torch.tensor(torch.finfo(x.dtype).max))) - 3
    powers = torch.randint(max(-most, -95), most, _greatest(x, scheme).shape)
    return {"x": _scaled_blocks(x.clamp(-8, 8), scheme, powers)}


def small_blocks(x: Tensor, scheme: str) -> Changes:
    """Blocks of zeros, small blocks, and blocks near the dtype's least normal number."""
    least = int(_exponent(torch.tensor(torch.finfo(x.dtype).tiny)))
    powers = torch.tensor([-inf, -inf, -5, -8, least + 4, least + 10])
    return {"x": _scaled_blocks(x, scheme, powers[torch.randint(6, _greatest(x, scheme).shape)])}


def a_few_not_finite(x: Tensor) -> Changes:
    """A NaN or an infinity in some blocks."""
    return {"x": sprinkled(x, NOT_FINITE, 0.02)}


def dequantize_blocks(elements: Tensor, scales: Tensor, scheme: str, tensor_scale: float | None) -> Tensor:
    """Each element times its block's scale, in float32."""
    if scales.shape != (*elements.shape[:-1], -(-elements.size(-1) // _SCHEMES[scheme][2])):
        raise ValueError(f"{scheme} has one scale for each {_SCHEMES[scheme][2]} elements")
    restored = elements.float() * _for_each_element(_sizes(scales), elements, scheme)
    return restored if tensor_scale is None else restored * tensor_scale


def _sizes(scales: Tensor) -> Tensor:
    """Hardware reads a block's scale as unsigned."""
    if scales.itemsize == 1 and (scales.float() < 0).any():
        raise ValueError("a scale of 8 bits cannot be negative")
    return scales.float()


def has_nan_scale(elements: Tensor, scales: Tensor, scheme: str) -> Tensor:
    """Whether the block's scale is NaN."""
    return _for_each_element(scales.double().isnan(), elements, scheme)


def nan_scales(scales: Tensor) -> Changes:
    """Some scales that are NaN."""
    return {"scales": scales.double().masked_fill(some_of(scales), nan)}


def has_least_scale(elements: Tensor, scales: Tensor, scheme: str) -> Tensor:
    """Whether the block's scale is 2⁻¹²⁷, and the element is at least 2 in size."""
    return _for_each_element(scales.double() == 2**-127, elements, scheme) & (elements.double().abs() >= 2)


def least_scales(scales: Tensor) -> Changes:
    """Some scales of 2⁻¹²⁷, whose bits are all 0."""
    return {"scales": scales.double().masked_fill(some_of(scales, 0.5), 2**-127)}


def scaled_matmul(x: Tensor, y: Tensor, x_scale: Tensor, y_scale: Tensor, dtype: str) -> Tensor:
    """The matrix product of x and y, each times its scales."""
    product = (x.float() * _stretched(x_scale, x)) @ (y.float() * _stretched(y_scale, y))
    return product.to(getattr(torch, dtype))


def _stretched(scale: Tensor, x: Tensor) -> Tensor:
    """Each scale serves an equal tile of x."""
    scale = _sizes(scale)
    for axis, size in enumerate(scale.shape):
        if size > 1:
            scale = scale.repeat_interleave(x.size(axis) // size, axis)
    return scale


def meets_nan(x: Tensor, y: Tensor, x_scale: Tensor, y_scale: Tensor) -> Tensor:
    """Whether the row of x, the column of y or one of their scales has a NaN."""
    rows, columns = (own.float() * _stretched(scale, own) for own, scale in [(x, x_scale), (y, y_scale)])
    return rows.isnan().any(1, keepdim=True) | columns.isnan().any(0, keepdim=True)


def one_nan_scale(x_scale: Tensor) -> Changes:
    """One scale that is NaN."""
    return {"x_scale": x_scale.double().masked_fill(some_of(x_scale, 0), nan)}


def is_full(x: Tensor, y: Tensor) -> Tensor:
    """Whether every element of x and y is at least 4 in size."""
    return (x.double().abs() >= 4).all() & (y.double().abs() >= 4).all()


def full_range(fmt: Format) -> Changes:
    """Elements of one sign at the end of their range, with scales that bring the result back to an ordinary size."""
    lowest = torch.tensor(float(_GRIDS[fmt.name].lowest))
    return {"x": lowest, "y": lowest} | dict.fromkeys(["x_scale", "y_scale"], 2.0 ** -_exponent(lowest))
