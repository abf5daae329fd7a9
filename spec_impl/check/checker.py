"""The check of one signature: it makes the calls, and keeps a result for each clause."""

import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
from numpy.random import Generator

from spec_impl.calls import Call
from spec_impl.check.rules import checks
from spec_impl.check.rules.kinds import Answered, Breach, Check, DeviceMonitor, Monitor
from spec_impl.check.simpler_calls import halves_by_element, shrunk
from spec_impl.check.smaller_shapes import smaller_calls
from spec_impl.check.writer import Writer
from spec_impl.oracle import Inputs, Judge
from spec_impl.results import BROKEN, Accuracy, Result
from spec_impl.spec.model import BY_ELEMENT, SHARED, Clause, Kind
from spec_impl.spec.signature import Signature
from spec_impl.targets.replies import Outcome, Trouble
from spec_impl.targets.target import Target

SomeCheck = TypeVar("SomeCheck", bound=Check[Any])

# How frameworks say that a function has no derivative.
_NO_DERIVATIVE = re.compile(
    r"require grad|not implemented|gradient defined|stop_gradient|unreachable|must implement", re.I
)
_PARAMETERS = "{name: item.default is item.empty for name, item in inspect.signature(impl).parameters.items()}"


class Checker:
    def __init__(self, target: Target, signature: Signature, clauses: Iterable[Clause], seed: int) -> None:
        target.turn_to(signature.operator.name)
        # The user's own functions are few, which leaves time for everything.
        self.signature = replace(signature, is_thorough=bool(target.adapter.impl), ulp_limit=target.terms.ulp)
        self.target, self.seed = target, seed
        self.clauses = list(clauses)
        self.results = {
            clause: Result(clause.id, signature.operator.name, signature.fmt.name, level=clause.level)
            for clause in self.clauses
        }
        self.suspect: tuple[Clause, Call] | None = None  # a rule's call that may have damaged the target's memory
        self.variants: set[str] = set()  # those that the result takes. Each gradient chooses its own.
        self.accuracy: list[Accuracy] = []
        self.lacks_dtype = False  # whether the plainest call was refused, so that no feature can be required
        self._monitors = list(self.checks_of(Monitor))
        for unseen in self.checks_of(DeviceMonitor) if (reason := target.adapter.why_devices_are_unseen) else ():
            self._monitors.remove(unseen)
            self.results[unseen[0]].refuse(reason, "the result's device")

    def rng(self, purpose: str) -> Generator:
        """A stream of its own, so that the inputs do not depend on what else is checked."""
        return np.random.default_rng([self.seed, zlib.crc32(f"{self.signature} {purpose}".encode())])

    def judge(self, inputs: Inputs, output: str) -> Judge:
        return Judge(self.clauses, inputs, output, self.target.terms.permits)

    def checks_of(self, kind: type[SomeCheck]) -> Iterator[tuple[Clause, SomeCheck]]:
        for clause in self.clauses:
            if isinstance(check := checks().get(clause.check), kind):
                yield clause, check

    def run(self, call: Call) -> Outcome:
        """The shared clauses watch the call. One that is told where to write has a clause of its own to do that."""
        outcome = self.target.run(call)
        for clause, monitor in self._monitors if not call.destination else ():
            self.results[clause].count(len(outcome.replies))
            self.watch(clause, monitor.function, outcome)
        return outcome

    def report_breach(self, clause: Clause, call: Call, breach: Breach, why: str = "") -> None:
        if (result := self.results[clause]).is_milder_than(result.broken):
            writer = self.writer(call, clause, why=why)
            example = writer.wrong_property(breach.output, breach.got, breach.expected, breach.assertion, breach.before)
            result.worsen(result.broken, example)

    def watch(self, clause: Clause, monitor: Callable[[Answered], Iterator[Breach]], outcome: Outcome) -> None:
        """Counts each breach against the clause, and shows the first in the plainest call that has one."""

        def breach_in(outcome: Outcome, number: int = 0) -> Breach | None:
            if not outcome.replies:
                return None
            answered = Answered(self.signature, outcome.call, number, outcome.replies[number], self.target.adapter)
            return next(monitor(answered), None)

        result = self.results[clause]
        for number in range(len(outcome.replies)):
            if not (breach := breach_in(outcome, number)):
                continue
            result.count(0, 1)
            if result.is_milder_than(result.broken):
                call = outcome.call.pick(number)
                # Such a call may have damaged the target's memory, and a compiler takes seconds for each new one.
                if (smaller := self._smaller_for(outcome)) and not self.target.adapter.is_compiled:
                    call, breach = shrunk(call, breach, lambda other: breach_in(self.target.run(other)), smaller)
                self.report_breach(clause, call, breach)

    def _smaller_for(self, outcome: Outcome) -> Callable[[Call], Iterable[Call]] | None:
        """A product of the wrong shape may have been written past its result, so no more such calls are made."""
        kind = self.signature.operator.kind
        if kind in BY_ELEMENT:
            return halves_by_element
        if kind is Kind.ROW or (kind is Kind.CONTRACTION and not outcome.has_wrong_shape):
            return partial(smaller_calls, self.signature)
        return None

    def writer(self, call: Call, clause: Clause, position: int | None = None, why: str = "") -> Writer:
        return Writer(self.target.adapter, call, why or clause.statements[0], position)

    def probe(self, call: Call) -> Trouble | None:
        """Tries the plainest input. An exception then only says that the target lacks the dtype, form or gradient."""
        return self.as_refusal(call, self.target.run(call).trouble)

    def as_refusal(self, call: Call, trouble: Trouble | None) -> Trouble | None:
        """The trouble in a call on the plainest input, as a refusal if it is one."""
        if trouble and trouble.kind == "error" and not (self._is_required(call) or self._is_mistake(call, trouble)):
            return replace(trouble, kind="refused")
        return trouble

    def _is_required(self, call: Call) -> bool:
        is_whole = all(item.passed != "absent" for item in call.operands.values())
        return self.target.terms.requires(call.features) and is_whole and not self.lacks_dtype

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
        omitted = [name for name in ("axis", "axes") if name in operator.driven and name not in call.keywords]
        if not (keywords or absent or omitted):
            return True
        is_required = self._parameters
        required = [position for position, name in enumerate(is_required) if is_required[name]]
        lacks_default = any(position in required or position >= len(is_required) for position in absent)
        return keywords <= is_required.keys() and not lacks_default and not any(map(is_required.get, omitted))

    @cached_property
    def _parameters(self) -> dict[str, bool]:
        """Whether each parameter of the user's function is required. A built-in function may not tell."""
        answer = self.target.evaluate("import inspect", _PARAMETERS)
        return {} if isinstance(answer, Trouble) else dict(answer)

    def refuse(self, clauses: Iterable[Clause], trouble: Trouble, feature: str = "") -> None:
        for clause in clauses:
            self.results[clause].refuse(trouble.headline, trouble.feature or feature)

    def finished(self, clauses: Iterable[Clause]) -> list[Result]:
        """These clauses' results. Merging them with another signature's would hide which one each verdict is for."""
        results, variation = [self.results[clause] for clause in clauses], self.signature.variation
        was_judged = any(result.checked for result in self.results.values())
        for result in results if variation else ():
            if result.verdict in BROKEN:
                result.variations = {variation: result.verdict}
            # A shared clause that cannot be checked, as in compiled mode, does not mean the variation was left out.
            elif result.verdict == "unsupported" and not (was_judged and result.clause.startswith(f"{SHARED}.")):
                result.refused = result.refused or {variation: result.reason}
        return results
