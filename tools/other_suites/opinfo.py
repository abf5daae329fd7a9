"""torch's OpInfo samples. Each function here has the signature of one of torch's, and calls ours."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch.testing._internal.common_methods_invocations import op_db

import spec_impl
from tools.other_suites.outcomes import Case, InexpressibleError, refuse

_DTYPES = (torch.float32, torch.float64)


def _attention(
    q: Any,
    k: Any,
    v: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    refuse(dropout_p=dropout_p)
    return spec_impl.attention(q, k, v, attn_mask, causal=is_causal, scale=scale)


def _cross_entropy(logits: Any, target: Any, weight: Any = None, **options: Any) -> Any:
    refuse(probabilities=target.is_floating_point(), weight=weight is not None)
    return spec_impl.cross_entropy(logits, target, **options)


def _batch_norm(
    x: Any,
    running_mean: Any,
    running_var: Any,
    weight: Any = None,
    bias: Any = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Any:
    refuse(running_statistics=not training)
    return spec_impl.batch_norm(x, weight, bias, eps)


def _conv(
    rank: int,
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Any:
    refuse(a_weight_of_another_rank=weight.dim() != rank + 2)
    if padding == "same":
        margins = [gap * (taps - 1) for gap, taps in zip(_each(dilation, rank), weight.shape[2:], strict=True)]
        refuse(same_padding_with_a_stride=max(_each(stride, rank)) > 1, uneven_padding=any(n % 2 for n in margins))
        padding = [margin // 2 for margin in margins]
    padding = 0 if padding == "valid" else padding
    return spec_impl.conv(x, weight, bias, stride=stride, padding=padding, dilation=dilation, groups=groups)


def _max_pool(
    rank: int,
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """Where torch also returns indices, only the values are compared. The gradient shows the same choice."""
    refuse(dilation=_each(dilation, rank) != [1] * rank)
    stride = None if stride == () else stride
    return spec_impl.max_pool(x, _each(kernel_size, rank), stride=stride, padding=padding, ceil_mode=ceil_mode)


def _avg_pool(
    rank: int,
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Any:
    refuse(divisor_override=divisor_override is not None)
    refuse(count_include_pad=not count_include_pad and any(_each(padding, rank)))
    stride = None if stride == () else stride
    return spec_impl.avg_pool(x, _each(kernel_size, rank), stride=stride, padding=padding, ceil_mode=ceil_mode)


def _embedding(weight: Any, indices: Any) -> Any:
    return spec_impl.take(weight, indices, axis=0)


def _take_along_dim(x: Any, indices: Any, dim: int | None = None) -> Any:
    if dim is None:
        return spec_impl.take_along_axis(x.flatten(), indices.flatten())
    return spec_impl.take_along_axis(x, indices, axis=dim)


def _gather(x: Any, dim: int, index: Any) -> Any:
    sizes = [pair for axis, pair in enumerate(zip(index.shape, x.shape, strict=False)) if axis != dim % x.dim()]
    refuse(fewer_rows_of_indices=index.dim() == x.dim() and any(own < size for own, size in sizes))
    return spec_impl.take_along_axis(x, index, axis=dim)


def _index_add(x: Any, dim: int, index: Any, source: Any, alpha: float = 1) -> Any:
    return spec_impl.index_add(x, index, source * alpha, axis=dim)


def _argsort(x: Any, dim: int = -1, descending: bool = False, stable: bool = False) -> Any:
    return spec_impl.argsort(x, axis=dim, descending=descending, stable=stable)


def _sort(x: Any, dim: int = -1, descending: bool = False, stable: bool = False) -> Any:
    return spec_impl.sort(x, axis=dim, descending=descending, stable=stable)


def _topk(x: Any, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    refuse(largest=not largest, sorted=not sorted)
    return spec_impl.top_k(x, k, axis=dim)


def _each(option: Any, rank: int) -> list[Any]:
    return list(option) if isinstance(option, (tuple, list)) else [option] * rank


_OURS: dict[str, Callable[..., Any]] = {
    "scaled_dot_product_attention": _attention,
    "cross_entropy": _cross_entropy,
    "group_norm": spec_impl.group_norm,
    "batch_norm": _batch_norm,
    "linear": spec_impl.linear,
    **{f"conv{rank}d": partial(_conv, rank) for rank in (1, 2, 3)},
    **{f"max_pool{rank}d": partial(_max_pool, rank) for rank in (1, 2, 3)},
    **{f"avg_pool{rank}d": partial(_avg_pool, rank) for rank in (1, 2, 3)},
    "where": lambda x, condition, y: spec_impl.where(condition, x, y),
    "take": lambda x, index: spec_impl.take(x.flatten(), index),
    "index_select": lambda x, dim, index: spec_impl.take(x, index, axis=dim),
    "embedding": _embedding,
    "take_along_dim": _take_along_dim,
    "gather": _gather,
    "index_add": _index_add,
    "sort": _sort,
    "argsort": _argsort,
    "topk": _topk,
}
_INFOS: dict[str, Any] = {
    info.name.removeprefix("nn.functional."): info for info in op_db if not info.variant_test_name
}


def samples() -> Iterator[Case]:
    """The reference inputs, which include the ordinary samples."""
    for name in _OURS:
        for dtype in _DTYPES:
            # Those of `where` fail to make a condition that requires a gradient.
            for sample in _INFOS[name].reference_inputs("cpu", dtype, requires_grad=name != "where"):
                if name == "where":
                    for branch in (sample.input, sample.args[1]):
                        if torch.is_tensor(branch) and branch.is_floating_point():
                            branch.requires_grad_()
                yield name, partial(_compare, name, sample)


def errors() -> Iterator[Case]:
    for name in _OURS:
        if _INFOS[name].error_inputs_func:
            for error in _INFOS[name].error_inputs("cpu"):
                yield name, partial(_compare_errors, name, error)


def _call_ours(name: str, sample: Any) -> Any:
    function = _OURS[name]
    parameters = inspect.signature(function).parameters
    for option in sample.kwargs:
        if option not in parameters and "options" not in parameters:
            raise InexpressibleError(option)
    return function(sample.input, *sample.args, **sample.kwargs)


def _compare(name: str, sample: Any) -> None:
    ours, theirs = _call_ours(name, sample), _INFOS[name](sample.input, *sample.args, **sample.kwargs)
    ours, theirs = (each if isinstance(each, tuple) else (each,) for each in (ours, theirs))
    _assert_close(ours, theirs[: len(ours)])
    if theirs[0].requires_grad:
        arguments = sample.input, *sample.args, *sample.kwargs.values()
        tracked, dout = [x for x in arguments if torch.is_tensor(x) and x.requires_grad], torch.randn_like(theirs[0])
        _assert_close(*(torch.autograd.grad(each[0], tracked, dout, materialize_grads=True) for each in (ours, theirs)))


def _assert_close(ours: Sequence[torch.Tensor], theirs: Sequence[torch.Tensor]) -> None:
    for actual, expected in zip(ours, theirs, strict=True):
        tolerance = 1e-4 if expected.dtype == torch.float32 else 1e-10  # torch's own sums round at each step
        torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance, equal_nan=True)


def _compare_errors(name: str, error: Any) -> None:
    try:
        _call_ours(name, error.sample_input)
    except InexpressibleError:
        raise
    except error.error_type:
        return
    except Exception as other:
        raise AssertionError(f"torch raises {error.error_type.__name__}, and we raise {other!r}") from None
    raise AssertionError(f"we accept what torch refuses with {error.error_regex!r}")
