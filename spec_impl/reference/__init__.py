"""Exact results, before any rounding. Each module is the `reference` of one RFC, and is loaded as a user's is.

It has a function for each operator, and one for each term that the RFC's tables name in backticks. A gradient is
derived, unless `OPERATOR_grad_OPERAND` gives it: where the formula has no derivative, or the RFC asks for another.
"""

import importlib
import inspect
import pkgutil
from collections.abc import Callable
from functools import cache
from typing import Any


@cache
def functions(is_for_rows: bool = False) -> dict[str, Callable[..., Any]]:
    """Every public function of this package's modules, by name. An RFC that names no reference borrows from these.

    Where two modules define one name, the later one's is about rows. `Phrases` takes its words from the same module.
    """
    modules = [importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)]
    return {
        name: function
        for module in (modules if is_for_rows else reversed(modules))
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if function.__module__ == module.__name__ and not name.startswith("_")
    }
