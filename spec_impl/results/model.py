"""What a check finds. docs/report.md describes these records as JSON."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from spec_impl.formats import DTYPES
from spec_impl.results import tries
from spec_impl.results.accuracy import Accuracy, joined
from spec_impl.terms import Terms

# From the worst. The last two say that nothing was judged.
VERDICTS = ("crash", "timeout", "error", "fail", "warn", "variant", "pass", "unsupported", "not-run")
FAULTS = VERDICTS[:4]
TROUBLES = VERDICTS[:3]  # a call gave no answer
BROKEN = (*FAULTS, "warn")  # a broken SHOULD too
# Of the inputs that a seed gives. Raise it when they change, or a new input would fail an unchanged kernel's baseline.
REVISION = 7

# From the widest. The last is for a result of an earlier version of opspec.
REACHES = EVERYDAY, EDGE, RARE, UNKNOWN = "everyday", "edge", "rare", ""
NOTABLE = 0.01  # the error from which a result is plainly wrong, and not just inexact

SHAPE = "this shape"  # among the things that a counterexample needs
OTHER_SIZES = "other sizes than the example's"  # the same
SOME_SHAPES = "some shapes"  # among the kinds of call that are refused
ON_FORMULAS = ("conventions.formula", "conventions.grad-formula")  # between them, they count each value once

Key = tuple[str, str, str]  # an operator, a clause and a dtype


@dataclass(frozen=True, order=True)
class Distance:
    """How far a value is from the nearest that is accepted. A greater one is worse."""

    is_categorical: bool = False  # a NaN or an infinity for a number, or the reverse
    is_discrete: bool = False  # an integer or a bool, which no rounding explains
    steps: int = 0  # between neighbouring values of the dtype. It is 0 for a zero of the wrong sign.

    def __str__(self) -> str:
        if self.is_categorical:
            return "a NaN or an infinity"
        count = f"{self.steps:,}" if self.steps < 10**6 else f"{self.steps:.1e}"
        return count if self.is_discrete else f"{count} ULP" if self.steps else "the sign of a zero"


@dataclass(frozen=True)
class Counterexample:
    # `text`, `bits`, `dtype`, `shape` and `layout` for each operand
    inputs: dict[str, dict[str, Any]] = field(default_factory=dict)
    got: dict[str, Any] = field(default_factory=dict)  # `text`, and `bits` for a value
    expected: dict[str, Any] = field(default_factory=dict)
    repro: str = ""
    call: str = ""  # the call in one line
    where: str = ""  # the arrays that the values were in
    why: str = ""  # the rule that was broken
    off_by: str = ""  # how far the value is from the true result, in words
    error: float | None = None  # the greatest that was seen at this reach, as a fraction of the true result, up to 1
    reach: str = UNKNOWN  # of the call and its values
    needs: list[str] = field(default_factory=list)  # what the failure needs, other than its values
    features: list[str] = field(default_factory=list)  # of the call, as `--without` names them
    repeats: str = ""  # how often the same call failed again, unless it did every time
    fits: str = ""  # another reading of the formula, of which the wrong values are right results

    @property
    def worst_error(self) -> str:
        """Returns `error` in words, if it adds to `off_by`. The example is the simplest, and may only just fail."""
        if not (self.error and self.error >= NOTABLE and "from the true result" in self.off_by):
            return ""
        return f"{self.error:.0%}{' or more' if self.error == 1 else ''}"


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
    unjudged: int = 0  # values for which a derived bound was too wide to say anything
    too_wide: str = ""  # of which output that was over half, on ordinary inputs. The clause has then not passed.
    # A dtype can have several signatures, such as `to int8` or `slope=0.2`. These have the ones that did not pass.
    variations: dict[str, str] = field(default_factory=dict)  # the verdict of each that is broken
    # The reason for each that is unsupported, and for each kind of call that was refused or not made.
    refused: dict[str, str] = field(default_factory=dict)
    farthest: Distance | None = None  # among the wrong values
    # The rest is for comparing two reports.
    fingerprint: str = ""  # of what the clause asks
    is_unsteady: bool = False  # whether some failure did not come again in the same way
    tries: str = ""  # which were wrong, packed
    swept: str = ""  # the same for a sweep
    # Each verdict, or name in `refused`, that any seed or version of opspec would find, after its variation.
    basic: list[tuple[str, str]] = field(default_factory=list)

    @property
    def key(self) -> Key:
        return self.op, self.clause, self.dtype

    def is_milder_than(self, verdict: str) -> bool:
        return VERDICTS.index(self.verdict) > VERDICTS.index(verdict)

    @property
    def reach(self) -> str:
        if not (example := self.counterexample):
            return UNKNOWN
        is_wrong = self.verdict == "fail" or (self.verdict == "warn" and (example.error or 0) >= NOTABLE)
        return EDGE if example.reach == EVERYDAY and not is_wrong else example.reach

    def would_show(self, verdict: str, reach: str) -> bool:
        """Whether a failure is worse than the one that it shows, or as bad and of a wider reach."""
        if verdict != self.verdict or not self.counterexample:
            return self.is_milder_than(verdict)
        return REACHES.index(reach) < REACHES.index(self.counterexample.reach)

    def worsen(self, verdict: str, counterexample: Counterexample | None = None) -> None:
        """Of several verdicts the worst stands, with the first evidence of the widest reach."""
        if self.would_show(verdict, counterexample.reach if counterexample else UNKNOWN):
            self.verdict, self.counterexample, self.reason = verdict, counterexample, ""

    def count(self, checked: int, failed: int = 0) -> None:
        self.checked += int(checked)
        self.failed += int(failed)
        if checked:
            self.worsen("pass")

    def measure(self, distance: Distance | None) -> None:
        self.farthest = max(filter(None, [self.farthest, distance]), default=None)

    def add(self, other: "Result") -> None:
        self.count(other.checked, other.failed)
        self.measure(other.farthest)
        if self.would_show(other.verdict, other.counterexample.reach if other.counterexample else UNKNOWN):
            self.verdict, self.counterexample, self.reason = other.verdict, other.counterexample, other.reason
        self.variants = sorted({*self.variants, *other.variants})
        self.undecided += other.undecided
        self.unjudged += other.unjudged
        self.too_wide = self.too_wide or other.too_wide
        shared = self.variations.keys() & other.variations.keys()
        worst = {name: min(self.variations[name], other.variations[name], key=VERDICTS.index) for name in shared}
        self.variations, self.refused = self.variations | other.variations | worst, self.refused | other.refused
        self.is_unsteady |= other.is_unsteady
        self.tries, self.swept = tries.joined(self.tries, other.tries), tries.joined(self.swept, other.swept)
        self.basic = sorted({*self.basic, *other.basic})

    def refuse(self, reason: str, feature: str = "") -> None:
        """Without a `feature`, it is the dtype or the whole clause that the target lacks."""
        if feature:
            self.refused = {feature: reason} | self.refused
        if self.is_milder_than("unsupported"):
            self.verdict, self.reason = "unsupported", reason

    @property
    def broken(self) -> str:
        """The verdict for a wrong value."""
        return "warn" if self.level == "SHOULD" else "fail"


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
    variation: str = ""  # as in a result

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
    output: str = "result"  # or `grad_x`


@dataclass
class Report:
    target: dict[str, str]  # `name`, `version`, `device` and `mode`; `impl`, `impl_version` and `setup` if given
    results: list[Result]
    seed: int = 0
    sweeps: list[Sweep] = field(default_factory=list)
    large: list[LargeCall] = field(default_factory=list)
    specified: list[str] = field(default_factory=list)  # the operators that there were, selected or not
    to: list[str] = field(default_factory=list)  # the destinations that casts were limited to
    dtypes: list[str] = field(default_factory=lambda: list(DTYPES))  # those that there were, selected or not
    revision: int = REVISION
    terms: Terms = field(default_factory=Terms)
    matched: dict[str, str] = field(default_factory=dict)  # for each operator, the library's function
    passed_over: dict[str, str] = field(default_factory=dict)  # its other functions, with a reason for some
    accuracy: list[Accuracy] = field(default_factory=list)
    processor: str = ""  # of the machine, since a framework chooses its kernels by that

    @property
    def ok(self) -> bool:
        """Whether something was judged, no MUST is broken, and no sweep or wide bound left a clause open."""
        return bool(self.checked) and not (self.has_faults or self.has_undecided or self.too_wide)

    def has_destinations(self, to: Sequence[str]) -> bool:
        """Whether its casts were limited to these. A group such as `integer` may have gained dtypes since."""
        return self.to == [name for name in to if name in self.dtypes] and bool(self.to) == bool(to)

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
    def too_wide(self) -> list[Result]:
        return [result for result in self.results if result.too_wide]

    @property
    def title(self) -> str:
        name, version, device, mode = (self.target.get(key, "?") for key in ("name", "version", "device", "mode"))
        impl = " ".join(filter(None, map(self.target.get, ("impl", "impl_version"))))
        setup = ", after --setup" if "setup" in self.target else ""
        title = f"{f'{impl} on ' if impl else ''}{name} {version} ({device}, {mode}{setup})"
        return (f"{impl}, compiled by {version}" if name == "cpp" else title).replace("\n", "\\n")


@dataclass(frozen=True)
class Stage:
    """What one stage of a check found: the ordinary check, the sweeps, or the large calls."""

    results: Sequence[Result] = ()
    sweeps: Sequence[Sweep] = ()
    large: Sequence[LargeCall] = ()
    accuracy: Sequence[Accuracy] = ()


def merge(target: dict[str, str], seed: int, stages: Sequence[Stage], wanted: Collection[Key]) -> Report:
    """One result for each clause and dtype that the first stage has and that is wanted."""
    by_key: dict[Key, Result] = {}
    for stage in stages:
        for result in stage.results:
            if stage is not stages[0]:
                result = replace(result, tries="", swept=result.tries if result.failed else "", basic=[])
            if result.key in by_key:
                by_key[result.key].add(result)
            elif stage is stages[0] and result.key in wanted:
                by_key[result.key] = replace(result)
    for result in by_key.values():
        if result.verdict not in FAULTS:
            result.swept = ""
        if max(tries.grades_in(tries.unpack(result.tries)), default=0) <= tries.RIGHT:
            result.tries = ""
        if result.undecided and result.verdict in ("pass", "variant"):
            result.verdict, result.reason = "not-run", f"the sweep left {result.undecided:,} values undecided"
        if result.too_wide and result.verdict in ("pass", "variant", "not-run"):
            result.verdict, result.reason = "not-run", f"the derived bound is too wide for {result.too_wide}"
    sweeps, large = ([item for stage in stages for item in getattr(stage, name)] for name in ("sweeps", "large"))
    return Report(target, list(by_key.values()), seed, sweeps, large, accuracy=_accuracy(stages))


def _accuracy(stages: Sequence[Stage]) -> list[Accuracy]:
    """A sweep sends each input in one layout, so the ordinary check may still have seen the worst error."""
    swept = {record.key: record for record in joined(item for stage in stages[1:] for item in stage.accuracy)}
    return [
        replace(swept[item.key].joined(item.without_counts()), exhaustive=swept[item.key].exhaustive)
        if item.key in swept
        else item
        for item in joined(stages[0].accuracy)
    ]


def values_judged(results: list[Result]) -> int:
    """The other shared clauses look again at values that these have judged, so they count only when alone."""
    first = (result for result in results if result.clause.startswith(f"{result.op}.") or result.clause in ON_FORMULAS)
    return sum(result.checked for result in first) or sum(result.checked for result in results)
