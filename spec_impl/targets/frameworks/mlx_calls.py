"""MLX's calls that depend on the shapes or the options. Its channels are on the last axis."""

from spec_impl.calls import Call
from spec_impl.targets.adapter import refusal
from spec_impl.targets.frameworks.spelling import (
    Spellers,
    along_axis,
    has,
    option,
    passed_on,
    per_axis,
    rank,
    spatial_axes,
    with_bias,
)


def _attention(call: Call) -> str:
    if rank(call, "q") > 4:
        return refusal("it takes one batch axis")
    if has(call, "mask") and option(call, "causal"):
        return refusal("its mask is an array or causal, and not both")
    scale = option(call, "scale")
    keywords = f"scale={'q.shape[-1] ** -0.5' if scale is None else scale}"  # it has no default
    if has(call, "mask"):
        keywords += ", mask=mask"
    if option(call, "causal"):
        keywords += ', mask="causal"'
    if rank(call, "q") == 3:
        return f"mx.fast.scaled_dot_product_attention(q[None], k[None], v[None], {keywords})[0]"
    return f"mx.fast.scaled_dot_product_attention(q, k, v, {keywords})"


def _cross_entropy(call: Call) -> str:
    if "ignore_index" in call.keywords or (call.operands["target"].ranks == option(call, "ignore_index")).any():
        return refusal("it has no ignore_index")
    keywords = f"{passed_on(call, 'label_smoothing')}, reduction={option(call, 'reduction')!r}"
    return f"mlx.nn.losses.cross_entropy(logits, target{keywords})"


def _channels_last(call: Call, layer: str) -> str:
    return f"{layer}(x.moveaxis(1, -1)).moveaxis(-1, 1)" if rank(call) > 2 else f"{layer}(x)"


def _norm(call: Call) -> str:
    """A layer has both a weight and a bias, or neither."""
    sizes = f"{call.operands['x'].shape[1]}, eps={option(call, 'eps')}"
    if call.operator == "group_norm":
        layer = f"mlx.nn.GroupNorm({option(call, 'groups')}, {sizes}, pytorch_compatible=True"
    else:
        layer = f"mlx.nn.BatchNorm({sizes}, track_running_stats=False"
    if not has(call, "weight") and not has(call, "bias"):
        return _channels_last(call, f"{layer}, affine=False)")
    weight = "weight" if has(call, "weight") else "mx.ones_like(bias)"
    bias = "bias" if has(call, "bias") else "mx.zeros_like(weight)"
    return _channels_last(call, f"{layer}).update(dict(weight={weight}, bias={bias}))")


def _linear(call: Call) -> str:
    outputs, inputs = call.operands["weight"].shape
    if has(call, "bias"):
        return f"mlx.nn.Linear({inputs}, {outputs}).update(dict(weight=weight, bias=bias))(x)"
    return f"mlx.nn.Linear({inputs}, {outputs}, bias=False).update(dict(weight=weight))(x)"


def _conv(call: Call) -> str:
    if spatial_axes(call) == 3 and option(call, "groups") > 1:
        return refusal("it has no groups with three spatial axes")
    keywords = passed_on(call, "stride", "padding", "groups", dilation="kernel_dilation")
    return with_bias(call, f"mx.conv_general(x.moveaxis(1, -1), weight.moveaxis(1, -1){keywords}).moveaxis(-1, 1)")


def _pool(call: Call) -> str:
    if option(call, "ceil_mode"):
        return refusal("it has no ceil_mode")
    layer = f"mlx.nn.{'MaxPool' if call.operator == 'max_pool' else 'AvgPool'}{spatial_axes(call)}d"
    return _channels_last(call, f"{layer}({per_axis(call, 'window')}{passed_on(call, 'stride', 'padding')})")


def _index_add(call: Call) -> str:
    return f"x.at[{along_axis(call)}].add(source)"


def _sort(call: Call) -> str:
    if option(call, "descending"):
        return refusal("it sorts only in ascending order")
    expression = f"mx.{call.operator}(x{passed_on(call, 'axis')})"  # which is always stable
    return f"{expression}.astype(mx.int64)" if call.operator == "argsort" else expression


SPELLERS: Spellers = {
    "attention": _attention,
    "cross_entropy": _cross_entropy,
    "group_norm": _norm,
    "batch_norm": _norm,
    "linear": _linear,
    "conv": _conv,
    "max_pool": _pool,
    "avg_pool": _pool,
    "index_add": _index_add,
    "sort": _sort,
    "argsort": _sort,
}
