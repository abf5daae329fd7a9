"""Where the commands write. Nothing that is printed is read as markup."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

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


def console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def print_error(error: UsageError, stderr: bool = True) -> None:
    from spec_impl.results import printable

    console(stderr).print(Text.assemble(("error", "bold red"), ": ", printable(str(error))))
    if error.help:
        console(stderr).print(Text.assemble((" help", "bold cyan"), ": ", printable(error.help)))


@contextmanager
def progress(total: int) -> Iterator[Callable[[str], None]]:
    """Gives a function to call at the end of each step. The bar shows on a terminal only, and leaves no trace."""
    errors = console(stderr=True)
    columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    with Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal) as bar:
        task = bar.add_task("starting the target", total=total)
        yield lambda description: bar.update(task, advance=1, description=description)


@contextmanager
def long_progress() -> Iterator[Callable[[str, int, int], None]]:
    """Gives a function to call with a description, the work done and the total. The bar shows the time left."""
    errors, started = console(stderr=True), time.monotonic()
    columns = (BarColumn(), TaskProgressColumn(), TextColumn("{task.description}", markup=False))

    def update(description: str, done: int, total: int) -> None:
        # Jobs end together, so the speed between the latest reports would mislead.
        left = f"{timedelta(seconds=round((time.monotonic() - started) * (total / done - 1)))} left  " if done else ""
        bar.update(task, description=left + description, completed=done, total=total)

    with Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal) as bar:
        task = bar.add_task("", total=None)
        yield update
