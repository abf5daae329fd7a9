"""What a call of a formula costs, given its sizes. Attention grows with the square of one, and a loop adds steps."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import log2, prod

from spec_impl.assumptions import Sizes

# Gives the steps of a call and the elements in them, or None if the formula does not take those sizes.
Measure = Callable[[Sizes], tuple[int, int] | None]

# In the units of the budget:
_STEP = 600
_ELEMENT = 1 / 8


@dataclass(frozen=True)
class _Growth:
    """A constant, and a term that has a power of each size."""

    constant: float
    factor: float
    powers: Mapping[str, int]

    @staticmethod
    def through(base: Sizes, first: int, grown: Mapping[str, tuple[int, int] | None]) -> "_Growth":
        """`first` is the count at `base`. `grown` has those at twice and four times each size."""
        powers, term = {}, 0.0
        for name, counts in grown.items():
            twice, four_times = counts or (2 * first, 4 * first)
            if four_times > twice > first:
                powers[name] = max(round(log2((four_times - twice) / (twice - first)) + 0.25), 1)
                term = max(term, min((twice - first) / (2 ** powers[name] - 1), first))
        return _Growth(first - term, term / prod(base[name] ** power for name, power in powers.items()), powers)

    def at(self, sizes: Sizes) -> float:
        return self.constant + self.factor * float(prod(sizes[name] ** power for name, power in self.powers.items()))


class Costs:
    def __init__(self, base: Sizes, measure: Measure) -> None:
        steps, elements = measure(base) or (0, 0)
        counts = {name: [measure({**base, name: times * base[name]}) for times in (2, 4)] for name in base}

        def growth(part: int, first: int) -> _Growth:
            grown = {name: two and four and (two[part], four[part]) for name, (two, four) in counts.items()}
            return _Growth.through(base, first, grown)

        self._steps, self._elements = growth(0, steps), growth(1, elements)

    def of(self, sizes: Sizes) -> int:
        return int(_STEP * self._steps.at(sizes) + _ELEMENT * self._elements.at(sizes))
