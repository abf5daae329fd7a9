"""The findings of a rule that says what each value of a call accepts."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from spec_impl.allowances import ALLOWANCES, allowances_in
from spec_impl.calls import Call
from spec_impl.check.checker import Checker
from spec_impl.check.findings import Finding, Search
from spec_impl.check.rules.kinds import RuleCall
from spec_impl.check.sender import why
from spec_impl.check.simpler_arrays import simpler_values
from spec_impl.formats import Accepted, Index, Mask
from spec_impl.oracle import Estimate, Variants, any_of, flushing
from spec_impl.spec.model import FLUSH, Clause
from spec_impl.targets.replies import Outcome


@dataclass(eq=False)
class RuleFinding(Finding):
    asked: RuleCall
    expected: Accepted | Estimate
    why: str
    suspects: Mask  # the values that are wrong unless a variant excuses them
    _wrong: dict[Variants, Mask] = field(default_factory=dict)

    def wrong(self, variants: Variants) -> Mask:
        """A framework may take a variant for one operand and not for the other, so either result is accepted."""
        if not (variants and self.suspects.any()):
            return self.suspects
        if variants not in self._wrong:
            flushes, numbers = FLUSH in variants, np.flatnonzero(self.suspects)
            readings = [self.asked.variants[name] for name in variants if name in self.asked.variants]
            readings += [self.asked.expected] if flushes and self.asked.expected else []
            holds, wrong = flushing.holds_flushed if flushes else Accepted.holds, self.suspects.copy()
            for reading in readings:
                accepted = reading(self.outcome.call, flushes)[self.output].take(numbers)
                wrong[numbers] &= ~holds(accepted, self.got[numbers])
            self._wrong[variants] = wrong
        return self._wrong[variants]

    def excuses(self) -> Iterator[str]:
        yield from self.asked.variants
        others = frozenset(self.asked.variants) - ALLOWANCES  # which may not be permitted
        may_be_flushed = partial(flushing.could_be_flushed, self.expected.fmt)
        wrong = self.wrong(others)
        # The second test is the slow one.
        if may_be_flushed(self.got[wrong]) and may_be_flushed(self.got[wrong & ~self.wrong(others | {FLUSH})]):
            yield FLUSH

    def accepted(self, numbers: Index, variants: Variants) -> Accepted:
        for name in allowances_in(variants) & self.asked.variants.keys():  # whose bound holds the usual one
            return self.asked.variants[name](self.outcome.call, FLUSH in variants)[self.output].take(numbers)
        if FLUSH in variants and self.asked.expected:
            return self.asked.expected(self.outcome.call, True)[self.output].take(numbers)
        return self.expected.take(numbers)

    def rule(self, number: int, variants: Variants) -> tuple[str, bool]:
        return self.why, self.asked.may_raise


def by_rule(checker: Checker, clause: Clause, asked: RuleCall, outcome: Outcome) -> Iterator[RuleFinding]:
    assert asked.expected
    for output, expected in asked.expected(outcome.call, False).items():
        if (ranks := outcome.ranks(output)) is not None:
            got, rule = ranks.reshape(-1, expected.fmt.parts), why(checker, outcome.call, clause)
            yield RuleFinding(clause, outcome, output, got, len(got), asked, expected, rule, ~expected.holds(got))


def judge_by_rule(
    checker: Checker, clause: Clause, asked: RuleCall, outcome: Outcome
) -> tuple[list[RuleFinding], Search]:
    findings = list(by_rule(checker, clause, asked, outcome))
    is_paired = asked.has_paired_control and any(item.suspects.any() for item in findings)
    if is_paired and asked.control:  # a value that is wrong there too shows a fault that a table reports
        controls = list(by_rule(checker, clause, asked, checker.target.run(asked.control)))
        known = any_of((item.wrong(frozenset(item.excuses()) & {FLUSH}) for item in controls), len(findings[0].got))
        findings = [replace(item, suspects=item.suspects & ~known, _wrong={}) for item in findings]
    wrong_values = np.concatenate([item.got[item.suspects] for item in findings]) if is_paired else None

    def find(other: Outcome) -> Iterator[Finding]:
        """A call that lost its last infinity or NaN would belong to another clause."""
        is_alike = np.isin(_are_finite(other.call), _are_finite(outcome.call))
        for item in by_rule(checker, clause, asked, other):
            if other.call.frame:
                item.suspects &= is_alike.repeat(len(item.got) // len(other.call))
            if wrong_values is not None:  # some other value may be wrong for a known fault
                item.suspects &= np.isin(item.got, wrong_values).all(axis=1)
            yield item

    simpler = partial(simpler_values, checker.signature) if asked.can_shrink else None
    return findings, Search(
        find, asked.smaller, simpler, is_by_position=outcome.call.is_elementwise and bool(asked.smaller)
    )


def is_wrong(checker: Checker, clause: Clause, asked: RuleCall, outcome: Outcome) -> bool:
    return any(item.wrong(checker.allowed).any() for item in by_rule(checker, clause, asked, outcome))


def _are_finite(call: Call) -> Mask:
    """For each of the calls, whether all its values are."""
    finite = np.ones(len(call), bool)
    for item in call.operands.values():
        ranks = item.ranks.reshape(len(call), item.ranks[0].size)
        finite &= ((item.fmt.part.min_rank <= ranks) & (ranks <= item.fmt.part.max_rank)).all(axis=1)
    return finite
