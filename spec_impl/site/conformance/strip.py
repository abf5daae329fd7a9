"""How each framework does on a clause: the line of its card, and the marks on an operator's page."""

from spec_impl.results import BROKEN, Build, Record
from spec_impl.site.conformance.faults import clearest
from spec_impl.site.conformance.markup import badge, build_title, clause_opener, count, dtypes_of, opener
from spec_impl.site.conformance.standings import Standings, state, title
from spec_impl.spec.model import SHARED, Clause


def strip(standings: Standings, clause: Clause) -> str:
    if clause.level == "variant":
        return _taken_by(standings, clause)
    # An open clause has a result only where a target crashed.
    builds = [build for build in standings.current.values() if clause.is_requirement or standings.of(build, clause)]
    cells = "".join(f"<li>{_cell(standings, build, clause)}</li>" for build in builds)
    return f'<ul class="strip" aria-label="Conformance" data-search-exclude>{cells}</ul>' if cells else ""


def _cell(standings: Standings, build: Build, clause: Clause) -> str:
    records = standings.of(build, clause)
    name = f'<span class="cell__build">{title(build.name)} <small>{build.release}</small></span>'
    content = f"{name} {badge(state(records))} <small>{_extent(records)}</small>"
    return clause_opener(build, clause.operator, clause.id, content)


def _extent(records: list[Record]) -> str:
    """Where the cell's verdict holds, unless that is everywhere."""
    verdict = state(records)
    shown = [record for record in records if record.verdict == verdict]
    if verdict in BROKEN and all(record.run.mode == "compiled" for record in shown):
        return "when compiled"
    for noun, key in (("operator", "op"), ("dtype", "dtype")):
        some, every = ({getattr(record, key) for record in group} for group in (shown, records))
        if some != every:
            return some.pop() if len(some) == 1 else f"{len(some)} of {count(len(every), noun)}"
    return ""


def _taken_by(standings: Standings, clause: Clause) -> str:
    names = [f"<b>{build_title(build)}</b> ({dtypes_of(taken)})" for build, taken in takers(standings, clause).items()]
    sentence = f"Taken by {', '.join(names)}." if names else "No current release is recorded as taking this variant."
    return f'<p class="takers" data-search-exclude>{sentence}</p>' if standings.builds else ""


def takers(standings: Standings, clause: Clause) -> dict[Build, list[Record]]:
    """The current releases that take a variant, with the results that show it."""
    found, variant = {}, clause.variant
    for build in standings.current.values():
        own = standings.all_of(build, "" if clause.operator == SHARED else clause.operator)
        if taken := [record for record in own if variant in record.variants]:
            found[build] = taken
    return found


def breakers(standings: Standings, clause: Clause, op: str) -> list[str]:
    """A button for each current release that breaks the clause in this operator."""
    own = (standings.of(build, clause, op) for build in standings.current.values())
    faults = filter(None, ([record for record in records if record.verdict in BROKEN] for records in own))
    return [opener(item, title(item.run.build.name), "name") for item in map(clearest, faults)]


def shared_faults(standings: Standings, op: str, of_gradient: bool) -> str:
    """The shared clauses that a release breaks in this operator. Its own tables have no row for those."""
    rows = [
        f'<tbody class="clause--{clause.level.lower()}"><tr><th scope="row"><a href="../../{standings.uri(clause)}">'
        f'{clause.slug}</a> <span class="clause__level">{clause.level}</span></th>'
        f'<td data-label="Broken in"><span>{", ".join(names)}</span></td></tr></tbody>'
        for clause in standings.catalog.clauses_of(SHARED)
        if clause.is_about_gradient == of_gradient and (names := breakers(standings, clause, op))
    ]
    head = '<thead><tr><th scope="col">Shared clause</th><th scope="col">Broken in</th></tr></thead>'
    return f'<table class="clause__rows rules shared">{head}{"".join(rows)}</table>' if rows else ""
