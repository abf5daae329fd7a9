"""JAX."""

from collections.abc import Sequence
from types import MappingProxyType

from spec_impl.calls import Call
from spec_impl.formats import Format
from spec_impl.targets.adapter import Adapter, as_carrier, gradient_names, is_narrow


class Jax(Adapter):
    name = "jax"
    module = "jnp"
    spellings = MappingProxyType({"sgn": "jnp.sign"})
    compiler = "jax.jit"
    count_gpus = 'sum(device.platform == "gpu" for device in jax.devices())'

    @property
    def compiles_each_shape(self) -> bool:
        return True

    def imports(self) -> list[str]:
        lines = ["import jax", "import jax.numpy as jnp", 'jax.config.update("jax_enable_x64", True)']
        return [*lines, 'jax.config.update("jax_platforms", "cpu")'] if self.gpu is None else lines

    def version(self) -> str:
        return "jax.__version__"

    def load(self, array: str, fmt: Format) -> str:
        if is_narrow(fmt):
            array += f".view(jnp.{fmt.name})"
        return f"jax.device_put({array}{'' if self.gpu is None else f', jax.devices()[{self.gpu}]'})"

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
