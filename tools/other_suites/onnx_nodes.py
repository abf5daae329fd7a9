"""ONNX's node tests. Each function here takes a node's inputs and attributes, and gives its first outputs."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import onnx
import torch
from onnx.backend.test.case.node import collect_testcases

import spec_impl
from tools.other_suites.outcomes import Case, refuse


def _attention(
    q: Any,
    k: Any,
    v: Any,
    mask: Any = None,
    past_key: Any = None,
    past_value: Any = None,
    lengths: Any = None,
    **attributes: Any,
) -> Any:
    causal, has_heads = bool(attributes.get("is_causal")), q.dim() == 4
    refuse(
        softcap=attributes.get("softcap"),
        window_size=max(attributes.get(f"{side}_window_size", -1) for side in ("left", "right")) >= 0,
        nonpad_kv_seqlen=lengths is not None,
        causal_after_past_keys=causal and past_key is not None,
    )
    if not has_heads:
        q = _with_heads(q, attributes["q_num_heads"])
        k, v = (_with_heads(x, attributes["kv_num_heads"]) for x in (k, v))
    if past_key is not None:
        k, v = torch.cat([past_key, k], -2), torch.cat([past_value, v], -2)
    result = spec_impl.attention(q, k, v, mask, causal=causal, scale=attributes.get("scale"))
    return result if has_heads else _without_heads(result)


def _rope(x: Any, cos: Any, sin: Any, positions: Any = None, **attributes: Any) -> Any:
    if positions is not None:
        cos, sin = (spec_impl.take(table, positions, axis=0) for table in (cos, sin))
    heads = x if x.dim() == 4 else _with_heads(x, attributes["num_heads"])
    depth, interleaved = attributes.get("rotary_embedding_dim") or heads.shape[-1], bool(attributes.get("interleaved"))
    turned = spec_impl.rope(heads[..., :depth], cos[:, None], sin[:, None], interleaved=interleaved)
    result = torch.cat([turned, heads[..., depth:]], -1)
    return result if x.dim() == 4 else _without_heads(result)


def _with_heads(x: Any, heads: int) -> Any:
    return x.unflatten(-1, (heads, -1)).transpose(1, 2)


def _without_heads(x: Any) -> Any:
    return x.transpose(1, 2).flatten(2)


def _swiglu(gate: Any, up: Any, alpha: float = 1.0) -> Any:
    refuse(alpha=alpha != 1)
    return spec_impl.swiglu(gate, up)


def _cross_entropy(logits: Any, target: Any, weights: Any = None, **attributes: Any) -> Any:
    refuse(weights=weights is not None)
    return spec_impl.cross_entropy(logits, target.long(), **attributes)


def _batch_norm(x: Any, weight: Any, bias: Any, *running: Any, epsilon: float = 1e-5, training_mode: int = 0) -> Any:
    refuse(running_statistics=not training_mode)
    return spec_impl.batch_norm(x, weight, bias, epsilon)


def _group_norm(x: Any, weight: Any, bias: Any, num_groups: int = 0, epsilon: float = 1e-5) -> Any:
    return spec_impl.group_norm(x, num_groups or x.shape[1], weight, bias, epsilon)


def _gemm(a: Any, b: Any, c: Any = None, alpha: float = 1.0, beta: float = 1.0, **transposes: int) -> Any:
    refuse(alpha_or_beta=(alpha, beta) != (1, 1), a_bias_for_each_row=c is not None and math.prod(c.shape[:-1]) > 1)
    x, weight = a.T if transposes.get("transA") else a, b if transposes.get("transB") else b.T
    return spec_impl.linear(x, weight, None if c is None else c.flatten())


def _placement(x: Any, kernel_shape: Sequence[int], attributes: dict[str, Any]) -> dict[str, Any]:
    rank = len(kernel_shape)
    strides, pads = attributes.get("strides", [1] * rank), attributes.get("pads", [0] * 2 * rank)
    if attributes.get("auto_pad", "").startswith("SAME"):
        axes = zip(x.shape[2:], kernel_shape, strides, strict=True)
        totals = [max(0, (size - 1) // stride * stride + length - size) for size, length, stride in axes]
        pads = [total // 2 for total in totals] + [total - total // 2 for total in totals]
    refuse(uneven_padding=pads[:rank] != pads[rank:])
    return {"stride": strides, "padding": pads[:rank]}


def _conv(x: Any, weight: Any, bias: Any = None, group: int = 1, dilations: Any = 1, **attributes: Any) -> Any:
    return spec_impl.conv(
        x, weight, bias, dilation=dilations, groups=group, **_placement(x, weight.shape[2:], attributes)
    )


def _pool(name: str, x: Any, kernel_shape: Sequence[int], ceil_mode: int = 0, **attributes: Any) -> Any:
    refuse(dilations=max(attributes.get("dilations", [1])) > 1, integers=not x.is_floating_point())
    options = _placement(x, kernel_shape, attributes)
    refuse(count_include_pad=name == "avg_pool" and any(options["padding"]) and not attributes.get("count_include_pad"))
    return getattr(spec_impl, name)(x, kernel_shape, ceil_mode=bool(ceil_mode), **options)


def _gather_elements(x: Any, indices: Any, axis: int = 0) -> Any:
    return spec_impl.take_along_axis(x, indices, axis=axis)


def _scatter_elements(x: Any, indices: Any, updates: Any, axis: int = 0, reduction: str = "none") -> Any:
    refuse(reduction=reduction != "add", indices_for_each_row=indices.numel() != indices.shape[axis])
    return spec_impl.index_add(x, indices.flatten(), updates, axis=axis)


def _top_k(x: Any, k: Any, axis: int = -1, largest: int = 1, sorted: int = 1) -> Any:
    refuse(largest=not largest)
    return spec_impl.top_k(x, k.item(), axis=axis)


_OURS: dict[str, Callable[..., Any]] = {
    "Attention": _attention,
    "RotaryEmbedding": _rope,
    "SwiGLU": _swiglu,
    "GeGLU": spec_impl.geglu,
    "SoftmaxCrossEntropyLoss": _cross_entropy,
    "GroupNormalization": _group_norm,
    "InstanceNormalization": _group_norm,
    "BatchNormalization": _batch_norm,
    "Gemm": _gemm,
    "Conv": _conv,
    "MaxPool": partial(_pool, "max_pool"),
    "AveragePool": partial(_pool, "avg_pool"),
    "GlobalMaxPool": lambda x: spec_impl.max_pool(x, x.shape[2:]),
    "GlobalAveragePool": lambda x: spec_impl.avg_pool(x, x.shape[2:]),
    "Where": spec_impl.where,
    "Gather": lambda x, indices, axis=0: spec_impl.take(x, indices, axis=axis),
    "GatherElements": _gather_elements,
    "ScatterElements": _scatter_elements,
    "TopK": _top_k,
}


def cases() -> Iterator[Case]:
    """The tests of one node each. An expanded test repeats another's data, with the node written out."""
    tests: list[Any] = collect_testcases(None)
    for test in tests:
        nodes = test.model.graph.node
        if len(nodes) == 1 and nodes[0].op_type in _OURS and "expanded" not in test.name:
            yield nodes[0].op_type, partial(_compare, nodes[0], test)


def _compare(node: Any, test: Any) -> None:
    values = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
    attributes = {name: value.decode() if isinstance(value, bytes) else value for name, value in values.items()}
    for inputs, outputs in test.data_sets:
        given = iter(inputs)
        ours = _OURS[node.op_type](*(_tensor(next(given)) if name else None for name in node.input), **attributes)
        for actual, expected in zip(ours if isinstance(ours, tuple) else [ours], outputs, strict=False):
            torch.testing.assert_close(
                actual,
                _tensor(expected),
                rtol=test.rtol,
                atol=test.atol,
                equal_nan=True,
                msg=f"{test.name}: {{}}".format,
            )


def _tensor(array: Any) -> torch.Tensor:
    if array.dtype.name == "bfloat16":
        return torch.tensor(array.astype(np.float32)).bfloat16()
    return torch.tensor(array)
