"""Where the commands write. Nothing that is printed is read as markup."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from itertools import count

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
)
from rich.text import Text

from spec_impl.errors import UsageError

_LINE_SECONDS = 10.0  # at least, before each line of progress in a log


def console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def print_error(error: UsageError) -> None:
    from spec_impl.results import printable

    console(stderr=True).print(Text.assemble(("error", "bold red"), ": ", printable(str(error))))
    if error.help:
        console(stderr=True).print(Text.assemble((" help", "bold cyan"), ": ", printable(error.help)))


def print_note(text: str) -> None:
    from spec_impl.results import printable

    console(stderr=True).print(Text.assemble((" note", "bold cyan"), ": ", printable(text)))


class _Log:
    """Progress where no bar can show: a plain line now and then, so that a short run prints none."""

    def __init__(self, errors: Console) -> None:
        self._errors = errors
        self._started = self._last = time.monotonic()

    def tell(self, text: str) -> None:
        now = time.monotonic()
        if not self._errors.file.isatty() and now - self._last >= _LINE_SECONDS:
            self._errors.print(f"[{timedelta(seconds=round(now - self._started))}] {text}")
            self._last = now


@contextmanager
def progress(total: int) -> Iterator[Callable[[str], None]]:
    """Gives a function to call at the end of each step. The bar shows on a terminal only, and leaves no trace."""
    errors = console(stderr=True)
    log, steps = _Log(errors), count(1)

    def advance(description: str) -> None:
        bar.update(task, advance=1, description=description)
        log.tell(f"{next(steps)} of {total} done: {description}")

    columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    with Progress(*columns, console=errors, transient=True, disable=not errors.file.isatty()) as bar:
        task = bar.add_task("starting the target", total=total)
        yield advance


@contextmanager
def long_progress() -> Iterator[Callable[[str, int, int], None]]:
    """Gives a function to call with a description, the work done and the total. The bar shows the time left."""
    errors, started = console(stderr=True), time.monotonic()
    log = _Log(errors)
    columns = (BarColumn(), TaskProgressColumn(), TextColumn("{task.description}", markup=False))

    def update(description: str, done: int, total: int) -> None:
        # Jobs end together, so the speed between the latest reports would mislead.
        left = f"{timedelta(seconds=round((time.monotonic() - started) * (total / done - 1)))} left  " if done else ""
        bar.update(task, description=left + description, completed=done, total=total)
        log.tell(f"{done:,} of {total:,} inputs done: {left}{description}")

    with Progress(*columns, console=errors, transient=True, disable=not errors.file.isatty()) as bar:
        task = bar.add_task("", total=None)
        yield update
