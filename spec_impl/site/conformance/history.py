"""When each fault came and went, for a framework with several recorded releases."""

from itertools import pairwise

from spec_impl.results import Build, Record
from spec_impl.site.conformance.standings import BROKEN, Standings

_RIGHT = ("pass", "variant")


def fixes(standings: Standings, name: str) -> dict[tuple[Build, Build], list[Record]]:
    """The results that were broken in one release and right in the next one that judged them, from the latest."""
    found: dict[tuple[Build, Build], list[Record]] = {}
    for line in _timelines(standings, name):
        for old, new in pairwise(line):
            if old.verdict in BROKEN and new.verdict in _RIGHT:
                found.setdefault((old.run.build, new.run.build), []).append(old)
    return dict(sorted(found.items(), key=lambda item: [-standings.builds.index(build) for build in item[0][::-1]]))


def origin(standings: Standings, fault: Record) -> str:
    """How long a fault of the latest release has been there."""
    line = [
        record
        for build in standings.releases(fault.run.build.name)
        for record in standings.of(build, standings.catalog.clauses[fault.clause], fault.op)
        if _key(record) == _key(fault) and record.verdict in (*BROKEN, *_RIGHT)
    ]
    for old, new in reversed(list(pairwise(line))):
        if old.verdict in _RIGHT:
            return f"In {fault.dtype} it broke between {old.run.build.release} and {new.run.build.release}."
    return f"In {fault.dtype} it was already broken in {line[0].run.build.release}." if len(line) > 1 else ""


def _timelines(standings: Standings, name: str) -> list[list[Record]]:
    """A release that refused a dtype, or was not run, says nothing of a fix."""
    lines: dict[tuple[str, ...], list[Record]] = {}
    for build in standings.releases(name):
        for record in standings.all_of(build):
            if record.verdict in (*BROKEN, *_RIGHT):
                lines.setdefault(_key(record), []).append(record)
    return list(lines.values())


def _key(record: Record) -> tuple[str, ...]:
    return *record.key, record.run.device, record.run.mode
