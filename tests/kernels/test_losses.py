"""cross_entropy."""

import math
from functools import partial

import pytest
import torch
from kernels.composed import normal, with_gradients
from kernels.gradients import assert_like_torch
from torch.nn import functional

import spec_impl


def targets(*shape, classes):
    """Among which every third is 1."""
    numbers = torch.arange(math.prod(shape)).view(shape)
    return torch.where(numbers % 3 == 2, 1, numbers * 7 % classes)


def both(**options):
    return partial(spec_impl.cross_entropy, **options), partial(functional.cross_entropy, **options)


@pytest.mark.parametrize("smoothing", [0.0, 0.25])
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("shape", [(5,), (6, 37), (2, 5, 3, 4), (2, 1), (0, 3), (2, 3, 0)], ids=str)
def test_each_layout_and_reduction(shape, reduction, smoothing):
    target = targets(*shape[:1], *shape[2:], classes=shape[1]) if len(shape) > 1 else torch.tensor(3)
    functions = both(reduction=reduction, label_smoothing=smoothing, ignore_index=1)
    assert_like_torch(*functions, normal(*shape) * 3, target)


def test_each_device(device):
    logits = normal(37, 6, dtype=torch.float32).T
    assert_like_torch(*both(), logits, targets(6, classes=37), device=device)


def test_a_long_mean_in_16_bits():
    assert_like_torch(*both(), torch.zeros(20000, 64, dtype=torch.float16), targets(20000, classes=64), floor=0)


@pytest.mark.parametrize(("dtype", "margin"), [(torch.float32, 80), (torch.float64, 640)], ids=str)
def test_a_small_loss_keeps_its_relative_accuracy(dtype, margin):
    logits = torch.tensor([[0.1, margin, -math.inf]], dtype=dtype)
    loss, gradient = with_gradients(spec_impl.cross_entropy, logits, torch.tensor([1]), dout=torch.ones(()))
    small = math.exp(logits[0, 0]) * math.exp(-margin)
    expected = torch.tensor([small, small, -small, 0], dtype=dtype)
    torch.testing.assert_close(torch.cat([loss[None], gradient[0]]), expected, rtol=3 * torch.finfo(dtype).eps, atol=0)


def test_nothing_leaves_the_range_on_the_way():
    logits = torch.tensor([[1e308, -1e308], [0, 0]], dtype=torch.float64)
    assert spec_impl.cross_entropy(logits, torch.tensor([1, 1])) == 1e308
    logits, dout = torch.tensor([[0, -800, -math.inf]], dtype=torch.float64), logits[0, 0]
    _, gradient = with_gradients(spec_impl.cross_entropy, logits, torch.tensor([0]), dout=dout)
    small = math.exp(-400) * 1e308 * math.exp(-400)
    assert gradient[0].tolist() == pytest.approx([-small, small, 0], rel=1e-15, abs=0)


@pytest.mark.parametrize("smoothing", [0.0, 0.25, 1.0])
def test_logits_that_are_not_finite(smoothing):
    logits = torch.tensor([[math.nan, 0], [-math.inf, 0], [-math.inf, 0], [math.nan, 0], [math.inf, 0]]).double()
    ours, _ = both(reduction="none", label_smoothing=smoothing)
    loss, gradient = with_gradients(ours, logits, torch.tensor([-100, 0, 1, 1, 1]))
    assert loss[:3].tolist() == [0, math.inf, math.inf if smoothing else 0]
    assert gradient[0].tolist() == [0, 0]
    assert torch.cat([loss[3:], *gradient[3:]]).isnan().all()


@pytest.mark.parametrize("classes", [0, 3])
def test_the_mean_of_no_rows_is_nan_and_has_no_gradient(classes):
    loss, gradient = with_gradients(spec_impl.cross_entropy, normal(2, classes), torch.tensor([-100, -100]))
    assert loss.isnan()
    assert not gradient.any()


@pytest.mark.parametrize(
    ("target", "options", "exception", "message"),
    [
        ([0, 3], {}, IndexError, "target 3 is out of range for 3 classes"),
        ([-1, 0], {}, IndexError, "target -1 is out of range"),
        ([0, 2**32], {}, IndexError, "out of range"),
        ([0], {}, ValueError, r"target of shape \(2,\)"),
        ([[0], [0]], {}, RuntimeError, r"target of shape \(2,\)"),
        ([0.0, 1.0], {}, NotImplementedError, "target: not implemented for float32"),
        ([0, 1], {"reduction": "max"}, ValueError, "reduction must be"),
        ([0, 1], {"label_smoothing": 1.5}, RuntimeError, "between 0 and 1"),
        ([0, 1], {"ignore_index": 1.0}, TypeError, "must be an integer"),
    ],
)
def test_a_bad_call_raises(target, options, exception, message):
    with pytest.raises(exception, match=f"^cross_entropy: .*{message}"):
        spec_impl.cross_entropy(normal(2, 3), torch.tensor(target), **options)
