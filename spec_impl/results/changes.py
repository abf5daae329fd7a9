"""What differs between two reports."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from spec_impl.results.accuracy import changes as accuracy_changes
from spec_impl.results.differences import ChangeKind, Difference, Pair, Setting, is_amended
from spec_impl.results.model import FAULTS, TROUBLES, VERDICTS, Key, Report, Result
from spec_impl.results.summary import Finding, grouped
from spec_impl.results.updates import Origin, later_origins
from spec_impl.spec.model import SHARED

_NEW_BASELINE = "Write a new baseline with --json, from a build that you trust."
_OFTEN = 20  # if one call in so many fails, the first two may both fail


class _Entry(NamedTuple):
    old: Result | None
    new: Result
    difference: Difference


@dataclass(frozen=True)
class Change:
    """One clause, changed in the same way in one or more dtypes. A refusal may be in several clauses."""

    kind: ChangeKind
    old: list[Result]  # empty if the old report lacks the clause
    new: list[Result]
    differences: list[Difference]  # one for each of `new`

    @property
    def transition(self) -> str:
        if summary := self.differences[0].summary:
            return summary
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
        pairs = list(zip(self.new, self.differences, strict=True))
        results = [result if item.has_example else replace(result, counterexample=None) for result, item in pairs]
        if self.old and self.differences[0].has_example and not any(result.counterexample for result in results):
            results = self.old
        shown = Finding(results).shown
        return Finding(results, remarks=next(item.fields for result, item in pairs if result.key == shown.key))

    def of(self, key: Key) -> "Change":
        """The part that is about one result."""
        place = [result.key for result in self.new].index(key)
        old = [result for result in self.old if result.key == key]
        return Change(self.kind, old, [self.new[place]], [self.differences[place]])


@dataclass(frozen=True)
class Comparison:
    old: Report
    new: Report
    changes: list[Change]
    notes: list[str]
    left_out: int  # results of `old` that `new` did not select
    warning: str = ""  # why the two cannot be compared in full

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
    old, new = _with_bad_luck(old, new), _with_bad_luck(new, old)
    before = {result.key: result for result in old.results}
    old_origin, new_origin = _origins(old), _origins(new)
    known, unknown, of_newer_operators = _split_by_age(old, new)
    after = [_without_newer_destinations(old_origin(result.key), result) for result in known] + _cured(old, new)
    amended = {result.op for result in after if result.key in before and is_amended(before[result.key], result)}
    amended |= {item.op for item in unknown if item.clause.startswith(f"{item.op}.") and item.dtype in old.dtypes}
    was_unsteady, is_unsteady = ({item.op for item in side.results if item.is_unsteady} for side in (old, new))
    rounded = {record.op for record in [*old.accuracy, *new.accuracy]}

    entries: list[_Entry] = []
    doubts: dict[str, None] = {}
    for (op, dtype), results in grouped(after, lambda result: (result.op, result.dtype)).items():
        siblings = [(before[result.key], result) for result in results if result.key in before]
        longer = _longer_checks(old, new, op, dtype)
        for result in results:
            was, now = old_origin(result.key), new_origin(result.key)
            other_inputs = _other_inputs(was, now) or ("some clauses have changed" if op in amended else "")
            setting = Setting(
                other_inputs,
                was.revision,
                was.revision == now.revision,
                was.dtypes,
                siblings,
                op in was_unsteady,
                op in is_unsteady,
                is_cpp=new.target.get("name") == "cpp",
                is_rounded=op in rounded,
                **longer,
            )
            earlier = before.get(result.key)
            entries += [_Entry(earlier, result, item) for item in Pair(earlier, result, setting).differences()]
            if earlier and other_inputs:
                doubts[other_inputs] = None
            elif earlier and _is_recounted(earlier, result):
                doubts["the old report does not say which inputs were wrong"] = None

    warning = f"Not everything could be compared, since {' and '.join(doubts)}. {_NEW_BASELINE}" if doubts else ""
    notes = [note.replace("\n", "\\n") for note in _notes_on_settings(old, new)]
    if newer := {result.op for result in of_newer_operators}:
        faulty = len({result.op for result in of_newer_operators if result.verdict in FAULTS})
        notes.append(
            f"operators that are newer than the old report are not compared: {len(newer)}, {faulty} with faults"
        )
    cut_short = [result for result, kept in zip(known, after, strict=False) if kept.verdict != result.verdict]
    if unknown or cut_short:
        faulty = len({(result.op, result.clause) for result in [*unknown, *cut_short] if result.verdict in FAULTS})
        notes.append(f"clauses and dtypes that are newer than the old report are not compared: {faulty} broken there")
    if newer or unknown or cut_short:
        warning = warning or f"Not everything could be compared, since opspec now checks more. {_NEW_BASELINE}"
    left_out = len(before.keys() - {result.key for result in after})
    return Comparison(old, new, _changes(entries), notes, left_out, warning)


def _with_bad_luck(report: Report, other: Report) -> Report:
    """A check gives up if no call is answered. That may be chance, if in the other run calls often failed by chance."""
    unlucky = {op for op, results in grouped(other.results, lambda item: item.op).items() if _often_fails(results)}
    answered = {(item.op, item.dtype) for item in report.results if item.checked > item.failed}
    results = [
        replace(item, is_unsteady=True, tries="")
        if item.verdict in TROUBLES and item.op in unlucky and (item.op, item.dtype) not in answered
        else item
        for item in report.results
    ]
    return replace(report, results=results)


def _often_fails(results: list[Result]) -> bool:
    failed = sum(item.failed for item in results if item.is_unsteady and item.verdict in TROUBLES)
    answered = sum(item.checked for item in results if item.clause == f"{SHARED}.shape")
    return failed > 0 and _OFTEN * failed >= answered


def _changes(entries: list[_Entry]) -> list[Change]:
    def likeness(entry: _Entry) -> tuple[object, ...]:
        old, new, difference = entry
        clause = "" if difference.is_about_calls else new.clause
        return new.op, clause, difference.kind, difference.summary or (old and old.verdict, new.verdict)

    changes = []
    for group in grouped(entries, likeness).values():
        old, new, differences = zip(*group, strict=True)
        changes.append(Change(differences[0].kind, list(filter(None, old)), list(new), list(differences)))
    return sorted(changes, key=lambda change: list(ChangeKind).index(change.kind))


def _is_recounted(old: Result, new: Result) -> bool:
    """Without tries there are only counts, which say little unless as many values were judged."""
    return old.verdict == new.verdict == "fail" and old.checked != new.checked and not old.fingerprint


def _other_inputs(old: Origin, new: Origin) -> str:
    if (old.revision, old.dtypes) != (new.revision, new.dtypes):
        return "another version of opspec chose the old inputs"
    return f"the seeds differ ({old.seed} and {new.seed})" if old.seed != new.seed else ""


def _longer_checks(old: Report, new: Report, op: str, dtype: str) -> dict[str, bool]:
    """The fields of a setting that are about sweeps and large calls."""

    def wrong(report: Report) -> dict[tuple[str, str], int]:
        """How many results each found wrong. The seed chooses those that a sweep audits, so they do not count."""
        sweeps = [item for item in report.sweeps if (item.op, item.dtype, item.reason) == (op, dtype, "")]
        large = [item for item in report.large if (item.op, item.dtype, item.reason) == (op, dtype, "")]
        counts = {("sweep", item.variation or item.to): item.failed - item.audit_failed for item in sweeps}
        return counts | {
            ("large", item.output): max(item.differing, 1) if item.verdict in FAULTS else 0 for item in large
        }

    before, now = wrong(old), wrong(new)
    grown = {kind for kind, name in before.keys() & now.keys() if now[kind, name] > before[kind, name]}
    is_whole = not any(item.undecided for item in old.sweeps if (item.op, item.dtype) == (op, dtype))
    return {
        "has_extra": bool(now.keys() - before.keys()),
        "lacks_extra": bool(before.keys() - now.keys()),
        "has_both_sweeps": is_whole and any(kind == "sweep" for kind, _ in before.keys() & now.keys()),
        "has_large_loss": "large" in grown and old.seed == new.seed and old.revision == new.revision,
        "has_longer_loss": is_whole and bool(grown),
    }


def _notes_on_settings(old: Report, new: Report) -> Iterator[str]:
    for field in ("name", "device", "mode"):
        if old.target.get(field) != new.target.get(field):
            yield f"the {field} was {old.target.get(field)}, and is now {new.target.get(field)}"
    if old.target.get("setup") != new.target.get("setup"):
        yield f"--setup was {old.target.get('setup', 'not given')}, and is now {new.target.get('setup', 'not given')}"
    if old.terms != new.terms:
        yield f"the options were {str(old.terms) or 'the default'}, and are now {str(new.terms) or 'the default'}"
    if not old.has_destinations(new.to):
        yield f"the casts were to {', '.join(old.to) or 'all'}, and are now to {', '.join(new.to) or 'all'}"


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

    A clause is newer if the old report checked the whole operator in that dtype, and lacks it. So is a shared
    one, if an earlier version checked the shared clauses. An open one is never there unless it crashed.
    """
    keys = {result.key for result in old.results}
    with_own = {(result.op, result.dtype) for result in old.results if result.clause.startswith(f"{result.op}.")}
    whole = {(op, dtype) for op, dtype in with_own if (op, f"{SHARED}.dtype", dtype) in keys}
    newer_operators = _newer_operators(old, new)
    known, unknown, of_newer_operators = [], [], []
    for result in new.results:
        is_whole = (result.op, result.dtype) in whole
        had_shared = old.revision < new.revision and (result.op, f"{SHARED}.dtype", result.dtype) in keys
        if result.key in keys or (is_whole and result.level == "open"):
            known.append(result)
        elif result.op in newer_operators and not is_whole:
            of_newer_operators.append(result)
        elif is_whole or result.dtype not in old.dtypes or (had_shared and result.clause.startswith(f"{SHARED}.")):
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
    return [replace(result, verdict="pass", failed=0, counterexample=None, tries="", swept="") for result in cured]
