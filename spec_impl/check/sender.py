"""Sending a call on a clause's behalf. It is answered, refused or fatal, and all but its values are dealt with here."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from spec_impl.calls import Call, Operand
from spec_impl.check.checker import Checker
from spec_impl.check.rules.kinds import Monitor, RuleCall
from spec_impl.check.shrinking import plainer, shrink
from spec_impl.check.simpler_arrays import reshaped
from spec_impl.check.writer import Writer
from spec_impl.formats import ONE
from spec_impl.generate import ArrayLayout, ArrayLayouts
from spec_impl.results import SOME_SHAPES
from spec_impl.spec.model import Clause
from spec_impl.targets.replies import Outcome, Trouble
from spec_impl.targets.source import python_scalars

# The clauses that an exception, a crash or a hang in a single call breaks. There may be none.
Blamed = Callable[[Call, Trouble], Sequence[Clause]]


class Sender:
    def __init__(self, checker: Checker, most_fatal: int = 3, lacking: Callable[[Call], str] = lambda _: "") -> None:
        """Each crash or hang costs a restart, so it gives up after that many.

        `lacking` names an option of a call that the target does not have, which makes any exception a refusal.
        """
        self._checker, self._fatal_left, self._lacking = checker, most_fatal, lacking
        self._probed: dict[Call, Trouble | None] = {}

    @property
    def has_given_up(self) -> bool:
        return self._fatal_left <= 0

    def declined(self, clause: Clause, asked: RuleCall) -> bool:
        """Whether an exception on the call's probe settles the matter. If not, the call will show the mistake."""
        checker, probe = self._checker, asked.probe
        if probe is None:
            return False
        if probe not in self._probed:
            self._probed[probe] = self._confirmed(checker.target.run(probe)).trouble
        if not (trouble := self._probed[probe]) or trouble.is_fatal:
            return False
        if asked.is_extension or (checker.as_refusal(probe, trouble) or trouble).is_refusal:
            subject = "gradients" if clause.is_about_gradient else f"some calls of {clause.id}"
            checker.refuse([clause], trouble, asked.feature or " with ".join(probe.extras) or subject, asked.call)
            if asked.judges_dtype:
                checker.refuse([shared for shared, _ in checker.checks_of(Monitor)], trouble)
            return True
        # The clause on call forms has reported an exception for a scalar, and one cause makes one finding.
        is_known = bool(probe.extras) and any(checker.results[item].failed for item in checker.clauses_on_forms)
        if is_known and not checker.results[clause].checked:
            checker.results[clause].reason = trouble.headline
        return is_known

    def send(self, clause: Clause, asked: RuleCall, is_watched: bool = True, blamed: Blamed | None = None) -> Outcome:
        """A refusal goes to `clause`. So does any other trouble that the rule does not accept, unless `blamed` says."""
        checker = self._checker
        outcome = self._confirmed(checker.run(asked.call) if is_watched else checker.target.run(asked.call))
        if is_watched and outcome.has_wrong_shape:
            checker.suspect = checker.suspect or (clause, asked.call.pick(0))
        if not outcome.trouble:
            return outcome
        failed, trouble = outcome.call.pick(len(outcome.replies)), outcome.trouble
        may_raise = asked.may_raise or not (asked.expected or blamed)
        if not (trouble.is_fatal or trouble.is_left_out) and (option := self._lacking(failed)):
            trouble = replace(trouble, kind="refused", feature=option)
        elif trouble.is_refusal and not may_raise:
            trouble = self._if_declared(failed, trouble)
        if trouble.is_refusal:
            checker.refuse([clause], trouble, asked.feature or SOME_SHAPES, asked.call)
        elif trouble.is_fatal or not may_raise:
            if trouble.is_fatal:
                self._fatal_left -= 1
            clauses, sent = (blamed(failed, trouble), failed) if blamed else ([clause], asked.call)
            for broken in clauses:
                self.blame(broken, *self._plainest(broken, asked, failed, trouble), may_raise, sent)
        return replace(outcome, trouble=trouble)

    def blame(
        self, clause: Clause, call: Call, trouble: Trouble, may_raise: bool = False, sent: Call | None = None
    ) -> None:
        """`call` is the one to show. It was made simpler from `sent`, if that is given."""
        checker, writer = self._checker, rule_writer(self._checker, call, clause)
        grade = checker.report_trouble(clause, sent or call, trouble, writer, may_raise=may_raise)
        checker.ledgers[clause].note_values(sent or call, grade, trouble.headline)

    def _if_declared(self, call: Call, refusal: Trouble) -> Trouble:
        """A user's function may decline a kind of call. To decline some sizes or values of it, it needs an option."""
        checker, signature = self._checker, self._checker.signature
        if refusal.is_left_out or not (call.frame and checker.target.adapter.is_users) or "empty" in call.features:
            return refusal
        layouts = ArrayLayouts(signature, checker.rng("refusals"))
        layout = ArrayLayout(call.frame, call.keywords)
        small = layouts.fitted(layout.resized(dict.fromkeys(layouts.free_sizes(layout), 2)))
        if not (small and (other := reshaped(signature, call, small.frame))):
            return refusal
        operands = {
            name: item
            if name in signature.operator.indices
            else replace(item, ranks=np.full_like(item.ranks, item.fmt.part.round(ONE)))
            for name, item in other.operands.items()
        }
        return refusal if checker.target.run(replace(other, operands=operands)).trouble else refusal.undeclared()

    def _plainest(self, clause: Clause, asked: RuleCall, call: Call, trouble: Trouble) -> tuple[Call, Trouble]:
        """The plainest call that raises the same exception. A crash costs a restart, so it is shown as it is."""
        checker = self._checker
        is_shown = checker.results[clause].is_milder_than(trouble.kind)
        if trouble.is_fatal or not (is_shown and asked.smaller) or checker.target.adapter.is_compiled:
            return call, trouble

        def raises(other: Call) -> tuple[Call, Trouble] | None:
            found = checker.target.run(other).trouble
            if found and found.is_refusal and trouble.exception == found.exception:
                found = self._if_declared(other, found)
            if found and (found.kind, found.exception) == (trouble.kind, trouble.exception):
                return other, found
            return None

        return shrink(call, trouble, raises, [plainer, asked.smaller, plainer])

    def _confirmed(self, outcome: Outcome) -> Outcome:
        """A call that gave the wrong shape may have written past its result, so a crash that does not repeat is its."""
        checker = self._checker
        if not (checker.suspect and outcome.trouble and outcome.trouble.is_fatal):
            return outcome
        (clause, call), checker.suspect = checker.suspect, None
        again = checker.target.run(outcome.call)
        if not (again.trouble and again.trouble.is_fatal):
            message = f"{outcome.trouble.message}, in a later call that does not fail alone"
            trouble, how_often = replace(outcome.trouble, message=message), "the later call was answered the next time"
            checker.report_trouble(clause, call, trouble, rule_writer(checker, call, clause), how_often=how_often)
        return again


def rule_writer(checker: Checker, call: Call, clause: Clause) -> Writer:
    return checker.writer(call, clause, why=why(checker, call, clause))


def why(checker: Checker, call: Call, clause: Clause) -> str:
    """A result names one dtype, so a call of another operator, which mixes them, must name its own."""
    if call.operator == checker.signature.operator.name:
        return clause.statements[0]
    operands = " and ".join(f"{name} is {_described(item)}" for name, item in call.operands.items())
    return f"{clause.statements[0]} Here {operands}."


def _described(operand: Operand) -> str:
    if operand.is_scalar:
        return f"a Python {type(python_scalars(operand)[0]).__name__}"
    return operand.fmt.name if operand.shape else f"0-d {operand.fmt.name}"
