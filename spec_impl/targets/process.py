"""A worker process, seen from outside. Whatever it does, the caller gets a reply or a `Trouble`."""

import contextlib
import math
import os
import pickle
import select
import signal
import subprocess
import threading
from typing import IO, Any

import psutil

from spec_impl.stopwatch import Stopwatch
from spec_impl.targets import worker
from spec_impl.targets.guard import cause_of_death
from spec_impl.targets.launch import PIPE_BYTES, Launched
from spec_impl.targets.replies import Trouble

_POLL_MILLISECONDS = 50
_KEPT_OUTPUT = 2000  # bytes


class Process:
    def __init__(self, launched: Launched, memory_limit: int) -> None:
        self._memory_limit = memory_limit
        self._unread = bytearray()
        self._has_greeted = False
        self._last_output = b""
        self._launched, self._process, self._guard = launched, launched.process, launched.guard
        assert self._process.stdout
        self._replies, self._poll = self._process.stdout, select.poll()
        self._poll.register(self._replies, select.POLLIN)
        self._drain = threading.Thread(target=self._read_output, args=(self._process.stderr,), daemon=True)
        self._drain.start()

    @property
    def alive(self) -> bool:
        return self._process.returncode is None

    def send(self, *message: object) -> None:
        self._last_output = b""
        self._launched.send(*message)

    def receive(self, timeout: float, after_imports: float = math.inf) -> Any:
        """`after_imports` is a shorter limit. It starts again whenever the worker says that it is importing."""
        stopwatch, imported_at = Stopwatch(self._process.pid), 0.0
        while (message := self._next_message()) in (None, ("importing",)):
            if message:
                imported_at = stopwatch.seconds
                continue
            # Its last replies say which call it died in, so they are read first. A child may hold the pipe open.
            has_ended = self._process.poll() is not None
            if self._poll.poll(0 if has_ended else _POLL_MILLISECONDS):
                if not (chunk := os.read(self._replies.fileno(), PIPE_BYTES)):
                    return self._death()
                self._unread += chunk
            elif has_ended:
                return self._death()
            elif self.resident_bytes() > self._memory_limit:
                self.stop()
                cause = f"the process took more than {self._memory_limit >> 20} MiB, and was stopped"
                return Trouble("crash", cause, is_out_of_memory=True)
            else:
                stopwatch.update()
                if stopwatch.is_past(min(timeout, imported_at + after_imports)):
                    self.stop()
                    return Trouble("timeout", "no answer in time")
        if message[0] == "crash":
            self.stop()
        return message[1] if message[0] == "reply" else Trouble(*message)

    def kill(self) -> None:
        self._guard.kill()

    def stop(self) -> None:
        if self._replies.closed:  # another process may have its ID by now
            return
        self._guard.stop()
        self._replies.close()
        with contextlib.suppress(OSError):
            assert self._process.stdin
            self._process.stdin.close()

    @property
    def last_output(self) -> str:
        return self._last_output.decode(errors="replace").strip()

    def _death(self) -> Trouble:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        self.stop()
        self._drain.join(1)
        status = self._process.wait()
        return Trouble("crash", cause_of_death(status), is_out_of_memory=status == -signal.SIGKILL)

    def resident_bytes(self) -> int:
        try:
            return psutil.Process(self._process.pid).memory_info().rss
        except psutil.Error:  # it has just ended
            return 0

    def _next_message(self) -> Any:
        """The first message that has arrived whole, if any."""
        if not self._has_greeted:  # an environment's start-up code may print before the worker runs
            _, greeting, rest = self._unread.partition(worker.GREETING)
            if not greeting:
                return None
            self._unread, self._has_greeted = rest, True
        end = worker.HEADER + int.from_bytes(self._unread[: worker.HEADER], "little")
        if len(self._unread) < end:
            return None
        data, self._unread[:end] = self._unread[worker.HEADER : end], b""
        try:
            return pickle.loads(data)
        except Exception:  # a message that the target has spoilt fails in many ways
            return "crash", "the process gave a reply that cannot be read"

    def _read_output(self, stream: IO[bytes]) -> None:
        with stream:
            while chunk := os.read(stream.fileno(), 1 << 16):
                self._last_output = (self._last_output + chunk)[-_KEPT_OUTPUT:]
