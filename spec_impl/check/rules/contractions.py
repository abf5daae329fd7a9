"""RFCs 5 and 15: contractions, from single products to sums long enough to show the accumulator's width.

An operator that declares `axes` pairs the axes that the caller names. One that does not multiplies stacks of matrices,
for which vectors, single matrices and stacks are often three different kernels.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import permutations, product
from typing import Any, NamedTuple

from numpy.random import Generator

from spec_impl.calls import Call, Shape
from spec_impl.check.rules.kinds import OwnCalls, RuleCall
from spec_impl.formats import FLOAT32
from spec_impl.generate import Draw, draws, values
from spec_impl.oracle import accepted_for_contraction, contraction_call, contraction_of
from spec_impl.spec.model import Kind
from spec_impl.spec.signature import Signature
from spec_impl.views import View

_rule = OwnCalls.of(Kind.CONTRACTION)


class Problem(NamedTuple):
    x: Shape
    y: Shape
    axes: Any = 1  # which for matrices is their product


_SQUARE = Problem((2, 2), (2, 2))
_PAIRED = [
    Problem((2,), (2,)),
    Problem((2,), (3,), 0),
    Problem((), (), 0),
    _SQUARE,
    Problem((2, 2), (2, 2), [[0], [1]]),
    Problem((2, 2), (2, 2), [[0, 1], [1, 0]]),
    Problem((2, 3), (4, 3), [[-1], [-1]]),
    Problem((2, 3, 4), (3, 4, 5), 2),
    Problem((3, 4, 2), (4, 5, 3), [[1, 0], [0, 2]]),
]
_BATCHES: list[tuple[Shape, Shape]] = [*product([(), (1,), (4,)], repeat=2), ((2, 1), (3,)), ((1, 2), (2, 1))]  # type: ignore[list-item]
_STACKED = [_SQUARE, Problem((3, 1), (1, 2)), *(Problem((*x, 2, 3), (*y, 3, 2)) for x, y in _BATCHES)]
_VECTORS = [
    Problem(*pair) for pair in [((3,), (3,)), ((3,), (3, 2)), ((2, 3), (3,)), ((2,), (2, 2, 2)), ((2, 2, 2), (2,))]
]


@_rule
def contraction_axes(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    calls = [
        _call(signature, problem, draws.small_integers, rng)
        for problem in (_PAIRED if _has_axes(signature) else _STACKED)
    ]
    matrices = _call(signature, Problem((3, 4), (4, 2)), draws.small_integers, rng)
    return _judged(
        signature, [*calls, *(draws.in_view(matrices, View(order=(1, 0)), names) for names in ("x", "y", "xy"))]
    )


@_rule
def vector_contraction(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    calls = [_call(signature, problem, draws.small_integers, rng) for problem in [*_VECTORS, Problem((1,), (1, 1))]]
    calls += [draws.in_view(calls[0], View(steps=(2,)), "xy"), draws.in_view(calls[2], View(steps=(2,)), "y")]
    return _judged(signature, calls, probe=calls[0])


@_rule
def integer_contraction(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    many = Problem((35, 7), (7, 34)) if _has_axes(signature) else Problem((9, 2, 3), (9, 3, 2))
    return _judged(
        signature, [*_sums(signature, draws.INTEGER_DRAWS, rng), _call(signature, many, values.any_bits, rng)]
    )


@_rule
def float_contraction(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    calls = list(_sums(signature, draws.FLOAT_DRAWS, rng))
    if signature.fmt.part.bits == 16:
        long = _dot(signature, draws.LONG) if _has_axes(signature) else Problem((1, draws.LONG), (draws.LONG, 2))
        calls.append(_call(signature, long, draws.ones, rng))
    return _judged(signature, calls)


@_rule
def non_finite_contraction(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    problems = [*(_dot(signature, length) for length in (1, 2, 3)), Problem((3, 4), (4, 3))]
    problems.append(_dot(signature, 40) if _has_axes(signature) else Problem((2, 1, 2), (2, 2, 2)))
    calls = (_call(signature, problem, draws.small_integers, rng, calls=24) for problem in problems)
    return _judged(signature, (draws.plant_non_finite(call, rng) for call in calls))


@_rule
def empty_contraction(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    """Every way for a product to be without rows, terms or columns."""
    sizes = [each for each in product((0, 4), (2, 0), (3, 0)) if 0 in each]
    problems = [Problem((rows, depth), (depth, columns)) for depth, rows, columns in sizes]
    if _has_axes(signature):
        problems = [_dot(signature, 0), *problems, Problem((3, 2, 0), (2, 0, 40), 2)]
    else:
        problems += [Problem((3, 2, 0), (3, 0, 20)), Problem((0, 2, 3), (1, 3, 2))]
    return _judged(signature, (replace(_call(signature, each, draws.ones, rng), dirty_heap=True) for each in problems))


@OwnCalls.of(Kind.CONTRACTION, needs="axes")
def size_one_contraction(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    problems = [Problem((2,), (1,)), Problem((1,), (3,)), Problem((2, 3), (1, 2), [[1], [0]])]
    problems += [Problem(x, y, 2) for x, y in permutations(product((1, 2), (1, 3)), 2)]
    # The extension is probed in float32, so that a target that has it in one dtype is held to it in all.
    probe = _call(replace(signature, fmt=FLOAT32, result=FLOAT32), problems[0], draws.ones, rng)
    calls = [_call(signature, problem, draws.small_integers, rng) for problem in problems]
    calls += [
        _call(signature, problem, draw, rng, calls=48)
        for problem in problems[:2]
        for draw in (draws.edges, draws.whole_range)
    ]
    return (replace(asked, is_extension=True) for asked in _judged(signature, calls, probe))


@_rule
def mismatched_contraction(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    shapes: list[Shape] = [(), (1,), (2,), (2, 1), (1, 2), (2, 3), (2, 2, 2), (3, 2, 2)]
    problems = [Problem(x, y) for x, y in product(shapes, shapes)]
    if _has_axes(signature):
        # Some have as many elements on each side, which hides the mismatch from code that flattens first.
        problems = [Problem(x, y, rank) for rank in (1, 2) for x, y in permutations(product((2, 3), repeat=rank), 2)]
        problems += [Problem((2, 3), (2, 3)), Problem((2, 6), (3, 4), 2)]
    calls = (_call(signature, problem, draws.ones, rng) for problem in problems)
    return (RuleCall(call, None) for call in calls if must_raise(signature, call))


@_rule
def contraction_gradient(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    def with_dout(problem: Problem, draw: Draw, gradients: str = "xy") -> Call:
        return draws.with_dout(_call(signature, problem, draw, rng), draw, rng, gradients)

    first, *others = (
        (_PAIRED[0], _SQUARE, _PAIRED[-1]) if _has_axes(signature) else (_SQUARE, Problem((2, 2, 3), (2, 3, 4)))
    )
    calls = [with_dout(first, draws.ones), *(with_dout(first, values.moderate, name) for name in "xy")]
    yield from _judged(
        signature, [*calls, *(with_dout(problem, values.moderate) for problem in others)], probe=calls[0]
    )
    if not _has_axes(signature):
        # Each matrix's share of a broadcast gradient may be rounded, which small integers survive.
        broadcast = [Problem((2, 2, 3), (3, 2)), Problem((2, 1, 2, 2), (3, 2, 2))]
        yield from _judged(
            signature, (with_dout(problem, draws.small_integers) for problem in broadcast), probe=calls[0]
        )
        vectors = [with_dout(problem, draws.small_integers) for problem in _VECTORS]
        yield from _judged(signature, vectors, probe=vectors[0])


def must_raise(signature: Signature, call: Call) -> bool:
    """Size 1 may meet size n only where a clause says so."""
    contraction = contraction_of(signature, call)
    may_stretch = any(clause.check == "size_one_contraction" for clause in signature.operator.clauses)
    return contraction is None or (contraction.stretches and not may_stretch)


def _has_axes(signature: Signature) -> bool:
    return "axes" in signature.operator.driven


def _dot(signature: Signature, length: int) -> Problem:
    """One sum. A target may refuse vectors in a matrix product."""
    return Problem((length,), (length,)) if _has_axes(signature) else Problem((1, length), (length, 1))


def _sums(signature: Signature, kinds: list[Draw], rng: Generator) -> Iterator[Call]:
    for length, draw in product((1, 2, 3), kinds):
        yield _call(signature, _dot(signature, length), draw, rng, calls=32)
    larger = [Problem((2, 5), (5, 3)), Problem((9, 19), (19, 10)), _dot(signature, 515)]
    if not _has_axes(signature):
        larger += [Problem((2, 3, 17), (2, 17, 3)), Problem((3, 67), (67, 1))]
    yield from (_call(signature, problem, values.moderate, rng) for problem in larger)
    for view in (View(steps=(2,)), View(offset=1)) if _has_axes(signature) else ():
        yield draws.in_view(_call(signature, _dot(signature, 67), values.moderate, rng), view, "xy")


def _call(signature: Signature, problem: Problem, draw: Draw, rng: Generator, calls: int = 1) -> Call:
    x, y = (draws.operand(signature.fmt, shape, draw, rng, calls) for shape in (problem.x, problem.y))
    return contraction_call(signature, x, y, {"axes": problem.axes} if _has_axes(signature) else {})


def _judged(signature: Signature, calls: Iterable[Call], probe: Call | None = None) -> Iterator[RuleCall]:
    return (RuleCall(call, partial(accepted_for_contraction, signature), probe, can_shrink=True) for call in calls)
