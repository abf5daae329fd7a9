"""attention."""

import math
from functools import partial

import pytest
import torch
from kernels.composed import normal, with_gradients
from kernels.gradients import assert_like_torch
from torch.profiler import ProfilerActivity, profile

import spec_impl
from spec_impl.kernels.frontend.attention_blocks import SCORES_IN_A_BLOCK


def textbook(q, k, v, mask=None, *, causal=False, scale=None):
    if k.dim() > 2:
        k, v = (x.repeat_interleave(q.shape[-3] // k.shape[-3], -3) for x in (k, v))
    scores = q @ k.mT * (max(q.shape[-1], 1) ** -0.5 if scale is None else scale)
    if mask is not None:
        scores = scores + mask if mask.is_floating_point() else scores.where(mask, -math.inf)
    if causal:
        scores = scores.where(torch.ones(scores.shape[-2:], dtype=torch.bool).tril(), -math.inf)
    sees_any = (scores > -math.inf).any(-1, keepdim=True)
    return scores.where(sees_any, 0).softmax(-1) * sees_any @ v


def both(**options):
    return partial(spec_impl.attention, **options), partial(textbook, **options)


def operands(q_shape, k_shape, dtype=torch.float64):
    shapes = q_shape, k_shape, (*k_shape[:-1], 3)
    return [normal(*shape, dtype=dtype, seed=seed) for seed, shape in enumerate(shapes)]


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(
    ("q_shape", "k_shape", "mask_shape"),
    [
        ((2, 4, 70, 5), (2, 2, 40, 5), (70, 40)),
        ((2, 4, 33, 5), (1, 1, 70, 5), (2, 1, 1, 70)),
        ((6, 3, 2), (2, 3, 4, 2), (6, 3, 1)),
        ((5, 4), (7, 4), (7,)),
        ((1, 1, 1), (1, 1, 1), ()),
        ((2, 0, 4), (2, 3, 4), (3,)),
        ((2, 3, 4), (2, 0, 4), (3, 0)),
        ((2, 3, 0), (2, 4, 0), (3, 4)),
        ((0, 2, 3, 4), (0, 2, 3, 4), (3, 3)),
    ],
    ids=str,
)
def test_each_shape_and_mask_in_many_blocks(q_shape, k_shape, mask_shape, causal, monkeypatch):
    monkeypatch.setitem(SCORES_IN_A_BLOCK, "cpu", 2000)
    q, k, v = operands(q_shape, k_shape)
    bias = normal(*mask_shape, seed=3)
    for masks in ([], [bias > -0.3], [bias.where(bias > -0.3, -math.inf)]):
        assert_like_torch(*both(causal=causal), q.mT.contiguous().mT, k, v, *masks, ulps=64)


def test_16_bits_round_once(device):
    q, k, v = operands((2, 9, 8), (1, 9, 8), torch.bfloat16)
    mask = normal(9, 9, dtype=torch.float32)
    assert_like_torch(*both(causal=True, scale=0.3), q, k, v, mask, device=device, ulps=1000, floor=0.01)


def test_autocast_changes_no_bit():
    tensors = operands((2, 64, 64), (2, 64, 64), torch.float32)
    expected = with_gradients(spec_impl.attention, *tensors)
    with torch.autocast("cpu"):
        torch.testing.assert_close(with_gradients(spec_impl.attention, *tensors), expected, rtol=0, atol=0)


def test_scores_beyond_float32():
    q, k, v = operands((4, 2), (5, 2), torch.float32)
    assert_like_torch(*both(), q.abs() * 1e30, k.abs() * -1e30, v)


@pytest.mark.parametrize("poison", [math.nan, math.inf, -math.inf])
@pytest.mark.parametrize("kind", ["bool", "float"])
def test_nothing_passes_through_a_mask(kind, poison):
    q, k, v = operands((3, 4), (5, 4))
    seen = torch.tensor([[1, 0, 1, 1, 0], [0, 0, 0, 0, 0], [0, 0, 1, 1, 1]]).bool()
    mask, dout = seen if kind == "bool" else seen.double().log(), normal(3, 3)
    expected = with_gradients(spec_impl.attention, q, k, v, mask, dout=dout)
    q[1] = k[1] = v[1] = dout[1] = poison
    torch.testing.assert_close(with_gradients(spec_impl.attention, q, k, v, mask, dout=dout), expected)
    assert not expected[0][1].any()


def test_a_row_gets_what_it_sees_and_no_more():
    q, k, v = operands((4, 2), (4, 2))
    expected = spec_impl.attention(q, k, v, causal=True)
    v[1, 0], v[2, 0], v[2, 1], k[3, 0] = math.inf, -math.inf, math.nan, math.nan
    expected[1, 0], expected[2, :2], expected[3] = math.inf, math.nan, math.nan
    torch.testing.assert_close(spec_impl.attention(q, k, v, causal=True), expected, equal_nan=True)


@pytest.mark.parametrize("mask_dtype", [torch.bool, torch.float32], ids=str)
def test_no_allocation_grows_with_the_square_of_the_length(mask_dtype, monkeypatch):
    monkeypatch.setitem(SCORES_IN_A_BLOCK, "cpu", 1 << 15)
    length = 1024
    tensors = *operands((length, 2), (length, 2), torch.float32), torch.ones(length, dtype=mask_dtype)
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as record:
        with_gradients(spec_impl.attention, *tensors)
    largest = max(event.nbytes() for event in record.profiler.kineto_results.events())
    assert largest == 4 << 15


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(4,), (3, 4), (3, 4)], "at least 2 axes"),
        ([(3, 4), (3, 5), (3, 4)], "same depth"),
        ([(3, 4), (3, 4), (2, 4)], "same heads and length"),
        ([(3, 3, 4), (2, 3, 4), (2, 3, 4)], "2 heads of k must divide the 3"),
        ([(3, 1, 3, 4), (2, 1, 3, 4), (2, 1, 3, 4)], "do not broadcast"),
        ([(3, 4), (5, 4), (5, 4), (5, 3)], r"mask must broadcast to \(3, 5\)"),
        ([(3, 4), (5, 4), (5, 4), (2, 3, 5)], "mask must broadcast"),
    ],
)
def test_a_bad_shape_raises(shapes, message):
    with pytest.raises(RuntimeError, match=f"^attention: .*{message}"):
        spec_impl.attention(*(normal(*shape) for shape in shapes))


def test_a_bad_dtype_raises():
    x = normal(3, 3)
    with pytest.raises(RuntimeError, match="same dtype"):
        spec_impl.attention(x, x.float(), x)
    with pytest.raises(NotImplementedError, match="mask: not implemented for int64"):
        spec_impl.attention(x, x, x, x.long())
