"""JAX. It compiles each new shape even in eager mode, so it gets few shapes, and is still the slowest to check."""

from collections.abc import Sequence
from types import MappingProxyType

from spec_impl.calls import Call
from spec_impl.formats import Format, IntFormat
from spec_impl.targets.adapter import FullAdapter, as_carrier, gradient_names, is_narrow, is_tanh_form
from spec_impl.targets.frameworks.jax_calls import SPELLERS
from spec_impl.targets.frameworks.spelling import QUANTISERS, lacking, with_names


class Jax(FullAdapter):
    name = "jax"
    module = "jnp"
    spellings = MappingProxyType(
        {"sgn": "jnp.sign", "rsqrt": "jax.lax.rsqrt", "erf": "jax.lax.erf", "vector_norm": "jnp.linalg.vector_norm"}
        | {
            name: f"jax.nn.{name}"
            for name in ("sigmoid", "silu", "softplus", "relu", "softmax", "log_softmax", "logsumexp")
        }
        | {
            "argsort": "jnp.argsort({x}{rest}).astype(jnp.int64)",
            "top_k": "((top := jax.lax.top_k({x}, {k}{rest}))[0], top[1].astype(jnp.int64))",
        }
        | lacking(*QUANTISERS, "rope", "swiglu", "geglu", "cross_entropy", "group_norm", "batch_norm", "linear")
    )
    compiler = "jax.jit"

    @property
    def compiles_each_shape(self) -> bool:
        return True

    def imports(self) -> list[str]:
        lines = ["import jax", "import jax.numpy as jnp", 'jax.config.update("jax_enable_x64", True)']
        return [*lines, 'jax.config.update("jax_platforms", "cpu")'] if self.is_on_cpu else lines

    def placement(self) -> list[str]:
        kind, number = self.device_parts(gpu="gpu")
        return [] if self.is_on_cpu else [f'device = jax.devices("{kind}")[{number}]']

    def spell_call(self, call: Call, arguments: Sequence[str]) -> str:
        if speller := SPELLERS.get(call.operator):
            return with_names(call, speller(call))
        if call.operator == "trunc_divide" and isinstance(call.result, IntFormat):  # `lax` does not broadcast ranks
            return f"jax.lax.div(*jnp.broadcast_arrays({', '.join(arguments)}))"
        if call.operator == "gelu":
            return f"jax.nn.gelu({arguments[0]}, approximate={is_tanh_form(call)})"
        if call.operator == "layer_norm":  # JAX has only the first step, and by default takes E[x²] − E[x]² in it
            steps = {"weight": " * weight", "bias": " + bias"}
            affine = "".join(step for name, step in steps.items() if call.operands[name].passed != "absent")
            return f'(jax.nn.standardize(x, epsilon={call.parameters["eps"]}, algorithm="stable"){affine})'
        return super().spell_call(call, arguments)

    def version(self) -> str:
        return "jax.__version__"

    def load(self, array: str, fmt: Format) -> str:
        if is_narrow(fmt):
            array += f".view(jnp.{fmt.name})"
        return f"jax.device_put({array}{'' if self.is_on_cpu else ', device'})"

    def store(self, tensor: str, fmt: Format) -> str:
        return as_carrier(f"np.asarray({tensor})", fmt)

    def track(self, expression: str, names: Sequence[str]) -> list[str]:
        return [f"out, _ = jax.vjp(lambda {', '.join(names)}: {expression}, {', '.join(names)})"]

    def differentiate(self, expression: str, call: Call) -> list[str]:
        names = ", ".join(call.gradients)
        pullback = f"jax.vjp(lambda {names}: {expression}, {names})[1]"
        if all(operand.fmt.parts == 1 for operand in call.operands.values()):
            return [f"{gradient_names(call)} = {pullback}(dout)"]
        # JAX's complex cotangents are the conjugates of torch's.
        return [f"{gradient_names(call)} = map(jnp.conj, {pullback}(jnp.conj(dout)))"]
