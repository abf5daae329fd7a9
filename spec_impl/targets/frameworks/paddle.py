"""PaddlePaddle."""

from collections.abc import Sequence
from types import MappingProxyType

from spec_impl.calls import Call
from spec_impl.formats import Format, IntFormat
from spec_impl.targets.adapter import FullAdapter, as_carrier, gradient_names, is_narrow, is_tanh_form, refusal
from spec_impl.targets.frameworks.paddle_calls import SPELLERS
from spec_impl.targets.frameworks.spelling import QUANTISERS, has, lacking, with_names
from spec_impl.views import TRAITS, Placement


class Paddle(FullAdapter):
    name = module = "paddle"
    package = "paddlepaddle and setuptools"
    spellings = MappingProxyType(
        {
            "trunc_divide": 'paddle.divide({}, {}, rounding_mode="trunc")',
            "greater": "paddle.greater_than",
            "astype": "paddle.cast",
            "cumulative_sum": "paddle.cumsum",
            "sigmoid": "paddle.nn.functional.sigmoid",
            "silu": "paddle.nn.functional.silu",
            "softplus": "paddle.nn.functional.softplus",
            "relu": "paddle.nn.functional.relu",
            "var": "paddle.var({x}, unbiased=bool({correction}){rest})",
            "std": "paddle.std({x}, unbiased=bool({correction}){rest})",
            "vector_norm": "paddle.linalg.vector_norm",
            "softmax": "paddle.nn.functional.softmax",
            "log_softmax": "paddle.nn.functional.log_softmax",
            "layer_norm": "paddle.nn.functional.layer_norm({x}, {x}.shape[-1:], {weight}, {bias}, {eps})",
            "rms_norm": "paddle.nn.functional.rms_norm({x}, {x}.shape[-1:], {weight}, {eps})[0]",
            "rope": refusal("its fused_rotary_position_embedding has no kernel for the CPU"),
            "swiglu": "paddle.nn.functional.swiglu",
            "cross_entropy": "paddle.nn.functional.cross_entropy",
            "group_norm": "paddle.nn.functional.group_norm({x}, {groups}, {eps}, {weight}, {bias})",
            "linear": "paddle.nn.functional.linear({x}, {weight}.T, {bias})",
            "take_along_axis": "paddle.take_along_axis({x}, {indices}, {axis})",
            "index_add": "paddle.index_add({x}, {indices}, {axis}, {source})",
            "sort": "paddle.sort({x}, stable={stable}{rest})",
            "argsort": "paddle.argsort({x}, stable={stable}{rest})",
            "top_k": "paddle.topk({x}, {k}{rest})",
        }
        | lacking(*QUANTISERS, "geglu")
    )
    keywords = MappingProxyType({"keepdims": "keepdim"})
    # With `full_graph` the function becomes one static program, and no part of it runs eagerly.
    compiler = "paddle.jit.to_static(full_graph=True)"
    view_traits = frozenset(TRAITS) - {"reversed", "conjugated"}
    sharing = (
        "bool({array}.size and 0 <= {array}.data_ptr() - {memory}.data_ptr() < {memory}.size * {memory}.element_size())"
    )
    has_in_place = True

    def imports(self) -> list[str]:
        return ["import paddle"]

    def placement(self) -> list[str]:
        if self.is_on_cpu:
            return ['paddle.set_device("cpu")']
        # Otherwise an operator that has no kernel for the device runs on the CPU, in silence.
        flags = 'paddle.set_flags({"FLAGS_enable_api_kernel_fallback": False})'
        return [f'paddle.set_device("{":".join(self.device_parts(gpu="gpu"))}")', flags]

    def device_name(self, tensor: str) -> str:
        return f"str({tensor}.place)"

    def spell_call(self, call: Call, arguments: Sequence[str]) -> str:
        if speller := SPELLERS.get(call.operator):
            return with_names(call, speller(call))
        # `paddle.sgn` refuses these dtypes, and hands the other real ones to `paddle.sign`.
        if call.operator == "sgn" and (isinstance(call.result, IntFormat) or call.result.name == "bfloat16"):
            return f"paddle.sign({arguments[0]})"
        if call.operator == "gelu":
            return f"paddle.nn.functional.gelu({arguments[0]}, approximate={is_tanh_form(call)})"
        if call.operator == "layer_norm" and len(call.shape) == 1:  # which it refuses
            return super().spell_call(call, arguments).replace("(x, ", "(x.unsqueeze(0), ") + ".squeeze(0)"
        if call.operator == "cumulative_prod":
            return f"paddle.cumprod({', '.join(arguments).replace('axis=', 'dim=')})"
        if call.keywords.get("correction", 1) != 1:
            if call.operator == "std":
                return refusal("paddle.std corrects by 0 or 1")
            return f"paddle.var({', '.join(arguments)})"
        return super().spell_call(call, arguments)

    def load(self, array: str, fmt: Format) -> str:
        # Paddle reads an array of uint16 as bfloat16, which suits that dtype, and refuses the wider unsigned ones.
        if (is_narrow(fmt) and fmt.part.bits <= 8) or fmt.name in ("uint16", "uint32", "uint64"):
            return f'paddle.to_tensor({array}.view("{fmt.carrier.removeprefix("u")}")).view(paddle.{fmt.name})'
        return f"paddle.to_tensor({array})"

    def view(self, memory: str, placement: Placement) -> str:
        shape, strides, offset, _ = placement
        return f"{memory}.as_strided({list(shape)}, {list(strides)}, {offset} * {memory}.element_size())"

    def store(self, tensor: str, fmt: Format) -> str:
        return as_carrier(f"{tensor}.numpy()", fmt)

    def dtype_name(self, tensor: str, fmt: Format) -> str:
        if fmt.name == "uint16":  # which prints as bfloat16
            return f"{tensor}.dtype.name.lower()"
        return f'str({tensor}.dtype).split(".")[-1].lower()'

    def track(self, expression: str, names: Sequence[str]) -> list[str]:
        return [*(f"{name}.stop_gradient = False" for name in names), f"out = {expression}"]

    def differentiate(self, expression: str, call: Call) -> list[str]:
        tracked = list(call.gradients)
        if call.operator == "batch_norm" and {"weight", "bias"} & set(tracked):  # it gives both gradients, or neither
            tracked += [name for name in ("weight", "bias") if has(call, name) and name not in tracked]
        lines = self.track(expression, tracked)
        if call.keywords.get("ceil_mode"):  # the result may have a window too many, and `grad` would read beyond dout
            lines.append(f"if out.shape != dout.shape: {refusal('its result has another shape than dout')}")
        wanted = f"[:{len(call.gradients)}]" if len(tracked) > len(call.gradients) else ""
        return [*lines, f"{gradient_names(call)} = paddle.grad(out, [{', '.join(tracked)}], dout){wanted}"]
