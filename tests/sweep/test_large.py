"""`--large`, on arrays that are only large for an index of 17 bits."""

import json
from pathlib import Path

import pytest

from spec_impl.check.elementwise import lengths
from spec_impl.sweep import large

PLANTED = Path(__file__).with_name("planted.py")


@pytest.fixture
def check(opspec, tmp_path, monkeypatch):
    monkeypatch.setattr(large, "LENGTH", 2**17 + 2**10)
    monkeypatch.setattr(lengths, "_repetitions", lambda *_: [])  # which are longer than that

    def run(*arguments, target="numpy"):
        done = opspec("check", *arguments, "--target", target, "--jobs", 1, "--large", "--json", tmp_path / "r.json")
        return done, json.loads((tmp_path / "r.json").read_text())

    return run


def test_the_narrowest_dtype_whose_results_vary(check):
    done, report = check("isinf", "--dtype", "int8,float8,float32", "--without", "out")
    assert done.status == 0
    assert [(item["dtype"], item["verdict"]) for item in report["large"]] == [("float8_e5m2", "pass")]


def test_an_index_that_wraps(check):
    done, report = check("sgn", "--dtype", "int8", "--impl", f"{PLANTED}:short_index")
    assert done.status == 1 and report["large"][0]["differing"]
    (found,) = [item for item in report["results"] if item["verdict"] == "fail"]
    assert found["clause"] == "conventions.layouts" and "at element 1310" in found["counterexample"]["where"]
    script = found["counterexample"]["repro"]
    with pytest.raises(AssertionError, match="results differ"):
        exec(script, {})
    exec(script.replace("impl(x)", "np.sign(x)"), {})


def test_too_little_memory(check, monkeypatch):
    monkeypatch.setattr(large, "available_memory", lambda: 2**20)
    done, report = check("sgn", "--dtype", "int8")
    assert done.status == 2 and "it needs" in done.err
    assert report["large"][0]["verdict"] == "not-run"


def test_running_out_of_memory_is_no_fault(check):
    done, report = check("sgn", "--dtype", "int8", "--impl", f"{PLANTED}:no_memory")
    assert done.status == 2 and "memory ran out" in report["large"][0]["reason"]


def test_a_large_call_that_passes_does_not_hide_one_that_ran_out_of_memory(check, tmp_path):
    (tmp_path / "two.py").write_text(f"{PLANTED.read_text()}\nsgn = no_memory\ndef negative(x): return -x\n")
    done, report = check("sgn", "negative", "--dtype", "int8", "--impl", tmp_path / "two.py")
    assert [item["verdict"] for item in report["large"]] == ["not-run", "pass"]
    assert done.status == 2 and "sgn was not checked on a large array: memory ran out" in done.err


def test_a_device_fault_is_not_taken_for_a_lack_of_memory(check):
    done, report = check("sgn", "--dtype", "int8", "--impl", f"{PLANTED}:faults_if_large")
    assert done.status == 1 and report["large"][0]["verdict"] == "crash"


def test_a_row_whose_offset_wraps(check):
    done, report = check("max", "--dtype", "int8", "--impl", f"{PLANTED}:rows_by_a_short_offset", "--quick")
    (found,) = [item for item in report["results"] if item["verdict"] == "fail"]
    assert done.status == 1 and found["clause"] == "conventions.layouts"
    with pytest.raises(AssertionError, match="results differ"):
        exec(found["counterexample"]["repro"], {})


@pytest.mark.parametrize("operator", ["relu", "mean"])
def test_a_gradient_whose_index_wraps(check, operator):
    impl = f"{PLANTED.with_name('planted_gradients.py')}:{operator}"
    selection = [operator, "conventions.layouts", "--dtype", "bfloat16", "--quick"]
    done, report = check(*selection, "--impl", impl, target="torch")
    assert done.status == 1
    assert [(item["output"], item["verdict"]) for item in report["large"]] == [("result", "pass"), ("grad_x", "fail")]


@pytest.mark.parametrize(("operator", "dtype"), [("take", "int32"), ("top_k", "float16")])
def test_a_batch_whose_offset_wraps(check, operator, dtype):
    impl = f"{PLANTED.with_name('planted_gradients.py')}:{operator}"
    done, report = check(
        operator, "--dtype", dtype, "--impl", impl, "--quick", "--without", "gradients", target="torch"
    )
    assert done.status == 1 and report["large"][0]["differing"]
    (found,) = [item for item in report["results"] if item["verdict"] == "fail"]
    with pytest.raises(AssertionError, match="results differ"):
        exec(found["counterexample"]["repro"], {})


def test_an_operator_whose_rows_depend_on_each_other_is_not_run(check):
    done, report = check("batch_norm", "--dtype", "float32", "--quick", "--without", "gradients", target="spec_impl")
    assert done.status == 2 and "no call with a batch axis" in report["large"][0]["reason"]
