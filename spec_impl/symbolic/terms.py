"""Integer expressions and claims about them, and what they mean on Python's integers."""

import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any


@dataclass(frozen=True)
class Term:
    head: str | int  # an operation; without arguments, a variable or a number
    arguments: tuple["Term", ...] = ()
    text: str = field(default="", compare=False)  # as it was written

    def walk(self) -> Iterator["Term"]:
        """Every part, after its own parts."""
        for argument in self.arguments:
            yield from argument.walk()
        yield self


def tdiv(x: int, y: int) -> int:
    """C++'s `/`, which rounds toward zero."""
    return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


def tmod(x: int, y: int) -> int:
    """C++'s `%`, which takes the sign of x."""
    return x - y * tdiv(x, y)


Operations = Mapping[str, Callable[..., Any]]

DIVISIONS: Operations = {"//": operator.floordiv, "%": operator.mod, "tdiv": tdiv, "tmod": tmod}
RING: Operations = {"+": operator.add, "-": operator.sub, "*": operator.mul, "neg": operator.neg}
COMPARISONS: Operations = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
LOGIC: Operations = {"and": lambda *parts: all(parts), "or": lambda *parts: any(parts), "not": operator.not_}
_PYTHON: Operations = {**RING, **DIVISIONS, **COMPARISONS, **LOGIC, "min": min, "max": max, "abs": abs}


def evaluate(term: Term, values: Mapping[str, int], bits: int | None = None) -> int:
    """Nothing short-circuits, so a zero divisor anywhere raises. With `bits`, the result of each step wraps."""
    if isinstance(term.head, int):
        return term.head
    if not term.arguments:
        return values[term.head]
    result: int = _PYTHON[term.head](*(evaluate(argument, values, bits) for argument in term.arguments))
    return result if bits is None or isinstance(result, bool) else wrap(result, bits)


def wrap(value: int, bits: int) -> int:
    half = 1 << bits - 1
    return (value + half) % (2 * half) - half


def fits(value: int, bits: int | None) -> bool:
    return bits is None or wrap(value, bits) == value


def digits(value: int) -> str:
    return str(Decimal(value))  # `str` refuses an integer of more than 4,300 digits


def assignment(values: Mapping[str, int]) -> str:
    return ", ".join(f"{name} = {digits(value)}" for name, value in values.items())


def variables(terms: Iterable[Term]) -> list[str]:
    return sorted({part.head for part in _parts(terms) if isinstance(part.head, str) and not part.arguments})


def divisors(terms: Iterable[Term]) -> list[Term]:
    return list(dict.fromkeys(part.arguments[1] for part in _parts(terms) if part.arguments and part.head in DIVISIONS))


def _parts(terms: Iterable[Term]) -> Iterator[Term]:
    return (part for term in terms for part in term.walk())


def smallest_first(names: Sequence[str]) -> Iterator[dict[str, int]]:
    """Every assignment of integers, in order of its largest magnitude."""
    yield dict.fromkeys(names, 0)
    if not names:
        return
    inner = [0]
    for size in itertools.count(1):
        edge = [size, -size]
        # Building each shell from the place of its first largest value skips the points inside it.
        for first in reversed(range(len(names))):
            choices = [*[inner] * first, edge, *(inner + edge for _ in names[first + 1 :])]
            yield from (dict(zip(names, point, strict=True)) for point in itertools.product(*choices))
        inner += edge
