"""`--python`, with real virtual environments."""

import ast
import inspect
import json
import subprocess
import venv
from pathlib import Path

import numpy as np
import pytest

from spec_impl.targets import worker


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """It has NumPy and nothing else."""
    folder = tmp_path_factory.mktemp("environments") / "with numpy"
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/python*/site-packages")
    for source in Path(np.__file__).parents[1].glob("numpy*"):
        (packages / source.name).symlink_to(source)
    (packages / "chatter.pth").write_text("import sys; print('hello from start-up', end='', flush=True)\n")
    return folder


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.chdir(tmp_path)


def test_it_has_nothing_of_opspec(environment):
    assert subprocess.run([environment / "bin/python", "-c", "import spec_impl"], capture_output=True).returncode


@pytest.mark.parametrize("inside", ["", "bin", "bin/python"])
def test_the_build_there_is_checked(opspec, environment, inside):
    options = ["--target", "numpy", "--dtype", "int8,bf16", "--jobs", 1, "--json", "report.json"]
    assert opspec("check", "sgn.positive", "--python", environment / inside, *options).status == 0
    found = {result["dtype"]: result["verdict"] for result in json.loads(Path("report.json").read_text())["results"]}
    assert found == {"int8": "pass", "bfloat16": "unsupported"}  # ml_dtypes is only here


def test_a_repro_needs_only_that_environment(opspec, environment):
    Path("mine.py").write_text("def sgn(x): return x\n")
    options = ["--target", "numpy", "--impl", "mine.py:sgn", "--dtype", "int8", "--json", "report.json"]
    assert opspec("check", "sgn.positive", "--python", environment, *options).status == 1
    repro = json.loads(Path("report.json").read_text())["results"][0]["counterexample"]["repro"]
    assert b"AssertionError" in subprocess.run([environment / "bin/python", "-c", repro], capture_output=True).stderr
    Path("mine.py").write_text("from numpy import sign as sgn\n")
    subprocess.run([environment / "bin/python", "-c", repro], check=True)


def test_the_working_folder_hides_no_module(opspec, environment):
    for name in ("numpy", "pickle"):
        Path(f"{name}.py").write_text("raise SystemExit(9)\n")
    assert opspec("check", "sgn", "--target", "numpy", "--dtype", "int8", "--python", environment).status == 0


@pytest.mark.parametrize("target", ["torch", "spec_impl"])
def test_a_missing_framework(opspec, environment, target):
    run = opspec("check", "sgn", "--target", target, "--dtype", "int8", "--python", environment)
    assert run.status == 2
    assert "No module named 'torch'" in run.err and "help: install torch" in run.err


def test_a_missing_numpy(opspec):
    venv.create("bare", symlinks=True)
    run = opspec("check", "sgn", "--target", "torch", "--dtype", "int8", "--python", "bare")
    assert run.status == 2
    assert "help: install numpy" in run.err


def test_the_worker_is_python_3_9():
    ast.parse(inspect.getsource(worker), feature_version=(3, 9))
