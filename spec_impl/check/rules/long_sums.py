"""RFC 15: sums that are too long for the reference. Their terms are integers, which machine arithmetic adds exactly."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import product
from math import prod, sqrt

import numpy as np
from numpy.random import Generator

from spec_impl.budget import Candidate, Effort, Priority
from spec_impl.calls import Call, Operand, Shape
from spec_impl.check.rules.kinds import OwnCalls, RuleCall
from spec_impl.check.simpler_arrays import smaller_calls
from spec_impl.formats import Accepted, FloatFormat, Format, IntFormat
from spec_impl.generate import draws, shapes, values
from spec_impl.oracle import Estimate, RowAxes, around, as_numbers, row_call
from spec_impl.spec.model import RESULT, Kind
from spec_impl.spec.signature import Signature

_MILLION = 2**20
_RAGGED = 2**12 + 2**7 - 1  # several elements are left over, whatever the size of a block
_GREATEST_TERM = 7  # of small positive integers

_rule = OwnCalls.of(Kind.ROW, needs="axis")


@_rule
def unrounded_sums(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    """Rows and columns of a length on either side of each power of two, to past 100,000."""
    for shape, axis in _shapes_and_axes(signature, rng):
        yield _asked(signature, row_call(signature, {"x": _terms(signature.fmt, shape, axis, rng)}, {"axis": axis}))
    fmt = signature.fmt.part
    if signature.budget.effort is Effort.QUICK:
        return
    # Narrow integers are often added in lanes a little wider, which only terms of one sign and full size overflow.
    if isinstance(fmt, IntFormat) and fmt.bits <= 16:
        length = 2 ** (fmt.bits + 1) + 1
        in_many_lanes = min(2**8 * length, _MILLION + 1 if signature.budget.effort is Effort.THOROUGH else 2**17 + 1)
        matrices = [((length, 65), 0), ((65, length), 1)] if fmt.bits == 8 else []
        for rank, (shape, axis) in product((fmt.max_rank, fmt.min_rank), [((in_many_lanes,), 0), *matrices]):
            terms = Operand(fmt, np.full((1, *shape, 1), rank))
            yield _asked(signature, row_call(signature, {"x": terms}, {"axis": axis}))
    if isinstance(fmt, IntFormat) and fmt.bits == 32:  # what one block hands to the next must have 64 bits too
        terms = Operand(fmt, np.full((1, _RAGGED, 1), fmt.max_rank))
        yield _asked(signature, row_call(signature, {"x": terms}, {"axis": 0}))
    # The last term is in no earlier sum, so it may be too large to add to them. A total less a block's own loses them.
    if signature.operator.gives == "row" and isinstance(fmt, FloatFormat) and fmt.bits > 16:
        terms = _terms(signature.fmt, (_RAGGED,), 0, rng)
        terms.ranks[0, -1] = values.ranks_of(fmt, [2**100])[0]
        yield RuleCall(row_call(signature, {"x": terms}, {"axis": 0}), partial(_exact_sums, signature))


@_rule
def unrounded_sum_gradients(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    """The same lengths, for the running sum of `dout` from the far end."""

    def call(shape: Shape, axis: int) -> Call:
        plain = row_call(signature, {"x": draws.operand(signature.fmt, shape, draws.ones, rng)}, {"axis": axis})
        return plain.with_gradients(_terms(signature.result, plain.shape, axis, rng), ["x"])

    probe = call((2,), 0)
    for shape, axis in _shapes_and_axes(signature, rng):
        yield replace(_asked(signature, call(shape, axis)), probe=probe)
    # The first `dout` is in no later gradient, so it may be too large to add to them. A total less a prefix loses them.
    if (part := signature.result.part).bits > 16:
        long = call((_RAGGED,), 0)
        long.operands["dout"].ranks[0, 0] = values.ranks_of(part, [2**100])[0]
        yield RuleCall(long, partial(_exact_sums, signature), probe)


@_rule
def accurate_long_sums(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    """A million ones, after the number at which a single accumulator stops growing."""
    if signature.budget.effort is Effort.QUICK:
        return
    fmt, length = signature.fmt, _MILLION + int(rng.integers(1, 64))
    row = draws.about_to_stall(fmt.part, rng, (1, length, fmt.parts))
    for ranks, axis in [(row, 0), (np.stack([row, row], axis=2), 0), (np.stack([row, row], axis=1), 1)]:
        call = row_call(signature, {"x": Operand(fmt, ranks)}, {"axis": axis})
        yield RuleCall(call, partial(_within_root_bound, signature))


def _shapes_and_axes(signature: Signature, rng: Generator) -> list[tuple[Shape, int]]:
    longest = 2**17 + int(rng.integers(1, 64))
    problems: list[tuple[Shape, int]] = []
    for length in [*shapes.around_powers_of_two(2, 12), *(2**power + 1 for power in range(13, 17)), longest]:
        problems.append(((length,), 0))
        if ((length - 1).bit_count() == 1 and length < 2**13) or length == longest:
            problems += [((length, 3), 0), ((3, length), 1)]
    problems += [((2**10 + 1, 2**7 + 1), 0), ((_MILLION + 1,), 0)]  # the first has several tiles along both axes
    essential = [(3,)] if signature.budget.effort is Effort.QUICK else [(3,), (longest,)]
    candidates = (
        Candidate((shape, axis), 2 * prod(shape), Priority.ESSENTIAL if shape in essential else Priority.USUAL)
        for shape, axis in problems
    )
    return signature.budget.select(candidates, rng)


def _terms(fmt: Format, shape: Shape, axis: int, rng: Generator) -> Operand:
    """Small positive integers. If the dtype could not hold a row's sum, all but a few are 0."""
    ranks = draws.operand(fmt, shape, draws.repeating(draws.small_positive), rng).ranks
    if not _holds_sums_to(fmt, _GREATEST_TERM * shape[axis]):
        is_zero = np.ones(shape[axis], bool)
        is_zero[draws.telling_places(shape[axis], 32, rng)] = False
        np.moveaxis(ranks, axis + 1, 0)[is_zero] = fmt.part.zero
    return Operand(fmt, ranks)


def _holds_sums_to(fmt: Format, total: int) -> bool:
    return not isinstance(fmt.part, FloatFormat) or total <= 2**fmt.part.precision


def _asked(signature: Signature, call: Call) -> RuleCall:
    return RuleCall(call, partial(_exact_sums, signature), smaller=partial(_simpler, signature))


def _simpler(signature: Signature, call: Call) -> Iterator[Call]:
    """Smaller shapes, and then a row of ones if that still has no rounding."""
    yield from smaller_calls(signature, call)
    name = "dout" if call.gradients else "x"
    terms, (one,) = call.operands[name], values.ranks_of(signature.fmt.part, [1])
    if (terms.ranks != one).any() and _holds_sums_to(terms.fmt, max(terms.shape)):
        yield replace(call, operands={**call.operands, name: replace(terms, ranks=np.full_like(terms.ranks, one))})


def _exact_sums(signature: Signature, call: Call, flushes: bool) -> Mapping[str, Accepted | Estimate]:
    ((output, (fmt, shape)),) = call.outputs.items()
    axes, name = RowAxes(signature, call), "x" if output == RESULT else "dout"
    terms = as_numbers(call.operands[name].fmt, axes.as_rows(name, call.operands[name].ranks))
    initial = 1 if call.keywords.get("include_initial") else 0
    if output != RESULT:
        sums = terms[:, ::-1].cumsum(axis=1)[:, ::-1][:, initial:]
    elif signature.operator.gives == "row":
        sums = np.pad(terms.cumsum(axis=1), [(0, 0), (initial, 0)]) if initial else terms.cumsum(axis=1)
    else:
        sums = terms.sum(axis=1, keepdims=True)
    sums = axes.from_rows(output, sums, shape)
    return {output: around(fmt, sums, np.zeros(len(sums)))}


def _within_root_bound(signature: Signature, call: Call, flushes: bool) -> Mapping[str, Accepted | Estimate]:
    """The terms are positive, so a sum is its own Σ|term|."""
    part = signature.fmt.part
    assert isinstance(part, FloatFormat)
    rows = RowAxes(signature, call).as_rows("x", call.operands["x"].ranks)
    sums = as_numbers(signature.fmt, rows).sum(axis=1)
    bound = 4 * sqrt(rows.shape[1]) * float(part.unit_roundoff) * sums.real
    return {RESULT: Estimate(call.result, sums, bound)}
