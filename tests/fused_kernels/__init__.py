"""Fused operators, each with a reference, an example, four wrong kernels and two right ones."""

OPERATORS = [
    "adamw",
    "add_rms_norm",
    "causal_conv1d",
    "cross_entropy",
    "decode_attention",
    "layer_norm",
    "linear_gelu",
    "masked_softmax",
    "moe_combine",
    "rope",
    "swiglu",
    "window_attention",
]
