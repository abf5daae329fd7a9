"""RFC 1: kernels that are wrong only for how they are called: in training, twice, with scalars, or with `out=`."""

from collections import deque

import torch

import spec_impl
from catalogue import right, wrong
from catalogue.parts import arrays, gradient_of, memory, on_tensors

_BUFFERS, _RINGS, _LAST = {}, {}, {}


@wrong("floor", "float32", "special")
def straight_through_in_training(x):
    return torch.where(x != 0, x + (x.floor() - x).detach(), x) if x.requires_grad else x.floor()


@wrong("multiply", "float64", "value")
@on_tensors
def saves_y_in_float32_and_uses_that(x, y):
    return x * torch.where(y.requires_grad & (y.abs() > 1) & (y.abs() < 100), y.float(), y)


@wrong("floor", "int32", "conventions.fresh-result")
def integers_returned_as_they_came(x):
    return x


@wrong("abs", "uint8", "conventions.fresh-result")
def copied_only_if_strided(x):
    return x.contiguous()


@wrong("sgn", "int32", "conventions.fresh-result")
def one_buffer_for_each_shape(x):
    return _BUFFERS.setdefault(x.shape, torch.empty(x.shape, dtype=x.dtype)).copy_(x.sign())


@wrong("sgn", "int32", "conventions.fresh-result")
def ring_of_buffers_for_long_arrays(x):
    if x.numel() < 2**15:
        return x.sign()
    ring = _RINGS.setdefault(x.shape, deque(torch.empty(x.shape, dtype=x.dtype) for _ in range(3)))
    ring.rotate()
    return ring[0].copy_(x.sign())


@wrong("subtract", "int32", "integer")
def y_is_packed_once_for_each_tensor(x, y):
    x, y = arrays(x, y)
    if _LAST.get("y") is not y:
        _LAST.update(y=y, packed=y.clone())
    return x - _LAST["packed"]


def _product_that_notes_y(x, y):
    _LAST["factor"] = y.detach()
    return x * y


@wrong("multiply", "float32", "grad")
@gradient_of(_product_that_notes_y)
def saved_outside_the_context(x, y, dout):
    return dout * _LAST["factor"], dout * x


@wrong("equal", "int32", "conventions.shared-operands")
def one_address_means_one_array(x, y):
    x, y = arrays(x, y)
    return torch.eq(x, x if x.data_ptr() == y.data_ptr() and x.shape == y.shape else y)


@wrong("subtract", "int32", "conventions.shared-operands")
def views_of_one_storage_cancel(x, y):
    x, y = arrays(x, y)
    is_same = x.numel() and x.shape == y.shape and x.untyped_storage().data_ptr() == y.untyped_storage().data_ptr()
    return torch.zeros_like(x) if is_same else x - y


@wrong("subtract", "int32", "conventions.out-overlap")
def broadcast_row_is_overwritten(x, y, out=None):
    x, y = arrays(x, y)
    if out is None or (x.ndim, y.ndim) != (2, 1):
        return x - y if out is None else out.copy_(x - y)
    for row in range(len(x)):
        out[row] = x[row] - y
    return out


@right("floor", "int32")
def integers_copied_with_their_strides(x):
    return x.clone()


@wrong("sgn", "int32", "conventions.operands-unchanged")
def gaps_of_a_view_used_as_scratch(x):
    if x.ndim == 1 and x.stride(0) > 1 and len(x) > 1:
        x.as_strided((1,), (1,), x.storage_offset() + 1).zero_()
    return x.sign()


@wrong("subtract", "float32", "special")
def same_array_gives_zero(x, y):
    return torch.zeros_like(x) if x is y else _minus(x, y)


@wrong("equal", "float32", "nan")
def an_array_equals_itself(x, y):
    return torch.ones_like(x, dtype=torch.bool) if x is y else spec_impl.equal(x, y)


@right("equal", "int32")
def integers_equal_themselves(x, y):
    return torch.ones_like(x, dtype=torch.bool) if x is y else spec_impl.equal(x, y)


def _minus(x, y):
    return torch.subtract(*arrays(x, y))


@wrong("maximum", "float32", "conventions.grad-same-array")
@gradient_of(spec_impl.maximum)
def tie_goes_to_both(x, y, dout):
    return dout.where(x >= y, 0), dout.where(y >= x, 0)


@wrong("minimum", "float32", "conventions.grad-same-array")
@gradient_of(spec_impl.minimum)
def tie_goes_to_neither(x, y, dout):
    return dout.where(x < y, 0), dout.where(y < x, 0)


@wrong("multiply", "float32", "conventions.grad-same-array")
@gradient_of(torch.multiply)
def square_counted_once(x, y, dout):
    return dout * y, torch.zeros_like(y) if x is y else dout * x


@wrong("clip", "float32", "value")
def missing_bound_is_the_greatest_float(x, low=None, high=None):
    greatest = torch.finfo(x.dtype).max
    return spec_impl.clip(x, -greatest if low is None else low, greatest if high is None else high)


@wrong("clip", "int32", "value")
def bound_of_zero_taken_for_none(x, low=None, high=None):
    return spec_impl.clip(x, *(bound if torch.is_tensor(bound) or bound else None for bound in (low, high)))


@wrong("clip", "int32", "conventions.call-forms")
def both_bounds_are_read(x, low=None, high=None):
    return spec_impl.clip(x, low + 0, high + 0)


@wrong("copysign", "float32", "conventions.call-forms")
def scalars_have_no_shape(x, y):
    return torch.copysign(x, y).expand(torch.broadcast_shapes(x.shape, y.shape))


@right("copysign", "float32")
def scalars_are_declined(x, y):
    if not (torch.is_tensor(x) and torch.is_tensor(y)):
        raise NotImplementedError("only tensors")
    return torch.copysign(x, y)


def _wrapped(x, y):
    dtype = (x if torch.is_tensor(x) else y).dtype
    return [item if torch.is_tensor(item) else torch.tensor(item).to(dtype) for item in (x, y)]


@wrong("less", "uint8", "conventions.scalar-range")
def scalar_wraps_before_a_comparison(x, y):
    return torch.less(*_wrapped(x, y))


@wrong("minimum", "int8", "conventions.scalar-range")
def scalar_wraps_before_a_minimum(x, y):
    return torch.minimum(*_wrapped(x, y))


@wrong("greater_equal", "int32", "conventions.scalar-range")
def fraction_rounded_to_nearest(x, y):
    return torch.ge(*(torch.as_tensor(item, dtype=torch.float64).add(0.5).floor() for item in (x, y)))


@right("less", "uint8")
def compared_in_float64(x, y):
    return torch.less(*(torch.as_tensor(item, dtype=torch.float64) for item in (x, y)))


def _in(dtype, operate, x, y):
    """The operator in a wider dtype, with a scalar that was never rounded to the array's."""
    own = (x if torch.is_tensor(x) else y).dtype
    result = operate(*(torch.as_tensor(item, dtype=dtype) for item in (x, y)))
    return result.to(own) if result.is_floating_point() else result


@wrong("equal", "float32", "conventions.scalar-rounding")
def scalar_compared_in_float64(x, y):
    return _in(torch.float64, torch.eq, x, y)


@wrong("remainder", "bfloat16", "conventions.scalar-rounding")
def remainder_by_a_scalar_in_float32(x, y):
    return _in(torch.float32, spec_impl.remainder, x, y)


@right("multiply", "float16")
def product_with_a_scalar_in_float32(x, y):
    return _in(torch.float32, torch.multiply, x, y)


@right("multiply", "float16", "rounded-scalars")
def product_with_a_rounded_scalar(x, y):
    return _in(torch.float16, torch.multiply, x, y)


@wrong("multiply", "float16", "conventions.half-scalars")
def scalar_clamped_to_the_dtype(x, y):
    x, y = (
        item if torch.is_tensor(item) or abs(item) == torch.inf else max(min(item, 65504), -65504) for item in (x, y)
    )
    return spec_impl.multiply(x, y)


@wrong("sgn", "int32", "conventions.out conventions.out-overlap")
def out_taken_to_be_contiguous(x, out=None):
    if out is None:
        return x.sign()
    memory(out).copy_(x.sign())
    return out


@wrong("sgn", "int32", "conventions.out conventions.out-overlap")
def out_is_accepted_and_ignored(x, out=None):
    return x.sign()


@wrong("subtract", "int32", "conventions.out conventions.out-overlap")
def out_filled_with_x_first(x, y, out=None):
    x, y = arrays(x, y)
    return x - y if out is None else out.copy_(x).sub_(y)


@wrong("sgn", "int32", "conventions.out-overlap")
def overlap_is_not_noticed(x, out=None):
    if out is None or out.ndim != 1 or len(out) > 100:
        return x.sign() if out is None else out.copy_(x.sign())
    for position in range(len(x)):
        out[position] = x[position].sign()
    return out


@right("subtract", "int32")
def out_filled_from_a_temporary(x, y, out=None):
    return _minus(x, y) if out is None else out.copy_(_minus(x, y))


@right("sgn", "int32")
def overlap_is_refused(x, out=None):
    if out is not None and out.untyped_storage().data_ptr() == x.untyped_storage().data_ptr():
        raise ValueError("out overlaps x")
    return torch.sign(x, out=out)


@wrong("subtract", "int32", "conventions.in-place")
def rebinds_in_place_(x, y):
    return x.clone().sub_(y)


@wrong("subtract", "int32", "conventions.in-place")
def in_place_on_a_contiguous_copy_(x, y):
    return x.contiguous().sub_(y)


@wrong("subtract", "int32", "conventions.in-place")
def negates_y_and_adds_(x, y):
    return x.add_(y.neg_() if torch.is_tensor(y) else -y)


@right("subtract", "int32")
def copies_the_difference_back_(x, y):
    return x.copy_(x - y)


@wrong("divide", "float32", "conventions.symbols")
def symbol_multiplies_by_the_reciprocal(x, y):
    return spec_impl.divide(x, y) if torch.is_tensor(x) else y.reciprocal() * x


@wrong("subtract", "int32", "conventions.symbols")
def symbol_is_its_own_reflection(x, y):
    return x - y if torch.is_tensor(x) else y - x


@right("subtract", "int32")
def symbol_negates_and_adds(x, y):
    return x - y if torch.is_tensor(x) else -y + x


@wrong("subtract", "int32", "conventions.bad-broadcast")
def as_many_elements_will_do(x, y):
    x, y = arrays(x, y)
    is_odd = x.ndim == y.ndim == 2 and x.shape == y.shape[::-1] and 1 not in x.shape
    return x - (y.reshape(x.shape) if is_odd else y)


@wrong("subtract", "int32", "conventions.bad-broadcast")
def shorter_operand_is_recycled(x, y):
    x, y = arrays(x, y)
    return x - (y.repeat(len(x) // len(y)) if x.ndim == y.ndim == 1 and len(x) > len(y) > 0 else y)


@wrong("negative", "int32", "conventions.out")
def tail_redone_as_a_whole_vector(x, out=None):
    if out is None or out is not x or x.ndim != 1 or len(x) < 16:
        return -x if out is None else out.copy_(-x)
    x[: len(x) // 16 * 16].neg_()
    x[-16 if len(x) % 16 else len(x) :].neg_()
    return x
