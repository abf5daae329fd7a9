"""A clause as a card. Its table in the RFC has up to ten columns, which no screen holds."""

import inspect
import re
from collections.abc import Mapping, Sequence
from html import escape

from spec_impl.check import checks
from spec_impl.formats import DTYPES
from spec_impl.report.clauses import dtypes_text
from spec_impl.site.conformance.standings import Standings
from spec_impl.site.conformance.strip import strip
from spec_impl.site.sources import sources_uri
from spec_impl.spec.markdown import Table, TableRow
from spec_impl.spec.model import SHARED, Clause
from spec_impl.spec.tables import OPERATORS, PLAIN_WORDS

_OUTSIDE_THE_ROWS = ("clause", "level", "dtypes", OPERATORS, "basis")


def card(clause: Clause, table: Table, source: Sequence[str], standings: Standings | None = None) -> str:
    """Markdown inside HTML, so that the RFC's links resolve and are validated. `source` has the RFC's lines."""
    written = _as_written(table, source[clause.place.line - 1])
    dtypes = dtypes_text([fmt for fmt in DTYPES.values() if clause.holds_for(fmt)])
    parts = [
        f'<section class="clause clause--{clause.level.lower()}" markdown="block">',
        '<header markdown="block">',
        f"#### `{clause.id}` {{#{clause.id}}}",
        f'<p class="clause__level">{clause.level}</p>',
        f'<p class="clause__dtypes">{dtypes}</p>',
        _actions(clause),
        "</header>",
        written["rule"] if clause.rule else _rows(clause, table),
        _plain_words(clause, written),
        strip(standings, clause) if standings else "",
        f"Basis: {written['basis']}\n{{.clause__basis}}",
        *([_check_source(clause.check)] if clause.check else []),
        "</section>",
    ]
    return "\n\n".join(parts)


def _plain_words(clause: Clause, written: Mapping[str, str]) -> str:
    """Only where the card would otherwise leave a term unexplained."""
    if words := written.get(PLAIN_WORDS):
        return f"In plain words: {words}\n{{.clause__words}}"
    rows = dict.fromkeys(row.text for row in clause.rows if row.functions)
    return "\n".join(f'<p class="clause__words">{_inline(text)}</p>' for text in rows)


def _actions(clause: Clause) -> str:
    actions = [f'<a class="action" href="#{clause.id}" data-copy="link">Copy link</a>']
    if clause.operator != SHARED:
        target = f"{sources_uri(clause.operator)}#{clause.id}"
        actions.insert(0, f'<button type="button" class="action" data-open="{target}">Source</button>')
    return f'<p class="clause__actions" data-search-exclude>{" ".join(actions)}</p>'


def _as_written(table: Table, line: str) -> dict[str, str]:
    """A row's Markdown by column. The parsed cells have lost their links."""
    cells = re.split(r"(?<!\\)\|", line.strip(" \t>").removeprefix("|"))
    return {heading.lower(): cell.strip() for heading, cell in zip(table.header.cells, cells, strict=False)}


def _rows(clause: Clause, table: Table) -> str:
    """The clause's own lines of the table, without the columns that say nothing about it."""
    rows = [_cells(clause, table, line) for line in table.rows if any(row.place == line.place for row in clause.rows)]
    columns = [column for column in rows[0] if any(row[column] for row in rows)]
    if len({row["Dtypes"] for row in rows}) == 1:
        columns.remove("Dtypes")
    # Search drops the tags, so without the spaces it would run the cells together.
    head = " ".join(f'<th scope="col"{_role(column)}>{_inline(column)}</th>' for column in columns)
    body = " ".join(f"<tr>{' '.join(_cell(row, column) for column in columns)}</tr>" for row in rows)
    return f'<table class="clause__rows"><thead><tr>{head}</tr></thead> <tbody>{body}</tbody></table>'


def _cells(clause: Clause, table: Table, line: TableRow) -> dict[str, str]:
    formats = {fmt for row in clause.rows if row.place == line.place for fmt in row.dtypes}
    cells = zip(table.header.cells, line.cells, strict=True)
    return {"Dtypes": dtypes_text(formats)} | {key: cell for key, cell in cells if key.lower() not in _OUTSIDE_THE_ROWS}


def _cell(row: Mapping[str, str], column: str) -> str:
    # A phone stacks the cells, and shows each one's label beside it.
    return f'<td data-label="{escape(column.replace("`", ""))}"{_role(column)}>{_inline(row[column])}</td>'


def _role(column: str) -> str:
    return ' class="clause__result"' if column.lower().startswith(("result", "gradient for")) else ""


def _inline(text: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))


def _check_source(name: str) -> str:
    function = checks()[name].function
    assert inspect.isfunction(function)
    path = function.__module__.replace(".", "/") + ".py"
    summary = f"<summary>Checked by <code>{name}</code></summary>"
    code = f'```python title="{path}"\n{inspect.getsource(function)}```'
    return f'<details class="clause__check" markdown="block">\n{summary}\n\n{code}\n\n</details>'
