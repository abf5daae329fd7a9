"""Running pages' examples in another process, so that an example which ends its process only fails."""

import contextlib
import os
import subprocess
import sys
import threading
import time
from dataclasses import replace
from multiprocessing.connection import Connection, Pipe
from typing import IO, Self

from spec_impl.authoring import doctests
from spec_impl.authoring.doctests import BlockResult, doctest_blocks, run_blocks
from spec_impl.spec.markdown import Block, Page, SpecError
from spec_impl.targets.guard import Guard, cause_of_death

_LAUNCH = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve(int(sys.argv[1]))"
_POLL_SECONDS = 0.1
_EXIT_SECONDS = 5.0  # for the process to end by itself, and so remove the examples' temporary files


class PageRunner:
    """Pages share a process for as long as it lives, since importing torch takes longer than most pages do."""

    def __init__(self) -> None:
        self._child: _Child | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if self._child:
            self._child.stop(grace=0 if kind else _EXIT_SECONDS)

    def run(self, page: Page) -> list[BlockResult]:
        if not (blocks := doctest_blocks(page)):
            return []
        if self._child and not self._child.is_alive:
            self._child.stop(grace=0)
            self._child = None
        self._child = self._child or _Child()
        return self._child.run(blocks)


class _EndedError(Exception):
    """The process is gone. The message says how it ended."""


class _Child:
    def __init__(self) -> None:
        self._pipe, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _LAUNCH, str(theirs.fileno()), *sys.path],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # an example may signal its whole group
            )
        self._guard = Guard(self._process)
        self._forwarder = threading.Thread(target=_forward, args=(self._process.stdout,), daemon=True)
        self._forwarder.start()

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def stop(self, grace: float) -> None:
        if self._pipe.closed:
            return
        self._pipe.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(grace)
        self._guard.stop()
        self._forwarder.join(1)

    def run(self, blocks: list[Block]) -> list[BlockResult]:
        with contextlib.suppress(OSError):  # `_receive` will tell how it died
            self._pipe.send(blocks)
        results: list[BlockResult] = []
        unfinished = None
        try:
            while len(results) < len(blocks):
                is_finished, unfinished = self._receive()
                if is_finished:
                    results.append(unfinished)
                    unfinished = None
        except _EndedError as error:
            self.stop(grace=0)
            fatal, *later = blocks[len(results) :]
            results.append(_failed(fatal, unfinished, str(error)))
            # They would lack the names that the page has defined so far.
            results += [BlockResult(block, skipped="an earlier example ended the process") for block in later]
        return results

    def _receive(self) -> tuple[bool, BlockResult]:
        # The process stops a slow block by itself, unless the example is in compiled code or has masked the alarm.
        deadline = time.monotonic() + 2 * doctests.TIME_LIMIT
        with contextlib.suppress(EOFError, OSError):
            while self.is_alive or self._pipe.poll():  # a process that an example started may hold the pipe open
                if self._pipe.poll(_POLL_SECONDS):
                    message: tuple[bool, BlockResult] = self._pipe.recv()
                    return message
                if time.monotonic() > deadline:
                    raise _EndedError(f"the block ran for more than {doctests.TIME_LIMIT:g} s")
        self.stop(_EXIT_SECONDS)
        raise _EndedError(cause_of_death(self._process.returncode))


def _forward(output: IO[bytes]) -> None:
    """What doctest does not capture goes by way of this process, so that a full log cannot fail an example."""
    with output:
        for line in output:
            sys.stderr.write(line.decode(errors="replace"))


def _failed(block: Block, unfinished: BlockResult | None, cause: str) -> BlockResult:
    if not unfinished:
        return BlockResult(block, error=SpecError(block.place, f"{cause} before the block's first example"))
    *earlier, running = unfinished.mismatches
    return replace(unfinished, mismatches=(*earlier, replace(running, got=f"Stopped: {cause}\n")))


def serve(descriptor: int) -> None:
    """The other process. Before each example it sends the result that stands if it gets no further."""
    pipe, server = Connection(descriptor), os.getpid()

    def send(is_finished: bool, result: BlockResult) -> None:
        if os.getpid() != server:  # an example forked, and its child went on too
            os._exit(0)
        pipe.send((is_finished, result))

    with contextlib.suppress(EOFError):
        while True:
            for result in run_blocks(pipe.recv(), before_example=lambda unfinished: send(False, unfinished)):
                send(True, result)
