"""Spreading tasks over processes, each of which has a target of its own."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.connection import wait
from typing import TypeVar

from spec_impl.errors import UsageError
from spec_impl.targets.target import Target
from spec_impl.targets.worker import keep_freed_memory

Task = TypeVar("Task")
Answer = TypeVar("Answer")

_MOST_BY_DEFAULT = 3  # each job imports the framework, which takes hundreds of megabytes
_target: Target  # in a job's process


def default_jobs() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MOST_BY_DEFAULT)


def collect_garbage_rarely() -> None:
    """Exact numbers come by the million and form no cycles, so looking for cycles only wastes time."""
    gc.set_threshold(200_000)
    keep_freed_memory()


def spread(
    work: Callable[[Target, Task], Answer], target: Target, tasks: Sequence[Task], jobs: int
) -> Generator[tuple[int, Answer], None, None]:
    """Each task's number and answer, as they come. `target` must not have been started."""
    if min(jobs, len(tasks)) <= 1:
        with target:
            yield from ((number, _do(work, task, target)) for number, task in enumerate(tasks))
        return
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(min(jobs, len(tasks)), multiprocessing.get_context("spawn"), _begin, (target,))
    try:
        # A job inherits the mask, so Ctrl-C cannot reach one that is still starting.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            futures = {pool.submit(_do, work, task): number for number, task in enumerate(tasks)}
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        yield from ((futures[future], future.result()) for future in as_completed(futures))
    except BrokenProcessPool:
        raise UsageError("a job's process was killed, perhaps for lack of memory", "try --jobs 1") from None
    finally:
        # A Python handler misses a signal that comes just before a wait, and a job may wait for ever on a lock that
        # a dead one holds. So jobs are killed outright, and each one's guard stops its worker.
        for process in set(multiprocessing.active_children()) - others:
            process.kill()
        pool.shutdown(cancel_futures=True)


def _begin(target: Target) -> None:
    global _target
    _target = target
    collect_garbage_rarely()
    signal.signal(signal.SIGINT, lambda *_: None)  # the parent takes Ctrl-C, and kills its jobs
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    threading.Thread(target=_leave_with_parent, daemon=True).start()


def _leave_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    wait([parent.sentinel])
    os._exit(0)


def _do(work: Callable[[Target, Task], Answer], task: Task, target: Target | None = None) -> Answer:
    (target := target or _target).release_memory()
    return work(target, task)
