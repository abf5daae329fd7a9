"""The adapters, on real builds. `make test-frameworks` installs those and runs this file."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.frameworks

BUILDS = Path(__file__).parents[2] / ".builds"
JAX, MLX, TENSORFLOW, PADDLE = "jax-0.10.2", "mlx-0.32.5", "tensorflow-2.22.0", "paddle-3.3.1"

# For each build, mode and dtype: verdicts that are known to be right.
KNOWN = {
    ("torch", "compiled", "float32"): {"floor_divide.floor": "variant", "remainder.value": "fail"},
    (JAX, "eager", "complex64"): {"sgn.complex-finite": "fail", "sgn.grad-complex": "fail", "tensordot.grad": "pass"},
    (JAX, "eager", "float32"): {"floor_divide.floor": "fail", "copysign.grad-x-zero": "variant", "sgn.nan": "pass"},
    (JAX, "compiled", "float32"): {"floor_divide.floor": "fail", "copysign.grad-x-infinite": "variant"},
    (JAX, "eager", "float8_e5m2"): {"isinf.infinite": "pass"},
    (TENSORFLOW, "eager", "float32"): {
        "tensordot.mismatch": "fail",
        "floor_divide.floor": "variant",
        "floor_divide.by-zero": "fail",
        "copysign.value": "pass",
        "copysign.from-zero": "fail",
        "fmax.zeros": "warn",
        "fmin.zeros": "warn",
    },
    (TENSORFLOW, "eager", "complex128"): {"sgn.complex-finite": "fail", "tensordot.grad": "pass"},
    (TENSORFLOW, "eager", "bfloat16"): {"isinf.nan": "pass", "tensordot.bound": "fail"},
    (TENSORFLOW, "compiled", "float32"): {"tensordot.mismatch": "fail", "remainder.grad-x": "pass"},
    (MLX, "eager", "bfloat16"): {"sgn.nan": "fail", "cumulative_sum.bound": "fail", "multiply.grad": "pass"},
    (MLX, "eager", "int32"): {"floor_divide.integer-overflow": "crash", "floor_divide.integer": "pass"},
    (MLX, "compiled", "float32"): {"sgn.nan": "fail", "multiply.grad": "pass"},
    (PADDLE, "eager", "complex64"): {
        "sgn.complex-nan": "fail",
        "sgn.complex-finite": "fail",
        "sgn.grad-zero": "fail",
        "tensordot.grad": "pass",
    },
    (PADDLE, "eager", "float32"): {
        "copysign.grad-x-infinite": "fail",
        "floor_divide.large-quotient-rounding": "warn",
        "trunc_divide.grad": "crash",
    },
    (PADDLE, "eager", "int32"): {
        "floor_divide.integer-overflow": "crash",
        "floor_divide.integer": "pass",
        "tensordot.integer": "fail",
    },
    (PADDLE, "compiled", "int32"): {"floor_divide.integer-overflow": "crash", "tensordot.integer": "unsupported"},
    ("paddle-3.0.0", "eager", "int32"): {"tensordot.size-one": "error"},
    ("paddle-3.0.0", "eager", "float32"): {"tensordot.empty": "fail"},
}


def interpreter(build):
    return Path(sys.executable) if build == "torch" else BUILDS / build / "bin/python"


def check(opspec, report, build, *arguments):
    target = build.partition("-")[0]
    run = opspec("check", *arguments, "--target", target, "--python", interpreter(build), "--json", report)
    assert run.status in (0, 1), run.err
    return json.loads(report.read_text())["results"]


def repro_status(build, result, folder):
    script = folder / "repro.py"  # a compiler may read the source, so it must be in a file
    script.write_text(result["counterexample"]["repro"])
    return subprocess.run([interpreter(build), script], capture_output=True, check=False).returncode


@pytest.mark.parametrize(("build", "mode", "dtype"), KNOWN)
def test_known_verdicts_and_their_repros(opspec, tmp_path, build, mode, dtype):
    expected = KNOWN[build, mode, dtype]
    results = check(opspec, tmp_path / "report.json", build, *expected, "--mode", mode, "--dtype", dtype)
    assert {result["clause"]: result["verdict"] for result in results} == expected
    for result in results:
        if result["counterexample"]:
            assert repro_status(build, result, tmp_path) != 0, result["counterexample"]["repro"]


@pytest.mark.parametrize(
    ("old", "new", "selection", "clause"),
    [
        ("paddle-3.2.2", "paddle-3.3.0", ["isinf", "--dtype", "bfloat16"], "isinf.nan"),
        ("paddle-3.0.0", "paddle-3.1.0", ["tensordot", "--dtype", "int32"], "conventions.dtype"),
        ("paddle-3.1.0", PADDLE, ["copysign", "--dtype", "bfloat16"], "conventions.grad-broadcast"),
    ],
)
def test_a_fix_shows_in_the_diff_and_its_repro_flips(opspec, tmp_path, old, new, selection, clause):
    before = check(opspec, tmp_path / "old.json", old, *selection)
    check(opspec, tmp_path / "new.json", new, *selection)
    assert f"fixed {clause}" in opspec("diff", tmp_path / "old.json", tmp_path / "new.json").out
    (fault,) = (result for result in before if result["clause"] == clause)
    assert repro_status(old, fault, tmp_path) != 0
    assert repro_status(new, fault, tmp_path) == 0
