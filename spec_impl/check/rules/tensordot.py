"""RFC 5: contractions, from single products to sums long enough to show the accumulator's width."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import permutations, product

from numpy.random import Generator

from spec_impl.check import values
from spec_impl.check.accepted import Accepted
from spec_impl.check.inputs import Signature
from spec_impl.check.rules import draws
from spec_impl.check.rules.draws import Draw
from spec_impl.check.rules.kinds import Trial, Trials
from spec_impl.check.rules.sums import accepted_products, conjugated
from spec_impl.formats import FLOAT32, Format
from spec_impl.reference.tensordot import Axes, gradient_products, paired_axes, products
from spec_impl.spec.model import RESULT
from spec_impl.targets.calls import Call, Shape

Problem = tuple[Shape, Shape, Axes]

_AXES: list[Problem] = [
    ((2,), (2,), 1),
    ((2,), (3,), 0),
    ((), (), 0),
    ((2, 2), (2, 2), 1),
    ((2, 2), (2, 2), [[0], [1]]),
    ((2, 2), (2, 2), [[0, 1], [1, 0]]),
    ((2, 3), (4, 3), [[-1], [-1]]),
    ((2, 3, 4), (3, 4, 5), 2),
    ((3, 4, 2), (4, 5, 3), [[1, 0], [0, 2]]),
]
_DOTS: list[Problem] = [((length,), (length,), 1) for length in (1, 2, 3)]
_MATRICES: list[Problem] = [((2, 5), (5, 3), 1), ((9, 19), (19, 10), 1), ((515,), (515,), 1)]


@Trials
def contraction_axes(signature: Signature, rng: Generator) -> Iterator[Trial]:
    for problem in _AXES:
        yield _trial(_call(signature.fmt, problem, draws.small_integers, rng))
    call = _call(signature.fmt, ((3, 4), (4, 2), 1), draws.small_integers, rng)
    for name in call.operands:
        yield _trial(draws.in_layout(call, "transposed", [name]))


@Trials
def integer_contraction(signature: Signature, rng: Generator) -> Iterator[Trial]:
    yield from _sums(signature.fmt, draws.INTEGER_DRAWS, rng)
    yield _trial(_call(signature.fmt, ((35, 7), (7, 34), 1), values.any_bits, rng))


@Trials
def float_contraction(signature: Signature, rng: Generator) -> Iterator[Trial]:
    yield from _sums(signature.fmt, draws.FLOAT_DRAWS, rng)
    if signature.fmt.part.bits == 16:
        yield _trial(_call(signature.fmt, ((draws.LONG,), (draws.LONG,), 1), draws.ones, rng))


@Trials
def non_finite_contraction(signature: Signature, rng: Generator) -> Iterator[Trial]:
    for problem in [*_DOTS, ((3, 4), (4, 3), 1), ((40,), (40,), 1)]:
        yield _trial(draws.plant_non_finite(_call(signature.fmt, problem, draws.small_integers, rng, calls=24), rng))


@Trials
def empty_contraction(signature: Signature, rng: Generator) -> Iterator[Trial]:
    matrices: list[Problem] = [(x, y, 1) for x, y in draws.EMPTY_MATRICES]
    for problem in [((0,), (0,), 1), *matrices, ((3, 2, 0), (2, 0, 40), 2)]:
        yield _trial(replace(_call(signature.fmt, problem, draws.small_integers, rng), dirty_heap=True))


@Trials
def size_one_contraction(signature: Signature, rng: Generator) -> Iterator[Trial]:
    problems: list[Problem] = [((2,), (1,), 1), ((1,), (3,), 1), ((2, 3), (1, 2), [[1], [0]])]
    problems += [(x, y, 2) for x, y in permutations(product((1, 2), (1, 3)), 2)]
    # The extension is probed in float32, so that a target that has it in one dtype is held to it in all.
    probe = _call(FLOAT32, problems[0], draws.ones, rng)
    for problem in problems:
        yield replace(_trial(_call(signature.fmt, problem, draws.small_integers, rng)), probe=probe)
    for problem in problems[:2]:
        for draw in (draws.edges, draws.whole_range):
            yield replace(_trial(_call(signature.fmt, problem, draw, rng, calls=48)), probe=probe)


@Trials
def mismatched_contraction(signature: Signature, rng: Generator) -> Iterator[Trial]:
    # Some have as many elements on each side, which hides the mismatch from code that flattens first.
    problems: list[Problem] = [
        (x, y, rank) for rank in (1, 2) for x, y in permutations(product((2, 3), repeat=rank), 2)
    ]
    problems += [((2, 3), (2, 3), 1), ((2, 6), (3, 4), 2)]
    for problem in problems:
        yield Trial(_call(signature.fmt, problem, draws.ones, rng), None)


@Trials
def contraction_gradient(signature: Signature, rng: Generator) -> Iterator[Trial]:
    fmt = signature.fmt

    def with_dout(problem: Problem, draw: Draw, gradients: tuple[str, ...] = ("x", "y")) -> Call:
        return draws.with_dout(_call(fmt, problem, draw, rng), draw, rng, gradients)

    calls = [with_dout(_AXES[0], draws.ones), *(with_dout(_AXES[0], values.moderate, (name,)) for name in "xy")]
    calls += [with_dout(problem, values.moderate) for problem in (_AXES[3], _AXES[-1])]
    for call in calls:
        yield Trial(call, _expected_gradients, probe=calls[0])


def _sums(fmt: Format, kinds: list[Draw], rng: Generator) -> Iterator[Trial]:
    for problem in _DOTS:
        for draw in kinds:
            yield _trial(_call(fmt, problem, draw, rng, calls=32))
    for problem in _MATRICES:
        yield _trial(_call(fmt, problem, values.moderate, rng))
    for layout in ("strided", "offset"):
        yield _trial(draws.in_layout(_call(fmt, ((67,), (67,), 1), values.moderate, rng), layout, "xy"))


def _call(fmt: Format, problem: Problem, draw: Draw, rng: Generator, calls: int = 1) -> Call:
    axes = problem[2]
    paired = paired_axes(axes, len(problem[0]), len(problem[1]))
    kept = tuple(
        size
        for shape, used in zip(problem[:2], paired, strict=True)
        for axis, size in enumerate(shape)
        if axis not in used
    )
    x, y = (draws.operand(fmt, shape, draw, rng, calls) for shape in problem[:2])
    return Call("tensordot", {"x": x, "y": y}, fmt, kept, {"axes": axes})


def _trial(call: Call) -> Trial:
    return Trial(call, _expected)


def _expected(call: Call, flushes: bool) -> dict[str, Accepted]:
    x, y = call.operands.values()
    axes: Axes = call.keywords["axes"]  # type: ignore[assignment]
    return {RESULT: accepted_products(call.result, x.ranks, y.ranks, partial(products, axes=axes), flushes)}


def _expected_gradients(call: Call, flushes: bool) -> dict[str, Accepted]:
    fmt, (x, y, dout) = call.result, call.operands.values()
    axes: Axes = call.keywords["axes"]  # type: ignore[assignment]
    expected = {}
    for name in call.gradients:
        position = "xy".index(name)
        terms = partial(gradient_products, ranks=(len(x.shape), len(y.shape)), axes=axes, operand=position)
        expected[name] = accepted_products(fmt, dout.ranks, conjugated(fmt, (y, x)[position].ranks), terms, flushes)
    return expected
