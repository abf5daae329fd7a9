"""An operator's page, the index, and the measured errors."""

import re
from dataclasses import replace

import pytest
from building import ROOT
from recorded import EXAMPLE, measured, record, words

from spec_impl.results import BROKEN
from spec_impl.site.conformance.accuracy import of_operator, overview
from spec_impl.site.conformance.matrix import matrix_data
from spec_impl.site.conformance.plots import plots
from spec_impl.site.conformance.standings import Standings
from spec_impl.site.operators.index import families
from spec_impl.site.operators.names import MEANINGS, call_in, chinese_names, dotted_names
from spec_impl.site.operators.page import operator_page
from spec_impl.site.terms import defined_in, definition
from spec_impl.spec.catalog import Catalog
from spec_impl.spec.model import Kind


@pytest.fixture(scope="module")
def catalog():
    return Catalog.load()


def page_of(catalog, name, records=()):
    return operator_page(Standings(catalog, records), catalog.operators[name])


def test_every_operator_has_a_definition_a_family_and_a_chinese_name_of_its_own(catalog):
    operators = list(catalog.operators.values())
    assert [item.name for item in operators if not definition(item) and item.kind is not Kind.TOPIC] == []
    assert sorted(item.name for members in families(catalog).values() for item in members) == sorted(catalog.operators)
    names = [name for item in operators for name in chinese_names(item)]
    assert all(map(chinese_names, operators))
    assert len(names) == len(set(names))


def test_a_page_has_every_clause_of_its_operator_and_defines_every_term(catalog):
    for name, operator in catalog.operators.items():
        page = page_of(catalog, name)
        assert set(re.findall(r'/#(\w+\.[\w-]+)"', page)) == {clause.id for clause in catalog.clauses_of(name)}
        terms = {term for clause in operator.clauses for term in defined_in(clause, operator)}
        assert set(re.findall(r'#term-(\w+)"', page)) == set(re.findall(r'id="term-(\w+)"', page)) == terms


def test_an_outside_operator_is_a_family_of_its_own():
    catalog = Catalog.load([ROOT / "examples/rfcs/0001-logit.md"])
    assert [item.name for item in families(catalog)["logit"]] == ["logit"]
    assert "def logit" in words(page_of(catalog, "logit"))


@pytest.mark.parametrize(
    ("framework", "name", "call"),
    [
        ("tensorflow", "remainder", "tf.math.floormod(x, y)"),
        ("torch", "trunc_divide", 'torch.div(x, y, rounding_mode="trunc")'),
        ("torch", "softmax", "torch.softmax(x, dim=-1)"),
        ("paddle", "astype", "paddle.cast(x, paddle.float32)"),
    ],
)
def test_the_name_in_a_framework_is_the_call_that_is_checked(catalog, framework, name, call):
    assert call_in(framework, catalog.operators[name]) == call


def test_the_first_screen_names_no_function_that_was_never_called(catalog):
    nan, zero, other = (catalog.clauses[name] for name in ("silu.nan", "silu.zero", "sgn.nan"))
    records = [record(nan, "fail", build="torch-1"), record(zero, "pass", build="torch-1")]
    records += [record(nan, "unsupported", build="numpy-1"), record(other, "pass", build="jax-1")]
    rows = "PyTorch 1 torch.nn.functional.silu(x) fail breaks 1 of 2 clauses NumPy 1 unsupported JAX 1 not run"
    assert rows in words(page_of(catalog, "silu", records).partition("\n## ")[0])


def test_the_first_screen_names_the_function_of_a_dtype_that_worked(catalog):
    integer, gradient = (catalog.clauses[f"trunc_divide.{name}"] for name in ("integer", "grad"))
    records = [record(integer, "pass", "int32", "jax-1"), record(gradient, "unsupported", "float32", "jax-1")]
    assert "JAX 1 jax.lax.div(" in words(page_of(catalog, "trunc_divide", records))


def test_other_names_lead_to_operators_and_a_cast_names_none(catalog):
    assert {name for meant in MEANINGS.values() for name in meant} <= set(catalog.operators)
    assert [name for name, item in catalog.operators.items() if "tf.cast" in dotted_names(item)] == ["astype"]


def test_a_page_marks_every_clause_that_a_current_release_breaks(site, standings):
    for name in standings.catalog.operators:
        tables = re.findall(
            r'(?s)<table class="clause__rows rules.*?</table>', (site / f"operators/{name}/index.html").read_text()
        )
        marked = set(re.findall(r'data-result="([^/]+)/\w+/([^/]+)/', "".join(tables)))
        records = (item for build in standings.current.values() for item in standings.all_of(build, name))
        assert marked == {(str(item.run.build), item.clause) for item in records if item.verdict in BROKEN}, name


def test_one_framework_s_faults_do_not_crowd_out_another_s(catalog):
    clauses = [clause for clause in catalog.clauses_of("sgn") if clause.is_requirement]
    records = [record(clause, "crash", build="torch-1") for clause in clauses]
    records.append(record(clauses[0], "warn", build="jax-1", counterexample=replace(EXAMPLE, call="<b>")))
    section = words(page_of(catalog, "sgn", records).partition("## Worst known faults")[2])
    assert (section.count("crash PyTorch"), section.count("warn JAX")) == (5, 1)
    assert f"has all {len(records)}." in section
    assert "Repro <b>" in section


def test_an_error_says_how_it_was_measured_or_why_it_was_not(catalog):
    value = catalog.clauses["exp.value"]
    verdicts = {"torch": "pass", "numpy": "pass", "jax": "unsupported", "mlx": "not-run"}
    records = [record(value, verdict, "float32", f"{name}-1") for name, verdict in verdicts.items()]
    errors = [measured("exp", 0.561, exhaustive=True), measured("exp", 3, build="numpy-1", not_a_number=1)]
    standings = Standings(catalog, records, errors)
    row = "exp 0.57 ULP all inputs 3.00 ULP sampled, some NaN no clause is broken unsupported not run"
    assert row in words(overview(standings))
    assert "PyTorch 1 0.57 ULP all inputs exp(2.0)" in words(of_operator(standings, catalog.operators["exp"]))
    assert of_operator(standings, catalog.operators["isnan"]) == ""


def test_a_plot_puts_greater_inputs_to_the_right_and_greater_errors_higher():
    curve = [(-1e30, 0.5), (-1, 1), (-1e-30, 2), (1e-30, 4), (1, 8), (1e30, 1e9)]
    (picture,) = plots([replace(measured("exp", 1e9, curve=curve), call="")]).values()
    across, down = zip(*((float(x), float(y)) for x, y in re.findall(r"M(\d+) \d+V([\d.]+)", picture)), strict=True)
    assert len(across) == len(curve)
    assert (list(across), list(down)) == (sorted(set(across)), sorted(set(down), reverse=True))
    assert min(down) >= 0
    assert picture.count("plot__beyond") == 1


def test_an_operator_with_a_formula_shows_it_and_leads_to_its_clauses(catalog):
    records = [replace(record(catalog.clauses["conventions.formula"], "fail"), op="softmax")]
    assert "specs/0030-formulas/#conventions.formula" in matrix_data(Standings(catalog, records))
    page = page_of(catalog, "softmax", records)
    assert "def softmax_formula" in words(page) and "0030-formulas.md#clauses" in page
    assert "conventions.formula" in words(page.partition("## Worst known faults")[2])
    assert "0030-formulas" not in page_of(catalog, "sgn")


def test_a_symbol_is_defined_with_those_that_it_rests_on_and_a_word_is_not_one(catalog):
    assert re.findall(r'id="symbol-(.)"', page_of(catalog, "layer_norm")) == list("κγωAnuv")
    assert re.findall(r'id="symbol-(.)"', page_of(catalog, "sum")) == list("nuv")


def test_an_overflow_says_what_it_gives(catalog):
    assert "not fits ±∞, or NaN in a dtype that has no ∞" in words(page_of(catalog, "astype"))
    assert "not fits wrapped around" in words(page_of(catalog, "astype"))
    assert catalog.clauses["astype.overflow"].statements[0].endswith("gives ±∞, or NaN in a dtype that has no ∞")
    assert catalog.clauses["sinh.overflow"].statements[0].endswith("an overflow gives ±∞")
    assert "< −91, > 91 ±∞" in words(page_of(catalog, "sinh"))


def test_gelu_s_first_screen_has_both_forms(catalog):
    opening = page_of(catalog, "gelu").partition("\n## ")[0]
    assert "erf(x/√2)" in opening and "tanh(√(2/π)·(x + 0.044715·x³))" in opening


@pytest.mark.parametrize(
    ("clause", "verdict", "error", "grade", "shown"),
    [
        ("exp.accuracy", "warn", {"worst_ulp": 1.8e308}, "bad", "∞ ULP sampled breaks accuracy"),
        ("softmax.value", "fail", {"worst_share": 1e300}, "bad", "∞ × bound sampled breaks value"),
        ("logaddexp.value", "pass", {"worst_ulp": 1e7}, "permitted", "sampled within cancelled_sum"),
        ("rms_norm.value", "variant", {"worst_share": 351}, "permitted", "351.00 × bound sampled variant flush-"),
        ("exp.grad", "fail", {"worst_ulp": 99}, "none", "not judged by the present clauses"),
    ],
)
def test_a_large_error_is_red_only_beside_a_broken_clause(catalog, clause, verdict, error, grade, shown):
    own, variants = catalog.clauses[clause], ["flush-subnormals"] if verdict == "variant" else []
    records = [record(own, verdict, "float32", "torch-1", variants=variants)]
    table = overview(Standings(catalog, records, [measured(own.operator, **{"worst_ulp": 9} | error)]))
    assert shown in words(table)
    assert re.findall(r'<span class="figure figure--(\w+)', table) == [grade]
    assert "figure-legend" in table


def test_every_recorded_figure_that_is_red_names_a_clause(standings):
    table = overview(standings)
    red = re.findall(r"figure--bad\"><b>.*?</span>", table)
    assert red and all("breaks <button" in cell for cell in red)
    assert not re.search(r"e\+30\d", table)


def test_a_plot_marks_the_input_of_its_figure_even_if_the_curve_lacks_it():
    (picture,) = plots([measured("exp", 8, curve=[(-1, 1), (0.5, 8), (100, 2)])]).values()
    bars = sorted((int(x), y) for x, y in re.findall(r"M(\d+) \d+V([\d.]+)", picture))
    assert re.findall(r'cx="(\d+)" cy="([\d.]+)"', picture) == [(str(bars[2][0]), bars[1][1])]
    assert "The worst, at 2<" in picture
