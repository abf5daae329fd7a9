"""How long to wait for a call."""

from dataclasses import dataclass

_SHORTEST = 2.0  # seconds


@dataclass
class Patience:
    """How long to wait for one operator. Finding the input behind a hang takes more hangs, so those are cut short."""

    limit: float
    has_hung: bool = False
    _slowest: float = 0.0
    _largest: int = 64  # elements; no call this small is slow for its size

    def seconds_for(self, size: int) -> float:
        """The limit once a call's imports are done. A hang costs the worker, and the next one has to import again."""
        if not self.has_hung or size > self._largest:
            return self.limit
        return min(self.limit, max(_SHORTEST, self.limit / 10, 10 * self._slowest))

    def answered(self, size: int, seconds: float) -> None:
        self._largest, self._slowest = max(self._largest, size), max(self._slowest, seconds)
