"""Runs a formula, and keeps an interval beside each of its tensors.

Each step runs as it was written, which gives its dtype, its layout and its exceptions. Its rule then gives its
interval. An interval belongs to a storage, so a view needs no rule, and sees what is written through another.
"""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from inspect import unwrap
from itertools import chain, zip_longest
from math import prod
from types import FrameType
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from spec_impl.enclosure import elementwise, sums  # noqa: F401  # importing them registers their rules
from spec_impl.enclosure.choices import MAY_BE_ABSENT, each, integer_radius
from spec_impl.enclosure.composites import COMPOSITES, IN_THE_DTYPE, REPLACEMENTS
from spec_impl.enclosure.hardware import ALLOWED, Origins
from spec_impl.enclosure.intervals import (
    FOR_INTEGERS,
    RULES,
    Interval,
    Step,
    TooLargeError,
    UnknownStepError,
    cast,
    given,
    limits,
)
from spec_impl.enclosure.running import OnCpu, Run

MOST_ELEMENTS = 2**23
WITH_MASKS = {"index", "index_put", "_index_put_impl"}
LOGIC = {"logical_and", "logical_or", "logical_xor", "logical_not"}


class Steps(Run):  # type: ignore[no-untyped-call]
    """Follows the ATen operators of a formula, and of its backward pass."""

    def __init__(self, most_elements: int = MOST_ELEMENTS, doubtful: bool | None = None) -> None:
        super().__init__()
        self._most_elements, self._doubtful = most_elements, doubtful
        self.has_doubtful_places = False
        self.is_for_gradients = False
        self._stored = 0.0
        self.has_guessed = False  # whether Python took a branch on an unsure value
        self._intervals: WeakKeyDictionary[Any, Interval] = WeakKeyDictionary()
        self._copied: WeakSet[Any] = WeakSet()  # the storages on both sides of a view as another dtype
        self._origins = Origins() if ALLOWED.get() else None
        self._decomposing: list[Any] = []
        self._lines: dict[int, str] = {}  # the user's line for each of autograd's nodes, by its number

    def calls(self) -> OnCpu:
        return Calls(self)

    def refusal(self, what: str, *help: str) -> UnknownStepError:
        """Returns the error for the step that is running, with the line of the formula that it comes from."""
        if line := _users_line():
            what += f", at {line}"
        elif (node := torch._C._current_autograd_node()) and (line := self._lines.get(node._sequence_nr(), "")):
            what += f", in the gradient of {line}"
        return UnknownStepError(what, *help)

    def note_line(self, first_node: int) -> None:
        if nodes := range(first_node, torch._C._autograd._get_sequence_nr()):
            self._lines |= dict.fromkeys(nodes, _users_line())

    def read(self, tensor: Tensor) -> Interval:
        whole = self._whole(tensor)
        if tensor.is_floating_point() and _is_placed(whole.value, tensor) and _is_placed(whole.radius, tensor):
            return whole
        value = _placed(whole.value, tensor) if tensor.is_floating_point() else tensor
        return replace(whole, value=value, radius=None if whole.radius is None else _placed(whole.radius, tensor))

    def start_backward(self, outputs: Sequence[Tensor]) -> None:
        """Lets the backward pass read each output in the place of a wider tensor from which it was cast."""
        self._stored = max((limits(item.dtype).unit for item in outputs if item.is_floating_point()), default=0)
        for output in outputs:
            stored = self._intervals.get(output.untyped_storage())
            for storage, interval in list(self._intervals.items()):
                is_wider = interval.dtype.itemsize > output.itemsize
                # A cast shares its operand's values.
                if stored and is_wider and interval.value.untyped_storage() is stored.value.untyped_storage():
                    self._intervals[storage] = replace(interval, radius=stored.radius)

    def _whole(self, tensor: Tensor) -> Interval:
        storage = tensor.untyped_storage()
        if storage not in self._intervals:
            if not tensor.is_floating_point():
                return Interval(tensor.dtype, tensor)
            self._intervals[storage] = given(tensor.detach().as_strided([_capacity(tensor)], [1], 0))
        return self._intervals[storage]

    def _write(self, tensor: Tensor, new: Interval) -> None:
        """Integers are written into the tensor itself, so that the formula goes on with the exact choices."""
        is_part = tensor.numel() != _capacity(tensor)
        old = self._whole(tensor) if is_part else new

        def merged(before: Tensor | None, after: Tensor) -> Tensor:
            if not is_part and (_is_placed(after, tensor) or _layout(after) == _layout(tensor)):
                return after
            size = [_capacity(tensor)]
            if is_part and before is not None:
                whole = before.as_strided(size, [1], 0).clone()
            else:
                whole = torch.zeros(size, dtype=torch.float64)
            _placed(whole, tensor).copy_(after)
            return whole

        if tensor.is_floating_point():
            value = merged(old.value, new.value)
        else:
            value = torch.empty(0)
            tensor.data.copy_(new.value)
        radius = None if old.radius is None and new.radius is None else merged(old.radius, new.radii)
        floor, is_whole = min(old.floor, new.floor), old.is_whole and new.is_whole
        self._intervals[tensor.untyped_storage()] = Interval(
            tensor.dtype, value, radius, floor, is_whole, new.chosen_from, None if is_part else new.factors
        )

    def __torch_dispatch__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name, function, is_view, destinations = _described(func)
        if _is_alias(func):  # autograd takes these apart, but it does not see the steps of a decomposition
            with self:
                return func.decompose(*args, **kwargs)
        if is_view:
            return super().__torch_dispatch__(func, types, args, kwargs)
        if torch.Tag.nondeterministic_seeded in func.tags and not _is_turned_off(func, args, kwargs):
            hint = "pass the random values in as an argument, or turn dropout off with `eval()` or p=0"
            raise self.refusal(f"{func} is random", hint)
        tensors: list[Tensor] = []
        each([args, list(kwargs.values())], tensors.append, Tensor)
        self._refuse_what_cannot_be_followed(func, name, tensors)
        if name == "_local_scalar_dense":
            return self.as_python(args[0], "item").item()
        if func is torch.ops.aten.view.dtype:
            return self._bits(*args)
        if name == "nonzero" and not destinations:
            return self._nonzero(args[0])
        if name in WITH_MASKS and any(map(self._is_unsure_mask, args[1])):
            places = [self._nonzero(item).unbind(1) if self._is_unsure_mask(item) else [item] for item in args[1]]
            args = [args[0], list(chain(*places)), *args[2:]]
            return self.__torch_dispatch__(func, types, args, kwargs)
        is_integer = name in LOGIC or not any(tensor.is_floating_point() for tensor in tensors)
        if name not in RULES and not is_integer:
            return self._decompose(func, args, kwargs)
        intervals = {id(tensor): self.read(tensor) for tensor in tensors}  # x·x is known as a square by its identity
        if origins := self._origins:
            intervals = {id(item): replace(intervals[id(item)], origin=origins.of(item).dtype) for item in tensors}
        if func._schema.is_mutable:
            intervals = {key: _unshared(interval) for key, interval in intervals.items()}
        is_exact = all(interval.radius is None for interval in intervals.values())
        result = super().__torch_dispatch__(func, types, args, kwargs)
        outputs = result if isinstance(result, tuple | list) else [result]
        first = next((output for output in outputs if isinstance(output, Tensor)), None)
        if first is None:  # as from torch.equal
            self.has_guessed |= not is_exact
            return result
        self._refuse_what_cannot_be_followed(func, name, [first])
        if origins:
            origins.note(name, tensors, first)
        step = Step(name, function, first.dtype, first.shape, self._stored, self.is_for_gradients)
        arguments = each(args, lambda tensor: intervals[id(tensor)], Tensor)
        is_integer &= not first.is_floating_point()
        if is_integer and is_exact and name not in ("sort", "topk"):  # those two are unsure at a tie
            return result
        if is_integer and name not in FOR_INTEGERS:
            radius = integer_radius(step, torch.Tag.pointwise in func.tags, arguments)
            found = [Interval(output.dtype, output, radius) for output in outputs]
        elif name in RULES:
            try:
                found = RULES[name](step, *arguments, **{key: kwargs[key] for key in kwargs if key not in destinations})
            except UnknownStepError as error:
                raise self.refusal(str(error), error.help) from None
        else:
            return self._decompose(func, args, kwargs)
        for output, interval in zip(outputs, found if isinstance(found, list) else [found], strict=True):
            if output is not None and interval is not None:
                self._write(output, interval)
        return result

    def _bits(self, x: Tensor, to: torch.dtype) -> Tensor:
        """Reads a tensor's bits as another dtype, as a quantiser does to find an exponent. A rounded value has none."""
        if to.itemsize != x.itemsize or to.is_complex or to == torch.float4_e2m1fn_x2:
            hint = "keep packed values in uint8, and view only as a real dtype of the same width"
            raise self.refusal(f"a view of {x.dtype} as {to} has no rule", hint)
        interval = self.read(x)
        copy = interval.value.to(x.dtype, copy=True).view(to)
        self._copied.update([x.untyped_storage(), copy.untyped_storage()])
        found = given(copy)
        if interval.radius is not None:
            found = replace(found, radius=found.radii.masked_fill(interval.radius > 0, torch.inf))
        self._write(copy, found)
        return copy

    def _is_unsure_mask(self, index: Tensor | None) -> bool:
        return index is not None and index.dtype == torch.bool and bool(self.read(index).radii.any())

    def _nonzero(self, x: Tensor) -> Tensor:
        """If rounding may change which elements are not 0, `self._doubtful` says whether to list those."""
        mask = cast(self.read(x), torch.bool)
        is_doubtful = mask.radii > 0
        if is_doubtful.any():
            self.has_doubtful_places = True
            self.has_guessed |= self._doubtful is None
        is_listed = mask.value if self._doubtful is None else mask.value.masked_fill(is_doubtful, self._doubtful)
        places = is_listed.nonzero()
        if self._doubtful and is_doubtful.any():
            radius = is_doubtful[places.unbind(1)].double().mul_(MAY_BE_ABSENT)
            self._write(places, Interval(places.dtype, places, radius.reshape(-1, 1).expand_as(places)))
        return places

    def as_python(self, tensor: Tensor, step: str) -> Tensor:
        """Returns the values of a tensor that leaves torch, where no radius can follow it."""
        interval = self.read(tensor)
        if interval.radius is not None and interval.radius.any():
            if tensor.is_floating_point() and interval.radius.isfinite().all():
                raise self.refusal(f"`{step}` takes a rounded value out of torch", "keep that value in a tensor")
            self.has_guessed = True
        return interval.value

    def _refuse_what_cannot_be_followed(self, func: Any, name: str, tensors: Sequence[Tensor]) -> None:
        if any(tensor.is_complex() for tensor in tensors):
            raise self.refusal(f"{func} has no rule for complex numbers", "write it with real arithmetic")
        if func._schema.is_mutable and tensors and tensors[0].untyped_storage() in self._copied:
            raise self.refusal(f"{func} writes to memory that is also viewed as another dtype", "write to a copy")
        count = max((tensor.numel() for tensor in tensors), default=0)
        # These two kinds can be far larger than their operands, and must be refused before they run.
        if torch.Tag.pointwise in func.tags:
            count = prod(map(max, zip_longest(*(tensor.shape[::-1] for tensor in tensors), fillvalue=1)))
        elif name in ("mm", "bmm") and len(tensors) > 1:
            count = max(count, prod(tensors[0].shape[:-1]) * prod(tensors[1].shape[-1:]))
        if count > self._most_elements:
            raise TooLargeError(f"{func} has {count:,} elements, and the limit is {self._most_elements:,}")

    def _decompose(self, func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        name, _, _, destinations = _described(func)
        parts = COMPOSITES.get(name) or _decomposition(func)
        if parts is None or func in self._decomposing:
            raise self.refusal(f"{(self._decomposing or [func])[0]} has no rule for its error")
        self._decomposing.append(func)
        try:
            if name in COMPOSITES and func._schema.is_mutable:
                target = kwargs[destinations[0]] if destinations else args[0]
                with self:
                    found = parts(*args, **{key: kwargs[key] for key in kwargs if key not in destinations})
                    return target.resize_(found.shape).copy_(found)
            if not func._schema.is_mutable and name not in COMPOSITES:
                func(*args, **kwargs)  # for its exceptions
            with self:
                found = parts(*args, **kwargs)
            if found is NotImplemented:
                raise self.refusal(f"{func} has no rule for these arguments")
            return found
        finally:
            self._decomposing.pop()


class Calls(OnCpu):
    """Follows a formula's calls of torch's Python functions, for what its ATen operators do not show."""

    def __init__(self, steps: Steps) -> None:
        super().__init__()
        self._steps = steps

    def call(self, name: str, func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if name in ("grad", "backward"):
            self._steps.start_backward([args[0]] if isinstance(args[0], Tensor) else args[0])
        if name in ("numpy", "__array__"):
            raise self._steps.refusal("the formula computes in NumPy", "write that step in torch")
        if name == "tolist":
            with _disable_current_modes():
                return self._steps.as_python(args[0], "tolist").tolist()
        first_node = torch._C._autograd._get_sequence_nr()
        result = REPLACEMENTS.get(name, func)(*args, **kwargs)
        if result is NotImplemented and name in REPLACEMENTS:
            result = func(*args, **kwargs)
        self._steps.note_line(first_node)
        return result


def _users_line() -> str:
    """Returns the innermost line of the formula that is running, if there is one outside torch."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code is not Run.follow.__code__:  # where the formula was started
        if (module := frame.f_globals.get("__name__", "")) == f"{__package__}.whole":  # or its backward pass
            break
        if not module.startswith(("torch.", "spec_impl.")):
            return f"{frame.f_code.co_filename}:{frame.f_lineno}"
        frame = frame.f_back
    return ""


@cache
def _described(func: Any) -> tuple[str, Callable[..., Any], bool, list[str]]:
    """Returns an operator's name and function when it writes to no operand, whether it is a view, and its `out`s."""
    name = func.overloadpacket.__name__
    destinations = [argument.name for argument in func._schema.arguments if argument.is_out]
    is_view = func.is_view or torch.Tag.inplace_view in func.tags or name in ("_unsafe_view", "unsafe_split")
    if func.namespace != "aten":
        return str(func), func, False, destinations
    name = name if name.endswith("__") else name.removesuffix("_")
    function = getattr(torch.ops.aten, name, func) if func._schema.is_mutable else func
    return name, function, is_view and func is not torch.ops.aten.view.dtype, destinations


@cache
def _is_alias(func: Any) -> bool:
    return func.namespace == "aten" and torch._C._dispatch_has_kernel_for_dispatch_key(
        func.name(), "CompositeImplicitAutograd"
    )


def _decomposition(func: Any) -> Any:
    from torch._decomp import decomposition_table

    if func.namespace == "prims":
        return func.impl_aten
    parts = decomposition_table.get(func)
    return unwrap(parts) if parts and _described(func)[0] in IN_THE_DTYPE else parts


def _is_turned_off(func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
    """Whether this is a dropout that drops nothing."""
    options = {item.name: item.default_value for item in func._schema.arguments}
    options |= dict(zip(options, args, strict=False)) | kwargs
    return "train" in options and (options["train"] is False or options.get("p") == 0)


def _unshared(interval: Interval) -> Interval:
    """An integer's value is the tensor itself, which a step in place is about to change."""
    return interval if interval.dtype.is_floating_point else replace(interval, value=interval.value.clone())


def _capacity(tensor: Tensor) -> int:
    return tensor.untyped_storage().nbytes() // tensor.element_size()


def _layout(tensor: Tensor) -> tuple[object, ...]:
    strides = [stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if size > 1]
    return tensor.shape, strides, tensor.storage_offset()


def _is_placed(whole: Tensor | None, like: Tensor) -> bool:
    if whole is None:
        return True
    return (
        whole.shape == like.shape
        and whole.stride() == like.stride()
        and whole.storage_offset() == like.storage_offset()
    )


def _placed(whole: Tensor, like: Tensor) -> Tensor:
    return whole.as_strided(like.shape, like.stride(), like.storage_offset())
