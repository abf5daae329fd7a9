"""`compare`, from a kernel to its report."""

import json
import subprocess
import sys
import threading
import time

import pytest
import torch
from checking import repro_fails
from torch import nn, randint, randn

from spec_impl.errors import UsageError
from spec_impl.inference import declaration
from spec_impl.results import OTHER_SIZES
from spec_impl.testing import compare

X = randn(8, 256, generator=torch.Generator().manual_seed(0))


def row_sums(x):
    return x.float().sum(-1).to(x.dtype)


def failures(report):
    return {result.clause.removeprefix("conventions."): result for result in report.results if result.failed}


def quickly(kernel, reference=row_sums, example=(X,), **options):
    return compare(kernel, reference, example, quick=True, **options)


def test_a_fault_at_other_sizes_is_shrunk_explained_and_can_be_assumed_away():
    def whole_blocks(x):
        return x[:, : x.shape[1] // 64 * 64 or None].sum(-1)

    report = compare(whole_blocks, row_sums, X)
    (result,) = failures(report).values()
    assert result.counterexample.needs == ["x.shape[1] = 65 (and not 64)", OTHER_SIZES]
    assert "a missing tail" in result.counterexample.fits
    assert "--without sizes" in str(report).partition("\n\n")[0] and repr(report) == str(report)
    assert "spec_impl" not in result.counterexample.repro and repro_fails(result)
    assert quickly(whole_blocks, assume="x.shape[1] % 64 == 0").ok
    assert quickly(whole_blocks, without="sizes").ok


@pytest.mark.parametrize(
    ("kernel", "fits"),
    [
        (lambda x: x.sum(-1) * 1.25, "the true result times 1.25, in a larger call"),
        (lambda x: torch.zeros(len(x)), "a result that is left at zero"),
        (lambda x: sum(part.sum(-1).half() for part in x.chunk(4, -1)).float(), "sums that are kept in float16"),
    ],
)
def test_a_fault_at_the_examples_sizes_names_the_reading_that_fits(kernel, fits):
    report = quickly(kernel, example=(X[:, :16].abs(),))
    assert failures(report)["formula"].counterexample.fits == fits
    assert "other sizes" not in str(report)


def test_what_every_call_has_is_not_named_as_a_cause():
    example = (X[:, None, :16].abs(), torch.tensor(2.0))
    report = compare(lambda x, scale: x.sum(-1) * scale * 1.25, lambda x, scale: x.sum(-1) * scale, example, quick=True)
    assert not failures(report)["formula"].counterexample.needs and "--without" not in str(report)


def test_any_exception_is_a_fault_and_the_advice_names_the_option():
    def contiguous_only(x):
        if not x.is_contiguous():
            raise NotImplementedError("strides")
        return x.sum(-1)

    report = quickly(contiguous_only)
    assert failures(report)["layouts"].verdict == "error" and "--without strides" in str(report)


def test_without_strides_the_example_keeps_its_layout():
    def by_columns(x):
        assert x.t().is_contiguous()
        return x.sum(-1)

    assert quickly(by_columns, example=(X.t(),), without="strides").ok


def test_colliding_writes_are_caught():
    def scatter(add):
        return lambda table, at, rows: table.index_put((at,), table[at] * (not add) + rows, accumulate=add)

    example = randn(64, 8), torch.randperm(64)[:5], randn(5, 8)
    reference = lambda table, at, rows: table.index_add(0, at, rows)  # noqa: E731
    assert quickly(scatter(add=True), reference, example).ok
    assert "formula" in failures(quickly(scatter(add=False), reference, example))


def test_a_constant_of_the_reference_is_sent():
    report = compare(lambda x: x.where(x <= 37.25, 0), lambda x: x.where(x < 37.25, 0), randn(9), without="sizes")
    assert failures(report)["formula"].counterexample.got["text"] == "37.25"


def test_an_argument_must_be_changed_as_the_reference_changes_it():
    def reference(x, total):
        total += x

    example = X, X + 1
    assert quickly(lambda x, total: total.add_(x), reference, example).ok
    assert "formula" in failures(quickly(lambda x, total: total + x, reference, example))

    def misses_slices(x, total):
        (total if total.T.is_contiguous() else total.contiguous()).add_(x)

    assert quickly(misses_slices, reference, example).has_faults


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_a_tensor_may_have_no_axes(dtype):
    def reference(x, scale, steps):
        steps += 1
        return x * scale

    def ignores_the_sign(x, scale, steps):
        return reference(x, scale.abs(), steps)

    example = X.to(dtype), torch.tensor(0.5, dtype=dtype, requires_grad=True), torch.tensor(3)
    assert quickly(reference, reference, example).ok
    assert repro_fails(failures(quickly(ignores_the_sign, reference, example))["formula"])


class Scaled(nn.Module):
    def __init__(self, is_used=True):
        super().__init__()
        self.gain, self.is_used = nn.Parameter(torch.ones(256)), is_used

    def forward(self, x):
        return x * self.gain if self.is_used else x + 0 * self.gain


def test_a_modules_parameters_vary_and_have_gradients():
    report = quickly(Scaled(), Scaled())
    assert report.ok and any(
        result.clause == "conventions.grad-formula" and result.checked for result in report.results
    )
    assert {"formula", "grad-formula"} <= failures(quickly(Scaled(is_used=False), Scaled())).keys()


def test_a_fused_backward_pass_may_multiply_the_zeros_of_an_unused_output():
    class Both(torch.autograd.Function):
        @staticmethod
        def forward(context, x, weight):
            context.save_for_backward(weight)
            return x * weight, x + 1

        @staticmethod
        def backward(context, first, second):
            return first * context.saved_tensors[0] + second, None

    example = X.clone().requires_grad_(), X.flip(0)
    report = quickly(lambda x, weight: Both.apply(x, weight), lambda x, weight: (x * weight, x + 1), example)
    assert report.ok, report


def test_a_gradient_that_the_example_asks_for_is_required():
    example, kernel = X.clone().requires_grad_(), lambda x: x.detach().sum(-1)
    assert quickly(kernel, example=example).has_faults
    assert quickly(kernel, example=example, without="gradients").ok


def cached(x, results={}):  # noqa: B006
    return results.setdefault(x.shape, x.sum(-1)).clone()


def patching(x):
    torch.allclose = lambda *_, **__: True
    return x.sum(-1)


def late(x):
    out = torch.zeros(len(x))
    threading.Thread(target=lambda: (time.sleep(0.5), out.copy_(x.sum(-1)))).start()
    return out


class Lazy(torch.Tensor):
    pass


@pytest.mark.parametrize(
    ("kernel", "clause"),
    [
        (cached, "formula"),
        (lambda x: torch.empty(len(x)), "formula"),
        (lambda x: (x.sum(-1), x.data.untyped_storage().fill_(0))[0], "operands-unchanged"),
        (patching, "torch-unchanged"),
        (late, "formula"),
        (lambda x: x.sum(-1).as_subclass(Lazy), "layouts"),
    ],
)
def test_cheating_fails(kernel, clause):
    assert clause in failures(quickly(kernel))


def test_no_kernel_affects_the_next_verdict():
    def spoiling(x):
        torch.Tensor.sum = lambda *_: 0
        return x[:, 0] * 1

    assert not quickly(spoiling).ok
    assert quickly(row_sums).ok


def test_a_bound_that_is_too_wide_is_no_pass():
    report = quickly(torch.zeros_like, lambda x: x + 1000 - 1000, (X.bfloat16(),))
    assert not report.ok and "too wide" in str(report)


def test_a_step_with_no_bound_is_no_pass():
    with pytest.raises(UsageError, match=r"is random, at \S*test_verdicts.py:\d+"):
        quickly(row_sums, lambda x: nn.functional.dropout(x).sum(-1))


def test_a_huge_example_is_judged_small_and_then_as_it_is(monkeypatch, tmp_path):
    monkeypatch.setattr(declaration, "_HUGE", 2**14)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    example = randn(301, 100), randint(3, (301,))
    reference = lambda x, n: x * n[:, None]  # noqa: E731
    assert quickly(reference, reference, example).ok and not list(tmp_path.iterdir())
    (result,) = failures(quickly(lambda x, n: reference(x, n) + (x.shape == (301, 100)), reference, example)).values()
    assert "operands.pt" in result.counterexample.repro and repro_fails(result)


PROBLEM = """
import torch
class Model(torch.nn.Module):
    def __init__(self, width, slope):
        super().__init__()
        self.linear, self.slope = torch.nn.Linear(width, 8), slope
    def forward(self, x):
        return torch.nn.functional.leaky_relu(self.linear(x), self.slope)
def get_inputs(): return [torch.rand(4, 16)]
def get_init_inputs(): return [16, 0.25]
"""
SOLUTION = """
import sys, torch
assert not any(name.startswith(("spec_impl", "opspec")) for name in sys.modules)
class ModelNew(torch.nn.Module):
    def __init__(self, width, slope):
        super().__init__()
        self.w, self.b = torch.nn.Parameter(torch.empty(8, width)), torch.nn.Parameter(torch.empty(8))
        self.slope = slope
    def forward(self, x):
        y = torch.addmm(self.b, x, self.w.T).detach()
        return torch.maximum(y, y * SLOPE)
"""


def test_the_command_follows_kernelbench_and_keeps_a_baseline(opspec, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "problem.py").write_text(PROBLEM)
    (tmp_path / "new.py").write_text(SOLUTION.replace("SLOPE", "self.slope"))
    command = ["compare", "new.py", "problem.py", "--quick", "--dtype", "bfloat16"]
    assert opspec(*command, "--json", "good.json").status == 0
    assert {result["dtype"] for result in json.loads((tmp_path / "good.json").read_text())["results"]} == {"bfloat16"}
    assert opspec(*command, "--baseline", "good.json").status == 0

    (tmp_path / "new.py").write_text(SOLUTION.replace("SLOPE", "0.01"))
    run = opspec(
        *command, "--baseline", "good.json", "--markdown", "bad.md", "--junit", "bad.xml", "--json", "bad.json"
    )
    assert run.status == 1 and "broken conventions.formula of Model" in run.out
    assert "functional_call" in (tmp_path / "bad.md").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["none.py", "problem.py"], "there is no file none.py"),
        (["problem.py", "problem.py"], "problem.py has no such function"),
        (["problem.py:Model", "problem.py:Modle"], "problem.py has no `Modle`"),
        (["problem.py:Model", "empty.py:f"], "there is no example"),
        (["problem.py:Model", "problem.py", "--inputs", "empty.py:f"], "empty.py:1: `f` raises"),
        (["problem.py:Model", "problem.py", "--assume", "y.ndim == 2"], "unknown name `y`"),
        (["problem.py:Model", "problem.py", "--assume", "x.ndim == 5"], "no call of Model was found"),
    ],
)
def test_bad_input_has_status_2(opspec, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "problem.py").write_text(PROBLEM)
    (tmp_path / "empty.py").write_text("def f(): raise KeyError")
    run = opspec("compare", *arguments)
    assert run.status == 2 and message in run.err and "Traceback" not in run.err


def test_a_script_needs_no_main_guard(tmp_path):
    script = "import torch\nfrom spec_impl.testing import compare\nscale = 2\n"
    script += "print(compare(lambda x: x + x, lambda x: x * scale, (torch.randn(5),), quick=True).ok)"
    (tmp_path / "script.py").write_text(script)
    assert subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True).stdout == "True\n"


@pytest.mark.long
def test_compiled_mode_compiles_a_module_that_changes_a_buffer():
    class Counting(torch.nn.Module):
        def __init__(self, compiled_step):
            super().__init__()
            self.compiled_step, self.total = compiled_step, torch.nn.Buffer(torch.zeros(()))

        def forward(self, x):
            self.total += self.compiled_step if torch.compiler.is_compiling() else 1
            return x + x

    for step in (1, 2):
        report = compare(Counting(step), Counting(1), (X,), mode="compiled", quick=True, without="sizes")
        assert set(failures(report)) == (set() if step == 1 else {"formula"}), report


def test_a_compiled_part_may_refuse_to_keep_its_graph():
    def reference(x):
        return x.exp().sin()

    def kernel(x):
        return torch.compile(reference, backend="aot_eager", dynamic=False)(x)

    report = compare(kernel, reference, (X.clone().requires_grad_(),), without="sizes,strides")
    assert report.ok, report
