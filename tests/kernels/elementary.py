"""The elementary functions and their derivatives in MPFR, and inputs that reach every part of their kernels."""

import math
from functools import partial

import gmpy2
import torch
from gmpy2 import cos, cosh, erfc, exp, log, mpfr, sin, sinh, sqrt
from kernels.oracles import SIGNED, precision, random_bits, smallest_subnormal, special_values

import spec_impl

BITS = 256  # a subnormal float32's gelu is within 2^−150 of a tie


def sigmoid(x):
    return 1 / (1 + exp(-x))


def normal_cdf(x):
    return erfc(-x / sqrt(mpfr(2))) / 2 if not abs(x) > 100 else mpfr(int(x > 0))  # MPFR is slow in the far tail


def gelu_argument(x, cubic_factor=1):
    return sqrt(8 / gmpy2.const_pi()) * (x + cubic_factor * mpfr("0.044715") * x**3)


def gated(gate):
    return lambda x: mpfr("-0") if x == -math.inf else x * gate(x)


def gate_slope(v, w):
    return sigmoid(v) * (1 + w * sigmoid(-v))


def logaddexp(x, y):
    if gmpy2.is_nan(x) or gmpy2.is_nan(y):
        return x + y
    top, bottom = max(x, y), min(x, y)
    return top if gmpy2.is_infinite(top) or gmpy2.is_infinite(bottom) else top + gmpy2.log1p(exp(bottom - top))


def pow_slope_in_base(x, y):
    return y * x**y / x if x else mpfr("nan")


# Each function, and then its derivative in each operand
FUNCTIONS = {
    "exp": (exp, exp),
    "exp2": (gmpy2.exp2, lambda x: gmpy2.exp2(x) * log(2)),
    "expm1": (gmpy2.expm1, exp),
    "log": (log, lambda x: 1 / x),
    "log1p": (gmpy2.log1p, lambda x: 1 / (1 + x)),
    "log2": (gmpy2.log2, lambda x: 1 / (x * log(2))),
    "log10": (gmpy2.log10, lambda x: 1 / (x * log(10))),
    "square": (lambda x: x * x, lambda x: 2 * x),
    "reciprocal": (lambda x: 1 / x, lambda x: -1 / (x * x)),
    "rsqrt": (lambda x: 1 / sqrt(x), lambda x: -1 / (2 * x * sqrt(x))),
    "sin": (sin, cos),
    "cos": (cos, lambda x: -sin(x)),
    "tan": (gmpy2.tan, lambda x: 1 / cos(x) ** 2),
    "asin": (gmpy2.asin, lambda x: 1 / sqrt(1 - x * x)),
    "acos": (gmpy2.acos, lambda x: -1 / sqrt(1 - x * x)),
    "atan": (gmpy2.atan, lambda x: 1 / (1 + x * x)),
    "sinh": (sinh, cosh),
    "cosh": (cosh, sinh),
    "tanh": (gmpy2.tanh, lambda x: 1 / cosh(x) ** 2),
    "asinh": (gmpy2.asinh, lambda x: 1 / sqrt(x * x + 1)),
    "acosh": (gmpy2.acosh, lambda x: 1 / sqrt(x * x - 1)),
    "atanh": (gmpy2.atanh, lambda x: 1 / (1 - x * x)),
    "sigmoid": (sigmoid, lambda x: sigmoid(x) * sigmoid(-x)),
    "silu": (gated(sigmoid), lambda x: gate_slope(x, x)),
    "gelu": (gated(normal_cdf), lambda x: normal_cdf(x) + x * exp(-x * x / 2) / sqrt(2 * gmpy2.const_pi())),
    "gelu_tanh": (
        gated(lambda x: sigmoid(gelu_argument(x))),
        lambda x: gate_slope(gelu_argument(x), gelu_argument(x, 3)),
    ),
    "softplus": (lambda x: logaddexp(x, mpfr(0)), sigmoid),
    "relu": (lambda x: mpfr(0) if x <= 0 else x, lambda x: mpfr(int(x > 0))),
    "erf": (gmpy2.erf, lambda x: 2 * exp(-x * x) / sqrt(gmpy2.const_pi())),
    "logaddexp": (logaddexp, lambda x, y: sigmoid(x - y), lambda x, y: sigmoid(y - x)),
    "pow": (lambda x, y: x**y, pow_slope_in_base, lambda x, y: x**y * log(x)),
    "atan2": (gmpy2.atan2, lambda x, y: y / (x * x + y * y), lambda x, y: -x / (x * x + y * y)),
}
UNARY = [name for name, functions in FUNCTIONS.items() if len(functions) == 2]


def operator_of(name):
    return partial(spec_impl.gelu, approximate="tanh") if name == "gelu_tanh" else getattr(spec_impl, name)


def exact_values(function, *operands):
    with gmpy2.context(precision=BITS):
        return [function(*map(mpfr, row)) for row in zip(*(x.tolist() for x in operands), strict=True)]


def nearest_floats(exact, dtype):
    emin, emax = (math.frexp(limit)[1] for limit in (smallest_subnormal(dtype), torch.finfo(dtype).max))
    with gmpy2.context(precision=precision(dtype), emin=emin, emax=emax, subnormalize=True) as context:
        return [float(context.plus(value)) for value in exact]


def errors_in_ulp(got, exact):
    """The error of each result. It is ∞ for a wrong NaN, a wrong infinity or a zero of the wrong sign."""
    digits, least = precision(got.dtype), smallest_subnormal(got.dtype)
    errors = []
    for result, value, best in zip(got.tolist(), exact, nearest_floats(exact, got.dtype), strict=True):
        if not (math.isfinite(result) and math.isfinite(best)) or result == best == 0:
            errors.append(0 if repr(result) == repr(best) else math.inf)
        else:
            ulp = max(math.ldexp(1, gmpy2.get_exp(value) - digits), least) if best else least
            errors.append(float(abs(value - result) / ulp))
    return errors


def samples(dtype, count, seed=0):
    """Special values, any bits, numbers of every moderate size, and neighbours of the points where a method changes."""
    generator = torch.Generator().manual_seed(seed)
    uniform = partial(torch.rand, count, dtype=torch.float64, generator=generator)
    info = torch.finfo(dtype)
    limits = [math.log(info.max), math.log(info.smallest_normal), math.log(smallest_subnormal(dtype))]
    points = [0.5, 1, 2**0.5 - 1, 2**0.5, math.pi / 2, math.pi, 1.2784645427610738, 0.7517915246935645, 0.75246142207]
    points += [*limits, limits[0] + math.log(2), math.log2(info.max), *(math.sqrt(-2 * x) for x in limits[1:])]
    centres = torch.tensor(points, dtype=torch.float64)[(uniform() * len(points)).long()]
    near = centres * (1 + (uniform() - 0.5) * 2.0 ** (-uniform() * precision(dtype)))
    sizes = [uniform() * 2, 2.0 ** (uniform() * 24 - 13), near, uniform() * info.smallest_normal * 8]
    signed = [(size * (uniform() - 0.5).sign()).to(dtype) for size in sizes]
    return torch.cat([special_values(dtype), random_bits(count, dtype, seed), *signed])


def operands_of(name, dtype, count):
    x = samples(dtype, count)
    if name in UNARY:
        return [x]
    special, generator = special_values(dtype), torch.Generator().manual_seed(1)
    pairs = torch.cartesian_prod(*[special.view(SIGNED[dtype.itemsize])] * 2).view(dtype)
    spread = torch.rand(len(x), dtype=torch.float64, generator=generator) * 2 - 1
    if name == "pow":  # exponents that take the result over the whole range
        related = spread * 1.05 * math.log(torch.finfo(dtype).max) / x.double().abs().log()
        related = torch.where(x < 0, related.round(), related)
    else:
        related = x * spread * 4
    ys = [pairs[:, 1], samples(dtype, count, 2)[torch.randperm(len(x), generator=generator)], related.to(dtype)]
    return [torch.cat([pairs[:, 0], x, x]), torch.cat(ys)]


def worst(errors, *operands):
    index = max(range(len(errors)), key=errors.__getitem__)
    return errors[index], [x[index].item() for x in operands]


def value_errors(name, operands):
    got = operator_of(name)(*operands)
    exact = exact_values(FUNCTIONS[name][0], *operands)
    errors = errors_in_ulp(got, exact)
    if name == "logaddexp":  # where it cancels, the absolute error counts
        limit = torch.finfo(got.dtype).eps / 64
        cancels = (torch.maximum(*operands) < 0).tolist()
        rows = zip(errors, got.tolist(), exact, cancels, strict=True)
        return [0 if near and abs(value - result) < limit else error for error, result, value, near in rows]
    return errors


def gradient_errors(name, operands, position):
    """The errors where the operands and the derivative are finite, and the function is defined."""
    dtype, generator = operands[0].dtype, torch.Generator().manual_seed(3)
    span = {torch.float16: 3, torch.float64: 255}.get(dtype, 31)
    powers = torch.rand(len(operands[0]), dtype=torch.float64, generator=generator) * 2 - 1
    dout = (2.0 ** (powers * span)).to(dtype)
    dout[::2] *= -1
    tracked = [x.clone().requires_grad_(index == position) for index, x in enumerate(operands)]
    result = operator_of(name)(*tracked)
    (got,) = torch.autograd.grad(result, tracked[position], dout)
    slope = FUNCTIONS[name][1 + position]
    exact = exact_values(lambda dout, *xs: dout * slope(*xs), dout, *operands)
    judged = (torch.stack(operands).isfinite().all(0) & ~result.isnan()).tolist()
    rows = zip(errors_in_ulp(got, exact), exact, got.tolist(), judged, strict=True)
    return [error if counts and gmpy2.is_finite(value) and (value or g) else 0 for error, value, g, counts in rows]
