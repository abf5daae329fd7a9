import pytest
import torch
from torch.autograd import forward_ad

import spec_impl

BINARY = ["copysign", "floor_divide", "remainder"]


def operands(x_shape=(3, 1), y_shape=(2, 1, 4)):
    generator = torch.Generator().manual_seed(0)
    return [
        torch.randn(shape, dtype=torch.float64, generator=generator).requires_grad_() for shape in (x_shape, y_shape)
    ]


@pytest.mark.parametrize("shapes", [((3, 1), (2, 1, 4)), ((), (3,)), ((1,), ()), ((0, 1), (3,))], ids=str)
@pytest.mark.parametrize("name", BINARY)
def test_broadcast_gradients_agree_with_finite_differences(name, shapes):
    assert torch.autograd.gradcheck(getattr(spec_impl, name), operands(*shapes))


def test_the_complex_gradient_follows_torchs_convention():
    z = torch.tensor([3 + 4j, -1 + 0.5j], dtype=torch.complex128, requires_grad=True)
    assert torch.autograd.gradcheck(lambda z: spec_impl.sgn(z.conj()).conj(), [z])


def test_a_narrower_operand_gets_its_gradient_rounded_once():
    x, y = torch.ones(1, dtype=torch.float16, requires_grad=True), torch.ones(1, dtype=torch.float64)
    (gradient,) = torch.autograd.grad(spec_impl.copysign(x, y), x, y + 2**-11 + 2**-40)
    assert (gradient.dtype, gradient.item()) == (torch.float16, 1 + 2**-10)


def test_an_upstream_zero_that_has_no_memory():
    x, y = operands((3,), (3,))
    assert (
        torch.autograd.grad(spec_impl.remainder(x, y), y, torch._efficientzerotensor(3).double())[0].tolist() == [0] * 3
    )
    assert spec_impl.isfinite(torch._efficientzerotensor(3)).all()


def test_second_derivatives_raise_even_beside_a_term_that_has_one():
    z = torch.tensor([3 + 4j], requires_grad=True)
    (gradient,) = torch.autograd.grad(spec_impl.sgn(z), z, torch.ones_like(z), create_graph=True)
    with pytest.raises(NotImplementedError, match=r"^sgn: second derivatives"):
        (gradient + z).real.sum().backward()


@pytest.mark.parametrize("name", BINARY)
def test_forward_mode_raises(name):
    with forward_ad.dual_level(), torch.no_grad(), pytest.raises(NotImplementedError, match=f"^{name}: forward-mode"):
        getattr(spec_impl, name)(forward_ad.make_dual(torch.ones(2), torch.ones(2)), 3.0)


def test_forward_mode_over_a_gradient_raises():
    x, y = operands((3,), (3,))
    result = spec_impl.copysign(x, y)
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match=r"^copysign: second derivatives"):
        torch.autograd.grad(result, x, forward_ad.make_dual(y.detach(), y.detach()))


def test_changing_an_operand_before_backward_is_noticed():
    x, y = operands()
    divisor = y.detach()
    result = spec_impl.copysign(x, divisor)
    divisor.neg_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()


def test_only_tracked_float_results_join_the_graph():
    x, y = operands()
    assert not spec_impl.isnan(x).requires_grad
    with torch.inference_mode():
        assert not spec_impl.remainder(x, y).requires_grad


def test_an_operand_that_no_gradient_reads_is_not_kept():
    x = torch.ones(3, requires_grad=True)
    hidden = x * 2
    total = spec_impl.astype(hidden, torch.float64).sum() + spec_impl.add(hidden, torch.ones(2, 1)).sum()
    total += spec_impl.subtract(1, hidden).sum() - spec_impl.negative(hidden).sum()
    hidden.zero_()  # which autograd would refuse, had it saved this
    assert torch.autograd.grad(total, x)[0].tolist() == [6, 6, 6]
