"""Whatever a target does becomes a verdict that names the input, and the other results are kept."""

import subprocess
import sys
from pathlib import Path

import pytest
from checking import catalog, check_task, verdicts, with_effort

from spec_impl.check import plan
from spec_impl.results import FAULTS
from spec_impl.stages import run_check
from spec_impl.targets.options import make_target
from spec_impl.targets.patience import Patience
from spec_impl.targets.target import Target

UNRULY = Path(__file__).with_name("unruly.py")


def check(function, operator="sgn", dtype="int8", **limits):
    with Target(make_target("numpy", impl=f"{UNRULY}:{function}").adapter, **limits) as target, with_effort():
        results = check_task(target, operator, dtype)
    # These functions take no destination, and there is one device.
    unseen = ("conventions.out", "conventions.out-overlap", "conventions.in-place", "conventions.device")
    return {clause: item for clause, item in results.items() if clause not in unseen}


def only_fault(results):
    (clause,) = verdicts(results, *FAULTS)
    return results[clause]


def repro_status(result):
    return subprocess.run([sys.executable, "-c", result.counterexample.repro], capture_output=True).returncode


@pytest.fixture
def starts(tmp_path, monkeypatch):
    monkeypatch.setenv("STARTS", str(tmp_path / "starts"))
    return lambda: len((tmp_path / "starts").read_text().split())


@pytest.mark.parametrize(
    ("function", "limits", "verdict", "message"),
    [
        ("segfaults", {}, "crash", "signal 11"),
        ("aborts", {}, "crash", "signal 6"),
        ("exits", {}, "crash", "exited with status 0"),
        ("closes", {}, "crash", "the process"),
        ("orphans", {}, "crash", "signal 6"),
        ("hogs", {"memory": 200 << 20}, "crash", "more than 200 MiB"),
        ("hangs", {"timeout": 1.5}, "timeout", "no answer"),
        ("raises", {}, "error", "ValueError: no <object object>\nat unruly.py:"),
        ("poisons", {}, "crash", "illegal memory access"),
    ],
)
def test_one_input_in_a_batch_is_named(function, limits, verdict, message):
    results = check(function, **limits)
    fault = only_fault(results)
    assert (fault.clause, fault.verdict, fault.counterexample.call) == ("sgn.negative", verdict, "sgn(-77)")
    assert message in fault.counterexample.got["text"]
    assert verdicts(results, "pass") == results.keys() - {fault.clause}
    assert fault.checked > 1000


@pytest.mark.parametrize("function", ["floods", "forks", "reads"])
def test_noise_is_no_fault(function):
    assert {result.verdict for result in check(function).values()} == {"pass"}


@pytest.mark.parametrize(("function", "clause"), [("aborts_on_3", "positive"), ("aborts_if_negative", "negative")])
def test_a_crash_on_a_plain_input_keeps_the_other_clauses(function, clause, starts):
    results = check(function)
    assert only_fault(results).clause == f"sgn.{clause}"
    assert len(verdicts(results, "pass")) == len(results) - 1
    assert repro_status(only_fault(results))
    assert starts() <= 6


@pytest.mark.parametrize(
    ("function", "where"),
    [("raises_if_strided", "a view of 2 with strides"), ("raises_if_empty", "0"), ("aborts_if_long", "an array of 2")],
)
def test_a_layout_is_named(function, where, starts):
    results = check(function)
    fault = only_fault(results)
    assert fault.clause == "conventions.layouts"
    assert where in fault.counterexample.where + fault.counterexample.call
    assert results["sgn.negative"].verdict == "pass"
    assert starts() <= 10
    assert repro_status(fault)


@pytest.mark.parametrize(
    ("function", "message"),
    [("always_raises", "ValueError"), ("returns_none", "NoneType is not an array"), ("returns_list", "list is not")],
)
def test_a_function_that_never_works(function, message):
    results = check(function)
    fault = only_fault(results)
    assert fault.verdict == "error"
    assert message in fault.counterexample.got["text"]
    assert message in results["sgn.zero"].reason
    assert not verdicts(results, "pass")
    assert repro_status(fault)


@pytest.mark.parametrize("operator", ["sgn", "tensordot"])
def test_a_function_that_always_crashes_costs_two_starts(operator, starts):
    results = check("always_aborts", operator)
    assert verdicts(results, "crash") and not verdicts(results, "pass")
    assert starts() == 2


def test_values_of_the_wrong_dtype_are_not_judged():
    results = check("returns_float64")
    assert only_fault(results).clause == "conventions.dtype"
    assert results["sgn.positive"].verdict == "not-run"


def test_a_refusal_in_the_search_for_a_cause_does_not_cost_the_verdict():
    fault = check("declines_strides_unless_it_fails_first")["sgn.negative"]
    assert fault.verdict == "error" and "negative" in fault.counterexample.got["text"]


def test_a_function_may_decline_a_dtype():
    assert {(result.verdict, result.reason) for result in check("declines").values()} == {
        ("unsupported", "NotImplementedError: floats only")
    }


def test_a_target_that_cannot_start_again_keeps_its_results(tmp_path):
    (tmp_path / "once.py").write_text(
        "import os, numpy as np\n"
        "os.mkdir(__file__ + '.lock')\n"
        "def sgn(x): return os._exit(1) if x.dtype == 'int16' else np.sign(x)\n"
    )
    tasks = plan(catalog(), ["sgn.positive"], ["int8,int16,int32"])
    report = run_check(make_target("numpy", impl=f"{tmp_path}/once.py:sgn"), tasks)
    assert [result.verdict for result in report.results] == ["pass", "crash", "crash"]
    assert "did not start again" in report.results[2].counterexample.got["text"]


def test_only_calls_known_to_be_quick_are_cut_short_after_a_hang():
    patience = Patience(20)
    patience.answered(1000, 0.01)
    assert patience.seconds_for(1) == 20
    patience.has_hung = True
    assert [patience.seconds_for(size) for size in (1, 1000, 70_000)] == [2, 2, 20]
    patience.answered(70_000, 1.5)
    assert patience.seconds_for(70_000) == 15
    assert Patience(300, has_hung=True).seconds_for(1) == 30
    assert Patience(1, has_hung=True).seconds_for(1) == 1


def test_a_crash_that_does_not_repeat_is_blamed_on_the_call_that_gave_the_wrong_shape():
    results = check("overruns_its_result", "matmul")
    assert verdicts(results, *FAULTS) == {"conventions.shape", "matmul.shapes"}
    assert results["matmul.shapes"].verdict == "crash"
    assert "in a later call" in results["matmul.shapes"].counterexample.got["text"]
