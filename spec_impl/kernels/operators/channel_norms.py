"""group_norm and batch_norm, which are layer_norm's kernels along other axes."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from spec_impl.kernels.dtypes import FLOATS
from spec_impl.kernels.frontend.arrays import check_arrays
from spec_impl.kernels.frontend.axes import real_number, whole_number
from spec_impl.kernels.frontend.registry import export
from spec_impl.kernels.operators.normalisers import layer_norm_rows, stand_in
from spec_impl.kernels.runtime.rows.launch import RowCall


def _check(name: str, x: Tensor, **parameters: Tensor | None) -> None:
    given = {parameter: tensor for parameter, tensor in parameters.items() if tensor is not None}
    check_arrays(name, x=(x, FLOATS), **{parameter: (tensor, FLOATS) for parameter, tensor in given.items()})
    if x.dim() < 2:
        raise RuntimeError(f"{name}: expected x of shape [batch, channels, ...], but got {tuple(x.shape)}")
    for parameter, tensor in given.items():
        if tensor.shape != x.shape[1:2]:
            raise RuntimeError(
                f"{name}: expected {parameter} of shape {tuple(x.shape[1:2])}, with an element for each channel, "
                f"but got {tuple(tensor.shape)}"
            )


def _normalise(call: RowCall, x: Tensor, channels: Sequence[int], **parameters: Tensor | None) -> Tensor:
    """`channels` has the sizes of the axes of x that follow the batch's, and that tell its channels apart."""
    shape = (*channels, *[1] * (x.dim() - 1 - len(channels)))
    weight, bias = (stand_in(name, x) if given is None else given.view(shape) for name, given in parameters.items())
    return layer_norm_rows(call, x, weight, bias)


@export
def group_norm(
    x: Tensor, groups: int, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-5
) -> Tensor:
    """(x − mean) / sqrt(var + eps)·weight + bias, over each of `groups` runs of channels in each sample.

    x has shape [batch, channels, ...], and `weight` and `bias` have shape [channels]. All three have gradients.
    The variance divides by n. A constant group gives `bias` exactly. The result has the dtype of x.
    """
    _check("group_norm", x, weight=weight, bias=bias)
    groups = whole_number("group_norm", "groups", groups, least=1)
    if x.shape[1] % groups:
        raise RuntimeError(f"group_norm: groups must divide the {x.shape[1]} channels, but is {groups}")
    channels = groups, x.shape[1] // groups
    call = RowCall(x.dtype, list(range(1 - x.dim(), 0)), real_number("group_norm", "eps", eps))
    return _normalise(call, torch.unflatten(x, 1, channels), channels, weight=weight, bias=bias).flatten(1, 2)


@export
def batch_norm(x: Tensor, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-5) -> Tensor:
    """(x − mean) / sqrt(var + eps)·weight + bias, over each channel of the whole batch. It keeps no running statistics.

    x has shape [batch, channels, ...], and `weight` and `bias` have shape [channels]. All three have gradients.
    The variance divides by n. A constant channel gives `bias` exactly. The result has the dtype of x.
    One value for each channel raises ValueError.
    """
    _check("batch_norm", x, weight=weight, bias=bias)
    if x.shape[0] * math.prod(x.shape[2:]) == 1:
        raise ValueError(f"batch_norm: expected more than one value for each channel, but x has shape {tuple(x.shape)}")
    call = RowCall(x.dtype, [-x.dim(), *range(2 - x.dim(), 0)], real_number("batch_norm", "eps", eps))
    return _normalise(call, x, x.shape[1:2], weight=weight, bias=bias)
