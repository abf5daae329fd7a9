"""The HTML that the conformance pages share. A target's words reach a page only through `text` and `script`."""

import re
from collections.abc import Iterable
from functools import cache

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from spec_impl.formats import DTYPES
from spec_impl.report.clauses import dtypes_text
from spec_impl.results import Build, Record, printable
from spec_impl.site.conformance.standings import title

# A page is read as Markdown before it is HTML, and fences, links and formulas are found even inside HTML.
_MARKDOWN = r"`~\[\]\\$\n"
_SYMBOLS = {
    "crash": "‼",
    "timeout": "◷",
    "error": "!",
    "fail": "✕",
    "warn": "△",
    "variant": "≈",
    "pass": "✓",
    "out-of-date": "↻",
    "unsupported": "–",
    "not-run": "?",
}


def text(value: str) -> str:
    return _as_entities(f"[{_MARKDOWN}&<>\"']", printable(value))


@cache
def script(source: str) -> str:
    coloured = highlight(printable(source), PythonLexer(), HtmlFormatter(nowrap=True)).rstrip("\n")
    content = _as_entities(f"[{_MARKDOWN}]", coloured)
    return f'<div class="highlight"><pre class="script" tabindex="0">{content}</pre></div>'


def badge(state: str) -> str:
    """A sign and a word, so that nothing rests on colour."""
    sign = f'<span aria-hidden="true">{_SYMBOLS[state]}</span>'
    return f'<span class="verdict verdict--{state}">{sign} {state.replace("-", " ")}</span>'


def opener(build: Build, subject: str, clause: str, content: str, look: str = "cell") -> str:
    """A button that shows the build's results for the clause."""
    return f'<button type="button" class="{look}" data-open="{details_uri(build, subject)}#{clause}">{content}</button>'


def details_uri(build: Build, subject: str) -> str:
    return f"conformance/details/{build}/{subject}.json"


def build_title(build: Build) -> str:
    return f"{title(build.name)} {build.release}"


def dtypes_of(records: Iterable[Record]) -> str:
    return dtypes_text({DTYPES[record.dtype] for record in records})


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _as_entities(pattern: str, value: str) -> str:
    return re.sub(pattern, lambda match: f"&#{ord(match[0])};", value)
