"""The grammar of a clause table's cells, which docs/clauses.md describes."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

from spec_impl.spec.classes import NAMES, RELATIONS, Bound, Class


@dataclass(frozen=True)
class OperandValue:
    name: str
    absolute: bool = False
    negated: bool = False


@dataclass(frozen=True)
class Computed:
    """What a function gives, with a tolerance. No `function` means the operator's reference."""

    function: str = ""
    ulps: int | None = None
    distance: Fraction | str | None = None  # a number, or the function that computes it


@dataclass(frozen=True)
class Raises:
    pass


@dataclass(frozen=True)
class Pair:
    """A complex number, by its parts."""

    real: Class | OperandValue | Computed
    imag: Class | OperandValue | Computed


@dataclass(frozen=True)
class Comparison:
    left: str
    relation: str
    right: str


@dataclass(frozen=True)
class Condition:
    test: Comparison | str  # a function's name
    inverted: bool


Term = Class | OperandValue | Computed | Raises | Pair
Input = tuple[Class, ...]  # one class, or one for each part


class CellError(ValueError):
    pass


_SPELLINGS = {"−": "-", "–": "-", "‑": "-", "+/-": "±", ">=": "≥", "<=": "≤", "!=": "≠", "==": "="}
_NUMBER = r"[+-]?\d{1,40}(?:\.\d{1,40})?(?:e[+-]?\d{1,3})?"
_RELATION = f"[{''.join(RELATIONS)}]"
_NAME = r"`(\w+)`"


@lru_cache(maxsize=1024)
def parse_inputs(cell: str) -> tuple[Input, ...]:
    if number := re.search(r"\d+,\d+(?![^(]*\))", cell):
        raise CellError(f"`{number[0]}` could be one number or two: write no comma in a number, and `, ` in a list")
    return tuple(tuple(map(_class, _parts(item))) for item in re.split(r", ?(?![^(]*\))", _plain(cell)))


def parse_conditions(cell: str, operands: Collection[str]) -> tuple[Condition, ...]:
    return tuple(_condition(text, operands) for text in _plain(cell).split(" and ")) if cell else ()


def parse_results(cell: str, operands: Collection[str]) -> tuple[Term, ...]:
    terms: list[Term] = []
    for text in _plain(cell).split(" or "):
        if text == "raises":
            terms.append(Raises())
        else:
            parts = [_value(part, operands) for part in _parts(text)]
            terms.append(Pair(*parts) if len(parts) == 2 else parts[0])
    return tuple(terms)


def _plain(cell: str) -> str:
    """One spelling for each sign, and lower case."""
    text = cell.lower()
    for typed, sign in _SPELLINGS.items():
        text = text.replace(typed, sign)
    text = re.sub(r"(?<![\w`])inf(?:inity)?\b", "∞", text)
    text = re.sub(r"(?<=[±+-])0\.0+\b", "0", text)  # as a literal, −0.0 would be either zero
    return re.sub(r"(?<![±+-])∞", "+∞", text)


def _parts(text: str) -> list[str]:
    pair = re.fullmatch(r"\(([^,]+),([^,]+)\)", text.strip())
    return [part.strip() for part in (pair.groups() if pair else [text])]


def _class(text: str) -> Class:
    inverted, body = text.startswith("not "), text.removeprefix("not ")
    name, relation, bound = [*map(str.strip, re.split(f"({_RELATION})", body, maxsplit=1)), "", ""][:3]
    if relation and name in (*NAMES, "") and (limit := _bound(bound)) is not None:
        return Class(name or "any", relation, limit, inverted)
    if body in NAMES:
        return Class(body, inverted=inverted)
    if (literal := _bound(body)) is not None:
        return Class("any", "=", literal, inverted)
    raise CellError(f"cannot read `{text}`" if text else "a value is missing")


def _bound(text: str) -> Bound | None:
    if text in ("min", "max"):
        return text
    if text in ("false", "true"):
        return Fraction(text == "true")
    return Fraction(text) if re.fullmatch(_NUMBER, text) else None


def _condition(text: str, operands: Collection[str]) -> Condition:
    inverted, body = text.startswith("not "), text.removeprefix("not ")
    if named := re.fullmatch(_NAME, body):
        return Condition(named[1], inverted)
    compared = re.fullmatch(rf"(\w+) ?({_RELATION}) ?(\w+)", body)
    if compared and compared[1] in operands and compared[3] in operands:
        return Condition(Comparison(*compared.groups()), inverted)
    raise CellError(f"cannot read the condition `{text}`")


def _value(text: str, operands: Collection[str]) -> Class | OperandValue | Computed:
    if text == "exact":
        return Computed()
    if (operand := re.fullmatch(r"(-?)`?(?:abs\((\w+)\)|(\w+))`?", text)) and (operand[2] or operand[3]) in operands:
        return OperandValue(operand[2] or operand[3], absolute=bool(operand[2]), negated=bool(operand[1]))
    if named := re.fullmatch(_NAME, text):
        return Computed(named[1])
    if near := re.fullmatch(rf"within (\d{{1,9}}) ?ulps?(?: of {_NAME})?", text):
        return Computed(near[2] or "", ulps=int(near[1]))
    if near := re.fullmatch(rf"within (?:(?!-)({_NUMBER})|{_NAME})(?: of {_NAME})?", text):
        return Computed(near[3] or "", distance=near[2] or Fraction(near[1]))
    return _class(text)
