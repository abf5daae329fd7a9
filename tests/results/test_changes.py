from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from spec_impl.report.junit import to_junit
from spec_impl.results import ChangeKind, LargeCall, Report, Result, compare, read_report


def result(verdict, failed=0, checked=100, clause="sgn.nan", dtype="float32", **fields):
    return Result(clause, "sgn", dtype, verdict, checked, failed, **fields)


def report(*results, seed=0):
    return Report({"name": "torch"}, list(filter(None, results)), seed)


def kinds(old, new):
    return [change.kind for change in compare(old, new).changes]


@pytest.mark.parametrize(
    ("old", "new", "kind", "fails"),
    [
        (result("pass"), result("pass"), None, False),
        (result("fail", 5), result("fail", 5), None, False),
        *[
            (result("pass"), result(fault, 1), ChangeKind.BROKEN, True)
            for fault in ("fail", "error", "timeout", "crash")
        ],
        (None, result("fail", 1), ChangeKind.BROKEN, True),
        (result("unsupported"), result("fail", 1), ChangeKind.BROKEN, True),
        (result("fail", 5), result("fail", 6), ChangeKind.WORSE, True),
        (result("fail", 5), result("crash", 1), ChangeKind.WORSE, True),
        (result("crash", 1), result("crash", 2, checked=7), ChangeKind.WORSE, True),
        (result("fail", 5), result("fail", 6, checked=200), None, False),
        (result("fail", 5), result("fail", 4), ChangeKind.BETTER, False),
        (result("crash", 1), result("fail", 4), ChangeKind.BETTER, False),
        (result("fail", 5), result("pass"), ChangeKind.FIXED, True),
        (result("fail", 5), result("variant"), ChangeKind.FIXED, True),
        (result("pass"), result("unsupported"), ChangeKind.DROPPED, True),
        (result("fail", 5), result("unsupported"), ChangeKind.DROPPED, True),
        (result("pass"), result("not-run"), ChangeKind.DROPPED, True),
        (result("unsupported"), result("pass"), ChangeKind.BETTER, False),
        (result("pass"), result("warn", 1), ChangeKind.NOTED, False),
        (result("warn", 1), result("warn", 2), ChangeKind.NOTED, False),
        (result("warn", 1), result("pass"), ChangeKind.BETTER, False),
        (result("pass"), result("variant", variants=["a"]), ChangeKind.NOTED, False),
        (result("variant", variants=["a"]), result("variant", variants=["b"]), ChangeKind.NOTED, False),
        (None, result("pass"), None, False),
    ],
)
def test_baseline_rules(old, new, kind, fails):
    comparison = compare(report(old), report(new))
    assert kinds(report(old), report(new)) == ([kind] if kind else [])
    assert comparison.fails_baseline == fails
    assert comparison.has_regression == (fails and kind is not ChangeKind.FIXED)
    suites = ElementTree.fromstring(to_junit(report(new), comparison))
    assert (suites.get("failures"), suites.get("errors")) == (str(int(fails)), "0")


@pytest.mark.parametrize("new", [report(result("fail", 9), seed=1), report(result("fail", 9, checked=200))])
def test_failures_from_other_inputs_are_not_compared_and_a_note_says_so(new):
    comparison = compare(report(result("fail", 5)), new)
    assert not comparison.changes
    assert "Write a new baseline" in comparison.warning


def test_more_wrong_results_in_a_large_call_are_a_loss():
    def large(differing):
        calls = [LargeCall("sgn", "float32", 2**31, "fail", differing)]
        return replace(report(result("fail", 1, clause="conventions.layouts")), large=calls)

    assert kinds(large(5), large(2**30)) == [ChangeKind.WORSE]
    assert not kinds(large(5), large(5))


def test_a_fault_under_an_amended_clause_is_uncertain():
    old, new = (
        report(result("pass", fingerprint="a")),
        report(result("fail", 100, fingerprint="b", basic=[("", "fail")])),
    )
    assert kinds(old, new) == [ChangeKind.UNCERTAIN]
    assert "clauses have changed" in compare(old, new).warning


def test_only_what_was_selected_is_compared():
    old = report(result("pass"), result("fail", 1, dtype="float64"), result("fail", 1, clause="sgn.zero"))
    assert not kinds(old, report(result("pass")))


def test_a_crash_on_open_inputs_is_gone_only_if_the_whole_operator_was_checked():
    passes = [result("pass"), result("pass", clause="sgn.zero")]
    old, new = report(*passes, result("crash", 1, clause="sgn.grad-open", level="open")), report(*passes)
    assert kinds(old, new) == [ChangeKind.FIXED]
    assert ElementTree.fromstring(to_junit(new, compare(old, new))).get("failures") == "1"
    assert not kinds(old, report(passes[0]))


def test_an_operator_that_is_newer_than_the_baseline_is_noted_and_not_compared():
    old = read_report(Path(__file__).with_name("format-1.json"))
    added, left_out = (Result(f"{op}.nan", op, "float32", "fail", 1, 1) for op in ("maximum", "isfinite"))
    comparison = compare(old, replace(old, results=[*old.results, added]))
    assert not comparison.fails_baseline
    assert comparison.notes == ["operators that are newer than the old report are not compared: 1, 1 with faults"]
    assert kinds(old, replace(old, results=[*old.results, left_out])) == [ChangeKind.BROKEN]
    assert kinds(old, replace(old, results=[added])) == [ChangeKind.BROKEN]


@pytest.mark.parametrize("own", [result("pass"), None])
def test_a_shared_clause_that_is_newer_than_the_baseline_does_not_fail_it(own):
    shared = result("pass", clause="conventions.dtype")
    old = replace(report(own, shared), revision=1)
    comparison = compare(old, report(own, shared, result("fail", 1, clause="conventions.formula")))
    assert not comparison.fails_baseline and "1 broken there" in comparison.notes[-1]
