"""Two results differ only where both sides ran the same thing."""

import re
from dataclasses import replace

import pytest
from recorded import EXAMPLE, catalog_of, measured, record, words

from spec_impl.site.conformance.comparisons import modes, releases
from spec_impl.site.conformance.differences import origin
from spec_impl.site.conformance.standings import Standings
from spec_impl.spec.catalog import Catalog


@pytest.fixture
def catalog(tmp_path):
    return catalog_of(tmp_path)


@pytest.fixture
def value(catalog):
    return catalog.clauses["negative.value"]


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
    records = [record(value, verdict, build=f"paddle-{n}") for n, verdict in enumerate(verdicts.split(), 1)]
    standings = Standings(catalog, records)
    assert headings(releases(standings)) == changes
    assert history is None or origin(standings, records[-1]) == history


@pytest.mark.parametrize("other", [{"revision": 3}, {"seed": 1}, {"dtype": "int8"}, {"mode": "compiled"}])
def test_releases_that_ran_different_things_do_not_differ(catalog, value, other):
    records = [record(value, "pass", build="paddle-1"), record(value, "fail", build="paddle-2", **other)]
    standings = Standings(catalog, records)
    assert headings(releases(standings)) == []
    assert origin(standings, records[-1]) == ""


def test_a_pass_beside_a_call_that_hung_is_no_evidence(catalog, value):
    nan = catalog.clauses["negative.nan"]
    records = [record(value, "pass", build="paddle-1"), record(value, "fail", build="paddle-2")]
    records.append(record(nan, "timeout", build="paddle-1"))
    assert headings(releases(Standings(catalog, records))) == []
    records.append(record(nan, "timeout", build="paddle-2"))
    assert headings(releases(Standings(catalog, records))) == ["Broken between 1 and 2"]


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
    assert "Nothing is recorded in both modes." in words(modes(Standings(catalog, [record(value, "pass")])))
