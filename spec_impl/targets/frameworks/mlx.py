"""MLX."""

from collections.abc import Sequence
from types import MappingProxyType

from spec_impl.calls import Call
from spec_impl.formats import Format, IntFormat
from spec_impl.targets.adapter import FullAdapter, gradient_names, is_narrow, is_tanh_form, names_axes, refusal
from spec_impl.targets.frameworks.mlx_calls import SPELLERS
from spec_impl.targets.frameworks.spelling import QUANTISERS, lacking, with_names
from spec_impl.views import TRAITS, Placement


class Mlx(FullAdapter):
    name = "mlx"
    package = "mlx[cpu] and numpy"
    module = "mx"
    spellings = MappingProxyType(
        {
            "sgn": "mx.sign",
            "bitwise_left_shift": "mx.left_shift",
            "bitwise_right_shift": "mx.right_shift",
            "astype": "{}.astype({})",
            "cumulative_sum": "mx.cumsum",
            "silu": "mlx.nn.silu",
            "softplus": "mlx.nn.softplus",
            "relu": "mlx.nn.relu",
            "var": "mx.var({x}, ddof={correction}{rest})",
            "std": "mx.std({x}, ddof={correction}{rest})",
            "vector_norm": "mx.linalg.norm",
            "cumulative_prod": "mx.cumprod",
            "argmax": "mx.argmax({x}{rest}).astype(mx.int64)",  # its indices are uint32
            "argmin": "mx.argmin({x}{rest}).astype(mx.int64)",
            "log_softmax": "mlx.nn.log_softmax",
            "layer_norm": "mx.fast.layer_norm({x}, {weight}, {bias}, {eps})",
            "rms_norm": "mx.fast.rms_norm({x}, {weight}, {eps})",
            "rope": refusal("mx.fast.rope computes its own angles"),
            "top_k": refusal("mx.topk gives no indices"),
        }
        | lacking(*QUANTISERS, "swiglu", "geglu")
    )
    compiler = "mx.compile"
    view_traits = frozenset(TRAITS) - {"conjugated"}

    def imports(self) -> list[str]:
        return ["import mlx.core as mx", "import mlx.nn"]

    def placement(self) -> list[str]:
        kind, number = self.device_parts(gpu="gpu")
        return [f"mx.set_default_device(mx.Device(mx.{kind}, {number}))"]

    @property
    def why_bad_calls_are_unsent(self) -> str:
        return "MLX says that an index out of range is undefined behaviour"

    def device_name(self, tensor: str) -> str:
        return ""  # all devices share one memory

    def dtype(self, fmt: Format) -> str:
        return "mx.bool_" if fmt.name == "bool" else f"mx.{fmt.name}"

    def load(self, array: str, fmt: Format) -> str:
        # Without a dtype, an array of 64-bit floats would be narrowed.
        return (
            f"mx.array({array}).view({self.dtype(fmt)})" if is_narrow(fmt) else f"mx.array({array}, {self.dtype(fmt)})"
        )

    def view(self, memory: str, placement: Placement) -> str:
        return f"mx.as_strided({memory}, {placement.shape}, {placement.strides}, {placement.offset})"

    def store(self, tensor: str, fmt: Format) -> str:
        return f"np.array({tensor}.view(mx.{fmt.carrier}))" if is_narrow(fmt) else f"np.array({tensor})"

    def dtype_name(self, tensor: str, fmt: Format) -> str:
        return f'str({tensor}.dtype).split(".")[-1]'

    def spell_call(self, call: Call, arguments: Sequence[str]) -> str:
        if speller := SPELLERS.get(call.operator):
            return with_names(call, speller(call))
        is_widened = isinstance(call.result, IntFormat) and call.result != call.fmt
        if (
            is_widened
            and call.operator in ("sum", "cumulative_sum", "prod", "cumulative_prod")
            and "dtype" not in call.keywords
        ):
            return refusal("its default integer has 32 bits, and the RFC's has 64")
        if call.operator == "vector_norm" and names_axes(call):
            return refusal("mx.linalg.norm takes two axes as those of a matrix, and no more")
        if call.operator == "gelu":
            return f"mlx.nn.{'gelu_approx' if is_tanh_form(call) else 'gelu'}({arguments[0]})"
        if call.operator == "clip":  # whose bounds have no defaults
            arguments = [*arguments, "None", "None"][:3]
        return super().spell_call(call, arguments)

    def evaluation(self, variables: Sequence[str]) -> list[str]:
        return [f"mx.eval({', '.join(variables)})"]

    def track(self, expression: str, names: Sequence[str]) -> list[str]:
        listed = ", ".join(names)
        return [f"(out,), _ = mx.vjp(lambda {listed}: {expression}, [{listed}], [mx.zeros_like({expression})])"]

    def differentiate(self, expression: str, call: Call) -> list[str]:
        listed = ", ".join(call.gradients)
        return [f"_, {gradient_names(call)} = mx.vjp(lambda {listed}: {expression}, [{listed}], [dout])"]
