"""Devices other than the CPU, Array API namespaces, compiled mode, and a user's adapter."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from spec_impl.calls import Call, Operand
from spec_impl.formats import DTYPES
from spec_impl.targets.options import make_target
from spec_impl.testing import check

HERE = Path(__file__).parent
ONNX = f"{HERE.parents[1]}/examples/onnx_adapter.py:OnnxRuntime"
ADAPTER = """
from spec_impl.targets import Adapter

class Mine(Adapter):
    name = "mine"
    def imports(self): return []
    def version(self): return "'3.1'"
    def load(self, array, dtype): return array
    def store(self, tensor, dtype): return f"np.asarray({tensor})"
    def call(self, operator, dtype, operands, keywords): return f"np.{operator}({', '.join(operands)})"
    def gradients(self, expression, operands): return "[dout]"
"""


def broken(report):
    return {(result.op, result.clause): result for result in report.results if result.verdict in ("fail", "crash")}


def status_of_repro(result):
    return subprocess.run([sys.executable, "-c", result.counterexample.repro], capture_output=True, text=True)


def test_a_back_end_is_checked_on_its_own_device(monkeypatch):
    monkeypatch.chdir(HERE)
    options = {"setup": "import second_device", "device": "toy", "dtypes": "float32", "without": "strides,gradients"}
    report = check("floor", "ceil", "trunc", **options)
    faults = broken(report)
    assert report.target["device"] == "toy"
    assert {op for op, _ in faults} == {"ceil", "trunc"}
    assert [op for op, clause in faults if clause == "conventions.device"] == ["ceil"]
    assert faults["ceil", "conventions.device"].counterexample.got["text"] == "an array on cpu"
    assert "AssertionError: cpu" in status_of_repro(faults["ceil", "conventions.device"]).stderr
    assert any(item.key == ("floor", "conventions.device", "float32") and item.checked for item in report.results)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--target", "torch", "--device", "mps"], ["cannot use the device `mps`", "not linked with support for mps"]),
        (["--target", "array-api:array_api_strict", "--device", "npu:0"], ["cannot use the device `npu:0`"]),
        (["--target", "numpy", "--device", "mps"], ["runs on the CPU only"]),
        (["--device", 'cpu"); import os #'], ["is not the name of a device"]),
        (["conventions.device"], []),
        (["--target", "array-api:no_such_module"], ["No module named 'no_such_module'"]),
        (["--target", "array-api:"], ["is not the name of a module"]),
        (["--target", "absent.py:Mine"], ["there is no file absent.py"]),
    ],
)
def test_what_is_absent_gives_status_2(opspec, arguments, words):
    run = opspec("check", *arguments, *(["floor"] if words else []), "--dtype", "float32")
    assert run.status == 2 and all(word in run.err for word in words), run.err


@pytest.mark.parametrize("device", ["cpu", "device1"])
def test_an_array_api_namespace(device):
    report = check("floor", "isinf", target="array-api:array_api_strict", device=device, dtypes=["float32", "float16"])
    assert report.ok and report.target["name"] == "array_api_strict" and report.target["version"][0].isdigit()
    assert {result.verdict for result in report.results if result.dtype == "float16"} == {"unsupported"}
    assert any(result.clause == "conventions.device" and result.checked for result in report.results) == (
        device != "cpu"
    )


def test_the_onnx_adapter_finds_a_crash():
    report = check("trunc_divide", target=ONNX, dtypes="int32")
    (result,) = broken(report).values()
    assert report.title.startswith("onnxruntime ")
    assert (result.clause, result.verdict) == ("trunc_divide.integer-overflow", "crash")
    assert status_of_repro(result).returncode == -8


def test_an_adapter_s_gradients_are_judged(tmp_path):
    (tmp_path / "mine.py").write_text(ADAPTER)
    report = check("floor", target=f"{tmp_path}/mine.py:Mine", dtypes="float32")
    assert report.title.startswith("mine 3.1")
    assert broken(report) and all(".grad" in clause for _, clause in broken(report))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("def store", "def keep", "`Mine` lacks `store`"),
        ("Mine(Adapter)", "Mine", "no class `Mine` that derives from"),
        ("return array", "return 1 / 0", "`Mine.load` raised ZeroDivisionError: division by zero, at line 8"),
        ("return array", "pass", "`Mine.load` returned NoneType"),
        ("return array", "return 'a b'", "which is no expression"),
        ("from spec_impl", "from nowhere", "cannot load mine.py: ModuleNotFoundError"),
    ],
)
def test_a_faulty_adapter_gives_status_2(opspec, tmp_path, old, new, words):
    (tmp_path / "mine.py").write_text(ADAPTER.replace(old, new))
    run = opspec("check", "floor", "--dtype", "float32", "--target", f"{tmp_path}/mine.py:Mine")
    assert run.status == 2 and words in run.err, run.err


@pytest.mark.parametrize("mode", ["eager", "compiled"])
def test_a_call_that_the_adapter_declines_is_no_fault(mode):
    fmt = DTYPES["float32"]
    row = Operand(fmt, np.zeros((1, 3, 1), np.int64))
    with make_target("torch", mode=mode) as target:
        trouble = target.run(Call("logsumexp", {"x": row}, fmt, (), is_elementwise=False)).trouble
    assert trouble.is_refusal and "torch.logsumexp needs an axis" in trouble.message
