"""TensorFlow."""

from collections.abc import Sequence
from types import MappingProxyType

from spec_impl.calls import Call
from spec_impl.formats import FloatFormat, Format
from spec_impl.targets.adapter import FullAdapter, as_carrier, gradient_names, is_narrow, is_tanh_form, refusal
from spec_impl.targets.frameworks.spelling import QUANTISERS, lacking, with_names
from spec_impl.targets.frameworks.tensorflow_calls import SPELLERS


class TensorFlow(FullAdapter):
    name = "tensorflow"
    module = "tf.math"
    spellings = MappingProxyType(
        {
            "sgn": "tf.math.sign",
            "floor_divide": "tf.math.floordiv",
            "remainder": "tf.math.floormod",
            "tensordot": "tf.tensordot",
            "isinf": "tf.math.is_inf",
            "isnan": "tf.math.is_nan",
            "isfinite": "tf.math.is_finite",
            "trunc_divide": "tf.truncatediv",
            "fmod": "tf.truncatemod",
            "clip": "tf.clip_by_value",
            "bitwise_left_shift": "tf.bitwise.left_shift",
            "bitwise_right_shift": "tf.bitwise.right_shift",
            "astype": "tf.cast",
            "sum": "tf.math.reduce_sum",
            "cumulative_sum": "tf.math.cumsum",
            "matmul": "tf.linalg.matmul",
            "trunc": "tf.experimental.numpy.fix",
            "hypot": "tf.experimental.numpy.hypot",
            "signbit": "tf.experimental.numpy.signbit",
            "exp2": "tf.experimental.numpy.exp2",
            "log2": "tf.experimental.numpy.log2",
            "log10": "tf.experimental.numpy.log10",
            "logaddexp": "tf.experimental.numpy.logaddexp",
            "positive": "tf.experimental.numpy.positive",
            "silu": "tf.nn.silu",
            "relu": "tf.nn.relu",
            "bitwise_and": "tf.bitwise.bitwise_and",
            "bitwise_or": "tf.bitwise.bitwise_or",
            "bitwise_xor": "tf.bitwise.bitwise_xor",
            "bitwise_invert": "tf.bitwise.invert",
            "var": "tf.math.reduce_variance",
            "std": "tf.math.reduce_std",
            "vector_norm": "tf.math.reduce_euclidean_norm",
            "cumulative_prod": "tf.math.cumprod",
            "layer_norm": "tf.keras.ops.layer_normalization({x}, {weight}, {bias}, epsilon={eps})",
            "rms_norm": "tf.keras.ops.rms_normalization({x}, {weight}, epsilon={eps})",
            "where": "tf.where",
            "take": "tf.gather",
            "take_along_axis": "tf.experimental.numpy.take_along_axis({x}, {indices}, {axis})",
        }
        | lacking(*QUANTISERS, "rope", "swiglu", "geglu", "linear")
        | {name: f"tf.math.reduce_{name}" for name in ("mean", "prod", "max", "min", "logsumexp")}
        | {name: f"tf.keras.ops.{name}" for name in ("copysign", "fmax", "fmin")}
    )
    compiler = "tf.function(jit_compile=True)"

    def imports(self) -> list[str]:
        return ["import tensorflow as tf"]

    def placement(self) -> list[str]:
        if self.is_on_cpu:
            return ['tf.config.set_visible_devices([], "GPU")']
        # Soft placement would run an operator that has no kernel for the device on the CPU, in silence.
        name = ":".join(self.device_parts(gpu="gpu")).upper()
        return ["tf.config.set_soft_device_placement(False)", f'tf.device("{name}").__enter__()']

    def spell_call(self, call: Call, arguments: Sequence[str]) -> str:
        if speller := SPELLERS.get(call.operator):
            return with_names(call, speller(call))
        if call.operator == "gelu":
            return f"tf.nn.gelu({arguments[0]}, approximate={is_tanh_form(call)})"
        if call.operator in ("argmax", "argmin") and (call.keywords.get("axis") is None or "keepdims" in call.keywords):
            return refusal("it takes one axis, which is 0 by default, and has no keepdims")
        return super().spell_call(call, arguments)

    def preparation(self, call: Call) -> list[str]:
        # TensorFlow caches scalars by `==`, so the first zero that it sees stands for both until the cache fills and is
        # emptied. Showing it +0 before each, as any program would have, keeps a result from depending on earlier calls.
        # A conversion that names no dtype has an entry of its own.
        zeros = {1: "0.0", 2: "{} + 0j"}  # for a complex scalar, itself with +0 for each zero part
        return [
            f"tf.constant({zeros[item.fmt.parts].format(name)}{dtype})"
            for name, item in call.operands.items()
            if item.is_scalar and isinstance(item.fmt.part, FloatFormat)
            for dtype in (f", {self.dtype(item.fmt)}", "")
        ]

    def version(self) -> str:
        return "tf.__version__"

    def dtype(self, fmt: Format) -> str:
        return f'tf.as_dtype("{fmt.name}")'

    def load(self, array: str, fmt: Format) -> str:
        return (
            f"tf.constant({array}.view({self.dtype(fmt)}.as_numpy_dtype))"
            if is_narrow(fmt)
            else f"tf.constant({array})"
        )

    def store(self, tensor: str, fmt: Format) -> str:
        return as_carrier(f"np.asarray({tensor}.numpy())", fmt)

    def track(self, expression: str, names: Sequence[str]) -> list[str]:
        return ["with tf.GradientTape() as tape:", f"    tape.watch([{', '.join(names)}])", f"    out = {expression}"]

    def differentiate(self, expression: str, call: Call) -> list[str]:
        sources = f"[{', '.join(call.gradients)}]"
        gradients = f'tape.gradient(out, {sources}, dout, unconnected_gradients="zero")'
        if call.operator == "take":  # whose gradient may be sparse
            gradients = f"map(tf.convert_to_tensor, {gradients})"
        return [*self.track(expression, call.gradients), f"{gradient_names(call)} = {gradients}"]
