"""Writing a run into the baseline that it was held to, and keeping all that the run did not check again.

The baseline's own fields go on describing the run that first wrote it. They say which operators and dtypes are too new
to be compared, and a run of one operator does not change that for the others.
"""

from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, field, fields, replace
from typing import TypeVar

from spec_impl.results.model import BROKEN, Key, LargeCall, Report, Result, Sweep

_Record = TypeVar("_Record", Sweep, LargeCall)


@dataclass(frozen=True)
class Origin:
    """The run that some results came from."""

    target: dict[str, str]
    seed: int
    revision: int
    dtypes: list[str]

    @staticmethod
    def of(report: Report) -> "Origin":
        return Origin(report.target, report.seed, report.revision, report.dtypes)


@dataclass(frozen=True)
class Update:
    origin: Origin
    results: list[Key]


@dataclass
class UpdatedReport(Report):
    """A report with results that its own fields do not describe."""

    updates: list[Update] = field(default_factory=list)


def later_origins(report: Report) -> dict[Key, Origin]:
    """The origin of each result that the report's own fields do not describe."""
    updates = report.updates if isinstance(report, UpdatedReport) else []
    return {key: update.origin for update in updates for key in update.results}


def updated(old: Report, new: Report, selected: Collection[Key]) -> Report:
    """`new`, and whatever else `old` holds. A result of `old` that was selected, and that `new` lacks, is gone."""
    held = {result.key for result in unconfirmed(old, new, selected)}
    fresh = {result.key: result for result in new.results if result.key not in held}
    kept = {result.key for result in old.results if result.key not in selected and result.key not in fresh} | held
    sweeps = _joined(old.sweeps, new.sweeps, lambda sweep: (sweep.op, sweep.dtype, sweep.to, sweep.variation))
    large = _joined(old.large, new.large, lambda call: (call.op, call.dtype, call.output))
    accuracy = list({record.key: record for record in [*old.accuracy, *new.accuracy]}.values())
    if not kept:
        return replace(new, sweeps=sweeps, large=large)

    # Each result stays in its place, so that the file's diff shows only what has changed.
    results = {result.key: result for result in old.results if result.key in kept or result.key in fresh} | fresh
    origins = {key: origin for key, origin in later_origins(old).items() if key in kept}
    for key, result in fresh.items():
        if Origin.of(new) != Origin.of(old) or result.op not in old.specified:
            origins[key] = Origin.of(new)
    values = {item.name: getattr(old, item.name) for item in fields(Report)}
    values |= {"results": list(results.values()), "sweeps": sweeps, "large": large}
    values |= {"matched": old.matched | new.matched, "passed_over": new.passed_over, "accuracy": accuracy}
    return UpdatedReport(**values, updates=_updates(origins)) if origins else Report(**values)


def unconfirmed(old: Report, new: Report, selected: Collection[Key]) -> list[Result]:
    """The stored findings that may come from a sweep or a large call which `new` did not repeat.

    `new` has not tried their inputs, so it replaces one only with something worse.
    """
    not_repeated = (_ran(old.sweeps) - _ran(new.sweeps)) | (_ran(old.large) - _ran(new.large))
    broken = {result.key: result.verdict for result in new.results if result.verdict in BROKEN}
    return [
        result
        for result in old.results
        if result.key in selected and (result.op, result.dtype) in not_repeated
        if result.verdict in BROKEN or result.undecided
        if not (result.key in broken and result.is_milder_than(broken[result.key]))
    ]


def _ran(records: list[_Record]) -> set[tuple[str, str]]:
    return {(record.op, record.dtype) for record in records if not record.reason}


def _joined(old: list[_Record], new: list[_Record], key: Callable[[_Record], Hashable]) -> list[_Record]:
    """A record that gives a reason for not running never replaces one that ran."""
    records = {key(record): record for record in old}
    for record in new:
        stored = records.get(key(record))
        if not record.reason or not stored or stored.reason:
            records[key(record)] = record
    return list(records.values())


def _updates(origins: dict[Key, Origin]) -> list[Update]:
    updates: list[Update] = []
    for key, origin in sorted(origins.items()):
        if same := next((update for update in updates if update.origin == origin), None):
            same.results.append(key)
        else:
            updates.append(Update(origin, [key]))
    return updates
