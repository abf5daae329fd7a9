"""After a narrowed update, what was checked again compares as with that run, and the rest as before."""

from dataclasses import replace

import pytest

from spec_impl.results import ChangeKind, LargeCall, Report, Result, Sweep, compare, read_report, to_json, updated


def result(op, failed=0, dtype="float32", slug="nan", **fields):
    return Result(f"{op}.{slug}", op, dtype, "fail" if failed else "pass", 100, failed, **fields)


def whole(op, dtype="float32"):
    return [result(op, dtype=dtype), Result("conventions.dtype", op, dtype, "pass", 1)]


def report(*results, **fields):
    return Report({"name": "torch"}, list(results), **{"specified": ["sgn", "abs"]} | fields)


def changed(old, new):
    return {(item.op, item.dtype): change.kind for change in compare(old, new).changes for item in change.new}


@pytest.fixture
def update(tmp_path):
    """By way of the file."""

    def write(old, new, *also_selected):
        selected = {item.key for item in (*new.results, *also_selected)}
        (path := tmp_path / "b.json").write_text(to_json(updated(old, new, selected)))
        return read_report(path)

    return write


@pytest.mark.parametrize("other", [{"seed": 1}, {"revision": 99}, {"dtypes": ["float32"]}])
def test_each_count_is_compared_only_with_one_from_the_same_inputs(update, other):
    merged = update(report(result("sgn", 5), result("abs", 5)), report(result("sgn", 7), **other))
    later = result("sgn", 9), result("abs", 9)
    assert changed(merged, report(*later)) == {("abs", "float32"): ChangeKind.WORSE}
    assert changed(merged, report(*later, **other)) == {("sgn", "float32"): ChangeKind.WORSE}
    assert changed(report(*later), merged) == {("abs", "float32"): ChangeKind.BETTER}
    assert not compare(merged, report(result("sgn", 7), **other)).notes


def test_updates_add_up_until_one_run_covers_everything(update):
    merged = update(report(result("sgn", 5), result("abs", 5)), report(result("sgn", 7), seed=1))
    merged = update(merged, report(result("abs", 7), seed=2))
    assert [(item.origin.seed, len(item.results)) for item in merged.updates] == [(2, 1), (1, 1)]
    everything = report(result("sgn"), result("abs"), seed=3)
    assert update(merged, everything) == everything


def test_a_newer_dtype_stays_excused_where_it_was_not_checked(update):
    merged = update(report(*whole("sgn"), *whole("abs"), dtypes=["float32"]), report(*whole("sgn", "uint16")))
    later = report(result("sgn", 1, "uint16"), result("abs", 1, "uint16"))
    assert changed(merged, later) == {("sgn", "uint16"): ChangeKind.BROKEN}


def test_a_newer_operator_stays_excused_where_it_was_not_checked(update):
    merged = update(report(*whole("sgn")), report(*whole("exp"), specified=["sgn", "abs", "exp", "log"]))
    later = report(result("sgn"), result("exp", 1), result("exp", 1, "float16"), result("log", 1))
    assert changed(merged, later) == {("exp", "float32"): ChangeKind.BROKEN}
    crash = replace(result("exp", slug="open", level="open"), verdict="crash")
    assert changed(merged, report(result("sgn"), crash)) == {("exp", "float32"): ChangeKind.BROKEN}


def test_a_crash_on_open_inputs_goes_only_if_it_was_selected(update):
    crash = replace(result("sgn", slug="open", level="open"), verdict="crash")
    old, new = report(result("sgn"), result("abs"), crash), report(result("sgn"))
    assert crash in update(old, new).results
    assert crash not in update(old, new, crash).results


@pytest.mark.parametrize(
    ("field", "ran", "skipped"),
    [
        ("sweeps", Sweep("sgn", "float32", 2**32), Sweep("sgn", "float32", reason="unsupported")),
        ("large", LargeCall("sgn", "float32", 2**31, "fail"), LargeCall("sgn", "float32", reason="it needs 8 GiB")),
    ],
)
def test_what_a_longer_check_found_stays_until_that_is_repeated(update, field, ran, skipped):
    other = replace(ran, op="abs")
    old = report(result("sgn", 1), result("abs"), **{field: [ran, other]})
    assert update(old, report(result("sgn"))) == old
    assert update(old, report(result("sgn"), **{field: [skipped]})) == old
    crash = replace(result("sgn"), verdict="crash")
    assert update(old, report(crash)).results == [crash, result("abs")]
    repeated = update(old, report(result("sgn"), **{field: [ran]}))
    assert (repeated.has_faults, getattr(repeated, field)) == (False, [ran, other])
