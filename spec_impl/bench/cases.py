"""What is timed. The suites `dtypes` and `gradients` take every elementwise operator that is not among the layers."""

import inspect
import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import torch

from spec_impl.bench.layers import FUSED, LAYERS, ODD_SHAPES
from spec_impl.bench.names import COMPILED, COPY, TORCH
from spec_impl.bench.operands import (
    LAYOUTS,
    NEW_SCALAR,
    Values,
    between,
    largest_quotients,
    near_one,
    ordinary,
    positive,
    shift_counts,
)
from spec_impl.errors import unknown
from spec_impl.kernels.dtypes import ALL, HALVES, INTEGERS, NARROW_FLOATS, NUMBERS, name_of
from spec_impl.kernels.frontend.decorator import RULES
from spec_impl.kernels.operators import OPERATORS

SUITES = (
    "headline",
    "calls",
    "elementary",
    "operators",
    "rows",
    "layers",
    "shapes",
    "layouts",
    "dtypes",
    "casts",
    "gradients",
    "contraction",
    "reductions",
    "worst-case",
    "first-call",
)
SUMMARY = "summary"  # a choice from those suites, which is short enough to be timed beside torch.compile


class Case(NamedTuple):
    operator: str
    dtype: torch.dtype
    power: int = 20  # each operand has 2^power elements
    layout: str = "contiguous"
    values: Values = ordinary
    backward: bool = False  # time the gradients of the float operands
    is_step: bool = False  # time `operator(x).sum().backward()`
    arguments: tuple[object, ...] = ()
    axis: int | None = None
    odd_shape: tuple[int, ...] = ()  # in place of the matrix of 2^power elements
    target: float | None = None  # the most that our time may be, as a fraction of torch's on a CPU
    group: str = ""  # the line of the summary that counts it

    @property
    def shape(self) -> tuple[int, ...]:
        """Unless it is odd, that of a square or of a matrix twice as tall."""
        return self.odd_shape or (2 ** (self.power - self.power // 2), 2 ** (self.power // 2))

    @property
    def kernel(self) -> str:
        to = "".join(f" to {name_of(item)}" for item in self.arguments if isinstance(item, torch.dtype))
        backward = "(x).sum().backward()" if self.is_step else " backward" if self.backward else ""
        axis = "" if self.axis is None else f" on axis {self.axis}"
        return f"{self.operator}{to}{backward}{axis}"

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
    Case("copysign", torch.float32, backward=True): {10: 1.5, 20: 0.21, 24: 0.45},
    Case("floor_divide", torch.int32): {10: 1.5, 20: 0.10, 24: 0.50},
    Case("floor_divide", torch.int64): {10: 1.5, 20: 0.70, 24: 0.90},
    Case("floor_divide", torch.float32): {10: 1.5, 20: 0.25, 24: 0.75},
    Case("isinf", torch.bfloat16): {10: 1.5, 20: 0.10, 24: 0.15},
}
_CONTRACTION = Case("tensordot", torch.int32, power=18, arguments=(1,), target=0.30)
_WORST = [("floor_divide", torch.int64), ("floor_divide", torch.float32), ("remainder", torch.float32)]
_LARGE = 22  # at this size, the fixed cost of a call is a small part of any kernel's time
_USUAL_TARGET, _BACKWARD_TARGET, _CALL_TARGET = 1.1, 1.25, 2.5
_EXACT_TARGET = 2.0  # where being exact takes more arithmetic than torch's kernel has
_COMPLEX_FORMULAS = ("multiply", "divide", "square", "reciprocal")
_TRAINING_DTYPES = (torch.bfloat16, torch.float32)
_MAIN_ROWS = ("sum", "softmax", "layer_norm")
_ROWS = (
    *_MAIN_ROWS,
    *("cumulative_sum", "mean", "vector_norm", "prod", "cumulative_prod", "max", "min", "argmax", "argmin"),
    *("log_softmax", "logsumexp", "var", "std", "rms_norm"),
)
_ACTIVATIONS = ("relu", "gelu", "silu", "sigmoid", "tanh")
_ELEMENTWISE = {name: rule for name, rule in RULES.items() if name not in LAYERS}
NORMALISERS = {"layer_norm": 2, "rms_norm": 1}  # and how many of a weight and a bias each takes
# Outside an operator's domain, a peer may take a slow path that no user meets.
_DOMAINS: dict[str, Values] = {
    "sqrt": positive,
    "bitwise_left_shift": shift_counts,
    "bitwise_right_shift": shift_counts,
    **dict.fromkeys(["prod", "cumulative_prod"], near_one),
}
# The elementary functions, each with the interval that it is timed on
_ELEMENTARY = {
    **dict.fromkeys(["exp", "exp2", "expm1", "logaddexp", "sin", "cos", "tan", "atan", "atan2"], between(-8, 8)),
    **dict.fromkeys(["sinh", "cosh", "tanh", "asinh", "erf", "sigmoid", "silu", "softplus", "gelu"], between(-8, 8)),
    **dict.fromkeys(["log", "log1p", "log2", "log10", "rsqrt", "acosh"], between(1, 1000)),
    **dict.fromkeys(["asin", "acos", "atanh"], between(-0.99, 0.99)),
    "pow": between(0.5, 5),
}
_DOMAINS |= _ELEMENTARY
MEAN_TARGETS = {"Elementary, 16 bits": 0.35, "Elementary, float32": 1.0, "Elementary, float64": 1.1}
# torch's own functions are quick on Intel's processors and slow on AMD's. Time ÷ the copy's depends less on the maker.
_COPY_TARGETS = {
    ("exp", torch.float32): 2.0,
    ("log", torch.float32): 2.2,
    ("tanh", torch.float32): 2.8,
    ("exp", torch.bfloat16): 2.0,
}
_GPU_POWER = 26


def select(suites: Sequence[str], operators: Sequence[str], powers: Sequence[int]) -> list[tuple[str, Case]]:
    """Each case with its suite. Naming no suite, or no operator, means all of them."""
    for kind, names, known in (("suite", suites, (*SUITES, SUMMARY)), ("operator", operators, OPERATORS)):
        for name in names:
            if name not in known:
                raise unknown(kind, name, known)
    return [
        (suite, case)
        for suite in SUITES
        for case in _cases_of(suite, powers)
        if suite in (suites or SUITES) or (SUMMARY in suites and _is_in_summary(suite, case))
        if case.operator in (operators or OPERATORS)
    ]


def targets_of(case: Case, device: torch.device) -> dict[str, float]:
    """The most that our time may be, as a fraction of that of each peer that sets a target."""
    is_fused = case.operator in FUSED
    if device.type == "cuda":
        if case.power != _GPU_POWER:
            return {}
        return {TORCH: 0.5 if is_fused else 1.5 if case.operator in (*_ELEMENTARY, *_ROWS) else 1.05}
    if case.target is None:
        return {}
    if is_fused:
        return {TORCH: case.target, COMPILED: 1.0}
    if case.group in MEAN_TARGETS and (case.operator, case.dtype) in _COPY_TARGETS:
        return {TORCH: case.target, COPY: _COPY_TARGETS[case.operator, case.dtype]}
    return {TORCH: case.target}


def _is_in_summary(suite: str, case: Case) -> bool:
    if suite == "elementary":
        return case.dtype != torch.float16
    if suite == "operators":
        return case.operator not in (*_ELEMENTARY, *_ROWS)
    if suite == "rows":
        return case.operator in _MAIN_ROWS or (case.dtype == torch.float32 and case.axis != 0)
    if suite == "gradients":
        return case.operator in _ACTIVATIONS
    return suite in ("calls", "layers", "shapes")


def _cases_of(suite: str, powers: Sequence[int]) -> Iterator[Case]:
    sizes = list(dict.fromkeys(powers)) or [10, 20, 24]
    # Some suites have one size. Their targets hold only at the default.
    medium, large = (max(powers) if powers and usual not in powers else usual for usual in (20, _LARGE))
    if suite == "headline":
        for case, targets in _HEADLINE.items():
            yield from (case._replace(power=power, target=targets.get(power)) for power in sizes)
        yield _CONTRACTION
    elif suite == "calls":
        call = Case("add", torch.float32, 10, target=_CALL_TARGET, group="The fixed cost of a call")
        yield call
        yield call._replace(operator="multiply", layout=NEW_SCALAR)
        yield call._replace(operator="tanh", values=_DOMAINS["tanh"], is_step=True, target=1.6)
    elif suite == "elementary":
        for dtype, name in product((torch.float32, *HALVES, torch.float64), _ELEMENTARY):
            yield _elementwise(name, dtype, medium, large)
    elif suite == "operators":
        for name, rule in _ELEMENTWISE.items():
            dtype = next(each for each in (torch.float32, torch.int32, *rule.dtypes) if each in rule.dtypes)
            yield _elementwise(name, dtype, medium, large)
        yield from (_row(name, torch.float32, medium, axis=1) for name in _ROWS)
    elif suite == "rows":
        for name, backward, dtype, axis in product(_ROWS, (False, True), _TRAINING_DTYPES, (1, 0)):
            if not (backward and name.startswith("arg")) and not (axis == 0 and name in NORMALISERS):
                yield _row(name, dtype, medium, axis, backward)
    elif suite == "layers":
        yield from _layers(_TRAINING_DTYPES, medium)
    elif suite == "shapes":
        yield from (case._replace(group="Small inputs") for case in _rows_and_layers(10))
        for case in _rows_and_layers(20):
            shapes = LAYERS[case.operator].odd_shapes if case.operator in LAYERS else ODD_SHAPES
            yield from (_in_shape(case, shape) for shape in shapes)
        for name in ("add", "exp", "gelu"):
            yield _in_shape(_elementwise(name, torch.float32, 20, _LARGE), (1_000_003,))
    elif suite == "layouts":
        for case in _HEADLINE:
            yield from (each._replace(power=power) for each in _in_layouts(case, LAYOUTS[1:]) for power in sizes)
    elif suite == "dtypes":
        for name, rule in _ELEMENTWISE.items():
            layouts = LAYOUTS[:1] if name in _ELEMENTARY else LAYOUTS  # where arithmetic takes the time
            for dtype in rule.dtypes:
                yield from _in_layouts(_elementwise(name, dtype, medium, large), layouts)
    elif suite == "casts":
        for to, dtype in product(ALL, ALL):
            if not dtype.is_complex or to.is_complex or to == torch.bool:
                target = _cast_target(dtype, to) if large == _LARGE else None
                yield Case("astype", dtype, large, arguments=(to,), target=target, group="Casts")
    elif suite == "gradients":
        for (name, rule), dtype in product(_ELEMENTWISE.items(), _TRAINING_DTYPES):
            if rule.gradients and dtype in rule.dtypes:
                yield Case(name, dtype, large, values=_DOMAINS.get(name, ordinary), backward=True, group="Gradients")
    elif suite == "reductions":
        for dtype in (torch.int32, torch.bfloat16, torch.float32):
            yield from (Case(name, dtype, medium, axis=axis) for name in ("sum", "cumulative_sum") for axis in (0, 1))
            yield Case("matmul", dtype, 16)
    elif suite == "contraction":
        yield from (
            _CONTRACTION._replace(dtype=dtype, power=16, target=None, group="Contractions") for dtype in NUMBERS
        )
    elif suite == "worst-case":
        yield from (Case(name, dtype, values=largest_quotients) for name, dtype in _WORST)
    elif suite == "first-call":
        for case in (*_HEADLINE, _CONTRACTION, Case("gelu", torch.float32), Case("softmax", torch.float32)):
            yield case._replace(power=10, backward=False, target=None)


def _elementwise(name: str, dtype: torch.dtype, medium: int, large: int) -> Case:
    case = Case(name, dtype, values=_DOMAINS.get(name, ordinary))
    if name in _ELEMENTARY and dtype.is_floating_point:
        target = 0.8 if dtype in HALVES else 2.0
        group = f"Elementary, {'16 bits' if dtype in HALVES else name_of(dtype)}"
        return case._replace(power=medium, target=target if medium == 20 else None, group=group)
    # torch truncates a rounded quotient, and lets the steps of complex arithmetic overflow.
    is_harder = (name == "trunc_divide" and dtype.is_floating_point) or (name in _COMPLEX_FORMULAS and dtype.is_complex)
    target = _EXACT_TARGET if is_harder else _USUAL_TARGET
    return case._replace(power=large, target=target if large == _LARGE else None, group="Other elementwise")


def _cast_target(source: torch.dtype, to: torch.dtype) -> float:
    saturates = source.is_floating_point and to in INTEGERS
    rounds_to_odd = to in NARROW_FLOATS and source.itemsize >= 4 and source != torch.float32
    return _EXACT_TARGET if saturates or rounds_to_odd else _USUAL_TARGET


def _row(name: str, dtype: torch.dtype, power: int, axis: int, backward: bool = False) -> Case:
    target = _BACKWARD_TARGET if backward and name not in _MAIN_ROWS else _USUAL_TARGET
    values, group = _DOMAINS.get(name, between(-4, 4)), "Rows, backward" if backward else "Rows"
    case = Case(name, dtype, power, values=values, backward=backward, target=target if power == 20 else None)
    return case._replace(axis=None if name in NORMALISERS else axis, group=group)


def _layers(dtypes: Sequence[torch.dtype], power: int) -> Iterator[Case]:
    for name, backward, dtype in product(LAYERS, (False, True), dtypes):
        if LAYERS[name].trained or not backward:
            target = 0.5 if name in FUSED else 1.25
            case = Case(name, dtype, max(power, 6), values=between(-2, 2), backward=backward)
            group = "Layers, backward" if backward else "Layers"
            yield case._replace(target=target if power == 20 else None, group=group)


def _rows_and_layers(power: int) -> list[Case]:
    rows = [_row(name, torch.float32, power, 1, backward) for name in _MAIN_ROWS for backward in (False, True)]
    return [*rows, *_layers([torch.float32], power)]


def _in_shape(case: Case, shape: tuple[int, ...]) -> Case:
    return case._replace(power=round(math.log2(math.prod(shape))), odd_shape=shape, group="Odd shapes")


def _in_layouts(case: Case, layouts: Sequence[str]) -> list[Case]:
    return [case._replace(layout=layout) for layout in layouts if layout != "scalar" or case.arity > 1]
