"""PaddlePaddle."""

from types import MappingProxyType

from spec_impl.formats import Format
from spec_impl.targets.adapter import Adapter, gradient_names, is_narrow
from spec_impl.targets.calls import Call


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

    def imports(self) -> list[str]:
        if self.gpu is None:
            return ["import paddle", 'paddle.set_device("cpu")']
        # Otherwise an operator that has no GPU kernel runs on the CPU, in silence.
        flags = 'paddle.set_flags({"FLAGS_enable_api_kernel_fallback": False})'
        return ["import paddle", f'paddle.set_device("gpu:{self.gpu}")', flags]

    def load(self, array: str, fmt: Format) -> str:
        if is_narrow(fmt) and fmt.part.bits == 8:
            return f'paddle.to_tensor({array}.view("int8")).view(paddle.{fmt.name})'
        return f"paddle.to_tensor({array})"  # Paddle reads uint16 as bfloat16

    def store(self, tensor: str, fmt: Format) -> str:
        return f"{tensor}.numpy()" + f'.view("{fmt.carrier}")' * is_narrow(fmt)

    def dtype_name(self, tensor: str, fmt: Format) -> str:
        return f'str({tensor}.dtype).split(".")[-1].lower()'

    def differentiate(self, expression: str, call: Call) -> list[str]:
        sources = f"[{', '.join(call.gradients)}]"
        return [
            *(f"{name}.stop_gradient = False" for name in call.gradients),
            f"{gradient_names(call)} = paddle.grad({expression}, {sources}, dout)",
        ]
