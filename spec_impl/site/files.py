"""Every generated file but the RFCs' pages, by its path on the site."""

import json

from spec_impl.site import lookup
from spec_impl.site.conformance.details import details
from spec_impl.site.conformance.framework import framework_page
from spec_impl.site.conformance.markup import details_uri
from spec_impl.site.conformance.matrix import matrix_data
from spec_impl.site.conformance.standings import Standings, title
from spec_impl.site.operators.index import families
from spec_impl.site.operators.page import operator_page
from spec_impl.site.sources import sources, sources_uri
from spec_impl.spec.catalog import Catalog
from spec_impl.spec.model import SHARED


def framework_menu(standings: Standings) -> list[dict[str, str]]:
    return [{title(name): f"conformance/{name}.md"} for name in standings.current]


def operator_menu(catalog: Catalog) -> list[dict[str, list[dict[str, str]]]]:
    return [
        {family: [{operator.name: f"operators/{operator.name}.md"} for operator in members]}
        for family, members in families(catalog).items()
    ]


def generated(standings: Standings) -> dict[str, str]:
    """A button names one of the JSON files and a key in it, so a page loads only what is opened."""
    catalog = standings.catalog
    files = {f"conformance/{name}.md": framework_page(standings, name) for name in standings.current}
    files["conformance/matrix.json"] = matrix_data(standings)
    files["operators/names.json"] = lookup.names_data(catalog)
    for op, operator in catalog.operators.items():
        files[f"operators/{op}.md"] = operator_page(standings, operator)
        files[sources_uri(op)] = json.dumps({clause.id: sources(clause, operator) for clause in catalog.clauses_of(op)})
    for subject in (*catalog.operators, SHARED):
        clauses = dict.fromkeys([*catalog.clauses_of(subject), *standings.clauses(subject)])
        for build in standings.builds:
            content = {clause.id: details(standings, build, clause, subject) for clause in clauses}
            files[details_uri(build, subject)] = json.dumps(content, ensure_ascii=False)
    return files
