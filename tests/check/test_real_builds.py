"""The checker passes spec_impl, and finds the faults of the installed torch and NumPy by its own inputs."""

import json

import pytest
import torch
from checking import catalog, check_task, repro_fails, verdicts

from spec_impl.spec.model import Kind
from spec_impl.targets.options import make_target

TORCH_2_13 = [
    ("sgn.nan", "float32", "fail"),
    ("sgn.complex-finite", "complex64", "fail"),
    ("copysign.grad-x-infinite", "float32", "fail"),
    ("floor_divide.floor", "bfloat16", "fail"),
    ("floor_divide.large-quotient-rounding", "float32", "warn"),
    ("remainder.zero", "float32", "fail"),
    ("remainder.value", "float32", "fail"),
    ("tensordot.size-one", "float32", "fail"),
]


@pytest.fixture(scope="module")
def torch_target():
    with make_target("torch") as target:
        yield target


@pytest.mark.long
def test_spec_impl_passes_every_clause_in_every_dtype(opspec, tmp_path):
    run = opspec("check", "--json", tmp_path / "report.json")
    results = json.loads((tmp_path / "report.json").read_text())["results"]
    assert run.status == 0, run.out
    # Its operators are functions, and only the elementwise ones take `out=`.
    lacking = {(item["op"], item["clause"]) for item in results if item["verdict"] == "unsupported"}
    forms = {clause for _, clause in lacking}
    assert forms == {"conventions.in-place", "conventions.symbols", "conventions.out", "conventions.out-overlap"}
    assert Kind.ELEMENTWISE not in {catalog().operators[op].kind for op, form in lacking if form == "conventions.out"}
    results = [result for result in results if result["verdict"] != "unsupported"]
    assert [result for result in results if result["verdict"] != "pass"] == []
    assert all(result["checked"] and not result["failed"] for result in results)
    assert sum(result["checked"] for result in results if result["clause"].startswith(result["op"])) > 10**6


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_spec_impl_passes_on_a_gpu(opspec):
    run = opspec("check", "--device", "cuda")
    assert run.status == 0, run.out


@pytest.mark.skipif(not torch.__version__.startswith("2.13."), reason="these are the faults of torch 2.13")
@pytest.mark.skipif(not torch.backends.cpu.get_cpu_capability().startswith("AVX"), reason="some are in the AVX code")
@pytest.mark.parametrize(("clause", "dtype", "verdict"), TORCH_2_13)
def test_torch_s_faults_are_found_and_reproduce(torch_target, clause, dtype, verdict):
    result = check_task(torch_target, clause, dtype)[clause]
    assert result.verdict == verdict
    assert repro_fails(result)
    name = clause.partition(".")[0]
    fixed = [("import torch", "import torch, spec_impl"), (f"torch.{name}(", f"spec_impl.{name}("), ("dims=", "axes=")]
    assert not repro_fails(result, *fixed)


def test_numpy_fails_only_where_it_is_wrong():
    with make_target("numpy") as numpy:
        sgn, division = check_task(numpy, "sgn", "complex64"), check_task(numpy, "floor_divide", "float32")
    assert verdicts(sgn, "fail", "warn") == {"sgn.complex-finite"}
    assert verdicts(division, "fail", "warn") == {"floor_divide.large-quotient-rounding"}
    assert repro_fails(sgn["sgn.complex-finite"])
    assert repro_fails(division["floor_divide.large-quotient-rounding"])
    assert division["floor_divide.infinite-divisor"].variants == ["python-infinities"]
    assert sgn["sgn.grad-complex"].verdict == "unsupported"


@pytest.mark.skipif(not torch.__version__.startswith("2.13."), reason="these are the faults of torch 2.13")
@pytest.mark.parametrize("operator", ["sum", "matmul"])
def test_torch_overwrites_an_operand_that_it_has_yet_to_read(torch_target, operator):
    clause = "conventions.out-overlap"
    result = check_task(torch_target, [operator, clause], "float32")[clause]
    assert result.verdict == "warn" and repro_fails(result)
    assert result.counterexample.needs == ["a destination that overlaps an operand"]
