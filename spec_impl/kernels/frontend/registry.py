"""The operators that `spec_impl` exports."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch

Operator = Callable[..., torch.Tensor]
_Exported = TypeVar("_Exported", bound=Callable[..., Any])

OPERATORS: dict[str, Callable[..., Any]] = {}  # each returns a tensor, or a tuple of them


def export(operator: _Exported) -> _Exported:
    operator.__module__ = "spec_impl"  # where help() and pickle look for it
    OPERATORS[operator.__name__] = operator
    return operator
