import pytest
from recorded import words

from spec_impl.site.conformance.standings import Standings
from spec_impl.site.links import for_site
from spec_impl.site.rfcs import rfc_page
from spec_impl.spec.addresses import public_address
from spec_impl.spec.catalog import Catalog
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


def rendered(folder, text):
    (path := folder / "0099-minimum.md").write_text(text)
    return rfc_page(rfc := read_rfc(path), Standings(Catalog([rfc])))


@pytest.fixture
def page(tmp_path):
    return rendered(tmp_path, RFC)


@pytest.fixture
def cards(page):
    return [text.partition("</section>")[0] for text in page.split("<section")[1:]]


def test_front_matter_becomes_a_line_of_facts(page):
    assert page.lstrip().startswith("# RFC 99: minimum\n\nDraft · [`minimum`](../operators/minimum.md) · 3 clauses · ")


def test_only_clause_tables_are_replaced(page):
    assert "| Clause |" not in page
    assert page.index("{#minimum.edges}") < page.index("Between the tables.") < page.index("{#minimum.shape}")
    assert page.endswith("| Input | Result |\n|---|---|\n| 1, 2 | 1 |\n")


def test_a_card_has_only_the_columns_that_its_rows_use(cards):
    first, edges, _ = cards
    assert '<td data-label="Where"><span class="short">x &lt; y</span></td>' in first
    assert "Dtypes" not in first
    assert "Where" not in edges
    assert "Dtypes x y Result float NaN any NaN integer MIN any x" in words(edges)
    assert 'href="../../clauses/#inputs">MIN</a>' in edges


def test_a_card_explains_the_functions_that_it_names(tmp_path):
    page = rendered(tmp_path, RFC.replace("| x < y | x |", "| x < y | `half_dout` |"))
    assert '<p class="clause__words">x &lt; y → the result is half of ' in page
    assert 'href="../../operators/minimum/#term-half_dout" title="half of ' in page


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


@pytest.mark.parametrize(
    ("remote", "address"),
    [
        ("git@example.org:team/opspec.git", "https://example.org/team/opspec.git"),
        ("https://someone:secret@example.org:8443/opspec", "https://example.org:8443/opspec"),
        ("/home/someone/opspec", ""),
        ("", ""),
    ],
)
def test_the_clone_address_has_no_password_and_no_folder(remote, address):
    assert public_address(remote) == address
