"""The HTML that the conformance pages share. A target's words reach a page only through `text` and `script`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from spec_impl.formats import DTYPES
from spec_impl.report.clauses import dtypes_text
from spec_impl.results import Build, Record, printable
from spec_impl.site.conformance.standings import DEVICES, Standings, title

# A page is read as Markdown before it is HTML, and fences, links and formulas are found even inside HTML.
_MARKDOWN = r"`~\[\]\\$\n"
_LEXER, _FORMATTER = PythonLexer(), HtmlFormatter(nowrap=True)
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


def script(source: str) -> str:
    # Scripts share most of their lines, so each line is coloured once, unless a string may go on to the next.
    source = printable(source).strip("\n")
    pieces = [source] if '"""' in source else source.split("\n")
    return f'<div class="highlight"><pre class="script" tabindex="0">{"&#10;".join(map(_coloured, pieces))}</pre></div>'


@cache
def _coloured(source: str) -> str:
    return _as_entities(f"[{_MARKDOWN}]", highlight(source, _LEXER, _FORMATTER).rstrip("\n"))


def badge(state: str) -> str:
    """A sign and a word, so that nothing rests on colour."""
    sign = f'<span aria-hidden="true">{_SYMBOLS[state]}</span>'
    return f'<span class="verdict verdict--{state}">{sign} {state.replace("-", " ")}</span>'


def clause_opener(build: Build, subject: str, clause: str, content: str, look: str = "cell") -> str:
    """A button that shows the build's results for the clause."""
    return f'<button type="button" class="{look}" data-result="{build}/{subject}/{clause}">{content}</button>'


def opener(record: Record, content: str, look: str = "cell") -> str:
    """The same, starting from one result."""
    return f'<button type="button" class="{look}" data-result="{address(record)}">{content}</button>'


def address(record: Record) -> str:
    """What follows `#result/` in the address of any page, to show this result there."""
    return f"{record.run.build}/{record.op}/{record.clause}/{record.dtype}/{record.run.mode}/{record.run.device}"


def clause_link(standings: Standings, record: Record) -> str:
    """For a page that is two folders down, as every page that lists results is."""
    return f'<a href="../../{standings.uri(standings.catalog.clauses[record.clause])}"><code>{record.clause}</code></a>'


def subject_link(standings: Standings, record: Record) -> str:
    link = clause_link(standings, record)
    return link if is_own(record) else f'{link} of <a href="../../operators/{record.op}/"><code>{record.op}</code></a>'


def is_own(record: Record) -> bool:
    return record.clause.startswith(f"{record.op}.")


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], look: str) -> str:
    """Each row's first cell names it. A phone may stack the others, and show their labels beside them."""
    labels = [re.sub("<[^>]*>", "", heading) for heading in headings]

    def line(row: Sequence[str]) -> str:
        cells = (f'<td data-label="{label}">{cell}</td>' for label, cell in zip(labels[1:], row[1:], strict=True))
        return f'<tr><th scope="row">{row[0]}</th>{"".join(cells)}</tr>'

    head = "".join(f'<th scope="col">{heading}</th>' for heading in headings)
    body = "".join(map(line, rows))
    return f'<table class="{look}" data-search-exclude><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'


def tabs(panels: Mapping[str, str]) -> str:
    """Markdown for one tab each, whose content is a line of HTML."""
    return "\n\n".join(f'=== "{label}"\n\n    {html}' for label, html in panels.items())


def details_uri(build: Build, subject: str) -> str:
    return f"conformance/details/{build}/{subject}.json"


def build_title(build: Build) -> str:
    return f"{title(build.name)} {build.release}"


def setting(record: Record) -> str:
    return f"{DEVICES.get(record.run.device, record.run.device)}, {record.run.mode}"


def dtypes_of(records: Iterable[Record]) -> str:
    return _dtypes_text(frozenset(record.dtype for record in records))


@cache
def _dtypes_text(names: frozenset[str]) -> str:
    return dtypes_text({DTYPES[name] for name in names})


def count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def _as_entities(pattern: str, value: str) -> str:
    return re.sub(pattern, lambda match: f"&#{ord(match[0])};", value)
