"""A reference and its example, as one function from a list of tensors to a list of tensors."""

import inspect
import keyword
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import keystr, tree_leaves, tree_map, tree_map_with_path

from spec_impl.enclosure import run_plainly

# The names that a repro script, or a declaration, has for other things.
_TAKEN = re.compile(r"out|dout|impl|kernel|library|np|torch|sys|got|op|earlier|destination|result|size\d+")
_TAKEN_AFFIX = re.compile(r"(grad|out|last)_.*|.*_memory")


@dataclass(frozen=True)
class Slot:
    """Where an operand stands among the arguments."""

    name: str


@dataclass(frozen=True, eq=False)
class Binding:
    reference: Callable[..., Any]
    args: tuple[Any, ...]  # with a slot for each tensor
    kwargs: Mapping[str, Any]
    tensors: Mapping[str, Tensor]  # the example's own, by the name of the operand
    state: Mapping[str, str] = field(default_factory=dict)  # for each operand that a module holds, its name there
    changed: tuple[str, ...] = ()  # the operands that the reference writes to, which count as outputs

    @staticmethod
    def of(reference: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> "Binding":
        """Each tensor among the arguments becomes an operand. `with_state` adds a module's parameters and buffers."""
        tensors: dict[str, Tensor] = {}

        def with_slots(name: str, argument: Any) -> Any:
            def slot(path: Any, item: Any) -> Any:
                if not isinstance(item, Tensor):
                    return item
                own = _free_name(name + keystr(path), tensors)
                tensors[own] = item
                return Slot(own)

            return tree_map_with_path(slot, argument)

        slots = tuple(map(with_slots, _argument_names(reference, len(args)), args))
        return Binding(reference, slots, {name: with_slots(name, item) for name, item in kwargs.items()}, tensors)

    def with_state(self, names: Collection[str]) -> "Binding":
        """These parameters and buffers of the module become operands."""
        tensors, state = dict(self.tensors), {}
        for name, tensor in state_of(self.reference).items():
            if name in names:
                own = _free_name(name, tensors)
                tensors[own], state[own] = tensor, name
        return replace(self, tensors=tensors, state=state)

    def with_changes(self, tensors: Sequence[Tensor]) -> "Binding":
        """Runs the reference on these, to learn which it writes to."""
        versions: list[int] = []

        def operands_after(*copies: Tensor) -> Sequence[Tensor]:
            self.returned(copies)
            versions.extend(copy._version for copy in copies)
            return copies

        # Batch norm writes to its statistics without counting a version.
        afterwards = zip(self.tensors, tensors, run_plainly(operands_after, tensors), versions, strict=True)
        changed = (name for name, old, new, version in afterwards if version or ((new != old) & (old == old)).any())
        return replace(self, changed=tuple(changed))

    def __call__(self, *tensors: Tensor) -> list[Tensor]:
        """Returns the tensors in the result, and then the changed operands. Those given stay as they are."""
        given = dict(zip(self.tensors, tensors, strict=True))
        given |= {name: given[name].clone() for name in self.changed}
        results = [item for item in tree_leaves(self.returned(list(given.values()))) if isinstance(item, Tensor)]
        return [*results, *(given[name] for name in self.changed)]

    def returned(self, tensors: Sequence[Tensor]) -> Any:
        """What the reference returns, given a tensor on the CPU for each operand."""
        given = dict(zip(self.tensors, tensors, strict=True))
        args, kwargs = tree_map(
            lambda item: given[item.name] if isinstance(item, Slot) else item, (self.args, dict(self.kwargs))
        )
        if not isinstance(self.reference, nn.Module):
            return self.reference(*args, **kwargs)
        state = {own: given[name] for name, own in self.state.items()}
        for name, tensor in state_of(self.reference).items():
            if name not in state:  # the call may write to a buffer, and the user's must stay as it is
                state[name] = tensor.detach().to("cpu", copy=not isinstance(tensor, nn.Parameter))
        return torch.func.functional_call(self.reference, state, args, kwargs)


def as_arguments(example: Any) -> tuple[Any, ...]:
    """An example of one tensor need not be in a tuple."""
    return tuple(example) if isinstance(example, tuple | list) else (example,)


def state_of(function: object) -> dict[str, Tensor]:
    """A module's parameters, and then its buffers. Any other callable has none."""
    if not isinstance(function, nn.Module):
        return {}
    return {**dict(function.named_parameters()), **dict(function.named_buffers())}


def _argument_names(reference: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = inspect.signature(reference.forward if isinstance(reference, nn.Module) else reference).parameters
    except ValueError:  # a built-in function does not tell
        return [f"x{number}" for number in range(count)] if count > 1 else ["x"]
    named = [name for name, item in parameters.items() if item.kind <= item.POSITIONAL_OR_KEYWORD]
    return [*named, *(f"x{number}" for number in range(len(named), count))]


def _free_name(wanted: str, used: Collection[str]) -> str:
    name = re.sub(r"\W+", "_", wanted).strip("_")
    if not name.isidentifier() or _TAKEN_AFFIX.fullmatch(name):
        name = f"the_{name}_"
    while name in used or keyword.iskeyword(name) or _TAKEN.fullmatch(name):
        name += "_"
    return name
