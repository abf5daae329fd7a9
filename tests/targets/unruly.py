"""Functions for `--target numpy --impl` that are right, except where they misbehave. Only a worker runs this file."""

import ctypes
import os
import resource
import sys
import threading
from pathlib import Path

import numpy as np

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
with Path(os.environ.get("STARTS", os.devnull)).open("a") as log:
    print(os.getpid(), file=log)


def when(condition, act):
    def sgn(x):
        if np.any(condition(x)):
            act()
        return np.sign(x)

    return sgn


def hang():
    threading.Event().wait()


def hog():
    kept = b"x" * (300 << 20)
    hang()
    return kept


def flood():
    for descriptor in (1, 2):
        os.write(descriptor, b"\nopspec worker\n\x80\xff" * 20_000)


def complain():
    raise ValueError(f"no {object()}")


def lose_the_gpu():
    np.sign = None
    raise RuntimeError("CUDA error: an illegal memory access was encountered")


def at_77(act):
    return when(lambda x: x == -77, act)


segfaults = at_77(lambda: ctypes.string_at(0))
aborts = at_77(os.abort)
exits = at_77(sys.exit)
closes = at_77(lambda: os.closerange(0, 256))
hangs = at_77(hang)
hogs = at_77(hog)
raises = at_77(complain)
poisons = at_77(lose_the_gpu)
floods = at_77(flood)
forks = at_77(os.fork)
reads = at_77(sys.stdin.read)
orphans = at_77(lambda: os.abort() if os.fork() else hang())
aborts_on_3 = when(lambda x: x == 3, os.abort)
aborts_if_negative = when(lambda x: x < 0, os.abort)
aborts_if_long = when(lambda x: x.size > 1, os.abort)
raises_if_strided = when(lambda x: not x.flags.c_contiguous, complain)
raises_if_empty = when(lambda x: x.size == 0, complain)
always_raises = when(lambda x: True, complain)


def always_aborts(*operands, **keywords):
    os.abort()


def always_hangs(x):
    Path(os.environ["STARTS"]).with_name(f"hanging-{os.getpid()}").touch()
    if not os.fork():  # the child must be stopped too
        Path(os.environ["STARTS"]).with_name(f"hanging-{os.getpid()}").touch()
    hang()


def always_hangs_holding_the_gil(x):
    os.fork()
    Path(os.environ["STARTS"]).with_name(f"hanging-{os.getpid()}").touch()
    ctypes.PyDLL(None).pause()


def returns_none(x):
    np.sign(x)


def returns_list(x):
    return np.sign(x).tolist()


def returns_float64(x):
    return np.sign(x).astype("float64")


def declines(x):
    raise NotImplementedError("floats only")


def declines_strides_unless_it_fails_first(x):
    if not x.flags.c_contiguous:
        raise ValueError("negative") if (x < 0).any() else NotImplementedError("strides")
    return np.sign(x)


_DAMAGE = []


def overruns_its_result(x, y):
    """As a heap does, it notices the damage only in some later call."""
    if _DAMAGE and x.ndim == 1:
        os.abort()
    if x.ndim == y.ndim + 1 == 4:
        _DAMAGE.append(True)
        return (x @ y)[:, :1]
    return x @ y
