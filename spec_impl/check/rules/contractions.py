"""RFCs 5 and 15: contractions, from single products to sums long enough to show the accumulator's width.

An operator that declares `axes` pairs the axes that the caller names. One that does not multiplies stacks of matrices,
for which vectors, single matrices and stacks are often three different kernels.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import permutations, product
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from spec_impl.budget import Candidate, Priority
from spec_impl.calls import Call, Shape
from spec_impl.check.rules.kinds import OwnCalls, RuleCall
from spec_impl.check.simpler_arrays import smaller_calls
from spec_impl.formats import FLOAT32, FloatFormat
from spec_impl.generate import (
    ArrayFiller,
    ArrayLayout,
    ArrayLayouts,
    Draw,
    contracting,
    draws,
    small_shape,
    some_of,
    values,
)
from spec_impl.oracle import allowance_for, contraction_call, contraction_of, expected_of_contraction
from spec_impl.spec.model import Kind
from spec_impl.spec.signature import Signature
from spec_impl.views import View

_rule = OwnCalls.of(Kind.CONTRACTION)


class Problem(NamedTuple):
    x: Shape
    y: Shape
    axes: Any = 1  # which for matrices is their product


@_rule
def contraction_axes(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    yield from products_in_layouts(signature, ArrayLayouts(signature, rng).for_values(), rng)
    # An array beside its own transpose, as in a Gram matrix.
    for axes in [1, [[0], [0]], [[1], [1]]] if _has_axes(signature) else [1]:
        square = _call(signature, Problem((5, 5), (5, 5), axes), draws.balanced, rng).with_views({"x": View(offset=1)})
        gram = square.with_shared("y", (5, 5), View(order=(1, 0), offset=1))
        # Two slices of one buffer, as queries and keys are. They differ from that only in where they start.
        whole = View(offset=1, pads=(2, 0))
        slices = square.with_views({"x": whole}).with_shared("y", (5, 5), View(order=(1, 0), offset=6))
        yield from (replace(judged_product(signature, call), can_shrink=False, smaller=None) for call in (gram, slices))


@_rule
def vector_contraction(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    probe = _call(signature, Problem((3,), (3,)), draws.ones, rng)
    return products_in_layouts(signature, _vectors(signature, rng, "xy"), rng, probe=probe)


@_rule
def integer_contraction(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    calls = [
        *_sums(signature, draws.INTEGER_DRAWS, rng),
        _call(signature, Problem((35, 7), (7, 34)), values.any_bits, rng),
    ]
    # A product of such factors is exact in float32, or in float64, and a sum of products is not.
    for bits, (side, depth) in product((12, 26) if signature.fmt.part.bits > 16 else (12,), [(3, 9), (33, 2**11 + 1)]):
        calls.append(
            _call(signature, Problem((side, depth), (depth, side)), draws.repeating(draws.of_length(bits)), rng)
        )
    return _judged(signature, calls, rng)


@_rule
def float_contraction(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    """Values from all over the range. The driver for arrays adds those of a model, at its sizes."""
    calls = list(_sums(signature, draws.FLOAT_DRAWS, rng))
    if signature.fmt.part.bits == 16:
        long = _dot(signature, draws.LONG) if _has_axes(signature) else Problem((1, draws.LONG), (draws.LONG, 2))
        ones = _call(signature, long, draws.ones, rng)
        ties = draws.operand(signature.fmt, long.x, draws.tie_and_one_more, rng)
        calls += [ones, replace(ones, operands={**ones.operands, "x": ties})]
    return _judged(signature, calls, rng)


@_rule
def non_finite_contraction(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    problems = [*(_dot(signature, length) for length in (1, 2, 3)), Problem((3, 4), (4, 3))]
    problems.append(_dot(signature, 40) if _has_axes(signature) else Problem((2, 1, 2), (2, 2, 2)))
    count = signature.budget.batch(24)
    calls = [draws.plant_non_finite(_call(signature, item, draws.small_integers, rng, count), rng) for item in problems]
    # A kernel may skip a tile of zeros, which still makes a NaN of an infinity.
    sizes = [(130, 2, 2), (2, 130, 2), (2, 2, 130), (33, 33, 1), (1, 33, 33)]
    (infinity,) = values.ranks_of(signature.fmt.part, [np.inf])
    for (rows, depth, columns), (zeros, other) in product(sizes, permutations("xy")):
        call = _call(signature, Problem((rows, depth), (depth, columns)), draws.ones, rng)
        call.operands[zeros].ranks[:] = signature.fmt.part.zero
        call.operands[other].ranks.flat[0] = infinity
        calls.append(call)
    # A tile is padded with zeros, which must not meet a copy of the operand's first or last element.
    for (rows, depth, columns), name in product([(3, 67, 3), (35, 2, 1), (1, 2, 35)], "xy"):
        call = _call(signature, Problem((rows, depth), (depth, columns)), draws.ones, rng, calls=2)
        call.operands[name].ranks.flat[[0, -1]] = infinity
        calls.append(call)
    return _judged(signature, calls, rng)


@_rule
def empty_contraction(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    """Every way for a product to be without rows, terms or columns."""
    sizes = [each for each in product((0, 4), (2, 0), (3, 0)) if 0 in each]
    problems = [Problem((rows, depth), (depth, columns)) for depth, rows, columns in sizes]
    if _has_axes(signature):
        problems = [_dot(signature, 0), *problems, Problem((3, 2, 0), (2, 0, 40), 2)]
    else:
        problems += [Problem((3, 2, 0), (3, 0, 20)), Problem((0, 2, 3), (1, 3, 2))]
    return _judged(
        signature, (replace(_call(signature, each, draws.ones, rng), dirty_heap=True) for each in problems), rng
    )


@OwnCalls.of(Kind.CONTRACTION, needs="axes")
def size_one_contraction(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    problems = [Problem((2,), (1,)), Problem((1,), (3,)), Problem((2, 3), (1, 2), [[1], [0]])]
    problems += [Problem(x, y, 2) for x, y in permutations(product((1, 2), (1, 3)), 2)]
    # The extension is probed in float32, so that a target that has it in one dtype is held to it in all.
    probe = _call(replace(signature, fmt=FLOAT32, result=FLOAT32), problems[0], draws.ones, rng)
    calls = [_call(signature, problem, draws.small_integers, rng) for problem in problems]
    calls += [
        _call(signature, problem, draw, rng, signature.budget.batch(48))
        for problem in problems[:2]
        for draw in (draws.edges, draws.whole_range)
    ]
    # In a smaller shape, size 1 might no longer meet size n.
    return (replace(asked, is_extension=True, smaller=None) for asked in _judged(signature, calls, rng, probe))


@_rule
def mismatched_contraction(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    shapes: list[Shape] = [(), (1,), (2,), (2, 1), (1, 2), (2, 3), (2, 2, 2), (3, 2, 2)]
    problems = [Problem(x, y) for x, y in product(shapes, shapes)]
    if _has_axes(signature):
        # Some have as many elements on each side, which hides the mismatch from code that flattens first.
        problems = [Problem(x, y, rank) for rank in (1, 2) for x, y in permutations(product((2, 3), repeat=rank), 2)]
        problems += [Problem((2, 3), (2, 3)), Problem((2, 6), (3, 4), 2)]
    calls = (_call(signature, problem, draws.ones, rng) for problem in problems)
    candidates = (Candidate(RuleCall(call, None)) for call in calls if must_raise(signature, call))
    return iter(signature.budget.select(candidates, rng))


@_rule
def contraction_gradient(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    probe = draws.with_dout(_call(signature, Problem((2, 2), (2, 2)), draws.ones, rng), draws.ones, rng, "xy")
    layouts = ArrayLayouts(signature, rng)
    yield from products_in_layouts(signature, layouts.for_values(has_dout=True), rng, probe=probe, gradients="xy")
    if _has_axes(signature):
        return
    vectors = draws.with_dout(_call(signature, Problem((3,), (3,)), draws.ones, rng), draws.ones, rng, "xy")
    yield from products_in_layouts(signature, _vectors(signature, rng, ["dout"]), rng, probe=vectors, gradients="xy")
    # A weight's gradient is a sum over a batch, which may be as long as any other.
    stacks = [((draws.LONG, 1, 2), (2, 2)), ((2, 2), (draws.LONG, 2, 1))] if signature.fmt.part.bits == 16 else []
    for layout in layouts.chosen(contracting(signature, x, y, {}) for x, y in stacks):
        yield from products_in_layouts(signature, [layout], rng, draws.ones, probe, "xy")


def _vectors(signature: Signature, rng: Generator, viewed: Sequence[str]) -> list[ArrayLayout]:
    """A vector beside a vector, a matrix and a stack, on either side."""
    pairs: list[tuple[Shape, Shape]] = [((7,), (7,)), ((5, 7), (7,)), ((7,), (7, 5)), ((1,), (1, 1))]
    for shape in [*(small_shape(rank, rng) for rank in range(3, 7)), (1, 2**10 + 1), (129, 257), (257, 129)]:
        pairs += [(shape, shape[-1:]), (shape[-2:-1], shape)]
    plain, layouts = [contracting(signature, x, y, {}) for x, y in pairs], ArrayLayouts(signature, rng)
    return layouts.chosen([*plain, *layouts.in_views(plain[:3], viewed), replace(plain[0], again="y")])


def products_in_layouts(
    signature: Signature,
    layouts: Iterable[ArrayLayout],
    rng: Generator,
    draw: Draw = draws.balanced,
    probe: Call | None = None,
    gradients: Sequence[str] = "",
) -> Iterator[RuleCall]:
    """By default the values are small integers, so that a wrong result is a fault of the layout and not of rounding."""
    filler, kinds = ArrayFiller(signature, rng), dict.fromkeys(["x", "y", "dout"], (draw,))
    for number, layout in enumerate(layouts):
        wanted = gradients if layout.views or layout.again else some_of(gradients, number)
        is_empty = 0 in layout.frame.sizes.values() and not layout.destination  # which has a clause of its own
        if not is_empty and (call := filler.call(layout, kinds, draws.PERIOD, wanted)):
            asked = judged_product(signature, call, probe)
            is_optional = _has_axes(signature) and "axes" not in layout.keywords  # a target may insist on it
            yield replace(asked, probe=call, feature="axes left out") if is_optional else asked


def judged_product(signature: Signature, call: Call, probe: Call | None = None) -> RuleCall:
    expected, smaller = partial(expected_of_contraction, signature), partial(smaller_calls, signature)
    name = allowance_for(call.result)
    variants = {name: partial(expected, allow=frozenset([name]))} if name else {}
    return RuleCall(call, expected, probe, can_shrink=True, smaller=smaller, variants=variants)


def deciding_check(signature: Signature, call: Call) -> str:
    """Returns the check of the clause that says what a call's values must be."""
    contraction, part = contraction_of(signature, call), signature.fmt.part
    if contraction is None or must_raise(signature, call):
        return "mismatched_contraction"
    if call.gradients:
        return "contraction_gradient"
    if contraction.stretches:
        return "size_one_contraction"
    if not contraction.depth:
        return "empty_contraction"
    if not isinstance(part, FloatFormat):
        return "integer_contraction"
    ends = [(item.ranks.min(initial=0), item.ranks.max(initial=0)) for item in call.operands.values()]
    is_finite = all(part.min_rank <= least and greatest <= part.max_rank for least, greatest in ends)
    return "float_contraction" if is_finite else "non_finite_contraction"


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
        yield _call(signature, _dot(signature, length), draw, rng, signature.budget.batch(32))
    if _has_axes(signature):
        for view in (View(), View(steps=(2,)), View(offset=1)):
            yield draws.in_view(_call(signature, _dot(signature, 515), values.moderate, rng), view, "xy")


def _call(signature: Signature, problem: Problem, draw: Draw, rng: Generator, calls: int = 1) -> Call:
    x, y = (draws.operand(signature.fmt, shape, draw, rng, calls) for shape in (problem.x, problem.y))
    return contraction_call(signature, x, y, {"axes": problem.axes} if _has_axes(signature) else {})


def _judged(
    signature: Signature, calls: Iterable[Call], rng: Generator, probe: Call | None = None
) -> Iterator[RuleCall]:
    """Yields the calls that fit the budget, and the first in any case."""
    candidates = [
        Candidate(judged_product(signature, call, probe), call.size, Priority.USUAL if number else Priority.ESSENTIAL)
        for number, call in enumerate(calls)
    ]
    return iter(signature.budget.select(candidates, rng))
