"""RFC 1: how one operand's gradient relates to another's, and to a broadcast."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from math import frexp, prod
from typing import Any

import numpy as np
from numpy.random import Generator

from spec_impl.allowances import APPROXIMATE_DIVISION
from spec_impl.budget import Candidate
from spec_impl.calls import Call, Operand, Shape
from spec_impl.check.elementwise.collected import Collected
from spec_impl.check.rules.kinds import Agreement, Expected, OwnCalls, RuleCall
from spec_impl.check.shrinking import halves_by_element
from spec_impl.exact.numbers import Ball
from spec_impl.formats import ZERO, Accepted, Index, Ranks, decode, decode_array, encode
from spec_impl.generate import draws, is_approximated, values
from spec_impl.oracle import ElementInputs, Judge, accepted_sums, permitted
from spec_impl.spec.cells import Computed
from spec_impl.spec.model import BY_ELEMENT, Kind
from spec_impl.spec.signature import Signature

_LONG = 1024  # equal terms, of which a sum that is kept in bfloat16 loses most
# A bias for the channels of an image, whose axes are not all summed, and are not all next to each other.
_BIAS = (3, 1, 1), (2, 3, 4, 3)


@Agreement.of(*BY_ELEMENT)
def independent_gradients(collected: Collected) -> tuple[Index, Index]:
    """Each gradient asked for with the others, beside the one asked for alone from the same arrays."""
    pairs = [
        (collected.span(together), collected.span(alone))
        for alone in collected.runs
        if len(alone.case.gradients) == 1
        for together in collected.runs
        if len(together.case.gradients) > 1
        and together.case.forms == alone.case.forms
        and np.array_equal(together.case.index, alone.case.index)
    ]
    these, those = np.concatenate([np.empty((2, 0), np.intp), *pairs], axis=1)
    return these, those


@OwnCalls.of(Kind.ELEMENTWISE)
def broadcast_gradient(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    variants = _with_approximate_division(signature)
    return (replace(asked, variants=variants) for asked in _broadcast_calls(signature, rng))


def _with_approximate_division(signature: Signature) -> dict[str, Expected]:
    """The variant for a sum of gradients that each come from an approximate division, if the tables have that."""
    if not any(clause.variant == APPROXIMATE_DIVISION for clause in signature.operator.clauses):
        return {}
    allowing = replace(signature, terms=replace(signature.terms, allow=(APPROXIMATE_DIVISION,)))
    return {APPROXIMATE_DIVISION: partial(_sum_of_gradients, allowing, False)}


def _broadcast_calls(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    """A column beside a row shows which axis is summed. One element beside a long array shows a narrow accumulator."""
    operands = signature.operator.operands

    def call(shapes: dict[str, Shape], chosen: dict[str, Ranks], gradient: str) -> Call:
        shape, sent = np.broadcast_shapes(*shapes.values()), {}
        for name, size in (shapes | {"dout": shape}).items():
            fmt = signature.format_of(name)
            ranks = np.tile(chosen[name], (1, *size, 1))
            is_varied = name == "dout" and len(shape) > 1 and prod(shape) < _LONG
            sent[name] = Operand(fmt, values.moderate(fmt.part, rng, ranks.shape) if is_varied else ranks)
        return Call.of(signature, sent, shape, gradients=(gradient,))

    def beside(single: str, own: Shape, whole: Shape) -> dict[str, Shape]:
        return {name: own if name == single else whole for name in operands}

    for single in operands:
        if not (choices := _plain_inputs(signature, single)):
            continue
        # Where every term has a factor that is exact in the dtype, only the sum can round.
        exact = [chosen for chosen in choices if _has_exact_slope(signature, chosen, single)]
        chosen, expected = (exact or choices)[0], partial(_sum_of_gradients, signature, bool(exact))
        probe = call(dict.fromkeys(operands, (1,)), chosen, single)
        crossed: dict[str, Shape] = {name: (3, 1) if name == operands[0] else (3,) for name in operands}
        yield RuleCall(call(crossed, chosen, single), expected, probe)
        for own, whole in _sums(signature, rng):
            yield RuleCall(call(beside(single, own, whole), chosen, single), expected, probe)
        bias = beside(single, *_BIAS)
        # A kernel that makes both gradients at once may keep one where the other still needs `dout`.
        if all(Judge(signature.operator.clauses, _alone(signature, chosen), name).needs_value[0] for name in operands):
            together = draws.with_dout(call(bias, chosen, single), draws.small_positive, rng, operands)
            yield RuleCall(together, partial(_sum_of_gradients, signature, False), replace(probe, gradients=operands))
        if exact and signature.fmt.part.bits == 16:  # a sum along two sets of axes may be rounded between them
            ends = call(beside(single, (2, 1), (2, 2, 2)), chosen, single)
            ties = draws.tie_and_one_more(signature.result.part, rng, (1, 4, 1)).reshape(1, 2, 1, 2, 1)
            for dout in (ties, ties.swapaxes(1, 3)):
                upstream = Operand(signature.result, dout.repeat(2, axis=2))
                yield RuleCall(ends.with_gradients(upstream, [single]), expected, probe)


def _sums(signature: Signature, rng: Generator) -> list[tuple[Shape, Shape]]:
    """The shape of the operand whose gradient is a sum, and that of the others."""
    essential: list[tuple[Shape, Shape]] = [((1,), (4 * _LONG,))]
    others: list[tuple[Shape, Shape]] = [_BIAS, ((3, 1, 3), (3, 3, 3)), ((), (2, 3))]
    if signature.fmt.part.bits == 16:  # each axis of an image in turn is the one along which the sum grows
        others += [((2, 1, 1), image) for image in [(_LONG, 2, 1, 2), (2, 2, _LONG, 1), (1, 2, 2, _LONG)]]
    others += [((2,), (4 * _LONG + 3, 2)), ((2, 1), (2, _LONG + 3))]  # a bias for a tall matrix, a scale for a wide one
    return essential + signature.budget.select((Candidate(pair, prod(pair[1])) for pair in others), rng)


@OwnCalls.of(Kind.ELEMENTWISE)
def same_array_gradient(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    """The first operand is given again as each other in turn. A third is far below it, or else far above."""
    fmt, (first, *others) = signature.fmt, signature.operator.operands
    everyday = values.everyday(fmt.part)
    numbers = np.stack([np.resize(np.roll(everyday, part), 71) for part in range(fmt.parts)], axis=1)
    dout = values.moderate(signature.result.part, rng, (len(numbers), signature.result.parts))
    for again, far in product(others, values.ranks_of(fmt.part, [-4096, 4096])[: len(others)]):
        columns = {name: numbers if name in (first, again) else np.full_like(numbers, far) for name in (first, *others)}
        inputs = ElementInputs(signature, columns | {"dout": dout})
        musts = [clause for clause in signature.operator.clauses if clause.level != "SHOULD"]
        judges = [Judge(musts, inputs, name) for name in (first, again)]
        if len(kept := np.flatnonzero(judges[0].needs_value & judges[1].needs_value)):
            operands = {
                name: Operand(signature.format_of(name), ranks[None, kept]) for name, ranks in inputs.columns.items()
            }
            probe = Call.of(signature, operands, (len(kept),), gradients=(first, again))
            call = replace(
                probe, operands=operands | {again: replace(operands[again], passed="again")}, gradients=(first,)
            )
            expected = partial(_sum_for_same_array, signature, again)
            yield RuleCall(call, expected, probe, control=probe, smaller=halves_by_element)


def _sum_for_same_array(signature: Signature, again: str, call: Call, flushes: bool) -> dict[str, Accepted]:
    first, inputs = call.gradients[0], ElementInputs.of(signature, call)
    if call.operands[again].passed != "again":  # the control, which has a gradient for each
        return {name: permitted(Judge(signature.operator.clauses, inputs, name), flushes) for name in call.gradients}
    terms, errors = np.stack([_terms_and_errors(inputs, name, False) for name in (first, again)], axis=-1)
    return {first: accepted_sums(signature.fmt, terms, flushes, errors)}


def _plain_inputs(signature: Signature, operand: str) -> list[dict[str, Ranks]]:
    """Plain values at which the tables require a gradient for the operand."""
    fmt, names = signature.fmt, signature.operator.operands
    plain = [values.plain(fmt, position) for position in range(len(names) + 1)]
    # Each value takes a turn as the first operand. The others stay in order, as a pair of bounds must.
    tries = [[plain[first], *sorted(plain[:first] + plain[first + 1 : -1], key=list)] for first in range(len(names))]
    tries.append([plain[1] if name == operand else np.zeros_like(plain[1]) for name in names])
    tries.append([values.ranks_of(fmt.part, [0.5 / (1 + at)] * fmt.parts) for at in range(len(names))])
    choices = [dict(zip([*names, "dout"], [*ranks, plain[-1]], strict=True)) for ranks in tries]
    return [
        chosen
        for chosen in choices
        if Judge(signature.operator.clauses, _alone(signature, chosen), operand).needs_value[0]
    ]


def _alone(signature: Signature, chosen: dict[str, Ranks]) -> ElementInputs:
    return ElementInputs(signature, {name: ranks[None] for name, ranks in chosen.items()})


def _has_exact_slope(signature: Signature, chosen: dict[str, Ranks], operand: str) -> bool:
    one = values.ranks_of(signature.result.part, [1, 0][: signature.result.parts])
    (slope,) = _alone(signature, chosen | {"dout": one}).exact(operand, np.ones(1, bool))
    if isinstance(slope, bool) or any(isinstance(part, Ball) for part in slope.parts):
        return False
    if not (abs(slope) > 0 and decode(signature.fmt, encode(signature.fmt, slope)) == slope):
        return False
    # Where the tables have a tolerance, a kernel may round more than once unless the factor is a power of two.
    return not is_approximated(signature) or frexp(float(abs(slope)))[0] == 0.5


def _sum_of_gradients(signature: Signature, is_exact: bool, call: Call, flushes: bool) -> dict[str, Accepted]:
    inputs = ElementInputs.of(signature, call)
    table, places = _distinct_rows(inputs.table())
    distinct, accepted = ElementInputs.from_table(signature, inputs.names, table), {}
    for operand in call.gradients:
        shape = call.operands[operand].shape
        owners = np.broadcast_to(np.arange(prod(shape)).reshape(shape), call.shape).ravel().argsort()
        terms, errors = (
            each[places[owners]].reshape(prod(shape), -1) for each in _terms_and_errors(distinct, operand, is_exact)
        )
        accepted[operand] = accepted_sums(signature.fmt, terms, flushes, errors)
    return accepted


def _distinct_rows(table: Ranks) -> tuple[Ranks, Index]:
    """A long call is mostly of one input, and sorting its rows would be slow."""
    if (table == table[0]).all():
        return table[:1], np.zeros(len(table), np.intp)
    distinct, places = np.unique(table, axis=0, return_inverse=True)
    return distinct, places.ravel()


def _terms_and_errors(inputs: ElementInputs, operand: str, is_exact: bool) -> tuple[Any, Any]:
    """Each input's rounded gradient for the operand. With no exact slope, it may be as far out as any row permits."""
    signature, every = inputs.signature, np.ones(len(inputs), bool)
    terms = decode_array(signature.fmt, inputs.computed(Computed(), operand, every).low[:, 0])
    if is_exact:  # a kernel may add the products without rounding them
        return terms, _larger_part(np.array(inputs.exact(operand, every), object) - terms)
    errors = np.full(terms.shape, ZERO)
    judge = Judge(signature.operator.clauses, inputs, operand)
    approximate = [item for item in judge.variant_rows if item.clause.variant == APPROXIMATE_DIVISION]
    for item in [*judge.requirements, *approximate]:
        if item.row.judges and len(numbers := np.flatnonzero(item.covered)):
            accepted = item.accepted(numbers)
            ends = decode_array(signature.fmt, np.concatenate([accepted.low, accepted.high], axis=1))
            errors[numbers] = np.maximum(errors[numbers], _larger_part(ends - terms[numbers, None]).max(axis=1))
    return terms, errors


# Two moduli may be irrational and equal, which no comparison can settle.
_larger_part = np.frompyfunc(lambda number: max(map(abs, number.parts)), 1, 1)
