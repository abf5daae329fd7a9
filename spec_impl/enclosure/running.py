"""Runs a formula on the CPU, whatever device it names, and leaves the tensors that it was given as they were."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any
from weakref import WeakSet

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from spec_impl.enclosure.choices import each

# On a CPU these are slow in 16 bits, or missing.
WIDENED = {"mm", "bmm", "mv", "addmm", "baddbmm", "addmv", "convolution", "convolution_backward"}
WIDENED |= {"avg_pool3d", "avg_pool3d_backward"}


def copies_of(operands: Sequence[Tensor | None]) -> list[Any]:
    return [None if operand is None else operand.detach().to("cpu", copy=True) for operand in operands]


def run_plainly(function: Callable[..., Any], operands: Sequence[Tensor | None]) -> list[Tensor]:
    """Returns the outputs that torch gives for `function(*operands)` on the CPU."""
    with torch.no_grad():
        return Run().follow(function, copies_of(operands))


class OnCpu(TorchFunctionMode):
    """Moves to the CPU the tensors that a formula makes, and those that it takes from a closure."""

    def __torch_function__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), dict(kwargs or {})
        if name == "cuda":
            return args[0].cpu()
        if name == "to":
            args = ["cpu" if isinstance(item, str | torch.device) else item for item in args]
        if kwargs.get("device") is not None:
            kwargs["device"] = "cpu"
        if torch.accelerator.is_available():
            args = tree_map_only(Tensor, Tensor.cpu, args)
            kwargs = tree_map_only(Tensor, Tensor.cpu, kwargs)
        return self.call(name, func, args, kwargs)

    def call(self, name: str, func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        return func(*args, **kwargs)


class Run(TorchDispatchMode):  # type: ignore[no-untyped-call]
    """One run of a formula. What it writes to a tensor from a closure, such as a module's buffer, is undone."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._own: WeakSet[Any] = WeakSet()  # the storages of the operands, and those that the run has made
        self._saved: dict[Any, Any] = {}  # a copy of each other storage that it has written to

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or else torch imports its compiler, which takes seconds

    def calls(self) -> OnCpu:
        return OnCpu()

    def follow(self, function: Callable[..., Any], operands: Sequence[Tensor | None]) -> list[Tensor]:
        """Returns the outputs. The operands may be changed, so they should be copies."""
        self._own.update(operand.untyped_storage() for operand in operands if operand is not None)
        try:
            with self, self.calls():
                result = function(*operands)
                outputs = [result] if isinstance(result, Tensor) else result
                return [item.cpu() if item.untyped_storage() in self._own else item.cpu().clone() for item in outputs]
        finally:
            for storage, saved in self._saved.items():
                storage.copy_(saved)

    def __torch_dispatch__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        for position, name in _written(func):
            each(args[position] if position < len(args) else kwargs.get(name), self._save, Tensor)
        is_widened = func.overloadpacket.__name__ in WIDENED and not func._schema.is_mutable
        dtypes = {item.dtype for item in args if isinstance(item, Tensor)} if is_widened else set()
        if dtypes in ({torch.float16}, {torch.bfloat16}):
            (narrow,) = dtypes
            result = each(func(*each(args, Tensor.float, Tensor), **kwargs), lambda item: item.to(narrow), Tensor)
            result = tuple(result) if isinstance(result, list) else result
        else:
            result = func(*args, **kwargs)
        if not (func.is_view or func._schema.is_mutable) or func is torch.ops.aten.lift_fresh.default:
            each(result, lambda item: self._own.add(item.untyped_storage()), Tensor)
        return result

    def _save(self, tensor: Tensor) -> None:
        storage = tensor.untyped_storage()
        if storage not in self._own and storage not in self._saved:
            self._saved[storage] = storage.clone()  # type: ignore[no-untyped-call]


@cache
def _written(func: Any) -> list[tuple[int, str]]:
    """Returns the arguments to which an operator may write. The schema of batch norm does not admit to its own."""
    return [
        (position, item.name)
        for position, item in enumerate(func._schema.arguments)
        if (item.alias_info and item.alias_info.is_write) or item.name in ("running_mean", "running_var")
    ]
