"""`--impl` and `--cpp`."""

import json
import re
from pathlib import Path

import pytest
from checking import check_task, verdicts

from spec_impl.results import FAULTS
from spec_impl.targets.options import make_target

BACKWARDS = """
import torch

class Sign(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return torch.where(x.isnan() | (x == 0), x, x.sign())

    @staticmethod
    def backward(context, dout):
        if dout.dtype == torch.float16:
            raise NotImplementedError("not in half precision")
        return dout if dout.dtype == torch.float32 else misspelt

sgn = Sign.apply
"""


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cpp(opspec, tool, monkeypatch):
    monkeypatch.setenv("CXX", tool("c++"))

    def run(source, *options):
        Path("mine.cpp").write_text(source)
        return opspec("check", "--cpp", "mine.cpp", "--jobs", 1, *options)

    return run


def test_gradients_go_through_the_function():
    Path("mine.py").write_text(BACKWARDS)
    with make_target(impl="mine.py:sgn") as target:
        for dtype, verdict in {"float32": "fail", "float64": "error", "float16": "unsupported"}.items():
            results = check_task(target, "sgn", dtype)
            assert all(".grad" in clause for clause in verdicts(results, *FAULTS))
            assert any(".grad" in clause for clause in verdicts(results, verdict))
            assert results["sgn.positive"].verdict == "pass"


def test_a_function_in_a_package_names_its_operator(opspec):
    Path("kit").mkdir()
    Path("kit/__init__.py").write_text("from numpy import sign\n")
    Path("kit/ops.py").write_text("from . import sign\n")
    run = opspec("check", "--target", "numpy", "--impl", "kit/ops.py:sign", "--dtype", "float32")
    assert run.status == 0
    assert re.search("not checked: .*gradient.*: NotImplementedError: numpy has no gradients", run.out)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("bool isinf_bfloat16(uint16_t x) { return y; }", "does not compile"),
        ("bool isinf_bfloat16(float x) { return x; }", "must be declared bool isinf_bfloat16(uint16_t)"),
        ("// bool isinf_bfloat16(uint16_t x)", "defines no function"),
    ],
)
def test_bad_cpp(cpp, source, message):
    run = cpp(source)
    assert run.status == 2
    assert message in run.err and "help: " in run.err


def test_an_exception_in_cpp_is_an_error(cpp):
    run = cpp("int8_t sgn_int8(int8_t x) { throw 1; }")
    assert run.status == 1
    assert "sgn_int8 threw an exception" in run.out


def test_flags_reach_the_compiler_and_a_baseline_misses_a_lost_function(cpp):
    source = """
        int8_t sgn_int8(int8_t x) { return (x > 0) - (x < 0); }
        #ifdef BOTH
        uint8_t sgn_uint8(uint8_t x) { return x > 0; }
        #endif
    """
    assert cpp(source, "--cxxflags", "-DBOTH", "--json", "old.json").status == 0
    assert {result["dtype"] for result in json.loads(Path("old.json").read_text())["results"]} == {"int8", "uint8"}
    run = cpp(source, "--baseline", "old.json")
    assert run.status == 1
    assert "no longer supported sgn.positive in uint8" in run.out
