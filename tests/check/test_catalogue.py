"""The checker catches every wrong entry of the catalogue and passes every right one."""

import ast

import pytest
from catalogue import entries
from catalogue.compilers import SHORTCUTS
from catalogue.running import BY_FORMULA, failure, passes_with_spec_impl, results_of
from checking import catalog, repro_fails, sharing_pools, verdicts

from spec_impl.results import FAULTS
from spec_impl.spec.model import BY_ARRAY, SHARED, Kind

WRONG = [entry for entry in entries() if entry.breaks]
RIGHT = [entry for entry in entries() if not entry.breaks]
CLAUSES = [clause for name in [SHARED, *catalog().operators] for clause in catalog().clauses_of(name)]
# Another fault may break these in passing: it can move an accepted result in one layout, or a term of a sum.
INCIDENTAL = {"conventions.same-in-every-layout", "conventions.grad-broadcast"}


def by_cost(chosen):
    """`make test` has time for the elementwise entries in float32."""
    quick = {name for name, operator in catalog().operators.items() if operator.kind is Kind.ELEMENTWISE}
    return [
        entry if entry.operator in quick and entry.dtype == "float32" else pytest.param(entry, marks=pytest.mark.long)
        for entry in chosen
    ]


def may_break_too(entry):
    """An array operator's values, sizes and layouts are drawn together, so a fault can break many clauses on values.

    Those must be about the same output, and their scripts must show the fault too.
    """
    if entry.is_ordinary:
        return set()
    if entry.operator not in catalog().operators or catalog().operator(entry.operator).kind not in BY_ARRAY:
        return BY_FORMULA - entry.breaks
    on_gradients = {".grad" in name for name in entry.breaks} | {entry.gradients}
    clauses = [
        *catalog().clauses_of(entry.operator),
        *map(catalog().clause, ["conventions.axes", "conventions.grad-axes"]),
    ]
    on_values = {clause.id for clause in clauses if clause.is_about_gradient in on_gradients}
    return (on_values | BY_FORMULA) - entry.breaks


@pytest.fixture(autouse=True)
def shared_pools():
    with sharing_pools():
        yield


@pytest.mark.parametrize("entry", by_cost(WRONG), ids=str)
def test_a_wrong_entry_breaks_its_clauses_and_the_scripts_show_it(entry):
    results = results_of(entry)
    broken = verdicts(results, "warn", *FAULTS) - (INCIDENTAL - entry.breaks)
    own = broken - may_break_too(entry)
    assert set() < own <= entry.breaks if entry.some else own == entry.breaks
    for result in (results[clause] for clause in broken):
        assert not (entry.allow and "--allow" in result.counterexample.fits)
        assert result.reach
        ast.parse(result.counterexample.repro, feature_version=(3, 9))
        assert repro_fails(result) or not entry.repeats, result.counterexample.repro
        assert passes_with_spec_impl(result), result.counterexample.repro


@pytest.mark.parametrize("entry", by_cost(RIGHT), ids=str)
def test_a_right_entry_passes_with_its_variants(entry):
    results = results_of(entry)
    assert not verdicts(results, "warn", "not-run", *FAULTS)
    assert verdicts(results, "pass")
    assert {name for result in results.values() for name in result.variants} == entry.variants


def test_every_requirement_catches_an_entry():
    caught = {clause for entry in WRONG if not entry.some for clause in entry.breaks}
    caught.add("conventions.device")  # by the back end in tests/targets, since an entry runs on the CPU
    caught.add("conventions.torch-unchanged")  # in tests/compare, since only `compare` has it
    caught |= {clause for *_, clause in SHORTCUTS.values()}
    assert {clause.id for clause in CLAUSES if clause.is_requirement} == caught


def test_every_variant_is_taken_by_an_entry():
    taken = {(operator, name) for entry in RIGHT for operator in (entry.operator, SHARED) for name in entry.variants}
    assert {(clause.operator, clause.variant) for clause in CLAUSES if clause.level == "variant"} <= taken


def test_a_variant_that_fits_a_few_results_by_chance_is_not_named():
    assert failure("multiplies_first", "copysign.grad-x", "float32").variants == []
    for dtype in ("float16", "bfloat16"):
        for clause in ("floor_divide.floor", "floor_divide.large-quotient-rounding"):
            assert failure("body_rounds_every_step", clause, dtype).variants == []


def test_a_fault_that_looks_like_flushing_is_not_named_as_it():
    assert failure("nan_where_the_quotient_overflows", "fmod.value").variants == []
    assert failure("body_overflows_the_quotient", "remainder.zero").variants == []


def test_flushing_is_named_beside_a_fault_that_looks_like_it():
    (entry,) = [entry for entry in WRONG if entry.function.name == "flushes_and_overflows"]
    assert {name for result in results_of(entry).values() for name in result.variants} == {"flush-subnormals"}


def test_a_variant_is_named_beside_a_fault_of_another_kind():
    assert failure("scalar_becomes_a_reciprocal", "floor_divide.floor").variants == ["rounded-quotient"]
