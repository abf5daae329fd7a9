"""Derive the constants and polynomials of the kernels' elementary functions.

`python -m tools.coefficients` writes spec_impl/kernels/elementary/coefficients.py. Each polynomial is a least-squares
fit at Chebyshev nodes, which is within a bit or two of the minimax fit, and has the least degree that will do.
"""

import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import flint

# Their stubs leave out most arithmetic with Python's numbers.
arb: Any = flint.arb
arb_mat: Any = flint.arb_mat
Ball = Any
Function = Callable[[Ball], Ball]

MODULE = Path(__file__).parents[1] / "spec_impl/kernels/elementary/coefficients.py"
HEADER = '''"""Constants and polynomials. `python -m tools.coefficients` writes this file, so edit that one."""

from spec_impl.kernels.elementary.pairs import Constant
from spec_impl.kernels.elementary.polynomials import Polynomial

# fmt: off
'''
WORKING_BITS = 512
QUICK_BITS, ROUGH_BITS = 39.3, 21
NODES = 150  # even, so that none is at the centre, where some of the functions are 0/0
SLACK = 1.001  # an argument reduction may overshoot its interval a little
NEAR_ROOT = 2.0**-5
TAIL_CENTRE = 4


class Fit(NamedTuple):
    name: str
    meaning: str
    function: Function
    interval: tuple[float, float]
    paired: int = 0  # how many of the first coefficients the precise polynomial holds as two floats. 0 if there is none
    bits: int = 63  # the precise polynomial's relative error is 2^−bits, before its coefficients are rounded
    quick_interval: tuple[float, float] | None = None
    has_quick: bool = True
    rough_interval: tuple[float, float] | None = None  # None if there is no rough polynomial
    weight: Function | None = None  # how much a relative error matters at each point


def normal_cdf(x: Ball) -> Ball:
    return (-x / arb(2).sqrt()).erfc() / 2


def normal_tail(t: Ball) -> Ball:
    a = TAIL_CENTRE * (1 + t) / (1 - t)
    return (a + TAIL_CENTRE) * normal_cdf(-a) * (a * a / 2).exp()


def on_erf(a: Ball) -> Ball:
    """The relative error of erf(a), for each unit of that of log(erfc(a))."""
    return a.erfc() * a.erfc().log() / a.erf()


def gelu_tanh_terms() -> tuple[Ball, Ball]:
    linear = (8 / arb.pi()).sqrt()
    return linear, linear * 44715 / 10**6


def logistic_gate_slope(argument: Ball, x_times_its_slope: Ball) -> Ball:
    gate = 1 / (1 + (-argument).exp())
    return gate * (1 + x_times_its_slope * (1 - gate))


def silu_slope(x: Ball) -> Ball:
    return logistic_gate_slope(x, x)


def gelu_slope(x: Ball) -> Ball:
    return normal_cdf(x) + x * (-x * x / 2).exp() / (2 * arb.pi()).sqrt()


def gelu_tanh_slope(x: Ball) -> Ball:
    linear, cubic = gelu_tanh_terms()
    return logistic_gate_slope(linear * x + cubic * x**3, linear * x + 3 * cubic * x**3)


SLOPES = {"SILU": silu_slope, "GELU": gelu_slope, "GELU_TANH": gelu_tanh_slope}


def root_of(slope: Function) -> Ball:
    """Where an activation has its minimum, by bisection."""
    low, high = arb(-2), arb(0)
    for _ in range(170):
        middle = (low + high) / 2
        low, high = (middle, high) if slope(middle) < 0 else (low, middle)
    return low


def over_argument(function: Function) -> Function:
    """f(x)/x as a function of z = x²."""
    return lambda z: function(z.sqrt()) / z.sqrt()


def beside(root: Ball, function: Function) -> Function:
    return lambda d: function(root + d) / d


def fits() -> Iterator[Fit]:
    pi, half_ln2, silver = float(arb.pi()), float(arb(2).log()) / 2 * SLACK, float(arb(2).sqrt()) - 1
    reduced, squares, near_root = (-half_ln2, half_ln2), (0, half_ln2**2), (-NEAR_ROOT, NEAR_ROOT)
    yield Fit("EXP", "exp(r)", arb.exp, reduced, rough_interval=reduced)
    yield Fit("EXPM1", "expm1(r)/r", lambda r: r.expm1() / r, reduced, 3)
    coth = over_argument(lambda r: r * r / (r / 2).tanh())
    yield Fit("COTH", "r·coth(r/2), in r²", coth, squares, rough_interval=squares)
    # pow multiplies the error of a logarithm by up to 745.
    atanh = over_argument(lambda s: 2 * (s / 2).atanh())
    yield Fit("LOG", "2·atanh(s/2)/s, in s²", atanh, (0, 4 * silver**4 * SLACK), 3, bits=68)
    yield Fit("SIN", "sin(r)/r, in r²", over_argument(arb.sin), (0, pi * pi / 4 * SLACK), 4)
    yield Fit("COS", "cos(r), in r²", lambda z: z.sqrt().cos(), (0, pi * pi / 16 * SLACK), 3)
    yield Fit("ASIN", "asin(x)/x, in x²", over_argument(arb.asin), (0, 0.25), 3)
    yield Fit("ATAN", "atan(t)/t, in t²", over_argument(arb.atan), (0, silver * silver * SLACK), 3)
    yield Fit("LOG_ERFC", "log(erfc(a))/a", lambda a: a.erfc().log() / a, (0, 6), 4, has_quick=False, weight=on_erf)
    erf = over_argument(arb.erf)
    yield Fit("ERF", "erf(x)/x up to x = 4, in x² − 8", lambda w: erf(w + 8), (-8, 8))
    meaning = "(a + 4)·Φ(−a)·exp(a²/2), in t = (a − 4)/(a + 4)"
    yield Fit("NORMAL_TAIL", meaning, normal_tail, (-1, 0.875), 9, quick_interval=(-1, 0.67), rough_interval=(-1, 0.5))
    for name, slope in SLOPES.items():
        meaning = "the derivative at a distance d from its root, over d"
        yield Fit(
            f"{name}_SLOPE", meaning, beside(root_of(slope), slope), near_root, 1, bits=56, rough_interval=near_root
        )


def constants() -> dict[str, Ball]:
    pi, ln2 = arb.pi(), arb(2).log()
    linear, cubic = gelu_tanh_terms()
    return {
        "LN2": ln2,
        "LOG2_E": 1 / ln2,
        "LOG10_E": 1 / arb(10).log(),
        "SQRT2": arb(2).sqrt(),
        "PI": pi,
        "PI_REST": pi - float(pi),
        "TWO_OVER_SQRT_PI": 2 / pi.sqrt(),
        "NORMAL_PEAK": 1 / (2 * pi).sqrt(),
        "GELU_LINEAR": linear,
        "GELU_CUBIC": cubic,
        **{f"{name}_ROOT": root_of(slope) for name, slope in SLOPES.items()},
    }


def chebyshev_nodes(interval: tuple[float, float], size: int) -> list[Ball]:
    low, high = map(arb, interval)
    angles = (arb.pi() * (2 * index + 1) / (2 * size) for index in range(size))
    return [((high + low + (high - low) * angle.cos()) / 2).mid() for angle in angles]


def fitted(
    function: Function, interval: tuple[float, float], bits: float, weight: Function | None = None
) -> list[Ball]:
    """The coefficients, from the constant term up, of the shortest fit whose weighted relative error is 2^−bits."""
    nodes = chebyshev_nodes(interval, NODES)
    weights = [weight(x) if weight else arb(1) for x in nodes]
    wanted = arb_mat([[w] for w in weights])
    columns = [[w / function(x) for x, w in zip(nodes, weights, strict=True)]]
    while True:
        transposed = arb_mat(columns)
        system = transposed.transpose()
        solution = (transposed * system).solve(transposed * wanted)
        if all(abs(error) < 2.0**-bits for error in (system * solution - wanted).entries()):
            return list(solution.entries())
        columns.append([entry * x for entry, x in zip(columns[-1], nodes, strict=True)])


def pieces_of_inverse_pi(bits: int, size: int) -> list[int]:
    """The first digits of 1/π in base 2^bits."""
    with flint.ctx.workprec(bits * size + 64):
        whole = int((2 ** (bits * size) / arb.pi()).floor().unique_fmpz())
    return [(whole >> (bits * place)) % 2**bits for place in reversed(range(size))]


def as_constant(number: Ball) -> str:
    return f"Constant({float(number)!r}, {float(number - float(number))!r})"


def as_tuple(numbers: list[Any], indent: str = "") -> str:
    inner = indent + "    "
    lines = textwrap.fill(", ".join(map(repr, numbers)) + ",", 120, initial_indent=inner, subsequent_indent=inner)
    return f"(\n{lines}\n{indent})"


def as_polynomial(fit: Fit) -> str:
    quick = fitted(fit.function, fit.quick_interval or fit.interval, QUICK_BITS) if fit.has_quick else []
    rough = fitted(fit.function, fit.rough_interval, ROUGH_BITS) if fit.rough_interval else []
    precise = fitted(fit.function, fit.interval, fit.bits, fit.weight) if fit.paired else []
    lows = [number - float(number) for number in precise[: fit.paired]]
    fields = {"precise": precise, "lows": lows, "quick": quick, "rough": rough}
    tuples = {name: as_tuple(list(map(float, field)), "    ") for name, field in fields.items() if field}
    body = "".join(f"    {name}={text},\n" for name, text in tuples.items())
    return f"# {fit.meaning}\n{fit.name} = Polynomial(\n{body})"


def sections() -> Iterator[str]:
    yield "\n".join(f"{name} = {as_constant(number)}" for name, number in constants().items())
    yield f"NEAR_ROOT = {NEAR_ROOT}\nTAIL_CENTRE = {TAIL_CENTRE}"
    for bits, size in ((28, 8), (48, 25)):
        digits = as_tuple(pieces_of_inverse_pi(bits, size))
        yield f"# The digits of 1/π in base 2^{bits}\nINVERSE_PI_{bits} = {digits}"
    yield from map(as_polynomial, fits())
    half_ln2 = float(arb(2).log()) / 2 * SLACK
    series = fitted(lambda r: r.expm1() / r, (-half_ln2, half_ln2), bits=24)
    yield f"# expm1(r)/r, for float32\nFLOAT32_EXPM1 = {as_tuple(list(map(float, series)))}"


def source() -> str:
    with flint.ctx.workprec(WORKING_BITS):
        return HEADER + "\n\n".join(sections()) + "\n"


if __name__ == "__main__":
    MODULE.write_text(source(), encoding="utf-8")
