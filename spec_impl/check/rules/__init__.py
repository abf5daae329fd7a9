"""The checks that prose clauses name. A check is a function of one of the kinds in `kinds`, found by its name."""

import importlib
import inspect
import pkgutil
from functools import cache
from typing import Any

from spec_impl.check.rules.kinds import Check


@cache
def checks() -> dict[str, Check[Any]]:
    modules = [importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)]
    return dict(pair for module in modules for pair in inspect.getmembers(module, lambda item: isinstance(item, Check)))
