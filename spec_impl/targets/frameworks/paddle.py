"""PaddlePaddle."""

from collections.abc import Sequence
from types import MappingProxyType

from spec_impl.calls import Call
from spec_impl.formats import Format
from spec_impl.targets.adapter import Adapter, as_carrier, gradient_names, is_narrow
from spec_impl.views import TRAITS, Placement


class Paddle(Adapter):
    name = module = "paddle"
    package = "paddlepaddle and setuptools"
    spellings = MappingProxyType(
        {
            "trunc_divide": 'paddle.divide({}, {}, rounding_mode="trunc")',
            "greater": "paddle.greater_than",
            "astype": "paddle.cast",
            "cumulative_sum": "paddle.cumsum",
        }
    )
    keywords = MappingProxyType({"keepdims": "keepdim"})
    # With `full_graph` the function becomes one static program, and no part of it runs eagerly.
    compiler = "paddle.jit.to_static(full_graph=True)"
    count_gpus = "paddle.device.cuda.device_count()"
    traits = frozenset(TRAITS) - {"reversed", "conjugated"}
    sharing = (
        "bool({array}.size and 0 <= {array}.data_ptr() - {memory}.data_ptr() < {memory}.size * {memory}.element_size())"
    )
    has_in_place = True

    def imports(self) -> list[str]:
        if self.gpu is None:
            return ["import paddle", 'paddle.set_device("cpu")']
        # Otherwise an operator that has no GPU kernel runs on the CPU, in silence.
        flags = 'paddle.set_flags({"FLAGS_enable_api_kernel_fallback": False})'
        return ["import paddle", f'paddle.set_device("gpu:{self.gpu}")', flags]

    def load(self, array: str, fmt: Format) -> str:
        # Paddle reads an array of uint16 as bfloat16, which suits that dtype, and refuses the wider unsigned ones.
        if (is_narrow(fmt) and fmt.part.bits == 8) or fmt.name in ("uint16", "uint32", "uint64"):
            return f'paddle.to_tensor({array}.view("int{fmt.part.bits}")).view(paddle.{fmt.name})'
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
        sources = f"[{', '.join(call.gradients)}]"
        return [
            *self.track(expression, call.gradients),
            f"{gradient_names(call)} = paddle.grad(out, {sources}, dout)",
        ]
