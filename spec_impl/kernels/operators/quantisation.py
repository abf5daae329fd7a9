"""quantize, quantize_blocks and dequantize_blocks.

A quotient is exact if its divisor is a power of two. Any other may need float64, which has enough bits never to
round it to a tie of the narrow format. A kernel for float4 handles the two elements of a byte together.
"""

import math
from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from spec_impl.kernels.dtypes import E8M0, FLOAT4, FLOAT8S, HALVES, bits_of, name_of
from spec_impl.kernels.frontend.arrays import check_arrays, check_broadcasts_to
from spec_impl.kernels.frontend.axes import real_number
from spec_impl.kernels.frontend.elementwise import ElementwiseOp, round_to
from spec_impl.kernels.frontend.operands import as_tensors, check_dtype
from spec_impl.kernels.frontend.registry import export
from spec_impl.kernels.frontend.rows import row_kernel
from spec_impl.kernels.runtime.kernel import OnOwnDtypes
from spec_impl.kernels.runtime.rows.launch import RowCall
from spec_impl.kernels.trace.convert import cast_real, convert, to_odd_float32, to_saturated_float8
from spec_impl.kernels.trace.floats import absolute, is_finite, is_nan
from spec_impl.kernels.trace.microscaling import E8M0_NAN, from_e2m1, to_e2m1
from spec_impl.kernels.trace.primitives import larger, round_to_even, usually, where
from spec_impl.kernels.trace.rows import Row, greatest
from spec_impl.kernels.trace.value import Complex, Value

UNQUANTISED = (*HALVES, torch.float32)
QUANTISED = (torch.int8, *FLOAT8S, FLOAT4)
_RULES = ("floor", "ceil", "even", "rceil")
_FRACTION_BITS = 23  # of float32
_BELOW_ANY_TIE = 16  # float32's last bits, which are 0 in every tie. The longest, such as 126.5, have 8 bits.


class Blocks(NamedTuple):
    elements: Tensor
    scales: Tensor


class _Scheme(NamedTuple):
    block: int
    element: torch.dtype
    scale: torch.dtype
    largest: float  # the greatest value of an element
    precision: int  # of an element, in bits


_SCHEMES = {
    "mxfp8": _Scheme(32, torch.float8_e4m3fn, E8M0, 448.0, 4),
    "mxfp4": _Scheme(32, FLOAT4, E8M0, 6.0, 2),
    "nvfp4": _Scheme(16, FLOAT4, torch.float8_e4m3fn, 6.0, 2),
}


def _quotient(x: Value, *divisors: Value) -> Value:
    """x over the product of the divisors, as a float32 that rounds to a narrow format as the exact quotient does."""
    first, *others = (convert(each, torch.float64) for each in divisors)
    for other in others:
        first *= other
    return to_odd_float32(convert(x, torch.float64) / first)


def _quick_quotient(x: Value, scale: Value) -> Value:
    """A float32 that rounds as _quotient() does. Their plain quotient will do, unless it may be a false tie."""
    quotient = x / scale
    is_exact = (scale.bits & ((1 << _FRACTION_BITS) - 1) == 0) | (x == 0)
    is_long = quotient.bits & ((1 << _BELOW_ANY_TIE) - 1) != 0
    return usually(is_exact | is_long, lambda: quotient, lambda: _quotient(x, scale))


def _saturated(x: Value, dtype: torch.dtype) -> Value:
    return cast_real(round_to_even(x), dtype) if dtype == torch.int8 else to_saturated_float8(x, dtype)


def _byte(first: Value, second: Value) -> Value:
    return convert(to_e2m1(first) | (to_e2m1(second) << 4), torch.uint8)


def _quantised(dtype: torch.dtype, x: Value, scale: Value) -> Value:
    return _saturated(_quick_quotient(x, scale), dtype)


def _quantised_pair(first: Value, second: Value, first_scale: Value, second_scale: Value) -> Value:
    return _byte(_quick_quotient(first, first_scale), _quick_quotient(second, second_scale))


@row_kernel(differentiable=False)
def _greatest_size(x: Row) -> Value:
    """The greatest absolute value, or NaN. They are compared by their bits, in whose order NaN comes last."""
    bits = x.map(lambda x: absolute(convert(x, torch.float32)).bits, dtype=torch.int32)
    return greatest(bits).view(torch.float32)


def _mx_scale(scheme: _Scheme, rule: str, size: Value) -> Value:
    """A block's scale. The rules differ only in the least fraction of `size` that carries into its exponent."""
    binade = 1 << _FRACTION_BITS
    carries_from = {
        "floor": binade,
        "ceil": 1,
        "even": binade - (binade >> scheme.precision),
        "rceil": bits_of(scheme.largest, torch.float32) % binade + 1,
    }
    exponent = (size.bits + (binade - carries_from[rule])) >> _FRACTION_BITS  # biased, as that of a scale is
    code = larger(exponent - math.floor(math.log2(scheme.largest)), 0)
    return convert(where(is_finite(size), code, E8M0_NAN), torch.uint8).view(E8M0)


def _nvfp4_scale(size: Value, tensor_scale: Value) -> Value:
    scheme = _SCHEMES["nvfp4"]
    scale = _quotient(size, size.constant(scheme.largest), tensor_scale)
    least = size.constant(torch.finfo(scheme.scale).smallest_normal)
    return _saturated(where(is_finite(size), larger(least, scale), math.nan), scheme.scale)


def _mxfp8_element(x: Value, scale: Value) -> Value:
    return _saturated(where(is_nan(scale), 0, x / scale), torch.float8_e4m3fn)


def _mxfp4_pair(first: Value, second: Value, scale: Value) -> Value:
    return _byte(first / scale, second / scale)


def _nvfp4_pair(first: Value, second: Value, scale: Value, tensor_scale: Value) -> Value:
    return _byte(_quotient(first, scale, tensor_scale), _quotient(second, scale, tensor_scale))


def _dequantised_pair(dtype: torch.dtype, byte: Value, scale: Value, tensor_scale: Value) -> Complex:
    """The two results, as the parts of one number. At most one of the two multiplications rounds."""
    codes, scale, tensor_scale = convert(byte, torch.int32), convert(scale, dtype), convert(tensor_scale, dtype)
    return Complex(*(from_e2m1(code) * scale * tensor_scale for code in (codes, codes >> 4)))


QUANTISERS = {
    dtype: ElementwiseOp("quantize", ["x", "scale"], partial(_quantised, dtype), suffix=f"_{name_of(dtype)}")
    for dtype in (torch.int8, *FLOAT8S)
}
PAIR_QUANTISER = ElementwiseOp(
    "quantize", ["first", "second", "first_scale", "second_scale"], _quantised_pair, (), "_pair"
)
MX_SCALES = {
    (name, rule): ElementwiseOp(
        "quantize_blocks", ["size"], partial(_mx_scale, _SCHEMES[name], rule), suffix=f"_{name}_{rule}"
    )
    for name in ("mxfp8", "mxfp4")
    for rule in _RULES
}
NVFP4_SCALE = ElementwiseOp("quantize_blocks", ["size", "tensor_scale"], _nvfp4_scale, suffix="_nvfp4_scale")
ELEMENTS = {
    name: ElementwiseOp("quantize_blocks", parameters, function, suffix=f"_{name}")
    for name, parameters, function in (
        ("mxfp8", ["x", "scale"], _mxfp8_element),
        ("mxfp4", ["first", "second", "scale"], _mxfp4_pair),
        ("nvfp4", ["first", "second", "scale", "tensor_scale"], _nvfp4_pair),
    )
}
DEQUANTISER = ElementwiseOp("dequantize_blocks", ["element", "scale"], Value.__mul__)
PAIR_DEQUANTISER = ElementwiseOp(
    "dequantize_blocks", ["byte", "scale", "tensor_scale"], OnOwnDtypes(_dequantised_pair), suffix="_pair"
)


@export
def quantize(x: Tensor, scale: Tensor | float, dtype: torch.dtype) -> Tensor:
    """x / scale, rounded once to int8, float8_e4m3fn, float8_e5m2 or float4_e2m1fn_x2. It has no gradient.

    `scale` is a float32 tensor that broadcasts to x, or a number that is rounded to float32. Ties go to even, and the
    result saturates, also from ∞. NaN stays NaN in float8, and otherwise gives 0. float4 halves the last axis.
    """
    check_arrays("quantize", x=(x, UNQUANTISED))
    check_result_dtype("quantize", dtype, QUANTISED)
    scale = _scale_for("quantize", x, "scale", scale)
    check_broadcasts_to("quantize", "scale", scale, x.shape)
    if dtype != FLOAT4:
        return QUANTISERS[dtype](torch.float32, x, scale)
    pairs = _pairs("quantize", x)
    scales = _pairs("quantize", scale) if scale.dim() and scale.shape[-1] != 1 else [scale, scale]
    return PAIR_QUANTISER(torch.float32, *pairs, *scales).view(FLOAT4)


@export
def quantize_blocks(
    x: Tensor, scheme: str, rule: str = "floor", *, tensor_scale: Tensor | float | None = None
) -> Blocks:
    """x as elements, and a scale for each block along the last axis. The last block may be short. It has no gradient.

    "mxfp8" and "mxfp4" have blocks of 32, and float8_e4m3fn or float4_e2m1fn_x2 elements. `rule` chooses each
    float8_e8m0fnu scale, and is "floor", "ceil", "even" or "rceil". "nvfp4" has blocks of 16, float4 elements, and
    float8_e4m3fn scales that are relative to `tensor_scale`. A block with a NaN or an ∞ gets a NaN scale, and zeros.
    """
    name = "quantize_blocks"
    check_arrays(name, x=(x, UNQUANTISED))
    _check_choice(name, "scheme", scheme, _SCHEMES)
    _check_choice(name, "rule", rule, _RULES)
    if scheme == "nvfp4" and rule != "floor":
        raise ValueError(f"{name}: nvfp4 takes no rule, but got {rule!r}")
    if not x.dim():
        raise RuntimeError(f"{name}: x must have at least one axis")
    block, element = _SCHEMES[scheme].block, _SCHEMES[scheme].element
    factor = _tensor_scale_for(name, x, scheme, tensor_scale)
    parts = _pairs(name, x) if element == FLOAT4 else [x]

    sizes = _greatest_sizes(x, block)
    if scheme == "nvfp4":
        scales, factors = NVFP4_SCALE(torch.float32, sizes, factor), [factor]
    else:
        scales, factors = MX_SCALES[scheme, rule](torch.float32, sizes), []
    elements = _by_blocks(ELEMENTS[scheme], parts, block // len(parts), scales, *factors)
    return Blocks(elements.view(FLOAT4) if element == FLOAT4 else elements, scales)


@export
def dequantize_blocks(
    elements: Tensor, scales: Tensor, scheme: str, *, tensor_scale: Tensor | float | None = None
) -> Tensor:
    """Each element times its block's scale and `tensor_scale`, rounded once to float32. It has no gradient.

    `elements` and `scales` have the shapes and the dtypes that `quantize_blocks` gives for this scheme.
    """
    name = "dequantize_blocks"
    _check_choice(name, "scheme", scheme, _SCHEMES)
    layout = _SCHEMES[scheme]
    check_arrays(name, elements=(elements, [layout.element]), scales=(scales, [layout.scale]))
    if not elements.dim():
        raise RuntimeError(f"{name}: elements must have at least one axis")
    factor = _tensor_scale_for(name, elements, scheme, tensor_scale)
    block = layout.block // 2 if layout.element == FLOAT4 else layout.block
    shape = (*elements.shape[:-1], (elements.shape[-1] + block - 1) // block)
    if scales.shape != shape:
        raise RuntimeError(f"{name}: scales must have shape {shape}, but has shape {tuple(scales.shape)}")
    if layout.element != FLOAT4:
        return _by_blocks(DEQUANTISER, [elements], block, scales)
    # In any other order, the pairs of results could not be joined into rows without a copy.
    pairs = _by_blocks(PAIR_DEQUANTISER, [elements.view(torch.uint8).contiguous()], block, scales, factor)
    return torch.view_as_real(pairs).flatten(-2)


def check_result_dtype(name: str, dtype: torch.dtype, accepted: Sequence[torch.dtype]) -> None:
    if not isinstance(dtype, torch.dtype):
        raise TypeError(f"{name}: dtype must be a torch dtype, but got {dtype!r}")
    check_dtype(f"{name}: dtype", dtype, accepted)


def _check_choice(name: str, parameter: str, choice: str, choices: Collection[str]) -> None:
    if not isinstance(choice, str) or choice not in choices:
        raise ValueError(f"{name}: {parameter} must be one of {', '.join(map(repr, choices))}, but got {choice!r}")


def _scale_for(name: str, x: Tensor, parameter: str, scale: Tensor | float) -> Tensor:
    """A number becomes a tensor of float64, which a kernel rounds to float32 as it reads."""
    if not isinstance(scale, Tensor):
        return as_tensors(name, [x, real_number(name, parameter, scale)], torch.float32, exact=True)[1]
    check_arrays(name, **{parameter: (scale, [torch.float32])})
    if scale.device != x.device and (scale.dim() or not scale.is_cpu):
        raise RuntimeError(f"{name}: expected all tensors on the same device, but got {x.device} and {scale.device}")
    return scale


def _tensor_scale_for(name: str, x: Tensor, scheme: str, tensor_scale: Tensor | float | None) -> Tensor:
    if scheme != "nvfp4" and tensor_scale is not None:
        raise ValueError(f"{name}: only nvfp4 takes a tensor_scale, but the scheme is {scheme!r}")
    scale = _scale_for(name, x, "tensor_scale", 1.0 if tensor_scale is None else tensor_scale)
    if scale.dim():
        raise RuntimeError(f"{name}: tensor_scale must be 0-d, but has shape {tuple(scale.shape)}")
    return scale


def _pairs(name: str, x: Tensor) -> list[Tensor]:
    """The first and the second of the elements that will share each byte."""
    if not x.dim() or x.shape[-1] % 2:
        raise ValueError(
            f"{name}: for float4 the last axis of x must have an even size, but x has shape {tuple(x.shape)}"
        )
    return [x[..., 0::2], x[..., 1::2]]


def _greatest_sizes(x: Tensor, block: int) -> Tensor:
    call, count = RowCall(torch.float32, [-1]), x.shape[-1] // block
    sizes = _greatest_size(call, torch.unflatten(x[..., : count * block], -1, (count, block))).squeeze(-1)
    if x.shape[-1] % block == 0:
        return sizes
    return torch.cat([sizes, _greatest_size(call, x[..., count * block :])], -1)


def _by_blocks(op: ElementwiseOp, parts: Sequence[Tensor], block: int, scales: Tensor, *factors: Tensor) -> Tensor:
    """The kernel's result for each place in the parts, with the scale of its block."""
    length = parts[0].shape[-1]
    if length % block:
        # No view can repeat the scales. Our own kernel copies them, since Inductor cannot copy float8_e8m0fnu.
        copies = round_to(scales.dtype, scales[..., None].expand(*scales.shape, block))
        return op(torch.float32, *parts, copies.flatten(-2)[..., :length], *factors)
    blocks = [torch.unflatten(part, -1, (length // block, block)) for part in parts]
    return op(torch.float32, *blocks, scales[..., None], *factors).flatten(-2)
