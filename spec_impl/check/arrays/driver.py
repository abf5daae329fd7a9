"""Sending an operator on arrays its calls, and showing each reply to the judges that it has."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from numpy.random import Generator

from spec_impl.allowances import NOTHING, Allowed
from spec_impl.calls import Call
from spec_impl.check.arrays.bias import watch_bias
from spec_impl.check.arrays.coverage import Coverage
from spec_impl.check.arrays.formulas import FormulaJudge
from spec_impl.check.arrays.probing import Calls, obstacle, plainest
from spec_impl.check.arrays.tables import RowPool, by_tables, search_by_tables
from spec_impl.check.blame import count_layouts
from spec_impl.check.checker import Checker
from spec_impl.check.findings import Finding, Findings, Search
from spec_impl.check.rule_findings import judge_by_rule
from spec_impl.check.rules.contractions import deciding_check, judged_product
from spec_impl.check.rules.kinds import ByFormula, RuleCall
from spec_impl.check.sender import Blamed, Sender
from spec_impl.check.simpler_arrays import simpler_values, smaller_calls
from spec_impl.formats import Accepted
from spec_impl.generate import RealCalls, call_with_rows
from spec_impl.oracle import (
    PREFERRED,
    CallRows,
    Estimate,
    can_judge,
    expected_of_contraction,
    has_formula,
    row_length,
)
from spec_impl.spec.model import RESULT, Clause, Kind
from spec_impl.targets.replies import Outcome, Trouble

_MOST_FATAL = 6
_EXACT_COST = 200  # of an element that the reference judges, beside one that machine arithmetic does
_MOST_ASKED = 4  # rows that broke one derived bound, and that the tables then judge too
_CHEAP_ROW = 1024  # up to this length, more rows are asked after a wrong one, since other clauses may cover them


def check_values(checker: Checker, outputs: list[str]) -> Trouble | None:
    """Checks the result alone, or the gradients. Returns the trouble, if it leaves nothing to check."""
    return Driver(checker, [] if outputs == [RESULT] else outputs).check()


class Driver:
    def __init__(self, checker: Checker, gradients: Sequence[str], through: int = 0) -> None:
        self._checker, self._signature, self._kind = checker, checker.signature, checker.signature.operator.kind
        self._through = through
        self._findings, self._coverage = Findings(checker), Coverage()
        self._formula = FormulaJudge(checker) if has_formula(self._signature) else None
        self._asked: Counter[tuple[Clause, str]] = Counter()
        self._ask_for(gradients)
        self._sender = Sender(checker, _MOST_FATAL, self._lacking)
        self._probe_for = cache(lambda *form: plainest(self._calls, *form))

    def _ask_for(self, gradients: Sequence[str]) -> None:
        self.gradients = list(gradients)
        self._calls = self._draw(self._checker.rng(f"real calls {self.gradients} {self._through}"))

    def _draw(self, rng: Generator) -> Calls:
        return RealCalls(self._signature, self.gradients, rng, self._is_judged, self._row_cost)

    def _lacking(self, call: Call) -> str:
        """An option of the call that the target does not have. Only an array operator has any."""
        return ""

    def check(self) -> Trouble | None:
        checker = self._checker
        if trouble := self._probe():
            return trouble
        self._send_calls()
        if self._formula and (clause := checker.clause_with("formula_gradient" if self.gradients else "formula_value")):
            self._coverage.close(checker.results[clause], bool(self.gradients), not self._signature.operator.example)
        return None

    def _send_calls(self) -> None:
        if self._kind is Kind.ROW:
            for output in self.gradients or [RESULT]:
                RowPool(self._checker, output, self._send, self._findings).check()
        self._send_drawn_calls()

    def _send_drawn_calls(self) -> Call | None:
        """Returns the first that breaks a MUST."""
        fatal: set[str] = set()  # the classes of size that have cost a restart
        first_failing, failures = None, self._failures
        for item, call in self._calls.filled():
            if item.size_class in fatal:
                continue
            outcome = self._check_call(call, item.is_ordinary)
            self._findings.settle()
            self._coverage.note_call(is_in_domain=outcome is not None)
            if outcome and outcome.trouble and outcome.trouble.is_fatal:
                fatal.add(item.size_class)
            if not first_failing and self._failures > failures:
                first_failing = call
        return first_failing

    @property
    def _failures(self) -> int:
        return sum(result.failed for result in self._checker.results.values() if result.level == "MUST")

    def _probe(self) -> Trouble | None:
        """Tries the plainest call, for each gradient. One that is refused is not asked for again."""
        checker = self._checker
        if not self.gradients:
            return obstacle(checker, self._calls, ())
        troubles = {name: found for name in self.gradients if (found := obstacle(checker, self._calls, [name]))}
        if len(troubles) == len(self.gradients):
            return next(iter(troubles.values()))
        for name, trouble in troubles.items():  # a clause may be about several gradients
            own = [clause for clause in checker.clauses if any(row.output == name for row in clause.rows)]
            clauses = own or filter(None, [checker.clause_with("formula_gradient")])
            checker.refuse(clauses, trouble, f"the gradient for {name}")
        if troubles:
            self._ask_for([name for name in self.gradients if name not in troubles])
        return None

    def _send(self, call: Call, blamed: Blamed | None = None, owner: Clause | None = None) -> Outcome:
        checker = self._checker
        if self._sender.has_given_up:
            return Outcome(call, [], Trouble("refused", "too many calls were fatal"))
        call, clause = call.limited_to(checker.target.adapter.traits), owner or self._owner(call)
        traits = ", ".join(call.traits)
        asked = RuleCall(
            call,
            None,
            probe=self._probe_for(call.gradients, call.absent, call.tracked) if call.extras else None,
            feature=" with ".join(call.extras) or (f"an array that is {traits}" if traits else ""),
            smaller=None if blamed else partial(smaller_calls, self._signature),
        )
        if self._sender.declined(clause, asked):
            return Outcome(call, [], Trouble("refused", "its probe was"))
        outcome = self._sender.send(clause, asked, blamed=blamed or (lambda *_: [clause]))
        if outcome.replies:
            count_layouts(checker, outcome.answered.call)
        return outcome

    def _owner(self, call: Call) -> Clause:
        """The clause that a trouble breaks, unless the values of one row are its cause."""
        checker = self._checker
        if self._kind is Kind.CONTRACTION:
            return checker.clause_with(deciding_check(self._signature, call)) or checker.clauses[0]
        forms = checker.clauses_on_forms if call.extras else []
        return [*forms, *checker.clauses_on_layouts, *checker.clauses][0]

    def _check_call(self, call: Call | None, is_ordinary: bool = False, owner: Clause | None = None) -> Outcome | None:
        if call is None:
            return None
        checker, outcome = self._checker, self._send(call, owner=owner)
        if outcome.trouble:
            return outcome
        if self._formula:
            self._judge_by_formula(self._formula, outcome, is_ordinary)
        elif self._kind is Kind.ROW:
            self._findings.add(by_tables(checker, outcome), search_by_tables(checker))
        elif clause := checker.clause_with(deciding_check(self._signature, call)):
            self._findings.add(*judge_by_rule(checker, clause, judged_product(self._signature, outcome.call), outcome))
        if is_ordinary and self._signature.terms.ulp is None:
            watch_bias(checker, outcome, self._expected)
        return outcome

    def _judge_by_formula(self, formula: FormulaJudge, outcome: Outcome, is_ordinary: bool) -> None:
        signature, found = self._signature, list(formula.findings(outcome, is_for_counts=True))
        for item in found:
            self._ask_tables(formula, item)
        if signature.terms.ulp is not None:
            for clause, _ in self._checker.checks_of(ByFormula):
                self._checker.results[clause].refuse("--ulp takes the place of the derived bounds")
            return
        search = Search(formula.findings, partial(smaller_calls, signature), partial(simpler_values, signature))
        self._add(found, search, is_ordinary)

    def _add(self, found: Sequence[Finding], search: Search, is_ordinary: bool) -> None:
        self._findings.add(found, search)
        for item in found:
            self._coverage.note_finding(item, is_ordinary)

    def _ask_tables(self, formula: FormulaJudge, finding: Finding) -> None:
        """Sends a row that broke its bound alone, so that a fault of its values shows under a table's clause."""
        checker, output, call = self._checker, finding.output, finding.outcome.call
        key = finding.clause, output
        if self._asked[key] >= _MOST_ASKED:
            return
        block = formula.doubtful_row(finding.outcome, output, finding.wrong(checker.allowed))
        if block and can_judge(self._signature, output, row_length(block)):
            alone = call_with_rows(self._signature, block, [output] if call.gradients else [])
            outcome = checker.target.run(replace(alone, tracked=call.tracked, is_drawn=True))
            found = [] if outcome.trouble else list(by_tables(checker, outcome))
            self._findings.add(found, search_by_tables(checker))
            is_enough = row_length(block) > _CHEAP_ROW and any(item.wrong(PREFERRED).any() for item in found)
            self._asked[key] += _MOST_ASKED if is_enough else 1

    def _expected(self, call: Call, allow: Allowed = NOTHING) -> Mapping[str, Accepted | Estimate]:
        if self._formula:
            return self._formula.expected(call, allow)
        return expected_of_contraction(self._signature, call, False, allow) if self._kind is Kind.CONTRACTION else {}

    def _is_judged(self, call: Call) -> bool:
        if self._formula:
            return self._formula.is_judged(call)
        if self._kind is Kind.ROW:
            return all(CallRows(self._signature, call, output).needs_values().all() for output in call.outputs)
        return deciding_check(self._signature, replace(call, gradients=())) != "non_finite_contraction"

    def _row_cost(self, length: int) -> int | None:
        outputs = self.gradients or [RESULT]
        if self._formula:
            return 1
        if all(can_judge(self._signature, each, length) for each in outputs):
            return _EXACT_COST * len(outputs)
        for clause in self._checker.clauses_on_layouts:
            self._checker.results[clause].refuse(
                "the reference's work grows faster than the length", "the longest rows"
            )
        return None
