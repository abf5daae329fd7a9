"""One adapter for each framework."""

from spec_impl.errors import unknown
from spec_impl.targets.adapter import FullAdapter
from spec_impl.targets.frameworks.jax import Jax
from spec_impl.targets.frameworks.mlx import Mlx
from spec_impl.targets.frameworks.numpy import NumPy
from spec_impl.targets.frameworks.paddle import Paddle
from spec_impl.targets.frameworks.tensorflow import TensorFlow
from spec_impl.targets.frameworks.torch import SpecImpl, Torch

ADAPTERS: dict[str, type[FullAdapter]] = {
    kind.name: kind for kind in (SpecImpl, Torch, NumPy, Jax, Paddle, TensorFlow, Mlx)
}
_NICKNAMES = {
    "pytorch": "torch",
    "np": "numpy",
    "tf": "tensorflow",
    "paddlepaddle": "paddle",
    "opspec": "spec_impl",
    "spec-impl": "spec_impl",
}


def adapter_named(name: str) -> type[FullAdapter]:
    plain = name.strip().lower()
    if found := ADAPTERS.get(_NICKNAMES.get(plain, plain)):
        return found
    raise unknown("target", name, [*ADAPTERS, "array-api:MODULE", "FILE.py:CLASS"])
