"""Running a scalar function over tensors, on whichever device they are. Autograd sees none of it."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial

import torch
from torch import Tensor
from torch._C._dynamo.guards import _empty_strided_cpu  # type: ignore[attr-defined]

from spec_impl.kernels.runtime import cpu, cuda
from spec_impl.kernels.runtime.kernel import Kernel, ScalarFunction, Stored, outcome_of
from spec_impl.kernels.runtime.layout import Shape, View, broadcast_shape, lay_out, result_strides

BACKENDS = {"cpu": cpu, "cuda": cuda}

Description = tuple[Shape, Shape, torch.device, torch.dtype, bool, bool]
Plan = Callable[[list[int]], Tensor]  # from the operands' addresses to the result


def describe(x: Tensor) -> Description:
    """Everything about an operand but its address."""
    return x.shape, x.stride(), x.device, x.dtype, x.is_neg(), x.is_conj()


def run(name: str, function: ScalarFunction, dtype: torch.dtype, operands: Sequence[Tensor]) -> Tensor:
    """Broadcast the operands, promote them to `dtype`, and apply the function."""
    addresses = [x.data_ptr() for x in operands]
    if 0 in addresses:
        operands = [in_memory(name, x) for x in operands]
        addresses = [x.data_ptr() for x in operands]
    return plan(name, function, dtype, *map(describe, operands))(addresses)


def allocate(name: str, function: ScalarFunction, dtype: torch.dtype, operands: Sequence[Tensor]) -> Tensor:
    """What run() returns, without its values."""
    shape = broadcast_shape(name, [x.shape for x in operands])
    strides = result_strides(shape, [View(x.shape, x.stride(), x.itemsize) for x in operands])
    result = outcome_of(Kernel(function, dtype, tuple(Stored(x.dtype) for x in operands))).dtype
    return torch.empty_strided(shape, strides, dtype=result, device=main_device(x.device for x in operands))


@lru_cache(maxsize=4096)
def plan(name: str, function: ScalarFunction, dtype: torch.dtype, *operands: Description) -> Plan:
    """Do all the work that does not depend on the addresses, so that a repeated call costs little but its launch."""
    device = main_device(operand[2] for operand in operands)
    stored = tuple(Stored(*rest, immediate=own != device) for _, _, own, *rest in operands)  # type: ignore[misc,arg-type]
    kernel = Kernel(function, dtype, stored)
    views = [View(shape, strides, stored_as.itemsize) for shape, strides, _, stored_as, _, _ in operands]
    layout = lay_out(broadcast_shape(name, [view.shape for view in views]), views)
    shape, strides, outcome = layout.shape, layout.strides, outcome_of(kernel)
    empty = _allocator(shape, strides, outcome.dtype, device)
    if layout.size == 0 or device.type == "meta":
        return lambda _: empty()
    launch = BACKENDS[device.type].prepare_elementwise(kernel, layout, device)

    def execute(addresses: list[int]) -> Tensor:
        result = empty()
        if launch(result.data_ptr(), addresses) and outcome.failure:
            raise outcome.failure.exception(f"{name}: {outcome.failure.message}")
        return result

    return execute


def _allocator(shape: Shape, strides: Shape, dtype: torch.dtype, device: torch.device) -> Callable[[], Tensor]:
    if device.type == "cpu":  # Inductor's way, which skips the dispatcher and takes half as long
        return partial(_empty_strided_cpu, shape, strides, dtype)
    return partial(torch.empty_strided, shape, strides, dtype=dtype, device=device)


def main_device(devices: Iterable[torch.device]) -> torch.device:
    """Where a call runs. Its operands are on one device, except that a 0-d tensor may be on the CPU."""
    return max(devices, key=lambda device: device.type != "cpu")


def in_memory(name: str, tensor: Tensor) -> Tensor:
    """The tensor, with its elements in memory. Autograd's zero gradients have none until they are copied."""
    if tensor.data_ptr() or tensor.is_meta or not tensor.numel():
        return tensor
    if not (tensor := tensor.clone()).data_ptr():
        raise RuntimeError(f"{name}: cannot compute on a {type(tensor).__name__} that has no memory of its own")
    return tensor
