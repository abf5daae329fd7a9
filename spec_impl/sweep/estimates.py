"""Estimates in float64 of a narrower operator's exact values. They give every result of a sweep its error.

They come from torch's float64 functions, and are taken to be right to `MARGIN`. The audit tests that, and the exact
reference decides whatever lies that close to a bound or to the greatest error.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import ml_dtypes  # noqa: F401  (teaches NumPy the narrow floats' names)
import numpy as np

from spec_impl.formats import FloatFormat, Mask
from spec_impl.oracle import ulp_of
from spec_impl.spec.model import Kind
from spec_impl.spec.signature import Signature
from spec_impl.sweep.blocks import Array, Block
from spec_impl.sweep.screens import depends_on_format, is_ours
from spec_impl.targets.frameworks.torch import Torch

MARGIN = 2.0**-44  # relative, which is 2^-20 ULP in float32

_CACHED = 2**15  # wide values that stay in the processor's cache, through all the steps
# Where torch's function loses a tail, has a threshold, or takes a parameter.
_FORMULAS = {
    "gelu": "lambda x: x * torch.erfc(x * -0.5**0.5) / 2",
    "gelu approximate='tanh'": "lambda x: x * torch.sigmoid((8 / torch.pi) ** 0.5 * (x + 0.044715 * x**3))",
    "softplus": "lambda x: torch.logaddexp(x, x.new_zeros(()))",
}


@dataclass(frozen=True, eq=False)
class Estimated:
    """For each input of a flattened block."""

    values: Array
    errors: Array  # in ULP. It is NaN beside a NaN.
    is_nearest: Mask  # whether the result is surely the correctly rounded one


def has_estimates(signature: Signature) -> bool:
    operator = signature.operator
    if not (is_ours(operator) and isinstance(signature.result, FloatFormat)) or depends_on_format(operator):
        return False
    return signature.result.bits <= 32 and (not signature.keywords or _name(signature) in _FORMULAS)


class Estimator:
    def __init__(self, signature: Signature) -> None:
        import torch

        assert isinstance(signature.result, FloatFormat)
        self._fmt, self._result, self._torch = signature.fmt.part, signature.result, torch
        source = _FORMULAS.get(_name(signature)) or Torch.function(signature.operator.name)
        self._function: Callable[..., Any] = eval(
            "lambda x: x" if signature.operator.kind is Kind.CAST else source, {"torch": torch}
        )

    def estimate(self, block: Block, got: Array) -> Estimated:
        size = block.size
        operands = [
            np.broadcast_to(item.view(self._fmt.name), block.shape).reshape(size) for item in block.operands(self._fmt)
        ]
        results = got.reshape(size).view(self._result.name)
        found = Estimated(np.empty(size), np.zeros(size), np.ones(size, bool))
        with np.errstate(all="ignore"), self._one_thread():
            for start in range(0, size, _CACHED):
                piece = slice(start, start + _CACHED)
                wide = (self._torch.from_numpy(item[piece].astype(float)) for item in operands)
                values = found.values[piece] = self._function(*wide).numpy()
                result = results[piece].astype(float)
                # Most floats are tiny or huge, and most functions are then x or a constant.
                if not np.array_equal(result.view(np.int64), values.view(np.int64)):
                    found.errors[piece], found.is_nearest[piece] = self._compare(result, values)
        return found

    def _compare(self, result: Array, values: Array) -> tuple[Array, Mask]:
        fmt = self._result
        beyond = 2.0 ** (2 - fmt.min_exponent)  # an infinity counts as the power of two after the largest float
        errors = np.abs(result.clip(-beyond, beyond) - values.clip(-beyond, beyond)) / ulp_of(fmt, values)
        is_near = (errors < 0.5 - MARGIN * 2**fmt.precision) & (np.signbit(result) == np.signbit(values))
        return errors, is_near if is_near.all() else is_near | (np.isnan(result) & np.isnan(values))

    @contextmanager
    def _one_thread(self) -> Iterator[None]:
        """The other jobs have the other cores, and threads that wait for a core take several times as long."""
        threads = self._torch.get_num_threads()
        self._torch.set_num_threads(1)
        try:
            yield
        finally:
            self._torch.set_num_threads(threads)


def _name(signature: Signature) -> str:
    return f"{signature.operator.name} {signature.variation}".strip()
