"""Spreading tasks over processes, each of which has a target of its own."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent import futures
from concurrent.futures import Future, ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from types import ModuleType, SimpleNamespace
from typing import TypeVar

from threadpoolctl import threadpool_limits

from spec_impl.errors import Interrupted, UsageError
from spec_impl.targets.launch import stop_unused_template
from spec_impl.targets.target import Target
from spec_impl.targets.worker import keep_freed_memory

Task = TypeVar("Task")
Answer = TypeVar("Answer")

_MOST_BY_DEFAULT = 3  # each job imports the framework, which takes hundreds of megabytes
_STOP = signal.SIGUSR1  # asks a job for what its task has found so far
_STOP_SECONDS = 2.0  # for the jobs to answer that
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, _STOP)

# In a job's process:
_target: Target
_state = SimpleNamespace(is_working=False, is_stopped=False)


def default_jobs() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MOST_BY_DEFAULT)


def collect_garbage_rarely() -> None:
    """Exact numbers come by the million and form no cycles, so looking for cycles only wastes time."""
    gc.set_threshold(200_000)
    keep_freed_memory()
    threadpool_limits(1, "blas")  # whose idle threads spin, on cores that the target needs


def spread(
    work: Callable[[Target, Task], Answer], target: Target, tasks: Sequence[Task], jobs: int
) -> Generator[tuple[int, Answer], None, None]:
    """Each task's number and answer, as they come. `target` is stopped in the end.

    After an interruption it yields what the tasks under way have found, and then raises.
    """
    if min(jobs, len(tasks)) <= 1:
        with target:
            for number, task in enumerate(tasks):
                target.release_memory()
                try:
                    yield number, work(target, task)
                except Interrupted as stop:
                    yield number, stop.found
                    raise
        return
    target.stop()  # each job starts its own
    stop_unused_template()
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(min(jobs, len(tasks)), multiprocessing.get_context("spawn"), _begin, (target,))
    waiting: dict[Future[Answer], int] = {}
    try:
        with _starting_jobs():
            waiting = {pool.submit(_do, work, task): number for number, task in enumerate(tasks)}
        for future in as_completed(list(waiting)):
            answer = future.result()
            yield waiting.pop(future), answer
    except KeyboardInterrupt:
        yield from _found_so_far(waiting, set(multiprocessing.active_children()) - others)
        raise
    except BrokenProcessPool:
        raise UsageError("a job's process was killed, perhaps for lack of memory", "try --jobs 1") from None
    finally:
        # A Python handler misses a signal that comes just before a wait, and a job may wait for ever on a lock that
        # a dead one holds. So jobs are killed outright, and each one's guard stops its worker.
        for process in set(multiprocessing.active_children()) - others:
            process.kill()
        pool.shutdown(cancel_futures=True)


@contextmanager
def _starting_jobs() -> Iterator[None]:
    """A job inherits blocked signals, so none can reach one that is still starting.

    It would also run the main script again, which it has no need of, and which may start this very check.
    """
    mask, main = signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS), sys.modules["__main__"]
    try:
        sys.modules["__main__"] = ModuleType("__main__")
        yield
    finally:
        sys.modules["__main__"] = main
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _found_so_far(waiting: dict[Future[Answer], int], jobs: Iterable[BaseProcess]) -> Iterator[tuple[int, Answer]]:
    for process in jobs:
        assert process.pid
        with suppress(OSError):
            os.kill(process.pid, _STOP)
    for future in futures.wait([item for item in waiting if item.running() or item.done()], _STOP_SECONDS).done:
        error = future.exception()
        if isinstance(error, Interrupted):
            yield waiting[future], error.found
        elif not error:
            yield waiting[future], future.result()


def _begin(target: Target) -> None:
    global _target
    _target = target
    collect_garbage_rarely()
    for number in _SIGNALS:  # the parent takes those that are sent to the whole group, and then stops its jobs
        signal.signal(number, _stop if number == _STOP else lambda *_: None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
    threading.Thread(target=_leave_with_parent, daemon=True).start()


def _leave_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    wait([parent.sentinel])
    os._exit(0)


def _stop(*_: object) -> None:
    _state.is_stopped = True
    if _state.is_working:
        raise KeyboardInterrupt


def _do(work: Callable[[Target, Task], Answer], task: Task) -> Answer:
    try:
        _state.is_working = True
        if _state.is_stopped:
            raise KeyboardInterrupt
        _target.release_memory()
        return work(_target, task)
    finally:
        _state.is_working = False
