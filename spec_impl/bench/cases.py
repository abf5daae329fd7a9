"""What is timed. The suites `dtypes` and `gradients` take every elementwise operator that has a kernel."""

import inspect
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import torch

from spec_impl.bench.operands import LAYOUTS, Values, between, largest_quotients, ordinary, positive, shift_counts
from spec_impl.errors import unknown
from spec_impl.kernels.dtypes import ALL, HALVES, NUMBERS, name_of
from spec_impl.kernels.frontend.decorator import RULES
from spec_impl.kernels.operators import OPERATORS

SUITES = (
    "headline",
    "layouts",
    "dtypes",
    "casts",
    "gradients",
    "contraction",
    "reductions",
    "worst-case",
    "first-call",
)


class Case(NamedTuple):
    operator: str
    dtype: torch.dtype
    power: int = 20  # each operand has 2^power elements
    layout: str = "contiguous"
    values: Values = ordinary
    backward: bool = False  # time the gradient for the first operand
    arguments: tuple[object, ...] = ()
    axis: int | None = None
    target: float | None = None  # the most that our time may be, as a fraction of torch's on a CPU

    @property
    def kernel(self) -> str:
        to = "".join(f" to {name_of(item)}" for item in self.arguments if isinstance(item, torch.dtype))
        return self.operator + to + " backward" * self.backward + f" on axis {self.axis}" * (self.axis is not None)

    @property
    def title(self) -> str:
        return f"{self.kernel}, {name_of(self.dtype)}"

    @property
    def arity(self) -> int:
        rule = RULES.get(self.operator)
        parameters = inspect.signature(rule.function if rule else OPERATORS[self.operator]).parameters.values()
        return sum(parameter.default is parameter.empty and parameter.name != "dtype" for parameter in parameters)


_HEADLINE = {
    Case("sgn", torch.complex64): {10: 1.5, 20: 0.35, 24: 0.90},
    Case("copysign", torch.float32, backward=True): {10: 1.5, 20: 0.15, 24: 0.45},
    Case("floor_divide", torch.int32): {10: 1.5, 20: 0.10, 24: 0.50},
    Case("floor_divide", torch.int64): {10: 1.5, 20: 0.70, 24: 0.90},
    Case("floor_divide", torch.float32): {10: 1.5, 20: 0.25, 24: 0.75},
    Case("isinf", torch.bfloat16): {10: 1.5, 20: 0.10, 24: 0.15},
}
_CONTRACTION = Case("tensordot", torch.int32, power=18, arguments=(1,), target=0.30)
_WORST = [("floor_divide", torch.int64), ("floor_divide", torch.float32), ("remainder", torch.float32)]
_ANY_DTYPE_TARGET = 1.1
# Outside an operator's domain, a peer may take a slow path that no user meets.
_DOMAINS: dict[str, Values] = {
    "sqrt": positive,
    "bitwise_left_shift": shift_counts,
    "bitwise_right_shift": shift_counts,
}
# The elementary functions, each with the interval that it is timed on and its target in float32
_ELEMENTARY = {
    **dict.fromkeys(["exp2", "expm1", "logaddexp", "cos", "tan", "atan", "atan2"], (-8, 8, 1.5)),
    **dict.fromkeys(["sinh", "cosh", "asinh", "erf"], (-8, 8, 1.5)),
    **dict.fromkeys(["log1p", "log2", "log10", "rsqrt", "acosh"], (1, 1000, 1.5)),
    **dict.fromkeys(["asin", "acos", "atanh"], (-0.99, 0.99, 1.5)),
    **dict.fromkeys(["sin", "tanh"], (-8, 8, 0.7)),
    **dict.fromkeys(["sigmoid", "silu", "softplus"], (-8, 8, 2.0)),
    "exp": (-8, 8, 1.3),
    "log": (1, 1000, 1.3),
    "pow": (0.5, 5, 1.5),
    "gelu": (-8, 8, 3.0),
}
_DOMAINS |= {name: between(low, high) for name, (low, high, _) in _ELEMENTARY.items()}


def select(suites: Sequence[str], operators: Sequence[str], powers: Sequence[int]) -> list[tuple[str, Case]]:
    """Each case with its suite. Naming no suite, or no operator, means all of them."""
    for kind, names, known in (("suite", suites, SUITES), ("operator", operators, OPERATORS)):
        for name in names:
            if name not in known:
                raise unknown(kind, name, known)
    cases = ((suite, case) for suite in SUITES if suite in (suites or SUITES) for case in _cases_of(suite, powers))
    return [(suite, case) for suite, case in cases if case.operator in (operators or OPERATORS)]


def _cases_of(suite: str, powers: Sequence[int]) -> Iterator[Case]:
    sizes = list(dict.fromkeys(powers)) or [10, 20, 24]
    one = 20 if 20 in sizes else max(sizes)  # for the suites that have one size
    goal = _ANY_DTYPE_TARGET if one == 20 else None
    if suite == "headline":
        for case, targets in _HEADLINE.items():
            yield from (case._replace(power=power, target=targets.get(power)) for power in sizes)
        yield _CONTRACTION
    elif suite == "layouts":
        for case in _HEADLINE:
            yield from (each._replace(power=power) for each in _in_layouts(case, LAYOUTS[1:]) for power in sizes)
    elif suite == "dtypes":
        for name, rule in RULES.items():
            for dtype in rule.dtypes:
                target = _target_of(name, dtype) if goal else None
                case = Case(name, dtype, one, values=_DOMAINS.get(name, ordinary), target=target)
                yield from _in_layouts(case, LAYOUTS)
    elif suite == "casts":
        for to, dtype in product(ALL, ALL):
            if not dtype.is_complex or to.is_complex or to == torch.bool:
                yield Case("astype", dtype, one, arguments=(to,), target=goal)
    elif suite == "gradients":
        for (name, rule), dtype in product(RULES.items(), (torch.bfloat16, torch.float32)):
            if rule.gradients:
                yield Case(name, dtype, one, values=_DOMAINS.get(name, ordinary), backward=True)
    elif suite == "reductions":
        for dtype in (torch.int32, torch.bfloat16, torch.float32):
            yield from (Case(name, dtype, one, axis=axis) for name in ("sum", "cumulative_sum") for axis in (0, 1))
            yield Case("matmul", dtype, 16)
    elif suite == "contraction":
        yield from (_CONTRACTION._replace(dtype=dtype, power=16, target=None) for dtype in NUMBERS)
    elif suite == "worst-case":
        yield from (Case(name, dtype, values=largest_quotients) for name, dtype in _WORST)
    elif suite == "first-call":
        yield from (case._replace(power=10, backward=False, target=None) for case in (*_HEADLINE, _CONTRACTION))


def _target_of(name: str, dtype: torch.dtype) -> float:
    if name not in _ELEMENTARY or not dtype.is_floating_point:
        return _ANY_DTYPE_TARGET
    if dtype in HALVES:
        return 0.6
    return _ELEMENTARY[name][2] if dtype == torch.float32 else 2.0


def _in_layouts(case: Case, layouts: Sequence[str]) -> list[Case]:
    return [case._replace(layout=layout) for layout in layouts if layout != "scalar" or case.arity > 1]
