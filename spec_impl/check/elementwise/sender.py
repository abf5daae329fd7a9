"""Sending an elementwise operator's inputs to the target in every layout, whatever the target does with them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from spec_impl.calls import Call
from spec_impl.check.blame import InputBlame, blame_form, blame_layout, count_layouts, is_news
from spec_impl.check.checker import Checker
from spec_impl.check.elementwise.collected import Run
from spec_impl.check.elementwise.refusals import unless_declared
from spec_impl.check.elementwise.shrink import halves, short_calls, simplest_layout
from spec_impl.check.shrinking import shrink
from spec_impl.formats import Index, Mask
from spec_impl.generate import Arrangement, Case, Form, Layouts, Pool, fitted_case
from spec_impl.oracle import Judge, any_of
from spec_impl.spec.model import RESULT
from spec_impl.targets.replies import Outcome, Trouble

_RISKY_PER_ROW = 12
_FATAL_LAYOUTS = 3  # in a row, after which the rest are given up
_MOST_GROWTH = 2**24  # elements that an assumption may add to the layouts, after which only small ones grow
_SMALL = 2**14


class PoolSender:
    def __init__(self, checker: Checker, pool: Pool, judges: Sequence[Judge]) -> None:
        self.checker, self.pool, self.judges = checker, pool, judges
        self.runs: list[Run] = []
        self._gradients = tuple(judge.output for judge in judges if judge.output != RESULT)
        self._adapter = checker.target.adapter
        self._blame = InputBlame(checker, judges, np.concatenate([[0], *self.basic_inputs]))
        self._refused: set[tuple[str, ...]] = set()  # the extras of calls that are not worth making again
        self._risky = any_of((judge.may_raise for judge in judges), len(pool.inputs))
        # An input that the target must take, and that fills the spare places: the plainest, or else an everyday one.
        simple = np.concatenate([[0], pool.grids[-1].ravel()])
        self._plain = int(simple[judges[0].needs_value[simple].argmax()])
        self._fatal_layouts = self._growth = 0

    @property
    def allowed(self) -> Mask:
        """The inputs that can share a call, since none should stop it."""
        return self._blame.allowed

    @property
    def basic_inputs(self) -> list[Index]:
        """The special values and the everyday ones. Of a complex dtype, the seed chooses all but the plainest."""
        is_real = self.pool.inputs.signature.fmt.parts == 1
        return [self.pool.grids[0].ravel(), self.pool.grids[-1].ravel()] if is_real else [np.array([0])]

    @cached_property
    def layouts(self) -> Layouts:
        rng = self.checker.rng(f"layouts {self._gradients}")
        return Layouts(
            self.pool, [item.covered for item in self._blame.rows], self._gradients, self._adapter.traits, rng
        )

    def probe(self) -> Trouble | None:
        """Tries the plainest input, for each gradient. Returns the trouble if there is nothing to check."""
        requests: list[tuple[str, ...]] = [(name,) for name in self._gradients]
        troubles = {wanted: trouble for wanted in requests or [()] if (trouble := self._probe(wanted))}
        self._gradients = tuple(name for name in self._gradients if (name,) not in troubles)
        return None if self._gradients else next(iter(troubles.values()), None)

    def _probe(self, wanted: tuple[str, ...]) -> Trouble | None:
        case = self.alone(self._plain, wanted)
        trouble = self.checker.probe(case.call)
        if trouble and trouble.is_refusal:
            own = [item.clause for item in self._blame.rows if item.row.output in (wanted or [RESULT])]
            shared = [clause for clause in self.checker.clauses if clause.check and clause.is_about_gradient]
            self.checker.refuse(own, trouble, f"the gradient for {wanted[0]}" if wanted else "")
            self.checker.refuse(shared if wanted else [], trouble)
            return trouble
        if trouble:  # another input tells whether the target fails on this one or on all
            failed, case = case, self.alone(self._unlike_plain(), wanted)
            self.checker.answers_nothing = bool(self.checker.target.run(case.call).trouble)
            self._blame_input(failed, trouble)
            if self.checker.answers_nothing:
                return trouble
            self._plain = int(case.index.flat[0])
        self.checker.run(case.call)
        return None

    def _unlike_plain(self) -> int:
        """The everyday input that has the fewest values in common with the plain one."""
        everyday = self.pool.grids[-1].ravel()
        everyday = everyday[~self._risky[everyday]]
        shared = self.pool.inputs.table(everyday) == self.pool.inputs.table([self._plain])
        return int(everyday[shared.sum(axis=1).argmin()])

    def run(self) -> None:
        rng = self.checker.rng(f"risky {self._gradients}")
        if self._gradients:  # where no derivative exists there is nothing to learn
            self._blame.allowed &= np.any(
                [item.covered for judge in self.judges for item in judge.requirements], axis=0
            )
        count = self.checker.signature.budget.batch(_RISKY_PER_ROW // 2)
        for item in self._blame.rows:
            if len(numbers := np.flatnonzero(item.covered & self._risky)):
                for number in dict.fromkeys([*numbers[:count], *rng.choice(numbers, count)]):
                    self._try_risky(number)
                self._try_risky_in_arrays(int(numbers[0]))
                self._try_risky_together(numbers)
        self._blame.allowed &= ~self._risky
        for arrangement in self.layouts.contiguous():
            self.send(arrangement)
        if not self._adapter.is_scalar:
            for arrangement in self.layouts.others():
                self.send(arrangement)

    def alone(self, number: int, gradients: tuple[str, ...] | None = None) -> Case:
        """A call of one input, for every gradient unless some are named."""
        wanted = self._gradients if gradients is None else gradients
        return self.fitted(Case.plain(self.pool.inputs, np.array([[number]]), wanted))

    def fitted(self, case: Case) -> Case:
        return fitted_case(case, self.checker.target.terms)

    def arranged(self, arrangement: Arrangement) -> Case | None:
        """Returns the case, fitted to the assumptions.

        Every result is kept, so an assumption that only very large arrays meet cannot get every layout.
        """
        if not (case := arrangement(self.allowed)):
            return None
        fitted = self.fitted(case)
        growth = fitted.index.size - case.index.size
        if growth > _SMALL and self._growth > _MOST_GROWTH:
            return case
        self._growth += growth
        return fitted

    def unless_declared(self, case: Case, trouble: Trouble) -> Trouble:
        return unless_declared(self.checker, case, trouble, self._plain)

    def _try_risky(self, number: int) -> None:
        """An input that may raise goes alone, so that the exception is known to be its own."""
        if not self._blame.allowed[number]:
            return
        case = self.alone(number)
        outcome = self.checker.run_risky(case.call)
        if not outcome.trouble:
            self._record(case, outcome)
        elif outcome.trouble.kind == "error":
            size, outputs = case.index.size, case.call.outputs
            zeros = {output: np.zeros((size, fmt.parts), np.int64) for output, (fmt, _) in outputs.items()}
            self.runs.append(Run(case, zeros, raised=True, outcome=outcome))
        elif not outcome.trouble.is_refusal:
            self._blame_input(case, outcome.trouble)

    def _try_risky_in_arrays(self, number: int) -> None:
        """A vector body, or a fast path for a constant, may lack the guard that a single element meets."""
        alone = self.alone(number)
        cases = [alone.filled([number], (64,))]
        if len(alone.forms) > 1 and not self._gradients:
            cases.append(replace(alone.filled([number], (71,)), forms=(*alone.forms[:-1], Form("scalar"))))
        for case in map(self.fitted, cases):
            if self._blame.allowed[number] and not self._adapter.is_scalar:
                outcome = self.checker.target.run(case.call)
                if not outcome.trouble:
                    self._record(case, outcome)
                elif outcome.trouble.kind in ("crash", "timeout"):
                    self._blame_input(case, outcome.trouble)

    def _try_risky_together(self, numbers: Index) -> None:
        """A target that has answered a few of a row's inputs will answer them all, and each may be wrong."""
        has_raised = any(run.raised and np.isin(run.case.index, numbers).any() for run in self.runs)
        if has_raised or not self._blame.allowed[numbers].all() or self.checker.signature.budget.compiles_each_shape:
            return
        case = self.fitted(Case.plain(self.pool.inputs, numbers[None], self._gradients))
        outcome = self.checker.target.run(case.call)
        if not outcome.trouble:
            self._record(case, outcome)
        elif outcome.trouble.is_fatal:
            self._find_cause(case.pick(len(outcome.replies)), outcome.trouble)

    def send(self, arrangement: Arrangement) -> None:
        """Sends the arrangement until it is recorded or given up. An input that stops it is taken out of the pool."""
        while self._fatal_layouts < _FATAL_LAYOUTS and (case := self.arranged(arrangement)):
            if tuple(case.call.extras) in self._refused:
                return
            outcome = self.checker.run(case.call)
            if not (trouble := outcome.trouble):
                self._record(case, outcome)
                if case.index[0].size > 1:  # a tiny call says nothing about the larger ones to come
                    self._fatal_layouts = 0
                return
            failed = case.pick(len(outcome.replies))
            if trouble.is_refusal:
                self._blame_refusal(failed, trouble)
                return
            if not self._find_cause(failed, trouble):
                return

    def _record(self, case: Case, outcome: Outcome) -> None:
        # If a repeated call changes an operand, its second result is that of other inputs.
        if not (case.is_repeated and any(reply.changed.keys() - {"dout"} for reply in outcome.replies)):
            self.runs.append(Run.of(case, outcome))
        count_layouts(self.checker, case.call)

    def _find_cause(self, case: Case, trouble: Trouble) -> bool:
        """Blames the layout or an input for the trouble in a single call. Returns whether it was an input."""

        def run(call: Call) -> Outcome:
            """A refusal says nothing about the cause of a fault."""
            outcome = self.checker.target.run(call)
            return replace(outcome, trouble=None) if outcome.trouble and outcome.trouble.is_refusal else outcome

        shape = case.shape
        if not case.index.size:
            self._blame_layout(case, trouble)
            return False
        plain = case.filled([self._plain], shape)
        if with_plain := run(plain.call).trouble:
            self._blame_call(plain, with_plain)
            return False
        if case.is_constant:
            self._blame_input(case, trouble)
            return True
        # Replies stream back, so one run of many small calls names the input at the cost of one more crash.
        numbers = np.unique(case.index)
        for length in (1, 64):
            each = self.fitted(case.filled(numbers, (1,) * (len(shape) - 1) + (length,)))
            if (outcome := run(each.call)).trouble:
                self._blame_input(each.pick(len(outcome.replies)), outcome.trouble)
                return True
        sent = case.call
        if is_news(self.checker, trouble):
            case, trouble = shrink(case, trouble, partial(self._troubled, trouble), [halves])
        self._blame_layout(case, trouble, sent)
        return False

    def _blame_call(self, plain: Case, trouble: Trouble) -> None:
        """Reports a call that fails even when it is filled with the plainest input."""
        sent = plain.call
        if (extras := tuple(plain.call.extras)) and trouble.kind == "error":
            self._refused.add(extras)
            shorter = (plain.filled([self._plain], tuple(np.minimum(plain.shape, size).tolist())) for size in (1, 64))
            case = next((item for item in map(self.fitted, shorter) if self._troubled(trouble, item)), plain)
            trouble = self.checker.as_refusal(case.call, trouble) or trouble
            blame_form(self.checker, case.call, self.unless_declared(case, trouble), sent)
            return
        if is_news(self.checker, trouble):
            plain, trouble = self.plainest(plain, trouble)
        self._blame_layout(plain, trouble, sent)

    def plainest(self, case: Case, trouble: Trouble) -> tuple[Case, Trouble]:
        """Returns the plainest call with the same kind of trouble, and its own message, which may name a size."""
        search = partial(self._troubled, trouble)
        if trouble.is_fatal:  # each call that fails costs a restart
            return shrink(case, trouble, search, [short_calls])
        return simplest_layout(case, trouble, search)

    def _troubled(self, trouble: Trouble, case: Case) -> tuple[Case, Trouble] | None:
        outcome = self.checker.target.run(case.call)
        is_alike = outcome.trouble and outcome.trouble.kind == trouble.kind
        return (case.pick(len(outcome.replies)), outcome.trouble) if outcome.trouble and is_alike else None

    def _blame_refusal(self, case: Case, trouble: Trouble) -> None:
        if self.unless_declared(case, trouble).is_refusal:
            blame_form(self.checker, case.call, trouble)
        else:
            blame_layout(self.checker, case.call, trouble.undeclared())

    def _blame_layout(self, case: Case, trouble: Trouble, sent: Call | None = None) -> None:
        trouble = self.unless_declared(case, trouble)
        if trouble.is_fatal:
            self._fatal_layouts += 1
        blame_layout(self.checker, case.call, trouble, 0 if case.index.size and case.is_constant else None, sent)

    def _blame_input(self, case: Case, trouble: Trouble) -> None:
        """`case` is one call, filled with one input. Its copies in the pool go with it."""
        number, everything = int(case.index.flat[0]), self.pool.inputs.table()
        self._blame.allowed &= (everything != everything[number]).any(axis=1)
        first = int((everything == everything[number]).all(axis=1).argmax())
        self._blame.blame(first, case.call, self.unless_declared(case, trouble))
