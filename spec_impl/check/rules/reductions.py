"""RFC 15: sum and cumulative_sum. A check whose name starts with `reduction` serves both."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from itertools import permutations
from typing import Any

import numpy as np
from numpy.random import Generator

from spec_impl.check import values
from spec_impl.check.accepted import Accepted
from spec_impl.check.inputs import Signature
from spec_impl.check.rules import draws
from spec_impl.check.rules.draws import Draw
from spec_impl.check.rules.kinds import Trial, Trials
from spec_impl.check.rules.sums import accepted_additions
from spec_impl.formats import (
    DTYPES,
    ComplexFormat,
    FloatFormat,
    Format,
    IntFormat,
    Ranks,
    Real,
    RealFormat,
    decode_array,
    encode,
)
from spec_impl.reference import functions
from spec_impl.reference.reductions import cumulative_sum_gradient, sum_gradient
from spec_impl.reference.tensordot import Array
from spec_impl.spec.model import RESULT
from spec_impl.targets.calls import Call, Operand, Shape

Keywords = Mapping[str, Any]
Problem = tuple[Shape, Keywords]

_CASTS = {
    IntFormat: ["int64", "int32", "int8", "float64"],
    FloatFormat: ["float64", "float32", "int64"],
    ComplexFormat: ["complex128", "complex64"],
}
# A kernel has different loops for a run of consecutive terms and for columns.
_ROWS_AND_COLUMNS: list[Problem] = [((3, 19), {"axis": 1}), ((19, 3), {"axis": 0})]


@Trials
def sum_axes(signature: Signature, rng: Generator) -> Iterator[Trial]:
    problems: list[Problem] = [((3,), {"axis": 0}), ((2, 3), {}), ((), {}), ((2, 3), {"axis": ()})]
    problems += [((2, 2), {"axis": axis}) for axis in (0, 1)]
    problems += [((2, 3, 4), {"axis": axis}) for axis in (1, -1, (0, 2), (-1, 1), (1, 2, 0))]
    problems += [((2, 1, 4), {"axis": axis, "keepdims": keep}) for axis in (None, 0, (2, 0)) for keep in (False, True)]
    yield from _in_every_layout(signature, problems, rng)


@Trials
def cumulative_sum_axis(signature: Signature, rng: Generator) -> Iterator[Trial]:
    problems: list[Problem] = [((3,), {"axis": 0}), ((3,), {}), ((1,), {"axis": -1})]
    problems += [((2, 2), {"axis": axis}) for axis in (0, 1)]
    problems += [((2, 3, 4), {"axis": axis}) for axis in (0, -2, -1)]
    problems += [((0,), {"axis": 0}), ((2, 0), {"axis": 0}), ((2, 0), {"axis": 1})]
    yield from _in_every_layout(signature, problems, rng)


@Trials
def cumulative_sum_initial(signature: Signature, rng: Generator) -> Iterator[Trial]:
    for shape, axis in [((3,), 0), ((2, 3), 0), ((2, 3), -1), ((0,), 0), ((2, 0), 1)]:
        call = _call(signature, (shape, {"axis": axis, "include_initial": True}), draws.small_integers, rng)
        yield _trial(replace(call, dirty_heap=True))


@Trials
def empty_sum(signature: Signature, rng: Generator) -> Iterator[Trial]:
    problems: list[Problem] = [((0,), {}), ((3, 0, 40), {"axis": 1, "keepdims": True})]
    problems += [(shape, {"axis": axis}) for shape in permutations((0, 3)) for axis in (0, 1)]
    for problem in problems:
        yield _trial(replace(_call(signature, problem, draws.ones, rng), dirty_heap=True))


@Trials
def reduction_bad_axis(signature: Signature, rng: Generator) -> Iterator[Trial]:
    problems: list[tuple[Shape, object]] = [((2,), 1), ((2,), -2), ((2, 3), 2), ((2, 3), -3)]
    if signature.operator.name == "sum":
        problems += [((2, 3), axes) for axes in [(0, 2), (0, 0), (1, -1)]]
    for shape, axis in problems:
        call = _call(signature, (shape, {"axis": 0}), draws.ones, rng)
        yield Trial(replace(call, keywords={**call.keywords, "axis": axis}), None, probe_for(call))


@Trials
def reduction_dtype(signature: Signature, rng: Generator) -> Iterator[Trial]:
    fmt = signature.fmt
    for to in (DTYPES[name] for name in _CASTS[type(fmt)]):
        problem: Problem = ((3,), {"axis": 0, "dtype": to.name})
        yield _trial(_call(signature, problem, values.moderate, rng, calls=4))
        if isinstance(to.part, FloatFormat) and to.part.bits > fmt.part.bits:  # what the keyword is for
            yield _trial(_call(signature, problem, draws.largest, rng))


@Trials
def reduction_integer(signature: Signature, rng: Generator) -> Iterator[Trial]:
    yield from _sums(signature, draws.INTEGER_DRAWS, rng)
    yield _trial(_call(signature, ((1031,), {"axis": 0}), values.any_bits, rng))
    if signature.operator.name == "sum" and signature.fmt.part.bits <= 16:  # overflows an accumulator twice as wide
        yield _trial(_call(signature, ((2**signature.fmt.part.bits + 3,), {}), draws.largest, rng))


@Trials
def reduction_bound(signature: Signature, rng: Generator) -> Iterator[Trial]:
    is_running = signature.operator.name != "sum"
    if signature.fmt.part.bits == 16 and not is_running:
        for shape, axis in [((draws.LONG,), 0), ((draws.LONG, 2), 0), ((2, draws.LONG), 1)]:
            yield _trial(_call(signature, (shape, {"axis": axis}), draws.ones, rng))
    elif signature.fmt.part.bits == 16:
        for shape in [(9,), (9, 2)]:
            yield _trial(_call(signature, (shape, {"axis": 0}), _about_to_stall, rng))
    yield from _sums(signature, draws.FLOAT_DRAWS, rng)
    yield _trial(_call(signature, ((131 if is_running else 1031,), {"axis": 0}), values.moderate, rng))


@Trials
def reduction_non_finite(signature: Signature, rng: Generator) -> Iterator[Trial]:
    for shape, calls in [((1,), 6), ((3,), 24), ((3, 2), 8), ((19,), 6)]:
        call = _call(signature, (shape, {"axis": 0}), draws.small_integers, rng, calls)
        yield _trial(draws.plant_non_finite(call, rng))


@Trials
def reduction_gradient(signature: Signature, rng: Generator) -> Iterator[Trial]:
    problems: list[Problem] = [((3,), {"axis": 0}), ((2, 2), {"axis": 1}), ((2, 3, 2), {"axis": -2})]
    if signature.operator.name == "sum":
        problems += [((2, 3), {}), ((2, 3, 2), {"axis": (2, 0), "keepdims": True})]
    else:
        problems += [((2, 3), {"axis": 1, "include_initial": True})]
    for problem in problems:
        yield _trial(draws.with_dout(_call(signature, problem, values.moderate, rng), values.moderate, rng, "x"))


def reduction_call(operator: str, x: Operand, keywords: Keywords) -> Call:
    if x.fmt.name == "uint8":  # which has no default
        keywords = {**keywords, "dtype": keywords.get("dtype", "int64")}
    result = DTYPES[keywords.get("dtype", "int64" if isinstance(x.fmt, IntFormat) else x.fmt.name)]
    call = Call(operator, {"x": x}, result, (), keywords)
    return replace(call, shape=additions(call)(np.zeros(x.shape, object)).shape)


def additions(call: Call) -> Callable[[Array], Array]:
    """The function from `addends` to the call's output."""
    keywords: Keywords = {name: value for name, value in call.keywords.items() if name != "dtype"}
    if not call.gradients:
        return partial(functions()[call.operator], **keywords)
    if call.operator == "sum":
        return partial(sum_gradient, shape=call.operands["x"].shape, **keywords)
    return partial(cumulative_sum_gradient, **keywords)


def addends(call: Call) -> Ranks:
    """`dout` for a gradient, and otherwise x in the result's dtype."""
    x, to = call.operands["dout" if call.gradients else "x"], call.result
    if x.fmt == to or (isinstance(x.fmt, IntFormat) and isinstance(to, IntFormat)):  # the sum will wrap as they would
        return x.ranks
    exact: list[Any] = decode_array(x.fmt, x.ranks).ravel().tolist()
    cast = [encode(to, Real.of(int(value)) if isinstance(to, IntFormat) else value) for value in exact]
    return np.array(cast, np.int64).reshape(*x.ranks.shape[:-1], to.parts)


def expected_additions(call: Call, flushes: bool) -> dict[str, Accepted]:
    fmt, ranks, add_up = call.result, addends(call), additions(call)
    if call.gradients and call.operator == "sum":  # which only copies
        sources = add_up(np.arange(np.prod(call.shape, dtype=int), dtype=object).reshape(call.shape)).astype(int)
        copies = ranks.reshape(len(call), -1, fmt.parts)[:, sources.ravel()]
        return {"x": Accepted.exactly(fmt, copies.reshape(-1, 1, fmt.parts)).either_zero()}
    return {"x" if call.gradients else RESULT: accepted_additions(fmt, ranks, add_up, flushes)}


def probe_for(call: Call) -> Call | None:
    """The plainest call with those of this one's features that a target may lack, if it has any."""
    fmt = call.operands["x"].fmt
    keywords = {name: call.keywords[name] for name in ("dtype", "include_initial") if name in call.keywords}
    if fmt.name == "int32":  # which may be the default integer of a target that cannot be asked for a wider sum
        keywords.setdefault("dtype", "int64")
    if call.operator == "sum" or "axis" in call.keywords:
        if not (keywords or call.gradients):
            return None
        keywords["axis"] = 0
    return _plainest(call.operator, fmt, tuple(keywords.items()), call.gradients)


@cache  # a probe is run once, however many trials have it
def _plainest(operator: str, fmt: Format, keywords: tuple[tuple[str, object], ...], gradients: tuple[str, ...]) -> Call:
    rng = np.random.default_rng(0)
    call = reduction_call(operator, draws.operand(fmt, (2,), draws.ones, rng), dict(keywords))
    return draws.with_dout(call, draws.ones, rng, gradients) if gradients else call


def _in_every_layout(signature: Signature, problems: list[Problem], rng: Generator) -> Iterator[Trial]:
    for problem in problems:
        yield _trial(_call(signature, problem, draws.small_integers, rng))
    for axis in (0, 1):
        call = _call(signature, ((3, 4), {"axis": axis}), draws.small_integers, rng)
        yield _trial(draws.in_layout(call, "transposed", "x"))
    for layout in ("strided", "offset"):
        yield _trial(draws.in_layout(_call(signature, ((19,), {"axis": 0}), draws.small_integers, rng), layout, "x"))


def _sums(signature: Signature, kinds: list[Draw], rng: Generator) -> Iterator[Trial]:
    for length in (2, 3):
        for draw in kinds:
            yield _trial(_call(signature, ((length,), {"axis": 0}), draw, rng, calls=12))
    for problem in _ROWS_AND_COLUMNS:
        yield _trial(_call(signature, problem, values.moderate, rng))


def _call(signature: Signature, problem: Problem, draw: Draw, rng: Generator, calls: int = 1) -> Call:
    shape, keywords = problem
    return reduction_call(signature.operator.name, draws.operand(signature.fmt, shape, draw, rng, calls), keywords)


def _trial(call: Call) -> Trial:
    return Trial(call, expected_additions, probe_for(call))


def _about_to_stall(fmt: RealFormat, rng: Generator, shape: Shape) -> Ranks:
    """Ones, after the number at which a sum that is kept in the dtype stops growing."""
    assert isinstance(fmt, FloatFormat)
    ranks = draws.ones(fmt, rng, shape)
    ranks[:, 0] = values.ranks_of(fmt, [2**fmt.precision])[0]
    return ranks
