"""The project's own pages: each `pycon` block is a test, and so is the rest of each page.

`pytest tests/test_pages.py -k 0002-sgn` runs one page.
"""

from functools import cache

import pytest

from spec_impl.authoring.doctests import doctest_blocks, run_page
from spec_impl.authoring.pages import PageResult, check_text, project_pages, readable_rfcs
from spec_impl.errors import UsageError
from spec_impl.report.pages import problems
from spec_impl.spec.catalog import SPECS, rfc_paths
from spec_impl.spec.markdown import read_page


def name(path):
    return path.relative_to(SPECS.parent).as_posix()


def every_block():
    for path in project_pages():
        try:
            blocks = doctest_blocks(read_page(path))
        except UsageError:
            continue  # test_text reports it
        for number, block in enumerate(blocks):
            yield pytest.param(path, number, id=f"{name(path)}:{block.place.line}")


@cache
def outcomes(path):
    """A page runs whole, once a process, so a block sees those above it however tests are chosen or shared out."""
    return run_page(read_page(path))


@cache
def rfcs():
    return readable_rfcs(rfc_paths())


def require_no_problems(result):
    if result.failures:
        pytest.fail("\n\n".join(problems(result)), pytrace=False)


@pytest.mark.parametrize(("path", "number"), list(every_block()))
def test_block(path, number):
    outcome = outcomes(path)[number]
    if outcome.skipped:
        pytest.skip(f"{outcome.block.place}: {outcome.skipped}")
    require_no_problems(PageResult(path, [outcome]))


@pytest.mark.parametrize("path", project_pages(), ids=name)
def test_text(path):
    """The clauses are valid, and no Python is left outside the doctests."""
    require_no_problems(check_text(read_page(path), rfcs()))


def test_no_page_is_left_out():
    root = SPECS.parent
    assert {root / "README.md", root / "docs" / "clauses.md", SPECS / "0001-conventions.md"} <= set(project_pages())
