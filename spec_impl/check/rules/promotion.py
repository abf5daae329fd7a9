"""RFC 16: a few operators on operands of different dtypes. The first operand, or the array, has the dtype checked."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from numpy.random import Generator

from spec_impl.calls import Call, Operand
from spec_impl.check.rules.kinds import OwnCalls, RuleCall
from spec_impl.check.rules.scalars import ROUNDED, WIDE
from spec_impl.formats import (
    BOOL,
    DTYPES,
    FLOAT32,
    FLOAT64,
    Accepted,
    FloatFormat,
    Format,
    IntFormat,
    Ranks,
    Real,
    decode,
    encode,
)
from spec_impl.generate import values
from spec_impl.reference.arithmetic import add, multiply
from spec_impl.reference.comparison import less
from spec_impl.reference.extremes import maximum
from spec_impl.reference.promotion import can_promote, kind_of, promoted, promoted_with_scalar, promotion_is_standard
from spec_impl.spec.model import RESULT
from spec_impl.spec.signature import Signature

_CARRIERS = {int: DTYPES["int64"], float: DTYPES["float64"], complex: DTYPES["complex128"]}  # of Python's scalars
_OPERATORS: dict[str, Callable[..., Any]] = {"add": add, "less": less, "maximum": maximum, "multiply": multiply}
# Each pair of dtypes may cost a compilation, so beyond the standard a few stand for the rest.
_STRANGERS = ("bool", "int32", "float16", "float32")


@OwnCalls
def promoted_arrays(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    for first, second in _standard_pairs(signature):
        x, y, common = _array(first), _array(second), promoted(first, second)
        yield _rule_call("add", x, y, common)
        if common.parts == 1:  # each pair meets both operators, one in each order
            yield _rule_call("less" if first.name < second.name else "maximum", x, y, common)


@OwnCalls
def promoted_zero_d(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    for first, second in _standard_pairs(signature):
        if (common := promoted(first, second)) != first:
            x, y = _array(first), Operand(second, _samples(second))
            yield _rule_call("add", x, y, common)
            if common.parts == 1:
                yield _rule_call("less", y, x, common)


@OwnCalls
def promoted_scalars(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    fmt, x = signature.fmt, _array(signature.fmt)
    kinds: list[type] = [int]
    if kind_of(fmt) is not int:
        kinds += [float] if fmt.part.bits == 16 else [float, complex]
    for kind in kinds:
        y, common = _scalars(kind, fmt), promoted_with_scalar(fmt, kind)
        yield _arithmetic_with_scalar("add", x, y, common)
        if kind is kind_of(fmt) and kind is not complex:
            yield _rule_call("less", y, x, common)
        if kind is kind_of(fmt) is float:  # a kernel that scales may keep its factor in a wider register
            yield _arithmetic_with_scalar("multiply", x, y, common)


@OwnCalls
def integer_exponents(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    """−1 to the first odd power that the dtype would round to an even one."""
    fmt = signature.fmt
    assert isinstance(fmt, FloatFormat)
    minus_one, one = values.ranks_of(fmt, [-1, 1]).reshape(2, 1, 1, 1)
    exponent = Operand(_CARRIERS[int], np.array([[2**fmt.precision + 1]]), passed="scalar")
    call = _call("pow", Operand(fmt, minus_one), exponent, fmt)
    yield RuleCall(
        call,
        lambda *_: {RESULT: Accepted.exactly(fmt, minus_one)},
        _with_ones(call),
        judges_dtype=True,
        variants={ROUNDED: lambda *_: {RESULT: Accepted.exactly(fmt, one)}},
    )


@OwnCalls
def integers_beside_floats(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    """An integer and the floats on each side of it, which a conversion of either would make equal, and a fraction."""
    fmt = signature.fmt
    assert isinstance(fmt, IntFormat)
    for integer in (3, min(fmt.greatest, 2**53 + 1)):
        x, nearest = Operand(fmt, values.ranks_of(fmt, [integer])[:, None, None]), values.ranks_of(FLOAT64, [integer])
        scalars = np.r_[nearest + np.arange(-1, 2), values.ranks_of(FLOAT64, [3.5])]
        y = Operand(FLOAT64, scalars[:, None], passed="scalar")
        for operands in ((x, y), (y, x)):
            asked = _rule_call("less", *operands, None)
            yield replace(asked, variants={ROUNDED: _in_either_float})


@OwnCalls
def promoted_beyond_the_standard(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    fmt = signature.fmt
    for other in (DTYPES[name] for name in _STRANGERS):
        if other != fmt and can_promote(fmt, other) and not promotion_is_standard(fmt, other):
            yield _rule_call("add", _array(fmt), _array(other), promoted(fmt, other))


@OwnCalls
def scalars_out_of_range(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    fmt = signature.fmt
    assert isinstance(fmt, IntFormat)
    x = Operand(fmt, _samples(fmt)[:1, None])
    for integer in (fmt.greatest + 1, fmt.least - 1):
        if abs(integer) < 2**63:
            call = _call("add", x, Operand(_CARRIERS[int], np.array([[integer]]), passed="scalar"), fmt)
            yield RuleCall(call, None, _with_ones(call))


def _standard_pairs(signature: Signature) -> list[tuple[Format, Format]]:
    """The dtype beside each partner. A pair with a dtype that is often missing is listed under that, in either order.

    So a framework that lacks it has no refusals among the results of the dtypes that it has.
    """
    fmt = signature.fmt
    partners = [other for other in signature.operator.dtypes if other != fmt and promotion_is_standard(fmt, other)]
    common = [other for other in partners if not _is_often_missing(other)]
    if not _is_often_missing(fmt):
        return [(fmt, other) for other in common]
    return [*((fmt, other) for other in partners), *((other, fmt) for other in common)]


def _is_often_missing(fmt: Format) -> bool:
    return isinstance(fmt, IntFormat) and not fmt.is_signed and fmt.bits > 8


def _samples(fmt: Format) -> Ranks:
    """Values that no other dtype of the kind holds, after a plain one. None is zero, subnormal or not finite."""
    part = fmt.part
    if not isinstance(part, FloatFormat):
        return np.array(list(dict.fromkeys([part.zero + 1, part.min_rank, part.max_rank])))[:, None]
    ranks = np.append(values.ranks_of(part, [1, 0.1, -3]), part.max_rank)
    return np.stack([np.roll(ranks, -shift) for shift in range(fmt.parts)], axis=1)


def _array(fmt: Format) -> Operand:
    return Operand(fmt, _samples(fmt)[:, None])


def _scalars(kind: type, beside: Format) -> Operand:
    """Python numbers in the range of a dtype. For a float, some change the result if they are not rounded first."""
    part, carrier = beside.part, _CARRIERS[kind]
    if not isinstance(part, FloatFormat):
        numbers: Sequence[float] = [1, part.least, part.greatest]
        carrier = part if part.name == "uint64" else carrier
    else:
        tie = 2.0**-part.precision
        numbers = [1, -(2**part.precision) - 1] if kind is int else [1, 0.1, tie + tie**2 / 4]
    ranks = values.ranks_of(carrier.part, numbers)
    return Operand(carrier, np.repeat(ranks[:, None], carrier.parts, axis=1), passed="scalar")


def _arithmetic_with_scalar(operator: str, x: Operand, y: Operand, common: Format) -> RuleCall:
    asked = _rule_call(operator, x, y, common)
    if not (kind_of(common) is float and common.part.bits == 16):
        return asked
    variants = {ROUNDED: partial(_expected, common), WIDE: partial(_expected, None)}
    return replace(asked, expected=_in_float32, variants=variants)


def _rule_call(operator: str, x: Operand, y: Operand, common: Format | None) -> RuleCall:
    """A call for each value of x with each of y, but for integers whose sum overflows, which is another matter."""
    pairs = list(product(range(len(x.ranks)), range(len(y.ranks))))
    if operator == "add" and isinstance(common, IntFormat):
        left, right = ([item.fmt.part.decode(rank) for rank in item.ranks.ravel().tolist()] for item in (x, y))
        pairs = [(i, j) for i, j in pairs if common.least <= left[i] + right[j] <= common.greatest]
    x, y = (replace(item, ranks=item.ranks[index]) for item, index in zip((x, y), np.transpose(pairs), strict=True))
    call = _call(operator, x, y, BOOL if operator == "less" or not common else common)
    return RuleCall(call, partial(_expected, common), _with_ones(call), judges_dtype=True)


def _call(operator: str, x: Operand, y: Operand, result: Format) -> Call:
    return Call(operator, {"x": x, "y": y}, result, (1,))


def _with_ones(call: Call) -> Call:
    """The plainest call of the same dtypes and forms. A target that raises on it does not mix them."""
    ones = {
        name: replace(item, ranks=np.full_like(item.ranks[:1], item.fmt.part.round(Real(1))))
        for name, item in call.operands.items()
    }
    return replace(call, operands=ones)


def _in_float32(call: Call, flushes: bool) -> dict[str, Accepted]:
    wide = _accepted(replace(call, result=FLOAT32), FLOAT32).low[:, 0].tolist()
    ranks = [encode(call.result, decode(FLOAT32, each)) for each in wide]
    return {RESULT: Accepted.exactly(call.result, np.array(ranks, np.int64)[:, None])}


def _in_either_float(call: Call, flushes: bool) -> dict[str, Accepted]:
    answers = [_accepted(call, fmt).low for fmt in (FLOAT32, FLOAT64)]
    return {RESULT: Accepted(BOOL, np.minimum(*answers), np.maximum(*answers))}


def _expected(common: Format | None, call: Call, flushes: bool) -> dict[str, Accepted]:
    return {RESULT: _accepted(call, common)}


def _accepted(call: Call, common: Format | None) -> Accepted:
    """Each operand is converted to the common dtype, if there is one, and the operator then rounds once."""
    converted = []
    for item in call.operands.values():
        each = np.broadcast_to(
            item.ranks.reshape(len(call), -1, item.fmt.parts), (len(call), call.size, item.fmt.parts)
        )
        numbers = [decode(item.fmt, ranks) for ranks in each.reshape(-1, item.fmt.parts).tolist()]
        converted.append([decode(common, encode(common, number)) for number in numbers] if common else numbers)
    results = map(_OPERATORS[call.operator], *converted)
    ranks = [[int(value)] if call.result is BOOL else encode(call.result, value) for value in results]
    return Accepted.exactly(call.result, np.array(ranks, np.int64)[:, None])
