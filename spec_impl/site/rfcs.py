"""An RFC's page, and the index of them all."""

import re

from spec_impl.site.cards import card
from spec_impl.site.conformance.markup import count
from spec_impl.site.conformance.standings import Standings
from spec_impl.spec.catalog import Catalog
from spec_impl.spec.model import Rfc
from spec_impl.spec.tables import holds_clauses

_INDEX_MARK = "<!-- The site lists the RFCs here. -->"


def rfc_page(rfc: Rfc, standings: Standings) -> str:
    """The RFC's Markdown, with a line of facts for its front matter and cards for its clause tables."""
    source = rfc.page.text.split("\n")
    lines = source.copy()
    # From the last table, so that the others keep their line numbers.
    for table in reversed([table for table in rfc.page.tables if holds_clauses(table) and table.rows]):
        first, last = table.header.place.line, table.rows[-1].place.line
        cards = [card(clause, table, source, standings) for clause in rfc.clauses if first < clause.place.line <= last]
        lines[first - 1 : last] = ["\n" + "\n\n".join(cards) + "\n"]
    body = re.sub(r"(?ms)\A.*?\n-{3,}[ \t]*$", "", "\n".join(lines), count=1)
    download = f"[Download as a notebook]({rfc.page.path.stem}.ipynb){{download=''}}"
    clauses = [count(len(rfc.clauses), "clause")] if rfc.clauses else []
    facts = " · ".join([rfc.status.capitalize(), _operators(rfc), *clauses, download])
    return re.sub(r"(?m)^# .*", lambda title: f"{title[0]}\n\n{facts}\n{{.facts}}\n", body, count=1)


def with_index(markdown: str, catalog: Catalog) -> str:
    rows = [
        f"| [{rfc.number}. {rfc.title}]({rfc.page.path.name}) | {rfc.status} | {_operators(rfc)} | {len(rfc.clauses)} |"
        for rfc in catalog.rfcs
    ]
    table = ["| RFC | Status | Operators | Clauses |", "|---|---|---|--:|", *rows]
    return markdown.replace(_INDEX_MARK, "\n".join(table))


def _operators(rfc: Rfc) -> str:
    """An RFC that declares none has the shared clauses, or else the reasons for other RFCs' clauses."""
    links = ", ".join(f"[`{item.name}`](../operators/{item.name}.md)" for item in rfc.operators)
    return links or ("every operator" if rfc.clauses else "the rounded operators")
