"""Tensor operators that do what their RFCs say, on torch tensors, with gradients.

`dir(spec_impl)` lists them. They load on first use, so reading an RFC or the reference never imports torch.
"""

import builtins as _builtins
import importlib.util as _importlib_util
import typing as _typing


def _operators() -> dict[str, _typing.Any]:
    from spec_impl.kernels.operators import OPERATORS

    return OPERATORS


def __getattr__(name: str) -> _typing.Any:
    if name == "__all__":
        # `from spec_impl import *` must not replace Python's own `abs`, `max`, `sum` and others.
        return sorted(name for name in _operators() if not hasattr(_builtins, name))
    # `from spec_impl import reference` asks here before it looks for the submodule.
    may_be_operator = name.isidentifier() and name[0] != "_" and not _importlib_util.find_spec(f"{__name__}.{name}")
    if may_be_operator and name in _operators():
        globals()[name] = _operators()[name]
        return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_operators(), *(name for name in globals() if name.startswith("__"))])
