"""Two results differ only where both sides ran the same thing, and two releases only where a script shows it."""

import re
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from recorded import EXAMPLE, catalog_of, measured, record, words

from spec_impl.errors import UsageError
from spec_impl.results import BROKEN, Report, Result, write_records
from spec_impl.site.conformance.comparisons import modes, releases
from spec_impl.site.conformance.differences import origin
from spec_impl.site.conformance.reruns import Rerun, key_of, read_reruns
from spec_impl.site.conformance.standings import Standings
from spec_impl.spec.catalog import Catalog
from tools.record_results import rerun_differences, run_scripts


@pytest.fixture
def catalog(tmp_path):
    return catalog_of(tmp_path)


@pytest.fixture
def value(catalog):
    return catalog.clauses["negative.value"]


def rerun(catalog, records, outcomes):
    """With what the script did on each record's release."""
    keys = (key_of(item.run.build, EXAMPLE) for item in records)
    reruns = {key: Rerun(outcome, "said") for key, outcome in zip(keys, outcomes, strict=True) if outcome != "-"}
    return Standings(catalog, records, reruns=reruns)


def line_of(clause, verdicts, **fields):
    return [record(clause, verdict, build=f"paddle-{n}", **fields) for n, verdict in enumerate(verdicts.split(), 1)]


def headings(markdown):
    return re.findall(r"#### (.*)", markdown)


@pytest.mark.parametrize(
    ("verdicts", "changes", "history"),
    [
        ("fail pass pass", ["Fixed between 1 and 2"], None),
        ("crash fail variant", ["Fixed between 2 and 3"], None),
        ("fail unsupported pass", ["Fixed between 1 and 3"], None),
        ("fail fail unsupported", [], None),
        ("fail pass fail", ["Broken between 2 and 3", "Fixed between 1 and 2"], "It broke between 2 and 3."),
        ("pass fail fail", ["Broken between 1 and 2"], "It broke between 1 and 2."),
        ("unsupported fail fail", [], "It was already broken in 2."),
        ("not-run unsupported fail", [], ""),
    ],
)
def test_a_change_lies_between_two_releases(catalog, value, verdicts, changes, history):
    records = line_of(value, verdicts)
    standings = rerun(catalog, records, ["fails" if item.verdict in BROKEN else "passes" for item in records])
    assert headings(releases(standings)) == changes
    assert history is None or origin(standings, records[-1]) == history


@pytest.mark.parametrize("other", [{"dtype": "int8"}, {"mode": "compiled"}])
def test_releases_that_ran_different_things_do_not_differ(catalog, value, other):
    records = [record(value, "pass", build="paddle-1"), record(value, "fail", build="paddle-2", **other)]
    standings = rerun(catalog, records, ["passes", "fails"])
    assert headings(releases(standings)) == []
    assert origin(standings, records[-1]) == ""


@pytest.mark.parametrize(
    ("verdicts", "outcomes", "said"),
    [
        ("pass fail", "- -", "pass The script was not run."),
        ("pass fail", "passes -", "fail The script was not run."),
        ("fail pass", "fails -", "pass The script was not run."),
        ("pass fail", "raises fails", "pass The script raises an exception."),
        ("pass crash", "declines crashes", "pass The script raises an exception that the clause permits."),
        ("fail pass", "passes passes", "fail The script passes."),
        ("variant fail", "fails fails", "variant The script fails."),
    ],
)
def test_a_difference_that_its_script_does_not_show_is_not_confirmed(catalog, value, verdicts, outcomes, said):
    records = line_of(value, verdicts)
    standings = rerun(catalog, records, outcomes.split())
    assert headings(page := releases(standings)) == ["Not confirmed between 1 and 2"]
    assert said in words(page)
    assert [origin(standings, item) for item in records if item.verdict in BROKEN] == [""]


def test_an_exception_works_where_it_is_the_only_right_answer(catalog, value):
    records = line_of(value, "fail pass", counterexample=replace(EXAMPLE, expected={"text": "an exception"}))
    assert headings(releases(rerun(catalog, records, ["fails", "declines"]))) == ["Fixed between 1 and 2"]


@pytest.mark.parametrize(("outcome", "verdict"), [("crashes", "crash"), ("hangs", "timeout"), ("fails", "fail")])
def test_a_script_that_breaks_overturns_a_pass(catalog, value, outcome, verdict):
    standings = rerun(catalog, line_of(value, "fail pass pass"), ["fails", outcome, "passes"])
    (second,) = standings.of(standings.builds[1], value)
    assert (second.verdict, second.counterexample.got) == (verdict, {"text": "said"})
    assert headings(releases(standings)) == ["Fixed between 2 and 3"]


def test_a_script_confirms_a_fix_beside_a_new_crash_and_other_inputs(catalog, value):
    records = [record(value, "fail", build="paddle-1"), record(value, "pass", build="paddle-2", revision=3)]
    records.append(record(catalog.clauses["negative.nan"], "crash", build="paddle-2", revision=3))
    assert headings(releases(rerun(catalog, records, ["fails", "passes", "-"]))) == ["Fixed between 1 and 2"]


def test_the_runner_tells_a_refusal_and_a_fatal_error_from_a_pass():
    accepting = "try:\n    raise {}\nexcept Exception:\n    raise SystemExit(0)"
    scripts = {
        "import json; json.touched = True": "passes",
        "import json; assert not hasattr(json, 'touched')": "passes",
        "assert 1 == 2": "fails",
        "exec('assert False')": "raises",
        "raise TypeError('no scalars')": "raises",
        accepting.format("TypeError"): "declines",
        accepting.format("SystemError('(Fatal) Null')"): "crashes",
        "import atexit, os; atexit.register(os.kill, os.getpid(), 9)": "crashes",
        "import os; os._exit(0)": "crashes",
        "import signal; signal.raise_signal(signal.SIGALRM)": "hangs",
    }
    reruns = run_scripts(Path(sys.executable), "json", list(scripts))
    assert [item.outcome for item in reruns] == list(scripts.values())


def test_the_recorder_follows_a_script_until_a_release_is_missing(catalog, tmp_path, capsys):
    for release, verdict in enumerate(["fail", "pass", "pass", "pass"], 1):
        example = replace(EXAMPLE, repro="import os; assert os.environ['RELEASE'] > '2'") if verdict == "fail" else None
        results = [Result("negative.value", "negative", "float16", verdict, counterexample=example)]
        target = {"name": "json", "version": str(release), "device": "cpu", "mode": "eager"}
        write_records(tmp_path / "results", Report(target, results), catalog)

    def install(release):
        (python := tmp_path / f"json-{release}/bin/python").parent.mkdir(parents=True)
        python.write_text(f'#!/bin/sh\nRELEASE={release} exec "{sys.executable}" "$@"')
        python.chmod(0o755)

    def recorded():
        rerun_differences(catalog, tmp_path / "results", tmp_path)
        return headings(releases(Standings.read(catalog, tmp_path / "results")))

    install(1), install(2)
    assert recorded() == ["Not confirmed between 2 and 3"]
    assert "json-3 is not installed" in capsys.readouterr().out
    install(3)
    assert recorded() == ["Fixed between 2 and 3"]
    assert capsys.readouterr().out == "json-3: ran 1 script of its differences\n"


@pytest.mark.parametrize("text", ["[", "[1]", '[["a", "b"]]', '[["a", "b", "sleeps", ""]]'])
def test_damaged_reruns_are_named(tmp_path, text):
    (tmp_path / "reruns.json").write_text(text)
    with pytest.raises(UsageError, match=r"reruns\.json is not a list"):
        read_reruns(tmp_path)


@pytest.mark.parametrize(
    ("eager", "compiled", "needs", "found"),
    [
        ("pass", "fail", [], ["Broken only when compiled"]),
        ("fail", "pass", [], ["Broken only in eager mode"]),
        ("fail", "pass", ["this shape"], []),
        ("crash", "pass", [], []),
        ("fail", "warn", [], []),
        ("unsupported", "fail", [], []),
    ],
)
def test_modes_differ_in_a_dtype_that_both_ran(catalog, value, eager, compiled, needs, found):
    records = [record(value, eager, counterexample=replace(EXAMPLE, needs=needs)), record(value, "fail", "int8")]
    page = modes(Standings(catalog, [*records, record(value, compiled, mode="compiled")]))
    assert headings(page) == found
    assert "int8" not in page


def test_a_fault_that_a_sweep_may_have_found_is_not_cleared_by_a_sample():
    catalog = Catalog.load(about=["exp"])
    value = catalog.clauses["exp.value"]
    records = [record(value, "fail", "float32", "torch-1"), record(value, "pass", "float32", "torch-1", "compiled")]
    assert headings(modes(Standings(catalog, records, [measured("exp", 99)])))
    assert not headings(modes(Standings(catalog, records, [measured("exp", 99, exhaustive=True)])))


def test_an_exception_in_eager_mode_does_not_hide_a_fault_when_compiled(catalog, value):
    records = [record(value, "pass"), record(value, "fail", mode="compiled")]
    records.append(record(catalog.clauses["negative.nan"], "error"))
    assert headings(modes(Standings(catalog, records))) == ["Broken only when compiled"]


def test_a_mode_that_never_ran_says_so(catalog, value):
    assert not modes(Standings(catalog, [record(value, "pass")]))
    apart = [record(value, "pass"), record(value, "fail", mode="compiled", revision=1)]
    assert "not recorded on the same inputs" in words(modes(Standings(catalog, apart)))
