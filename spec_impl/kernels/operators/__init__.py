"""The operators, in one module for each RFC. Importing a module exports the operators that it defines."""

import importlib
import pkgutil

from spec_impl.kernels.frontend.registry import OPERATORS

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

__all__ = ["OPERATORS"]
