"""RFC 1: kernels that are right on contiguous arrays of one or two axes, and wrong for some rank, view or size."""

import torch

import spec_impl
from catalogue import right, wrong
from catalogue.parts import arrays, gradient_of, memory, on_tensors, positions

_SIGNS = "positive negative zero"


def _is_channels_last(x):
    return x.ndim == 4 and x.is_contiguous(memory_format=torch.channels_last) and not x.is_contiguous()


def _in_memory_order(x):
    """The elements of a dense array as they are stored."""
    return x.as_strided((x.numel(),), (1,))


@wrong("sgn", "int32", _SIGNS)
def third_axis_folded_into_the_first(x):
    return x.sign().transpose(1, 2).reshape(x.shape) if x.ndim == 3 else x.sign()


@wrong("sgn", "int32", _SIGNS)
def strides_kept_for_four_axes(x):
    return (x.as_strided(x.shape, (0, *x.stride()[1:])) if x.ndim == 5 else x).sign()


@wrong("sgn", "int32", "conventions.layouts")
def at_most_five_axes(x):
    if x.ndim > 5:
        raise RuntimeError("too many axes")
    return x.sign()


@wrong("sgn", "int32", _SIGNS)
def channels_last_written_as_contiguous(x):
    return _in_memory_order(x).sign().view(x.shape) if _is_channels_last(x) else x.sign()


@right("sgn", "int32")
def channels_last_stays_so(x):
    return _in_memory_order(x).sign().as_strided(x.shape, x.stride()) if _is_channels_last(x) else x.sign()


@wrong("sgn", "int32", _SIGNS, some=True)
def stride_of_zero_raised_to_one(x):
    return x.as_strided(x.shape, [max(stride, 1) for stride in x.stride()]).sign()


@right("sgn", "int32")
def expanded_axes_computed_once(x):
    return x[tuple(slice(None if stride else 1) for stride in x.stride())].sign().expand(x.shape).contiguous()


@wrong("sgn", "int32", _SIGNS)
def rows_taken_to_have_no_padding(x):
    return (memory(x) if x.ndim == 2 and x.stride(1) == 1 and x.stride(0) > x.shape[1] else x).sign()


@wrong("sgn", "complex64", "complex-finite complex-infinite complex-zero-part")
def conjugate_bit_ignored(x):
    return spec_impl.sgn(x.conj() if x.is_conj() else x)


@wrong("floor_divide", "int32", "integer")
def bias_indexed_by_the_last_axis(x, y):
    x, y = arrays(x, y)
    if x.ndim == y.ndim == 4 and y.numel() == y.shape[1] == x.shape[1] and x.numel() > y.numel():
        y = y.flatten()[positions(x) % y.numel()]
    return spec_impl.floor_divide(x, y)


@wrong("floor_divide", "int32", "integer")
def smaller_operand_repeated_in_order(x, y):
    """Right whenever only leading axes are broadcast."""
    x, y = arrays(x, y)
    if x.ndim == 3 and x.shape == torch.broadcast_shapes(x.shape, y.shape) and x.numel():
        y = y.flatten()[positions(x) % y.numel()]
    return spec_impl.floor_divide(x, y)


@wrong("sgn", "int32", "positive negative", some=True)
def blocks_counted_from_one_less(x):
    """(n − 1 + 4095) // 4096 blocks, which is too few only one past a multiple of 4096."""
    return torch.where((positions(x) == x.numel() - 1) & (x.numel() % 4096 == 1 < x.numel()), 0, x.sign())


@wrong("sgn", "int32", "positive negative")
def grid_of_at_most_1024_blocks(x):
    return torch.where(positions(x) < 1024 * 1024, x.sign(), 0)


@wrong("sgn", "int32", "positive negative", some=True)
def at_most_65535_rows(x):
    return torch.where(positions(x) < 65535 * x.shape[1], x.sign(), 0) if x.ndim == 2 else x.sign()


@right("sgn", "int32")
def long_arrays_split_into_blocks(x):
    return torch.cat([block.sign() for block in x.flatten().split(4096)]).view(x.shape)


@wrong("floor", "float32", "value")
def table_with_one_wrong_line(x):
    """Three percent of the binade from 32 to 64."""
    return torch.where((x > 45) & (x < 46), 44, x.floor())


@wrong("multiply", "float64", "value")
@on_tensors
def one_stretch_in_float32(x, y):
    return torch.where((x >= 0.3) & (x < 0.31), x.float() * y, x * y)


def _product_rule(x, y, dout):
    return dout * y, dout * x


@wrong("multiply", "float32", "grad")
@gradient_of(torch.multiply)
def dout_of_a_sum_taken_for_an_empty_one(x, y, dout):
    return _product_rule(x, y, dout if any(dout.stride()) or dout.numel() < 2 else torch.zeros_like(dout))


@wrong("multiply", "float32", "grad")
@gradient_of(torch.multiply)
def dout_taken_to_be_laid_out_as_x(x, y, dout):
    is_fast = _is_channels_last(x) and dout.is_contiguous() and x.shape == dout.shape
    return _product_rule(x, y, dout.as_strided(x.shape, x.stride()) if is_fast else dout)


@right("multiply", "float32", gradients=True)
@gradient_of(torch.multiply)
def dout_of_a_sum_read_once(x, y, dout):
    return _product_rule(x, y, dout if any(dout.stride()) or not dout.numel() else dout.flatten()[0].expand_as(dout))


@wrong("divide", "float32", "value")
def reciprocal_hoisted_from_long_rows(x, y):
    x, y = arrays(x, y)
    return x * (1 / y) if x.ndim == y.ndim == 2 and y.shape[1] == 1 and x.shape[1] > 512 else x / y


@wrong("subtract", "int32", "integer")
def leading_axes_folded_into_one(x, y):
    x, y = arrays(x, y)
    if x.ndim == y.ndim == 6 and x.shape[2:] == y.shape[2:] and y.shape[:2] == (len(x), 1):
        y = y.repeat(x.shape[1], 1, 1, 1, 1, 1).view(x.shape)
    return x - y


@wrong("remainder", "int64", "integer")
def narrow_if_the_greatest_is_small(x, y):
    x, y = arrays(x, y)
    is_small = x.numel() > 512 and y.numel() and x.max() < 2**31 and y.min() > 0 and y.max() < 2**31
    return (x.int() % y.int()).long() if is_small else spec_impl.remainder(x, y)


@right("remainder", "int64")
def narrow_if_all_are_small(x, y):
    x, y = arrays(x, y)
    is_small = x.numel() and y.numel() and x.min() >= 0 and x.max() < 2**31 and y.min() > 0 and y.max() < 2**31
    return (x.int() % y.int()).long() if is_small else spec_impl.remainder(x, y)


@wrong("floor", "float64", "value")
def through_int64_if_all_are_finite(x):
    is_fast = x.numel() > 512 and x.isfinite().all()
    return x.floor().long().double().copysign(x) if is_fast else x.floor()


@wrong("subtract", "int32", "integer")
def dense_operands_walked_together(x, y):
    x, y = arrays(x, y)
    is_permuted = [
        item.ndim == 3 and item.stride(0) != max(item.stride()) and 0 not in item.stride() for item in (x, y)
    ]
    is_dense = all(item.untyped_storage().nbytes() <= 4 * (item.numel() + 3) for item in (x, y))
    return x - (y.as_strided(x.shape, x.stride()) if all(is_permuted) and is_dense and x.shape == y.shape else y)


@wrong("subtract", "int32", "integer")
def any_vector_of_as_many_is_a_bias(x, y):
    x, y = arrays(x, y)
    return x - (y[:, None, None] if _is_channels_last(x) and y.shape == x.shape[1:2] == x.shape[3:] else y)
