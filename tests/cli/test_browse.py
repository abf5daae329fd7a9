import re
from pathlib import Path

import pytest

from spec_impl.spec.catalog import Catalog


def test_list(opspec, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    run = opspec("list")
    assert run.status == 0
    assert re.findall(r"(?m)^(\w+) +\d", run.out) == list(Catalog.load().operators)
    assert re.search(r"(?m)^sgn +2 +\d+ +\d+ +integer, float,.* +sign", run.out)


@pytest.mark.parametrize("name", ["floor_divide.zero-by-zero", "`FloorDiv.zero_by_zero`", "floor-divide.zero-by-zero"])
def test_show_a_clause(opspec, monkeypatch, name):
    monkeypatch.setenv("OPSPEC_SITE", "https://example.org/opspec/")
    title, statement, basis, address, link = opspec("show", name).out.splitlines()
    assert title == "floor_divide.zero-by-zero  MUST  float"
    assert statement == "  x and y are both ±0 → the result is NaN"
    assert basis == "  basis  Array API"
    assert address.startswith("         https://github.com/data-apis/")
    assert link == "  link   https://example.org/opspec/specs/0004-floor-divide/#floor_divide.zero-by-zero"


def test_show_defines_the_names_in_the_tables(opspec):
    clause, _, names = opspec("show", "hypot.range").out.partition("Names in the RFC's tables")
    assert "x or y is very large or very small" in clause and "moderate_sides" not in clause
    assert "moderate_sides: x and y are far from both overflow and underflow. The limits are" in names


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("mean", "mean(x, *, axis=None, keepdims=False) gives the mean of each row, Σx/n."),
        ("softmax", "softmax(x, *, axis) gives "),
        ("layer_norm", "layer_norm(x, weight=None, bias=None, *, eps=1e-05) gives "),
        ("astype", "astype(x, dtype) gives "),
    ],
)
def test_show_gives_the_signature_and_the_definition_under_the_title(opspec, name, start):
    title, introduction, gap, *_ = opspec("show", name).out.splitlines()
    assert title.startswith("RFC ") and introduction.startswith(start) and not gap


def test_without_a_site_the_link_is_the_clauses_line(opspec, monkeypatch):
    monkeypatch.delenv("OPSPEC_SITE", raising=False)
    path, line = opspec("show", "tensordot.bound").out.split("link")[-1].strip().rsplit(":", 1)
    assert "`tensordot.bound`" in Path(path).read_text(encoding="utf-8").split("\n")[int(line) - 1]


@pytest.mark.parametrize(("name", "subject"), [("MOD", "remainder"), ("Conventions", "conventions")])
def test_show_every_clause_of_a_subject(opspec, name, subject):
    shown = re.findall(r"(?m)^(\w+\.[\w-]+)  ", opspec("show", name).out)
    assert shown and shown == [clause.id for clause in Catalog.load().clauses_of(subject)]


@pytest.mark.parametrize(
    ("name", "hint"),
    [("sng", "`sgn`"), ("sgn.nam", "`sgn.nan`"), ("sng.nan", "`sgn.nan`"), ("[/red]", "choose from"), ("", "sgn")],
)
def test_an_unknown_name_gets_a_suggestion(opspec, name, hint):
    run = opspec("show", name)
    assert (run.status, run.out) == (2, "")
    assert f"`{name}`" in run.err and hint in run.err
