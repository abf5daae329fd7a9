"""Running a page's code with nobody at the keyboard: it may neither wait for input nor go on for ever."""

import io
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NoReturn


class Stopped(BaseException):
    """Not an `Exception`, so that a loop which retries on errors ends too."""

    __module__ = "builtins"  # a report names it without this module's path


class _NoInput(io.StringIO):
    def read(self, size: int | None = -1, /) -> NoReturn:
        raise Stopped("an example cannot read input")

    readline = read


@contextmanager
def unattended(seconds: float) -> Iterator[None]:
    def stop(*_: object) -> NoReturn:
        raise Stopped(f"the block ran for more than {seconds:g} s")

    with ExitStack() as restore:
        restore.callback(setattr, sys, "stdin", sys.stdin)
        sys.stdin = _NoInput()
        if hasattr(signal, "SIGALRM") and threading.current_thread() is threading.main_thread():
            restore.callback(signal.signal, signal.SIGALRM, signal.signal(signal.SIGALRM, stop))
            # The timer repeats, since the block's later examples still run.
            restore.callback(
                signal.setitimer, signal.ITIMER_REAL, *signal.setitimer(signal.ITIMER_REAL, seconds, seconds)
            )
        yield
