"""Paddle's calls that depend on the shapes or the options."""

from spec_impl.calls import Call
from spec_impl.targets.adapter import refusal
from spec_impl.targets.frameworks.spelling import Spellers, has, option, or_none, passed_on, rank, spatial_axes


def _attention(call: Call) -> str:
    if rank(call, "q") > 4:
        return refusal("it takes at most one batch axis")
    if has(call, "mask") and option(call, "causal"):
        return refusal("it takes a mask or is_causal, and not both")
    order = [0, 2, 1, 3] if rank(call, "q") == 4 else [1, 0, 2]  # the length comes before the heads
    operands = ", ".join(f"{name}.transpose({order})" for name in "qkv")
    keywords = (", attn_mask=mask" if has(call, "mask") else "") + passed_on(call, "scale", causal="is_causal")
    return f"paddle.nn.functional.scaled_dot_product_attention({operands}{keywords}).transpose({order})"


def _batch_norm(call: Call) -> str:
    """Paddle needs running statistics to update, even where it does not use them."""
    shape = f'[{call.operands["x"].shape[1]}], "{"float64" if call.result.name == "float64" else "float32"}"'
    arguments = f"x, paddle.zeros({shape}), paddle.ones({shape}), {or_none(call, 'weight')}, {or_none(call, 'bias')}"
    return f"paddle.nn.functional.batch_norm({arguments}, training=True, epsilon={option(call, 'eps')})"


def _conv(call: Call) -> str:
    keywords = passed_on(call, "stride", "padding", "dilation", "groups")
    return f"paddle.nn.functional.conv{spatial_axes(call)}d({', '.join(call.arguments())}{keywords})"


def _pool(call: Call) -> str:
    keywords = passed_on(call, "stride", "padding", "ceil_mode")
    return f"paddle.nn.functional.{call.operator}{spatial_axes(call)}d(x, {option(call, 'window')}{keywords})"


def _take(call: Call) -> str:
    return f"paddle.index_select(x, indices, {option(call, 'axis') or 0})"


SPELLERS: Spellers = {
    "attention": _attention,
    "batch_norm": _batch_norm,
    "conv": _conv,
    "max_pool": _pool,
    "avg_pool": _pool,
    "take": _take,
}
