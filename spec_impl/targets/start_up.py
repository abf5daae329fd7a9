"""Making a new worker ready, step by step, so that an error names the step that failed."""

from collections.abc import Sequence
from typing import Any

from spec_impl.errors import UsageError, unknown
from spec_impl.formats import DTYPES
from spec_impl.targets.adapter import FullAdapter
from spec_impl.targets.frameworks.torch import SpecImpl
from spec_impl.targets.launch import START_SECONDS
from spec_impl.targets.libraries import Library, UserFunction, working_folder
from spec_impl.targets.process import Process
from spec_impl.targets.replies import Trouble, one_line

_MOST_LINES = 12  # of an exception's message


class StartUp:
    def __init__(self, process: Process, python: str) -> None:
        self._process, self._python = process, python
        self._loaded: list[Library] = []

    def load_framework(self, adapter: FullAdapter) -> str:
        """Runs the setup and the imports, and returns the framework's version."""
        hint = "give --python an interpreter"
        self._run(["import sys", "USER_FILES, LIBRARIES = [], []"], f"{self._python} is not Python 3.9 or later", hint)
        for code in adapter.setup:
            self._run([working_folder(), code], "--setup failed", f"it is Python code, which {self._python} must run")
        self._import("numpy", ["import numpy as np"])
        if isinstance(adapter, SpecImpl):
            self._import("torch", ["import torch", f"sys.path.append({str(adapter.location())!r})"])
        version = one_line(
            self._import(adapter.package or adapter.name, adapter.imports(), f"str({adapter.version()})")
        )
        lines, fmt = adapter.placement(), DTYPES["float32"]
        round_trip = adapter.store(adapter.load('np.ones(1, "float32")', fmt), fmt)
        if not adapter.is_on_cpu:  # a framework may only look for its device when an array goes there
            lines = [*lines, round_trip]
        hint = "use a build and a machine that have it, and import its plug-in with --setup if it needs one"
        self._run(lines, f"{adapter.name} {version} cannot use the device `{adapter.device}`", hint)
        self._offer(f"{adapter.name} {version} cannot make an array", "add_control", round_trip)
        if not adapter.impl:
            self._run(adapter.definitions(), f"cannot set {adapter.name} up", "")
        return version

    def recall(self, call: Sequence[object]) -> None:
        self._offer("cannot define a call that has worked before", "recall", *call)

    def look_into(self, library: Library) -> tuple[dict[str, str], str]:
        """Returns the library's public functions, as `Library.listing` gives them, and its version."""
        self._turn_to(library)
        listing, version = self._run([], f"cannot list {library}", "", f"{library.listing()}, {library.version()}")
        return {one_line(name): one_line(home) for name, home in listing.items()}, one_line(version)

    def select(self, function: UserFunction) -> str:
        """Sets `impl`. Gives the library's version."""
        library = function.library
        self._turn_to(library)
        try:
            answer = self._run(
                [function.selection()], f"cannot load {function}", "", f"callable(impl), {library.version()}"
            )
        except UsageError as error:
            if "AttributeError" not in str(error):
                raise
            names = self.look_into(library)[0]
            hint = unknown("function", function.name, names).help if names else "define it there"
            raise UsageError(f"cannot load {function}: {library} has no such function", hint) from None
        if not answer[0]:
            raise UsageError(f"{function} is not a function", "name something that can be called")
        return one_line(answer[1])

    def _turn_to(self, library: Library) -> None:
        """Each is loaded once, since loading may register operators or take seconds."""
        if library not in self._loaded:
            known = [f"USER_FILES.append({str(library.path)!r})"] if library.path else []
            lines = [*known, *library.loading(), f"USER_FILES += {library.places()}", "LIBRARIES.append(library)"]
            hint = f"it must load under {self._python}. --python chooses another environment"
            self._run(lines, f"cannot load {library}", hint)
            self._loaded.append(library)
        self._run([f"library = LIBRARIES[{self._loaded.index(library)}]"], f"cannot load {library}", "")

    def _offer(self, failure: str, *message: object) -> None:
        """Gives the worker a control. It does without one that raises, as in a library that lacks float32."""
        self._process.send(*message)
        if isinstance(trouble := self._process.receive(START_SECONDS), Trouble) and trouble.is_fatal:
            raise UsageError(f"{failure}: {trouble.headline}", "check the build")

    def _import(self, package: str, imports: Sequence[str], expression: str = "None") -> Any:
        hint = f"install {package} there, or give --python an environment that has it"
        return self._run(imports, f"{self._python} cannot load {package}", hint, expression)

    def _run(self, statements: Sequence[str], failure: str, hint: str, expression: str = "None") -> Any:
        self._process.send("evaluate", "\n".join(statements), expression)
        if not isinstance(answer := self._process.receive(START_SECONDS), Trouble):
            return answer
        cause = "\n".join(answer.message.splitlines()[:_MOST_LINES])
        output = self._process.last_output if answer.kind == "crash" else ""
        raise UsageError(f"{failure}: {cause}\n{output}".strip(), hint)
