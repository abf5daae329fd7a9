"""scaled_matmul. It scales its operands in float64, which holds them exactly and has the range for any sum."""

import torch
from torch import Tensor

from spec_impl.kernels.dtypes import E8M0, FLOAT4, FLOAT8S
from spec_impl.kernels.frontend import float4
from spec_impl.kernels.frontend.arrays import check_arrays
from spec_impl.kernels.frontend.elementwise import ElementwiseOp, round_to
from spec_impl.kernels.frontend.matmul import matmul
from spec_impl.kernels.frontend.registry import export
from spec_impl.kernels.operators.quantisation import QUANTISED, UNQUANTISED, check_result_dtype
from spec_impl.kernels.trace.value import Value

_SCALES = (torch.float32, E8M0, torch.float8_e4m3fn)

SCALED = ElementwiseOp("scaled_matmul", ["element", "scale"], Value.__mul__, suffix="_operand")


@export
def scaled_matmul(x: Tensor, y: Tensor, x_scale: Tensor, y_scale: Tensor, *, dtype: torch.dtype) -> Tensor:
    """(x · x_scale) @ (y · y_scale), summed in float64 and rounded once to `dtype`. It has no gradient.

    x is [M, K] and y is [K, N]. Both are int8, or each is a float8, or both are float4_e2m1fn_x2, packed along K. A
    scale is 0-d, or a matrix with one element for each of the equal tiles of its operand. It is float32,
    float8_e8m0fnu or float8_e4m3fn. `dtype` is float16, bfloat16 or float32.
    """
    name = "scaled_matmul"
    check_arrays(name, x=(x, QUANTISED))
    partners = FLOAT8S if x.dtype in FLOAT8S else [x.dtype]
    check_arrays(name, x=(x, QUANTISED), y=(y, partners), x_scale=(x_scale, _SCALES), y_scale=(y_scale, _SCALES))
    check_result_dtype(name, dtype, UNQUANTISED)
    if x.dim() != 2 or y.dim() != 2:
        raise RuntimeError(f"{name}: x and y must be matrices, but have shapes {tuple(x.shape)} and {tuple(y.shape)}")
    if x.shape[1] != y.shape[0]:
        raise RuntimeError(f"{name}: the inner sizes of {tuple(x.shape)} and {tuple(y.shape)} do not match")
    if x.dtype == FLOAT4:
        x, y = float4.unpack(x), float4.unpack(y.T).T
    return round_to(dtype, matmul(torch.float64, _scaled(x, "x_scale", x_scale), _scaled(y, "y_scale", y_scale)))


def _scaled(x: Tensor, parameter: str, scale: Tensor) -> Tensor:
    if not scale.dim():
        return SCALED(torch.float64, x, scale)
    if scale.dim() != 2 or not (_divides(scale.shape[0], x.shape[0]) and _divides(scale.shape[1], x.shape[1])):
        raise RuntimeError(
            f"scaled_matmul: {parameter} must be 0-d, or have sizes that divide {tuple(x.shape)}, "
            f"but has shape {tuple(scale.shape)}"
        )
    down, across = scale.shape
    tiles = x.view(down, x.shape[0] // max(down, 1), across, x.shape[1] // max(across, 1))
    return SCALED(torch.float64, tiles, scale[:, None, :, None]).reshape(x.shape)


def _divides(count: int, size: int) -> bool:
    return size % count == 0 if count else size == 0
