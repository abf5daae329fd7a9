"""From records to cells and pages."""

import json
import re
from dataclasses import replace

import pytest
from recorded import EXAMPLE, catalog_of, record, words

from spec_impl.site.conformance.details import details
from spec_impl.site.conformance.framework import framework_page
from spec_impl.site.conformance.standings import Standings
from spec_impl.site.conformance.strip import strip
from spec_impl.site.sources import sources
from spec_impl.spec.catalog import Catalog


@pytest.fixture
def catalog(tmp_path):
    return catalog_of(tmp_path)


@pytest.fixture
def value(catalog):
    return catalog.clauses["negative.value"]


@pytest.fixture(scope="module")
def real():
    return Catalog.load()


@pytest.mark.parametrize(
    ("int8", "float16", "compiled", "shown"),
    [
        ("pass", "pass", "pass", "pass"),
        ("pass", "fail", "pass", "fail float16"),
        ("crash", "fail", "fail", "crash int8"),
        ("pass", "pass", "fail", "fail when compiled"),
        ("unsupported", "pass", "pass", "pass float16"),
    ],
)
def test_a_cell_has_the_worst_verdict_and_says_where(catalog, value, int8, float16, compiled, shown):
    records = [record(value, int8, "int8"), record(value, float16), record(value, compiled, mode="compiled")]
    assert words(strip(Standings(catalog, records), value)) == f"Paddle 3.0.0 {shown}"


def test_a_card_shows_the_latest_release(catalog, value):
    records = [record(value, "pass", build="paddle-3.10.0"), record(value, "fail", build="paddle-3.9.0")]
    assert words(strip(Standings(catalog, records), value)) == "Paddle 3.10.0 pass"


def test_a_result_for_an_older_text_is_out_of_date(catalog, value):
    standings = Standings(catalog, [replace(record(value, "fail"), fingerprint="older")])
    assert words(strip(standings, value)) == "Paddle 3.0.0 out of date"
    opened = words(details(standings, standings.builds[0], value, "negative"))
    assert "the verdict was fail" in opened
    assert "Copy script" not in opened + framework_page(standings, "paddle")


def test_what_never_ran_says_so(catalog, value):
    standings = Standings(catalog, [record(value, "pass"), replace(record(value, "fail"), clause="negative.gone")])
    assert words(strip(standings, catalog.clauses["negative.nan"])) == "Paddle 3.0.0 not run"
    rows = "CPU, eager pass float16 not run int8 CPU, compiled not run CUDA, eager not run CUDA, compiled not run"
    assert rows in words(details(standings, standings.builds[0], value, "negative"))


def test_a_variant_names_those_who_take_it(real):
    variant, excused = real.clauses["sgn.flush-subnormals"], real.clauses["sgn.positive"]
    records = [
        record(excused, "variant", build="jax-1", variants=["flush-subnormals"]),
        record(real.clauses["copysign.grad-y"], "variant", build="torch-1", variants=["flush-subnormals"]),
    ]
    assert words(strip(Standings(real, records), variant)) == "Taken by JAX 1 (float16)."


def test_faults_go_from_the_one_that_matters_most(real):
    in_order = [
        ("log_softmax.value", "fail", "everyday", 0.2),
        ("acosh.grad", "fail", "everyday", 1.0),
        ("floor_divide.floor", "fail", "everyday", 0.5),
        ("hypot.grad-origin", "warn", "everyday", 1.0),
        ("sqrt.rounding", "fail", "everyday", 1e-7),
        ("trunc_divide.integer-overflow", "crash", "everyday", None),
        ("sgn.nan", "fail", "edge", 1.0),
        ("gelu.accuracy", "warn", "everyday", 1e-3),
        ("sgn.complex-finite", "fail", "rare", 1.0),
    ]
    records = [
        record(real.clauses[name], verdict, counterexample=replace(EXAMPLE, call=name, reach=reach, error=error))
        for name, verdict, reach, error in reversed(in_order)
    ]
    page = framework_page(Standings(real, records), "paddle")
    assert re.findall(r'<li class="fault [^>]*id="(.*?)"', page) == [name for name, *_ in in_order]
    assert re.findall(r"## (\w+)", page) == ["Everyday", "Edge", "Rare"]


@pytest.mark.parametrize(
    ("off_by", "error", "worst"),
    [
        ("2 steps of float16 from the true result, about 3", 0.2, ["20%"]),
        ("2 steps of float16 from the true result, about 3", 1.0, ["100%"]),
        ("2 steps of float16 from the true result, about 3", 0.002, []),
        ("NaN, where the result is a number", 1.0, []),
    ],
)
def test_the_worst_error_stands_beside_an_example_that_only_just_fails(catalog, off_by, error, worst):
    clause = catalog.clauses["negative.value"]
    standings = Standings(
        catalog, [record(clause, "fail", counterexample=replace(EXAMPLE, off_by=off_by, error=error))]
    )
    for html in (framework_page(standings, "paddle"), details(standings, standings.builds[0], clause, "negative")):
        assert re.findall(r"seen (\d+%)", words(html)) == worst


def test_a_clause_shows_the_source_of_its_own_output(real):
    def shown(name):
        html = sources(real.clauses[name], real.operators[name.partition(".")[0]])
        return [re.findall(r"\bdef (\w+)", words(part)) for part in html.split("<h3>")[1:]]

    assert shown("sgn.nan")[0][0] == shown("sgn.nan")[1][0] == "sgn"
    assert "sgn_grad" not in shown("sgn.nan")[1]
    assert shown("sgn.grad-zero")[0][0].startswith("sgn_grad")
    assert "sgn_grad" in shown("sgn.grad-zero")[1]
    assert "small_quotient" in shown("floor_divide.large-quotient-rounding")[0]
    subjects = real.operators.keys() - {"promotion"}  # which has no kernel
    with_kernels = [name for name, clause in real.clauses.items() if clause.operator in subjects]
    assert [name for name in with_kernels if len(shown(name)) < 2] == []
    assert "promoted" in shown("promotion.arrays")[0]


def test_every_button_of_the_site_opens_something(site):
    text = "".join(page.read_text() for page in site.rglob("*.html"))
    targets = {tuple(key.split("#")) for key in re.findall(r'data-open="(.*?)"', text)}
    results = re.findall(r'data-result="([^/]+/[^/]+)/([^/"]+)', text)
    targets |= {(f"conformance/details/{subject}.json", clause) for subject, clause in results}
    files = {uri: json.loads((site / uri).read_text()) for uri in {uri for uri, _ in targets}}
    assert {uri.partition("/")[0] for uri in files} == {"specs", "conformance"}
    assert all(key in files[uri] for uri, key in targets)


def test_search_has_no_scripts_or_cells(site):
    entries = json.loads((site / "search/search_index.json").read_text())["docs"]
    own = [entry for entry in entries if entry["location"].startswith(("specs/", "conformance/"))]
    assert "conformance/paddle/" in {entry["location"] for entry in own}
    assert not [entry["location"] for entry in own if re.search("Copy (script|link)|got = |✓", entry["text"])]
