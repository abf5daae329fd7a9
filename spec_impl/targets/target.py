"""A build under test. It keeps one worker alive, and starts another after a crash."""

import re
import sys
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import psutil

from spec_impl.calls import Call, Operand
from spec_impl.errors import UsageError
from spec_impl.targets import source
from spec_impl.targets.adapter import Adapter, UserFunction
from spec_impl.targets.frameworks.torch import SpecImpl
from spec_impl.targets.patience import Patience
from spec_impl.targets.process import Process
from spec_impl.targets.replies import Outcome, Output, Reply, Trouble

_TIMEOUTS = {"eager": 20.0, "compiled": 300.0}  # seconds for one call
_START_SECONDS = 600
_GPU_FAULT = re.compile("CUDA[ _]error", re.IGNORECASE)  # after one, every call in that process raises


class Target:
    def __init__(
        self, adapter: Adapter, python: Path | None = None, timeout: float | None = None, memory: int | None = None
    ) -> None:
        self.adapter = adapter
        self.python = python or Path(sys.executable)
        self.timeout = timeout or _TIMEOUTS[adapter.mode]
        self.version = ""
        self.functions: Mapping[str, UserFunction] = {}  # the user's for each operator, if there are several
        self.memory = memory or psutil.virtual_memory().total // 2
        self._process: Process | None = None
        self._patience: dict[str, Patience] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        if self._process:
            self._process.stop()
            self._process = None

    def kill(self) -> None:
        """Safe in a signal handler, since it waits for nothing."""
        if self._process:
            self._process.kill()

    def describe(self) -> dict[str, str]:
        several = {"impl": ", ".join(map(str, self.functions.values()))} if self.functions else {}
        return self.adapter.describe() | several

    def turn_to(self, operator: str) -> None:
        """Makes the user's function for this operator the one that is called."""
        if (function := self.functions.get(operator)) and function != self.adapter.impl:
            self.adapter = replace(self.adapter, impl=function)
            if self._process and self._process.alive:
                self._set_up(self._process)

    def start(self) -> Process:
        if self._process and self._process.alive:
            return self._process
        try:
            self._process = Process(self.python, self.memory)
        except OSError as error:
            raise UsageError(f"cannot run {self.python}: {error.strerror}", "give --python an interpreter") from None
        try:
            self._set_up(self._process)
        except UsageError:
            self._process.stop()
            raise
        return self._process

    def run(self, call: Call) -> Outcome:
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
                if _GPU_FAULT.search(answer.message):
                    process.stop()
                return Outcome(call, replies, answer)
            patience.answered(size, time.monotonic() - started)
            replies.append(Reply({name: Output(*output) for name, output in answer[0].items()}, *answer[1:]))
        return Outcome(call, replies)

    def evaluate(self, statements: str, expression: str) -> Any:
        """The value of `expression` in the worker, or a `Trouble`."""
        process = self.start()
        process.send("evaluate", statements, expression)
        return process.receive(max(self.timeout, _START_SECONDS))

    def ask(self, seconds: float, *message: object) -> Any:
        """The worker's one reply to a message, or a `Trouble`."""
        if isinstance(process := self._restart(), Trouble):
            return process
        process.send(*message)
        answer = process.receive(seconds)
        if isinstance(answer, Trouble) and _GPU_FAULT.search(answer.message):
            process.stop()
        return answer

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

    def _set_up(self, process: Process) -> None:
        adapter = self.adapter

        def require(statements: list[str], expression: str, failure: str, help: str) -> Any:
            answer = self.evaluate("\n".join(statements), expression)
            if not isinstance(answer, Trouble):
                return answer
            detail = process.last_output if answer.kind == "crash" else ""
            is_absent = adapter.impl and answer.message == f"KeyError: {adapter.impl.name!r}"
            cause = "the file has no such function" if is_absent else answer.message
            raise UsageError(f"{failure}: {cause}\n{detail}".strip(), help)

        def load(package: str, imports: list[str], expression: str) -> Any:
            hint = f"install {package} there, or give --python an environment that has it"
            return require(imports, expression, f"{self.python} cannot load {package}", hint)

        require([], "None", f"{self.python} is not Python 3.9 or later", "give --python an interpreter")
        load("numpy", ["import numpy as np"], "None")
        if isinstance(adapter, SpecImpl):
            load("torch", ["import sys, torch", f"sys.path.append({str(adapter.location())!r})"], "None")
        version = load(adapter.package or adapter.name, adapter.imports(), f"str({adapter.version()})")
        if adapter.gpu is not None:
            hint = "use --device cpu, or a CUDA build on a machine with a GPU"
            count = require([], adapter.count_gpus, f"{adapter.name} cannot count its GPUs", hint)
            if adapter.gpu >= count:
                raise UsageError(f"{adapter.name} {version} has no device {adapter.device}: it sees {count} GPUs", hint)
        if impl := adapter.impl:
            hint = f"the file must run under {self.python}, and define a function `{impl.name}`"
            lines = [f"USER_FILE = {str(impl.path)!r}", *adapter.definitions()]
            if not require(lines, "callable(impl)", f"cannot load {impl}", hint):
                raise UsageError(f"{impl} is not a function", hint)
        else:
            require(adapter.definitions(), "None", f"cannot set {adapter.name} up", "")
        self.version = version


def packed(operand: Operand) -> list[complex] | tuple[str, tuple[int, ...], bytes]:
    if operand.is_scalar:
        return source.python_scalars(operand)
    return operand.fmt.carrier, operand.ranks.shape[:-1], operand.fmt.to_array(operand.ranks).tobytes()
