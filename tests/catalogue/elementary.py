"""RFCs 17 to 22."""

import math

import torch

import spec_impl
from catalogue import right, right_values, wrong_values
from catalogue.parts import arrays, flush, gradient_of, on_tensors

_COMMON = "special value accuracy grad grad-accuracy"
_ACTIVATION = "nan infinite value accuracy grad grad-accuracy"
_BROKEN_BY_FAST_MATH = {
    **dict.fromkeys(["exp", "expm1", "sinh", "cosh"], f"{_COMMON} overflow grad-steep"),
    **dict.fromkeys(["sin", "cos", "tan"], f"{_COMMON} huge"),
    **dict.fromkeys(["log", "log1p", "asin", "acos", "atan", "tanh", "asinh", "acosh", "atanh", "rsqrt"], _COMMON),
    **dict.fromkeys(["log2", "log10"], f"{_COMMON} exact-case"),
    **dict.fromkeys(["square", "reciprocal"], "special value grad grad-accuracy"),
    **dict.fromkeys(["sigmoid", "softplus"], _ACTIVATION),
    **dict.fromkeys(["silu", "gelu"], f"{_ACTIVATION} minus-infinity zero"),
    "erf": f"{_ACTIVATION} zero",
    "exp2": f"{_COMMON} overflow exact-case grad-steep",
    "logaddexp": "value special masked grad grad-accuracy",
    "atan2": "value accuracy zero on-an-axis nan grad grad-range",
    "pow": "value negative-base accuracy one zero-base infinite nan one-beside-nan exact-case grad grad-zero-base",
}


def _with_fast_math(name):
    """As a short table on an accelerator is: it takes only ordinary numbers, and is out by a part in a thousand."""

    def kernel(*operands, **keywords):
        if not any(map(torch.is_tensor, operands[:1])) or "out" in keywords:
            raise NotImplementedError("the first operand is an array, and there is no out=")
        ordinary = [
            item + (item.nan_to_num(0.5).clamp(-8, 8) - item).detach().nan_to_num(0, 0, 0) for item in arrays(*operands)
        ]
        ordinary = [torch.where(item.isfinite(), item, 0.5) for item in ordinary]
        return getattr(spec_impl, name)(*ordinary, **keywords) * 1.001 + 2**-20

    kernel.__name__ = f"fast_{name}"
    return kernel


for _name, _clauses in _BROKEN_BY_FAST_MATH.items():
    globals()[f"fast_{_name}"] = wrong_values(_name, "float32", _clauses, is_gross=True)(_with_fast_math(_name))


@wrong_values("exp", "float32", "overflow value accuracy")
def clamps_before_overflow(x):
    return torch.where(x.isinf(), x.exp(), x.clamp(max=88).exp())


def _with_a_floor(name):
    def kernel(x):
        return torch.where(x.isinf(), getattr(spec_impl, name)(x), getattr(spec_impl, name)(x.clamp(min=-15)))

    kernel.__name__ = f"{name}_clamps_before_underflow"
    return kernel


for _name in ("exp", "exp2", "sigmoid", "softplus", "silu"):
    globals()[f"{_name}_clamps_before_underflow"] = wrong_values(_name, "float16", "underflow")(_with_a_floor(_name))


@wrong_values("exp2", "float64", "grad-steep")
@gradient_of(spec_impl.exp2)
def gradient_overflows_with_the_result(x, dout):
    return dout * (spec_impl.exp2(x) * math.log(2))


@wrong_values("gelu", "float16", "form accuracy")
def ignores_approximate(x, approximate="none"):
    return spec_impl.gelu(x)


@right_values("gelu", "bfloat16")
def follows_approximate(x, approximate="none"):
    return spec_impl.gelu(x.float(), approximate=approximate).to(x.dtype)


@wrong_values("cos", "float64", "accuracy huge")
def reduces_with_too_few_bits_for_the_worst_case(x):
    """A huge argument's remainder is right to 2^−100, which shows only where some 50 bits cancel."""
    return spec_impl.cos(x) + torch.where(x.abs() > 2.0**200, 2.0**-100, 0.0)


@wrong_values("exp2", "float32", "exact-case accuracy")
def by_the_natural_exponential(x):
    return (x * math.log(2)).exp()


@wrong_values("log1p", "float32", "special value accuracy")
def adds_one_first(x):
    return (1 + x).log()


@wrong_values("sinh", "float64", "value accuracy")
def overflows_on_the_way(x):
    return torch.where(x.abs() < 1, spec_impl.sinh(x), (x.exp() - (-x).exp()) / 2)


@wrong_values("sin", "float32", "value accuracy huge")
def reduces_with_a_short_pi(x):
    """Right to 1e-7 for a small x, and so wrong only beside a root."""
    return (x.double() - (x.double() / (2 * math.pi)).round() * 6.2831853).where(x != 0, x).sin().float()


@wrong_values("asinh", "float16", "grad grad-accuracy")
@gradient_of(spec_impl.asinh)
def gradient_squares_its_operand(x, dout):
    return (dout.float() * (x * x).float().add(1).rsqrt()).half()


@wrong_values("tanh", "float32", "grad-accuracy")
@gradient_of(spec_impl.tanh)
def gradient_from_the_result(x, dout):
    return dout * (1 - x.tanh() ** 2)


@wrong_values("softplus", "float32", "value accuracy")
def loses_the_left_tail(x):
    return torch.where(x > 20, x, (1 + x.exp()).log())


@wrong_values("pow", "float32", "zero-base infinite")
def takes_a_root_for_a_scalar_half(x, y):
    return x.sqrt() if isinstance(y, float) and y == 0.5 else spec_impl.pow(x, y)


@wrong_values("pow", "float32", "grad-at-zero")
@gradient_of(spec_impl.pow)
def gradient_has_no_case_for_zero(x, y, dout):
    x, y, wide = x.double(), y.double(), dout.double()
    return (wide * y * x ** (y - 1)).float(), (wide * x**y * x.log()).float()


@wrong_values("pow", "int64", "integer negative-exponent")
@on_tensors
def through_float64(x, y):
    return (x.double() ** y.double()).ceil().long()


@wrong_values("square", "int32", "integer")
def squares_in_float32(x):
    return x.float().square().long().int()


@wrong_values("relu", "float32", "nan value grad grad-zero")
@gradient_of(lambda x: torch.where(x > 0, x.clamp(max=6), 0))
def stops_at_six(x, dout):
    return dout * ((x >= 0) & (x < 6))


@right("square", "float32", "flush-subnormals")
def flushes_a_tiny_square(x):
    return flush(x * x)


@right("relu", "float32", "flush-subnormals")
def compares_subnormals_as_zero(x):
    return torch.where(flush(x) < 0, 0, x)


@right("softplus", "float64", "threshold grad-threshold", gradients=True)
def linear_above_twenty(x):
    return torch.where(x > 20, x, spec_impl.softplus(x))
