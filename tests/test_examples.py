"""The files in examples/ give the verdicts that their comments promise."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
BROKEN = {
    "copysign_old.cpp": {"copysign.grad-x", "copysign.grad-x-infinite"},
    "copysign_new.cpp": {"copysign.grad-x-infinite"},
    "copysign_right.cpp": set(),
    "isinf_old.cpp": {"isinf.nan"},
    "isinf_new.cpp": set(),
}


@pytest.mark.parametrize("name", sorted(path.name for path in EXAMPLES.glob("*.cpp")))
def test_cpp(name, opspec, tool, tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", tool("c++"))
    run = opspec("check", "--cpp", EXAMPLES / name, "--jobs", 1, "--json", tmp_path / "report.json")
    results = json.loads((tmp_path / "report.json").read_text())["results"]
    assert run.status == bool(BROKEN[name])
    assert {result["clause"] for result in results if result["failed"]} == BROKEN[name]
    if BROKEN[name]:
        repro = next(result["counterexample"]["repro"] for result in results if result["failed"])
        assert b"AssertionError" in subprocess.run([sys.executable, "-c", repro], capture_output=True).stderr
    else:
        assert {result["verdict"] for result in results} <= {"pass", "unsupported"}


def test_the_function(opspec):
    run = opspec("check", "--target", "numpy", "--impl", f"{EXAMPLES}/my_sgn.py:sgn", "--dtype", "float32")
    assert run.status == 1
    assert "fail sgn.nan" in run.out
