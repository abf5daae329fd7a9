"""Timing a worker or a reference so that a slow machine does not look like a hang."""

import contextlib
import threading
import time

import psutil

_INTERVAL = 0.2  # seconds between looks at the worker, each of which lists the machine's processes
_LONGEST_STEP = 1.0  # seconds; a longer gap means that opspec itself was suspended
# A worker that stays stopped, or stuck in a driver, has hung too. It gets this many times its limit, or these seconds.
_HELD_UP_FACTOR, _HELD_UP_SECONDS = 20, 60.0


class Stopwatch:
    """Counts the time in which a worker computes or chooses to sleep.

    Time in which it is stopped, or waits for a processor or the disk, is the machine's doing and does not count.
    """

    def __init__(self, pid: int) -> None:
        self.seconds = 0.0
        self._pid = pid
        self._wall_seconds = 0.0
        self._last: tuple[float, float] | None = None  # the clock and the worker's processor time

    def update(self) -> None:
        """The first update starts the count, so that a quick call costs nothing."""
        now = time.monotonic()
        if self._last and now - self._last[0] < _INTERVAL:
            return
        processor_time, is_held_up = look_at(self._pid)
        if self._last:
            passed = min(now - self._last[0], _LONGEST_STEP)
            computed = min(max(processor_time - self._last[1], 0), passed)
            self.seconds += computed if is_held_up else passed
            self._wall_seconds += passed
        self._last = now, processor_time

    def is_past(self, limit: float) -> bool:
        return self.seconds > limit or self._wall_seconds > max(_HELD_UP_FACTOR * limit, _HELD_UP_SECONDS)


def look_at(pid: int) -> tuple[float, bool]:
    """The processor time of a process and its descendants, and whether any of their threads wants to run.

    A main thread that sleeps may be waiting for a starved thread pool, or for a compiler that it has started.
    The thread that looks is left out.
    """
    family = []
    with contextlib.suppress(psutil.Error):  # it has just ended
        worker = psutil.Process(pid)
        family = [worker, *worker.children(recursive=True)]
    seconds, is_held_up = 0.0, False
    for process in family:
        with contextlib.suppress(psutil.Error, OSError):
            seconds += sum(process.cpu_times()[:4])  # its own, and that of its children which have ended
            is_held_up = is_held_up or _wants_to_run(process)
    return seconds, is_held_up


def _wants_to_run(process: psutil.Process) -> bool:
    if not psutil.LINUX:  # macOS calls a sleeping process "running", so only the load tells of starvation there
        return process.status() == psutil.STATUS_STOPPED or psutil.getloadavg()[0] > (psutil.cpu_count() or 1)
    states = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP, psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
    others = (thread.id for thread in process.threads() if thread.id != threading.get_native_id())
    return any(psutil.Process(thread).status() in states for thread in others)
