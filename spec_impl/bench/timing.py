"""Timing calls against each other on a machine that may be busy."""

import math
import statistics
import time
from collections.abc import Callable, Mapping, Sequence

import torch

_BATCH_SECONDS = 0.002
_QUICK_SECONDS = 0.01  # a longer call hardly notices what is in the caches


def clock_for(device: torch.device) -> Callable[[], float]:
    """One thread is timed by its own CPU time, which leaves out the turns of other processes."""

    def after_the_queue() -> float:
        torch.cuda.synchronize(device)
        return time.perf_counter()

    if device.type == "cuda":
        return after_the_queue
    return time.thread_time if torch.get_num_threads() == 1 else time.perf_counter


def interleave(
    calls: Mapping[str, Callable[[], object]], rounds: int, clock: Callable[[], float]
) -> dict[str, list[float]]:
    """The seconds that each call took in each round, from a short batch of it.

    A quick call runs once before its batch, so that it does not inherit another's caches. The order reverses from round
    to round.
    """

    def seconds_a_call(name: str, repeats: int) -> float:
        call, start = calls[name], clock()
        for _ in range(repeats):
            call()
        return (clock() - start) / repeats

    quickest = {name: min(seconds_a_call(name, 1) for _ in range(2)) for name in calls}
    repeats = {name: math.ceil(_BATCH_SECONDS / max(seconds, 1e-7)) for name, seconds in quickest.items()}
    times: dict[str, list[float]] = {name: [] for name in calls}
    for number in range(rounds):
        for name in reversed(times) if number % 2 else times:
            if quickest[name] < _QUICK_SECONDS:
                calls[name]()
            times[name].append(seconds_a_call(name, repeats[name]))
    return times


def ratio_quartiles(ours: Sequence[float], theirs: Sequence[float]) -> list[float]:
    """A ratio is taken within each round, so a slow spell affects both sides, and the median ignores spoiled rounds."""
    return statistics.quantiles((a / b for a, b in zip(ours, theirs, strict=True)), method="inclusive")
