"""Choosing, among an elementwise operator's wrong results, the one to show."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from spec_impl.calls import unused
from spec_impl.check.checker import Checker
from spec_impl.check.elementwise.collected import Collected, stand_ins
from spec_impl.check.elementwise.shrink import Search, simplest_layout, simplest_values
from spec_impl.check.reach import is_ordinary, ordinary_results
from spec_impl.check.shrinking import needs
from spec_impl.check.writer import Writer
from spec_impl.formats import BOOL, Accepted, Index, Mask, Ranks
from spec_impl.generate import PLAIN, Case, fitted_case, simplest_first
from spec_impl.oracle import PREFERRED, ElementInputs, Judge, Returned, Variants
from spec_impl.results import SHAPE, Counterexample
from spec_impl.spec.model import FLUSH, Clause
from spec_impl.targets.replies import Trouble

_WHOLE_VECTORS = 256  # elements, which fill four of the widest registers in any dtype


def wrong_value(checker: Checker, collected: Collected, clause: Clause, positions: Index) -> Counterexample:
    judge, is_compiled = collected.judge, checker.signature.budget.compiles_each_call
    every_reading = [
        collected.variants,
        PREFERRED,
        *(frozenset([name]) for name in sorted({*judge.variant_names, FLUSH})),
    ]

    # The best evidence cannot be answered by naming a variant, or waved away as a rounding error.
    choices = [(every_reading, True), (every_reading, False), (every_reading[:2], False)]
    # A target that raises for only some inputs is shown where it does not, since raising is what the RFC prefers.
    if collected.returned.raised[positions].all():
        choices.append(([PREFERRED], False))
    choices.append((every_reading[:1], False))
    # Ordinary values come before all that, unless they only miss a SHOULD by a little.
    ordinary = [(*choice, True) for choice in choices if choice[1] or clause.level == "MUST"]
    for readings, far, wants_ordinary in [*ordinary, *((*choice, False) for choice in choices)]:
        test = partial(_is_wrong, clause, readings, far, wants_ordinary)
        candidates = collected.distinct if readings == [PREFERRED] else positions
        if (telling := test(judge, collected.returned.take(candidates))).any():
            break
    position = _simplest(collected, candidates[telling])
    case = collected.origin(position)
    got, raised = collected.returned.got[position], collected.returned.raised[position]

    @cache
    def judge_of(inputs: ElementInputs) -> Judge:
        if inputs is judge.inputs:
            return judge
        return Judge(judge.clauses, inputs, judge.output, judge.permits, judge.allow)

    search = partial(_search, checker, judge.output, lambda case, returned: test(judge_of(case.inputs), returned))
    if not raised:
        case, got = simplest_layout(case, got, search)
        if not (is_compiled and "scalars" in case.call.features):  # each new scalar would be compiled anew
            case, got = simplest_values(case, got, search, lambda inputs: _may_be_sent(judge_of(inputs), clause))
        if not is_compiled:
            case, got = _if_unwritten(case, search, judge.output) or (case, got)

    final, number = judge_of(case.inputs), case.focused
    rows = final.deciding(number, readings[0], clause)
    # Every row of a clause must hold, so one that accepts the result would let the script pass.
    returned = Returned(np.array([number]), got[None], np.array([raised]))
    met = [item for item in rows if item.satisfied(returned)[0]]
    rows = [item for item in rows if item not in met] or rows
    others = [item for variants in readings for item in final.deciding(number, variants, clause) if item.row.judges]
    others = [item for item in others if item not in met]
    expected, permitted = (
        Accepted.union([item.accepted(np.array([number])) for item in items]) for items in (rows, rows + others)
    )
    why = "; ".join(item.rule_for(clause) for item in rows)
    if readings[0] != collected.variants or (len(readings) == 1 and rows[0].clause is not clause):
        why += "; the target takes a variant on other inputs, and must then take it on all"
    writer = checker.writer(case.call, clause, case.focus, why)
    if raised:
        example = writer.trouble(Trouble("error", "an exception"), expected)
        return checker.confirmed(example, writer.call, lambda: bool(checker.target.run(writer.call).trouble))
    destination = case.destination
    may_raise = any(item.row.may_raise for item in rows) or bool(destination and destination.overlaps)
    example = writer.wrong_value(judge.output, case.focus, got, expected, may_raise, permitted)
    example = replace(example, needs=_needs(checker, case))
    if wide := _at_any_width(case, search):
        long = checker.writer(wide[0].call, clause, wide[0].focus)
        script = long.wrong_value(judge.output, wide[0].focus, wide[1], expected, may_raise, permitted).repro
        example = replace(example, repro=script)
    return checker.confirmed_value(example, writer.call, judge.output, case.focus, expected)


def _at_any_width(case: Case, search: Search[Ranks]) -> tuple[Case, Ranks] | None:
    """A failure that needs a whole vector, in an array that has whole ones on every processor."""
    signature = case.inputs.signature
    is_plain = case.is_constant and set(case.forms) == {PLAIN} and not case.destination
    is_short = len(case.shape) == 1 and 1 < case.shape[0] < _WHOLE_VECTORS
    if not (is_plain and is_short) or signature.budget.compiles_each_call:
        return None
    return search(fitted_case(case.filled([case.focused], (_WHOLE_VECTORS,)), signature.terms))


def _needs(checker: Checker, case: Case) -> list[str]:
    """Returns what the failure needs. The least shape that an assumption admits is no cause."""
    least = fitted_case(Case.plain(case.inputs, case.index.reshape(1, -1)[:, :1]), checker.target.terms)
    return [item for item in needs(case.call, is_elementwise=True) if item != SHAPE or case.shape != least.shape]


def disagreement(checker: Checker, collected: Collected, clause: Clause, these: Index, those: Index) -> Counterexample:
    """Each result in `these` should have equalled its partner in `those`."""
    returned, output = collected.returned, collected.judge.output

    def writers(position: int) -> list[Writer]:
        """Returns a writer for the simplest call that gives this result, and one for the call in its script."""
        got = returned.got[position]
        search = partial(
            _search,
            checker,
            output,
            lambda _, new: (new.index == returned.index[position]) & np.all(new.got == got, axis=1),
        )
        case, _ = simplest_layout(collected.origin(position), got, search)
        wide, _ = _at_any_width(case, search) or (case, got)
        return [checker.writer(each.call, clause, each.focus) for each in (case, wide)]

    this = _simplest(collected, these)
    that = int(those[np.argmax(these == this)])
    (first, wide_first), (second, wide_second) = writers(this), writers(that)

    def value(shown: Writer) -> list[int] | None:
        got = checker.target.run(shown.call).ranks(output)
        return None if got is None else got.reshape(-1, got.shape[-1])[shown.position].tolist()

    values = output, returned.got[this], returned.got[that]
    example = replace(first.disagreement(second, *values), repro=wide_first.disagreement(wide_second, *values).repro)
    return checker.confirmed(example, first.call, lambda: value(first) != value(second))


def _if_unwritten(case: Case, search: Search[Ranks], output: str) -> tuple[Case, Ranks] | None:
    """The same call on a dirty heap, if the result is what the heap held. In a new process that might be a right 0."""
    fmt = case.inputs.format_of(output)
    if fmt is BOOL or set(case.forms) != {PLAIN}:  # any True looks like it, and so does a view's padding
        return None
    dirty = search(replace(case, dirty_heap=True))
    return dirty if dirty and np.array_equal(dirty[1], unused(fmt, ())) else None


def _simplest(collected: Collected, positions: Index) -> int:
    inputs = collected.inputs
    numbers, first = np.unique(collected.returned.index[positions], return_index=True)
    return int(positions[first[simplest_first(inputs.part_formats, inputs.table(numbers))[0]]])


def _is_wrong(
    clause: Clause, readings: list[Variants], far: bool, wants_ordinary: bool, judge: Judge, returned: Returned
) -> Mask:
    wrong = _are_ordinary(judge, clause, returned.index) if wants_ordinary else np.ones(len(returned.index), bool)
    if far and wrong.any():
        wrong &= judge.is_far(returned, clause)
    for variants in dict.fromkeys(readings):
        if wrong.any():
            wrong &= judge.mark(returned, variants)[clause].wrong
    return wrong


def _are_ordinary(judge: Judge, clause: Clause, index: Index) -> Mask:
    """Whether each of these inputs is, and the result that the clause wants for it."""
    assert isinstance(judge.inputs, ElementInputs)
    columns = zip(judge.inputs.part_formats, judge.inputs.table(index).T, strict=True)
    ordinary: Mask = np.all([is_ordinary(part, ranks) for part, ranks in columns], axis=0)
    for item in judge.requirements:
        if item.clause is clause and len(own := np.flatnonzero(ordinary & item.covered[index])):
            ordinary[own] = ordinary_results(item.accepted(index[own]))
    return ordinary


def _may_be_sent(judge: Judge, clause: Clause) -> Mask:
    covered = np.any([item.covered for item in judge.requirements if item.clause is clause], axis=0)
    return np.asarray(covered & ~judge.may_raise)


def _search(
    checker: Checker, output: str, is_wrong: Callable[[Case, Returned], Mask], case: Case
) -> tuple[Case, Ranks] | None:
    if output not in case.call.outputs or (ranks := checker.rerun(case.call).ranks(output)) is None:
        return None
    returned = Returned.values(case.index, ranks)
    distinct = np.flatnonzero(stand_ins(returned, len(case.inputs)) == np.arange(len(returned)))
    if not (wrong := is_wrong(case, returned.take(distinct))).any():
        return None
    first = int(distinct[wrong.argmax()])
    return case.pick(*divmod(first, case.index[0].size)), returned.got[first]
