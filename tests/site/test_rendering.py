import pytest

from spec_impl.site.links import for_site
from spec_impl.site.rfcs import rfc_page
from spec_impl.spec.tables import read_rfc

RFC = """\
---
number: 99
title: minimum
status: draft
reference: spec_impl.reference.extremes
operators:
  minimum: {operands: [x, y], dtypes: [integer, float]}
---

# RFC 99: minimum

| Clause | Level | Dtypes | x | y | Where | Result | Basis |
|---|---|---|---|---|---|---|---|
| `minimum.first` | MUST | integer, float | any | any | x < y | x | [Order](#order) |
| `minimum.edges` | SHOULD | float | NaN | any | | NaN | IEEE \\| 754 |
| | | integer | MIN | any | | x | |

Between the tables.

| Clause | Level | Rule | Check | Basis |
|---|---|---|---|---|
| `minimum.shape` | MUST | It [broadcasts](#order). | `result_shape` | Custom |

| Input | Result |
|---|---|
| 1, 2 | 1 |
"""


@pytest.fixture
def page(tmp_path):
    (path := tmp_path / "0099-minimum.md").write_text(RFC)
    return rfc_page(read_rfc(path))


@pytest.fixture
def cards(page):
    return [text.partition("</section>")[0] for text in page.split("<section")[1:]]


def test_front_matter_becomes_a_line_of_facts(page):
    assert page.lstrip().startswith("# RFC 99: minimum\n\nDraft · `minimum(x, y)` · 3 clauses · ")


def test_only_clause_tables_are_replaced(page):
    assert "| Clause |" not in page
    assert page.index("{#minimum.edges}") < page.index("Between the tables.") < page.index("{#minimum.shape}")
    assert page.endswith("| Input | Result |\n|---|---|\n| 1, 2 | 1 |\n")


def test_a_card_has_only_the_columns_that_its_rows_use(cards):
    first, edges, _ = cards
    assert '<td data-label="Where">x &lt; y</td>' in first
    assert "Dtypes" not in first
    assert "Where" not in edges
    assert '<td data-label="Dtypes">integer</td> <td data-label="x">MIN</td>' in edges


def test_a_card_explains_the_functions_that_it_names(tmp_path):
    (path := tmp_path / "0099-minimum.md").write_text(RFC.replace("| x < y | x |", "| x < y | `half_dout` |"))
    assert '<p class="clause__words">x &lt; y → the result is half of ' in rfc_page(read_rfc(path))


def test_prose_keeps_its_markdown(cards):
    assert "Basis: [Order](#order)\n" in cards[0]
    assert "Basis: IEEE \\| 754\n" in cards[1]
    assert "It [broadcasts](#order)." in cards[2]


def test_a_prose_clause_shows_its_check(cards):
    assert "@Monitor\ndef result_shape(" in cards[2]


@pytest.mark.parametrize(
    ("uri", "written", "published"),
    [
        ("clauses.md", "[a](../specs/0002-sgn.md#sgn.nan)", "[a](specs/0002-sgn.md#sgn.nan)"),
        ("specs/0002-sgn.md", "[a]: ../docs/clauses.md#inputs", "[a]: ../clauses.md#inputs"),
        (
            "guides/one.md",
            "[a](../../specs/README.md) [b](../kernels.md)",
            "[a](../specs/README.md) [b](../kernels.md)",
        ),
        ("clauses.md", "```text\n[a](../specs/README.md)\n```", "```text\n[a](../specs/README.md)\n```"),
    ],
)
def test_links_move_with_their_pages(uri, written, published):
    assert for_site(written, uri) == published
