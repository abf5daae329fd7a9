"""What every form of a report shows: each operator's tally, and its failures grouped across dtypes."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from spec_impl.results.model import FAULTS, VERDICTS, Counterexample, Report, Result

Key = TypeVar("Key", bound=Hashable)
Item = TypeVar("Item")

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Finding:
    """One clause, broken in the same way in one or more dtypes."""

    results: list[Result]

    @property
    def shown(self) -> Result:
        """The result whose counterexample is the easiest to read, in float32 if that is as easy."""

        def effort(result: Result) -> tuple[int, bool]:
            example = result.counterexample
            return (len(example.call + example.where) // 8 if example else 10**6), result.dtype not in (
                "float32",
                "int32",
                "complex64",
            )

        return min(self.results, key=effort)

    @property
    def example(self) -> Counterexample | None:
        return self.shown.counterexample

    @property
    def subject(self) -> str:
        """The clause, and the operator too if the clause is a shared one."""
        clause, op = self.shown.clause, self.shown.op
        return clause if clause.startswith(f"{op}.") else f"{clause} of {op}"

    @property
    def fields(self) -> dict[str, str]:
        if not (example := self.example):
            return {"reason": self.shown.reason} if self.shown.reason else {}
        place = ", ".join(filter(None, [self.shown.dtype, example.where]))
        fields = {"input": example.call and f"{example.call}  [{place}]", "got": example.got["text"]}
        fields |= {"expected": example.expected["text"], "why": example.why}
        return {label: text for label, text in fields.items() if text}

    @property
    def dtypes(self) -> str:
        return ", ".join(result.dtype for result in self.results)

    @property
    def share(self) -> str:
        failed, checked = (sum(getattr(result, name) for result in self.results) for name in ("failed", "checked"))
        return f"{failed:,} of {checked:,}"


def grouped(results: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for result in results:
        groups.setdefault(key(result), []).append(result)
    return groups


def findings(results: Iterable[Result]) -> list[Finding]:
    """From the worst."""
    broken = [result for result in results if result.verdict in (*FAULTS, "warn")]
    groups = grouped(broken, lambda result: (result.op, result.clause, result.verdict))
    return sorted(map(Finding, groups.values()), key=lambda finding: VERDICTS.index(finding.shown.verdict))


def worst(results: Iterable[Result]) -> str:
    """What is undecided anywhere has not passed."""
    results = list(results)
    verdict = min((result.verdict for result in results), key=VERDICTS.index)
    return "not-run" if verdict in ("pass", "variant") and any(result.undecided for result in results) else verdict


def tally(results: Iterable[Result]) -> str:
    """How many clauses have each verdict, taking a clause's worst across its dtypes."""
    counts = Counter(map(worst, grouped(results, lambda result: (result.op, result.clause)).values()))
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS if counts[verdict])


def variants(results: Iterable[Result]) -> dict[str, list[str]]:
    """The dtypes in which each variant was taken."""
    taken: dict[str, dict[str, None]] = {}
    for result in results:
        for name in result.variants:
            taken.setdefault(name, {})[result.dtype] = None
    return {name: list(dtypes) for name, dtypes in taken.items()}


def unsupported_dtypes(results: Iterable[Result]) -> list[str]:
    by_dtype = grouped(results, lambda result: result.dtype)
    return [dtype for dtype, group in by_dtype.items() if worst(group) == "unsupported"]


def refusals(results: Iterable[Result]) -> dict[str, str]:
    """The reason for each parameter's value, or operand's dtype, that was refused where something else was checked."""
    return {name: reason for result in results if result.checked for name, reason in result.refused.items()}


def conclusion(report: Report) -> str:
    if not (report.checked or report.has_faults):
        return "Nothing was checked."
    broken = {(result.op, result.clause) for result in report.results if result.verdict in FAULTS}
    verdict = (
        f"{len(broken)} {'clause is' if len(broken) == 1 else 'clauses are'} broken" if broken else "No MUST is broken"
    )
    if report.has_undecided and not broken:
        verdict = "No MUST was seen to break, but a sweep left values undecided"
    return f"{verdict}. {report.checked:,} {'value was' if report.checked == 1 else 'values were'} judged."


def coverage(report: Report, op: str) -> Iterator[str]:
    """A line for each of an operator's sweeps, and for its large call."""
    skipped: dict[str, dict[str, None]] = {}
    own = [sweep for sweep in report.sweeps if sweep.op == op]
    for sweep in own:
        dtypes = f"{sweep.dtype} to {sweep.to}" if sweep.to else ", ".join(filter(None, [sweep.dtype, sweep.variation]))
        if sweep.reason:
            # A cast's source is named alone if the reason holds for all its destinations.
            is_shared = all(other.reason == sweep.reason for other in own if other.dtype == sweep.dtype)
            skipped.setdefault(sweep.reason, {})[sweep.dtype if is_shared else dtypes] = None
            continue
        counts = {
            "judged by the table": sweep.by_table,
            f"passed by the {sweep.screen} screen": sweep.screened,
            "audited": sweep.audited,
            "decided by the reference": sweep.decided,
            "open": sweep.open,
            "undecided": sweep.undecided,
        }
        shares = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
        audit = f", of which the screen had passed {sweep.audit_failed:,}" if sweep.audit_failed else ""
        yield f"swept {dtypes}, {sweep.inputs:,} inputs: {shares}; {sweep.failed:,} wrong{audit}"
    for reason, names in skipped.items():
        yield f"not swept ({reason}): {', '.join(names)}"
    for call in (call for call in report.large if call.op == op):
        detail = call.reason or (f"{call.differing:,} differ from a short array's" if call.differing else "")
        size = f" of {call.elements:,} {call.dtype}" if call.elements else ""
        yield f"large array{size}: {', '.join(filter(None, [call.verdict, detail]))}"


def printable(text: str) -> str:
    """Text from a target or a file, with control characters shown and not obeyed."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
