"""layer_norm and rms_norm, over the last axis. The sums are in float64, where no narrower square overflows."""

from torch import Tensor

from spec_impl.kernels.dtypes import FLOATS, arithmetic_dtype
from spec_impl.kernels.frontend.axes import one_axis, real_number
from spec_impl.kernels.frontend.operands import Operand, prepare
from spec_impl.kernels.frontend.registry import export
from spec_impl.kernels.frontend.rows import ROW_OPS, RowOp, broadcast_axes, row_kernel, summed_to
from spec_impl.kernels.operators.statistics import centre
from spec_impl.kernels.runtime.rows.kernel import operands_of
from spec_impl.kernels.runtime.rows.launch import RowCall
from spec_impl.kernels.trace.convert import convert
from spec_impl.kernels.trace.primitives import sqrt
from spec_impl.kernels.trace.rows import Row, computable, in_float64, total, totals
from spec_impl.kernels.trace.value import Value


def _like(x: Row, other: Row) -> Row:
    """Another operand, in the dtype of the arithmetic on x."""
    return other.to(arithmetic_dtype(x.dtype))


def _deviations(x: Row) -> tuple[Row, Row]:
    """x less its mean, in the dtype of the arithmetic and in float64. The mean is never rounded to float32."""
    mean, x = centre(x), computable(x)
    high = convert(mean, x.dtype)
    return x - high - convert(mean - convert(high, mean.dtype), x.dtype), in_float64(x) - mean


def _inverse_scale(squares: Value, length: Value, eps: Value) -> Value:
    return 1 / sqrt(squares / length + eps)


def _normalised(x: Row, exact: Row, eps: Value) -> Row:
    return x * convert(_inverse_scale(total(exact * exact), x.length, eps), x.dtype)


def _slope(x: Row, g: Row, squares: Value, products: Value, eps: Value) -> Row:
    """The gradient of _normalised(x), from the sums of x² and of g·x, where g is the gradient of its result."""
    inverse = _inverse_scale(squares, x.length, eps)
    scale, along_z = convert(inverse, x.dtype), convert(products * inverse / x.length, x.dtype)
    return (g - x * scale * along_z) * scale


@row_kernel()
def _dot(x: Row, y: Row) -> Value:
    return total(in_float64(x) * in_float64(y))


def _weight_gradient(name: str, call: RowCall, x: Tensor, weight: Tensor, dout: Tensor) -> Tensor:
    """Σ dout·z over the rows, where z is the result before its weight and bias."""
    op = ROW_OPS[name]
    _, *parameters = operands_of(op.function)
    z = op(call._replace(dtype=arithmetic_dtype(call.dtype)), x, *(_absent(parameter, x) for parameter in parameters))
    return _dot(RowCall(z.dtype, broadcast_axes(weight.shape, dout.shape)), z, dout).reshape(weight.shape)


@row_kernel()
def _layer_norm_grad(x: Row, weight: Row, dout: Row, *, eps: Value) -> Row:
    (d, exact), g = _deviations(x), _like(x, dout) * _like(x, weight)
    squares, products, g_total = totals(exact * exact, in_float64(g) * exact, g)
    return _slope(d, g - convert(g_total / x.length, g.dtype), squares, products, eps)


@row_kernel(
    lambda call, x, weight, bias, dout: _layer_norm_grad(call, x, weight, dout),
    lambda call, x, weight, bias, dout: _weight_gradient("layer_norm", call, x, weight, dout),
    lambda call, x, weight, bias, dout: summed_to(bias.shape, dout),
)
def _layer_norm(x: Row, weight: Row, bias: Row, *, eps: Value) -> Row:
    return _normalised(*_deviations(x), eps) * _like(x, weight) + _like(x, bias)


@row_kernel()
def _rms_norm_grad(x: Row, weight: Row, dout: Row, *, eps: Value) -> Row:
    exact, g = in_float64(x), _like(x, dout) * _like(x, weight)
    squares, products = totals(exact * exact, in_float64(g) * exact)
    return _slope(computable(x), g, squares, products, eps)


@row_kernel(_rms_norm_grad, lambda *arguments: _weight_gradient("rms_norm", *arguments))
def _rms_norm(x: Row, weight: Row, *, eps: Value) -> Row:
    return _normalised(computable(x), in_float64(x), eps) * _like(x, weight)


def _absent(parameter: str, x: Tensor) -> Tensor:
    """A weight or a bias that changes nothing, not even the sign of a zero."""
    return x.new_full((), 1.0 if parameter == "weight" else -0.0)


def _normalise(op: RowOp, x: Operand, eps: float, **parameters: Tensor | None) -> Tensor:
    given = {name: tensor for name, tensor in parameters.items() if tensor is not None}
    (rows, *tensors), dtype = prepare(op.name, (x, *given.values()), FLOATS)
    call = RowCall(dtype, one_axis(op.name, -1, rows.dim()), real_number(op.name, "eps", eps))
    for name, tensor in zip(given, tensors, strict=True):
        if tensor.shape != rows.shape[-1:]:
            raise RuntimeError(
                f"{op.name}: expected {name} of shape {tuple(rows.shape[-1:])}, as the last axis of x is, "
                f"but got {tuple(tensor.shape)}"
            )
    return op(call, rows, *(given[name] if name in given else _absent(name, rows) for name in parameters))


@export
def layer_norm(x: Operand, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-5) -> Tensor:
    """(x − mean) / sqrt(var + eps)·weight + bias, over the last axis, whose shape `weight` and `bias` must have.

    The variance divides by n. A constant row gives `bias` exactly. x, `weight` and `bias` all have gradients.
    """
    return _normalise(_layer_norm, x, eps, weight=weight, bias=bias)


@export
def rms_norm(x: Operand, weight: Tensor | None = None, eps: float = 1e-6) -> Tensor:
    """x / sqrt(mean(x²) + eps)·weight, over the last axis, whose shape `weight` must have. Both have gradients."""
    return _normalise(_rms_norm, x, eps, weight=weight)
