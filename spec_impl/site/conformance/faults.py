"""A list of faults, as a framework's page and an operator's page show it."""

from collections.abc import Iterable, Sequence

from spec_impl.results import BROKEN, Finding, Record, grouped
from spec_impl.site.conformance.markup import (
    badge,
    build_title,
    clause_link,
    dtypes_of,
    is_own,
    opener,
    subject_link,
    text,
)
from spec_impl.site.conformance.standings import STATES, Standings, state

Fault = list[Record]  # one clause of one operator, in the dtypes and modes in which a build breaks it

_LONGEST_VALUE = 120  # characters. The dialog has the rest.


def by_clause(records: Iterable[Record]) -> list[list[Record]]:
    return list(grouped(records, lambda record: (record.run.build, record.op, record.clause)).values())


def faults(records: Iterable[Record]) -> list[Fault]:
    """From the worst. Among equal verdicts, the fault that spoils more of what it touches is the worse."""

    def badness(fault: Fault) -> tuple[int, float]:
        return STATES.index(state(fault)), -max(record.failed / max(record.checked, 1) for record in fault)

    return sorted(by_clause(record for record in records if record.verdict in BROKEN), key=badness)


def clearest(broken: Sequence[Record]) -> Record:
    """Of the worst results, the one whose counterexample is the easiest to read and run."""
    worst = min(broken, key=lambda record: STATES.index(record.verdict))
    shown = Finding([record for record in broken if (record.verdict, record.run) == (worst.verdict, worst.run)]).shown
    assert isinstance(shown, Record)
    return shown


def fault_list(standings: Standings, listed: Iterable[Fault], names_builds: bool = False) -> str:
    items = "".join(_item(standings, fault, names_builds) for fault in listed)
    return f'<ul class="faults" data-search-exclude>{items}</ul>'


def _item(standings: Standings, fault: Fault, names_build: bool) -> str:
    shown = clearest(fault)
    anchor = shown.clause if is_own(shown) else f"{shown.op}-{shown.clause}"
    subject, scope = subject_link(standings, shown), dtypes_of(fault)
    if names_build:
        anchor = f"{shown.run.build.name}-{shown.clause}"
        subject = f"<b>{build_title(shown.run.build)}</b> {clause_link(standings, shown)}"
    if all(record.run.mode == "compiled" for record in fault):
        scope += ", when compiled"
    header = f"{badge(shown.verdict)} <span>{subject} <small>{scope}</small></span> {opener(shown, 'Repro', 'action')}"
    return f'<li class="fault verdict--{shown.verdict}" id="{anchor}"><header>{header}</header>{_example(shown)}</li>'


def _example(record: Record) -> str:
    if not (example := record.counterexample):
        return ""
    call, got, expected = map(_short, (example.call, example.got["text"], example.expected["text"]))
    return f"<p>{call} <small>{text(example.where)}</small> <i>got</i> {got} <i>expected</i> {expected}</p>"


def _short(value: str) -> str:
    return f"<code>{text(value if len(value) <= _LONGEST_VALUE else value[:_LONGEST_VALUE] + '…')}</code>"
