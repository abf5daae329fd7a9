"""References that quantise. Only beside a tie may a kernel take either neighbour."""

import pytest
import torch

from spec_impl.enclosure import UnknownStepError, enclose
from spec_impl.testing import assert_accurate, compare

FLOAT8 = torch.float8_e4m3fn
X = torch.randn(64, 64, generator=torch.Generator().manual_seed(0))


def by_row(x, largest):
    return x.abs().amax(-1, keepdim=True).clamp(min=1e-4) / largest


def to_float8(x):
    return (x / by_row(x, 448)).clamp(-448, 448).to(FLOAT8)


def to_int8(x):
    return (x / by_row(x, 127)).round().clamp(-127, 127).to(torch.int8)


def through_mxfp8(x):
    """The scale comes from the bits of the greatest size."""
    exponents = (x.abs().amax(-1, keepdim=True).view(torch.int32) >> 23) - 8
    scales = exponents.clamp(0, 254).to(torch.uint8).view(torch.float8_e8m0fnu).float()
    return (x / scales).clamp(-448, 448).to(FLOAT8).float() * scales


def one_step_up(result, where):
    return (result.view(torch.int8) + where.to(torch.int8)).view(result.dtype)


@pytest.mark.parametrize("dtype", [FLOAT8, torch.float8_e5m2, torch.float8_e8m0fnu])
def test_a_cast_of_exact_values_is_torchs(dtype):
    x = torch.arange(2**15, dtype=torch.int16).view(torch.float16).float()
    (found,) = enclose(lambda x: x.to(dtype), [x])
    is_judged = found.radius == 0
    assert torch.equal(found.value[is_judged], x.to(dtype).double()[is_judged])
    assert is_judged[(x > 0) & (x <= torch.finfo(dtype).max)].all() and not is_judged[~x.isfinite()].any()


@pytest.mark.parametrize("reference", [to_float8, to_int8])
def test_one_step_is_a_fault_away_from_a_tie(reference):
    assert_accurate(reference(X), reference, X)
    with pytest.raises(AssertionError, match="wrong in 1 of"):
        assert_accurate(one_step_up(reference(X), torch.arange(X.numel()).view_as(X) == 70), reference, X)


def test_a_reciprocal_may_take_the_other_neighbour_at_a_tie_and_no_third():
    x, scale = (torch.arange(100) + 0.5) * 41, torch.tensor(41.0)

    def reference(x, scale):
        return (x / scale).round().to(torch.int8)

    by_reciprocal = (x * (1 / scale)).round().to(torch.int8)
    assert (by_reciprocal != reference(x, scale)).any()
    (found,) = enclose(reference, [x, scale])
    assert not found.outside(by_reciprocal, 2).any() and found.outside(reference(x, scale) + 2, 2).all()


def test_a_kernel_that_does_not_quantise_fails():
    assert_accurate(through_mxfp8(X), through_mxfp8, X)
    with pytest.raises(AssertionError, match="is wrong"):
        assert_accurate(X, through_mxfp8, X)


def test_compare_tells_a_reciprocal_from_a_cast_that_truncates():
    def by_reciprocal(x):
        return (x * by_row(x, 448).reciprocal()).clamp(-448, 448).to(FLOAT8)

    def truncating(x):
        quotients = (x / by_row(x, 448)).clamp(-448, 448)
        return (quotients.view(torch.int32) & -(2**20)).view(torch.float32).to(FLOAT8)

    assert (report := compare(by_reciprocal, to_float8, (X,), quick=True)).ok, report
    assert not compare(truncating, to_float8, (X,), quick=True).ok


def test_the_bits_of_a_rounded_value_are_not_judged_and_a_write_through_them_is_refused():
    assert enclose(lambda x: (x / 3).view(torch.int32), [X])[0].radius.isinf().all()
    with pytest.raises(UnknownStepError, match="also viewed as another dtype"):
        enclose(lambda x: (x.view(torch.int32).zero_(), x)[1], [X])
