"""What a cell opens to: a build's verdicts on one clause, and a counterexample for each that is broken."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from spec_impl.formats import DTYPES
from spec_impl.report.clauses import dtypes_text
from spec_impl.results import Build, Finding, Record, grouped
from spec_impl.site.conformance.markup import badge, build_title, dtypes_of, script, text
from spec_impl.site.conformance.standings import BROKEN, DEVICES, MODES, STATES, Standings, title
from spec_impl.spec.model import SHARED, Clause


def details(standings: Standings, build: Build, clause: Clause, subject: str) -> str:
    records = standings.of(build, clause, subject)
    broken = sorted((record for record in records if record.verdict in BROKEN), key=_severity)
    first = clearest(broken) if broken else None
    owner = f" of <code>{subject}</code>" * (subject != clause.operator)
    return "".join(
        [
            f'<h2><a href="{standings.uri(clause)}"><code>{clause.id}</code></a>{owner} in {build_title(build)}</h2>',
            *(_expandable(record, subject, record is first) for record in sorted(broken, key=lambda r: r is not first)),
            f'<table class="runs">{"".join(_runs(records, standings.dtypes(clause, subject), subject))}</table>',
            f'<p><a href="conformance/{build.name}/">All of {title(build.name)}’s faults</a></p>',
        ]
    )


def clearest(broken: Sequence[Record]) -> Record:
    """Of the worst results, the one whose counterexample is the easiest to read and run."""
    worst = min(broken, key=_severity)
    shown = Finding([record for record in broken if (record.verdict, record.run) == (worst.verdict, worst.run)]).shown
    assert isinstance(shown, Record)
    return shown


def counterexample(record: Record) -> str:
    if not (example := record.counterexample):
        return ""
    place = ", ".join(filter(None, [record.dtype, example.where, *[record.run.mode] * (record.run.mode != "eager")]))
    fields = {
        "Input": f"<code>{text(example.call)}</code> <small>{text(place)}</small>",
        "Got": _value(example.got),
        "Expected": _value(example.expected),
        "Rule": text(example.why),
    }
    items = "".join(f"<dt>{label}</dt><dd>{value}</dd>" for label, value in fields.items() if value)
    copy = '<button type="button" class="action" data-copy="script">Copy script</button>'
    return f'<dl class="example">{items}</dl><div class="repro">{copy}{script(example.repro)}</div>'


def setting(record: Record) -> str:
    return f"{DEVICES[record.run.device]}, {record.run.mode}"


def _severity(record: Record) -> int:
    return STATES.index(record.verdict)


def _value(value: dict[str, Any]) -> str:
    bits = f" <small>{text(value['bits'])}</small>" if value.get("bits") else ""
    return f"<code>{text(value['text'])}</code>{bits}"


def _expandable(record: Record, subject: str, is_open: bool) -> str:
    what = f"{record.op}, {record.dtype}" if subject == SHARED else record.dtype
    share = f"{setting(record)} · {record.failed:,} of {record.checked:,} wrong"
    keys = f'data-dtype="{record.dtype}" data-mode="{record.run.mode}" data-device="{record.run.device}"'
    summary = f"<summary>{badge(record.verdict)} <b>{what}</b> <small>{share}</small></summary>"
    return f'<details class="case" name="case" {keys}{" open" * is_open}>{summary}{counterexample(record)}</details>'


def _runs(records: list[Record], due: list[str], subject: str) -> Iterator[str]:
    """A row for each device and mode, with what was never run."""
    for device, mode in itertools.product(DEVICES, MODES):
        run = [record for record in records if (record.run.device, record.run.mode) == (device, mode)]
        groups = grouped(sorted(run, key=_severity), lambda record: record.verdict)
        lines = [_line(verdict, group, subject) for verdict, group in groups.items()]
        if missing := {DTYPES[name] for name in due} - {DTYPES[record.dtype] for record in run}:
            lines.append(f"<li>{badge('not-run')} <div>{dtypes_text(missing) if run else ''}</div></li>")
        yield f'<tr><th scope="row">{DEVICES[device]}, {mode}</th><td><ul>{"".join(lines)}</ul></td></tr>'


def _line(verdict: str, records: list[Record], subject: str) -> str:
    where = dtypes_of(records)
    if subject == SHARED:
        where = "; ".join(f"{op}: {dtypes_of(own)}" for op, own in grouped(records, lambda record: record.op).items())
    # Refusals differ in little but the dtype's name, so one stands for all.
    notes = dict.fromkeys([*(name for record in records for name in record.variants), records[0].reason])
    small = "".join(f"<small>{text(note)}</small>" for note in notes if note)
    return f"<li>{badge(verdict)} <div>{where}{small}</div></li>"
