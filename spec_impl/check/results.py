"""What a check finds. docs/report.md describes these records as JSON."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

# From the worst. The last two say that nothing was judged.
VERDICTS = ("crash", "timeout", "error", "fail", "warn", "variant", "pass", "unsupported", "not-run")
FAULTS = VERDICTS[:4]


@dataclass(frozen=True)
class Counterexample:
    inputs: dict[str, dict[str, Any]]  # `text`, `bits`, `dtype`, `shape` and `layout` for each operand
    got: dict[str, Any]  # `text`, and `bits` for a value
    expected: dict[str, Any]
    repro: str
    call: str = ""  # the call in one line
    where: str = ""  # the arrays that the values were in
    why: str = ""  # the rule that was broken


@dataclass
class Result:
    clause: str
    op: str
    dtype: str
    verdict: str = "not-run"
    checked: int = 0
    failed: int = 0
    level: str = "MUST"
    variants: list[str] = field(default_factory=list)
    reason: str = ""  # why nothing was judged
    counterexample: Counterexample | None = None
    undecided: int = 0  # inputs of a sweep that the clause may cover, and that nothing judged

    @property
    def key(self) -> tuple[str, str, str]:
        return self.op, self.clause, self.dtype

    def is_milder_than(self, verdict: str) -> bool:
        return VERDICTS.index(self.verdict) > VERDICTS.index(verdict)

    def worsen(self, verdict: str, counterexample: Counterexample | None = None) -> None:
        """Of several verdicts the worst stands, with the first evidence for it."""
        if self.is_milder_than(verdict):
            self.verdict, self.counterexample, self.reason = verdict, counterexample, ""

    def count(self, checked: int, failed: int = 0) -> None:
        self.checked += int(checked)
        self.failed += int(failed)
        if checked:
            self.worsen("pass")

    def add(self, other: "Result") -> None:
        self.count(other.checked, other.failed)
        if self.is_milder_than(other.verdict):
            self.verdict, self.counterexample, self.reason = other.verdict, other.counterexample, other.reason
        self.variants = sorted({*self.variants, *other.variants})
        self.undecided += other.undecided

    def refuse(self, reason: str) -> None:
        if self.is_milder_than("unsupported"):
            self.verdict, self.reason = "unsupported", reason

    @property
    def broken(self) -> str:
        """The verdict for a wrong value."""
        return "warn" if self.level == "SHOULD" else "fail"


def merged(results: Iterable[Result]) -> list[Result]:
    """One result for each clause and dtype. A cast has several, since its dtype is its source's."""
    by_key: dict[tuple[str, str, str], Result] = {}
    for result in results:
        if result.key in by_key:
            by_key[result.key].add(result)
        else:
            by_key[result.key] = replace(result)
    return list(by_key.values())


@dataclass
class Sweep:
    """What became of every input of one operator in one dtype. The six counts after `inputs` add up to it."""

    op: str
    dtype: str
    inputs: int = 0
    by_table: int = 0  # judged by rows that need no reference
    screened: int = 0  # passed because the screen agreed
    audited: int = 0  # the screen agreed, and the reference judged them all the same
    decided: int = 0  # judged by the reference, since no screen agreed
    undecided: int = 0
    open: int = 0  # any result will do
    failed: int = 0
    audit_failed: int = 0
    screen: str = ""
    reason: str = ""  # why there was no sweep
    to: str = ""  # a cast's destination

    def add(self, other: "Sweep") -> None:
        self.screen = other.screen
        for name, count in vars(other).items():
            if isinstance(count, int):
                setattr(self, name, getattr(self, name) + count)


@dataclass
class LargeCall:
    """One operator on arrays too long for a 32-bit index."""

    op: str
    dtype: str
    elements: int = 0
    verdict: str = "not-run"
    differing: int = 0  # results unlike those of a short array
    reason: str = ""  # why it did not run


@dataclass
class Report:
    target: dict[str, str]  # `name`, `version`, `device` and `mode`; `impl` for a user's function
    results: list[Result]
    seed: int = 0
    sweeps: list[Sweep] = field(default_factory=list)
    large: list[LargeCall] = field(default_factory=list)
    specified: list[str] = field(default_factory=list)  # the operators that there were, selected or not
    to: list[str] = field(default_factory=list)  # the destinations that casts were limited to
    by_task: dict[str, list[Result]] = field(default_factory=dict, compare=False)  # before merging; never written

    @property
    def checked(self) -> int:
        return values_judged(self.results)

    @property
    def has_faults(self) -> bool:
        return any(result.verdict in FAULTS for result in self.results)

    @property
    def has_undecided(self) -> bool:
        return any(result.undecided for result in self.results)

    @property
    def title(self) -> str:
        name, version, device, mode = (self.target.get(key, "?") for key in ("name", "version", "device", "mode"))
        impl = self.target.get("impl")
        if name == "cpp":
            return f"{impl}, compiled by {version}"
        return f"{f'{impl} on ' if impl else ''}{name} {version} ({device}, {mode})"


def values_judged(results: list[Result]) -> int:
    """The shared clauses look again at values that an operator's own have judged, so they count only when alone."""
    own = sum(result.checked for result in results if result.clause.startswith(f"{result.op}."))
    return own or sum(result.checked for result in results)
