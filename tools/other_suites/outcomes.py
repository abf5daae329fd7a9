"""What became of each case, and the counts."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Any

Case = tuple[str, Callable[[], None]]  # an operator's name, and a function that raises unless the two sides agree
_VERDICTS = ("agreed", "differed", "not expressible")


class InexpressibleError(Exception):
    """The case uses an option that our signature lacks."""


def refuse(**is_used: Any) -> None:
    for option, used in is_used.items():
        if used:
            raise InexpressibleError(option)


def report(title: str, cases: Iterable[Case]) -> None:
    counts: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
    for name, compare in cases:
        counts[name][_outcome(compare)] += 1
    print(f"\n{title}: {_totals(sum(counts.values(), Counter()))}")
    for name, outcomes in counts.items():
        print(f"  {name}: {_totals(outcomes)}")
        for (verdict, reason), count in sorted(outcomes.items()):
            if reason:
                print(f"    {count} {verdict}: {reason}")


def _outcome(compare: Callable[[], None]) -> tuple[str, str]:
    try:
        compare()
    except InexpressibleError as option:
        return "not expressible", str(option)
    except Exception as error:
        return "differed", f"{type(error).__name__}: {' '.join(str(error).split())}"
    return "agreed", ""


def _totals(outcomes: Counter[tuple[str, str]]) -> str:
    verdicts = Counter(verdict for verdict, _ in outcomes.elements())
    return ", ".join(f"{verdicts[verdict]} {verdict}" for verdict in _VERDICTS)
