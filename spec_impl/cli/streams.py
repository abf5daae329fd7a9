"""Standard output and standard error that never raise, so that a command's files and status do not depend on them."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import TextIO, cast


class QuietStream:
    """After a failed write it keeps the error, and drops the rest of the text."""

    def __init__(self, stream: TextIO) -> None:
        self.error: OSError | None = None
        self.encoding, self.isatty, self.fileno = stream.encoding, stream.isatty, stream.fileno
        self._stream = stream
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # clauses have signs that not every terminal can encode

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
        except OSError as error:
            self._give_up(error)
        return len(text)

    def flush(self) -> None:
        try:
            self._stream.flush()
        except OSError as error:
            self._give_up(error)

    def _give_up(self, error: OSError) -> None:
        self.error = error
        _discard(self.fileno())  # or Python would fail again as it exits, on what is left in the buffer


@contextmanager
def quiet_streams() -> Iterator[QuietStream]:
    """Gives standard output."""
    out, errors = QuietStream(sys.stdout or _reopened(1)), QuietStream(sys.stderr or _reopened(2))
    with redirect_stdout(cast(TextIO, out)), redirect_stderr(cast(TextIO, errors)):
        try:
            yield out
        finally:
            out.flush()
            errors.flush()


def is_output_lost() -> bool:
    return isinstance(sys.stdout, QuietStream) and sys.stdout.error is not None


def _reopened(descriptor: int) -> TextIO:
    """A stream for a descriptor that was closed, which the next file or pipe to be opened would otherwise take."""
    _discard(descriptor)
    return os.fdopen(descriptor, "w", closefd=False)


def _discard(descriptor: int) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    os.set_inheritable(descriptor, True)
