"""A whole library in one command: what is matched, what a kernel promises, and `--setup`."""

import json
from functools import partial
from textwrap import dedent

import pytest
from checking import repro_fails

from spec_impl.results import read_report

KERNELS = """
    from math import ceil

    import numpy as np

    __version__ = "1.2"

    def floor(x):
        return np.floor(x)

    def absolute(x):
        return np.where(x < 0, -x, x)

    def fast_isnan(x):
        return x != x

    def helper():
        pass
"""
FLAT = """
    import numpy as np

    def memory(x):
        return np.lib.stride_tricks.as_strided(x, (x.size,), (x.itemsize,)).reshape(x.shape)

    def isnan(x):
        is_in_bounds = min(x.strides, default=0) > 0
        return np.isnan(memory(x) if is_in_bounds else x)

    def isinf(x):
        if not x.flags.c_contiguous:
            raise NotImplementedError("contiguous operands only")
        return np.isinf(x)

    def floor(x):
        return np.floor(np.where(abs(x) < np.finfo(x.dtype).tiny, x * 0, x))
"""


@pytest.fixture
def check(opspec, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kernels.py").write_text(dedent(KERNELS))
    (tmp_path / "flat.py").write_text(dedent(FLAT))
    return lambda *arguments: opspec("check", "--target", "numpy", "--dtype", "float32", "--jobs", 1, *arguments)


def test_a_library_is_one_report_that_says_what_it_matched(check, tmp_path):
    run = check("--impl", "kernels.py", "--json", "report.json")
    report = read_report(tmp_path / "report.json")
    assert run.status == 1
    assert report.matched == {"abs": "absolute", "floor": "floor"}
    assert {result.op for result in report.results} == {"abs", "floor"}
    assert run.out.startswith("kernels.py 1.2 on numpy")
    for line in ("passed over: helper", "fast_isnan: its name is near isnan", "ceil: it is imported from math"):
        assert line in run.out
    faults = [result for result in report.results if result.verdict == "fail"]
    assert {result.op for result in faults} == {"abs"} and all(map(repro_fails, faults))


@pytest.mark.parametrize("given", ["package", "package/", "package/__init__.py", "package.rounding:floor"])
def test_a_package_keeps_its_relative_imports(check, tmp_path, given):
    (tmp_path / "package").mkdir()
    (tmp_path / "package/__init__.py").write_text("from .rounding import floor")
    (tmp_path / "package/rounding.py").write_text("from .base import np\ndef floor(x): return np.floor(x) + 1 // 0")
    (tmp_path / "package/base.py").write_text("import numpy as np")
    run = check("--impl", given)
    assert run.status == 1
    assert "ZeroDivisionError" in run.out and "at rounding.py:2" in run.out


def test_a_function_that_the_library_loses_fails_its_baseline(check, tmp_path):
    check("--impl", "kernels.py", "--json", "baseline.json")
    assert check("--impl", "kernels.py", "--baseline", "baseline.json").status == 0
    (tmp_path / "kernels.py").write_text(dedent(KERNELS).replace("def floor", "def renamed"))
    run = check("--impl", "kernels.py", "--baseline", "baseline.json")
    assert run.status == 1 and "no longer supported floor." in run.out


def test_ignoring_strides_is_one_finding_that_names_the_option(check):
    run = check("isnan", "--impl", "flat.py")
    assert run.status == 1
    assert run.out.count("\nfail ") == 1
    assert "Every failure of isnan needs strides" in run.out and "--without strides" in run.out
    run = check("isnan", "--impl", "flat.py", "--without", "Strides")
    assert run.status == 0 and "strides: left out by --without" in run.out


def test_a_declined_layout_is_a_fault_only_if_it_is_required(check):
    run = check("isinf", "--impl", "flat.py")
    assert run.status == 0 and "not checked: strides: NotImplementedError: contiguous operands only" in run.out
    run = check("isinf", "--impl", "flat.py", "--require", "strides")
    assert run.status == 1 and "error conventions.layouts" in run.out and "--without" not in run.out


@pytest.mark.parametrize(("feature", "clause"), [("gradients", "floor.grad"), ("out", "conventions.out")])
def test_a_required_form_may_not_be_refused(check, feature, clause):
    run = check("floor", "--impl", "kernels.py", "--require", feature)
    assert run.status == 1 and f"error {clause}" in run.out


def test_a_dtype_may_be_refused_whatever_is_required(check, tmp_path):
    (tmp_path / "none.py").write_text("def floor(x): raise NotImplementedError")
    run = check("--impl", "none.py", "--require", "gradients,strides,out")
    assert run.status == 2 and "nothing was checked" in run.err


@pytest.mark.parametrize(
    ("feature", "is_present"),
    [
        ("strides", "any(not np.asarray(a).flags.c_contiguous for a in (x, y))"),
        ("broadcast", "isinstance(x, np.ndarray) and isinstance(y, np.ndarray) and x.shape != y.shape"),
        ("scalars", "float in (type(x), type(y)) or int in (type(x), type(y))"),
        ("0-d", "any(getattr(a, 'shape', None) == () for a in (x, y))"),
        ("empty", "0 in (np.size(x), np.size(y))"),
        ("out", "out is not None"),
    ],
)
def test_a_feature_that_is_left_out_is_never_sent(check, tmp_path, feature, is_present):
    lines = ["import numpy as np", "def subtract(x, y, out=None):", f"    assert not ({is_present})"]
    (tmp_path / "picky.py").write_text("\n".join([*lines, "    return np.subtract(x, y, out=out)"]))
    run = check("--impl", "picky.py", "--quick")
    assert run.status == 1 and f"check it with --without {feature}." in run.out
    assert check("--impl", "picky.py", "--without", feature).status == 0


def test_only_the_permitted_variants_excuse(check):
    check = partial(check, "--quick")
    assert "variant flush-subnormals" in check("floor", "--impl", "flat.py").out
    assert check("floor", "--impl", "flat.py", "--variants", "flush_subnormals").status == 0
    assert check("floor", "--impl", "flat.py", "--variants", "none").status == 1
    assert check("floor_divide", "--variants", "python-infinities").status == 0
    assert check("floor_divide", "--variants", "flush-subnormals").status == 1


def test_the_terms_are_recorded_and_a_baseline_must_have_the_same(check, tmp_path):
    terms = ["--without", "empty,0-d", "--require", "strides", "--variants", "none"]
    assert check("trunc", *terms, "--json", "baseline.json").status == 0
    stored = json.loads((tmp_path / "baseline.json").read_text())["terms"]
    others = {"ulp": None, "assume": [], "allow": [], "is_quick": False}
    assert stored == {"without": ["0-d", "empty"], "require": ["strides"], "variants": [], **others}
    assert check("trunc", *terms, "--baseline", "baseline.json").status == 0
    run = check("trunc", "--baseline", "baseline.json")
    assert run.status == 2 and "--without 0-d,empty --require strides --variants none" in run.err


def test_setup_runs_in_the_target_and_in_each_repro(check, tmp_path):
    (tmp_path / "override.py").write_text("import numpy as np\nnp.signbit = lambda x, **out: np.less(x, 0, **out)")
    run = check("signbit", "--setup", "import override", "--json", "report.json")
    report = read_report(tmp_path / "report.json")
    assert run.status == 1 and "setup: import override" in run.out
    assert report.target["setup"] == "import override"
    assert all("import override" in item.counterexample.repro for item in report.results if item.verdict == "fail")


def test_a_namespace_of_torch_ops(opspec, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "extension.py").write_text(
        "import torch\n"
        "@torch.library.custom_op('mine::isinf', mutates_args=())\n"
        "def anything(x: torch.Tensor) -> torch.Tensor: return ~x.isfinite()\n"
    )
    run = opspec("check", "--impl", "torch.ops.mine", "--setup", "import extension", "--dtype", "float32")
    assert run.status == 1 and "matched: isinf" in run.out and "fail isinf.nan" in run.out


def test_explain_asks_the_same_targets(check, opspec):
    run = opspec("explain", "abs", "-0.0", "--impl", "kernels.py", "--target", "numpy")
    assert run.status == 1 and "kernels.py:absolute on numpy" in run.out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--impl", "no_such_module"], ["No module named 'no_such_module'", "--python"]),
        (["--impl", "absent.py"], ["there is no file absent.py"]),
        (["--impl", ""], ["--impl is empty"]),
        (["--impl", "json"], ["no function in json has the name of an operator", "dumps"]),
        (["floor", "--impl", "kernels.py:flor"], ["no such function", "did you mean `floor`"]),
        (["--impl", "kernels.py:helper"], ["None has that name", "opspec new"]),
        (["--impl", "kernels.py:fast_isnan"], ["opspec check isnan --impl kernels.py:fast_isnan"]),
        (["--impl", "kernels.py", "--impl", "flat.py"], ["both implement floor"]),
        (["sgn", "--impl", "kernels.py"], ["no --impl is for sgn"]),
        (["--impl", "kernels.py", "--json", "kernels.py"], ["kernels.py"]),
        (["floor", "--setup", "1 / 0"], ["--setup failed", "ZeroDivisionError"]),
        (["floor", "--setup", "import sys; sys.exit(3)"], ["--setup failed"]),
        (["floor", "--setup", "def ("], ["--setup failed", "SyntaxError"]),
        (["floor", "--setup", ""], ["--setup is empty"]),
        (["floor", "--without", "stride"], ["did you mean `strides`"]),
        (["floor", "--without", "out", "--require", "out"], ["both left out and required"]),
        (["floor", "--require", "in-place"], ["cannot be required", "no in-place methods"]),
        (["floor", "--variants", "flush"], ["unknown variant"]),
        (["floor", "--functor", "floor=Floor"], ["--functor needs --cpp"]),
    ],
)
def test_a_mistake_gives_status_2_and_what_to_do(check, arguments, words):
    run = check(*arguments)
    assert run.status == 2 and "Traceback" not in run.err
    assert all(word in run.err for word in words), run.err
