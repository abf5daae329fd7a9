"""RFCs 25 to 27: statistics, products and selection."""

import torch

import spec_impl
from catalogue import right_values, wrong_values
from catalogue.parts import LANES, flush, gradient_of, in_turn, padded


def _deviations(x, axis):
    return x - x.mean(axis, keepdim=True)


def _count(x, axis, correction):
    return x.shape[axis] - correction if x.shape[axis] > correction else torch.nan


@wrong_values("mean", "bfloat16", "value")
def mean_in_bfloat16(x, axis):
    total = sum(x.unbind(axis)[:512], x.sum(axis) * 0) + x.movedim(axis, 0)[512:].sum(0)
    return total / x.shape[axis]


@wrong_values("mean", "float32", "value no-rounding nan")
def mean_drops_the_tail(x, axis):
    """Only some seeds put an infinity in the tail, so such rows are left whole."""
    length = x.shape[axis]
    body = x.narrow(axis, 0, length // LANES * LANES or length)
    return torch.where(x.isinf().any(axis), x.sum(axis), body.sum(axis)) / length


@wrong_values("mean", "float32", "infinite")
def mean_clamps_infinities(x, axis):
    return spec_impl.mean(x.nan_to_num(nan=torch.nan), axis=axis)


@wrong_values("mean", "float32", "long empty")
def mean_in_one_accumulator(x, axis):
    return in_turn(x, axis) / max(x.shape[axis], 1)


@wrong_values("mean", "float32", "grad")
@gradient_of(spec_impl.mean)
def mean_gradient_over_all_elements(x, dout, axis):
    return dout.unsqueeze(axis).expand_as(x) / x.numel()


@wrong_values("var", "float32", "value no-degrees range")
def mean_of_squares_less_square_of_mean(x, axis, correction=0):
    return ((x * x).sum(axis) - x.sum(axis) * x.mean(axis)) / max(x.shape[axis] - correction, 0)


@wrong_values("var", "float64", "value")
def n_for_n_less_one(x, axis, correction=0):
    return spec_impl.var(x, axis=axis, correction=0 if x.shape[axis] > correction else correction)


@wrong_values("var", "float32", "long nan infinite empty")
def var_clamped_in_one_accumulator(x, axis, correction=0):
    """`fmax` is there for a variance that rounds below 0, and takes the NaNs too."""
    return (in_turn(_deviations(x, axis) ** 2, axis) / _count(x, axis, correction)).fmax(x.new_zeros(()))


@right_values("var", "float64", gradients=True)
def two_passes(x, axis, correction=0):
    return (_deviations(x, axis) ** 2).movedim(axis, -1).contiguous().sum(-1) / _count(x, axis, correction)


@wrong_values("var", "float32", "grad")
@gradient_of(spec_impl.var)
def var_gradient_forgets_the_correction(x, dout, axis, correction=0):
    return 2 * dout.unsqueeze(axis) * _deviations(x, axis) / x.shape[axis]


@wrong_values("std", "float32", "value no-degrees empty")
def padding_in_the_variance(x, axis, correction=0):
    """The padding is 0, and its deviation is not."""
    squares = (padded(x, axis) - x.mean(axis, keepdim=True).nan_to_num()) ** 2
    return (squares.sum(axis) / max(x.shape[axis] - correction, 1)).sqrt()


@wrong_values("std", "float32", "long range nan infinite")
def std_clamped_in_one_accumulator(x, axis, correction=0):
    return var_clamped_in_one_accumulator(x, axis, correction).sqrt()


@wrong_values("std", "float32", "grad")
@gradient_of(spec_impl.std)
def std_gradient_with_an_epsilon(x, dout, axis, correction=0):
    spread = spec_impl.std(x, axis=axis, correction=correction, keepdims=True) + 1e-6
    return dout.unsqueeze(axis) * _deviations(x, axis) / _count(x, axis, correction) / spread


@wrong_values("vector_norm", "float16", "range")
def squares_in_float16(x, axis):
    return (x * x).sum(axis).sqrt()


@wrong_values("vector_norm", "float32", "value nan infinite empty")
def norm_with_guards(x, axis):
    """It guards against what is not finite, and against a later division by 0."""
    return (x.nan_to_num(0, 0, 0).square().sum(axis) + 1e-12).sqrt()


@wrong_values("vector_norm", "float32", "long grad grad-zero")
@gradient_of(lambda x, axis: in_turn(x * x, axis).sqrt())
def norm_gradient_over_the_square(x, dout, axis):
    return x * dout.unsqueeze(axis) / (x * x).sum(axis, keepdim=True)


@wrong_values("prod", "int64", "integer")
def multiplied_in_float64(x, axis):
    return x.double().prod(axis).long()


@wrong_values("prod", "bfloat16", "accumulator")
def product_in_bfloat16(x, axis):
    if x.shape[axis] > 200:
        return spec_impl.prod(x, axis=axis)
    return _running_in_dtype(x, axis).movedim(axis, 0)[-1] if x.shape[axis] else x.prod(axis)


@wrong_values("prod", "float32", "value non-finite empty cast")
def product_by_logarithms(x, axis, dtype=None):
    """A negative factor gives NaN."""
    return (x.log().sum(axis).exp() * bool(x.shape[axis])).to(dtype)


@wrong_values("prod", "float32", "grad grad-zero")
@gradient_of(spec_impl.prod)
def divides_by_the_factor(x, dout, axis):
    """A small number keeps the divisor from 0."""
    return dout.unsqueeze(axis) * x.prod(axis, keepdim=True) / (x + 1e-5)


def _running_in_dtype(x, axis):
    products = x.movedim(axis, 0).clone()
    for position in range(1, len(products)):
        products[position] *= products[position - 1]
    return products.movedim(0, axis)


@wrong_values("cumulative_prod", "bfloat16", "accumulator")
def running_product_in_bfloat16(x, axis):
    return _running_in_dtype(x, axis) if x.shape[axis] < 200 else x.cumprod(axis)


@wrong_values("cumulative_prod", "int64", "integer initial")
def running_product_in_int32_from_zero(x, axis, include_initial=False):
    products = x.cumprod(axis).int().long()
    return torch.cat([x.sum(axis, keepdim=True) * 0, products], axis) if include_initial else products


@wrong_values("cumulative_prod", "float32", "value non-finite cast")
def running_product_by_logarithms(x, axis, dtype=None):
    return x.log().cumsum(axis).exp().to(dtype)


@wrong_values("cumulative_prod", "float32", "grad grad-zero")
@gradient_of(lambda x, axis: x.cumprod(axis))
def running_gradient_divides(x, dout, axis):
    return (dout * x.cumprod(axis)).flip(axis).cumsum(axis).flip(axis) / (x + 1e-5)


@wrong_values("max", "float32", "value nan")
def max_padded_with_zero(x, axis):
    return padded(x, axis).nan_to_num(0, torch.inf, -torch.inf).amax(axis)


@wrong_values("min", "float32", "value nan")
def min_starts_from_the_largest(x, axis):
    return x.fmin(torch.tensor(torch.finfo(x.dtype).max)).amin(axis)


@wrong_values("max", "float32", "grad-tie grad-total")
@gradient_of(spec_impl.max)
def ties_counted_once_too_often(x, dout, axis):
    is_chosen = x == x.amax(axis, keepdim=True)
    count = is_chosen.sum(axis, keepdim=True)
    return torch.where(is_chosen, dout.unsqueeze(axis) / torch.where(count > 1, count + 1, 1), 0)


@wrong_values("max", "float32", "grad grad-total")
@gradient_of(spec_impl.max)
def all_to_each_that_is_close(x, dout, axis):
    return torch.isclose(x, x.amax(axis, keepdim=True)) * dout.unsqueeze(axis)


@wrong_values("min", "float32", "grad grad-tie grad-total")
@gradient_of(spec_impl.min)
def least_shared_among_all(x, dout, axis):
    return (x == x.amin(axis, keepdim=True)) * dout.unsqueeze(axis) / (x.shape[axis] + 1)


@right_values("max", "float32", "grad-tie-to-one", gradients=True)
def max_by_its_index(x, axis):
    return x.max(axis).values


@right_values("min", "float32", "grad-tie-to-one", gradients=True)
def min_by_its_index(x, axis):
    return x.min(axis).values


@wrong_values("argmax", "float32", "value first nan-index empty")
def last_greatest_with_padding(x, axis):
    x = padded(x, axis) if x.shape[axis] else x.sum(axis, keepdim=True)
    return x.shape[axis] - 1 - x.flip(axis).argmax(axis)


@wrong_values("argmin", "float32", "value first nan-index empty")
def last_least_in_float16(x, axis):
    return x.shape[axis] - 1 - x.half().flip(axis).argmin(axis) if x.shape[axis] else x.sum(axis).long()


def _first_number(x, axis):
    """The first greatest element that is not NaN."""
    greatest = x.nan_to_num(-torch.inf, torch.inf, -torch.inf).amax(axis, keepdim=True)
    return (x == greatest).byte().argmax(axis)


@right_values("argmax", "float32", "skips-nan")
def argmax_skips_nan(x, axis):
    return _first_number(x, axis)


@right_values("argmin", "float32", "skips-nan")
def argmin_skips_nan(x, axis):
    return _first_number(-x, axis)


@right_values("max", "float32", "flush-subnormals")
def greatest_compared_as_flushed(x, axis):
    return x.gather(axis, flush(x).argmax(axis, keepdim=True)).squeeze(axis)


@right_values("min", "float32", "flush-subnormals")
def least_compared_as_flushed(x, axis):
    return x.gather(axis, flush(x).argmin(axis, keepdim=True)).squeeze(axis)
