"""A list of faults, as a framework's page and an operator's page show it."""

from collections.abc import Iterable, Sequence
from typing import Any

from spec_impl.results import BROKEN, REACHES, Build, Finding, Record, grouped, summary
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
from spec_impl.site.conformance.standings import STATES, Standings
from spec_impl.spec.model import BY_ARRAY

Fault = list[Record]  # one clause of one operator, in the dtypes and modes in which a build breaks it

_LONGEST_VALUE = 120  # characters. The dialog has the rest.


def by_clause(records: Iterable[Record]) -> list[list[Record]]:
    return list(grouped(records, lambda record: (record.run.build, record.op, record.clause)).values())


def faults(records: Iterable[Record]) -> list[Fault]:
    """From the one that matters the most."""
    broken = by_clause(record for record in records if record.verdict in BROKEN)
    return sorted(broken, key=lambda fault: Finding([clearest(fault)]).rank)


def causes(standings: Standings, build: Build) -> list[list[Fault]]:
    """Returns a build's faults, in groups that each have one cause.

    Among faults that are as grave, those of a model's layers come first. They seldom need one particular value.
    """

    def rank(group: list[Finding]) -> tuple[Any, ...]:
        *gravity, error = group[0].rank
        return *gravity, standings.catalog.operators[group[0].shown.op].kind not in BY_ARRAY, error

    by_key = {(fault[0].op, fault[0].clause): fault for fault in faults(standings.all_of(build))}
    groups = sorted(summary.by_cause(map(clearest, by_key.values())), key=rank)
    return [[by_key[finding.shown.op, finding.shown.clause] for finding in group] for group in groups]


def clearest(broken: Sequence[Record]) -> Record:
    """Of the worst results of the widest reach, the one whose counterexample is the easiest to read and run."""
    worst = min(broken, key=lambda record: (REACHES.index(record.reach), STATES.index(record.verdict)))
    shown = Finding([record for record in broken if (record.verdict, record.run) == (worst.verdict, worst.run)]).shown
    assert isinstance(shown, Record)
    return shown


def fault_list(standings: Standings, listed: Iterable[Fault], names_builds: bool = False) -> str:
    return cause_list(standings, ([fault] for fault in listed), names_builds)


def cause_list(standings: Standings, groups: Iterable[list[Fault]], names_builds: bool = False) -> str:
    items = "".join(_item(standings, group, names_builds) for group in groups)
    return f'<ul class="faults" data-search-exclude>{items}</ul>'


def _item(standings: Standings, group: list[Fault], names_build: bool) -> str:
    fault, *others = group
    shown = clearest(fault)
    anchor, subject, scope = _anchor(shown), subject_link(standings, shown), dtypes_of(fault)
    if names_build:
        anchor = f"{shown.run.build.name}-{shown.clause}"
        subject = f"<b>{build_title(shown.run.build)}</b> {clause_link(standings, shown)}"
    if all(record.run.mode == "compiled" for record in fault):
        scope += ", when compiled"
    if names_build and shown.reach:
        scope += f" · {shown.reach}"
    header = f"{badge(shown.verdict)} <span>{subject} <small>{scope}</small></span> {opener(shown, 'Repro', 'action')}"
    dtypes = " ".join(dict.fromkeys(record.dtype for fault in group for record in fault))
    about = f'class="fault verdict--{shown.verdict}" id="{anchor}" data-dtypes="{dtypes}"'
    return f"<li {about}><header>{header}</header>{_example(shown)}{_also(shown, others)}</li>"


def _anchor(record: Record) -> str:
    return record.clause if is_own(record) else f"{record.op}-{record.clause}"


def _also(first: Record, others: list[Fault]) -> str:
    def link(record: Record) -> str:
        name = record.op if record.clause == first.clause else record.clause
        return f'<span id="{_anchor(record)}">{opener(record, f"<code>{name}</code>", "also")}</span>'

    return f"<p><i>same cause</i> {' '.join(link(clearest(fault)) for fault in others)}</p>" if others else ""


def _example(record: Record) -> str:
    if not (example := record.counterexample):
        return ""
    call, got, expected = map(_short, (example.call, example.got["text"], example.expected["text"]))
    worst = f" <i>worst error seen</i> {example.worst_error}" if example.worst_error else ""
    return f"<p>{call} <small>{text(example.where)}</small> <i>got</i> {got} <i>expected</i> {expected}{worst}</p>"


def _short(value: str) -> str:
    return f"<code>{text(value if len(value) <= _LONGEST_VALUE else value[:_LONGEST_VALUE] + '…')}</code>"
