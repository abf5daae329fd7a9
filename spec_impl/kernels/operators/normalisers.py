"""layer_norm and rms_norm, over the last axis. The sums are in float64, and the elements in float32 or wider."""

import torch
from torch import Tensor

from spec_impl.kernels.dtypes import FLOATS, arithmetic_dtype
from spec_impl.kernels.frontend.axes import one_axis, real_number
from spec_impl.kernels.frontend.elementwise import round_to
from spec_impl.kernels.frontend.operands import Operand, prepare
from spec_impl.kernels.frontend.registry import export
from spec_impl.kernels.frontend.rows import RowOp, broadcast_axes, row_kernel, summed_to
from spec_impl.kernels.operators.statistics import centre
from spec_impl.kernels.runtime.rows.launch import RowCall
from spec_impl.kernels.trace.arithmetic import Arithmetic, packed
from spec_impl.kernels.trace.rows import Row
from spec_impl.kernels.trace.unbounded import Unbounded
from spec_impl.kernels.trace.value import Complex, Value


class _Scaled:
    """A row d, which is x or else x less its mean, and is to be divided by sqrt(mean(d²) + eps)."""

    def __init__(self, x: Row, eps: Value, is_centred: bool) -> None:
        self.sums, self.elements = sums, elements = Arithmetic(x), Arithmetic(x, arithmetic_dtype(x.dtype))
        self._length, self._eps, self._is_centred = sums.number(x.length), sums.number(eps), is_centred
        self.d, self.exact = elements.numbers(x), sums.numbers(x)
        if is_centred:
            mean = centre(x)
            self.d, self.exact = self._less(mean), self.exact - mean
        self.squares = sums.times(self.exact, self.exact)

    def _less(self, mean: Unbounded) -> Row:
        """The mean is never rounded to float32: it is subtracted in two parts."""
        high = self.elements.converted(mean)
        if high.dtype == mean.dtype:
            return self.d - mean
        return self.d - high - self.elements.narrowed(mean - self.sums.converted(high))

    def inverse(self, squares: Unbounded) -> Unbounded:
        """1 / the scale, from the sum of the squares."""
        scale = (squares / self._length + self._eps).sqrt()
        return self.sums.checked(Unbounded(scale.significand.constant(1)) / scale)

    def weighted(self, weight: Row) -> Row:
        inverse = self.elements.narrowed(self.inverse(self.sums.total(self.squares)))
        return self.elements.times(self.d, inverse) * self.elements.numbers(weight)

    def gradient(self, weight: Row, dout: Row) -> Row:
        """(g − d·mean(g·d) / scale²) / scale, where g is dout·weight, and is centred if d is."""
        sums, elements = self.sums, self.elements
        upstream, weights = elements.numbers(dout), elements.numbers(weight)
        g = sums.converted(elements.times(upstream, weights))
        terms = [self.squares, sums.times(g, self.exact)]
        squares, products, *g_total = sums.totals(*terms, g) if self._is_centred else sums.totals(*terms)
        inverse = self.inverse(squares)
        along_d = sums.checked(products / self._length * inverse * inverse * inverse, products)
        g = upstream * weights  # which the first pass has checked
        if self._is_centred:
            g -= elements.narrowed(g_total[0] / self._length)
        return g * elements.narrowed(inverse) - self.d * elements.narrowed(along_d)


@row_kernel()
def _row_centre(x: Row) -> Complex:
    return packed(centre(x))


@row_kernel()
def _layer_inverse(x: Row, *, eps: Value) -> Complex:
    row = _Scaled(x, eps, is_centred=True)
    return packed(row.inverse(row.sums.total(row.squares)))


@row_kernel()
def _rms_inverse(x: Row, *, eps: Value) -> Complex:
    row = _Scaled(x, eps, is_centred=False)
    return packed(row.inverse(row.sums.total(row.squares)))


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
    return _Scaled(x, eps, is_centred=True).gradient(weight, dout)


def _layer_weight_gradient(call: RowCall, x: Tensor, weight: Tensor, bias: Tensor, dout: Tensor) -> Tensor:
    return _over_the_rows(_layer_weight_grad, weight, dout, x, _layer_inverse(call, x), _row_centre(call, x))


@row_kernel(
    lambda call, x, weight, bias, dout: _layer_norm_grad(call, x, weight, dout),
    _layer_weight_gradient,
    lambda call, x, weight, bias, dout: summed_to(bias.shape, dout, torch.promote_types(bias.dtype, dout.dtype)),
)
def layer_norm_rows(x: Row, weight: Row, bias: Row, *, eps: Value) -> Row:
    row = _Scaled(x, eps, is_centred=True)
    return row.weighted(weight) + row.elements.numbers(bias)


@row_kernel()
def _rms_norm_grad(x: Row, weight: Row, dout: Row, *, eps: Value) -> Row:
    return _Scaled(x, eps, is_centred=False).gradient(weight, dout)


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
