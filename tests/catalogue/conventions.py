"""RFC 1: faults of the loop around a formula, which any operator can have."""

import torch

import spec_impl
from catalogue import right, wrong
from catalogue.parts import GRAIN, LANES, gradient_of, in_body, memory, on_tensors, positions, tensors


@wrong("sgn", "int8", "conventions.dtype")
def result_left_promoted(x):
    return x.long().sign()


@wrong("isnan", "float32", "conventions.dtype")
def mask_of_bytes(x):
    return (x != x).to(torch.uint8)


@wrong("remainder", "int8", "conventions.dtype")
def scalar_promotes(x, y):
    return spec_impl.remainder(*(item if torch.is_tensor(item) else torch.tensor([item]) for item in (x, y)))


@wrong("sgn", "int32", "conventions.shape")
def no_zero_dimensions(x):
    return torch.atleast_1d(x).sign()


@wrong("sgn", "int32", "conventions.shape")
def empty_result_is_flat(x):
    return x.sign() if x.numel() else x.new_empty(0)


@wrong("sgn", "int32", "conventions.operands-unchanged conventions.fresh-result")
def in_place(x):
    return x.sign_() if x.is_contiguous() else x.sign()


@wrong("copysign", "float32", "conventions.operands-unchanged")
@on_tensors
def second_operand_as_scratch(x, y):
    out = x.copysign(y)
    if y.is_contiguous() and y.numel() > LANES:
        y.detach().abs_()
    return out


@wrong("sgn", "int32", "conventions.layouts")
def view_needs_contiguity(x):
    return x.view(-1).sign().view(x.shape)


@wrong("sgn", "int32", "conventions.layouts")
def launch_of_no_blocks(x):
    if not x.numel():
        raise RuntimeError("invalid configuration")
    return x.sign()


@wrong("copysign", "float32", "conventions.layouts")
def only_y_broadcasts(x, y):
    return tensors(x, y)[0].copysign(y) if not torch.is_tensor(x) or not x.ndim else x.clone().copysign_(y)


@wrong("sgn", "int32", "positive negative zero")
def strides_ignored(x):
    return memory(x).sign()


@wrong("sgn", "uint8", "positive zero")
def offset_ignored(x):
    return x.as_strided(x.shape, x.stride(), 0).sign()


@wrong("floor_divide", "int32", "integer conventions.shared-operands")
def only_x_tested_for_contiguity(x, y):
    is_fast = torch.is_tensor(x) and torch.is_tensor(y) and x.shape == y.shape and x.is_contiguous()
    return spec_impl.floor_divide(x, memory(y) if is_fast else y)


@wrong("floor_divide", "int32", "integer")
@on_tensors
def dense_operands_taken_to_agree(x, y):
    if x.ndim == 2 and x.T.is_contiguous() and y.is_contiguous():
        y = y.reshape(x.T.shape).T
    return spec_impl.floor_divide(x, y)


@wrong("isinf", "float32", "infinite")
def last_element_of_a_thread_skipped(x):
    return x.isinf() & (positions(x) != GRAIN - 1)


@wrong("isfinite", "float64", "infinite nan", some=True)
def rest_after_equal_shares_skipped(x):
    return x.isfinite() | (positions(x) >= max(x.numel() // 4 * 4, GRAIN))


@wrong("sgn", "int32", "positive negative zero")
def threads_all_read_the_first_share(x):
    return x.flatten()[positions(x) % GRAIN].sign()


@wrong("sgn", "uint8", "positive zero")
def index_of_16_bits(x):
    return x.flatten()[positions(x) % 2**16].sign()


@wrong("sgn", "int32", "positive negative")
def tail_after_a_body_skipped(x):
    return torch.where(in_body(x) | (x.numel() < LANES), x.sign(), 0)


@wrong("isnan", "float32", "nan")
def whole_vector_tested_by_its_first_lane(x):
    return x.isnan() & (x.isnan().flatten()[positions(x) // LANES * LANES] | ~in_body(x))


@wrong("sgn", "int32", "positive negative")
def last_vector_skipped_when_it_is_full(x):
    return torch.where((positions(x) >= x.numel() - LANES) & (x.numel() % LANES == 0), 0, x.sign())


@wrong("isnan", "int32", "finite", repeats=False)
def constant_result_never_written(x):
    return torch.empty(x.shape, dtype=torch.bool)


@wrong("sgn", "float32", "conventions.same-in-every-layout")
def body_and_tail_differ_on_zero(x):
    return torch.where(in_body(x) & (x == 0), x, torch.where(x.isnan(), x, x.sign()))


def _slope(x, y, dout):
    return torch.where(x == 0, 0, torch.where(x.signbit() == y.signbit(), dout, -dout))


@wrong("copysign", "bfloat16", "conventions.grad-broadcast")
@gradient_of(torch.copysign)
def broadcast_summed_in_16_bits(x, y, dout):
    terms = _slope(x, y, dout)
    return sum(terms.flatten()).reshape(x.shape) if x.numel() == 1 < terms.numel() else terms, torch.zeros_like(y)


@wrong("copysign", "float32", "conventions.grad-broadcast")
@gradient_of(torch.copysign)
def broadcast_summed_over_the_wrong_axis(x, y, dout):
    terms = _slope(x, y, dout)
    return terms.sum(0)[:, None] if x.ndim == 2 and x.shape != terms.shape else terms, torch.zeros_like(y)


@wrong("copysign", "float32", "grad-x grad-x-infinite")
@gradient_of(torch.copysign)
def dout_taken_to_be_contiguous(x, y, dout):
    is_fast = x.is_contiguous() and y.is_contiguous()
    return _slope(x, y, memory(dout) if is_fast else dout), torch.zeros_like(y)


@right("copysign", "float32", gradients=True)
@gradient_of(torch.copysign)
def broadcast_summed_backwards(x, y, dout):
    terms = _slope(x, y, dout)
    return terms.flatten().flip(0).cumsum(0)[-1:] if x.shape == (1,) else terms, -torch.zeros_like(y)


@right("negative", "float32", "reuses-dout", gradients=True)
@gradient_of(torch.negative)
def gradient_written_over_dout(x, dout):
    return (dout.contiguous().neg_(),)


@right("geometric_mean", "float32", gradients=True)
def geometric_mean(x, axis=-1, keepdims=False):
    return x.double().log().mean(axis, keepdim=keepdims).exp().float()


@wrong("geometric_mean", "float32", "conventions.axes conventions.bad-axis")
def rows_of_memory_along_any_axis(x, axis=-1, keepdims=False):
    return geometric_mean(memory(x) if x.ndim > 1 else x, axis % x.ndim, keepdims)
