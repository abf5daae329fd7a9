"""A table's row in plain words, for a reader who has not opened the RFC."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Context
from fractions import Fraction

from spec_impl.formats import BOOL, FloatFormat, Format, IntFormat
from spec_impl.spec.cells import (
    Cell,
    Computed,
    Condition,
    OperandValue,
    Pair,
    Raises,
    RowClass,
    Satisfies,
    Setting,
    Term,
)
from spec_impl.spec.classes import ANY, Bound, Class
from spec_impl.spec.model import NAMED_RESULT, RESULT
from spec_impl.spec.phrases import Phrases

_DOUT = "the upstream gradient"
_NOT_FINITE = "infinite or NaN"
_NONZERO = "neither 0 nor NaN"
# Each completes "x is". A class that is not here reads well as it is written.
_CLASSES = {
    "any": "anything",
    "nan": "NaN",
    "+nan": "a NaN with its sign bit clear",
    "-nan": "a NaN with its sign bit set",
    "qnan": "a quiet NaN",
    "snan": "a signalling NaN",
    "-∞": "−∞",
    "-0": "−0",
    "sign +": "a value with its sign bit clear",
    "sign -": "a value with its sign bit set",
}
_RELATIONS = {"=": "", "≠": "not ", "<": "less than ", "≤": "at most ", ">": "greater than ", "≥": "at least "}
_EXTREMES = {"min": "the dtype's lowest value", "max": "the dtype's largest value"}
_QUANTIFIERS = {"all": "every", "some": "some", "no": "no"}


def premises(inputs: Mapping[str, Cell], conditions: Sequence[Condition], phrases: Phrases) -> list[str]:
    """The statements that are all true of the inputs that a row covers."""
    return [*_about_cells(inputs), *(_condition(item, phrases) for item in conditions)]


def subject_of(output: str) -> str:
    if output.startswith(NAMED_RESULT):
        return f"`{output.removeprefix(NAMED_RESULT)}`"
    return "the result" if output == RESULT else f"the gradient for {output}"


def conclusion(
    output: str, results: Sequence[Term], formats: Collection[Format], phrases: Phrases, has_formulas: bool = False
) -> str:
    """What a row accepts. `formats` are the dtypes that the output has, wherever the row holds."""
    subject = subject_of(output)
    if ANY in results:
        return f"{subject} may be anything"
    values = [
        _of_formula(term, output, phrases)
        if has_formulas and isinstance(term, Computed) and term.is_plain
        else _value(term, formats, phrases)
        for term in results
        if not isinstance(term, Pair | Raises | Satisfies)
    ]
    sentences = [f"{subject} is {_one_of(values)}"] if values else []
    sentences += [phrases[term.function].text for term in results if isinstance(term, Satisfies)]
    pairs = [(term.real, term.imag) for term in results if isinstance(term, Pair)]
    sentences += _about_parts(subject, [[_part(part, formats, phrases) for part in pair] for pair in pairs])
    if Raises() in results:
        sentences.append("the call raises an exception")
    return ", or ".join(sentences)


def on_overflow(formats: Collection[Format]) -> str:
    """What to add to `exact` in a clause that is about overflow."""
    floats = [fmt.part for fmt in formats if isinstance(fmt.part, FloatFormat)]
    lacking = "" if all(fmt.has_infinity for fmt in floats) else ", or NaN in a dtype that has no ∞"
    return f", so an overflow gives ±∞{lacking}" if floats else ""


def rule(premises: Sequence[str], conclusion: str) -> str:
    text = f"{'; '.join(premises) or 'any input'} → {conclusion}"
    first = re.search(r"(\S?)\bdout\b", text)
    if not first:
        return text
    if first[1]:  # it is part of a formula
        return f"{text}, where dout is {_DOUT}"
    return f"{text[: first.start()]}{_DOUT} {text[first.start() :]}"


def listed(words: Sequence[str], conjunction: str) -> str:
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}" if len(words) > 1 else words[0]


def _about_cells(inputs: Mapping[str, Cell]) -> Iterator[str]:
    said: set[str] = set()
    for name, cell in inputs.items():
        if name in said or cell in (((ANY,),), (RowClass(()),)):
            continue
        alike = [other for other in inputs if inputs[other] == cell]
        match cell:
            case [(Class() as values,)] if len(alike) == 2 and "dout" not in alike:
                said.update(alike)
                yield _about_both(f"{alike[0]} and {alike[1]} are both", f"{alike[0]} nor {alike[1]}", _class(values))
            case _:
                yield _about_cell(name, cell)


def _about_both(both: str, neither: str, value: str) -> str:
    """`both` and `neither` are two ways to begin the sentence."""
    if value == _NONZERO:
        return f"neither {neither} is 0 or NaN"
    if value.startswith("not "):
        return f"neither {neither} is {value.removeprefix('not ')}"
    return f"{both} {value}"


def _about_cell(subject: str, cell: Cell) -> str:
    inputs = [item for item in cell if isinstance(item, tuple)]
    values = [_class(item[0]) for item in inputs if len(item) == 1]
    sentences = [f"{subject} is {_one_of(values)}"] if values else []
    sentences += _about_parts(subject, [list(map(_class, item)) for item in inputs if len(item) == 2])
    sentences += [_about_row(subject, item) for item in cell if isinstance(item, RowClass)]
    return ", or ".join(sentences)


def _about_row(subject: str, rows: RowClass) -> str:
    tests = []
    for quantifier, inputs in rows.tests:
        if inputs == ((ANY,),):
            tests.append(f"{subject} is {'empty' if quantifier == 'no' else 'not empty'}")
        else:
            tests.append(_about_cell(f"{_QUANTIFIERS[quantifier]} element of {subject}", inputs))
    return " and ".join(tests)


def _about_parts(subject: str, pairs: list[list[str]]) -> Iterator[str]:
    """Alternatives for a complex number. Two that mirror each other make one sentence."""
    anything = _class(ANY)
    for position, (real, imag) in enumerate(pairs):
        if [imag, real] in pairs[:position]:
            continue
        if real == imag:
            yield _about_both(f"both parts of {subject} are", f"part of {subject}", real)
        elif [imag, real] in pairs and anything in (real, imag):
            yield f"at least one part of {subject} is {imag if real == anything else real}"
        elif [imag, real] in pairs:
            yield f"one part of {subject} is {real}, and the other is {imag}"
        elif anything in (real, imag):
            part, value = ("imaginary", imag) if real == anything else ("real", real)
            yield f"the {part} part of {subject} is {value}"
        else:
            yield f"the real part of {subject} is {real}, and its imaginary part is {imag}"


def _one_of(values: Sequence[str]) -> str:
    """Completes "x is". After a phrase of several words, a bare "or" would seem to be part of that phrase."""
    values = [each for value in values for each in (value.split(" or ") if value == _NOT_FINITE else [value])]
    if any(" " in value for value in values[:-1]):
        return ", or is ".join(values)
    return listed(values, "or")


def _class(values: Class) -> str:
    if values == Class("finite", inverted=True):
        return _NOT_FINITE
    if values.written in ("true", "false"):
        words = [values.written]
    elif values.name == "any" and values.limits == (("≠", Fraction(0)),):
        words = [_NONZERO]
    else:
        words = [_CLASSES.get(values.name, values.name)] if values.name != "any" or not values.limits else []
        words += [_limit(relation, bound) for relation, bound in values.limits]
    text = " and ".join(words)
    if not values.inverted:
        return text
    return f"not ({text})" if len(words) > 1 or text.startswith(("not ", "neither ")) else f"not {text}"


def _limit(relation: str, bound: Bound) -> str:
    if (relation, bound) == ("≠", Fraction(0)):
        return "nonzero"
    return _RELATIONS[relation] + (_EXTREMES[bound] if isinstance(bound, str) else _number(bound))


def _number(number: Fraction) -> str:
    """Exactly, since a cell holds a decimal of at most 80 digits."""
    context = Context(prec=80)
    decimal = context.normalize(context.divide(number.numerator, number.denominator))
    return format(decimal, "f" if -7 < decimal.adjusted() < 20 else "e").replace("-", "−")


def _condition(condition: Condition, phrases: Phrases) -> str:
    test = condition.test
    if isinstance(test, str):
        return phrases[test].opposite if condition.inverted else phrases[test].text
    if isinstance(test, Setting):
        text = f"{test.parameter} {test.relation} {test.written}"
    elif isinstance(test.right, Class):
        return f"{test.left} is {_class(replace(test.right, inverted=condition.inverted))}"
    else:
        text = f"{test.left} {test.relation} {test.right}"
    # Its opposite is not another comparison, because of NaN.
    return f"{text} is false" if condition.inverted else text


def _part(term: Class | OperandValue | Computed, formats: Collection[Format], phrases: Phrases) -> str:
    text = _value(term, formats, phrases)
    return f"that of {text}" if isinstance(term, OperandValue) else text


def _value(term: Class | OperandValue | Computed, formats: Collection[Format], phrases: Phrases) -> str:
    if isinstance(term, Class):
        return _class(term)
    if isinstance(term, OperandValue):
        magnitude = f"|{term.name}|" if term.absolute else term.name
        return f"−{magnitude}" if term.negated else magnitude
    named = phrases[term.function].text if term.function else ""
    if term.ulps is not None:
        return f"within {term.ulps} ULP of {named or 'the correctly rounded value'}"
    if isinstance(term.distance, str):
        return f"no further from {named or 'the exact value'} than {phrases[term.distance].text}"
    if term.distance is not None:
        return f"within {_number(term.distance)} of {named or 'the exact value'}"
    return named or _exact(formats)


def _of_formula(term: Computed, output: str, phrases: Phrases) -> str:
    whose = "" if output == RESULT else "that of "
    return f"{whose}{phrases[term.function].text}, give or take the rounding of its steps"


def _exact(formats: Collection[Format]) -> str:
    """What `exact` means in these dtypes."""
    changes = []
    if any(isinstance(fmt.part, FloatFormat) for fmt in formats):
        changes.append("rounded to nearest")
    if any(isinstance(fmt, IntFormat) and fmt != BOOL for fmt in formats):
        changes.append("wrapped around")
    return f"the exact value ({' or '.join(changes)} if the dtype cannot hold it)" if changes else "the exact value"
