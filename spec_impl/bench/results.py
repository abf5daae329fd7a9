"""What a run measured. `--json` writes these records as they are."""

import json
import statistics
from collections.abc import Iterable
from dataclasses import asdict, dataclass

from spec_impl.bench.peers import TORCH


@dataclass(frozen=True)
class Row:
    suite: str
    kernel: str
    dtype: str
    layout: str
    power: int
    target: float | None
    seconds: dict[str, float]  # the median for our call and for each peer's
    ratios: dict[str, list[float]]  # the quartiles of our time ÷ each peer's
    group: str = ""

    @property
    def ratio(self) -> float | None:
        """To torch eager, if it has this kernel."""
        return self.ratios[TORCH][1] if TORCH in self.ratios else None

    @property
    def is_miss(self) -> bool:
        return self.ratio is not None and self.target is not None and round(self.ratio, 2) > self.target


@dataclass(frozen=True)
class Results:
    hardware: str
    torch: str
    rounds: int
    rows: list[Row]

    def of(self, suite: str) -> list[Row]:
        return [row for row in self.rows if row.suite == suite]

    def groups(self) -> dict[str, list[Row]]:
        """The cases that torch also has, by their line of the summary."""
        groups: dict[str, list[Row]] = {}
        for row in self.rows:
            if row.group and row.ratio:
                groups.setdefault(row.group, []).append(row)
        return dict(sorted(groups.items()))

    def as_json(self) -> str:
        return json.dumps({"format": 1, **asdict(self)}, indent=1) + "\n"


def mean_ratio(rows: Iterable[Row]) -> float | None:
    """The geometric mean of the ratios to torch eager."""
    ratios = [row.ratio for row in rows if row.ratio]
    return statistics.geometric_mean(ratios) if ratios else None
