"""The real build, and what must make it fail."""

import json
import shutil
from html.parser import HTMLParser
from urllib.parse import urldefrag, urljoin

import pytest
from building import ADDRESS, ROOT, build
from spec.example import RFC

from spec_impl.spec.catalog import Catalog, link


class Html(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.ids, self.links, self.loads = [], [], []
        self.text = path.read_text()
        self.feed(self.text)

    def handle_starttag(self, tag, attrs):
        found = dict(attrs)
        if "id" in found:
            self.ids.append(found["id"])
        if address := found.get("href") or found.get("src"):
            (self.links if tag == "a" else self.loads).append(address)


@pytest.fixture(scope="module")
def pages(site):
    return {
        f"{ADDRESS}/{path.relative_to(site)}".removesuffix("index.html"): Html(path)
        for path in site.rglob("index.html")
    }


def test_the_link_that_the_command_prints_leads_to_its_clause(pages, monkeypatch):
    monkeypatch.setenv("OPSPEC_SITE", ADDRESS)
    for clause in Catalog.load().clauses.values():
        address, anchor = urldefrag(link(clause))
        assert pages[address].ids.count(anchor) == 1
        assert f"#{clause.id}" in pages[address].links


def test_search_has_every_clause(site):
    entries = json.loads((site / "search/search_index.json").read_text())["docs"]
    assert set(Catalog.load().clauses) <= {urldefrag(entry["location"]).fragment for entry in entries}


def test_the_index_leads_to_every_operator(pages):
    assert {f"{name}/" for name in Catalog.load().operators} <= set(pages[f"{ADDRESS}/operators/"].links)


def test_the_index_leads_to_every_rfc(pages):
    table = pages[f"{ADDRESS}/specs/"].text.partition("<table>")[2].partition("</table>")[0]
    assert all(f'href="{rfc.page.path.stem}/"' in table for rfc in Catalog.load().rfcs)


def test_links_hold_under_a_sub_path(site, pages):
    """MkDocs does not check a notebook's."""
    for address, page in pages.items():
        for target, anchor in (urldefrag(urljoin(address, href)) for href in page.links if "://" not in href):
            target = target.partition("?")[0]  # the matrix takes its filters from a query
            assert target in pages or (site / target.removeprefix(f"{ADDRESS}/")).is_file(), address
            assert not anchor or anchor in pages[target].ids, address


def test_nothing_loads_from_outside(site, pages):
    for address, page in pages.items():
        for target in (urljoin(address, source) for source in page.loads):
            assert target.startswith(f"{ADDRESS}/"), address
            assert (site / target.removeprefix(ADDRESS).lstrip("/")).exists(), target
        assert "import(" not in page.text, address


def test_the_notebook_ran(pages):
    text = pages[f"{ADDRESS}/notebooks/catch-a-bug/"].text
    assert "100,000 results agree with NumPy" in text
    assert len(text) < 100_000


SMALL_SITE = {
    "small.yml": "INHERIT: mkdocs.yml\nnot_in_nav: '*'\nnav: [Look up an operator: [], RFCs: [], Conformance: []]\n",
    "docs/index.md": "# Home\n\n[A clause](../specs/0007-negative.md#negative.nan)\n",
    # What an operator's page links to.
    **{f"docs/{name}.md": "# A guide\n" for name in ("checking", "explain")},
    "docs/python.md": "# Exact numbers\n"
    + "".join(
        f"<!-- The site lists the {what} here. -->" for what in ("operators", "other functions", "adapter's methods")
    ),
    "specs/0001-conventions.md": "---\nnumber: 1\ntitle: A\nstatus: draft\n---\n# Dtypes and refusals\n",
    "docs/notebooks/one.py": "# %% [markdown]\n# # Quick to run\n",
    "specs/README.md": "# The RFCs\n\n<!-- The site lists the RFCs here. -->\n",
    "specs/0007-negative.md": RFC,
}


@pytest.mark.parametrize(
    ("name", "addition", "messages"),
    [
        ("docs/notebooks/one.py", "\n# %%\n1 / 0\n", ["ZeroDivisionError"]),
        (
            "docs/index.md",
            "\n[a](../specs/0007-negative.md#negative.absent)\n",
            ["does not contain an anchor '#negative.absent'", "Aborted with 1 warnings"],
        ),
        ("specs/0007-negative.md", "\n| Clause | Level |\n|---|---|\n", ["the table has no column `basis`"]),
    ],
    ids=["cell", "anchor", "clause"],
)
def test_a_fault_fails_the_build(tmp_path, name, addition, messages):
    done = build_small_site(tmp_path, SMALL_SITE | {name: SMALL_SITE[name] + addition})
    assert done.returncode != 0
    assert all(message in done.stdout + done.stderr for message in messages), done.stderr


def test_an_outside_rfc_is_previewed_with_its_cards_and_its_operator(tmp_path):
    settings = {"OPSPEC_RFCS": str(ROOT / "examples/rfcs/0001-logit.md")}
    done = build_small_site(tmp_path, SMALL_SITE, **settings)
    assert done.returncode == 0, done.stderr
    assert "logit.inside" in Html(tmp_path / "site/specs/0001-logit/index.html").ids
    assert "negative.nan" in Html(tmp_path / "site/specs/0007-negative/index.html").ids
    assert "../../specs/0001-logit/#logit.inside" in Html(tmp_path / "site/operators/logit/index.html").links


def build_small_site(root, files, **settings):
    """With the real configuration and code, and a few small pages."""
    for folder in ("docs/assets", "spec_impl", "tools"):
        shutil.copytree(ROOT / folder, root / folder)
    shutil.copy(ROOT / "mkdocs.yml", root)
    for path, text in files.items():
        (root / path).parent.mkdir(exist_ok=True)
        (root / path).write_text(text)
    return build(root, root / "site", "--config-file", "small.yml", **settings)
