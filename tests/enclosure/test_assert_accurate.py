"""`assert_accurate`, as the author of a kernel uses it."""

import copy
import subprocess
import sys

import pytest
import torch
from torch.nn import functional as F

from spec_impl.errors import UsageError
from spec_impl.testing import assert_accurate


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def add_and_normalise(x, residual, *, weight, eps):
    residual += x
    wide = residual.float()
    return (wide * (wide.square().mean(-1, keepdim=True) + eps).rsqrt()).to(x.dtype) * weight, residual


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32], ids=str)
def test_a_fused_kernel_passes_and_a_fault_is_described(dtype):
    x, residual, weight = (torch.randn(shape).to(dtype) for shape in [(5, 64), (5, 64), (64,)])
    before, total = residual.clone(), x.float() + residual
    out = (F.rms_norm(total, [64], weight.float(), 1e-6).to(dtype), total.to(dtype))
    assert_accurate(out, add_and_normalise, x, residual, weight=weight, eps=1e-6, allow=["reuses-dout"])
    assert torch.equal(residual, before)
    out[1][3, 7] = 50
    words = r"output 1 is wrong in 1 of 320 elements.*\n  at \[3, 7\]: got 50.0, and the true value is .*\n.* times"
    with pytest.raises(AssertionError, match=words):
        assert_accurate(out, add_and_normalise, x, residual, weight=weight, eps=1e-6)


@pytest.mark.parametrize(
    "spoil, words",
    [
        (lambda out: out[None], r"shape \[1, 3\], and the reference's has \[3\]"),
        (lambda out: out.double(), "is torch.float64, and the reference's is torch.float32"),
        (lambda out: (out, out), "has 2 tensors, and the reference returns 1"),
        (lambda out: out.index_fill(0, torch.tensor(1), torch.nan), r"at \[1\]: got nan"),
        (lambda out: out.clamp(min=-1e38), "the true value is -inf"),
    ],
)
def test_the_form_and_the_special_values_are_checked(spoil, words):
    x = torch.tensor([-torch.inf, 1, 2])
    assert_accurate(x * 3, torch.mul, x, 3)
    with pytest.raises(AssertionError, match=words):
        assert_accurate(spoil(x * 3), torch.mul, x, 3)


@pytest.mark.parametrize("reference", [lambda x: x.argmax(0), lambda x: x > 0, lambda x: x.to(torch.float8_e4m3fn)])
def test_other_dtypes_are_judged(reference):
    x = torch.randn(9, 9)
    assert_accurate(reference(x), reference, x)
    with pytest.raises(AssertionError, match="is wrong"):
        assert_accurate(reference(-x), reference, x)


def test_a_module_keeps_its_buffers_even_in_a_closure():
    module, x = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.BatchNorm1d(8)), torch.randn(16, 8)
    twin = copy.deepcopy(module)
    before, out = copy.deepcopy(module.state_dict()), twin(x)
    assert_accurate(out, module, x)
    assert_accurate((out, *twin.buffers()), lambda x: (module(x), *module.buffers()), x)
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)


def test_a_reference_may_name_a_device():
    x = torch.randn(4)
    assert_accurate(x + torch.arange(4), lambda x: x.cuda() + torch.arange(4, device="cuda").to("cuda:0"), x)


def test_a_reference_may_return_gradients():
    def gradient(x, dout):
        return torch.autograd.grad(x.float().tanh().bfloat16(), x, dout)

    x, dout = torch.randn(99).bfloat16().requires_grad_(), torch.randn(99).bfloat16()
    assert_accurate((dout * (1 - x.tanh().float() ** 2)).bfloat16(), gradient, x, dout)
    with pytest.raises(AssertionError, match="is wrong"):
        assert_accurate(dout * (1 - x.tanh()), gradient, x, dout)


def test_a_small_bias_is_a_fault_only_on_ordinary_inputs():
    x = torch.randn(64, 64).bfloat16()
    assert_accurate(x.softmax(-1), torch.softmax, x, -1)
    with pytest.raises(AssertionError, match=r"biased: it has sizes that add up to 1.\d+% too much"):
        assert_accurate((x.float().softmax(-1) * 1.012).bfloat16(), torch.softmax, x, -1)

    def stagnant(x):
        return sum([x / 512] * 20, x)

    assert_accurate(stagnant(x), stagnant, x)


def test_a_large_result_is_judged_everywhere():
    x = torch.randn(600, 1000)
    out = x.exp()
    out[345, 678] *= 1.001
    with pytest.raises(AssertionError, match=r"1 of 600,000 elements.*\n  at \[345, 678\]"):
        assert_accurate(out, torch.exp, x)


@pytest.mark.parametrize(
    "arguments, keywords, words",
    [
        (lambda x: (x, F.dropout, x), {}, "is random"),
        (lambda x: (x, lambda x: x + 1e9 - 1e9, x), {}, "100% of the output cannot be judged"),
        (lambda x: (x, x), {}, "cannot be called"),
        (lambda x: (x.numpy(), torch.clone, x), {}, "`out` is ndarray"),
        (lambda x: (x, lambda x: 1.0, x), {}, "the reference's result is float"),
        (lambda x: (x, torch.clone, x), {"allow": "reuse-dout"}, "did you mean `reuses-dout`"),
    ],
)
def test_no_verdict_is_no_pass(arguments, keywords, words):
    with pytest.raises(UsageError, match=words):
        assert_accurate(*arguments(torch.randn(8)), **keywords)


def test_importing_it_imports_no_torch():
    script = "import sys; from spec_impl.testing import assert_accurate; assert 'torch' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
