"""Sending an array operator its calls, and showing each reply to the judges that it has."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from spec_impl.allowances import NOTHING, Allowed
from spec_impl.calls import Call
from spec_impl.check.arrays.bias import watch_bias
from spec_impl.check.arrays.cases import CaseJudge
from spec_impl.check.arrays.coverage import Coverage
from spec_impl.check.arrays.formulas import FormulaJudge
from spec_impl.check.arrays.probing import Calls, Option, Options, obstacle, plainest, usual_option
from spec_impl.check.arrays.readings import reading_of
from spec_impl.check.arrays.tables import RowPool, by_tables, search_by_tables
from spec_impl.check.blame import count_layouts
from spec_impl.check.checker import Checker
from spec_impl.check.findings import Finding, Findings, Search
from spec_impl.check.rule_findings import judge_by_rule
from spec_impl.check.rules.contractions import deciding_check, judged_product
from spec_impl.check.rules.kinds import ByFormula, FormBlame, RuleCall
from spec_impl.check.sender import Blamed, Sender
from spec_impl.check.simpler_arrays import reshaped, simpler_values, smaller_calls
from spec_impl.formats import Accepted
from spec_impl.generate import FormulaCalls, RealCalls, call_with_rows
from spec_impl.oracle import (
    PREFERRED,
    CallRows,
    Estimate,
    can_judge,
    depended_on,
    expected_of_contraction,
    has_formula,
)
from spec_impl.results import OTHER_SIZES
from spec_impl.spec.model import RESULT, Clause, Kind
from spec_impl.targets.replies import Outcome, Trouble

_MOST_FATAL = 6
_EXACT_COST = 200  # of an element that the reference judges, beside one that machine arithmetic does
_MOST_ASKED = 4  # rows that broke one derived bound, and that the tables then judge too
_CHEAP_ROW = 1024  # up to this length, more rows are asked after a wrong one, since other clauses may cover them


def check_values(checker: Checker, outputs: list[str]) -> Trouble | None:
    """`outputs` are the result alone, or the gradients. Gives the trouble, if it leaves nothing to check."""
    if (example := checker.signature.operator.example) and not example.can_be_small:
        return Trouble("refused", "no size can change enough to make the example small", feature="other calls")
    gradients = [] if outputs == [RESULT] else outputs
    if not gradients:
        return _check_result(checker)
    # A gradient is asked of each output in turn.
    names = checker.signature.operator.outputs or (RESULT,)
    drivers = {name: _Driver(checker, gradients, through) for through, name in enumerate(names)}
    troubles = {name: driver.check() for name, driver in drivers.items() if driver.gradients}
    if all(troubles.values()):
        return next(iter(troubles.values()), None)
    for name, trouble in troubles.items():
        if trouble and (clause := checker.clause_with("formula_gradient")):
            checker.refuse([clause], trouble, f"gradients through {name}")
    return None


def _check_result(checker: Checker) -> Trouble | None:
    """A target that refuses an array operator's plainest call may take one without some of its options."""
    first = trouble = (driver := _Driver(checker, [])).check()
    signature, left_out = checker.signature, {}
    while trouble and trouble.is_refusal and (option := driver.usual_option):
        left_out[option.name] = trouble
        terms = replace(checker.signature.terms, assume=(*checker.signature.terms.assume, option.without))
        checker.signature = replace(checker.signature, terms=terms)
        trouble = (driver := _Driver(checker, [])).check()
    if trouble:
        checker.signature = signature
        return first
    for name, cause in left_out.items():
        checker.refuse(checker.clauses_on_layouts, cause, name)
    return None


class _Driver:
    def __init__(self, checker: Checker, gradients: Sequence[str], through: int = 0) -> None:
        self._checker, self._signature, self._kind = checker, checker.signature, checker.signature.operator.kind
        self._through = through
        self._findings, self._coverage = Findings(checker), Coverage()
        self._formula = FormulaJudge(checker) if has_formula(self._signature) else None
        self._cases = CaseJudge(checker, self._formula) if self._formula and self._kind is Kind.ARRAY else None
        if self._cases:  # a gradient is that of the result which the target gives
            self._findings.variants = frozenset(checker.variants)
        self._asked: Counter[tuple[Clause, str]] = Counter()
        self._ask_for(gradients)
        if self._kind is Kind.ARRAY and gradients:  # an output may be of integers, or not depend on an operand
            call = plainest(self._calls, ())
            given = [name for name in gradients if name not in self._calls.layouts.plain.absent]
            if (existing := depended_on(self._signature, call, given) if call else []) != gradients:
                self._ask_for(existing)
        self._sender = Sender(checker, _MOST_FATAL, Options(checker, self._calls).lacking)
        self._probe_for = cache(lambda *form: plainest(self._calls, *form))

    @property
    def usual_option(self) -> Option | None:
        return usual_option(self._signature, self._calls) if self._kind is Kind.ARRAY else None

    def _ask_for(self, gradients: Sequence[str]) -> None:
        self.gradients = list(gradients)
        rng = self._checker.rng(f"real calls {self.gradients} {self._through}")
        self._calls: Calls
        if self._kind is Kind.ARRAY:
            self._calls = FormulaCalls(self._signature, gradients, rng, self._is_judged, self._through)
        else:
            self._calls = RealCalls(self._signature, gradients, rng, self._is_judged, self._row_cost)

    def check(self) -> Trouble | None:
        checker = self._checker
        unbroken = [result for result in checker.results.values() if not result.failed]
        if trouble := self._probe():
            return trouble
        if self._kind is Kind.ROW:
            for output in self.gradients or [RESULT]:
                RowPool(checker, output, self._send, self._findings).check()
        self._send_cases()
        first_failing = self._send_drawn_calls()
        self._note_uncovered()
        if self._cases and not self.gradients:
            checker.variants = set(self._findings.variants)
        if self._formula and (clause := checker.clause_with("formula_gradient" if self.gradients else "formula_value")):
            self._coverage.close(checker.results[clause], bool(self.gradients), not self._signature.operator.example)
        if self._signature.operator.example:
            sizes = [OTHER_SIZES] if first_failing and self._needs_other_sizes(first_failing) else []
            for result in unbroken:
                if shown := result.counterexample:
                    features = [name for name in shown.features if name != "0-d"]  # every call has the example's ranks
                    result.counterexample = replace(shown, needs=[*shown.needs, *sizes], features=features)
        return None

    def _send_cases(self) -> None:
        """Each line of an array operator's tables gets calls of its own. Those of a MUST serve for gradients too."""
        if not (self._cases and isinstance(self._calls, FormulaCalls)):
            return
        sent = set()  # lines that differ only in their results share their calls
        rows = [(clause, row) for clause in self._cases.clauses for row in clause.rows]
        for clause, row in rows:
            is_own = row.output in (self.gradients or self._signature.operator.results)
            is_wanted = is_own or (clause.level == "MUST" and not clause.is_about_gradient)
            if is_wanted and self._signature.has(row) and clause.makes_calls(row):
                if (row.sample, row.conditions) not in sent:
                    for call in self._calls.for_row(row):
                        self._check_call(call, owner=clause if is_own and clause.is_requirement else None)
                sent.add((row.sample, row.conditions))
        self._findings.settle()  # together, so that a variant must fit them all

    def _note_uncovered(self) -> None:
        """A row's calls may all have been refused, or lie outside the assumptions."""
        for clause in self._cases.clauses if self._cases else ():
            result = self._checker.results[clause]
            if clause.is_about_gradient == bool(self.gradients) and result.verdict == "not-run":
                result.refuse("it covers none of the calls that were answered", clause.id)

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

    def _needs_other_sizes(self, first_failing: Call) -> bool:
        """Whether that call passes at the example's sizes, as the example did before it. A huge one is sent later."""
        example, frame, failures = self._signature.operator.example, first_failing.frame, self._failures
        if not (example and frame) or frame.sizes == example.sizes:
            return False
        if not example.is_huge:
            self._check_call(reshaped(self._signature, first_failing, frame.resized(example.sizes)))
            self._findings.settle()
        return self._failures == failures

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
        absent = tuple(name for name, item in call.operands.items() if item.passed == "absent")
        traits = ", ".join(dict.fromkeys(trait for item in call.operands.values() for trait in item.view.traits))
        asked = RuleCall(
            call,
            None,
            probe=self._probe_for(call.gradients, absent, call.tracked) if call.extras else None,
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
        forms = [clause for clause, _ in checker.checks_of(FormBlame) if call.extras]
        return [*forms, *checker.clauses_on_layouts, *checker.clauses][0]

    def _check_call(self, call: Call | None, is_ordinary: bool = False, owner: Clause | None = None) -> Outcome | None:
        if call and self._cases and (raising := self._cases.tables(call).raising(self._cases.clauses)):
            if not call.gradients:
                return self._check_risky(self._cases, call, owner or raising[0])
            if any(clause.is_requirement or clause.variant in self._findings.variants for clause in raising):
                return None
        if call is None or (self._kind is Kind.ARRAY and not self._expected(call)):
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

    def _check_risky(self, cases: CaseJudge, call: Call, owner: Clause) -> Outcome | None:
        """For a call that a row of an array operator's tables permits to raise."""
        if (reason := self._checker.target.adapter.why_bad_calls_are_unsent) and not self._expected(call):
            self._checker.results[owner].refuse(reason)
            return None
        outcome = self._send(call, lambda _, trouble: [owner] if trouble.is_fatal else [], owner)
        if not outcome.trouble or outcome.trouble.kind == "error":
            self._findings.add(cases.findings(outcome, is_for_counts=True), self._search(cases))
        return outcome

    def _search(self, judge: FormulaJudge | CaseJudge) -> Search:
        signature = self._signature
        search = Search(judge.findings, partial(smaller_calls, signature), partial(simpler_values, signature))
        if self._kind is not Kind.ARRAY:
            return search
        search = search._replace(reading=partial(reading_of, signature))
        # One fault may break many of an RFC's clauses, and each is shrunk. A formula costs much even on a small call.
        return search if signature.operator.example else search._replace(most_elements=2**22, least_elements=2**14)

    def _judge_by_formula(self, formula: FormulaJudge, outcome: Outcome, is_ordinary: bool) -> None:
        signature, judge = self._signature, self._cases or formula
        found = list(judge.findings(outcome, is_for_counts=True))
        if self._kind is Kind.ROW:
            for item in found:
                self._ask_tables(formula, item)
        if self._kind is Kind.ROW and signature.terms.ulp is not None:
            clauses = [clause for clause, _ in self._checker.checks_of(ByFormula)]
            for clause in clauses:
                self._checker.results[clause].refuse("--ulp takes the place of the derived bounds")
            return
        self._findings.add(found, self._search(judge))
        for item in found:
            self._coverage.note_finding(item, is_ordinary)

    def _ask_tables(self, formula: FormulaJudge, finding: Finding) -> None:
        """Sends a row that broke its bound alone, so that a fault of its values shows under a table's clause."""
        checker, output, call = self._checker, finding.output, finding.outcome.call
        key = finding.clause, output
        if self._asked[key] >= _MOST_ASKED or not (
            block := formula.doubtful_row(finding.outcome, output, finding.wrong(checker.allowed))
        ):
            return
        if can_judge(self._signature, output, length := next(iter(block.values())).shape[1]):
            alone = call_with_rows(self._signature, block, [output] if call.gradients else [])
            outcome = checker.target.run(replace(alone, tracked=call.tracked, is_drawn=True))
            found = [] if outcome.trouble else list(by_tables(checker, outcome))
            self._findings.add(found, search_by_tables(checker))
            is_enough = length > _CHEAP_ROW and any(item.wrong(PREFERRED).any() for item in found)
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
