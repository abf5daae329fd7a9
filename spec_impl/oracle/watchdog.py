"""The conditions under which a reference runs: it may neither round to a float nor go on for ever.

It runs in a thread of its own while the caller watches, since a thread that is blocked cannot always be woken.
"""

import contextlib
import ctypes
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from types import FrameType, TracebackType
from typing import Any, TypeVar

from spec_impl.exact.numbers import IN_REFERENCE
from spec_impl.stopwatch import Stopwatch

TIME_LIMIT = 20.0  # seconds for one input, not counting any in which the machine holds the reference up
_LOOK_SECONDS = 0.25

Value = TypeVar("Value")


class StuckError(Exception):
    """A reference has passed its time limit. The traceback ends at the line that it had reached."""


def watched(work: Callable[[], Value], progress: Callable[[], int] = int, may_round: bool = False) -> Value:
    """What `work` returns or raises. `progress` counts the inputs that are done."""

    def marked() -> Value:
        token = IN_REFERENCE.set(not may_round)
        try:
            return work()
        finally:
            IN_REFERENCE.reset(token)

    if sys.getprofile():  # it sees only this thread, and `workload` counts a reference's calls with one
        return marked()
    runner, future = _idle_runner(), Future[Value]()
    try:
        runner.jobs.put((marked, future))
        _wait(runner, future, progress)
    except BaseException:
        runner.abandon()
        raise
    _IDLE.append(runner)
    return future.result()


def _wait(runner: "_Runner", future: Future[Any], progress: Callable[[], int]) -> None:
    last, stopwatch = None, Stopwatch(os.getpid())
    while True:
        with contextlib.suppress(TimeoutError):
            future.exception(_LOOK_SECONDS)
            return
        reached = progress(), len(sys.modules)  # an import may be long, and is not stuck while it finds new modules
        if reached != last:
            last, stopwatch = reached, Stopwatch(os.getpid())
            continue
        stopwatch.update()
        if stopwatch.is_past(TIME_LIMIT):
            raise StuckError(f"it has run or waited for {TIME_LIMIT:g} s").with_traceback(runner.traceback())


class _Runner(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="opspec reference", daemon=True)
        self.jobs: SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = SimpleQueue()
        self.start()

    def run(self) -> None:
        for work, future in iter(self.jobs.get, None):
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

    def traceback(self) -> TracebackType | None:
        frame: FrameType | None = sys._current_frames().get(self.ident or 0)
        traceback = None
        while frame:
            traceback = TracebackType(traceback, frame, frame.f_lasti, frame.f_lineno)
            frame = frame.f_back
        return traceback

    def abandon(self) -> None:
        """The thread ends when it next runs any Python."""
        self.jobs.put(None)
        # Until some thread has taken such an exception, Python 3.11 hangs in any that is profiled. So we take one too.
        with contextlib.suppress(SystemExit):
            for thread in (self.ident or 0, threading.get_ident()):
                ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(SystemExit))
        # It may be waiting for input, and Python aborts at exit if it must close a stream that a thread is reading.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(sys.stdin))


_IDLE: list[_Runner] = []
os.register_at_fork(after_in_child=_IDLE.clear)


def _idle_runner() -> _Runner:
    try:
        return _IDLE.pop()
    except IndexError:
        return _Runner()
