"""The conditions under which a reference runs: it may neither round to a float nor go on for ever."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from spec_impl.exact.numbers import IN_REFERENCE

TIME_LIMIT = 20.0  # seconds of processor time for one input, so that a busy machine raises no false alarm


class StuckError(BaseException):
    """Not an `Exception`, so that a loop which retries on errors ends too."""


@contextmanager
def running_reference(progress: Callable[[], int]) -> Iterator[None]:
    """`progress` counts the inputs that are done."""
    last = progress()

    def look(*_: object) -> None:
        nonlocal last
        if last == (last := progress()):
            raise StuckError(f"it has run for {TIME_LIMIT:g} s")

    with ExitStack() as restore:
        restore.callback(IN_REFERENCE.reset, IN_REFERENCE.set(True))
        if threading.current_thread() is threading.main_thread():
            restore.callback(signal.signal, signal.SIGVTALRM, signal.signal(signal.SIGVTALRM, look))
            earlier = signal.setitimer(signal.ITIMER_VIRTUAL, TIME_LIMIT, TIME_LIMIT)
            restore.callback(signal.setitimer, signal.ITIMER_VIRTUAL, *earlier)
        yield
