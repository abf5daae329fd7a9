"""Running steps side by side until a time limit, and judging how each one ended."""

import os
import re
import signal
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
OUTPUT = "{output}"  # in an argument, the path of the step's own files, without a suffix

_GRACE_SECONDS = 5.0  # for a step that is stopped to print what it has found
_POLL_SECONDS = 0.05
_PYTEST_FOUND_NOTHING = 5
_SKIPS = re.compile(r"\b\d+ skipped\b")  # as pytest and `opspec test` count them


class Step(NamedTuple):
    group: str
    subject: str
    arguments: Sequence[str]  # of Python

    @property
    def name(self) -> str:
        return f"{self.group}/{self.subject}"


class Part(NamedTuple):
    name: str
    seconds: float  # its time limit
    steps: Sequence[Step]
    is_timing: bool = False  # so each step has the machine to itself


class Outcome(NamedTuple):
    status: str  # passed, failed, skipped, no tests, timed out or stopped
    seconds: float

    @property
    def is_final(self) -> bool:
        return self.status in ("passed", "failed", "no tests")


def run_part(part: Part, folder: Path, jobs: int, is_stopped: Callable[[], bool]) -> Iterator[tuple[Step, Outcome]]:
    """Yields each step that was started, as it ends. The logs and the steps' own files go into `folder`."""
    deadline = time.monotonic() + part.seconds
    waiting, running = deque(part.steps), list[_Running]()
    environment = _environment(part)
    try:
        while (waiting or running) and not is_stopped() and time.monotonic() < deadline:
            while waiting and len(running) < (1 if part.is_timing else jobs):
                running.append(_Running(waiting.popleft(), folder, environment))
            time.sleep(_POLL_SECONDS)
            for each in [each for each in running if each.process.poll() is not None]:
                running.remove(each)
                yield each.step, each.outcome()
    finally:
        _stop(running)
    for each in running:
        yield each.step, each.outcome()._replace(status="stopped" if is_stopped() else "timed out")


def _environment(part: Part) -> dict[str, str]:
    defaults = {"SPEC_IMPL_CACHE": str(ROOT / ".builds" / "kernels"), "PYTHONUNBUFFERED": "1"}
    if not part.is_timing:
        defaults["OMP_NUM_THREADS"] = "1"  # every core has a step already
    # opspec need not be installed, and its workers do not import from the working folder.
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    return defaults | dict(os.environ) | {"PYTHONPATH": path}


class _Running:
    def __init__(self, step: Step, folder: Path, environment: dict[str, str]) -> None:
        self.step, self._started = step, time.monotonic()
        self._log = folder / f"{step.name}.log"
        self._log.parent.mkdir(parents=True, exist_ok=True)
        command = [sys.executable, *(each.replace(OUTPUT, str(folder / step.name)) for each in step.arguments)]
        with self._log.open("wb") as log:
            # In a group of its own it misses Ctrl-C, which would look like its own failure.
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=ROOT, env=environment, process_group=0
            )

    def outcome(self) -> Outcome:
        if self.process.returncode == 0:
            status = "skipped" if _SKIPS.search(self._log.read_text(errors="replace")) else "passed"
        elif self.process.returncode == _PYTEST_FOUND_NOTHING and "pytest" in self.step.arguments:
            status = "no tests"
        else:
            status = "failed"
        return Outcome(status, round(time.monotonic() - self._started, 1))


def _stop(running: Sequence[_Running]) -> None:
    for each in running:
        each.process.terminate()
    deadline = time.monotonic() + _GRACE_SECONDS
    for each in running:
        with suppress(subprocess.TimeoutExpired):
            each.process.wait(max(deadline - time.monotonic(), 0))
        with suppress(ProcessLookupError):
            os.killpg(each.process.pid, signal.SIGKILL)
        each.process.wait()
