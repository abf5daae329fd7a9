"""RFCs 5 and 15: contractions, from single products to sums long enough to show the accumulator's width.

An operator that declares `axes` pairs the axes that the caller names. One that does not multiplies stacks of matrices,
for which vectors, single matrices and stacks are often three different kernels.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import permutations, product
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from spec_impl.calls import Call, Operand, Shape
from spec_impl.check.rules.kinds import OwnCalls, RuleCall
from spec_impl.check.smaller_shapes import smaller_calls
from spec_impl.formats import FLOAT32, FloatFormat
from spec_impl.generate import ArrayLayout, ContractionLayouts, Draw, chosen_for, draws, values
from spec_impl.oracle import accepted_for_contraction, contraction_call, contraction_of, estimated_for_contraction
from spec_impl.spec.model import Kind
from spec_impl.spec.signature import Signature
from spec_impl.views import View

_rule = OwnCalls.of(Kind.CONTRACTION)
_DEEP = 512  # terms in a sum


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
    yield from _judged(
        signature, [*calls, *(draws.in_view(matrices, View(order=(1, 0)), names) for names in ("x", "y", "xy"))]
    )
    layouts = chosen_for(signature, ContractionLayouts(signature, rng).for_result(), rng)
    yield from products_in_layouts(signature, layouts, rng)
    # An array beside its own transpose, as in a Gram matrix.
    for axes in [1, [[0], [0]], [[1], [1]]] if _has_axes(signature) else [1]:
        square = _call(signature, Problem((5, 5), (5, 5), axes), draws.balanced, rng).with_views({"x": View(offset=1)})
        gram = square.with_shared("y", (5, 5), View(order=(1, 0), offset=1))
        yield RuleCall(gram, partial(estimated_for_contraction, signature))
        # Two slices of one buffer, as queries and keys are. They differ from that only in where they start.
        whole = View(offset=1, pads=(2, 0))
        slices = square.with_views({"x": whole}).with_shared("y", (5, 5), View(order=(1, 0), offset=6))
        yield RuleCall(slices, partial(estimated_for_contraction, signature))


@_rule
def vector_contraction(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    calls = [_call(signature, problem, draws.small_integers, rng) for problem in [*_VECTORS, Problem((1,), (1, 1))]]
    calls += [draws.in_view(calls[0], View(steps=(2,)), "xy"), draws.in_view(calls[2], View(steps=(2,)), "y")]
    yield from _judged(signature, calls, probe=calls[0])
    layouts = chosen_for(signature, ContractionLayouts(signature, rng).vectors(), rng)
    yield from products_in_layouts(signature, layouts, rng, probe=calls[0])


@_rule
def integer_contraction(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    many = Problem((35, 7), (7, 34)) if _has_axes(signature) else Problem((9, 2, 3), (9, 3, 2))
    yield from _judged(
        signature, [*_sums(signature, draws.INTEGER_DRAWS, rng), _call(signature, many, values.any_bits, rng)]
    )
    yield from _every_size(signature, values.any_bits, rng)
    # A product of such factors is exact in float32, or in float64, and a sum of products is not.
    for bits in (12, 26) if signature.fmt.part.bits > 16 else (12,):
        layouts = ContractionLayouts(signature, rng).deep_and_wide()
        yield from products_in_layouts(signature, layouts, rng, draws.repeating(draws.of_length(bits)))


@_rule
def float_contraction(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    calls = list(_sums(signature, draws.FLOAT_DRAWS, rng))
    if signature.fmt.part.bits == 16:
        long = _dot(signature, draws.LONG) if _has_axes(signature) else Problem((1, draws.LONG), (draws.LONG, 2))
        calls.append(ones := _call(signature, long, draws.ones, rng))
        ties = draws.operand(signature.fmt, long.x, draws.tie_and_one_more, rng)
        calls.append(replace(ones, operands={**ones.operands, "x": ties}))
    yield from _judged(signature, calls)
    yield from _in_training(signature, rng)
    yield from _every_size(signature, values.moderate, rng)


@_rule
def non_finite_contraction(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    problems = [*(_dot(signature, length) for length in (1, 2, 3)), Problem((3, 4), (4, 3))]
    problems.append(_dot(signature, 40) if _has_axes(signature) else Problem((2, 1, 2), (2, 2, 2)))
    calls = (_call(signature, problem, draws.small_integers, rng, calls=24) for problem in problems)
    yield from _judged(signature, (draws.plant_non_finite(call, rng) for call in calls))
    # A kernel may skip a tile of zeros, which still makes a NaN of an infinity.
    sizes = [(130, 2, 2), (2, 130, 2), (2, 2, 130), (33, 33, 1), (1, 33, 33)]
    for (rows, depth, columns), (zeros, other) in product(sizes, permutations("xy")):
        call = _call(signature, Problem((rows, depth), (depth, columns)), draws.ones, rng)
        call.operands[zeros].ranks[:] = signature.fmt.part.zero
        call.operands[other].ranks.flat[0] = values.ranks_of(signature.fmt.part, [np.inf])[0]
        yield from _judged(signature, [call])
    # A tile is padded with zeros, which must not meet a copy of the operand's first or last element.
    for (rows, depth, columns), name in product([(3, 67, 3), (35, 2, 1), (1, 2, 35)], "xy"):
        call = _call(signature, Problem((rows, depth), (depth, columns)), draws.ones, rng, calls=2)
        call.operands[name].ranks.flat[[0, -1]] = values.ranks_of(signature.fmt.part, [np.inf])[0]
        yield from _judged(signature, [call])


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
    # In a smaller shape, size 1 might no longer meet size n.
    return (replace(asked, is_extension=True, smaller=None) for asked in _judged(signature, calls, probe))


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
        # A weight's gradient is a sum over a batch, which may be as long as any other.
        stacks = [((draws.LONG, 1, 2), (2, 2)), ((2, 2), (draws.LONG, 2, 1))] if signature.fmt.part.bits == 16 else []
        yield from products_in_layouts(signature, map(ArrayLayout, stacks), rng, draws.ones, calls[0], "xy")
        vectors = [with_dout(problem, draws.small_integers) for problem in _VECTORS]
        yield from _judged(signature, vectors, probe=vectors[0])
    for number, layout in enumerate(chosen_for(signature, ContractionLayouts(signature, rng).for_gradient(), rng)):
        # One gradient alone may have a kernel of its own.
        is_long = max(map(max, filter(None, layout.shapes)), default=0) > _DEEP
        gradients = "x" if layout.again else "xy" if layout.views or is_long or number % 2 else "xy"[number // 2 % 2]
        yield from products_in_layouts(signature, [layout], rng, probe=calls[0], gradients=gradients)


def products_in_layouts(
    signature: Signature,
    layouts: Iterable[ArrayLayout],
    rng: Generator,
    draw: Draw = draws.balanced,
    probe: Call | None = None,
    gradients: str = "",
) -> Iterator[RuleCall]:
    """By default the values are small integers, so that a wrong result is a fault of the layout and not of rounding."""
    for layout in layouts:
        x, y = (draws.operand(signature.fmt, shape, draw, rng) for shape in layout.shapes)
        call = contraction_call(signature, x, y, layout.keywords)
        call = layout.applied_to(draws.with_dout(call, draw, rng, gradients) if gradients else call)
        asked = _estimated(signature, call, layout, probe)
        if _has_axes(signature) and "axes" not in layout.keywords:  # a target may insist on it
            asked = replace(asked, probe=call, feature="axes left out")
        yield asked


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


def _in_training(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    """A call that must keep its operands for a gradient may take another kernel, or a lower precision."""
    problems = [_SQUARE, Problem((65, 9), (9, 65))]
    problems += [] if _has_axes(signature) else [Problem((2, 3, 4), (4, 5)), Problem((3, 4), (2, 4, 5))]
    probe = replace(_call(signature, _SQUARE, draws.ones, rng), tracked=("x", "y"))
    for problem, tracked in product(problems, [("x", "y"), ("x",), ("y",)]):
        call = replace(_call(signature, problem, values.moderate, rng), tracked=tracked)
        layout = ArrayLayout((problem.x, problem.y), is_essential=problem is _SQUARE and len(tracked) == 2)
        yield _estimated(signature, call, layout, probe)


def _every_size(signature: Signature, draw: Draw, rng: Generator) -> Iterator[RuleCall]:
    """`draw` uses every bit, since a kernel for large matrices may work at a lower precision."""
    layouts = ContractionLayouts(signature, rng)
    for layout in [*chosen_for(signature, layouts.sizes(), rng), layouts.tiles()]:
        # The bound grows with the number of terms, until it would hide a lost one.
        is_deep = layout.shapes[0][-1] > _DEEP and isinstance(signature.fmt.part, FloatFormat)
        if is_deep:
            yield _sparse(signature, layout, rng)
        else:
            yield from products_in_layouts(signature, [layout], rng, draws.repeating(draw))
    yield _sparse(signature, layouts.long_sum(), rng)
    yield from products_in_layouts(signature, layouts.large(), rng, draws.repeating(draws.balanced))


def _sparse(signature: Signature, layout: ArrayLayout, rng: Generator) -> RuleCall:
    """A product of matrices in which only a few terms of each sum are not zero, so that each of them shows."""
    fmt, depth = signature.fmt, layout.shapes[0][-1]
    x, y = (draws.operand(fmt, shape, draws.repeating(draws.small_positive), rng) for shape in layout.shapes)
    ranks, places = np.full_like(x.ranks, fmt.part.zero), draws.telling_places(depth, 12, rng)
    ranks[:, :, places] = x.ranks[:, :, places]
    return _estimated(signature, contraction_call(signature, Operand(fmt, ranks), y, layout.keywords), layout)


def _estimated(signature: Signature, call: Call, layout: ArrayLayout, probe: Call | None = None) -> RuleCall:
    expected, smaller = partial(estimated_for_contraction, signature), partial(smaller_calls, signature)
    return RuleCall(call, expected, probe, can_shrink=True, smaller=smaller, is_exhaustive=not layout.is_essential)


def _call(signature: Signature, problem: Problem, draw: Draw, rng: Generator, calls: int = 1) -> Call:
    x, y = (draws.operand(signature.fmt, shape, draw, rng, calls) for shape in (problem.x, problem.y))
    return contraction_call(signature, x, y, {"axes": problem.axes} if _has_axes(signature) else {})


def _judged(signature: Signature, calls: Iterable[Call], probe: Call | None = None) -> Iterator[RuleCall]:
    expected, smaller = partial(accepted_for_contraction, signature), partial(_smaller_in_clause, signature)
    return (RuleCall(call, expected, probe, can_shrink=True, smaller=smaller) for call in calls)


def _smaller_in_clause(signature: Signature, call: Call) -> Iterator[Call]:
    """A call that lost its last infinity or NaN would belong to another clause."""

    def is_finite(call: Call) -> bool:
        part = signature.fmt.part
        return all(
            ((part.min_rank <= item.ranks) & (item.ranks <= part.max_rank)).all() for item in call.operands.values()
        )

    return (other for other in smaller_calls(signature, call) if is_finite(other) == is_finite(call))
