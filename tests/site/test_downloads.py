"""Each RFC's notebook is valid, runs, and stands alone."""

import doctest
import re

import nbformat
import pytest
from nbclient import NotebookClient

from spec_impl.authoring.doctests import doctest_blocks
from spec_impl.site.downloads import notebook
from spec_impl.spec.catalog import SPECS, Catalog
from spec_impl.spec.tables import read_rfc


def cells(rfc, kind, address=""):
    document = nbformat.reads(notebook(rfc, address), as_version=4)
    nbformat.validate(document)
    return [cell for cell in document.cells if cell.cell_type == kind]


def shown(cell):
    return "".join(output.get("text") or output.data["text/plain"] for output in cell.outputs)


@pytest.fixture(scope="module")
def sgn():
    return read_rfc(SPECS / "0002-sgn.md")


def test_every_notebook_runs_and_shows_a_result_wherever_its_page_does(tmp_path):
    # They share a kernel, since importing torch takes longer than any of them. None sees another's names.
    code = {rfc.number: (rfc, cells(rfc, "code")) for rfc in Catalog.load().rfcs}
    together = nbformat.v4.new_notebook()
    for _, own in code.values():
        together.cells += [nbformat.v4.new_code_cell("%reset -f"), *own]
    NotebookClient(together, timeout=120, resources={"metadata": {"path": tmp_path}}).execute()
    for rfc, own in code.values():
        sources = (block.source for block in doctest_blocks(rfc.page))
        examples = [example for source in sources for example in doctest.DocTestParser().get_examples(source)]
        assert sum(bool(shown(cell)) for cell in own) == sum(bool(example.want) for example in examples), rfc.title
    assert "NotImplementedError('sgn: not implemented for bool" in shown(code[2][1][-1])


def test_prose_carries_its_links_pictures_and_formulas(sgn):
    prose = cells(sgn, "markdown", "https://example.org/path")
    text = "\n".join(cell.source for cell in prose)
    assert text.startswith("# RFC 2: sgn")
    assert "[RFC 1](https://example.org/path/specs/0001-conventions/)" in text
    assert "(https://example.org/path/specs/0002-sgn/#sgn.nan)" in text
    assert "$$\n\\frac" in text
    assert ">>>" not in text
    assert "](attachment:sgn-error.svg)" in next(cell.source for cell in prose if "sgn-error.svg" in cell.attachments)


@pytest.mark.parametrize("address", ["", "https://example.org"])
def test_no_link_needs_the_repository(address):
    for rfc in Catalog.load().rfcs:
        text = re.sub("`[^`\n]*`", "code", "\n".join(cell.source for cell in cells(rfc, "markdown", address)))
        assert not re.findall(r"\]\((?!https:|attachment:).*?\)|\]\[[\w-]+\]", text), rfc.title
