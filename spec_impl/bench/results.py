"""What a run measured. `--json` writes these records as they are."""

import json
import statistics
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field

from spec_impl.bench.names import PEERS, TORCH


@dataclass(frozen=True)
class Row:
    suite: str
    kernel: str
    dtype: str
    layout: str
    power: int
    target: float | None  # for the ratio to torch eager
    seconds: dict[str, float]  # the median for our call, for each peer's and for the copy
    ratios: dict[str, list[float]]  # the quartiles of our time ÷ each of the others
    group: str = ""
    odd_shape: tuple[int, ...] = ()  # if there is one, 2^power is only near the size
    other_targets: dict[str, float] = field(default_factory=dict)
    absent: dict[str, str] = field(default_factory=dict)  # why a peer could not be timed

    @property
    def fastest(self) -> str | None:
        """The fastest of the peers that have this kernel."""
        return max((peer for peer in PEERS if peer in self.ratios), key=lambda peer: self.ratios[peer][1], default=None)

    def ratio(self, peer: str | None = None) -> float | None:
        """Our time ÷ this peer's, or else the fastest peer's."""
        peer = peer or self.fastest
        return self.ratios[peer][1] if peer in self.ratios else None

    @property
    def targets(self) -> dict[str, float]:
        return {TORCH: self.target, **self.other_targets} if self.target else {}

    @property
    def missed(self) -> list[str]:
        """The peers beside which our time is over its target."""
        return [peer for peer, target in self.targets.items() if round(self.ratio(peer) or 0, 2) > target]


@dataclass(frozen=True)
class Results:
    hardware: str
    torch: str
    rounds: int
    rows: list[Row]
    device: str = "cpu"

    def groups(self) -> dict[str, list[Row]]:
        """The cases that have a peer, by their line of the summary. A case that is in two suites counts once."""
        cases = {(row.kernel, row.dtype, row.layout, row.power, row.odd_shape): row for row in self.rows if row.group}
        groups: dict[str, list[Row]] = {}
        for row in cases.values():
            if row.fastest:
                groups.setdefault(row.group, []).append(row)
        return dict(sorted(groups.items()))

    def as_json(self) -> str:
        return json.dumps({"format": 1, **asdict(self)}, indent=1) + "\n"


def mean_ratio(rows: Iterable[Row], peer: str | None = None) -> float | None:
    """The geometric mean of the ratios to this peer, or else to each case's fastest."""
    ratios = [ratio for row in rows if (ratio := row.ratio(peer))]
    return statistics.geometric_mean(ratios) if ratios else None
