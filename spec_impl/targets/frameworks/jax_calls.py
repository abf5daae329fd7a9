"""JAX's calls that depend on the shapes or the options."""

from math import prod

from spec_impl.calls import Call
from spec_impl.targets.adapter import refusal
from spec_impl.targets.frameworks.spelling import (
    Spellers,
    along_axis,
    followed_by,
    mask_keyword,
    option,
    passed_on,
    per_axis,
    rank,
    with_bias,
)


def _attention(call: Call) -> str:
    if rank(call, "q") > 4:
        return refusal("it takes at most one batch axis")
    if call.operands["k"].shape != call.operands["v"].shape:
        return refusal("it takes keys and values of one depth")
    operands = ", ".join(f"{name}.swapaxes(-3, -2)" for name in "qkv")  # the length comes before the heads
    keywords = mask_keyword(call) + passed_on(call, "scale", causal="is_causal")
    return f"jax.nn.dot_product_attention({operands}{keywords}).swapaxes(-3, -2)"


def _padding(call: Call) -> list[tuple[int, int]]:
    return [(size, size) for size in per_axis(call, "padding")]


def _conv(call: Call) -> str:
    keywords = passed_on(call, groups="feature_group_count")
    if "dilation" in call.keywords:
        keywords += f", rhs_dilation={per_axis(call, 'dilation')}"
    arguments = f"x, weight, {per_axis(call, 'stride')}, {_padding(call)}{keywords}"
    return with_bias(call, f"jax.lax.conv_general_dilated({arguments})")


def _pool(call: Call) -> str:
    if option(call, "ceil_mode"):
        return refusal("it has no ceil_mode")
    window = per_axis(call, "window")
    geometry = f"{(1, 1, *window)}, {(1, 1, *per_axis(call, 'stride'))}, {[(0, 0), (0, 0), *_padding(call)]}"
    if call.operator == "max_pool":
        return f"jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, {geometry})"
    return followed_by(call, f"jax.lax.reduce_window(x, 0.0, jax.lax.add, {geometry})", f"/ {prod(window)}")


def _index_add(call: Call) -> str:
    return f"x.at[{along_axis(call)}].add(source)"


SPELLERS: Spellers = {
    "attention": _attention,
    "conv": _conv,
    "max_pool": _pool,
    "avg_pool": _pool,
    "index_add": _index_add,
}
