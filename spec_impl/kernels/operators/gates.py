"""swiglu and geglu. The activation is never rounded by itself, so `up` can bring back one that would underflow."""

import math
from functools import partial

import torch

from spec_impl.kernels.dtypes import FLOATS
from spec_impl.kernels.elementary import coefficients
from spec_impl.kernels.elementary.evaluation import Formula, Scaled, quick_value, rough_product
from spec_impl.kernels.elementary.exponential import decay, logistic
from spec_impl.kernels.elementary.normal import normal_cdf
from spec_impl.kernels.elementary.pairs import Number, Pair, clamped, high, nearest, times_exactly
from spec_impl.kernels.elementary.polynomials import horner
from spec_impl.kernels.frontend.decorator import Rule, elementwise, on_tensors
from spec_impl.kernels.frontend.operands import Operand
from spec_impl.kernels.frontend.registry import Operator
from spec_impl.kernels.operators.activations import gelu_slope, gelu_tanh_gate, gelu_tanh_slope, silu_slope
from spec_impl.kernels.trace.convert import convert
from spec_impl.kernels.trace.primitives import rarely, where
from spec_impl.kernels.trace.unbounded import Unbounded
from spec_impl.kernels.trace.value import Value

_CLOSED = -4000  # below this, every activation is 0 whatever it is multiplied by
_MILLS_SERIES = (1, -1, 3, -15, 105)  # a·Φ(−a) / φ(a), in powers of 1 / a²


def _times(formula: Formula, gate: Value, first: Value, second: Value) -> Value:
    """formula(gate)·first·second. Only the whole product has to fit the dtype of `gate`."""
    if gate.dtype != torch.float64:
        factor = convert(first, torch.float64) * convert(second, torch.float64)
        return convert(quick_value(formula, gate) * factor, gate.dtype)
    value = formula(Pair.of(gate))
    product = Unbounded(nearest(value.number), value.power) * Unbounded.split(first) * Unbounded.split(second)
    return product.rounded(gate.dtype)


def _gated(share: Formula, gate: Value, up: Value) -> Value:
    """gate·share(gate)·up, for a share that rises from 0 to 1."""

    def general() -> Value:
        wide = convert(gate, torch.float64)
        return _times(share, gate, where(wide == -math.inf, -0.0, clamped(wide, least=_CLOSED)), up)

    return rough_product(share, gate, [gate, up], general)


def _gate_gradient(slope: Formula, gate: Value, up: Value, dout: Value) -> Value:
    return rough_product(slope, gate, [up, dout], lambda: _times(slope, gate, up, dout))


def swiglu_gate_grad(gate: Value, up: Value, dout: Value) -> Value:
    return _gate_gradient(silu_slope, gate, up, dout)


def swiglu_up_grad(gate: Value, up: Value, dout: Value) -> Value:
    return _gated(logistic, gate, dout)


@elementwise(FLOATS, gradients=(swiglu_gate_grad, swiglu_up_grad))
def swiglu(gate: Value, up: Value) -> Value:
    """silu(gate)·up, within 1 ULP, or 4 in float64. A gate of −∞ gives 0 for a finite `up`.

    The gradients are `dout·up·silu′(gate)` and `dout·silu(gate)`, and are as accurate.
    """
    return _gated(logistic, gate, up)


def geglu_tanh(gate: Value, up: Value) -> Value:
    return _gated(gelu_tanh_gate, gate, up)


def geglu_tanh_gate_grad(gate: Value, up: Value, dout: Value) -> Value:
    return _gate_gradient(gelu_tanh_slope, gate, up, dout)


def geglu_tanh_up_grad(gate: Value, up: Value, dout: Value) -> Value:
    return geglu_tanh(gate, dout)


GEGLU_TANH = Rule("geglu", geglu_tanh, FLOATS, (geglu_tanh_gate_grad, geglu_tanh_up_grad))


def _with_approximate(by_erf: Operator) -> Operator:
    by_tanh = on_tensors(GEGLU_TANH, "_tanh")

    def geglu(
        gate: Operand, up: Operand, approximate: str = "none", *, out: torch.Tensor | None = None
    ) -> torch.Tensor:
        """gelu(gate, approximate)·up, within 1 ULP, or 4 in float64. A gate of −∞ gives 0 for a finite `up`.

        The gradients are `dout·up·gelu′(gate)` and `dout·gelu(gate)`, and are as accurate.
        """
        if approximate not in ("none", "tanh"):
            raise ValueError(f"geglu: approximate must be 'none' or 'tanh', but got {approximate!r}")
        return (by_tanh if approximate == "tanh" else by_erf)(gate, up, out=out)

    geglu.__qualname__ = geglu.__name__
    return geglu


def _far_gelu_slope(x: Number) -> Scaled[Number]:
    """Φ(x) + x·φ(x) far below 0, by the asymptotic series of Φ."""
    x = clamped(x, least=-100)
    bell, inverse = decay(times_exactly(x, 0.5) * x), 1 / high(x)
    ratio = x - inverse * horner(inverse * inverse, _MILLS_SERIES)
    return Scaled(bell.number * ratio * coefficients.NORMAL_PEAK, bell.power)


def geglu_gate_grad(gate: Value, up: Value, dout: Value) -> Value:
    def general() -> Value:
        # gelu_slope ends where one factor can no longer bring it back. Two factors still can.
        is_far = convert(gate, torch.float64) < (-60 if gate.dtype == torch.float64 else -20)
        return rarely(is_far, partial(_times, _far_gelu_slope), (gate, up, dout), _times(gelu_slope, gate, up, dout))

    return rough_product(gelu_slope, gate, [up, dout], general)


def geglu_up_grad(gate: Value, up: Value, dout: Value) -> Value:
    return _gated(normal_cdf, gate, dout)


@elementwise(FLOATS, gradients=(geglu_gate_grad, geglu_up_grad), wrapper=_with_approximate)
def geglu(gate: Value, up: Value) -> Value:
    return _gated(normal_cdf, gate, up)
