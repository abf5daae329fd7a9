"""Implementations that the checker must tell apart: realistic wrong ones, and right ones that differ as permitted.

There is a module for each RFC. An entry is a function on torch tensors, which is checked as `--impl` checks a user's.
One whose name ends in `_` stands for an in-place method, and one that starts with `symbol_` for `x + y` or the like.
"""

import importlib
import pkgutil
from dataclasses import dataclass
from pathlib import Path

from spec_impl.targets.libraries import Library, UserFunction


@dataclass(frozen=True)
class Entry:
    function: UserFunction
    operator: str
    dtype: str
    breaks: frozenset[str] = frozenset()
    variants: frozenset[str] = frozenset()
    gradients: bool = False
    repeats: bool = True
    some: bool = False
    is_about_values: bool = False  # so that it needs no views, and none of the shared clauses
    is_ordinary: bool = False  # so that it may break no other clause in passing
    allow: str = ""  # a variant that is off by default, and that does not excuse it
    is_gross: bool = False  # so that even `--quick` must catch it in every clause

    def __str__(self):
        return f"{self.function.library.path.stem}.{self.function.name}-{self.operator}-{self.dtype}"


_ENTRIES = []


def wrong(operator, dtype, clauses, repeats=True, some=False, gradients=False, allow=""):
    """The function breaks these clauses and no others. The operator's own are named by their slugs.

    A fault that reads stale memory does not always repeat, so its script may pass. One that spoils few elements
    breaks `some` of the clauses: those of the inputs that the seed puts there.
    """
    breaks = _named(operator, clauses)
    gradients = gradients or any(".grad" in name for name in breaks)
    return _enter(operator, dtype, breaks, gradients=gradients, repeats=repeats, some=some, allow=allow)


def wrong_values(operator, dtype, clauses, allow="", is_gross=False):
    """As `wrong`, for a fault in a formula. It is held only to the operator's own clauses, which is quicker."""
    breaks = _named(operator, clauses)
    gradients = any(".grad" in name for name in breaks)
    return _enter(operator, dtype, breaks, gradients=gradients, is_about_values=True, allow=allow, is_gross=is_gross)


def right(operator, dtype, variants="", gradients=False):
    """The function breaks nothing, and takes these variants and no others."""
    return _enter(operator, dtype, variants=frozenset(variants.split()), gradients=gradients)


def right_values(operator, dtype, variants="", gradients=False):
    """As `right`, for the operator's own clauses."""
    return _enter(operator, dtype, variants=frozenset(variants.split()), gradients=gradients, is_about_values=True)


def ordinary(operator, dtype, shoulds="", gradients=True):
    """A good kernel of the usual kind, on which an alarm would be false. It breaks exactly these SHOULDs."""
    return _enter(
        operator, dtype, _named(operator, shoulds), gradients=gradients, is_about_values=True, is_ordinary=True
    )


def entries():
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return sorted(_ENTRIES, key=lambda entry: (entry.operator, entry.dtype, str(entry)))  # so that they share pools


def _named(operator, clauses):
    return frozenset(name if "." in name else f"{operator}.{name}" for name in clauses.split())


def _enter(*facts, **more):
    def decorate(function):
        place = UserFunction(Library(Path(importlib.import_module(function.__module__).__file__)), function.__name__)
        _ENTRIES.append(Entry(place, *facts, **more))
        return function

    return decorate
