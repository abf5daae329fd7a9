"""What the driver adds for an array operator: several outputs, options that a target may lack, and its own tables."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from numpy.random import Generator

from spec_impl.calls import Call
from spec_impl.check.arrays.cases import CaseJudge
from spec_impl.check.arrays.driver import Driver
from spec_impl.check.arrays.formulas import FormulaJudge
from spec_impl.check.arrays.probing import Options, plainest, usual_option
from spec_impl.check.arrays.readings import reading_of
from spec_impl.check.checker import Checker
from spec_impl.check.findings import Search
from spec_impl.check.simpler_arrays import reshaped, simpler_values, smaller_calls
from spec_impl.generate import FormulaCalls
from spec_impl.oracle import depended_on
from spec_impl.results import OTHER_SIZES
from spec_impl.spec.model import RESULT, Clause
from spec_impl.targets.replies import Outcome, Trouble


def check_values(checker: Checker, outputs: list[str]) -> Trouble | None:
    """Checks the result alone, or the gradients. Returns the trouble, if it leaves nothing to check."""
    if (example := checker.signature.operator.example) and not example.can_be_small:
        return Trouble("refused", "no size can change enough to make the example small", feature="other calls")
    if outputs == [RESULT]:
        return _check_result(checker)
    # A gradient is asked of each output in turn.
    names = checker.signature.operator.outputs or (RESULT,)
    drivers = {name: _ArrayDriver(checker, outputs, through) for through, name in enumerate(names)}
    troubles = {name: driver.check() for name, driver in drivers.items() if driver.gradients}
    if all(troubles.values()):
        return next(iter(troubles.values()), None)
    for name, trouble in troubles.items():
        if trouble and (clause := checker.clause_with("formula_gradient")):
            checker.refuse([clause], trouble, f"gradients through {name}")
    return None


def _check_result(checker: Checker) -> Trouble | None:
    """A target that refuses an array operator's plainest call may take one without some of its options."""
    driver = _ArrayDriver(checker, [])
    first = trouble = driver.check()
    signature, left_out = checker.signature, {}
    while trouble and trouble.is_refusal and (option := usual_option(checker.signature, driver.calls)):
        left_out[option.name] = trouble
        terms = replace(checker.signature.terms, assume=(*checker.signature.terms.assume, option.without))
        checker.signature = replace(checker.signature, terms=terms)
        driver = _ArrayDriver(checker, [])
        trouble = driver.check()
    if trouble:
        checker.signature = signature
        return first
    for name, cause in left_out.items():
        checker.refuse(checker.clauses_on_layouts, cause, name)
    return None


class _ArrayDriver(Driver):
    def __init__(self, checker: Checker, gradients: Sequence[str], through: int = 0) -> None:
        super().__init__(checker, gradients, through)
        assert self._formula
        signature, self._cases = self._signature, CaseJudge(checker, self._formula)
        self._findings.variants = frozenset(checker.variants)  # a gradient is that of the result which the target gives
        if gradients:  # an output may be of integers, or not depend on an operand
            call = plainest(self.calls, ())
            given = [name for name in gradients if name not in self.calls.layouts.plain.absent]
            existing = depended_on(signature, call, given) if call else []
            if existing != gradients:
                self._ask_for(existing)
        self._options = Options(checker, self.calls)
        ways = partial(smaller_calls, signature), partial(simpler_values, signature)
        self._search = Search(self._cases.findings, *ways, reading=partial(reading_of, signature))
        if not signature.operator.example:  # one fault may break many of an RFC's clauses, and each is shrunk
            self._search = self._search._replace(most_elements=2**22, least_elements=2**14)

    def _draw(self, rng: Generator) -> FormulaCalls:
        self.calls = FormulaCalls(self._signature, self.gradients, rng, self._is_judged, self._through)
        return self.calls

    def _lacking(self, call: Call) -> str:
        return self._options.lacking(call)

    def _send_calls(self) -> None:
        checker = self._checker
        unbroken = [result for result in checker.results.values() if not result.failed]
        self._send_cases()
        first_failing = self._send_drawn_calls()
        self._note_uncovered()
        if not self.gradients:
            checker.variants = set(self._findings.variants)
        if self._signature.operator.example:
            sizes = [OTHER_SIZES] if first_failing and self._needs_other_sizes(first_failing) else []
            for result in unbroken:
                if shown := result.counterexample:
                    features = [name for name in shown.features if name != "0-d"]  # every call has the example's ranks
                    result.counterexample = replace(shown, needs=[*shown.needs, *sizes], features=features)

    def _send_cases(self) -> None:
        """Each line of the tables gets calls of its own. Those of a MUST serve for gradients too."""
        sent = set()  # lines that differ only in their results share their calls
        rows = [(clause, row) for clause in self._cases.clauses for row in clause.rows]
        for clause, row in rows:
            is_own = row.output in (self.gradients or self._signature.operator.results)
            is_wanted = is_own or (clause.level == "MUST" and not clause.is_about_gradient)
            if is_wanted and self._signature.has(row) and clause.makes_calls(row):
                if (row.sample, row.conditions) not in sent:
                    for call in self.calls.for_row(row):
                        self._check_call(call, owner=clause if is_own and clause.is_requirement else None)
                sent.add((row.sample, row.conditions))
        self._findings.settle()  # together, so that a variant must fit them all

    def _note_uncovered(self) -> None:
        """A row's calls may all have been refused, or lie outside the assumptions."""
        for clause in self._cases.clauses:
            result = self._checker.results[clause]
            if clause.is_about_gradient == bool(self.gradients) and result.verdict == "not-run":
                result.refuse("it covers none of the calls that were answered", clause.id)

    def _needs_other_sizes(self, first_failing: Call) -> bool:
        """Whether that call passes at the example's sizes, as the example did before it. A huge one is sent later."""
        example, frame, failures = self._signature.operator.example, first_failing.frame, self._failures
        if not (example and frame) or frame.sizes == example.sizes:
            return False
        if not example.is_huge:
            self._check_call(reshaped(self._signature, first_failing, frame.resized(example.sizes)))
            self._findings.settle()
        return self._failures == failures

    def _check_call(self, call: Call | None, is_ordinary: bool = False, owner: Clause | None = None) -> Outcome | None:
        if call and (raising := self._cases.tables(call).raising(self._cases.clauses)):
            if not call.gradients:
                return self._check_risky(call, owner or raising[0])
            if any(clause.is_requirement or clause.variant in self._findings.variants for clause in raising):
                return None
        return super()._check_call(call, is_ordinary, owner) if call and self._expected(call) else None

    def _check_risky(self, call: Call, owner: Clause) -> Outcome | None:
        """Sends and judges a call that a row of the tables permits to raise."""
        if (reason := self._checker.target.adapter.why_bad_calls_are_unsent) and not self._expected(call):
            self._checker.results[owner].refuse(reason)
            return None
        outcome = self._send(call, lambda _, trouble: [owner] if trouble.is_fatal else [], owner)
        if not outcome.trouble or outcome.trouble.kind == "error":
            self._findings.add(self._cases.findings(outcome, is_for_counts=True), self._search)
        return outcome

    def _judge_by_formula(self, formula: FormulaJudge, outcome: Outcome, is_ordinary: bool) -> None:
        self._add(list(self._cases.findings(outcome, is_for_counts=True)), self._search, is_ordinary)
