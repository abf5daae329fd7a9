"""The operators that `spec_impl` exports."""

from collections.abc import Callable

import torch

Operator = Callable[..., torch.Tensor]

OPERATORS: dict[str, Operator] = {}


def export(operator: Operator) -> Operator:
    operator.__module__ = "spec_impl"  # where help() and pickle look for it
    OPERATORS[operator.__name__] = operator
    return operator
