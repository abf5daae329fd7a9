"""Values as people type them. They are read exactly, and rounded once."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spec_impl.errors import UsageError
from spec_impl.exact import Real
from spec_impl.exact.numbers import INFINITY, NAN, ZERO
from spec_impl.formats.digits import exact_text
from spec_impl.formats.dtypes import DTYPES
from spec_impl.formats.records import FloatFormat, Format, Ranks, RealFormat
from spec_impl.formats.text import part_text

MOST_ELEMENTS = 1024
_LONGEST = 400  # characters in one value
_MOST_BITS = 20_000  # in any step of a formula

_SPELLINGS = str.maketrans({"−": "-", "–": "-", "∞": "inf", "×": "*", "^": "**"})
_DIGITS = r"\d+(?:_\d+)*"
_LITERAL = re.compile(
    rf"""(?<![\w.]) (?:
        (?P<hex> 0x (?=\.?[\da-f]) [\da-f_]* (?:\.[\da-f_]*)? (?:p[+-]?\d{{1,4}})? )
      | (?P<binary> 0b[01][01_]* )
      | (?P<decimal> (?:{_DIGITS}\.?(?:{_DIGITS})? | \.{_DIGITS}) (?:e[+-]?\d{{1,4}})? ) f?
      | (?:np\.|math\.|torch\.)? (?P<word> infinity|inf|nan|max|min|tiny|eps|true|false )
      | (?=[ij](?!\w))
    ) (?P<imaginary>[ij])? (?![\w.])""",
    re.VERBOSE,
)
_EXAMPLES = "write it like 1.5, -0.0, 1e-45, nan, 0x1.8p3, 3+4j, 2**31-1, max, bits:0x7fc1 or [1, 2]"

Parts = tuple[Real | None, Real | None]  # a part that was not typed is None, so that `-0+1j` keeps its −0


@dataclass(frozen=True)
class Typed:
    ranks: Ranks  # (*shape, parts)
    notes: list[str]  # one for each value that had to be rounded


def read(text: str, fmt: Format) -> Typed:
    notes: dict[str, None] = {}
    leaves = _leaves(text)
    ranks = [_value(leaf, fmt, notes) for leaf in leaves.flat]
    return Typed(np.array(ranks, np.int64).reshape(*leaves.shape, fmt.parts), list(notes))


def natural_dtype(texts: Sequence[str], choices: Sequence[Format], wants_gradient: bool) -> Format:
    """What torch would make of these values, among an operator's dtypes."""
    leaves = [_plain(leaf) for text in texts for leaf in _leaves(text).flat]
    for leaf in leaves:
        if leaf.startswith("bits:") and not re.fullmatch(r"bits:0x[\da-f]{8}", leaf):
            raise UsageError(f"`{leaf}` is ambiguous: bits mean nothing without a dtype", "add --dtype")
    literals = [match for leaf in leaves for match in _LITERAL.finditer(leaf)]
    words = {match["word"] for match in literals}
    is_float = words & {"inf", "infinity", "nan", "tiny", "eps"} or words == {"max"} or wants_gradient
    is_float = is_float or any(re.search(r"[.p/]|\de|\*\*\(?-|bits|^-0$", leaf) for leaf in leaves)
    if any(match["imaginary"] for match in literals):
        order = ["complex64"]
    elif words and words <= {"true", "false"}:
        order = ["bool", "int64"]
    else:
        order = ["float32"] if is_float else ["int64", "float32"]
    return next((DTYPES[name] for name in order if DTYPES[name] in choices), choices[-1])


def _leaves(text: str) -> NDArray[Any]:
    """The texts of the values, in an array of the list's shape."""
    if "[" not in text and "]" not in text:
        return np.array(text.strip(), object)
    quoted = re.sub(r"[^\[\],\s][^\[\],]*", lambda match: repr(match[0].strip()), text.strip())
    try:
        nested = ast.literal_eval(quoted)
        leaves = np.array(nested, object)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise UsageError(f"cannot read the list `{text[:60]}`", "check its brackets and commas") from None
    if not isinstance(nested, list) or not all(isinstance(leaf, str) for leaf in leaves.flat):
        raise UsageError(f"`{text[:60]}` is not one list whose rows have the same length")
    if leaves.size > MOST_ELEMENTS or leaves.ndim > 8:
        raise UsageError(f"a list may have at most {MOST_ELEMENTS} values and 8 axes")
    return leaves


def _plain(text: str) -> str:
    return text.translate(_SPELLINGS).strip().lower()


def _value(text: str, fmt: Format, notes: dict[str, None]) -> list[int]:
    plain = _plain(text)
    if len(plain) > _LONGEST:
        raise UsageError(f"`{text[:40]}…` is longer than {_LONGEST} characters")
    if plain.startswith("bits:"):
        return _bits(text, plain.split(":")[1:], fmt)
    if re.search(r"\d,\d", plain):
        raise UsageError(
            f"`{text}` is ambiguous: the comma may mark decimals, thousands or a list", "write 1.5, 1_000 or [1, 5]"
        )
    real, imag = _formula(text, plain, fmt.part)
    if imag is not None and fmt.parts == 1:
        raise UsageError(
            f"`{text}` is complex, and {fmt.name} is not", "use a complex --dtype, if the operator has one"
        )
    parts = [ZERO if part is None else part for part in (real, imag)][: fmt.parts]
    ranks = [_rank(text, part, fmt.part) for part in parts]
    for part, rank in zip(parts, ranks, strict=True):
        if part.is_finite and (nearest := fmt.part.decode(rank)) != part:
            shown = text if fmt.parts == 1 else exact_text(part)
            notes[f"{shown} was rounded to the nearest {fmt.part.name}, {exact_text(nearest)}"] = None
    return ranks


def _bits(text: str, patterns: list[str], fmt: Format) -> list[int]:
    try:
        numbers = [int(pattern, 0) if re.match("0[xb]", pattern.strip()) else -1 for pattern in patterns]
    except ValueError:
        numbers = [-1]
    if len(numbers) != fmt.parts or min(numbers) < 0:
        raise UsageError(f"cannot read `{text}` as the bits of a {fmt.name}", f"write bits{':0x7fc1' * fmt.parts}")
    if max(numbers) >= (2 if fmt.name == "bool" else 1 << fmt.part.bits):
        raise UsageError(f"`{text}` has more bits than {fmt.part.name} has")
    return list(fmt.part.from_array(np.array(numbers, f"uint{max(fmt.part.bits, 8)}").view(fmt.part.carrier))[:, 0])


def _rank(text: str, value: Real, fmt: RealFormat) -> int:
    def out_of_range(why: str) -> UsageError:
        return UsageError(f"`{text}` is out of range: {why}", "change the value, or choose another --dtype")

    if not isinstance(fmt, FloatFormat):
        if not value.is_finite or value.floor() != value:
            raise UsageError(f"`{text}` is not an integer, and {fmt.name} holds only those", "choose a float --dtype")
        if not fmt.least <= value <= fmt.greatest:
            raise out_of_range(f"{fmt.name} runs from {fmt.least} to {fmt.greatest}")
        return fmt.round(value)
    rank = fmt.round(value)
    lacks = {
        "infinity": value.is_infinite and not fmt.has_infinity,
        "NaN": value.is_nan and not fmt.has_nan,
        "zero": value.is_zero and not fmt.has_zero,
        "sign": value.negative and not fmt.is_signed,
    }
    if lacked := [name for name in lacks if lacks[name]]:
        raise out_of_range(f"{fmt.name} has no {lacked[0]}")
    if value.is_finite and fmt.overflows(value):
        raise out_of_range(f"the largest {fmt.name} is {part_text(fmt, fmt.max_rank)}")
    if not fmt.has_zero and 2 * value < fmt.smallest_normal:
        raise out_of_range(f"the smallest {fmt.name} is {part_text(fmt, 0)}")
    if fmt.decode(rank).is_zero and not value.is_zero:
        raise out_of_range(f"it would round to zero, since the smallest {fmt.name} is {part_text(fmt, 1)}")
    return rank


def _formula(text: str, plain: str, fmt: RealFormat) -> Parts:
    """Literals become names, since Python would round them to floats, and Python's parser does the rest."""
    literals: dict[str, Parts] = {}

    def name(match: re.Match[str]) -> str:
        value = _literal(text, match, fmt)
        key = f"_{len(literals)}"
        literals[key] = (None, value) if match["imaginary"] else (value, None)
        return key

    def evaluate(node: ast.expr) -> Parts:
        match node:
            case ast.Name(id=key) if key in literals and "_" not in _LITERAL.sub("", plain):
                return literals[key]
            case ast.UnaryOp(ast.UAdd(), operand):
                return evaluate(operand)
            case ast.UnaryOp(ast.USub(), operand):
                return _negated(evaluate(operand))
            case ast.BinOp(left, operation, right):
                return _combined(evaluate(left), operation, evaluate(right))
        raise ValueError

    try:
        return evaluate(ast.parse(_LITERAL.sub(name, plain), mode="eval").body)
    except OverflowError:
        raise UsageError(f"`{text}` is out of range: no dtype comes near it") from None
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise UsageError(f"cannot read the value `{text}`", _EXAMPLES) from None


def _literal(text: str, match: re.Match[str], fmt: RealFormat) -> Real:
    def ambiguous(why: str, help: str) -> UsageError:
        return UsageError(f"`{text}` is ambiguous: {why}", help)

    is_float = isinstance(fmt, FloatFormat)
    if digits := match["decimal"]:
        if re.fullmatch(r"0+[1-9]\d+|0+[1-9]0*", digits) and int(digits) > 7:
            raise ambiguous("C reads a leading zero as octal", "leave it out")
        return Real.of(Fraction(digits.replace("_", "")))
    if digits := match["hex"] or match["binary"]:
        mantissa, _, exponent = digits.replace("_", "").partition("p")
        whole, point, fraction = mantissa.partition(".")
        if is_float and not (point or exponent):
            raise ambiguous("it may be a number or a bit pattern", f"write bits:{digits}, or the number in decimal")
        return Real.of(int(whole + fraction, 0) * Fraction(2) ** (int(exponent or 0) - 4 * len(fraction)))
    word = match["word"] or "true"  # `j` alone is 1j
    if word == "min" and is_float:
        raise ambiguous("C's FLT_MIN is the smallest normal, and torch's `min` the lowest value", "write tiny or -max")
    named = {"inf": INFINITY, "infinity": INFINITY, "nan": NAN, "true": Real(1), "false": ZERO}
    named |= {"max": fmt.decode(fmt.max_rank), "min": fmt.decode(fmt.min_rank)}
    if isinstance(fmt, FloatFormat):
        named |= {"tiny": fmt.smallest_normal, "eps": fmt.unit_roundoff * 2}
    if word not in named:
        raise UsageError(f"`{word}` is a property of floats, and {fmt.name} is not one")
    return named[word]


def _negated(value: Parts) -> Parts:
    real, imag = (None if part is None else -part for part in value)
    return real, imag


def _combined(left: Parts, operation: ast.operator, right: Parts) -> Parts:
    if isinstance(operation, ast.Add | ast.Sub):
        right = _negated(right) if isinstance(operation, ast.Sub) else right
        real, imag = (b if a is None else a if b is None else a + b for a, b in zip(left, right, strict=True))
        return real, imag
    if isinstance(operation, ast.Mult) and right[1] is not None:
        left, right = right, left
    factor, imaginary = right
    if factor is None or imaginary is not None:
        raise ValueError
    if isinstance(operation, ast.Pow) and left[0] is not None and left[1] is None:
        return _power(left[0], factor), None
    if not isinstance(operation, ast.Mult | ast.Div) or (isinstance(operation, ast.Div) and factor.is_zero):
        raise ValueError
    real, imag = (
        None if part is None else part * factor if isinstance(operation, ast.Mult) else part / factor for part in left
    )
    return real, imag


def _power(base: Real, exponent: Real) -> Real:
    if not (base.is_finite and exponent.is_finite) or exponent.floor() != exponent or (base.is_zero and exponent < 0):
        raise ValueError
    count = abs(int(exponent))
    if count * max(base.top, base.bottom).bit_length() > _MOST_BITS:
        raise OverflowError
    top, bottom = (base.bottom, base.top) if exponent < 0 else (base.top, base.bottom)
    return Real(top**count, bottom**count, base.negative and count % 2 == 1)
