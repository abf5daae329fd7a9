"""RFC 38: each allowance explains its own hardware and nothing else, and a failure that fits one says so."""

from functools import partial

import pytest
import torch
from catalogue.running import failure
from tensor_cores import AMPERE, HOPPER, approximate, in_tf32, split_product

from spec_impl.allowances import ALLOWANCES, NOTHING, advice
from spec_impl.check.fitting import Fitting
from spec_impl.testing import assert_accurate, compare

FLOAT8 = torch.float8_e4m3fn


def matrices(dtype, depth=64):
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(shape, generator=generator).to(dtype) for shape in [(24, depth), (depth, 24)]]


def scaled(x, y, x_scale, y_scale):
    return (x.float() * x_scale.float()) @ (y.float() * y_scale.float())


def needs(name, out, reference, *arguments):
    assert_accurate(out, reference, *arguments, allow=name)
    for others in ([], ALLOWANCES - set(name.split(","))):
        with pytest.raises(AssertionError, match=f"add allow='{name}'"):
            assert_accurate(out, reference, *arguments, allow=others)


def fits_nothing(out, reference, *arguments):
    for allow in ([], ALLOWANCES):
        with pytest.raises(AssertionError) as caught:
            assert_accurate(out, reference, *arguments, allow=allow)
        assert "fits" not in str(caught.value)


@pytest.mark.parametrize("core", [AMPERE, HOPPER])
def test_tensor_cores_need_their_own_allowance_and_no_other(core):
    for dtype in (torch.float16, torch.bfloat16):
        x, y = matrices(dtype)
        assert_accurate(core.product(x, y), lambda x, y: x.float() @ y.float(), x, y)
    x, y = matrices(torch.float32)
    needs("tf32", core.product(x, y), torch.matmul, x, y)
    x, y = matrices(torch.float16)
    needs("narrow-sums", core.product(x, y, torch.float16), torch.matmul, x, y)
    needs("narrow-sums", core.product(x, y, torch.float16), lambda x, y: (x.float() @ y.float()).half(), x, y)


def test_long_narrow_sums_are_still_judged():
    x, y = matrices(torch.bfloat16, 4096)
    assert_accurate(split_product(x, y), torch.matmul, x, y, allow="narrow-sums")
    fits_nothing(split_product(x[:, :-64], y[:-64]), torch.matmul, x, y)


def test_a_sum_that_is_rounded_after_each_term_is_not_allowed():
    x, y = matrices(torch.bfloat16, 8)
    fits_nothing(sum(x[:, [at]] * y[[at]] for at in range(8)), torch.matmul, x, y)


def test_only_a_product_of_float8_factors_may_have_the_float8_accumulator():
    x, y = (item.float().abs().add(0.25).to(FLOAT8) for item in matrices(torch.float32))
    rows, columns, one = torch.linspace(1, 2, 24)[:, None], torch.linspace(1, 3, 24)[None], torch.ones(())
    out = HOPPER.product(x, y) * rows * columns
    needs("fp8-accumulator", out, scaled, x, y, rows, columns)
    needs("fp8-accumulator", out, lambda x, y: (x.float() @ y.float()) * rows * columns, x, y)
    needs("fp8-accumulator", out, partial(torch._scaled_mm, out_dtype=torch.float32), x, y, rows, columns)
    quantising = lambda x, y: scaled(x.to(FLOAT8), y.to(FLOAT8), rows, columns)  # noqa: E731
    needs("fp8-accumulator", out, quantising, x.float(), y.float())
    fits_nothing(out * 1.05, scaled, x, y, rows, columns)
    # One factor is wider, and then only the scales are in float8.
    for arguments in [(x, y.float(), one, one), (x.float(), y.float(), one.to(FLOAT8), one.to(FLOAT8))]:
        with pytest.raises(AssertionError):
            assert_accurate(HOPPER.product(x, y), scaled, *arguments, allow="fp8-accumulator")


def test_a_truncating_allowance_may_lean():
    x, y = (item.abs().add(0.25).to(FLOAT8) for item in matrices(torch.float32, 512))
    reference = lambda x, y: (x.float() @ y.float()).half()  # noqa: E731
    needs("fp8-accumulator", HOPPER.product(x, y).half(), reference, x, y)


def test_a_convolution_may_be_in_tf32():
    x, weight = (item.reshape(-1, 4, 6) for item in matrices(torch.float32, 4))
    needs("tf32", torch.conv1d(in_tf32(x), in_tf32(weight)), torch.conv1d, x, weight)


def test_approximate_division_and_two_allowances_at_once():
    x, y = matrices(torch.float32, 24)
    needs("approximate-division", approximate(x / y, 2), torch.div, x, y)
    needs("approximate-division", approximate(x.abs().sqrt(), 1), lambda x: x.abs().sqrt(), x)
    fits_nothing(approximate(x / y, 16), torch.div, x, y)
    both = approximate(x / y, 2), HOPPER.product(x, y)
    needs("approximate-division,tf32", both, lambda x, y: (x / y, x @ y), x, y)


def test_an_allowance_is_named_only_if_it_explains_every_failure():
    fitting = Fitting(NOTHING)
    fitting.note(lambda allow: bool(allow & {"approximate-division", "tf32"}), is_evidence=lambda _: False)
    assert fitting.best() == NOTHING
    fitting.note(lambda allow: "tf32" in allow)
    assert fitting.best() == {"tf32"}
    fitting.note(lambda _: False)
    assert fitting.best() == NOTHING


def test_the_advice_has_the_frameworks_own_switch():
    assert "--allow tf32" in advice(frozenset(["tf32"]), "jax")
    assert "jax_default_matmul_precision" in advice(frozenset(["tf32"]), "jax")
    assert "avoid" not in advice(frozenset(["tf32"]), "numpy")


def test_compare_names_the_allowance_in_results_and_gradients():
    def kernel(x, y):
        def cut(item):
            return item + ((item.detach().view(torch.int32) & -(2**13)).view(torch.float32) - item).detach()

        return cut(x) @ cut(y)

    def results(**options):
        x, y = (item.requires_grad_() for item in matrices(torch.float32, 16))
        report = compare(kernel, lambda x, y: x @ y, (x, y), quick=True, **options)
        return [item for item in report.results if item.clause.endswith("formula")]

    assert [(item.verdict, item.variants) for item in results(allow="tf32,narrow-sums")] == [("variant", ["tf32"])] * 2
    assert ["--allow tf32." in item.counterexample.fits for item in results()] == [True, True]


@pytest.mark.long
def test_a_failure_of_a_product_or_of_a_table_says_what_it_fits():
    assert "--allow tf32." in failure("tf32_in_training", "matmul.bound").counterexample.fits
    assert "tl.div_rn" in failure("approximate_root", "sqrt.rounding").counterexample.fits
