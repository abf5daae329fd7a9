"""Checks that the operators which are composed of torch's own have in common."""

import torch
from kernels.oracles import SIGNED
from torch._subclasses import FakeTensorMode


def normal(*shape, dtype=torch.float64, seed=0):
    return torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed)).to(dtype)


def bits(x):
    return x.contiguous().view(SIGNED[min(x.itemsize, 8)])


def with_gradients(function, *operands, dout=None):
    """The result, and the gradient for each float operand. By default `dout` is small integers, exact in any dtype."""
    operands = [x.detach().requires_grad_(x.is_floating_point() or x.is_complex()) for x in operands]
    result = function(*operands)
    if dout is None:
        dout = (normal(*result.shape, seed=9) * 3).round().to(result.device, result.dtype)
    return result.detach(), *torch.autograd.grad(result, [x for x in operands if x.requires_grad], dout)


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True, check_device=False)


def assert_works_with_torch(function, *operands):
    """Derivatives of two orders in both modes, vmap, tensors without memory, and a result that may be changed."""
    tracked = [x.clone().requires_grad_(x.is_floating_point()) for x in operands]
    assert torch.autograd.gradcheck(function, tracked, check_forward_ad=True, check_batched_grad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(function, tracked, check_fwd_over_rev=True, fast_mode=True)

    for position, x in enumerate(operands):

        def of_one(one, *others, position=position):
            return function(*others[:position], one, *others[position + 1 :])

        def mapped(stack, *others):
            return torch.vmap(lambda one: of_one(one, *others))(stack)

        def looped(stack, *others):
            return torch.stack([of_one(one, *others) for one in stack])

        stack, others = torch.stack([x, x.flip(-1)]), [*operands[:position], torch.tensor(0), *operands[position + 1 :]]
        torch.testing.assert_close(with_gradients(mapped, stack, *others), with_gradients(looped, stack, *others))

    expected = function(*operands)
    with FakeTensorMode() as mode:
        fake = function(*map(mode.from_tensor, operands))
    for other in (fake, function(*(x.to("meta") for x in operands))):
        assert (other.shape, other.stride(), other.dtype) == (expected.shape, expected.stride(), expected.dtype)
    with torch.inference_mode():
        assert_same(function(*operands), expected)
    function(*tracked).zero_().sum().backward()
    assert_same(tracked, list(operands))


def assert_compiles(function, *calls):
    """One whole graph, with symbolic sizes, gives the eager results and gradients."""
    compiled = torch.compile(function, backend="aot_eager", fullgraph=True, dynamic=True)
    for operands in calls:
        torch.testing.assert_close(with_gradients(compiled, *operands), with_gradients(function, *operands))
