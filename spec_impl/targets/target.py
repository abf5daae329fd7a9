"""A build under test. It keeps one worker alive, and starts another after a crash."""

import sys
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import psutil

from spec_impl.calls import Call, Operand
from spec_impl.errors import UsageError
from spec_impl.targets import source, start_up
from spec_impl.targets.adapter import FullAdapter
from spec_impl.targets.frameworks.torch import Torch
from spec_impl.targets.launch import START_SECONDS, Launched
from spec_impl.targets.libraries import Library, UserFunction
from spec_impl.targets.patience import Patience
from spec_impl.targets.process import Process
from spec_impl.targets.replies import Outcome, Output, Reply, Trouble, one_line
from spec_impl.terms import DEFAULT_TERMS, LAYOUT_FEATURES, Terms

_TIMEOUTS = {"eager": 20.0, "compiled": 300.0}  # seconds for one call
_MOST_GROWTH = 300 << 20  # bytes
LEFT_OUT = "left out by --without"
NOT_ASSUMED = "left out by --assume"


class Target:
    def __init__(
        self,
        adapter: FullAdapter,
        python: Path | None = None,
        timeout: float | None = None,
        memory: int | None = None,
        terms: Terms = DEFAULT_TERMS,
    ) -> None:
        self.adapter, self.terms = adapter, terms
        self.python = python or Path(sys.executable)
        self.timeout = timeout or _TIMEOUTS[adapter.mode]
        self.version = ""
        self.library_version = ""  # of the one that the user's function is in
        self.functions: Mapping[str, UserFunction] = {}  # the user's for each operator, if there are several
        self.memory = memory or psutil.virtual_memory().total // 2
        self.first_crash: tuple[Call, Trouble] | None = None  # since the checker last took it
        self.controls: dict[tuple[str, ...], Call] = {}  # for each set of gradients, a task's first answered call
        self._process: Process | None = None
        self._start_up: start_up.StartUp | None = None
        self._bytes_at_start = 0
        self._first_answered: tuple[object, ...] = ()  # a call, as the worker takes it
        self._patience: dict[str, Patience] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        """Stops the worker. The target can then be copied to another process, and the next call starts a new one."""
        if self._process:
            self._process.stop()
            self._process = self._start_up = None

    def release_memory(self) -> None:
        """Stops a worker that has grown large, as by keeping all that it compiles. The next call starts another."""
        if self._process and self.is_running and self._process.resident_bytes() > self._bytes_at_start + _MOST_GROWTH:
            self._process.stop()

    def kill(self) -> None:
        """Safe from another thread, since it waits for nothing."""
        if self._process:
            self._process.kill()

    def files(self) -> list[Path]:
        """The user's, which no command may write over."""
        functions = filter(None, [self.adapter.impl, *self.functions.values()])
        return [self.python, *self.adapter.files(), *filter(None, (item.library.path for item in functions))]

    def look_into(self, library: Library) -> tuple[dict[str, str], str]:
        """Returns the library's public functions, as `Library.listing` gives them, and its version."""
        self.start()
        assert self._start_up
        return self._start_up.look_into(library)

    def turn_to(self, operator: str) -> None:
        """Makes the user's function for this operator the one that is called."""
        if (function := self.functions.get(operator)) and function != self.adapter.impl:
            self.adapter, self._first_answered = replace(self.adapter, impl=function), ()
            if self._start_up and self.is_running:
                self._start_up.select(function)

    @property
    def is_running(self) -> bool:
        return bool(self._process and self._process.alive)

    def start(self) -> Process:
        if self._process and self.is_running:
            return self._process
        self.stop()
        self._process = self._new_process()
        try:
            self._start_up = start_up.StartUp(self._process, str(self.python))
            version = self._start_up.load_framework(self.adapter)
            if self.adapter.impl:
                self.library_version = self._start_up.select(self.adapter.impl)
            if self._first_answered:
                self._start_up.recall(self._first_answered)
        except UsageError:
            self._process.stop()
            raise
        self.version, self._bytes_at_start = version, self._process.resident_bytes()
        return self._process

    def _new_process(self) -> Process:
        with_torch = isinstance(self.adapter, Torch) and not self.adapter.setup  # which runs before any import
        try:
            return Process(Launched(self.python, with_torch), self.memory)
        except OSError as error:
            raise UsageError(f"cannot run {self.python}: {error.strerror}", "give --python an interpreter") from None

    def left_out(self, call: Call) -> Trouble | None:
        """Why the call is not sent, if the options or the framework's arrays rule it out."""
        if self.terms.without and (features := [name for name in call.features if name in self.terms.without]):
            return Trouble("refused", LEFT_OUT, feature=features[0], is_left_out=True)
        if self.functions and call.operator not in self.functions:  # a topic's rules call several operators
            return Trouble("refused", "no --impl is for that operator", feature=call.operator, is_left_out=True)
        if self.terms.assume and not self.terms.holds(call.facts):
            return Trouble("refused", NOT_ASSUMED, feature="calls that do not meet the assumption", is_left_out=True)
        if feature := self.adapter.cannot_hold(call):
            return Trouble("refused", f"{self.adapter.name} packs its values", feature=feature, is_left_out=True)
        return None

    def run(self, call: Call) -> Outcome:
        if left_out := self.left_out(call):
            return Outcome(call, [], left_out)
        self.turn_to(call.operator)
        if isinstance(process := self._restart(), Trouble):
            return Outcome(call, [], process)
        program = source.program(self.adapter, call)
        operands = {name: packed(operand.memory()) for name, operand in call.arrays.items()}
        # A compiled function serves one set of shapes and scalars, so that it never meets a limit on recompiling.
        specialisation = [item if isinstance(item, list) else item[1][1:] for item in operands.values()]
        key = (program, repr(specialisation) if self.adapter.is_compiled else "")
        process.send("call", key, program, len(call), operands)
        patience, size = self._patience.setdefault(call.operator, Patience(self.timeout)), call.size
        replies: list[Reply] = []
        while len(replies) < len(call):
            started = time.monotonic()
            answer = process.receive(patience.limit, after_imports=patience.seconds_for(size))
            if isinstance(answer, Trouble):
                patience.has_hung |= answer.kind == "timeout"
                if answer.kind == "crash" and not self.first_crash:
                    self.first_crash = call.pick(len(replies)), answer
                return Outcome(call, replies, self._about_layout(call, answer))
            patience.answered(size, time.monotonic() - started)
            replies.append(_reply(*answer))
            self._first_answered = self._first_answered or (key, program, operands)
            if call.gradients not in self.controls:
                self.controls[call.gradients] = call.pick(0)
        return Outcome(call, replies)

    def evaluate(self, statements: str, expression: str) -> Any:
        """The value of `expression` in the worker, or a `Trouble`."""
        process = self.start()
        process.send("evaluate", statements, expression)
        return process.receive(max(self.timeout, START_SECONDS))

    def ask(self, seconds: float, *message: object) -> Any:
        """The worker's one reply to a message, or a `Trouble`."""
        if isinstance(process := self._restart(), Trouble):
            return process
        process.send(*message)
        return process.receive(seconds)

    def ask_each(self, count: int, *message: object) -> list[Any]:
        """The worker's replies to a message that has several, up to and including the first `Trouble`."""
        answers = [self.ask(self.timeout, *message)]
        while len(answers) < count and not isinstance(answers[-1], Trouble):
            answers.append(self.start().receive(self.timeout))
        return answers

    def _restart(self) -> Process | Trouble:
        try:
            return self.start()
        except UsageError as error:
            if not self.version:
                raise
            # It has started before, so the results so far are worth keeping.
            return Trouble("crash", f"the target did not start again: {error}")

    def _about_layout(self, call: Call, trouble: Trouble) -> Trouble:
        """The user's code may decline a layout as it may a dtype, unless the terms require that layout."""
        if trouble.is_fatal or not self.adapter.may_decline:
            return trouble
        is_declined = trouble.is_refusal or (self.adapter.is_users and trouble.exception == "NotImplementedError")
        if not (is_declined and set(call.features) & set(LAYOUT_FEATURES)):
            # Many a row kernel takes only the last axis, or only rows that fit in a block.
            is_for_shape = trouble.exception == "NotImplementedError" and not call.is_elementwise
            return (
                replace(trouble, kind="refused") if is_for_shape and not self.terms.requires(call.features) else trouble
            )
        if self.terms.requires(call.features):
            return replace(trouble, kind="error")
        return replace(trouble, kind="refused", feature="" if call.extras else " with ".join(call.features))


def _reply(outputs: dict[str, Any], changed: dict[str, bytes], shared: list[Any], devices: dict[str, str]) -> Reply:
    named = {name: Output(one_line(dtype), shape, data) for name, (dtype, shape, data) in outputs.items()}
    return Reply(named, changed, shared, {name: one_line(device) for name, device in devices.items()})


def packed(operand: Operand) -> list[complex] | tuple[str, tuple[int, ...], bytes]:
    if operand.is_scalar:
        return source.python_scalars(operand)
    return operand.fmt.carrier, operand.ranks.shape[:-1], operand.fmt.to_array(operand.ranks).tobytes()
