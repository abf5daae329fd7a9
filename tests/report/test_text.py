"""Whatever a target or a report says stays text, in every form of a report."""

import io
import re
from xml.etree import ElementTree

import pytest
from checking import catalog
from markdown_it import MarkdownIt
from rich.console import Console

from spec_impl.report.junit import to_junit
from spec_impl.report.markdown import SIZE_LIMIT, to_markdown
from spec_impl.report.terminal import print_report
from spec_impl.results import Counterexample, Report, Result, compare

HOSTILE = "`a`` | <img src=x> ]]> & [red]b[/] \x1b[2J\0\x9b\r\u202e\ud800\uffff\n\n```\n</details>\n# @someone ![](x) `"
OBEYED = re.compile("[\0\x1b\x9b\r\u202e\ud800\uffff]")


def report_of(text, names=("sgn.nan",)):
    # Each has its own input, or all would be shown as one cause.
    examples = {
        name: Counterexample({}, {"text": text}, {"text": text}, text, text + name, text, text) for name in names
    }
    results = [Result(name, "sgn", "float32", "error", 2, 1, counterexample=examples[name]) for name in names]
    results.append(Result("sgn.grad-real", "sgn", "float32", "unsupported", reason=text))
    return Report({"name": "numpy", "version": text, "impl": text}, results)


@pytest.fixture(params=["alone", "against a baseline"])
def against(request):
    return lambda report: None if request.param == "alone" else compare(Report({"name": HOSTILE}, []), report)


def test_markdown(against):
    report = report_of(HOSTILE)
    text = to_markdown(report, catalog(), against(report))
    html = MarkdownIt().enable("table").render(text)
    assert not OBEYED.search(text)
    assert "&lt;img" in html
    assert not re.search("img|@someone|<h1", re.sub("(?s)<code.*?</code>", "", html))
    assert html.count("</details>") == html.count("<details>") > 0


@pytest.mark.parametrize("text", ["short", "é" * 300, "`" * 100_000], ids=len)
def test_markdown_fits_in_a_comment(against, text):
    report = report_of(text, [f"sgn.clause-{number}" for number in range(600 if len(text) < 1000 else 40)])
    comment = to_markdown(report, catalog(), against(report))
    assert len(comment.encode()) <= SIZE_LIMIT == 65_536
    assert "sgn.clause-0" in comment and "more did not fit" in comment


def test_markdown_claims_nothing_for_an_empty_check():
    assert "Nothing was checked" in to_markdown(report_of("", []), catalog())


def test_junit(against):
    report = report_of(HOSTILE)
    suites = ElementTree.fromstring(to_junit(report, against(report)).encode())
    text = "".join(suites.itertext())
    assert "<img src=x> ]]> &" in text and not OBEYED.search(text)


def test_terminal(against):
    report, screen = report_of(HOSTILE), io.StringIO()
    print_report(Console(file=screen, soft_wrap=True, force_terminal=False), report, catalog(), against(report))
    assert "[red]b[/] \\x1b[2J" in screen.getvalue() and not OBEYED.search(screen.getvalue())
