"""`out=`: an elementwise result in a tensor of the caller's, by torch's rules. torch.compile traces this."""

import inspect
import traceback
import warnings
from collections.abc import Callable, Sequence
from itertools import takewhile

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from spec_impl.kernels.dtypes import ALL, name_of
from spec_impl.kernels.frontend.elementwise import ElementwiseOp, round_to
from spec_impl.kernels.frontend.operands import Operand, can_cast, check_dtype, check_storage
from spec_impl.kernels.frontend.shortcut import Resolver, shortcut_into
from spec_impl.kernels.frontend.watchers import check_memory, has_tangent, is_plain
from spec_impl.kernels.private import increment_versions
from spec_impl.kernels.runtime import launch
from spec_impl.kernels.runtime.overlap import axes_nest, repeats_an_address


def writer_of(name: str, resolve: Resolver, differentiable: bool) -> Callable[[Sequence[Operand], Tensor], Tensor]:
    """A function of the caller's operands and `out`, which puts the result in `out` and returns it."""
    shortcut = shortcut_into(resolve, differentiable)

    def write(operands: Sequence[Operand], out: Tensor) -> Tensor:
        _check_writable(name, out)
        if not is_dynamo_compiling() and shortcut((*operands, out)):
            increment_versions((out,))
            return out
        op, tensors, dtype = resolve(operands)
        _check_destination(name, out)
        _check_untracked(op, tensors, out)
        has_addresses = not is_dynamo_compiling() and is_plain([*tensors, out])
        if has_addresses and launch.run_into(name, op.function, dtype, tensors, out):
            increment_versions((out,))
            return out
        # The whole result exists before `out` changes, so no overlap can spoil it, and an error leaves `out` alone.
        return _copy(name, op(dtype, *tensors), tensors, out)

    return write


def _check_writable(name: str, out: object) -> None:
    """The checks that a repeated call needs too."""
    if not isinstance(out, Tensor):
        raise TypeError(f"{name}: expected a tensor as out, but got {type(out).__name__}")
    if out.requires_grad and torch.is_grad_enabled():
        raise RuntimeError(f"{name}: out= does not support automatic differentiation, but out requires grad")
    if not is_dynamo_compiling() and out.is_inference() and not torch.is_inference_mode_enabled():
        raise RuntimeError(f"{name}: out is an inference tensor, which can be written only in inference mode")


def _check_destination(name: str, out: Tensor) -> None:
    check_storage(name, out)
    check_dtype(name, out.dtype, ALL)
    if out.numel() == 0 or axes_nest(out.shape, out.stride()):
        return
    # A compiled graph cannot list the addresses, so it refuses what may overlap.
    if is_dynamo_compiling() or repeats_an_address(out.shape, out.stride()):
        raise RuntimeError(f"{name}: more than one element of out refers to a single memory location; clone it first")


def _check_untracked(op: ElementwiseOp, operands: Sequence[Tensor], out: Tensor) -> None:
    # As in torch, an operator that has no gradient, such as a comparison, may read an operand that requires one.
    if op.differentiable and torch.is_grad_enabled() and any(x.requires_grad for x in operands):
        raise RuntimeError(f"{op.name}: out= does not support automatic differentiation, but an operand requires grad")
    if has_tangent([*operands, out]):
        raise NotImplementedError(f"{op.name}: out= does not support forward-mode differentiation")


def _copy(name: str, result: Tensor, operands: Sequence[Tensor], out: Tensor) -> Tensor:
    if out.device != result.device:
        raise RuntimeError(f"{name}: expected out on {result.device}, but it is on {out.device}")
    if not can_cast(result.dtype, out.dtype):
        raise RuntimeError(
            f"{name}: the result is {name_of(result.dtype)}, which cannot be cast to {name_of(out.dtype)}"
        )
    if out.shape != result.shape:
        _resize(name, result, operands, out)
    check_memory(name, out)
    out.copy_(result if result.dtype == out.dtype else round_to(out.dtype, result))
    return out


def _resize(name: str, result: Tensor, operands: Sequence[Tensor], out: Tensor) -> None:
    mismatch = f"{name}: out has shape {tuple(out.shape)} and the result has {tuple(result.shape)}"
    if any(x is out for x in operands):
        raise RuntimeError(f"{mismatch}, but an operand cannot be resized")
    if out.numel():
        _warn_caller(f"{mismatch}, so out was resized; pass an empty tensor to ask for that")
    out.resize_(result.shape).as_strided_(result.shape, result.stride())


def _warn_caller(message: str) -> None:
    """Points at the line that called the operator. Some operators have a wrapper, so the depth varies."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(inspect.currentframe()))
    own_frames = len(list(takewhile(lambda module: module.startswith("spec_impl.kernels."), modules)))
    warnings.warn(message, stacklevel=own_frames + 1)
