"""How much memory a process could still take."""

import contextlib
from pathlib import Path

import psutil


def available_memory() -> int:
    """In bytes. A container may be held to less than its machine has free."""
    limits = [psutil.virtual_memory().available]
    with contextlib.suppress(OSError, ValueError):  # without a limit, the file says `max`
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits)
