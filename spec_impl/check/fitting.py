"""Which allowances would explain a broken clause. One is named only if it explains every failure of that clause."""

from collections.abc import Callable

from spec_impl.allowances import ALLOWANCES, NOTHING, Allowed, choices


class Fitting:
    """The choices of allowances that have explained each failure of one clause so far."""

    def __init__(self, allowed: Allowed) -> None:
        self._allowed, self._choices = allowed, choices(ALLOWANCES - allowed)
        self._has_evidence = False

    def note(
        self, explains: Callable[[Allowed], bool], is_evidence: Callable[[Allowed], bool] = lambda _: True
    ) -> None:
        """Takes one failure. It is no evidence for a bound that is so wide that it would take zeros too."""
        # Most faults fit nothing, which the widest choice shows at once.
        if not (self._choices and explains(self._allowed | self._choices[-1])):
            self._choices = []
            return
        kept: list[Allowed] = []
        for choice in self._choices:
            if any(less <= choice for less in kept) or explains(self._allowed | choice):
                kept.append(choice)
        self._choices = kept
        self._has_evidence = self._has_evidence or is_evidence(self._allowed | kept[0])

    def best(self) -> Allowed:
        """Returns the fewest further allowances that explain them all."""
        return self._choices[0] if self._choices and self._has_evidence else NOTHING
