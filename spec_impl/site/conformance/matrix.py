"""The matrix's data. docs/assets/matrix.js filters it, and draws the table."""

import json

from spec_impl.formats import DTYPES
from spec_impl.results import Record, Run, grouped
from spec_impl.site.conformance.markup import badge
from spec_impl.site.conformance.standings import DEVICES, MODES, STATES, Standings, title


def matrix_data(standings: Standings) -> str:
    """A row has a pattern for each run. A pattern has a digit for each dtype: its place in `states`, or a space."""
    recorded = {record.run for build in standings.builds for record in standings.all_of(build)}
    possible = (Run(build, device, mode) for build in standings.builds for device in DEVICES for mode in MODES)
    runs = [run for run in possible if run in recorded]
    patterns: dict[str, int] = {}  # few differ, so each is sent once
    operators = []
    for op in standings.catalog.operators:
        rows = []
        for clause in standings.clauses(op):
            due = standings.dtypes(clause, op)
            found = grouped((r for build in standings.builds for r in standings.of(build, clause, op)), lambda r: r.run)
            cells = (_pattern(due, found.get(run, [])) for run in runs)
            numbers = [patterns.setdefault(pattern, len(patterns)) for pattern in (_pattern(due, []), *cells)]
            rows.append({"id": clause.id, "uri": standings.uri(clause), "due": numbers[0], "runs": numbers[1:]})
        operators.append({"name": op, "clauses": rows})
    builds = [
        {
            "name": build.name,
            "title": title(build.name),
            "release": build.release,
            "current": build == standings.current[build.name],
            "runs": [{"index": n, "device": r.device, "mode": r.mode} for n, r in enumerate(runs) if r.build == build],
        }
        for build in standings.builds
    ]
    document = {
        "states": [{"name": name, "badge": badge(name)} for name in STATES],
        "dtypes": list(DTYPES),
        "modes": MODES,
        "devices": DEVICES,
        "builds": builds,
        "patterns": list(patterns),
        "operators": operators,
    }
    return json.dumps(document, separators=(",", ":"))


def _pattern(due: list[str], records: list[Record]) -> str:
    found = {record.dtype: record.verdict for record in records}
    return "".join(str(STATES.index(found.get(name, "not-run"))) if name in due else " " for name in DTYPES)
