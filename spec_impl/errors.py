"""Errors that are the user's to fix. The command line prints them without a traceback."""

import difflib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any


class UsageError(Exception):
    """The command cannot do its job. The message names the cause, and `help` says what to do."""

    def __init__(self, message: str, help: str = "") -> None:
        super().__init__(message)
        self.help = help

    def __reduce__(self) -> tuple[object, ...]:
        """Errors travel between processes, and pickle would call a subclass's constructor with the wrong arguments."""
        return _rebuilt, (type(self), str(self)), vars(self)


def _rebuilt(kind: type[UsageError], message: str) -> UsageError:
    return kind.__new__(kind, message)


class Interrupted(KeyboardInterrupt):
    """A signal stopped the work. `found` is as much of its result as there was by then."""

    def __init__(self, found: Any) -> None:
        super().__init__()
        self.found = found

    def __reduce__(self) -> tuple[object, ...]:
        return Interrupted, (self.found,)


@contextmanager
def keeping(found: Callable[[], object]) -> Iterator[None]:
    """Makes an interruption carry what has been found."""
    try:
        yield
    except KeyboardInterrupt:
        raise Interrupted(found()) from None


@contextmanager
def showing_help() -> Iterator[None]:
    """Puts an error's `help` in its traceback, for a caller in Python."""
    try:
        yield
    except UsageError as error:
        error.add_note(error.help)
        raise


def unknown(kind: str, name: str, choices: Iterable[str]) -> UsageError:
    """The error for a name that is not among `choices`, with the nearest one."""
    known = list(choices)
    by_lower_case = {choice.lower(): choice for choice in known}
    swapped = [choice for choice in by_lower_case if sorted(choice) == sorted(name.lower())]  # the commonest slip
    if nearest := swapped or difflib.get_close_matches(name.lower(), by_lower_case, n=1):
        hint = f"did you mean `{by_lower_case[nearest[0]]}`?"
    else:
        hint = "choose from " + ", ".join(known[:30]) + (", …" if len(known) > 30 else "")
    return UsageError(f"unknown {kind} `{name}`", hint)
