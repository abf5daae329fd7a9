"""layer_norm and rms_norm, over the last axis. The sums are in float64, and the elements in float32 or wider."""

import torch
from torch import Tensor

from spec_impl.kernels.dtypes import FLOATS, arithmetic_dtype
from spec_impl.kernels.frontend.axes import one_axis, real_number
from spec_impl.kernels.frontend.elementwise import round_to
from spec_impl.kernels.frontend.operands import Operand, prepare
from spec_impl.kernels.frontend.registry import export
from spec_impl.kernels.frontend.rows import RowOp, broadcast_axes, row_kernel, summed_to
from spec_impl.kernels.operators.statistics import rounded_mean
from spec_impl.kernels.runtime.rows.launch import RowCall
from spec_impl.kernels.trace.arithmetic import Arithmetic, fused_sum, packed
from spec_impl.kernels.trace.floats import absolute
from spec_impl.kernels.trace.rows import Row
from spec_impl.kernels.trace.unbounded import Unbounded
from spec_impl.kernels.trace.value import Complex, Value

_MOST_CANCELLED = 2.0**16  # the factor by which a float64 sum of squares may shrink, and still have bits to spare
_LEAST_MEAN = 2.0**-70  # in units of the scale


class _Scaled:
    """A row d, which is x or else x less its mean, and is to be divided by its scale, sqrt(mean(d²) + eps).

    One pass adds up all that is needed. For a gradient, that includes g, which is dout·weight.
    """

    def __init__(self, x: Row, eps: Value, is_centred: bool, *dout_and_weight: Row) -> None:
        self.sums, self.elements = sums, elements = Arithmetic(x), Arithmetic(x, arithmetic_dtype(x.dtype))
        self._length, self._is_centred = sums.number(x.length), is_centred
        self._factors = list(map(elements.numbers, dout_and_weight))
        self.d, shifted = elements.numbers(x), sums.numbers(x)
        if is_centred:
            origin = self._origin(x)
            shifted -= origin
        factors = [shifted, sums.converted(elements.times(*self._factors))] if dout_and_weight else [shifted]
        totals = sums.totals(*(sums.times(each, shifted) for each in factors), *(factors if is_centred else ()))
        self._products, self._totals = totals[: len(factors)], totals[len(factors) :]
        if is_centred:
            self._centre(origin, shifted)
        scale = (self._products[0] / self._length + sums.number(eps)).sqrt()
        self.inverse = sums.checked(Unbounded(scale.significand.constant(1)) / scale)

    def _origin(self, x: Row) -> Unbounded:
        """A number near the mean. float64 has so many bits more than a narrower float that any element will do."""
        if x.dtype == torch.float64 or self.sums.is_retry:
            return rounded_mean(x)
        return self.sums.number(x.passes.first())

    def _centre(self, origin: Unbounded, shifted: Row) -> None:
        """From sums about the origin to sums about the mean."""
        sums, elements, offset = self.sums, self.elements, self._totals[0] / self._length
        squares, *others = (
            product - total * offset for product, total in zip(self._products, self._totals, strict=True)
        )
        least = self._products[0].significand * (1 / _MOST_CANCELLED)
        self._products, self.mean = [sums.doubted(squares, lambda size: size < least), *others], origin + offset
        if elements.dtype == sums.dtype:
            self.d = shifted - offset
        else:  # the mean is never rounded to float32: it is subtracted in two parts
            high = elements.converted(self.mean)
            self.d = self.d - high - elements.narrowed(self.mean - sums.converted(high))

    def weighted(self, weight: Row) -> Row:
        elements, inverse = self.elements, self.elements.narrowed(self.inverse)
        if not (self._is_centred and elements.is_cramped and elements.dtype == torch.float32):
            return elements.times(self.d, inverse) * elements.numbers(weight)
        # An element of d is 0, or at least 2^−54 of the mean. So one check of the mean shows that none underflows.
        is_small = absolute((self.mean * self.inverse).significand) < _LEAST_MEAN
        is_varied = self._products[0].significand != 0
        return self.d * elements.doubted(inverse, lambda _: is_small & is_varied) * elements.numbers(weight)

    def gradient(self) -> Row:
        """(g − d·mean(g·d) / scale²) / scale, where g is centred if d is."""
        elements, inverse, products = self.elements, self.inverse, self._products[1]
        along_d = self.sums.checked(products / self._length * inverse * inverse * inverse, products)
        g = Row.__mul__(*self._factors)  # which the first pass has checked
        if self._is_centred:
            g -= elements.narrowed(self._totals[1] / self._length)
        return (g * elements.narrowed(inverse)).map(fused_sum, self.d * -elements.narrowed(along_d))


@row_kernel()
def _layer_statistics(x: Row, *, eps: Value) -> list[Complex]:
    row = _Scaled(x, eps, is_centred=True)
    return [packed(row.inverse), packed(row.mean)]


@row_kernel()
def _rms_inverse(x: Row, *, eps: Value) -> Complex:
    return packed(_Scaled(x, eps, is_centred=False).inverse)


@row_kernel()
def _layer_weight_grad(dout: Row, x: Row, inverse: Row, mean: Row) -> Unbounded:
    sums = Arithmetic(dout)
    z = sums.times(sums.numbers(x) - sums.unpacked(mean), sums.unpacked(inverse))
    return sums.total(sums.times(z, sums.numbers(dout)))


@row_kernel()
def _rms_weight_grad(dout: Row, x: Row, inverse: Row) -> Unbounded:
    sums = Arithmetic(dout)
    z = sums.times(sums.numbers(x), sums.unpacked(inverse))
    return sums.total(sums.times(z, sums.numbers(dout)))


def _over_the_rows(op: RowOp, weight: Tensor, dout: Tensor, *others: Tensor) -> Tensor:
    """Σ dout·z over the rows, where z is the result before its weight and bias. The weight may be wider than `dout`."""
    call = RowCall(torch.promote_types(weight.dtype, dout.dtype), broadcast_axes(weight.shape, dout.shape))
    return op(call, dout, *others).reshape(weight.shape)


@row_kernel()
def _layer_norm_grad(x: Row, weight: Row, dout: Row, *, eps: Value) -> Row:
    return _Scaled(x, eps, True, dout, weight).gradient()


def _layer_weight_gradient(call: RowCall, x: Tensor, weight: Tensor, bias: Tensor, dout: Tensor) -> Tensor:
    return _over_the_rows(_layer_weight_grad, weight, dout, x, *_layer_statistics(call, x).chunk(2, call.axes[-1]))


@row_kernel(
    lambda call, x, weight, bias, dout: _layer_norm_grad(call, x, weight, dout),
    _layer_weight_gradient,
    lambda call, x, weight, bias, dout: summed_to(bias.shape, dout, torch.promote_types(bias.dtype, dout.dtype)),
)
def layer_norm_rows(x: Row, weight: Row, bias: Row, *, eps: Value) -> Row:
    row = _Scaled(x, eps, is_centred=True)
    return row.elements.numbers(bias).map(fused_sum, row.weighted(weight))


@row_kernel()
def _rms_norm_grad(x: Row, weight: Row, dout: Row, *, eps: Value) -> Row:
    return _Scaled(x, eps, False, dout, weight).gradient()


def _rms_weight_gradient(call: RowCall, x: Tensor, weight: Tensor, dout: Tensor) -> Tensor:
    return _over_the_rows(_rms_weight_grad, weight, dout, x, _rms_inverse(call, x))


@row_kernel(_rms_norm_grad, _rms_weight_gradient)
def _rms_norm(x: Row, weight: Row, *, eps: Value) -> Row:
    return _Scaled(x, eps, is_centred=False).weighted(weight)


def stand_in(parameter: str, x: Tensor) -> Tensor:
    """A weight or a bias that changes nothing, not even the sign of a zero."""
    return x.new_full((), 1.0 if parameter == "weight" else -0.0)


def _normalise(name: str, op: RowOp, x: Operand, eps: float, **parameters: Tensor | None) -> Tensor:
    given = {key: tensor for key, tensor in parameters.items() if tensor is not None}
    (rows, *tensors), dtype = prepare(name, (x, *given.values()), FLOATS)
    if rows.dtype not in FLOATS:  # integers take the dtype of the weight, which may be too narrow for them
        return round_to(dtype, _normalise(name, op, round_to(torch.float64, rows), eps, **parameters))
    call = RowCall(rows.dtype, one_axis(name, -1, rows.dim()), real_number(name, "eps", eps))
    for key, tensor in zip(given, tensors, strict=True):
        if tensor.shape != rows.shape[-1:]:
            raise RuntimeError(
                f"{name}: expected {key} of shape {tuple(rows.shape[-1:])}, as the last axis of x is, "
                f"but got {tuple(tensor.shape)}"
            )
    return op(call, rows, *(given[key] if key in given else stand_in(key, rows) for key in parameters))


@export
def layer_norm(x: Operand, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-5) -> Tensor:
    """(x − mean) / sqrt(var + eps)·weight + bias, over the last axis, whose shape `weight` and `bias` must have.

    The variance divides by n. A constant row gives `bias` exactly. x, `weight` and `bias` all have gradients.
    The result has the dtype of x, also beside a wider weight.
    """
    return _normalise("layer_norm", layer_norm_rows, x, eps, weight=weight, bias=bias)


@export
def rms_norm(x: Operand, weight: Tensor | None = None, eps: float = 1e-6) -> Tensor:
    """x / sqrt(mean(x²) + eps)·weight, over the last axis, whose shape `weight` must have. Both have gradients.

    The result has the dtype of x, also beside a wider weight.
    """
    return _normalise("rms_norm", _rms_norm, x, eps, weight=weight)
