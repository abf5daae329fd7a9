"""Every generated file that the conformance pages and the cards need, by its path on the site."""

import json

from spec_impl.site.conformance.details import details
from spec_impl.site.conformance.framework import framework_page
from spec_impl.site.conformance.markup import details_uri
from spec_impl.site.conformance.matrix import matrix_data
from spec_impl.site.conformance.standings import Standings, title
from spec_impl.site.sources import sources, sources_uri
from spec_impl.spec.model import SHARED


def menu(standings: Standings) -> list[dict[str, str]]:
    return [{title(name): _page_uri(name)} for name in standings.current]


def generated(standings: Standings) -> dict[str, str]:
    """A `data-open` button names one of the JSON files and a key in it, so a page loads only what is opened."""
    catalog = standings.catalog
    files = {_page_uri(name): framework_page(standings, name) for name in standings.current}
    files["conformance/matrix.json"] = matrix_data(standings)
    for op, operator in catalog.operators.items():
        files[sources_uri(op)] = json.dumps({clause.id: sources(clause, operator) for clause in catalog.clauses_of(op)})
    for subject in (*catalog.operators, SHARED):
        clauses = dict.fromkeys([*catalog.clauses_of(subject), *standings.clauses(subject)])
        for build in standings.builds:
            content = {clause.id: details(standings, build, clause, subject) for clause in clauses}
            files[details_uri(build, subject)] = json.dumps(content)
    return files


def _page_uri(name: str) -> str:
    return f"conformance/{name}.md"
