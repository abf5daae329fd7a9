"""The check of one signature: it makes the calls, and keeps a result for each clause."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.random import Generator

from spec_impl.calls import Call
from spec_impl.check.rules import checks
from spec_impl.check.rules.kinds import Breach, Check, Monitor
from spec_impl.check.writer import Writer
from spec_impl.results import FAULTS, Result
from spec_impl.spec.model import Clause
from spec_impl.spec.signature import Signature
from spec_impl.targets.replies import Outcome, Trouble
from spec_impl.targets.target import Target

SomeCheck = TypeVar("SomeCheck", bound=Check[Any])

# The exceptions that a mistake in the user's code raises, and that no framework uses to refuse something.
_MISTAKES = ("NameError", "UnboundLocalError", "AttributeError", "IndexError", "ZeroDivisionError")


class Checker:
    def __init__(self, target: Target, signature: Signature, clauses: Iterable[Clause], seed: int) -> None:
        self.target, self.signature, self.seed = target, signature, seed
        self.clauses = list(clauses)
        self.results = {
            clause: Result(clause.id, signature.operator.name, signature.fmt.name, level=clause.level)
            for clause in self.clauses
        }
        self.suspect: tuple[Clause, Call] | None = None  # a rule's call that may have damaged the target's memory
        self.variants: set[str] = set()  # those that the result takes. Each gradient chooses its own.
        self._monitors = list(self.checks_of(Monitor))

    def rng(self, purpose: str) -> Generator:
        """A stream of its own, so that the inputs do not depend on what else is checked."""
        return np.random.default_rng([self.seed, zlib.crc32(f"{self.signature} {purpose}".encode())])

    def checks_of(self, kind: type[SomeCheck]) -> Iterator[tuple[Clause, SomeCheck]]:
        for clause in self.clauses:
            if isinstance(check := checks().get(clause.check), kind):
                yield clause, check

    def run(self, call: Call) -> Outcome:
        outcome = self.target.run(call)
        for clause, monitor in self._monitors:
            result = self.results[clause]
            result.count(len(outcome.replies))
            for number, reply in enumerate(outcome.replies):
                if breach := next(monitor.function(call, reply, self.target.adapter), None):
                    result.count(0, 1)
                    self.report_breach(clause, call.pick(number), breach)
        return outcome

    def report_breach(self, clause: Clause, call: Call, breach: Breach, why: str = "") -> None:
        if (result := self.results[clause]).is_milder_than(result.broken):
            writer = self.writer(call, clause, why=why)
            result.worsen(
                result.broken,
                writer.wrong_property(breach.output, breach.got, breach.expected, breach.assertion, breach.before),
            )

    def writer(self, call: Call, clause: Clause, position: int | None = None, why: str = "") -> Writer:
        return Writer(self.target.adapter, call, why or clause.statements[0], position)

    def probe(self, call: Call) -> Trouble | None:
        """Tries the plainest input. An exception then only says that the target lacks the dtype, form or gradient."""
        trouble = self.target.run(call).trouble
        if trouble and trouble.kind == "error" and not self._is_mistake(call, trouble):
            return replace(trouble, kind="refused")
        return trouble

    def _is_mistake(self, call: Call, trouble: Trouble) -> bool:
        """The user's code has one way to decline a dtype, so that a mistake in it is not taken for that."""
        adapter = self.target.adapter
        # Frameworks say in many ways that a function has no derivative, and a function may lack an optional keyword.
        optional = {"dtype", *(name for name, item in self.signature.operator.parameters.items() if item.is_optional)}
        if adapter.impl and (call.gradients or optional & call.keywords.keys()):
            return trouble.exception in _MISTAKES
        has_scalar = any(item.layout == "scalar" for item in call.operands.values())
        return bool(adapter.impl or adapter.is_scalar) and not has_scalar and trouble.exception != "NotImplementedError"

    def refuse(self, clauses: Iterable[Clause], trouble: Trouble) -> None:
        for clause in clauses:
            self.results[clause].refuse(trouble.headline)

    def finished(self, clauses: Iterable[Clause]) -> list[Result]:
        """These clauses' results. Merging them with another signature's would hide which one each verdict is for."""
        results, variation = [self.results[clause] for clause in clauses], self.signature.variation
        for result in results if variation else ():
            if result.verdict in (*FAULTS, "warn"):
                result.variations = {variation: result.verdict}
            elif result.verdict == "unsupported" and not self.signature.to:
                result.refused = {variation: result.reason}
        return results
