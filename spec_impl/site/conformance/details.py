"""What a cell opens to: a build's verdicts on one clause, and a counterexample for each that is broken."""

import itertools
from collections.abc import Iterator
from typing import Any

from spec_impl.formats import DTYPES
from spec_impl.report.clauses import dtypes_text
from spec_impl.results import BROKEN, Build, Record, grouped
from spec_impl.site.conformance.differences import origin
from spec_impl.site.conformance.faults import clearest
from spec_impl.site.conformance.markup import (
    address,
    badge,
    build_title,
    count,
    dtypes_of,
    opener,
    script,
    setting,
    text,
)
from spec_impl.site.conformance.standings import DEVICES, MODES, STATES, Standings, title
from spec_impl.spec.model import SHARED, Clause

_ACTIONS = {"report": "Copy as a bug report", "script": "Copy script", "result": "Copy link"}


def details(standings: Standings, build: Build, clause: Clause, subject: str) -> str:
    """Its links are from the site's root."""
    records = standings.of(build, clause, subject)
    broken = sorted((record for record in records if record.verdict in BROKEN), key=_severity)
    heading = f'<a rel="help" href="{standings.uri(clause)}"><code>{clause.id}</code></a>'
    if subject != clause.operator:
        heading += f' of <a href="operators/{subject}/"><code>{subject}</code></a>'
    if subject == SHARED:  # which would have too many counterexamples for one dialog
        cases = [_leading_to(own) for own in grouped(broken, lambda record: record.op).values()]
    else:
        first = clearest(broken) if broken else None
        cases = [_case(standings, record, broken) for record in sorted(broken, key=lambda item: item is not first)]
    return "".join(
        [
            f"<h2>{heading} in {build_title(build)}</h2>",
            f'<div class="cases">{"".join(cases)}</div>',
            f'<table class="runs">{"".join(_runs(records, standings.dtypes(clause, subject), subject))}</table>',
            f'<p><a href="conformance/{build.name}/">All of {title(build.name)}’s faults</a></p>',
        ]
    )


def _severity(record: Record) -> int:
    return STATES.index(record.verdict)


def _leading_to(broken: list[Record]) -> str:
    shown = clearest(broken)
    return opener(shown, f"{badge(shown.verdict)} <b>{shown.op}</b> <small>{dtypes_of(broken)}</small>")


def _case(standings: Standings, record: Record, broken: list[Record]) -> str:
    share = f"{setting(record)} · {record.failed:,} of {record.checked:,} wrong"
    summary = f"<summary>{badge(record.verdict)} <b>{record.dtype}</b> <small>{share}</small></summary>"
    # Each dtype by name, since this line goes into a bug report, where `float` would be misread.
    dtypes = ", ".join(other.dtype for other in broken if other.run == record.run)
    machine = f", on {text(record.processor)}" if record.processor else ""
    scope = f"{build_title(record.run.build)} ({setting(record)}{machine}) breaks this clause in {dtypes}."
    facts = f'<p class="case__scope">{" ".join(filter(None, [scope, origin(standings, record)]))}</p>'
    keys = f'data-address="{address(record)}" data-title="{record.op} breaks {record.clause} in {record.dtype}"'
    return f'<details class="case" name="case" {keys}>{summary}{_counterexample(record)}{facts}</details>'


def _counterexample(record: Record) -> str:
    if not (example := record.counterexample):
        return ""
    place = ", ".join(filter(None, [record.dtype, example.where]))
    fields = {
        "Input": f"<code>{text(example.call)}</code> <small>{text(place)}</small>",
        "Got": _value(example.got),
        "Expected": _value(example.expected),
        "Error": text(example.off_by),
        "Worst seen": example.worst_error,
        "Reach": record.reach,
        "Rule": text(example.why),
    }
    items = "".join(f"<dt>{label}</dt><dd>{value}</dd>" for label, value in fields.items() if value)
    buttons = (f'<button type="button" class="action" data-copy="{key}">{_ACTIONS[key]}</button>' for key in _ACTIONS)
    return f'<dl class="example">{items}</dl>{script(example.repro)}<p>{" ".join(buttons)}</p>'


def _value(value: dict[str, Any]) -> str:
    bits = f" <small>{text(value['bits'])}</small>" if value.get("bits") else ""
    return f"<code>{text(value['text'])}</code>{bits}"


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
        where = f"{count(len({record.op for record in records}), 'operator')}, in {where}"
    # Refusals differ in little but the dtype's name, so one stands for all.
    notes = dict.fromkeys([*(name for record in records for name in record.variants), records[0].reason])
    small = "".join(f"<small>{text(note)}</small>" for note in notes if note)
    return f"<li>{badge(verdict)} <div>{where}{small}</div></li>"
