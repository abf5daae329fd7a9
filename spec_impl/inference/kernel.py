"""A kernel that is called as its reference is, given the operands of the declaration."""

import ast
import pickle
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._pytree import tree_map

from spec_impl.errors import UsageError
from spec_impl.inference.binding import Binding, Slot

_COPY = """\
def writable(x):  # a copy with the same strides, unless those repeat an element
    if 0 in x.stride():
        return x.clone()
    copy = x.new_empty_strided(x.shape, x.stride())
    copy.untyped_storage().fill_(0)
    return copy.copy_(x)
"""


@dataclass(frozen=True)
class _Source:
    """Stands among arguments, whose `repr` is then code."""

    text: str

    def __repr__(self) -> str:
        return self.text


def source_of(value: Any) -> str:
    """Code that gives a plain value, or the operand for a slot."""
    return repr(tree_map(lambda leaf: _Source(_leaf_source(leaf)), value))


def _leaf_source(value: Any) -> str:
    if isinstance(value, Slot):
        return value.name
    with suppress(ValueError, SyntaxError):
        if isinstance(value, torch.dtype) or type(ast.literal_eval(repr(value))) is type(value):
            return repr(value)
    try:
        import cloudpickle

        data = b64encode(cloudpickle.dumps(value)).decode()
    except (pickle.PicklingError, TypeError) as error:
        raise UsageError(
            f"an argument cannot be sent to the kernel: {error}", "give tensors and plain values"
        ) from None
    return f'__import__("pickle").loads(__import__("base64").b64decode("{data}"))'


def wrapper(binding: Binding, state: Mapping[str, str], outputs: int, orders: Mapping[str, tuple[int, ...]]) -> str:
    """Returns source that defines `impl` in terms of `kernel`.

    `state` has the kernel's name for each of the reference's. The operands in `orders` get their axes in that order.
    """
    lines = _COPY.splitlines() if binding.changed else []
    lines += [f"{name} = writable({name})" for name in binding.changed]
    for name, order in orders.items():
        back = tuple(sorted(range(len(order)), key=order.__getitem__))
        lines.append(f"{name} = {name}.permute{order}.contiguous().permute{back}  # as in the example")
    keywords = dict(binding.kwargs)
    if binding.state:
        named = source_of({state[own]: Slot(name) for name, own in binding.state.items()})
        arguments = [named, source_of(binding.args), *([source_of(keywords)] if keywords else [])]
        call = f"torch.func.functional_call(kernel, {', '.join(arguments)})"
    else:
        arguments = [*map(source_of, binding.args), *(f"{key}={source_of(item)}" for key, item in keywords.items())]
        call = f"kernel({', '.join(arguments)})"
    count = outputs - len(binding.changed)
    lines.append(f"result = torch.utils._pytree.tree_leaves({call})" if count else call)
    if count:  # a subclass could put its work off until it is read
        lines.append("result = [item for item in result if type(item) in (torch.Tensor, torch.nn.Parameter)]")
        lines.append(f'assert len(result) == {count}, f"got {{len(result)}} plain tensors, and not {count}"')
    returned = [*(["*result"] if count else []), *binding.changed]
    lines.append(
        f"return [{', '.join(returned)}]" if outputs > 1 else f"return {''.join(binding.changed) or 'result[0]'}"
    )
    return "\n    ".join([f"def impl({', '.join(binding.tensors)}):", *lines])
