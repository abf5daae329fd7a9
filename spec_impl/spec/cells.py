"""The grammar of a clause table's cells, which docs/clauses.md describes."""

import math
import operator
import re
import unicodedata
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache
from typing import Any

from spec_impl.spec.classes import ANY, NAMES, RELATIONS, Bound, Class

Argument = bool | int | float | str | tuple["Argument", ...] | None  # a parameter's value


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

    @property
    def is_plain(self) -> bool:
        """Whether it is only a function's name. For an array operator that is a formula, with its derived bound."""
        return bool(self.function) and self.ulps is None and self.distance is None


@dataclass(frozen=True)
class Satisfies:
    """Any result of which a function approves, where several are right."""

    function: str


@dataclass(frozen=True)
class Sample:
    """What turns an ordinary call of an array operator into one that a row covers."""

    function: str = ""  # which changes the operands' values
    sizes: tuple[tuple[str, int], ...] = ()


@dataclass(frozen=True)
class Raises:
    pass


@dataclass(frozen=True)
class Pair:
    """A complex number, by its parts."""

    real: Class | OperandValue | Computed
    imag: Class | OperandValue | Computed


@dataclass(frozen=True)
class Relation:
    """An operand beside another, or beside a number."""

    left: str
    relation: str
    right: str | Class  # for a number, the values that stand in the relation to it


@dataclass(frozen=True)
class Setting:
    """A parameter beside a value. It holds for all the inputs of a call, or for none."""

    parameter: str
    relation: str
    value: Fraction | str
    written: str = field(default="", compare=False)

    @staticmethod
    def of(parameter: str, relation: str, text: str) -> "Setting":
        bound = _bound(text)
        value = bound if isinstance(bound, Fraction) else text.replace("null", "none")
        return Setting(parameter, relation, value, text)

    def holds(self, argument: Argument) -> bool:
        if isinstance(self.value, Fraction) and isinstance(argument, int | float):
            return bool(COMPARE[self.relation](argument, float(self.value)))
        is_equal = _words(argument) == _words(self.value)
        return {"=": is_equal, "≠": not is_equal}.get(self.relation, False)


def _words(value: object) -> list[str]:
    """So that `[2, 1]` and `2,1` both stand for the tuple (2, 1)."""
    return re.findall(r"[^\s,()\[\]]+", str(value).lower())


@dataclass(frozen=True)
class Condition:
    test: Relation | Setting | str  # a function's name
    inverted: bool


Term = Class | OperandValue | Computed | Satisfies | Raises | Pair
Input = tuple[Class, ...]  # one class, or one for each part


@dataclass(frozen=True)
class RowClass:
    """The rows that pass every test. A test is `all`, `some` or `no`, of the elements that are among some inputs."""

    tests: tuple[tuple[str, tuple[Input, ...]], ...]

    @property
    def inputs(self) -> list[Input]:
        return [item for _, inputs in self.tests for item in inputs]


Cell = tuple[Input | RowClass, ...]  # any of these


class CellError(ValueError):
    pass


COMPARE: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    "≠": operator.ne,
    "<": operator.lt,
    "≤": operator.le,
    ">": operator.gt,
    "≥": operator.ge,
}

_SPELLINGS = {"−": "-", "–": "-", "‐": "-", "+/-": "±", "+-": "±", ">=": "≥", "<=": "≤", "!=": "≠", "==": "="}
_MIRRORED = {"<": ">", "≤": "≥", ">": "<", "≥": "≤", "=": "=", "≠": "≠"}
_NUMBER = r"[+-]?\d{1,40}(?:\.\d{1,40})?(?:e[+-]?\d{1,3})?"
_RELATION = f"[{''.join(RELATIONS)}]"
_NAME = r"`(\w+)`"
_ROW_TEST = r"(?:(?:all|some|no) |(?:not )?empty\b)"
_ROWS_BY_LENGTH = {"empty": ("no", ((ANY,),)), "not empty": ("some", ((ANY,),))}


@lru_cache(maxsize=1024)
def parse_inputs(cell: str) -> tuple[Input, ...]:
    """A cell about single values."""
    text = _plain(cell).replace("`", "")
    if number := re.search(r"\d+,\d+(?![^(]*\))", text):
        raise CellError(f"`{number[0]}` could be one number or two: write no comma in a number, and `, ` in a list")
    if re.match(_ROW_TEST, text):
        raise CellError(f"`{text}` describes a row, and this column holds single values")
    return tuple(tuple(map(_class, _parts(item))) for item in re.split(r", ?(?![^(]*\))", text))


def parse_rows(cell: str) -> tuple[RowClass, ...]:
    """A cell about whole rows, such as `some NaN` or `all finite and no 0`."""
    text = _plain(cell).replace("`", "")
    if text == "any":
        return (RowClass(()),)
    return tuple(
        RowClass(tuple(map(_row_test, re.split(f" and (?={_ROW_TEST})", alternative))))
        for alternative in re.split(f", ?(?={_ROW_TEST})", text)
    )


def parse_conditions(cell: str, operands: Collection[str], parameters: Collection[str] = ()) -> tuple[Condition, ...]:
    texts = _plain(cell).split(" and ") if cell else []
    return tuple(condition for text in texts for condition in _conditions(text, operands, parameters))


def parse_results(cell: str, operands: Collection[str]) -> tuple[Term, ...]:
    terms: list[Term] = []
    for text in _plain(cell).split(" or "):
        if text.strip("`") == "raises":
            terms.append(Raises())
        elif named := re.fullmatch(f"satisfies {_NAME}", text):
            terms.append(Satisfies(named[1]))
        else:
            parts = [_value(part, operands) for part in _parts(text)]
            terms.append(Pair(*parts) if len(parts) == 2 else parts[0])
    return tuple(terms)


def parse_argument(text: str) -> Argument:
    """A parameter's value. A list, in any brackets or none, becomes a tuple."""
    if re.search(r"[,(\[]", text):
        return tuple(map(parse_argument, _words(text)))
    number, constants = text.replace("−", "-"), {"true": True, "false": False, "null": None}
    if text.lower() in constants or text == "None":
        return constants.get(text.lower())
    if re.fullmatch(r"[+-]?[0-9]{1,18}", number):
        return int(number)
    if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", number) and math.isfinite(float(number)):
        return float(number)
    if not re.fullmatch(r"[A-Za-z][\w-]*", text):
        raise CellError(f"`{text}` is not a finite number, a word, true, false or null")
    return text


def parse_sample(cell: str) -> Sample:
    """Such as `` `masks_a_row`, N = 20000 ``."""
    function, sizes = "", []
    for text in filter(None, map(str.strip, re.split("[,，]", cell))):
        if size := re.fullmatch(r"(\w+) ?= ?([1-9][0-9]{0,5})", text):
            sizes.append((size[1], int(size[2])))
        elif (named := re.fullmatch(_NAME, text)) and not function:
            function = named[1]
        else:
            raise CellError(f"cannot read `{text}`: write one function in backticks, and sizes such as `N = 4096`")
    return Sample(function, tuple(sizes))


def _plain(cell: str) -> str:
    """Returns the cell in lower case, with one spelling for each sign. Backticks stay only around a name."""
    # NFKC would read a superscript as a digit, so that 2⁴ would be 24.
    text = "".join(sign if unicodedata.category(sign) == "No" else unicodedata.normalize("NFKC", sign) for sign in cell)
    text = re.sub(r"`([^`]*)`", lambda code: code[0] if code[1].isidentifier() else code[1], text.lower())
    for typed, sign in _SPELLINGS.items():
        text = text.replace(typed, sign)
    text = re.sub(r"(?<![\w`])inf(?:inity)?\b|`inf(?:inity)?`", "∞", text)
    text = re.sub(r"(?<=[±+-])0\.0+\b", "0", text)  # as a literal, −0.0 would be either zero
    return re.sub(r"(?<![±+-])∞", "+∞", text)


def _parts(text: str) -> list[str]:
    pair = re.fullmatch(r"\(([^,]+),([^,]+)\)", text.strip())
    return [part.strip() for part in (pair.groups() if pair else [text])]


def _row_test(text: str) -> tuple[str, tuple[Input, ...]]:
    if text in _ROWS_BY_LENGTH:
        return _ROWS_BY_LENGTH[text]
    quantifier, _, inputs = text.partition(" ")
    if quantifier not in ("all", "some", "no"):
        raise CellError(f"`{text}` does not describe a row: write `all {text}`, `some {text}` or `no {text}`")
    return quantifier, parse_inputs(inputs)


def _class(text: str) -> Class:
    inverted, body = text.startswith("not "), text.removeprefix("not ")
    if body in NAMES:
        return Class(body, inverted=inverted)
    if (literal := _bound(body)) is not None:
        return Class("any", (("=", literal),), inverted, body)
    if narrowed := re.fullmatch(rf"(.*?)(?: and)? ?({_RELATION}.*)", body):
        limits = [(limit[:1], _bound(limit[1:].strip())) for limit in narrowed[2].split(" and ")]
        read = [(relation, bound) for relation, bound in limits if relation in RELATIONS and bound is not None]
        if narrowed[1] in (*NAMES, "") and len(read) == len(limits):
            return Class(narrowed[1] or "any", tuple(read), inverted)
    hint = "; an interval is written as `> 0 and < 1`" if len(re.findall(_RELATION, text)) > 1 else ""
    raise CellError(f"cannot read `{text}`{hint}" if text else "a value is missing")


def _bound(text: str) -> Bound | None:
    if text in ("min", "max"):
        return text
    if text in ("false", "true"):
        return Fraction(text == "true")
    return Fraction(text) if re.fullmatch(_NUMBER, text) else None


def _conditions(text: str, operands: Collection[str], parameters: Collection[str]) -> list[Condition]:
    """Returns one condition for a function or a comparison, and two for a chain such as `0 < x < 1`."""
    inverted, body = text.startswith("not "), text.removeprefix("not ")
    if named := re.fullmatch(_NAME, body):
        return [Condition(named[1], inverted)]
    words = [word.strip() for word in re.split(f"({_RELATION})", body.replace("`", ""))]
    tests = [_comparison(words[at : at + 3], operands, parameters) for at in range(0, len(words) - 1, 2)]
    if not tests or None in tests or (inverted and len(tests) > 1):
        raise CellError(f"cannot read the condition `{text}`")
    return [Condition(test, inverted) for test in tests if test]


def _comparison(words: list[str], operands: Collection[str], parameters: Collection[str]) -> Relation | Setting | None:
    left, relation, right = words
    if left not in (*operands, *parameters):
        left, relation, right = right, _MIRRORED[relation], left
    if left in parameters:
        return Setting.of(left, relation, right)
    if left in operands and right in operands:
        return Relation(left, relation, right)
    if left in operands and (bound := _bound(right)) is not None:
        return Relation(left, relation, Class("any", ((relation, bound),)))
    return None


def _value(text: str, operands: Collection[str]) -> Class | OperandValue | Computed:
    word = text.strip("`")
    if word == "exact":
        return Computed()
    if (operand := re.fullmatch(r"(-?)`?(?:abs\((\w+)\)|(\w+))`?", text)) and (operand[2] or operand[3]) in operands:
        return OperandValue(operand[2] or operand[3], absolute=bool(operand[2]), negated=bool(operand[1]))
    if word in NAMES or _bound(word) is not None:
        return _class(word)
    if named := re.fullmatch(_NAME, text):
        return Computed(named[1])
    if near := re.fullmatch(rf"within (\d{{1,9}}) ?ulps?(?: of {_NAME})?", text):
        return Computed(near[2] or "", ulps=int(near[1]))
    if near := re.fullmatch(rf"within (?:(?!-)({_NUMBER})|{_NAME})(?: of {_NAME})?", text):
        return Computed(near[3] or "", distance=near[2] or Fraction(near[1]))
    return _class(text.replace("`", ""))
