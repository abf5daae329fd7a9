"""What the checker does not see: bounds that are left out, and gradients where the clauses are open."""

import itertools
from math import inf, nan

import pytest
import torch
from kernels.oracles import FLOATS, assert_same

import spec_impl

EDGES = [nan, -nan, -inf, -1.0, -0.0, 0.0, 1.0, inf]


@pytest.mark.parametrize("dtype", [torch.int8, torch.uint8, torch.int64, torch.float16, torch.float64], ids=str)
def test_a_bound_that_is_left_out_clips_nothing(dtype, device):
    ends = EDGES if dtype in FLOATS else [torch.iinfo(dtype).min, torch.iinfo(dtype).max]
    x = torch.tensor(ends, dtype=dtype)
    assert_same(spec_impl.clip(x.to(device)), x)
    assert_same(spec_impl.clip(x.to(device), 2), x.clip(min=2))
    assert_same(spec_impl.clip(x.to(device), max=2), x.clip(max=2))


def test_a_bound_that_is_left_out_is_the_end_of_the_promoted_dtype():
    x = torch.tensor([-128, 127], dtype=torch.int8)
    assert_same(spec_impl.clip(x, torch.tensor(1000)), torch.tensor([1000, 1000]))
    assert_same(spec_impl.clip(x, max=-1e30), torch.tensor([-1e30, -1e30]))


@pytest.mark.parametrize(
    ("x", "bounds", "exception", "message"),
    [
        (torch.ones(1, dtype=torch.bool), {}, NotImplementedError, "not implemented for bool"),
        (torch.ones(1, dtype=torch.int8), {"max": 128}, OverflowError, "128 does not fit in int8"),
        (torch.ones(1), {"min": "0"}, TypeError, "but got str"),
        (None, {"min": 0}, TypeError, "but got NoneType"),
    ],
)
def test_clip_names_itself_in_a_refusal(x, bounds, exception, message):
    with pytest.raises(exception, match=f"^clip: .*{message}"):
        spec_impl.clip(x, **bounds)


def test_a_compiled_clip_takes_one_bound():
    compiled = torch.compile(lambda x: spec_impl.clip(x, max=2), backend="eager", fullgraph=True)
    assert compiled(torch.tensor([-5, 5], dtype=torch.int8)).tolist() == [-5, 2]


@pytest.mark.parametrize(("name", "arity"), [("maximum", 2), ("minimum", 2), ("fmax", 2), ("fmin", 2), ("clip", 3)])
def test_the_gradients_add_up_to_dout_and_go_to_the_operand_returned(name, arity, device):
    operands = [x.requires_grad_() for x in torch.tensor([*itertools.product(EDGES, repeat=arity)], device=device).T]
    result = getattr(spec_impl, name)(*operands)
    gradients = torch.autograd.grad(result, operands, torch.full_like(result, 6))
    assert (sum(gradients) == 6).all()
    for operand, gradient in zip(operands, gradients, strict=True):
        assert ((gradient == 0) | (operand == result) | (operand.isnan() & result.isnan())).all()
