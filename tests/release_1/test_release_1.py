"""What users wrote or stored with release 1 still works.

Release 1 wrote the other files in this folder, so they never change. `pages.zip` is from
`git archive 9bc873e 'specs/0*.md' 'docs/notebooks/*.py' examples`.
"""

import importlib
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from catalogue.running import BY_FORMULA

from spec_impl.authoring.validate import validate
from spec_impl.check import plan
from spec_impl.spec.catalog import Catalog

HERE = Path(__file__).parent
PAGES = zipfile.ZipFile(HERE / "pages.zip")
RFCS = [name for name in PAGES.namelist() if name.startswith("specs/0")]
PUBLIC = {
    "errors": "UsageError",
    "formats": "DTYPES FLOAT32 Complex Real dtypes_named",
    "reference": "functions",
    "reference.floor_divide": "floor_divide",
    "reference.promotion": "promoted promoted_with_scalar promotion_is_standard",
    "spec.catalog": "SPECS",
    "symbolic": "inference prover rewrites",
    "sweep.matrix": "",
    "targets.frameworks.numpy": "NumPy",
    "testing": "clause_tests",
}


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    PAGES.extractall(folder := tmp_path_factory.mktemp("release-1"))
    return folder


@pytest.mark.parametrize(("module", "names"), PUBLIC.items())
def test_its_imports_resolve(module, names):
    found = __import__(f"spec_impl.{module}", fromlist=names.split() or ["__name__"])
    assert found is importlib.import_module(f"spec_impl.{module}")
    assert all(hasattr(found, name) for name in names.split())


@pytest.mark.parametrize("name", RFCS)
def test_a_copy_of_its_rfc_is_valid_and_every_requirement_is_planned(pages, name):
    catalog = Catalog.load([pages / name])
    (rfc,) = catalog.added
    assert not validate(rfc)
    planned = {clause for task in plan(catalog) for clause in task.wanted}
    assert {clause for clause in rfc.clauses if clause.is_requirement} <= planned


@pytest.mark.parametrize(
    ("name", "selection", "broken"),
    [
        ("0002-sgn.md", "sgn --dtype complex64", {"sgn.complex-finite"}),
        ("0005-tensordot.md", "tensordot --dtype int8", set()),
        ("0014-casts.md", "astype --dtype int16 --to int8", set()),
        ("0015-reductions.md", "sum cumulative_sum matmul --dtype float16", {"sum.bound", "cumulative_sum.bound"}),
        ("0016-promotion.md", "promotion --dtype int8", set()),
    ],
)
def test_a_copy_of_its_rfc_finds_what_it_found(opspec, pages, tmp_path, name, selection, broken):
    report = tmp_path / "report.json"
    options = ["--target", "numpy", "--quick", "--jobs", 1, "--json", report, "--spec", pages / "specs" / name]
    assert opspec("check", *selection.split(), *options).status == bool(broken)
    results = json.loads(report.read_text())["results"]
    assert {result["clause"] for result in results if result["verdict"] == "fail"} - BY_FORMULA == broken


@pytest.mark.parametrize("name", ["catch-a-bug.py", "exact-answers.py"])
def test_its_notebook_runs(pages, tool, name):
    tool("c++")
    command = [sys.executable, "-m", "IPython", "--no-banner", "--HistoryManager.enabled=False", name]
    run = subprocess.run(command, cwd=pages / "docs/notebooks", capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


def test_a_users_rfc_passes_a_right_kernel_and_catches_a_wrong_one(opspec, tmp_path):
    rfc, kernels = HERE / "0001-relu.md", tmp_path / "kernels.py"
    kernels.write_text(
        "import numpy as np\nright = lambda x: np.where(x <= 0, 0, x)\nwrong = lambda x: np.where(x > 0, x, 0)"
    )
    options = ["check", "--spec", rfc, "--target", "numpy", "--dtype", "float32", "--impl"]
    assert opspec("test", rfc).status == 0
    assert opspec(*options, f"{kernels}:right").status == 0
    assert "fail relu.nan" in opspec(*options, f"{kernels}:wrong").out


@pytest.mark.parametrize(
    ("target", "selection"),
    [("numpy", "isinf floor_divide"), ("torch", "sgn clip sum astype --dtype int32,float32 --to float16,bfloat16")],
)
def test_an_unchanged_build_passes_its_baseline(opspec, target, selection):
    options = ["--target", target, "--jobs", 1, "--baseline", HERE / f"{target}-baseline.json"]
    run = opspec("check", *selection.split(), *options)
    assert run.status == 0, run.out + run.err


def test_its_baseline_still_catches_a_regression(opspec, tmp_path):
    (tmp_path / "kernel.py").write_text("import numpy as np\nisinf = lambda x: ~np.isfinite(x)")
    options = ["--target", "numpy", "--dtype", "float32", "--baseline", HERE / "numpy-baseline.json"]
    assert opspec("check", "isinf", "--impl", tmp_path / "kernel.py:isinf", *options).status == 1


def test_its_vectors_are_still_written_and_accept_the_same(opspec):
    stored = (HERE / "floor_divide.jsonl").read_text().splitlines()
    run = opspec("vectors", "floor_divide", "--dtype", "int8", "--count", 2**16)
    assert set(stored) <= set(run.out.splitlines())


def test_a_users_round_needs_no_decimals(opspec, tmp_path):
    (tmp_path / "kernel.py").write_text("def round(x):\n    return x.round()")
    run = opspec("check", "round", "--impl", tmp_path / "kernel.py:round", "--dtype", "float32", "--jobs", 1)
    assert run.status == 0, run.out + run.err
    assert "not checked: decimals=3" in run.out and "unexpected keyword argument 'decimals'" in run.out
    assert "the gradient for x" not in run.out
