"""A reference, an example and a kernel, from the files that `opspec compare` is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only

from spec_impl.errors import UsageError, unknown
from spec_impl.inference.binding import as_arguments
from spec_impl.inference.kernel import source_of
from spec_impl.oracle import Function, Reference, load_reference, watched
from spec_impl.spec.markdown import Place
from spec_impl.spec.model import ReferenceName
from spec_impl.targets.libraries import Library, UserFunction, Wrapped, named_by

_DTYPES = ("float16", "bfloat16", "float32", "float64")


@dataclass(frozen=True)
class Problem:
    reference: Callable[..., Any]
    example: Sequence[Any]
    init: Sequence[Any]  # the arguments with which a class is made
    dtype: str | None
    files: list[Path]

    def kernel(self, given: str, device: str) -> Wrapped:
        """The kernel that `given` names, as source that loads it in the target's process."""
        function = _named(given, "ModelNew")
        making = [
            function.selection(),
            "if isinstance(impl, type):",
            "    torch.manual_seed(0)",
            f"    impl = impl.apply if issubclass(impl, torch.autograd.Function) else impl(*{source_of(self.init)})",
            "if isinstance(impl, torch.nn.Module):",
            f"    impl.to({device!r}{f', torch.{self.dtype}' if self.dtype else ''})",
        ]
        return Wrapped(function.library, function.name, "\n".join(making))


def load_problem(reference: str, inputs: str | None, dtype: str | None) -> Problem:
    if dtype is not None and dtype not in _DTYPES:
        raise unknown("dtype", dtype, _DTYPES)
    named = _named(reference, "Model")
    maker = _named(inputs, "get_inputs") if inputs else UserFunction(named.library, "get_inputs")
    loaded = {library: _loaded(library) for library in dict.fromkeys([named.library, maker.library])}
    own = loaded[named.library]

    function, init = _found(own, named), []
    if "get_init_inputs" in own.functions:
        init = list(_called(own, "get_init_inputs", own.functions["get_init_inputs"]))
    if isinstance(function, type):
        function = _called(own, named.name, function, *init)
    if not inputs and "get_inputs" not in own.functions:
        hint = "give --inputs FILE.py:FUNC, a function that returns the arguments of one call"
        raise UsageError(f"there is no example, since {named.library} has no `get_inputs`", hint)
    example = as_arguments(_called(loaded[maker.library], maker.name, _found(loaded[maker.library], maker)))

    if dtype:
        example = tree_map_only(Tensor, lambda tensor: _cast(tensor, getattr(torch, dtype)), example)
    if isinstance(function, nn.Module):
        # A kernel for KernelBench has no backward pass, so only the example can ask for gradients.
        asks = any(isinstance(item, Tensor) and item.requires_grad for item in tree_leaves(example))
        function = function.to(getattr(torch, dtype)) if dtype else function
        function = function if asks else function.requires_grad_(False)
    return Problem(function, example, init, dtype, [path for library in loaded if (path := library.path)])


def _named(given: str, default: str) -> UserFunction:
    try:
        found = named_by(given)
    except UsageError:
        raise UsageError(
            f"there is no file {given.rpartition(':')[0] or given}", "write FILE.py, or FILE.py:NAME"
        ) from None
    return found if isinstance(found, UserFunction) else UserFunction(found, default)


def _loaded(library: Library) -> Reference:
    return load_reference(ReferenceName(Place(library.path or Path(str(library)), 1), library.source))


def _found(loaded: Reference, function: UserFunction) -> Any:
    if function.name not in loaded.functions:
        hint = unknown("function", function.name, loaded.functions).help
        raise UsageError(f"{function.library} has no `{function.name}`", hint)
    return loaded.functions[function.name]


def _called(loaded: Reference, name: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """The function's result from a fixed seed, so that an example or a module is the same in every run."""
    torch.manual_seed(0)
    try:
        return watched(lambda: function(*arguments), may_round=True)
    except (Exception, SystemExit) as error:
        raise Function(f"`{name}`", loaded.place_of(name), (), function).failed(error, "its call") from None


def _cast(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    return tensor.detach().to(dtype).requires_grad_(tensor.requires_grad) if tensor.is_floating_point() else tensor
