"""`--assume`, `--allow` and `--quick`, and the refusals that no option declares."""

import json
import re
from pathlib import Path

import pytest
from checking import repro_fails

from spec_impl.results import FAULTS, read_report
from spec_impl.testing import check

BY_EIGHT = "x.ndim == 2 and x.shape[-1] % 8 == 0"
KERNELS = """
import numpy as np

def by_eight(x): assert np.ndim(x) == 2 and x.shape[-1] % 8 == 0, "not by eight"
def add(x, y): return by_eight(x) or x + y
def negative(x): return by_eight(x) or -x
def declines(x):
    if x.ndim != 2: raise NotImplementedError("a matrix")
    return -x
def drops_a_half_block(x):
    out = negative(x).copy()
    out[:, max(16, x.shape[-1] // 16 * 16):] = 0
    return out
def wrong_at_3(x): return np.where(x == 3, x, negative(x))
def short_wide_rows(x):
    assert x.shape[-1] == 4096 and x.size <= 8192
    return np.where(x == 3, x, -x)

def refusing(is_refused):
    def function(x):
        if is_refused(x): raise NotImplementedError("not this")
        return -x
    return function
long = refusing(lambda x: x.size > 16)
sevens = refusing(lambda x: (x == 7).any())
views = refusing(lambda x: not x.flags.c_contiguous)
long_views = refusing(lambda x: not x.flags.c_contiguous and x.size > 100)
def long_scalars(x, y):
    if not isinstance(y, np.ndarray) and np.size(x) > 16: raise NotImplementedError("not this")
    return x + y
"""
BACKWARD = """
import torch

def negative_with(backward):
    class Negative(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: -x)
    Negative.backward = staticmethod(lambda ctx, dout: backward(dout))
    return lambda x: Negative.apply(x)

right = negative_with(lambda dout: dout.contiguous().neg_())
def in_memory(dout):  # as a kernel does that takes a pointer
    return dout.as_strided((dout.numel(),), (1,)).neg_().view(dout.shape) if dout.numel() else dout
ignores_strides = negative_with(in_memory)
"""


@pytest.fixture
def run(opspec, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.py").write_text(KERNELS)

    def run(function, *options, op="negative", dtype="int8"):
        common = ["--target", "numpy", "--dtype", dtype, "--json", "r.json"]
        return opspec("check", op, "--impl", f"k.py:{function}", *common, *options)

    return run


def results(*verdicts):
    return {item.clause: item for item in read_report(Path("r.json")).results if item.verdict in verdicts}


def test_a_right_kernel_is_checked_in_full(run):
    done = run("add", "--assume", BY_EIGHT, "--verbose", op="add", dtype="float32")
    assert done.status == 0 and "left out by --assume" in done.out
    shared = ("layouts", "call-forms", "scalar-rounding", "bad-broadcast", "shared-operands", "same-in-every-layout")
    assert {f"conventions.{name}" for name in shared} <= results("pass").keys()
    assert not [clause for clause in results("unsupported", "not-run") if re.match(r"add\.(?!grad)", clause)]


@pytest.mark.parametrize(
    ("function", "assumption"),
    [
        ("drops_a_half_block", BY_EIGHT),
        ("wrong_at_3", BY_EIGHT),
        ("short_wide_rows", "x.shape[-1] == 4096 and x.size <= 8192"),
    ],
)
def test_a_wrong_kernel_is_caught_in_a_call_that_meets_the_assumption(run, function, assumption):
    assert run(function, "--assume", assumption).status == 1
    assert results("fail").keys() == results(*FAULTS).keys()
    for result in results("fail").values():
        assert repro_fails(result) and not repro_fails(result, ("impl(x)", "-x"))
        assert result.counterexample.inputs["x"]["shape"][-1] % 8 == 0
        assert ("this shape" in result.counterexample.needs) == (function == "drops_a_half_block")


@pytest.mark.parametrize(("function", "status"), [("declines", 2), ("negative", 1)])
def test_a_kernel_that_answers_nothing_is_told_of_the_option(run, function, status):
    done = run(function)
    assert done.status == status and "declare them with --assume" in " ".join((done.out + done.err).split())


@pytest.mark.parametrize("function", ["long", "sevens", "long_views", "long_scalars"])
def test_a_refusal_of_some_sizes_or_values_is_a_fault(run, function):
    assert run(function, op="add" if function == "long_scalars" else "negative").status == 1
    for result in results(*FAULTS).values():
        assert result.verdict == "error" and "--assume" in result.counterexample.got["text"]
        assert repro_fails(result)


@pytest.mark.parametrize(("function", "options"), [("views", []), ("long", ["--assume", "x.size <= 16"])])
def test_a_refusal_of_a_layout_or_a_declared_one_is_none(run, function, options):
    assert run(function, *options).status == 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--assume", "xx.ndim == 2"], "did you mean `x`"),
        (["--assume", "x.ndim = 2"], "cannot read the assumption"),
        (["--assume", "x.ndim == 2", "--assume", "x.ndim == 3"], "no call of negative was found"),
        (["--assume", BY_EIGHT, "--exhaustive"], "choose their own shapes"),
        (["--allow", "reuse-dout"], "did you mean `reuses-dout`"),
        (["--allow", "flush-subnormals"], "is permitted by default"),
        (["--variants", "reuses-dout"], "give it to --allow"),
    ],
)
def test_bad_options(run, options, words):
    done = run("negative", *options)
    assert done.status == 2 and words in done.err


def test_a_report_records_the_options_and_a_baseline_needs_the_same(run):
    options = ["--assume=x.ndim==2", "--allow=reuses_dout", "--quick"]
    assert "in a quick check" in run("declines", *options).out
    terms = json.loads(Path("r.json").read_text())["terms"]
    assert (terms["assume"], terms["allow"], terms["is_quick"]) == (["x.ndim == 2"], ["reuses-dout"], True)
    assert run("declines", *options, "--baseline", "r.json").status == 0
    for left_out in options:
        done = run("declines", *(item for item in options if item != left_out), "--baseline", "r.json")
        assert done.status == 2 and "give the same" in done.err


def test_a_backward_pass_that_overwrites_dout(tmp_path):
    (tmp_path / "k.py").write_text(BACKWARD)

    def faults(function, **options):
        report = check("negative", impl=f"{tmp_path / 'k.py'}:{function}", dtype="float32", **options)
        return {item.clause: item for item in report.results if item.verdict in FAULTS}

    (fault,) = faults("right").values()
    assert fault.clause == "conventions.operands-unchanged" and repro_fails(fault)
    assert "--allow reuses-dout" in fault.counterexample.expected["text"]
    assert "negative.grad" in faults("ignores_strides", allow="reuses-dout")


def test_promotion_is_checked_through_the_users_functions(run, opspec):
    Path("mixed.py").write_text("def add(x, y): return x + y\ndef maximum(x, y): return x.clip(y).astype(x.dtype)")
    options = ["check", "promotion.arrays", "--target", "numpy", "--dtype", "int8", "--json", "r.json", "--impl"]
    alone = opspec(*options, "mixed.py:add")
    assert alone.status == 0 and "no --impl is for that operator" in alone.out
    assert opspec(*options, "mixed.py").status == 1
    (fault,) = results(*FAULTS).values()
    assert fault.counterexample.call.startswith("maximum(") and "maximum" in fault.counterexample.repro
    assert repro_fails(fault)
