"""The line of a clause's card that says how each framework does."""

from spec_impl.results import Build, Record
from spec_impl.site.conformance.markup import badge, build_title, count, dtypes_of, opener
from spec_impl.site.conformance.standings import BROKEN, Standings, state, title
from spec_impl.spec.model import SHARED, Clause


def strip(standings: Standings, clause: Clause) -> str:
    if clause.level == "variant":
        return _takers(standings, clause)
    # An open clause has a result only where a target crashed.
    builds = [build for build in standings.current.values() if clause.is_requirement or standings.of(build, clause)]
    cells = "".join(f"<li>{_cell(standings, build, clause)}</li>" for build in builds)
    return f'<ul class="strip" aria-label="Conformance" data-search-exclude>{cells}</ul>' if cells else ""


def _cell(standings: Standings, build: Build, clause: Clause) -> str:
    records = standings.of(build, clause)
    name = f'<span class="cell__build">{title(build.name)} <small>{build.release}</small></span>'
    content = f"{name} {badge(state(records))} <small>{_extent(records)}</small>"
    return opener(build, clause.operator, clause.id, content)


def _extent(records: list[Record]) -> str:
    """Where the cell's verdict holds, unless that is everywhere."""
    shown = [record for record in records if record.verdict == state(records)]
    if state(records) in BROKEN and all(record.run.mode == "compiled" for record in shown):
        return "when compiled"
    for noun, key in (("operator", "op"), ("dtype", "dtype")):
        some, every = ({getattr(record, key) for record in group} for group in (shown, records))
        if some != every:
            return some.pop() if len(some) == 1 else f"{len(some)} of {count(len(every), noun)}"
    return ""


def _takers(standings: Standings, clause: Clause) -> str:
    takers = []
    for build in standings.current.values():
        own = (record for record in standings.all_of(build) if clause.operator in (SHARED, record.op))
        if taken := [record for record in own if clause.variant in record.variants]:
            takers.append(f"<b>{build_title(build)}</b> ({dtypes_of(taken)})")
    sentence = f"Taken by {', '.join(takers)}." if takers else "No current release is recorded as taking this variant."
    return f'<p class="takers" data-search-exclude>{sentence}</p>' if standings.builds else ""
