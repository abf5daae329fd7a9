"""Running a scalar function over tensors, on whichever device they are. Autograd sees none of it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Generic, TypeVar

import torch
from torch import Tensor

from spec_impl.kernels.private import cuda_allocator, empty_on_cpu
from spec_impl.kernels.runtime import cpu, cuda
from spec_impl.kernels.runtime.kernel import Kernel, KernelFunction, Launch, Stored, outcome_of
from spec_impl.kernels.runtime.layout import Axis, Shape, View, broadcast_shape, lay_out, result_strides
from spec_impl.kernels.runtime.overlap import footprint

BACKENDS = {"cpu": cpu, "cuda": cuda}

Description = tuple[Shape, Shape, torch.device, torch.dtype, bool, bool]  # a plain tuple, which is quick to make
Extent = tuple[int, int, int]  # a tensor's position among others, its itemsize, and the bytes that it spans
Result = TypeVar("Result")


@dataclass(frozen=True, slots=True)
class Plan(Generic[Result]):
    execute: Callable[[list[int]], Result]  # of the tensors' addresses
    extents: list[Extent]


def describe(x: Tensor) -> Description:
    """Everything about an operand but its address."""
    return x.shape, x.stride(), x.device, x.dtype, x.is_neg(), x.is_conj()


def run(name: str, function: KernelFunction, dtype: torch.dtype, operands: Sequence[Tensor]) -> Tensor:
    """Broadcast the operands, promote them to `dtype`, and apply the function."""
    planned = plan(name, function, dtype, *map(describe, operands))
    addresses = [x.data_ptr() for x in operands]
    if 0 in addresses or not lie_in_storage(operands, planned.extents):
        operands = [in_memory(name, x) for x in operands]
        addresses = [x.data_ptr() for x in operands]
        planned = plan(name, function, dtype, *map(describe, operands))
    return planned.execute(addresses)


def run_into(name: str, function: KernelFunction, dtype: torch.dtype, operands: Sequence[Tensor], out: Tensor) -> bool:
    """run(), straight into `out`. It returns False, and writes nothing, where the result needs a temporary."""
    tensors = [*operands, out]
    addresses = [x.data_ptr() for x in tensors]
    if 0 in addresses:
        return False
    planned = plan_into(name, function, dtype, *map(describe, tensors))
    return lie_in_storage(tensors, planned.extents) and planned.execute(addresses)


def allocate(name: str, function: KernelFunction, dtype: torch.dtype, operands: Sequence[Tensor]) -> Tensor:
    """What run() returns, without its values."""
    shape = broadcast_shape(name, [x.shape for x in operands])
    strides = result_strides(shape, [View(x.shape, x.stride(), x.itemsize) for x in operands])
    result = outcome_of(Kernel(function, dtype, tuple(Stored(x.dtype) for x in operands))).dtype
    return torch.empty_strided(shape, strides, dtype=result, device=main_device(x.device for x in operands))


@lru_cache(maxsize=4096)
def plan(name: str, function: KernelFunction, dtype: torch.dtype, *operands: Description) -> Plan[Tensor]:
    """Do all the work that does not depend on the addresses, so that a repeated call costs little but its launch."""
    kernel, device = _kernel_and_device(function, dtype, operands)
    views = [view_of(operand) for operand in operands]
    layout = lay_out(broadcast_shape(name, [view.shape for view in views]), views)
    shape, strides, outcome = layout.shape, layout.strides, outcome_of(kernel)
    empty = allocator(shape, strides, outcome.dtype, device)
    if layout.size == 0 or device.type == "meta":
        return Plan(lambda _: empty(), [])
    if outcome.is_constant:  # so no operand need be gathered
        layout = layout._replace(walks=((Axis(layout.size, 0),),) * len(views))
    launch = BACKENDS[device.type].prepare_elementwise(kernel, layout, device)

    def execute(addresses: list[int]) -> Tensor:
        result = empty()
        if launch(result.data_ptr(), addresses) and outcome.failure:
            raise outcome.failure.exception(f"{name}: {outcome.failure.message}")
        return result

    return Plan(execute, extents_of(operands))


@lru_cache(maxsize=4096)
def plan_into(name: str, function: KernelFunction, dtype: torch.dtype, *tensors: Description) -> Plan[bool]:
    """plan(), where the last tensor is the destination. The plan says whether it wrote the result.

    It raises for the overlaps that torch refuses.
    """
    *operands, out = tensors
    launch = _launch_into(name, function, dtype, operands, out)
    target = footprint(view_of(out))
    device = device_of(out)
    sources = [(position, footprint(view_of(x))) for position, x in enumerate(operands) if device_of(x) == device]

    def execute(addresses: list[int]) -> bool:
        start, is_safe = addresses.pop(), True
        for position, source in sources:
            distance = addresses[position] - start
            # Every kernel reads an element before it writes that element, and never after. So out may be an operand.
            if -source.extent < distance < target.extent and (distance != 0 or source != target):
                if source.is_dense and target.is_dense and source.extent and target.extent:
                    raise RuntimeError(f"{name}: out overlaps an operand in part; clone the operand first")
                is_safe = False
        if launch is None or not is_safe:
            return False
        launch(start, addresses)
        return True

    return Plan(execute, extents_of(tensors))


def _launch_into(
    name: str, function: KernelFunction, dtype: torch.dtype, operands: Sequence[Description], out: Description
) -> Launch | None:
    """A launch that fills `out` in its own memory order, or None if no kernel can write it as it is."""
    kernel, device = _kernel_and_device(function, dtype, operands)
    outcome, target, views = outcome_of(kernel), view_of(out), [view_of(operand) for operand in operands]
    shape = broadcast_shape(name, [view.shape for view in views])
    is_like_the_result = (target.shape, device_of(out), stored_of(out)) == (shape, device, Stored(outcome.dtype))
    # A kernel finds its failure only as it writes, which would leave `out`, and perhaps an operand, half changed.
    if not is_like_the_result or not footprint(target).is_dense or outcome.failure or 0 in shape:
        return None
    layout = lay_out(shape, [target, *views])
    launch: Launch = BACKENDS[device.type].prepare_elementwise(kernel, layout._replace(walks=layout.walks[1:]), device)
    return launch


def _kernel_and_device(
    function: KernelFunction, dtype: torch.dtype, operands: Sequence[Description]
) -> tuple[Kernel, torch.device]:
    device = main_device(map(device_of, operands))
    stored = tuple(stored_of(x, immediate=device_of(x) != device) for x in operands)
    return Kernel(function, dtype, stored), device


def view_of(tensor: Description) -> View:
    shape, strides, _, dtype, _, _ = tensor
    return View(shape, strides, dtype.itemsize)


def device_of(tensor: Description) -> torch.device:
    _, _, device, _, _, _ = tensor
    return device


def stored_of(tensor: Description, immediate: bool = False) -> Stored:
    _, _, _, dtype, is_neg, is_conj = tensor
    return Stored(dtype, is_neg, is_conj, immediate)


def allocator(shape: Shape, strides: Shape, dtype: torch.dtype, device: torch.device) -> Callable[[], Tensor]:
    if device.type == "cpu":
        return partial(empty_on_cpu, shape, strides, dtype)
    if device.type == "cuda":
        return cuda_allocator(shape, strides, dtype, device)
    return partial(torch.empty_strided, shape, strides, dtype=dtype, device=device)


def main_device(devices: Iterable[torch.device]) -> torch.device:
    """Where a call runs. Its operands are on one device, except that a 0-d tensor may be on the CPU."""
    return max(devices, key=lambda device: device.type != "cpu")


def in_memory(name: str, tensor: Tensor) -> Tensor:
    """The tensor, with its elements in memory. Autograd's zero gradients have none until they are copied."""
    extent = tensor.nbytes if tensor.is_contiguous() else _extent(tensor.shape, tensor.stride(), tensor.itemsize)
    is_inside = lie_in_storage((tensor,), ((0, tensor.itemsize, extent),))
    if (is_inside and tensor.data_ptr()) or tensor.is_meta or not tensor.numel():
        return tensor
    size = tensor.untyped_storage().nbytes()
    if not is_inside and size:
        raise RuntimeError(f"{name}: a tensor of shape {tuple(tensor.shape)} outruns its storage of {size} bytes")
    copy = tensor.clone() if is_inside else None
    if copy is None or not copy.data_ptr():
        raise RuntimeError(f"{name}: cannot compute on a {type(tensor).__name__} that has no memory of its own")
    return copy


@lru_cache(maxsize=4096)
def _extent(shape: Shape, strides: Shape, itemsize: int) -> int:
    return footprint(View(shape, strides, itemsize)).extent


def extents_of(tensors: Iterable[Description]) -> list[Extent]:
    views = map(view_of, tensors)
    return [(position, view.itemsize, footprint(view).extent) for position, view in enumerate(views)]


def lie_in_storage(tensors: Sequence[Tensor], extents: Iterable[Extent]) -> bool:
    """Whether no storage has been resized to less than its tensor needs. A plan finds the extents once."""
    for position, itemsize, extent in extents:
        x = tensors[position]
        if x.storage_offset() * itemsize + extent > x.untyped_storage().nbytes():
            return False
    return True
