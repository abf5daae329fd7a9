"""What differs between two reports."""

from dataclasses import dataclass, replace
from enum import Enum

from spec_impl.check.results import FAULTS, VERDICTS, Report, Result
from spec_impl.report.summary import Finding, grouped

_UNJUDGED = ("unsupported", "not-run")


class Kind(Enum):
    """From the most to the least pressing."""

    BROKEN = "broken"
    WORSE = "worse"
    DROPPED = "no longer supported"
    UNDECIDED = "undecided"
    FIXED = "fixed"
    BETTER = "better"
    NOTED = "changed"

    @property
    def is_regression(self) -> bool:
        return self in (Kind.BROKEN, Kind.WORSE, Kind.DROPPED, Kind.UNDECIDED)

    @property
    def fails_baseline(self) -> bool:
        """A fixed fault fails too, or the baseline would go on excusing its return."""
        return self.is_regression or self is Kind.FIXED


@dataclass(frozen=True)
class Change:
    """One clause, changed in the same way in one or more dtypes."""

    kind: Kind
    old: list[Result]  # empty if the old report lacks the clause
    new: list[Result]

    @property
    def transition(self) -> str:
        before, after = self.old[0].verdict if self.old else "absent", self.new[0].verdict
        if before != after:
            return f"{before} → {after}"
        if self.new[0].variants != self.old[0].variants:
            return " → ".join(
                f"{side[0].verdict} ({', '.join(side[0].variants) or 'no variant'})" for side in (self.old, self.new)
            )
        return (
            f"{after}, "
            + " → ".join(f"{sum(result.failed for result in side):,}" for side in (self.old, self.new))
            + " wrong"
        )

    @property
    def evidence(self) -> Finding:
        """For a fix, that is the old report's."""
        return Finding(self.new if any(result.counterexample for result in self.new) or not self.old else self.old)


@dataclass(frozen=True)
class Comparison:
    old: Report
    new: Report
    changes: list[Change]
    notes: list[str]
    left_out: int  # results of `old` that `new` did not select

    @property
    def has_regression(self) -> bool:
        return any(change.kind.is_regression for change in self.changes)

    @property
    def fails_baseline(self) -> bool:
        return any(change.kind.fails_baseline for change in self.changes)

    @property
    def tally(self) -> str:
        counts = {kind: sum(change.kind is kind for change in self.changes) for kind in Kind}
        return ", ".join(f"{count} {kind.value}" for kind, count in counts.items() if count) or "no change"


def compare(old: Report, new: Report) -> Comparison:
    """Only what `new` holds is compared, so a run of some operators can be held to a report of all."""
    before = {result.key: result for result in old.results}
    newer = _newer_operators(old, new)
    after = [*(result for result in new.results if result.op not in newer), *_cured(old, new)]
    kinds = {result.key: _kind(before.get(result.key), result, old.seed == new.seed) for result in after}

    def likeness(result: Result) -> tuple[object, ...]:
        earlier = before.get(result.key)
        return result.op, result.clause, kinds[result.key], earlier and earlier.verdict, result.verdict

    changes = [
        Change(kind, [before[result.key] for result in group if result.key in before], group)
        for group in grouped(after, likeness).values()
        if (kind := kinds[group[0].key])
    ]
    notes = [
        f"the {field} was {old.target.get(field)}, and is now {new.target.get(field)}"
        for field in ("name", "device", "mode")
        if old.target.get(field) != new.target.get(field)
    ]
    if old.to != new.to:
        notes.append(f"the casts were to {', '.join(old.to) or 'all'}, and are now to {', '.join(new.to) or 'all'}")
    if newer:
        faulty = len({result.op for result in new.results if result.op in newer and result.verdict in FAULTS})
        notes.append(
            f"operators that are newer than the old report are not compared: {len(newer)}, {faulty} with faults"
        )
    if old.seed != new.seed:
        notes.append(f"the seeds differ ({old.seed} and {new.seed}), so numbers of failures are not compared")
    elif any(result.key in before and _is_recounted(before[result.key], result) for result in after):
        notes.append("where the numbers of values judged differ, numbers of failures are not compared")
    changes.sort(key=lambda change: list(Kind).index(change.kind))
    return Comparison(old, new, changes, notes, len(before.keys() - kinds.keys()))


def _newer_operators(old: Report, new: Report) -> set[str]:
    """An upgrade of opspec must not fail a build that has not changed. A run of new operators alone is not excused."""
    checked, known = {result.op for result in new.results}, {*old.specified, *(result.op for result in old.results)}
    return checked - known if checked & known else set()


def _cured(old: Report, new: Report) -> list[Result]:
    """An open clause is in a report only for a crash or a hang, so its absence from a full check is a pass."""
    present = {result.key for result in new.results}
    absent = [result for result in old.results if result.key not in present]
    whole = {(result.op, result.dtype) for result in new.results if result.checked}
    whole -= {(result.op, result.dtype) for result in absent if result.level != "open"}
    cured = [result for result in absent if (result.op, result.dtype) in whole]
    return [replace(result, verdict="pass", failed=0, counterexample=None) for result in cured]


def _is_recounted(old: Result, new: Result) -> bool:
    """A seed gives the same inputs only to the same version of the checker, which shows in how many were judged.

    That number says nothing after a crash, a hang or an exception, since each takes inputs out of the pool.
    """
    return old.verdict == new.verdict in ("fail", "warn") and old.checked != new.checked


def _kind(old: Result | None, new: Result, same_seed: bool) -> Kind | None:
    was, now = old.verdict if old else "not-run", new.verdict
    if now in FAULTS and was not in FAULTS:
        return Kind.BROKEN
    if now in _UNJUDGED:
        return None if was in _UNJUDGED else Kind.UNDECIDED if new.undecided else Kind.DROPPED
    if was in FAULTS and now not in FAULTS:
        return Kind.FIXED
    if old is None:
        return None if now == "pass" else Kind.NOTED
    if was != now:
        if was in _UNJUDGED or VERDICTS.index(now) > VERDICTS.index(was):
            return Kind.NOTED if was in _UNJUDGED and now != "pass" else Kind.BETTER
        return Kind.WORSE if now in FAULTS else Kind.NOTED
    if same_seed and old.failed != new.failed and not _is_recounted(old, new):
        return Kind.BETTER if new.failed < old.failed else Kind.WORSE if now in FAULTS else Kind.NOTED
    return Kind.NOTED if old.variants != new.variants and now == "variant" else None
