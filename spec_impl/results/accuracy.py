"""The measured error of one output in one dtype."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

INFINITE = 1e300  # an error of this or more stands for ∞, which JSON lacks
_LONGEST_CALL = 48  # characters


@dataclass(frozen=True)
class Accuracy:
    op: str
    dtype: str
    output: str = "result"  # or `grad_x` and so on
    worst_ulp: float = 0.0  # among the inputs that have a normal result and no subnormal operand
    inputs: dict[str, dict[str, Any]] = field(default_factory=dict)  # as in a counterexample
    exhaustive: bool = False
    call: str = ""
    measured: int = 0  # results
    correctly_rounded: int = 0
    not_a_number: int = 0  # results that are NaN and should not be. They have no distance.
    worst_subnormal_ulp: float = 0.0  # among the other inputs
    # For a row operator: the worst error as a share of the bound that a MUST sets, and the call that has it.
    worst_share: float | None = None
    share_call: str = ""
    # The worst error in each stretch of the first operand's values, as a value and that error.
    curve: list[tuple[float, float]] = field(default_factory=list)

    @property
    def key(self) -> tuple[str, str, str]:
        return self.op, self.dtype, self.output

    @property
    def subject(self) -> str:
        return "the result" if self.output == "result" else f"the gradient for {self.output.removeprefix('grad_')}"

    @property
    def figure(self) -> str:
        """Rounded up, so that it can be given to `--ulp`, and so that 0.5 means correctly rounded."""
        if self.worst_ulp >= INFINITE:
            return "∞ ULP"
        if self.worst_ulp >= 10**6:
            return f"{self.worst_ulp:.1e} ULP"
        return f"{math.ceil(self.worst_ulp * 100) / 100:,.{2 if self.worst_ulp < 1000 else 0}f} ULP"

    @property
    def summary(self) -> str:
        """The worst error and its input. Where a row cancels, many ULP may be well within the bound."""
        share = f"; at most {self.worst_share:.2g} of its bound" if self.worst_share else ""
        return f"{self.figure}, at {self.call}{share}"

    def joined(self, other: "Accuracy") -> "Accuracy":
        """Of two sets of inputs together."""
        nearer = max(self, other, key=lambda item: -1 if item.worst_share is None else item.worst_share)
        return replace(
            other if other.worst_ulp > self.worst_ulp or not self.call else self,
            exhaustive=self.exhaustive and other.exhaustive,
            measured=self.measured + other.measured,
            correctly_rounded=self.correctly_rounded + other.correctly_rounded,
            not_a_number=self.not_a_number + other.not_a_number,
            worst_subnormal_ulp=max(self.worst_subnormal_ulp, other.worst_subnormal_ulp),
            worst_share=nearer.worst_share,
            share_call=nearer.share_call,
            curve=worst_by_stretch([*self.curve, *other.curve]),
        )

    def without_counts(self) -> "Accuracy":
        """For results that are counted elsewhere."""
        return replace(self, measured=0, correctly_rounded=0, not_a_number=0)


def joined(records: Iterable[Accuracy]) -> list[Accuracy]:
    """One for each operator, dtype and output."""
    by_key: dict[tuple[str, str, str], Accuracy] = {}
    for record in records:
        by_key[record.key] = by_key[record.key].joined(record) if record.key in by_key else record
    return list(by_key.values())


def worst_by_stretch(points: Iterable[tuple[float, float]]) -> list[tuple[float, float]]:
    """A stretch is a quarter of a binade in the everyday range, and wider the further out it is."""
    worst: dict[tuple[bool, int], tuple[float, float]] = {}
    for value, error in points:
        power = math.log2(abs(value))
        key = (
            value < 0,
            round(4 * power if abs(power) < 8 else math.copysign(32 + 6 * math.log2(abs(power) / 8), power)),
        )
        if key not in worst or error > worst[key][1]:
            worst[key] = value, error
    return sorted(worst.values())


def position(value: float) -> float:
    """Along a plot's axis of inputs, which gives the everyday range most of the room. Each sign has its own half."""
    power = math.log2(abs(value))
    return math.copysign(math.asinh(power / 4) + math.asinh(1100 / 4), value)


def lines(records: Sequence[Accuracy], is_brief: bool) -> Iterator[str]:
    """For one operator. If brief, the dtypes that are correctly rounded have no line of their own."""
    for output in dict.fromkeys(record.output for record in records):
        own = [record for record in records if record.output == output]
        best = [
            item for item in own if is_brief and item.worst_ulp <= 0.5 and not (item.exhaustive or item.not_a_number)
        ]
        if best:
            yield f"error of {own[0].subject} at most 0.5 ULP in {', '.join(record.dtype for record in best)}"
        for record in (record for record in own if record not in best):
            scope = " of all inputs" if record.exhaustive else ""
            nans = f", and {record.not_a_number:,} are NaN" if record.not_a_number else ""
            owner = "" if output == "result" else " of a gradient"
            yield f"worst error{owner}{scope} in {record.dtype}: {record.summary}{nans}"


def worst_of(records: Sequence[Accuracy]) -> Iterator[str]:
    """For one output, in a few words. Where a row cancels, its share of the bound says more than its ULP."""
    if shares := [item for item in records if item.worst_share]:
        nearest = max(shares, key=lambda item: item.worst_share or 0)
        yield f"worst error {nearest.worst_share:.0%} of its bound, in {nearest.dtype}"
    elif worst := max(records, key=lambda item: item.worst_ulp, default=None):
        scope = " of all inputs" if all(item.exhaustive for item in records) else ""
        place = f", at {worst.call}" if worst.worst_ulp > 0.5 and len(worst.call) <= _LONGEST_CALL else ""
        yield f"worst error{scope} {worst.figure}, in {worst.dtype}{place}"


def changes(old: Sequence[Accuracy], new: Sequence[Accuracy]) -> Iterator[str]:
    """A line for each figure that has moved."""
    before = {record.key: record for record in old}
    for record in new:
        if (earlier := before.get(record.key)) and earlier.figure != record.figure:
            word = "less" if record.worst_ulp > earlier.worst_ulp else "more"
            note = "" if earlier.exhaustive == record.exhaustive else " (only one of the two is of all inputs)"
            subject = f"{record.op} in {record.dtype}" + ("" if record.output == "result" else f", {record.subject}")
            yield f"{word} accurate: {subject}: {earlier.figure} → {record.figure}, at {record.call}{note}"
