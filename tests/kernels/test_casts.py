"""What the clauses of astype do not say: its arguments, and gradients across kinds."""

import pytest
import torch

import spec_impl


def test_it_copies_unless_told_not_to():
    x = torch.ones(3)
    assert spec_impl.astype(x, torch.float32).data_ptr() != x.data_ptr()
    assert spec_impl.astype(x, torch.float32, copy=False) is x
    assert spec_impl.astype(x, torch.int8, copy=False, device="meta").is_meta


def test_a_python_scalar_is_rounded_once():
    assert spec_impl.astype(0.1, torch.float64).item() == 0.1
    assert spec_impl.astype(1 + 2**-11 + 2**-30, torch.float16).item() == 1 + 2**-10


def test_lazy_conjugation_and_negation_are_applied():
    z = torch.tensor([1 + 2j]).conj()
    assert spec_impl.astype(z, torch.complex128).item() == 1 - 2j
    assert spec_impl.astype(z.imag, torch.int8).item() == -2


@pytest.mark.parametrize(
    ("dtype", "error"), [("float32", TypeError), (torch.float8_e5m2fnuz, NotImplementedError)], ids=str
)
def test_a_dtype_that_it_lacks(dtype, error):
    with pytest.raises(error, match=r"^astype: .*(float32|float8_e5m2fnuz)"):
        spec_impl.astype(torch.ones(1), dtype)


def test_an_integer_result_is_not_tracked():
    assert not spec_impl.astype(torch.ones(1, requires_grad=True), torch.int32).requires_grad


def test_a_real_operand_beside_a_complex_one_gets_a_real_gradient():
    x = torch.ones(2, dtype=torch.float64, requires_grad=True)
    z = torch.tensor([[1j], [2j]], dtype=torch.complex128, requires_grad=True)
    for operator in (spec_impl.add, spec_impl.subtract):
        assert torch.autograd.gradcheck(operator, (x, z))
        assert torch.autograd.gradcheck(operator, (z, x))


def test_forward_mode_casts_the_tangent():
    x = torch.tensor([1.5])
    _, tangent = torch.func.jvp(lambda x: spec_impl.sum(x, dtype=torch.float16), (x,), (x * 2,))
    assert (tangent.item(), tangent.dtype) == (3, torch.float16)
    with torch.autograd.forward_ad.dual_level():
        assert spec_impl.astype(torch.autograd.forward_ad.make_dual(x, x), torch.int8).item() == 1


def test_a_sum_casts_its_terms_as_astype_does():
    x = torch.ones(2, 3, requires_grad=True)
    spec_impl.sum(x, axis=range(2), dtype=torch.complex64).backward(torch.tensor(2 + 1j))
    assert x.grad.unique().tolist() == [2]
    assert spec_impl.sum(0.1, dtype=torch.float64).item() == 0.1
    with torch.autocast("cpu", torch.bfloat16):
        assert spec_impl.cumulative_sum(torch.ones(2).half(), include_initial=True).tolist() == [0, 1, 2]
