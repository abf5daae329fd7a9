"""Choosing, among an elementwise operator's wrong results, the one to show."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from spec_impl.check.accepted import Accepted, Index
from spec_impl.check.evidence import Witness
from spec_impl.check.examination import Examination
from spec_impl.check.inputs import Inputs
from spec_impl.check.judge import PREFERRED, Judge, Seen, Variants
from spec_impl.check.layouts import Case
from spec_impl.check.observations import Observations
from spec_impl.check.results import Counterexample
from spec_impl.check.shrink import Sighting, simplest, simplest_layout, simplest_values, table
from spec_impl.check.survey import may_raise
from spec_impl.formats import Mask
from spec_impl.spec.model import FLUSH, Clause
from spec_impl.targets.calls import Trouble


def wrong_value(
    examination: Examination, observations: Observations, clause: Clause, positions: Index
) -> Counterexample:
    judge, adapter = observations.judge, examination.target.adapter
    every_reading = [
        observations.variants,
        PREFERRED,
        *(frozenset([name]) for name in sorted({*judge.variant_names, FLUSH})),
    ]

    # The best evidence cannot be answered by naming a variant, or waved away as a rounding error.
    choices = [(every_reading, True), (every_reading, False), (every_reading[:2], False)]
    # A target that raises for only some inputs is shown where it does not, since raising is what the RFC prefers.
    choices += [([PREFERRED], False)] * bool(observations.seen.raised[positions].all())
    for readings, far in [*choices, (every_reading[:1], False)]:
        test = partial(_is_wrong, clause, readings, far)
        candidates = observations.distinct if readings == [PREFERRED] else positions
        if (telling := test(judge, observations.seen.take(candidates))).any():
            break
    position = _simplest(observations, candidates[telling])
    sighting, raised = (
        Sighting(*observations.origin(position), observations.seen.got[position]),
        observations.seen.raised[position],
    )

    @cache
    def judge_of(inputs: Inputs) -> Judge:
        return judge if inputs is judge.inputs else Judge(judge.clauses, inputs, judge.output)

    if not raised:
        search = partial(_search, examination, judge.output, lambda case, seen: test(judge_of(case.inputs), seen))
        sighting = simplest_layout(sighting, search, adapter)
        has_scalar = "scalar" in sighting.case.forms
        if not (has_scalar and adapter.mode == "compiled"):  # each new scalar would be compiled anew
            sighting = simplest_values(
                sighting, search, lambda inputs: _may_be_sent(judge_of(inputs), clause, has_scalar)
            )

    final, number = judge_of(sighting.case.inputs), sighting.number
    rows = final.deciding(number, readings[0], clause)
    # Every row of a clause must hold, so one that accepts the result would let the script pass.
    seen = Seen(np.array([number]), sighting.got[None], np.array([raised]))
    met = [item for item in rows if item.satisfied(seen)[0]]
    rows = [item for item in rows if item not in met] or rows
    others = [item for variants in readings for item in final.deciding(number, variants, clause) if item.row.judges]
    others = [item for item in others if item not in met]
    expected, permitted = (
        Accepted.union([item.accepted(np.array([number])) for item in items]) for items in (rows, rows + others)
    )
    why = "; ".join(item.row.text + f" (variant {item.clause.variant})" * (item.clause is not clause) for item in rows)
    if readings[0] != observations.variants or (len(readings) == 1 and rows[0].clause is not clause):
        why += "; the target takes a variant on other inputs, and must then take it on all"
    witness = examination.witness(sighting.case.call, clause, sighting.element, why)
    if raised:
        return witness.trouble(Trouble("error", "an exception"), expected)
    return witness.wrong_value(
        judge.output, sighting.element, sighting.got, expected, any(item.row.may_raise for item in rows), permitted
    )


def disagreement(
    examination: Examination, observations: Observations, clause: Clause, these: Index, those: Index
) -> Counterexample:
    """Each result in `these` should have equalled its partner in `those`."""
    seen, output = observations.seen, observations.judge.output

    def witness(position: int) -> Witness:
        got = seen.got[position]
        search = partial(
            _search,
            examination,
            output,
            lambda _, new: (new.index == seen.index[position]) & np.all(new.got == got, axis=1),
        )
        found = simplest_layout(Sighting(*observations.origin(position), got), search, examination.target.adapter)
        return examination.witness(found.case.call, clause, found.element)

    this = _simplest(observations, these)
    that = int(those[np.argmax(these == this)])
    return witness(this).disagreement(witness(that), output, seen.got[this], seen.got[that])


def _simplest(observations: Observations, positions: Index) -> int:
    inputs = observations.judge.inputs
    numbers, first = np.unique(observations.seen.index[positions], return_index=True)
    return int(positions[first[simplest(inputs.signature.fmt.part, table(inputs, numbers))]])


def _is_wrong(clause: Clause, readings: list[Variants], far: bool, judge: Judge, seen: Seen) -> Mask:
    wrong = judge.is_far(seen, clause) if far else np.ones(len(seen.index), bool)
    for variants in dict.fromkeys(readings):
        wrong &= judge.mark(seen, variants)[clause].wrong
    return wrong


def _may_be_sent(judge: Judge, clause: Clause, has_scalar: bool) -> Mask:
    inputs = judge.inputs
    covered = np.any([item.covered for item in judge.requirements if item.clause is clause], axis=0)
    has_nan = inputs.signature.fmt.part.is_nan(table(inputs, np.arange(len(inputs)))).any(axis=1)
    return np.asarray(covered & ~may_raise(judge) & ~(has_nan & has_scalar))


def _search(
    examination: Examination, output: str, is_wrong: Callable[[Case, Seen], Mask], case: Case
) -> Sighting | None:
    if output not in case.call.outputs or (ranks := examination.target.run(case.call).ranks(output)) is None:
        return None
    got = ranks.reshape(case.index.size, ranks.shape[-1])
    if not (wrong := is_wrong(case, Seen(case.index.ravel(), got, np.zeros(len(got), bool)))).any():
        return None
    number, element = divmod(first := int(wrong.argmax()), case.index[0].size)
    return Sighting(case.pick(number), element, got[first])
