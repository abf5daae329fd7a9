"""RFC 38: kernels that do what a GPU does by default, and real bugs beside that."""

import torch
from tensor_cores import AMPERE, HOPPER, approximate, split_product, through

import spec_impl
from catalogue import right, right_values, wrong, wrong_values

_ampere, _hopper = through(AMPERE.product), through(HOPPER.product)


@right("matmul", "float16")
def tensor_cores_truncate(x, y):
    return _ampere(x, y)


@right("matmul", "float32", "tf32", gradients=True)
def products_in_tf32(x, y):
    return _hopper(x, y)


@wrong("matmul", "float32", "bound", allow="tf32")
def products_in_bfloat16(x, y):
    return _hopper(*((item.view(torch.int32) & -(2**16)).view(torch.float32) for item in (x, y)))


@right("matmul", "bfloat16", "narrow-sums")
def long_sums_are_split(x, y):
    return through(split_product)(x, y)


@wrong("matmul", "bfloat16", "bound", allow="narrow-sums")
def splits_drop_the_remainder(x, y):
    def product(x, y):
        whole = x.size(-1) // 64 * 64 or x.size(-1)
        return split_product(x[..., :whole], y[..., :whole, :])

    return through(product)(x, y)


@right_values("scaled_matmul", "float8_e4m3fn", "fp8-accumulator")
def float8_sums_have_14_bits(x, y, x_scale, y_scale, *, dtype):
    out = spec_impl.scaled_matmul(x, y, x_scale, y_scale, dtype=dtype)
    by_block = x_scale.shape[1:].numel() > 1 or y_scale.shape[:1].numel() > 1
    if by_block or not (0 < out.numel() * x.size(1) <= 2**18 and out.isfinite().all()):
        return out
    return (HOPPER.product(x, y).double() * x_scale.double() * y_scale.double()).to(dtype)


@wrong_values("scaled_matmul", "float8_e4m3fn", "conventions.formula", allow="fp8-accumulator")
def float8_sums_pass_through_bfloat16(x, y, x_scale, y_scale, *, dtype):
    out = float8_sums_have_14_bits(x, y, x_scale, y_scale, dtype=torch.float32)
    return torch.where(out.abs() < 1e38, out.bfloat16().float(), out).to(dtype)


class _Approximate(torch.autograd.Function):
    @staticmethod
    def forward(context, x, ulps):
        context.ulps = ulps
        return approximate(x, ulps)

    @staticmethod
    def backward(context, dout):
        return approximate(dout, context.ulps + 3), None


@right_values("divide", "float32", "approximate-division", gradients=True)
def approximate_quotient(x, y):
    return _Approximate.apply(spec_impl.divide(x, y), 2)


@wrong_values("divide", "float32", "value", allow="approximate-division")
def reciprocal_of_a_large_divisor_is_zero(x, y):
    """As `div.approx` has it, and `div.full` does not."""
    is_large = (torch.as_tensor(y).abs() > 2.0**126) & torch.as_tensor(x).isfinite()
    return approximate(spec_impl.divide(x, y), 2) * torch.where(is_large, 0, 1)


@wrong_values("sqrt", "float32", "rounding")
@right_values("sqrt", "float32", "approximate-division", gradients=True)
def approximate_root(x):
    return _Approximate.apply(spec_impl.sqrt(x), 1)


@right_values("reciprocal", "float32", "approximate-division", gradients=True)
def approximate_reciprocal(x):
    return _Approximate.apply(spec_impl.reciprocal(x), 2)


@right_values("rsqrt", "float32", "approximate-division", gradients=True)
def approximate_reciprocal_of_a_root(x):
    return _Approximate.apply(spec_impl.rsqrt(x), 4)


@right_values("log2", "float64", "scaled-logarithm")
def natural_logarithm_is_scaled(x):
    return spec_impl.log(x) * 1.4426950408889634
