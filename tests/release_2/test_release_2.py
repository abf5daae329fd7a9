"""Baselines that 0.2 wrote still work. The other files in this folder never change."""

from pathlib import Path

import pytest

HERE = Path(__file__).parent


def check(opspec, target, *arguments):
    options = ["--dtype", "float32", "--jobs", 1, "--target", target, "--baseline", HERE / f"{target}-baseline.json"]
    return opspec("check", *arguments, *options)


@pytest.mark.parametrize(("target", "selection"), [("numpy", "matmul mean tanh"), ("torch", "sgn softmax")])
def test_an_unchanged_build_passes_and_is_asked_for_a_new_baseline(opspec, target, selection):
    run = check(opspec, target, *selection.split())
    assert run.status == 0, run.out + run.err
    assert "Write a new baseline" in run.out.splitlines()[-1]


def test_a_loss_still_fails(opspec, tmp_path):
    (tmp_path / "k.py").write_text("import numpy as np\ntanh = lambda x: np.where(x == 3, -x, np.tanh(x))")
    run = check(opspec, "numpy", "tanh", "--impl", tmp_path / "k.py:tanh")
    assert run.status == 1 and "broken tanh.value" in run.out
