"""Ctrl-C, SIGTERM and SIGHUP all unwind the command, which stops its workers and removes its temporary files."""

import signal
import sys
import time
from traceback import walk_stack
from types import FrameType
from typing import Any, Self

_GRACE_SECONDS = 5.0  # `timeout` sends its signal twice, and a second must not cut the unwinding short


class StopSignals:
    """Within this, each raises KeyboardInterrupt."""

    def __init__(self) -> None:
        self.status = 0  # the exit status that a signal calls for
        self._deaf_until = 0.0

    def __enter__(self) -> Self:
        self._hook, sys.unraisablehook = sys.unraisablehook, self._raise_again
        self._handlers = {
            number: signal.signal(number, self._stop)
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
            if signal.getsignal(number) != signal.SIG_IGN  # as under `nohup`
        }
        return self

    def __exit__(self, *_: object) -> bool:
        """After a signal any exception is its doing, since an import may turn it into another."""
        sys.unraisablehook = self._hook
        for number, handler in self._handlers.items():
            signal.signal(number, signal.SIG_IGN if self.status else handler)  # a repeat must not cut the exit short
        return bool(self.status)

    def _stop(self, number: int, frame: FrameType | None) -> None:
        if any(caller.f_code is self._raise_again.__code__ for caller, _ in walk_stack(frame)):
            _send_soon(number)  # an exception in that hook would be dropped too
        elif time.monotonic() >= self._deaf_until:
            self.status, self._deaf_until = 128 + number, time.monotonic() + _GRACE_SECONDS
            raise KeyboardInterrupt

    def _raise_again(self, lost: Any) -> None:
        """Python drops an exception that is raised in a finalizer, and every import runs one."""
        if not (self.status and isinstance(lost.exc_value, KeyboardInterrupt)):
            self._hook(lost)
            return
        self._deaf_until = 0.0
        _send_soon(self.status - 128)


def _send_soon(number: int) -> None:
    import threading

    threading.Timer(0.01, signal.pthread_kill, [threading.main_thread().ident, number]).start()
