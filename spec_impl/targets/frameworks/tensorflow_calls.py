"""TensorFlow's calls that depend on the shapes or the options. Keras stands in where it has no function of its own."""

from collections.abc import Sequence

from spec_impl.calls import Call
from spec_impl.targets.adapter import is_refusal, refusal
from spec_impl.targets.frameworks.spelling import (
    Spellers,
    axis_of,
    followed_by,
    has,
    mask_keyword,
    option,
    passed_on,
    per_axis,
    per_channel,
    rank,
    spatial_axes,
    with_bias,
)


def _moved(tensor: str, axes: int, source: int, destination: int) -> str:
    """A tensor with that many axes, one of which is moved."""
    if source == destination:
        return tensor
    order = [axis for axis in range(axes) if axis != source]
    order.insert(destination, source)
    return f"tf.transpose({tensor}, {order})"


def _attention(call: Call) -> str:
    axes = rank(call, "q")
    if axes > 4:
        return refusal("it takes one batch axis")
    batched, unbatched = ("[None]", "[0]") if axes == 3 else ("", "")
    operands = ", ".join(_moved(name + batched, 4, 1, 2) for name in "qkv")  # the length comes before the heads
    keywords = mask_keyword(call) + passed_on(call, "scale", causal="is_causal")
    return _moved(f"tf.keras.ops.dot_product_attention({operands}{keywords})", 4, 2, 1) + unbatched


def _cross_entropy(call: Call) -> str:
    if option(call, "label_smoothing"):
        return refusal("it smooths only targets that are one-hot")
    keywords = f"ignore_class={option(call, 'ignore_index')}, reduction={option(call, 'reduction')!r}"
    loss = f"tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True, {keywords}, dtype={call.result.name!r})"
    return f"{loss}(target, logits)"


def _group_norm(call: Call) -> str:
    """The layer's own weights are variables, which a gradient cannot pass through."""
    keywords = f"axis=1, epsilon={option(call, 'eps')}, center=False, scale=False, dtype={call.result.name!r}"
    expression = f"tf.keras.layers.GroupNormalization({option(call, 'groups')}, {keywords})(x)"
    steps = [f"{sign} {per_channel(call, name)}" for name, sign in (("weight", "*"), ("bias", "+")) if has(call, name)]
    return followed_by(call, expression, " ".join(steps)) if steps else expression


def _batch_norm(call: Call) -> str:
    if any(has(call, name) and call.operands[name].fmt != call.result for name in ("weight", "bias")):
        return refusal("it takes one dtype")
    moments = f"tf.nn.moments(x, {[0, *range(2, rank(call))]}, keepdims=True)"
    affine = f"{per_channel(call, 'bias')}, {per_channel(call, 'weight')}"
    return f"tf.nn.batch_normalization(x, *{moments}, {affine}, {option(call, 'eps')})"


def _padding(call: Call, spans: Sequence[int]) -> str:
    """TensorFlow's word for the call's padding, or else a list of sizes, or else a refusal."""
    paddings = per_axis(call, "padding")
    if not any(paddings):
        return '"VALID"'
    if len(spans) == 2 and call.operator != "avg_pool":
        return str([[0, 0], *([size, size] for size in paddings), [0, 0]])
    axes = zip(call.operands["x"].shape[2:], spans, per_axis(call, "stride"), paddings, strict=True)
    return '"SAME"' if all(_is_same(*axis) for axis in axes) else refusal("its only padding here is SAME")


def _is_same(size: int, span: int, stride: int, padding: int) -> bool:
    """Whether SAME gives the windows that this padding does, along one axis."""
    steps = (size - 1) // stride
    in_front = max(steps * stride + span - size, 0) // 2
    return in_front == padding and steps == (size + 2 * padding - span) // stride


def _slid(call: Call, function: str, arguments: str) -> str:
    """Calls a function that has the channels on the last axis."""
    axes = spatial_axes(call) + 2
    return _moved(f"{function}({_moved('x', axes, 1, axes - 1)}, {arguments})", axes, axes - 1, 1)


def _conv(call: Call) -> str:
    """The number of groups follows from the shapes."""
    axes, dilations = spatial_axes(call), per_axis(call, "dilation")
    is_plain = option(call, "groups") == 1 and all(dilation == 1 for dilation in dilations)
    if not is_plain and (axes == 3 or call.gradients):
        return refusal("on the CPU, groups and dilation have no gradient, and at most two spatial axes")
    sizes = call.operands["weight"].shape[2:]
    padding = _padding(call, [(size - 1) * dilation + 1 for size, dilation in zip(sizes, dilations, strict=True)])
    if is_refusal(padding):
        return padding
    arguments = f"tf.transpose(weight, {[*range(2, axes + 2), 1, 0]}), {[1, *per_axis(call, 'stride'), 1]}, {padding}"
    if "dilation" in call.keywords:
        arguments += f", dilations={[1, *dilations, 1]}"
    return with_bias(call, _slid(call, f"tf.nn.conv{axes}d", arguments))


def _pool(call: Call) -> str:
    if option(call, "ceil_mode"):
        return refusal("it has no ceil_mode")
    window = per_axis(call, "window")
    padding = _padding(call, window)
    if is_refusal(padding):
        return padding
    arguments = f"{list(window)}, {list(per_axis(call, 'stride'))}, {padding}"
    return _slid(call, f"tf.nn.{call.operator}{len(window)}d", arguments)


def _index_add(call: Call) -> str:
    x, source = (_moved(name, rank(call), axis_of(call), 0) for name in ("x", "source"))
    return _moved(f"tf.tensor_scatter_nd_add({x}, indices[:, None], {source})", rank(call), 0, axis_of(call))


def _sort(call: Call) -> str:
    keywords = passed_on(call, "axis") + (', direction="DESCENDING"' if option(call, "descending") else "")
    if call.operator == "sort":
        return f"tf.sort(x{keywords})"
    return f"tf.cast(tf.argsort(x{keywords}, stable={option(call, 'stable')}), tf.int64)"


def _top_k(call: Call) -> str:
    """The indices are cast afterwards, since the gradient raises if `index_type` is int64."""
    axes, axis = rank(call), axis_of(call)
    top = f"(top := tf.math.top_k({_moved('x', axes, axis, axes - 1)}, {option(call, 'k')}))"
    values, indices = (_moved(part, axes, axes - 1, axis) for part in (f"{top}[0]", "tf.cast(top[1], tf.int64)"))
    return f"({values}, {indices})"


SPELLERS: Spellers = {
    "attention": _attention,
    "cross_entropy": _cross_entropy,
    "group_norm": _group_norm,
    "batch_norm": _batch_norm,
    "conv": _conv,
    "max_pool": _pool,
    "avg_pool": _pool,
    "index_add": _index_add,
    "sort": _sort,
    "argsort": _sort,
    "top_k": _top_k,
}
