"""Findings are what a clause says of the values that a call gave. `Findings` turns them into verdicts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import prod
from typing import NamedTuple

import numpy as np

from spec_impl.allowances import Allowed
from spec_impl.calls import Call
from spec_impl.check.checker import Checker
from spec_impl.check.distances import farthest, grade_wrong, greatest_error
from spec_impl.check.ledger import Label
from spec_impl.check.reach import is_rare, is_wider, ordinary_calls, ordinary_elements, ordinary_results
from spec_impl.check.shrinking import BROADCAST, Simpler, needs, plainer, shrink
from spec_impl.check.simpler_arrays import simplest_of, size_edges
from spec_impl.check.writer import in_words, wrong_end
from spec_impl.formats import Accepted, Index, Mask, Ranks
from spec_impl.oracle import PREFERRED, Variants, is_worth_naming
from spec_impl.results import EDGE, EVERYDAY, RARE, REACHES, SHAPE, Counterexample, grouped
from spec_impl.results.tries import RIGHT, UNSTEADY, WRONG, Grades
from spec_impl.spec.model import FLUSH, Clause, Kind
from spec_impl.targets.replies import Outcome

_MOST_INPUTS = 2**12  # of one call, in a ledger. More values than that are graded in stretches.
_MOST_GRADED = 2**14  # wrong values of one call whose distance is measured


@dataclass(eq=False)
class Finding(ABC):
    """What one clause says of one output. Its masks and numbers are about all the outcome's calls, flattened."""

    clause: Clause
    outcome: Outcome
    output: str
    got: Ranks
    judged: int
    unjudged: int = field(default=0, kw_only=True)  # values whose bound is too wide to say anything

    @abstractmethod
    def wrong(self, variants: Variants) -> Mask: ...

    @abstractmethod
    def accepted(self, numbers: Index, variants: Variants) -> Accepted:
        """Returns what is accepted in the place of some of the wrong values."""

    @abstractmethod
    def rule(self, number: int, variants: Variants) -> tuple[str, bool]:
        """Why a value is wrong, and whether an exception would have been right."""

    def excuses(self) -> Iterable[str]:
        """The variants that may explain some of the wrong values."""
        return ()

    def is_by_predicate(self, number: int, variants: Variants) -> bool:
        """Whether the right values depend on the other elements, so that none can be named."""
        return False


Find = Callable[[Outcome], Iterable[Finding]]


class Search(NamedTuple):
    """How to look for a finding in simpler calls."""

    find: Find
    smaller: Simpler | None = None  # in shape
    simpler: Simpler | None = None  # in values
    is_by_position: bool = False  # whether an element of the result has one value of each operand to show
    most_elements: int = 2**26  # in all the calls that are tried
    least_elements: int = 0  # that a call counts as
    reading: Callable[[Sequence[Finding]], str] = lambda _: ""  # that the wrong values of any of them fit


class Findings:
    """Collects findings, and settles them together, since a target takes a variant on all inputs or on none."""

    def __init__(self, checker: Checker) -> None:
        self._checker = checker
        self._pending: dict[Finding, Search] = {}
        self.variants = PREFERRED

    def add(self, findings: Iterable[Finding], search: Search) -> None:
        self._pending |= dict.fromkeys(findings, search)

    def settle(self) -> None:
        self._choose_variants()
        for clause, findings in grouped(self._pending, lambda item: item.clause).items():
            self._give_verdict(clause, findings)
        self._pending = {}

    def _choose_variants(self) -> None:
        """The variant that explains the most goes first, so that another is not named for what both explain."""

        def failures(variants: Variants) -> tuple[int, int]:
            counts = [(item.clause.level, int(item.wrong(variants).sum())) for item in self._pending]
            return sum(count for level, count in counts if level == "MUST"), sum(count for _, count in counts)

        failing = (item for item in self._pending if item.wrong(self.variants).any())
        names = {name for item in failing for name in item.excuses() if self._checker.permits(name)}
        while names:
            best = min(sorted(names), key=lambda name: (failures(self.variants | {name}), name == FLUSH))
            if failures(self.variants | {best}) >= failures(self.variants):
                break
            self.variants, names = self.variants | {best}, names - {best}
        # A value may need two allowances, so that neither helps alone.
        together = self.variants | (names & self._checker.allowed)
        if together != self.variants and failures(together) < failures(self.variants):
            self.variants = together

    def _give_verdict(self, clause: Clause, findings: Sequence[Finding]) -> None:
        result, is_first = self._checker.results[clause], not self._checker.results[clause].failed
        wrong = {item: item.wrong(self.variants) for item in findings}
        for item, mask in wrong.items():
            result.count(item.judged, mask.sum())
            result.unjudged += item.unjudged
            if mask.any():
                self._checker.fittings[clause].note(partial(self._explains, item), partial(self._rejects_zeros, item))
            if len(numbers := _some(mask)) and not item.outcome.trouble:
                result.measure(farthest(item.accepted(numbers, self.variants), item.got[numbers]))
        self._name_variants(clause, wrong)
        if clause.level == "MUST":
            wrong = self._entered(clause, wrong, is_first)
        widest = {item: self._widest(item, mask, self.variants) for item, mask in wrong.items() if mask.any()}
        first = min(widest, key=lambda item: REACHES.index(widest[item][0]), default=None)
        if first and result.would_show(result.broken, widest[first][0]):
            result.worsen(result.broken, self._counterexample(first, widest[first][1]))
        # Shrinking leaves a call that only just fails, which says little of how much the fault matters.
        for item, (reach, mask) in widest.items():
            example = result.counterexample
            if example and example.error and example.reach == reach and not item.outcome.trouble:
                numbers = _some(mask)
                error = greatest_error(item.accepted(numbers, self.variants), item.got[numbers])
                result.counterexample = replace(example, error=max(error, example.error))

    @staticmethod
    def _widest(finding: Finding, wrong: Mask, variants: Variants) -> tuple[str, Mask]:
        """The widest reach of some wrong values, and those that have it."""
        call = finding.outcome.call
        if is_rare(call):
            return RARE, wrong
        if call.is_elementwise and len(wrong) == len(call) * prod(call.shape):
            numbers = _some(wrong & ordinary_elements(call))
        else:
            numbers = _some(wrong & ordinary_calls(call).repeat(len(wrong) // len(call)))
        everyday = np.zeros(len(wrong), bool)
        if len(numbers) and not (finding.outcome.trouble or finding.is_by_predicate(int(numbers[0]), variants)):
            numbers = numbers[ordinary_results(finding.accepted(numbers, variants))]
        everyday[numbers] = True
        return (EVERYDAY, everyday) if len(numbers) else (EDGE, wrong)

    def _explains(self, finding: Finding, allow: Allowed) -> bool:
        return not (finding.outcome.trouble or finding.wrong(self.variants | allow).any())

    def _rejects_zeros(self, finding: Finding, allow: Allowed) -> bool:
        """Whether zeros would not do in the place of the wrong values, even with these allowances."""
        numbers = _some(finding.wrong(self.variants))
        return not finding.accepted(numbers, self.variants | allow).holds(np.zeros_like(finding.got[numbers])).all()

    def _name_variants(self, clause: Clause, wrong: dict[Finding, Mask]) -> None:
        def excused_without(names: Variants) -> int:
            return sum(int((item.wrong(self.variants - names) & ~mask).sum()) for item, mask in wrong.items())

        if not self.variants:
            return
        still_wrong = sum(mask.sum() for mask in wrong.values())
        if is_worth_naming(excused_without(self.variants), still_wrong):
            result = self._checker.results[clause]
            needed = [name for name in self.variants if excused_without(frozenset([name]))]
            result.variants = sorted({*result.variants, *(needed or self.variants)})
            result.worsen("variant")

    def _entered(self, clause: Clause, wrong: dict[Finding, Mask], is_first: bool) -> dict[Finding, Mask]:
        """Enters the values in the clause's ledger. Returns those that are steadily wrong, if there are any."""
        ledger = self._checker.ledgers[clause]
        unsteady: dict[Finding, Mask] = {}
        failing = [item for item, mask in wrong.items() if mask.any()]
        for output, items in grouped(failing, lambda item: item.output).items():
            found = self._checker.unsteady_values([(item.outcome, wrong[item]) for item in items], output, is_first)
            unsteady |= dict(zip(items, found, strict=True))
        for item, mask in wrong.items():
            if not len(mask):
                continue
            call, starts = item.outcome.call, np.arange(0, len(mask), -(-len(mask) // _MOST_INPUTS))
            if not mask.any():
                ledger.note_right(ledger.key_of(call, item.output), len(starts))
                ledger.weigh(call, {})
                continue
            grades, numbers = np.where(mask, WRONG, RIGHT).astype(np.uint8), _some(mask)
            if not item.outcome.trouble:
                grades[numbers] = grade_wrong(item.accepted(numbers, self.variants), item.got[numbers])
            if item in unsteady:
                grades[unsteady[item]] = UNSTEADY
            steadily_wrong = np.count_nonzero((grades > RIGHT) & (grades != UNSTEADY))
            ledger.weigh(call, {"fail": steadily_wrong / max(item.judged, 1)})
            label = partial(_label, item, grades, starts)
            ledger.note_grades(ledger.key_of(call, item.output), call, np.maximum.reduceat(grades, starts), label)
        steady = {item: wrong[item] & ~unsteady[item] for item in failing}
        return steady if any(mask.any() for mask in steady.values()) else wrong

    def _counterexample(self, first: Finding, wrong: Mask) -> Counterexample:
        checker, variants, search = self._checker, self.variants, self._pending[first]
        if (beyond := first.wrong(variants | checker.allowed) & wrong).any():  # so that no allowance explains it
            variants, wrong = variants | checker.allowed, beyond

        reach = self._widest(first, wrong, variants)[0]

        def as_wide(found: Finding) -> Mask:
            """Its wrong values, without those that reach fewer programs than the first did."""
            if not (mask := found.wrong(variants)).any():
                return mask
            own, mask = self._widest(found, mask, variants)
            return mask & (not is_wider(reach, own))

        def failing_in(outcome: Outcome) -> Finding | None:
            alike = (
                item for item in search.find(outcome) if (item.clause, item.output) == (first.clause, first.output)
            )
            return next((item for item in alike if as_wide(item).any()), None)

        def single(found: Finding, wrong: Mask) -> tuple[Call, Finding]:
            """The one call, of those that failed, that is the shortest to write."""
            call = found.outcome.call
            if len(call) > 1:
                number = simplest_of(call, np.flatnonzero(wrong.reshape(len(call), -1).any(axis=1)).tolist())
                found = failing_in(found.outcome.pick(number)) or found
            return found.outcome.call, found

        def still_fails(call: Call) -> tuple[Call, Finding] | None:
            outcome = checker.rerun(call)
            found = None if outcome.trouble else failing_in(outcome)
            return single(found, as_wide(found)) if found else None

        left = 0

        def still_fails_within_limit(call: Call) -> tuple[Call, Finding] | None:
            nonlocal left
            if (cost := max(len(call) * call.size, search.least_elements)) > left:
                return None
            left -= cost
            return still_fails(call)

        # A compiler would take seconds for each new shape.
        is_reshaped = not (checker.target.adapter.is_compiled or first.outcome.trouble)
        stages = [[plainer, search.smaller, plainer], [search.simpler, search.smaller]]
        call, found = single(first, wrong)
        for ways in stages if is_reshaped else [[search.simpler]]:
            left = search.most_elements  # for each stage, so that a call that stays large still gets simple values
            call, found = shrink(call, found, still_fails_within_limit, list(filter(None, ways)))

        at = int((wrong if found is first else as_wide(found)).argmax())
        expected, (why, may_raise) = found.accepted(np.array([at]), variants), found.rule(at, variants)
        if not found.outcome.trouble:  # the simpler call may be the farthest out
            checker.results[first.clause].measure(farthest(expected, found.got[[at]]))
        writer = checker.writer(call, found.clause, at if search.is_by_position else None, why)
        if trouble := found.outcome.trouble:
            example = writer.trouble(trouble, expected)
            return checker.confirmed(example, call, lambda: bool(checker.target.run(call).trouble))
        if found.is_by_predicate(at, variants):
            return checker.confirmed(
                writer.wrong_output(found.output, found.got), call, lambda: bool(still_fails(call))
            )
        example = writer.wrong_value(found.output, at, found.got[at], expected, may_raise)
        needed = needs(call, is_elementwise=False) if is_reshaped else []
        if is_reshaped and checker.signature.operator.kind is Kind.ARRAY:
            others = [need for need in needed if need not in (SHAPE, BROADCAST)]  # its axes of size 1 are in every call
            needed = [*size_edges(checker.signature, call, still_fails), *others]
        example = replace(example, needs=needed, fits=search.reading([first, found]))
        return checker.confirmed_value(example, call, found.output, at, expected)


def _some(wrong: Mask) -> Index:
    numbers = np.flatnonzero(wrong)
    return numbers[:: len(numbers) // _MOST_GRADED + 1]


def _label(finding: Finding, grades: Grades, starts: Index, stretch: int) -> Label:
    call, width = finding.outcome.call, int(starts[1]) if len(starts) > 1 else len(grades)
    place = int(starts[stretch] + grades[starts[stretch] :][:width].argmax())
    fmt, shape = call.outputs[finding.output]
    number, element = divmod(place, prod(shape))
    words = in_words(call.pick(number), finding.output, element if call.is_elementwise and not call.gradients else None)
    return words, "an exception" if finding.outcome.trouble else wrong_end(fmt, finding.got[place])
