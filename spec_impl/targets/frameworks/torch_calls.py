"""torch's calls that depend on the shapes or the options."""

from math import prod

from spec_impl.calls import Call
from spec_impl.targets.adapter import refusal
from spec_impl.targets.frameworks.spelling import Spellers, has, option, passed_on, spatial_axes


def _attention(call: Call) -> str:
    if has(call, "mask") and option(call, "causal"):
        return refusal("it takes a mask or is_causal, and not both")
    keywords = passed_on(call, "scale", causal="is_causal")
    if call.operands["q"].shape[:-2] != call.operands["k"].shape[:-2]:
        keywords += ", enable_gqa=True"
    return f"torch.nn.functional.scaled_dot_product_attention({', '.join(call.arguments())}{keywords})"


def _rope(call: Call) -> str:
    """ONNX's operator takes [batch, heads, length, depth], and tables without an axis for the heads."""
    if any(call.operands[name].fmt != call.result for name in ("cos", "sin")):
        return refusal("ONNX's operator takes one dtype")
    *leading, length, depth = call.operands["x"].shape
    batch, pairs = prod(leading), (length, depth // 2)
    tables = ", ".join(f"{name}.expand({(*leading, *pairs)}).reshape({(batch, *pairs)})" for name in ("cos", "sin"))
    arguments = f"x.reshape({(batch, 1, length, depth)}), {tables}{passed_on(call, 'interleaved')}"
    return f"torch.onnx.ops.rotary_embedding({arguments}).reshape(x.shape)"


def _conv(call: Call) -> str:
    keywords = passed_on(call, "stride", "padding", "dilation", "groups")
    return f"torch.nn.functional.conv{spatial_axes(call)}d({', '.join(call.arguments())}{keywords})"


def _pool(call: Call) -> str:
    keywords = passed_on(call, "stride", "padding", "ceil_mode")
    return f"torch.nn.functional.{call.operator}{spatial_axes(call)}d(x, {option(call, 'window')}{keywords})"


def _take(call: Call) -> str:
    return f"torch.index_select(x, {option(call, 'axis') or 0}, indices)"


def _quantize(call: Call) -> str:
    if call.result.name != "int8" or call.operands["scale"].shape or call.fmt.name != "float32":
        return refusal("torch.quantize_per_tensor takes float32 and one scale, and gives integers")
    return "torch.quantize_per_tensor(x, scale.item(), 0, torch.qint8).int_repr()"


def _scaled_matmul(call: Call) -> str:
    """torch asks for contiguous scales and, on a GPU, for x by rows and y by columns."""
    operands = "x.contiguous(), y.t().contiguous().t(), x_scale.contiguous(), y_scale.contiguous()"
    return f"torch._scaled_mm({operands}, out_dtype=torch.{call.result.name})"


SPELLERS: Spellers = {
    "quantize": _quantize,
    "scaled_matmul": _scaled_matmul,
    "attention": _attention,
    "rope": _rope,
    "conv": _conv,
    "max_pool": _pool,
    "avg_pool": _pool,
    "take": _take,
}
