"""group_norm and batch_norm. Their kernels are layer_norm's, so these tests are mostly about axes."""

import pytest
import torch
from kernels.composed import normal
from kernels.gradients import assert_like_torch
from torch.nn import functional

import spec_impl

NORMS = {
    "group_norm": (
        lambda x, *rest: spec_impl.group_norm(x, 2, *rest),
        lambda x, *rest: functional.group_norm(x.contiguous(), 2, *rest),
    ),
    "batch_norm": (
        spec_impl.batch_norm,
        # torch 2.13 gives x a wrong gradient beside a weight that is not contiguous.
        lambda x, *rest: functional.batch_norm(x, None, None, *(each.contiguous() for each in rest), training=True),
    ),
}


@pytest.mark.parametrize("shape", [(9, 6), (1, 2, 17), (3, 6, 4, 5), (2, 4, 3, 1, 2)], ids=str)
@pytest.mark.parametrize("name", NORMS)
def test_each_layout(name, shape):
    x, weight, bias = normal(*shape) + 3, normal(shape[1], 2, seed=1)[:, 0], normal(shape[1], seed=2)
    for laid_out in (x, x.movedim(1, -1).contiguous().movedim(-1, 1), x.mT.contiguous().mT):
        assert_like_torch(*NORMS[name], laid_out, weight, bias, ulps=1000)
    assert_like_torch(*NORMS[name], x, ulps=1000)


@pytest.mark.parametrize("name", NORMS)
def test_a_weight_may_be_wider(name):
    x, weight = normal(2, 4, 16, dtype=torch.bfloat16), normal(4, dtype=torch.float32)
    assert_like_torch(*NORMS[name], x, weight, -weight)


@pytest.mark.parametrize("name", NORMS)
def test_constant_and_huge_channels(name):
    ours, bias = NORMS[name][0], normal(2)
    x = torch.tensor([[[7654321.1] * 16, [-1e300, 1e300] * 8]], dtype=torch.float64)
    result = ours(x, None, bias)[0]
    assert (result[0] == bias[0]).all()
    torch.testing.assert_close(result[1], x[0, 1].sign() + bias[1])


@pytest.mark.parametrize("shape", [(0, 2, 3), (2, 2, 0), (2, 0, 3)], ids=str)
@pytest.mark.parametrize("name", NORMS)
def test_an_empty_operand_gives_the_weight_no_gradient(name, shape):
    assert_like_torch(NORMS[name][0], lambda x, weight: x * weight[:, None], normal(*shape), normal(shape[1]))


@pytest.mark.parametrize(
    ("call", "exception", "message"),
    [
        (lambda: spec_impl.group_norm(normal(2, 6), 4), RuntimeError, "divide the 6 channels"),
        (lambda: spec_impl.group_norm(normal(2, 6), 0), RuntimeError, "at least 1"),
        (lambda: spec_impl.group_norm(normal(2, 6), 2.0), TypeError, "must be an integer"),
        (lambda: spec_impl.group_norm(normal(6), 2), RuntimeError, "expected x of shape"),
        (lambda: spec_impl.batch_norm(normal(2, 6), None, normal(1)), RuntimeError, r"bias of shape \(6,\)"),
        (lambda: spec_impl.batch_norm(normal(1, 6, 1)), ValueError, "more than one value"),
    ],
)
def test_a_bad_call_raises(call, exception, message):
    with pytest.raises(exception, match=f"^(group|batch)_norm: .*{message}"):
        call()
