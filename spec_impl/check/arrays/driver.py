"""Sending an array operator its calls, and showing each reply to the judges that it has."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from spec_impl.calls import Call
from spec_impl.check.arrays.bias import watch_bias
from spec_impl.check.arrays.formulas import FormulaFinding, FormulaJudge
from spec_impl.check.arrays.tables import RowPool, by_tables, search_by_tables
from spec_impl.check.blame import count_layouts
from spec_impl.check.checker import Checker
from spec_impl.check.findings import Findings, Search
from spec_impl.check.rule_findings import judge_by_rule
from spec_impl.check.rules.contractions import deciding_check, judged_product
from spec_impl.check.rules.kinds import ByFormula, FormBlame, RuleCall
from spec_impl.check.sender import Blamed, Sender
from spec_impl.check.simpler_arrays import simpler_values, smaller_calls
from spec_impl.formats import Accepted
from spec_impl.generate import RealCall, RealCalls, call_with_rows, some_of
from spec_impl.oracle import (
    PREFERRED,
    CallRows,
    Estimate,
    can_judge,
    expected_of_contraction,
    has_formula,
    row_call,
)
from spec_impl.spec.model import RESULT, Clause, Kind
from spec_impl.targets.replies import Outcome, Trouble

_MOST_FATAL = 6
_EXACT_COST = 200  # of an element that the reference judges, beside one that machine arithmetic does
_MOST_ASKED = 4  # rows that broke one derived bound, and that the tables then judge too
_MAY_NOT_WIDEN = ("int32", "uint16", "uint32", "uint64")


def check_values(checker: Checker, outputs: list[str]) -> Trouble | None:
    """`outputs` are the result alone, or the gradients. Gives the trouble, if it leaves nothing to check."""
    gradients = [] if outputs == [RESULT] else outputs
    if not gradients and checker.signature.operator.outputs:
        return _Driver(checker, gradients).check()
    # A gradient is asked of each output in turn.
    names = checker.signature.operator.outputs or (RESULT,)
    drivers = {name: _Driver(checker, gradients, through) for through, name in enumerate(names)}
    troubles = {name: driver.check() for name, driver in drivers.items() if not gradients or driver.has_gradients}
    if all(troubles.values()):
        return next(iter(troubles.values()), None)
    for name, trouble in troubles.items():
        if trouble and (clause := checker.clause_with("formula_gradient")):
            checker.refuse([clause], trouble, f"gradients through {name}")
    return None


class _Driver:
    def __init__(self, checker: Checker, gradients: Sequence[str], through: int = 0) -> None:
        self._checker, self._signature, self._kind = checker, checker.signature, checker.signature.operator.kind
        self._gradients, self._through = list(gradients), through
        self._sender, self._findings = Sender(checker, _MOST_FATAL), Findings(checker)
        self._formula = FormulaJudge(checker) if has_formula(self._signature) else None
        self._asked: Counter[tuple[Clause, str]] = Counter()
        self._unjudged: dict[str, list[float]] = {}  # for each output: the share of it, in each ordinary call
        self._real = self._real_calls()
        self._probe_for = cache(self._plainest)

    def _real_calls(self) -> RealCalls:
        rng = self._checker.rng(f"real calls {self._gradients} {self._through}")
        return RealCalls(self._signature, self._gradients, rng, self._is_judged, self._row_cost, self._through)

    @property
    def has_gradients(self) -> bool:
        """An output may be of integers, or not depend on the operands smoothly."""
        call = self._plainest(tuple(self._gradients))
        return call is not None and (self._kind is not Kind.ARRAY or bool(self._expected(call)))

    def check(self) -> Trouble | None:
        if trouble := self._probe():
            return trouble
        if self._kind is Kind.ROW:
            for output in self._gradients or [RESULT]:
                RowPool(self._checker, output, self._send, self._findings).check()
        elif self._kind is Kind.ARRAY:  # the others have clauses of their own about layouts
            for number, layout in enumerate(self._real.layouts.for_values(has_dout=bool(self._gradients))):
                self._check_call(self._real.in_layout(layout, some_of(self._gradients, number)))

        fatal: set[str] = set()  # the classes of size that have cost a restart
        for item in self._real.chosen():
            if item.size_class not in fatal:
                outcome = self._check_call(self._real.call(item), item)
                if outcome and outcome.trouble and outcome.trouble.is_fatal:
                    fatal.add(item.size_class)
        self._require_narrow_bounds()
        return None

    def _probe(self) -> Trouble | None:
        """Tries the plainest call, for each gradient. One that is refused is not asked for again."""
        checker, troubles = self._checker, {}
        for output in self._gradients or [RESULT]:
            if trouble := self._refusal(() if output == RESULT else (output,)):
                troubles[output] = trouble
        if len(troubles) == max(len(self._gradients), 1):
            return next(iter(troubles.values()))
        for output, trouble in troubles.items():  # a clause may be about several gradients
            own = [clause for clause in checker.clauses if any(row.output == output for row in clause.rows)]
            if self._depends_on(output):
                clauses = own or filter(None, [checker.clause_with("formula_gradient")])
                checker.refuse(clauses, trouble, f"the gradient for {output}")
            self._gradients.remove(output)
        if troubles:
            self._real = self._real_calls()
        return None

    def _depends_on(self, operand: str) -> bool:
        """One of several outputs may not, and a framework then has no gradient to give."""
        call = self._plainest((operand,)) if self._signature.operator.outputs else None
        expected = self._expected(call).get(operand) if call else None
        return not isinstance(expected, Estimate) or bool(expected.value.any())

    def _refusal(self, gradients: tuple[str, ...]) -> Trouble | None:
        checker, signature, operator = self._checker, self._signature, self._signature.operator
        if not (call := self._plainest(gradients)):
            return None
        trouble = checker.probe(call)
        if trouble and trouble.is_refusal and self._kind is Kind.ROW:  # it may take only single rows
            single = self._real.in_layout(self._real.layouts.arrangements.plain(-1), gradients)
            trouble = trouble if not single or checker.probe(single) else None
        # The default integer may be int32, or have no unsigned twin. A target that can be asked for 64 bits has them.
        if (
            not trouble
            and operator.result == "widened"
            and "dtype" in operator.driven
            and signature.fmt.name in _MAY_NOT_WIDEN
        ):
            trouble = checker.probe(
                row_call(signature, call.operands, {**call.keywords, "dtype": signature.result.name})
            )
        return trouble if trouble and trouble.is_refusal else None

    def _plainest(
        self, gradients: tuple[str, ...], absent: tuple[str, ...] = (), tracked: tuple[str, ...] = ()
    ) -> Call | None:
        return self._real.in_layout(replace(self._real.layouts.smallest, absent=absent, tracked=tracked), gradients)

    def _send(self, call: Call, blamed: Blamed | None = None) -> Outcome:
        checker = self._checker
        if self._sender.has_given_up:
            return Outcome(call, [], Trouble("refused", "too many calls were fatal"))
        call, clause = call.limited_to(checker.target.adapter.traits), self._owner(call)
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

    def _check_call(self, call: Call | None, real: RealCall | None = None) -> Outcome | None:
        if call is None or (self._kind is Kind.ARRAY and not self._expected(call)):
            return None
        checker, outcome = self._checker, self._send(call)
        if outcome.trouble:
            return outcome
        if self._formula:
            self._judge_by_formula(self._formula, outcome, is_ordinary=bool(real and real.is_ordinary))
        elif self._kind is Kind.ROW:
            self._findings.add(by_tables(checker, outcome), search_by_tables(checker))
        elif clause := checker.clause_with(deciding_check(self._signature, call)):
            self._findings.add(*judge_by_rule(checker, clause, judged_product(self._signature, outcome.call), outcome))
        self._findings.settle()
        if real and real.is_ordinary and self._signature.terms.ulp is None:
            watch_bias(checker, outcome, self._expected)
        return outcome

    def _judge_by_formula(self, formula: FormulaJudge, outcome: Outcome, is_ordinary: bool) -> None:
        signature, found = self._signature, list(formula.findings(outcome, is_for_counts=True))
        if self._kind is Kind.ROW:
            for item in found:
                self._ask_tables(formula, item)
        if self._kind is Kind.ROW and signature.terms.ulp is not None:
            clauses = [clause for clause, _ in self._checker.checks_of(ByFormula)]
            for clause in clauses:
                self._checker.results[clause].refuse("--ulp takes the place of the derived bounds")
            return
        self._findings.add(
            found, Search(formula.findings, partial(smaller_calls, signature), partial(simpler_values, signature))
        )
        for item in found:
            if is_ordinary and item.clause.check != "formula_finite":
                self._unjudged.setdefault(item.output, []).append(item.unjudged / len(item.got))

    def _ask_tables(self, formula: FormulaJudge, finding: FormulaFinding) -> None:
        """Sends a row that broke its bound alone, so that a fault of its values shows under a table's clause."""
        checker, output, call = self._checker, finding.output, finding.outcome.call
        key = finding.clause, output
        if self._asked[key] >= _MOST_ASKED or not (
            block := formula.doubtful_row(finding.outcome, output, finding.outside)
        ):
            return
        if can_judge(self._signature, output, next(iter(block.values())).shape[1]):
            alone = call_with_rows(self._signature, block, [output] if call.gradients else [])
            outcome = checker.target.run(replace(alone, tracked=call.tracked, is_drawn=True))
            found = [] if outcome.trouble else list(by_tables(checker, outcome))
            self._findings.add(found, search_by_tables(checker))
            self._asked[key] += _MOST_ASKED if any(item.wrong(PREFERRED).any() for item in found) else 1

    def _require_narrow_bounds(self) -> None:
        """A check that could judge little must not look like a pass."""
        clause = self._checker.clause_with("formula_gradient" if self._gradients else "formula_value")
        for output, shares in self._unjudged.items():
            # A row operator's tables may leave its long rows open, as they do for a product.
            share = min(shares) if self._kind is Kind.ROW else sum(shares) / len(shares)
            if clause and share > 0.5:
                what = f"the gradient for {output}" if self._gradients else output.partition(".")[2] or "the result"
                self._checker.results[clause].too_wide = f"{share:.0%} of {what}, on ordinary inputs"

    def _expected(self, call: Call) -> Mapping[str, Accepted | Estimate]:
        if self._formula:
            return self._formula.expected(call)
        return expected_of_contraction(self._signature, call, False) if self._kind is Kind.CONTRACTION else {}

    def _is_judged(self, call: Call) -> bool:
        if self._formula:
            return self._formula.is_judged(call)
        if self._kind is Kind.ROW:
            return all(CallRows(self._signature, call, output).needs_values().all() for output in call.outputs)
        return deciding_check(self._signature, replace(call, gradients=())) != "non_finite_contraction"

    def _row_cost(self, length: int) -> int | None:
        outputs = self._gradients or [RESULT]
        if self._formula:
            return 1
        return _EXACT_COST * len(outputs) if all(can_judge(self._signature, each, length) for each in outputs) else None
