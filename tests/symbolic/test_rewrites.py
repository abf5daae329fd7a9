"""The RFC's own block proves the table. These tests show that it reads what a reader sees."""

import sys

import pytest

from spec_impl.authoring.doctests import run_page
from spec_impl.spec.catalog import SPECS
from spec_impl.spec.markdown import SpecError, read_page
from spec_impl.symbolic.prover import prove
from spec_impl.symbolic.rewrites import read_rewrites

RFC = SPECS / "0004-floor-divide.md"
ROW = "| `(a // b) // c` | `a // (b * c)` | `c > 0` |"


def edited(folder, row):
    text = RFC.read_text(encoding="utf-8")
    assert ROW in text
    (path := folder / RFC.name).write_text(text.replace(ROW, row), encoding="utf-8")
    return path


@pytest.mark.parametrize("row", [ROW.replace("c > 0", "b > 0"), ROW.replace("b * c", "b + c"), ROW.replace(">", "≠")])
def test_a_wrong_row_is_refuted(tmp_path, row):
    (changed,) = set(read_rewrites(edited(tmp_path, row))) - set(read_rewrites(RFC))
    assert prove(changed.claim, changed.condition).verdict == "refuted"


@pytest.mark.parametrize("condition", ["", "c is positive", "~~`c > 0`~~", "`c > 0` | `b > 0`"])
def test_an_unreadable_row_is_an_error(tmp_path, condition):
    with pytest.raises(SpecError, match=rf"{RFC.name}:\d\d+: "):
        read_rewrites(edited(tmp_path, ROW.replace("`c > 0`", condition)))


def test_a_page_without_the_table_is_an_error():
    with pytest.raises(SpecError, match="no table"):
        read_rewrites(SPECS / "0002-sgn.md")


def test_without_z3_the_proofs_are_skipped_and_the_rest_runs(monkeypatch):
    monkeypatch.setitem(sys.modules, "z3", None)
    results = run_page(read_page(RFC))
    assert not any(result.mismatches or result.error for result in results)
    assert {result.skipped for result in results if "prove(" in result.block.source} == {
        "needs z3, which is not installed"
    }
