"""How much memory a process could still take."""

import contextlib
from pathlib import Path

import psutil


def available_memory() -> int:
    """Returns the bytes that are free. A container may be held to fewer than its machine has."""
    limits = [psutil.virtual_memory().available]
    with contextlib.suppress(OSError, ValueError):  # without a limit, the file says `max`
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits)
