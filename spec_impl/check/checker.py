"""The check of one signature: it makes the calls, and keeps a result for each clause."""

import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
from numpy.random import Generator

from spec_impl.allowances import ALLOWANCES, advice, allowances_in
from spec_impl.budget import Budget
from spec_impl.calls import Call
from spec_impl.check import repeats
from spec_impl.check.fitting import Fitting
from spec_impl.check.ledger import Ledger
from spec_impl.check.reach import is_wider, reach_of
from spec_impl.check.rules import checks
from spec_impl.check.rules.kinds import Answered, Blame, Breach, Check, DeviceMonitor, FormBlame, Monitor
from spec_impl.check.shrinking import Simpler, halves_by_element, plainer, shrink
from spec_impl.check.simpler_arrays import simpler_values, smaller_calls
from spec_impl.check.writer import Writer
from spec_impl.formats import Accepted, Mask
from spec_impl.generate import effort_for
from spec_impl.oracle import Inputs, Judge
from spec_impl.results import BROKEN, TROUBLES, Accuracy, Counterexample, Result, fingerprint
from spec_impl.results.tries import BY_VERDICT, REFUSED, UNSTEADY, WRONG
from spec_impl.spec.model import BY_ELEMENT, SHARED, Clause, Kind
from spec_impl.spec.signature import Signature
from spec_impl.targets.replies import Outcome, Trouble
from spec_impl.targets.target import Target

SomeCheck = TypeVar("SomeCheck", bound=Check[Any])

# How frameworks say that a function has no derivative.
_MOST_SPELLED = 2**12  # elements of a call with trouble. Each try of simpler values may cost a restart.
_NO_DERIVATIVE = re.compile(
    r"require grad|not implemented|gradient defined|stop_gradient|unreachable|must implement", re.I
)
_NEVER_BY_CHANCE = ("NotImplementedError", "TypeError", "AttributeError")
_PARAMETERS = "{name: item.default is item.empty for name, item in inspect.signature(impl).parameters.items()}"


class Checker:
    def __init__(self, target: Target, signature: Signature, clauses: Iterable[Clause], seed: int) -> None:
        target.turn_to(signature.operator.name)
        signature = replace(signature, terms=target.terms)
        effort = effort_for(signature, is_users=bool(target.adapter.impl))
        budget = Budget(effort, target.adapter.compiles_each_shape, target.adapter.is_compiled)
        self.signature = replace(signature, budget=budget)
        self.target, self.seed = target, seed
        self.clauses = list(clauses)
        self.results = {
            clause: Result(
                clause.id,
                signature.operator.name,
                signature.fmt.name,
                level=clause.level,
                fingerprint=fingerprint(clause),
            )
            for clause in self.clauses
        }
        self.ledgers = {clause: Ledger(self.signature, seed) for clause in self.clauses}
        self.allowed = allowances_in(target.terms.allow)
        self.fittings: dict[Clause, Fitting] = defaultdict(partial(Fitting, self.allowed))
        self.troubled: dict[tuple[Clause, str], dict[int, int]] = {}  # for an output, each such input's grade
        self.answers_nothing = False  # whether two plain calls in a row have failed
        self.is_unsteady = False  # whether some failure has not come again
        self.suspect: tuple[Clause, Call] | None = None  # a rule's call that may have damaged the target's memory
        self.variants: set[str] = set()  # those that the result takes. Each gradient chooses its own.
        self.tried_variants: set[str] = set()  # of an array operator, those that covered an answered result
        self.accuracy: list[Accuracy] = []
        self.lacks_dtype = False  # whether the plainest call was refused, so that no feature can be required
        self._refusals: set[str] = set()  # the messages that have come every time
        self._monitors = list(self.checks_of(Monitor))
        if reason := target.adapter.why_devices_are_unseen:
            for clause, monitor in self.checks_of(DeviceMonitor):
                self._monitors.remove((clause, monitor))
                self.results[clause].refuse(reason, "the result's device")

    def rng(self, purpose: str) -> Generator:
        """A stream of its own, so that the inputs do not depend on what else is checked."""
        return np.random.default_rng([self.seed, zlib.crc32(f"{self.signature} {purpose}".encode())])

    def judge(self, inputs: Inputs, output: str) -> Judge:
        return Judge(self.clauses, inputs, output, self.permits, self.allowed)

    def permits(self, variant: str) -> bool:
        """Whether the target may take it. One that its RFC has off by default needs `--allow`."""
        if variant in ALLOWANCES or any(item.is_off_by_default and item.variant == variant for item in self.clauses):
            return variant in self.target.terms.allow
        return self.target.terms.permits(variant)

    def checks_of(self, kind: type[SomeCheck]) -> Iterator[tuple[Clause, SomeCheck]]:
        for clause in self.clauses:
            if isinstance(check := checks().get(clause.check), kind):
                yield clause, check

    def clause_with(self, check: str) -> Clause | None:
        return next((clause for clause in self.clauses if clause.check == check), None)

    @property
    def clauses_on_layouts(self) -> list[Clause]:
        return [clause for clause, _ in self.checks_of(Blame)]

    @property
    def clauses_on_forms(self) -> list[Clause]:
        return [clause for clause, _ in self.checks_of(FormBlame)]

    def run(self, call: Call) -> Outcome:
        """Runs a call, and lets the shared clauses watch it.

        One with a destination has a clause of its own for that.
        """
        outcome = self.target.run(call)
        if not call.destination:
            for clause, monitor in self._monitors:
                self.results[clause].count(len(outcome.replies))
                self.watch(clause, monitor.function, outcome)
        return outcome

    def run_risky(self, call: Call) -> Outcome:
        """Runs a call that may raise.

        If it does, it is made again, since an exception by chance would look like a variant.
        """
        outcome = self.run(call)
        return self.run(call) if outcome.trouble and outcome.trouble.kind == "error" else outcome

    def rerun(self, call: Call) -> Outcome:
        """Runs a call that is like a failing one, and may be shown in its place."""
        return repeats.usual_outcome(self.target, call) if self.is_unsteady else self.target.run(call)

    def unsteady_values(
        self, failing: Sequence[tuple[Outcome, Mask]], output: str, is_first: bool = True
    ) -> list[Mask]:
        """Returns which wrong values may change when their calls are made again.

        A clause's first failures are made again the most.
        """
        found = repeats.unsteady_values(self.target, failing, output, is_first or self.is_unsteady)
        self.is_unsteady |= any(item.any() for item in found)
        return found

    def confirmed(
        self, example: Counterexample, call: Call, fails: Callable[[], bool], output: str = ""
    ) -> Counterexample:
        """The example as it is if its failure comes every time, and otherwise one that says how often it does."""
        if how_often := repeats.how_often(fails, repeats.confirmations(call)):
            example = repeats.without_cause(example, how_often)
        # Memory that was never written may be wrong every time here, and right in a new process.
        if how_often or (self.is_unsteady and output and not call.dirty_heap):
            return repeats.in_a_loop(self.target.adapter, example, call, output)
        return example

    def confirmed_value(
        self, example: Counterexample, call: Call, output: str, element: int, expected: Accepted
    ) -> Counterexample:
        def fails() -> bool:
            got = self.target.run(call).ranks(output)
            return got is not None and not expected.holds(got.reshape(-1, got.shape[-1])[[element]])[0]

        return self.confirmed(example, call, fails, output)

    def report_trouble(
        self,
        clause: Clause,
        sent: Call,
        trouble: Trouble,
        writer: Writer,
        expected: Accepted | None = None,
        may_raise: bool = False,
        how_often: str = "",
    ) -> int:
        """Counts an exception, a crash or a hang in `sent` against the clause, and returns its grade.

        `writer` has the single call that is shown. That is made again, unless `how_often` already says how it went.
        """
        result, ledger = self.results[clause], self.ledgers[clause]
        how_often = how_often or self._how_often(writer.call, trouble, is_first=result.is_milder_than(trouble.kind))
        self.is_unsteady |= bool(how_often)
        is_steady = not (how_often or (trouble.is_fatal and self.is_unsteady))
        grade = BY_VERDICT[trouble.kind] if is_steady else UNSTEADY
        ledger.note_call(sent, grade, trouble.headline, {trouble.kind: is_steady})
        result.count(1, 1)
        shown = result.counterexample if result.verdict == trouble.kind else None
        if result.is_milder_than(trouble.kind) or (is_steady and shown and shown.repeats):
            if is_steady and expected is None and writer.position is None:
                writer = self.writer(self._with_simple_values(writer.call, trouble), clause, why=writer.why)
            example = writer.trouble(trouble, expected, may_raise)
            if how_often:
                example = repeats.in_a_loop(self.target.adapter, repeats.without_cause(example, how_often))
            result.worsen(trouble.kind)
            result.counterexample = example
        return grade

    def _with_simple_values(self, call: Call, trouble: Trouble) -> Call:
        """Returns a call that has the same trouble. Random values of a large one would fill megabytes of its script."""

        def still_fails(other: Call) -> tuple[Call, None] | None:
            again = self.target.run(other).trouble
            return (other, None) if again and again.headline == trouble.headline else None

        if call.size <= _MOST_SPELLED:
            return call
        return shrink(call, None, still_fails, [partial(simpler_values, self.signature)])[0]

    def _how_often(self, call: Call, trouble: Trouble, is_first: bool) -> str:
        def fails() -> bool:
            again = self.target.run(call).trouble
            return again is not None and again.is_fatal == trouble.is_fatal

        if trouble.is_fatal:  # each costs a restart, so only a clause's first is tried again
            return repeats.how_often(fails, 1) if is_first and not self.answers_nothing else ""
        return repeats.how_often(fails, repeats.confirmations(call) if is_first or self.is_unsteady else 2)

    def distrust_chance(self) -> None:
        """If a call that was answered can fail too, the calls that have failed are not the cause."""
        troubled = {clause: item for clause, item in self.results.items() if item.verdict in TROUBLES}
        if not troubled:
            return
        controls = list(self.target.controls.values())
        verdicts = {name for call in controls for name in repeats.verdicts_by_chance(self.target, call)}
        for clause, result in troubled.items():
            self.ledgers[clause].distrust(verdicts)
            if result.verdict in verdicts and (example := result.counterexample) and not example.repeats:
                example = repeats.without_cause(example, "a call that had been answered failed when it was made again")
                result.counterexample = repeats.in_a_loop(self.target.adapter, example)

    def report_breach(
        self, clause: Clause, call: Call, breach: Breach, why: str = "", fails: Callable[[], bool] | None = None
    ) -> None:
        if (result := self.results[clause]).would_show(result.broken, reach_of(call)):
            writer = self.writer(call, clause, why=why)
            example = writer.wrong_property(breach.output, breach.got, breach.expected, breach.assertion, breach.before)
            result.worsen(result.broken, self.confirmed(example, call, fails) if fails else example)

    def watch(self, clause: Clause, monitor: Callable[[Answered], Iterator[Breach]], outcome: Outcome) -> None:
        """Counts each breach against the clause, and shows the first in the plainest call that has one."""

        def breach_in(outcome: Outcome, number: int = 0) -> Breach | None:
            if not outcome.replies:
                return None
            answered = Answered(self.signature, outcome.call, number, outcome.replies[number], self.target.adapter)
            for breach in monitor(answered):
                if not (breach.variant and self.permits(breach.variant)):
                    return breach
                result.variants = sorted({*result.variants, breach.variant})
                result.worsen("variant")
            return None

        def breach_of(call: Call) -> tuple[Call, Breach] | None:
            breach = None if is_wider(reach, reach_of(call)) else breach_in(self.target.run(call))
            return (call, breach) if breach else None

        def clear_breach_of(call: Call) -> tuple[Call, Breach] | None:
            return found if (found := breach_of(call)) and found[1].is_clear else None

        result, ledger = self.results[clause], self.ledgers[clause]
        breaches = {number: found for number in range(len(outcome.replies)) if (found := breach_in(outcome, number))}
        if not breaches:
            if outcome.replies:
                ledger.note_call(outcome.call)
            return
        number, breach = next(iter(breaches.items()))
        result.count(0, len(breaches))
        ledger.note_call(outcome.call, WRONG, breach.got, {"fail": len(breaches) / len(outcome.replies)})
        call = outcome.call.pick(number)
        reach = reach_of(call)
        if result.would_show(result.broken, reach):
            smaller = self._smaller_for(outcome)
            if smaller and not self.target.adapter.is_compiled:  # each new call would take seconds
                call, breach = shrink(call, breach, clear_breach_of, [plainer, smaller, plainer])
            self.report_breach(clause, call, breach, fails=(lambda: bool(breach_of(call))) if smaller else None)

    def _smaller_for(self, outcome: Outcome) -> Simpler | None:
        """Returns how to make the call smaller, if that is safe.

        A product of the wrong shape may have been written past its result.
        """
        if self.signature.operator.kind in BY_ELEMENT:
            return halves_by_element
        is_harmful = self.signature.operator.kind is Kind.CONTRACTION and outcome.has_wrong_shape
        return partial(smaller_calls, self.signature) if outcome.call.frame and not is_harmful else None

    def writer(self, call: Call, clause: Clause, position: int | None = None, why: str = "") -> Writer:
        self.target.turn_to(call.operator)
        return Writer(self.target.adapter, call, why or clause.statements[0], position)

    def probe(self, call: Call) -> Trouble | None:
        """Tries the plainest input. An exception then only says that the target lacks the dtype, form or gradient."""
        return self.as_refusal(call, self.target.run(call).trouble)

    def as_refusal(self, call: Call, trouble: Trouble | None) -> Trouble | None:
        """The trouble in a call on the plainest input, as a refusal if it is one."""
        if not trouble or trouble.kind != "error" or self._is_required(call) or self._is_mistake(call, trouble):
            return trouble
        return replace(trouble, kind="refused") if self._always_raises(call, trouble) else trouble

    def _always_raises(self, call: Call, trouble: Trouble) -> bool:
        """No refusal comes by chance. A compiler would take seconds for each try, so it gets one."""
        if trouble.message not in self._refusals:
            is_once = trouble.exception in _NEVER_BY_CHANCE or self.target.adapter.compiles_each_shape
            if not all(self.target.run(call).trouble for _ in range(1 if is_once else repeats.confirmations(call))):
                return False
            self._refusals.add(trouble.message)
        return True

    def _is_required(self, call: Call) -> bool:
        if example := self.signature.operator.example:  # which asks for a gradient only by its own tensors
            is_asked = call.through == 0 and not set(example.tracked) <= set(example.state)
            return is_asked or not (call.gradients or call.tracked)
        return self.target.terms.requires(call.features) and not call.absent and not self.lacks_dtype

    def _is_mistake(self, call: Call, trouble: Trouble) -> bool:
        """The user's code has one way to decline, so that a mistake in it is not taken for that."""
        adapter = self.target.adapter
        if not adapter.is_users or trouble.exception == "NotImplementedError":
            return False
        if (call.gradients or call.tracked) and not trouble.is_from_user and _NO_DERIVATIVE.search(trouble.message):
            return False
        return not adapter.impl or self._is_offered(call)

    def _is_offered(self, call: Call) -> bool:
        """Whether the user's function has the call's optional keywords, and defaults for what it leaves out."""
        operator = self.signature.operator
        optional = {"dtype", *(name for name, item in operator.parameters.items() if item.is_optional)}
        keywords = (optional & call.keywords.keys()) | ({"out"} if call.destination else set())
        absent = [position for position, item in enumerate(call.operands.values()) if item.passed == "absent"]
        given = [name for name in operator.optional if call.operands[name].passed != "absent"]
        if call.by_name:
            keywords, absent = keywords | set(given), []
        elif operator.kind is Kind.ARRAY and given and operator.operands.index(given[-1]) >= self._positions:
            return False
        omitted = [name for name in ("axis", "axes") if name in operator.driven and name not in call.keywords]
        if not (keywords or absent or omitted):
            return True
        is_required = self._parameters
        required = [position for position, name in enumerate(is_required) if is_required[name]]
        lacks_default = any(position in required or position >= len(is_required) for position in absent)
        return keywords <= is_required.keys() and not lacks_default and not any(map(is_required.get, omitted))

    @property
    def _positions(self) -> int:
        """How many operands the user's function has room for."""
        return len(self._parameters.keys() - self.signature.operator.parameters.keys())

    @cached_property
    def _parameters(self) -> dict[str, bool]:
        """Whether each parameter of the user's function is required. A built-in function may not tell."""
        answer = self.target.evaluate("import inspect", _PARAMETERS)
        return {} if isinstance(answer, Trouble) else dict(answer)

    def refuse(self, clauses: Iterable[Clause], trouble: Trouble, feature: str = "", call: Call | None = None) -> None:
        """Records a refusal for these clauses. Without a `call`, it is the plainest input that was refused."""
        name = trouble.feature or feature
        for clause in clauses:
            self.results[clause].refuse(trouble.headline, name)
            ledger = self.ledgers[clause]
            if call and not trouble.is_left_out:
                ledger.note_call(call, REFUSED, shares={name: 1})
            elif not call:
                ledger.basic.add(name)

    def finished(self, clauses: Iterable[Clause]) -> list[Result]:
        """These clauses' results. Merging them with another signature's would hide which one each verdict is for."""
        results, variation = {clause: self.results[clause] for clause in clauses}, self.signature.variation
        was_judged = any(result.checked for result in self.results.values())
        for clause, result in results.items():
            if result.verdict in ("fail", "warn") and result.counterexample and (names := self.fittings[clause].best()):
                result.counterexample = replace(result.counterexample, fits=advice(names, self.target.adapter.name))
            if variation and result.verdict in BROKEN:
                result.variations = {variation: result.verdict}
            # A shared clause that cannot be checked, as in compiled mode, does not mean the variation was left out.
            is_left_out = result.verdict == "unsupported" and not (was_judged and clause.operator == SHARED)
            if variation and is_left_out and not result.refused:
                result.refused = {variation: result.reason}
                self.ledgers[clause].basic.add(variation)
        return [self.ledgers[clause].close(result) for clause, result in results.items()]
