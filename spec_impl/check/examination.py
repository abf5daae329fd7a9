"""The check of one operator in one dtype: it makes the calls, and keeps a result for each clause."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from spec_impl.check.evidence import Witness
from spec_impl.check.inputs import Signature
from spec_impl.check.results import Result
from spec_impl.check.rules import checks
from spec_impl.check.rules.kinds import Check, Monitor
from spec_impl.spec.model import Clause
from spec_impl.targets.calls import Call, Outcome, Trouble
from spec_impl.targets.target import Target

Kind = TypeVar("Kind", bound=Check[object])

_SLIPS = ("NameError", "UnboundLocalError", "AttributeError", "IndexError", "ZeroDivisionError")


class Examination:
    def __init__(self, target: Target, signature: Signature, clauses: Iterable[Clause], seed: int) -> None:
        self.target, self.signature, self.seed = target, signature, seed
        self.clauses = list(clauses)
        self.results = {
            clause: Result(clause.id, signature.operator.name, signature.fmt.name, level=clause.level)
            for clause in self.clauses
        }
        self._monitors = list(self.checks_of(Monitor))

    def rng(self, purpose: str) -> Generator:
        """A stream of its own, so that the inputs do not depend on what else is checked."""
        return np.random.default_rng([self.seed, zlib.crc32(f"{self.signature} {purpose}".encode())])

    def checks_of(self, kind: type[Kind]) -> Iterator[tuple[Clause, Kind]]:
        for clause in self.clauses:
            if isinstance(check := checks().get(clause.check), kind):
                yield clause, check

    def run(self, call: Call) -> Outcome:
        outcome = self.target.run(call)
        for clause, monitor in self._monitors:
            result = self.results[clause]
            result.count(len(outcome.replies))
            for number, reply in enumerate(outcome.replies):
                if not (breach := next(monitor.function(call, reply, self.target.adapter), None)):
                    continue
                result.count(0, 1)
                if result.is_milder_than(result.broken):
                    witness = self.witness(call.pick(number), clause)
                    found = witness.wrong_property(
                        breach.output, breach.got, breach.expected, breach.assertion, breach.before
                    )
                    result.worsen(result.broken, found)
        return outcome

    def witness(self, call: Call, clause: Clause, position: int | None = None, why: str = "") -> Witness:
        return Witness(self.target.adapter, call, why or clause.statements[0], position)

    def probe(self, call: Call) -> Trouble | None:
        """Tries the plainest input. An exception then only says that the target lacks the dtype, form or gradient."""
        trouble = self.target.run(call).trouble
        if trouble and trouble.kind == "error" and not self._is_slip(call, trouble):
            return replace(trouble, kind="refused")
        return trouble

    def _is_slip(self, call: Call, trouble: Trouble) -> bool:
        """The user's code has one way to decline a dtype, so that a mistake in it is not taken for that."""
        adapter = self.target.adapter
        if adapter.impl and call.gradients:  # frameworks say in many ways that a function has no derivative
            return trouble.exception in _SLIPS
        has_scalar = any(item.layout == "scalar" for item in call.operands.values())
        return bool(adapter.impl or adapter.is_scalar) and not has_scalar and trouble.exception != "NotImplementedError"

    def refuse(self, clauses: Iterable[Clause], trouble: Trouble) -> None:
        for clause in clauses:
            self.results[clause].refuse(trouble.headline)
