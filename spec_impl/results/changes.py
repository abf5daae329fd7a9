"""What differs between two reports."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum

from spec_impl.results.accuracy import changes as accuracy_changes
from spec_impl.results.model import FAULTS, VERDICTS, Key, Report, Result
from spec_impl.results.summary import Finding, grouped
from spec_impl.results.updates import Origin, later_origins
from spec_impl.spec.model import SHARED

_UNJUDGED = ("unsupported", "not-run")


class ChangeKind(Enum):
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
        return self in (ChangeKind.BROKEN, ChangeKind.WORSE, ChangeKind.DROPPED, ChangeKind.UNDECIDED)

    @property
    def fails_baseline(self) -> bool:
        """A fixed fault fails too, or the baseline would go on excusing its return."""
        return self.is_regression or self is ChangeKind.FIXED


@dataclass(frozen=True)
class Change:
    """One clause, changed in the same way in one or more dtypes."""

    kind: ChangeKind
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
    def accuracy(self) -> list[str]:
        """A line for each worst error that has moved. A clause decides whether that is a fault."""
        return list(accuracy_changes(self.old.accuracy, self.new.accuracy))

    @property
    def has_regression(self) -> bool:
        return any(change.kind.is_regression for change in self.changes)

    @property
    def fails_baseline(self) -> bool:
        return any(change.kind.fails_baseline for change in self.changes)

    @property
    def tally(self) -> str:
        counts = {kind: sum(change.kind is kind for change in self.changes) for kind in ChangeKind}
        nothing = "no change of verdict" if self.accuracy else "no change"
        return ", ".join(f"{count} {kind.value}" for kind, count in counts.items() if count) or nothing


def compare(old: Report, new: Report) -> Comparison:
    """Only what `new` holds is compared, so a run of some operators can be held to a report of all."""
    before = {result.key: result for result in old.results}
    old_origin, new_origin = _origins(old), _origins(new)
    known, unknown, of_newer_operators = _split_by_age(old, new)
    after = [_without_newer_destinations(old_origin(result.key), result) for result in known] + _cured(old, new)
    same_inputs = {result.key: old_origin(result.key).has_inputs_of(new_origin(result.key)) for result in after}
    kinds = {result.key: _kind(before.get(result.key), result, same_inputs[result.key]) for result in after}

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
    if old.target.get("setup") != new.target.get("setup"):
        notes.append(
            f"--setup was {old.target.get('setup', 'not given')}, and is now {new.target.get('setup', 'not given')}"
        )
    if old.terms != new.terms:
        notes.append(
            f"the options were {str(old.terms) or 'the default'}, and are now {str(new.terms) or 'the default'}"
        )
    if not old.has_destinations(new.to):
        notes.append(f"the casts were to {', '.join(old.to) or 'all'}, and are now to {', '.join(new.to) or 'all'}")
    if newer := {result.op for result in of_newer_operators}:
        faulty = len({result.op for result in of_newer_operators if result.verdict in FAULTS})
        notes.append(
            f"operators that are newer than the old report are not compared: {len(newer)}, {faulty} with faults"
        )
    cut_short = [result for result, kept in zip(known, after, strict=False) if kept is not result]
    if unknown or cut_short:
        faulty = len({(result.op, result.clause) for result in [*unknown, *cut_short] if result.verdict in FAULTS})
        notes.append(f"clauses and dtypes that are newer than the old report are not compared: {faulty} broken there")
    seeds = [(old_origin(key).seed, new_origin(key).seed) for key in same_inputs if key in before]
    if differing := next((f"{was} and {now}" for was, now in seeds if was != now), ""):
        notes.append(f"the seeds differ ({differing}), so numbers of failures are not compared")
    elif not all(same for key, same in same_inputs.items() if key in before):
        notes.append("the old report was made with other inputs, so numbers of failures are not compared")
    elif any(result.key in before and _is_recounted(before[result.key], result) for result in after):
        notes.append("where the numbers of values judged differ, numbers of failures are not compared")
    changes.sort(key=lambda change: list(ChangeKind).index(change.kind))
    return Comparison(old, new, changes, notes, len(before.keys() - kinds.keys()))


def _origins(report: Report) -> Callable[[Key], Origin]:
    later, first = later_origins(report), Origin.of(report)
    return lambda key: later.get(key, first)


def _newer_operators(old: Report, new: Report) -> set[str]:
    """An upgrade of opspec must not fail a build that has not changed. A run of new operators alone is not excused."""
    later = later_origins(old)  # an update may have added only a part of an operator
    known = {*old.specified, *(result.op for result in old.results if result.key not in later)}
    checked = {result.op for result in new.results}
    return checked - known if checked & known else set()


def _split_by_age(old: Report, new: Report) -> tuple[list[Result], list[Result], list[Result]]:
    """The results that the old report could have had, those of a newer dtype or clause, and those of a newer operator.

    A clause is newer if the old report checked the whole operator in that dtype, and lacks it. An open one is never
    there unless it crashed.
    """
    keys = {result.key for result in old.results}
    with_own = {(result.op, result.dtype) for result in old.results if result.clause.startswith(f"{result.op}.")}
    whole = {(op, dtype) for op, dtype in with_own if (op, f"{SHARED}.dtype", dtype) in keys}
    newer_operators = _newer_operators(old, new)
    known, unknown, of_newer_operators = [], [], []
    for result in new.results:
        is_whole = (result.op, result.dtype) in whole
        if result.key in keys or (is_whole and result.level == "open"):
            known.append(result)
        elif result.op in newer_operators and not is_whole:
            of_newer_operators.append(result)
        elif is_whole or result.dtype not in old.dtypes:
            unknown.append(result)
        else:
            known.append(result)
    return known, unknown, of_newer_operators


def _without_newer_destinations(old: Origin, result: Result) -> Result:
    """A cast's result covers all of its destinations together, and the old report may not have known them all."""
    destinations = {
        name.split()[1].rstrip(","): verdict for name, verdict in result.variations.items() if name.startswith("to ")
    }
    if destinations.keys() <= set(old.dtypes):
        return result
    verdict = min(
        (verdict for name, verdict in destinations.items() if name in old.dtypes), key=VERDICTS.index, default="pass"
    )
    return result if verdict == result.verdict else replace(result, verdict=verdict, counterexample=None)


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


def _kind(old: Result | None, new: Result, same_inputs: bool) -> ChangeKind | None:
    was, now = old.verdict if old else "not-run", new.verdict
    if now in FAULTS and was not in FAULTS:
        return ChangeKind.BROKEN
    if now in _UNJUDGED:
        return None if was in _UNJUDGED else ChangeKind.UNDECIDED if new.undecided else ChangeKind.DROPPED
    if was in FAULTS and now not in FAULTS:
        return ChangeKind.FIXED
    if old is None:
        return None if now == "pass" else ChangeKind.NOTED
    if was != now:
        if was in _UNJUDGED or VERDICTS.index(now) > VERDICTS.index(was):
            return ChangeKind.NOTED if was in _UNJUDGED and now != "pass" else ChangeKind.BETTER
        return ChangeKind.WORSE if now in FAULTS else ChangeKind.NOTED
    if same_inputs and old.failed != new.failed and not _is_recounted(old, new):
        return ChangeKind.BETTER if new.failed < old.failed else ChangeKind.WORSE if now in FAULTS else ChangeKind.NOTED
    return ChangeKind.NOTED if old.variants != new.variants and now == "variant" else None
