"""RFC 1: Python scalars that an operator's dtype cannot hold, or must round."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import prod

import numpy as np
from numpy.random import Generator

from spec_impl.calls import Call, Operand
from spec_impl.check.rules.kinds import Check, Expected, OwnCalls, RuleCall
from spec_impl.check.shrinking import halves_by_element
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
    decode_array,
    encode,
)
from spec_impl.generate import is_approximated, values
from spec_impl.oracle import ElementInputs, Judge, permitted
from spec_impl.spec.model import RESULT, Kind
from spec_impl.spec.signature import Signature

ROUNDED, WIDE = "rounded-scalars", "wide-scalars"
_INT64, _UINT64 = DTYPES["int64"], DTYPES["uint64"]


def _takes_scalars(signature: Signature) -> bool:
    return (
        len(signature.operator.operands) > 1 and not signature.own_formats and signature.result in (signature.fmt, BOOL)
    )


def _is_integer(signature: Signature) -> bool:
    is_integer = isinstance(signature.fmt, IntFormat) and signature.fmt is not BOOL
    return _takes_scalars(signature) and is_integer and bool(_out_of_range(signature))


def _is_float(signature: Signature) -> bool:
    return _takes_scalars(signature) and isinstance(signature.fmt, FloatFormat) and signature.fmt.bits > 8


def _keeps_scalars(signature: Signature) -> bool:
    operator, is_half = signature.operator, _is_float(signature) and signature.fmt.part.bits == 16
    return is_half and signature.result is not BOOL and operator.may_widen_scalars and FLOAT32 in operator.dtypes


@OwnCalls.of(Kind.ELEMENTWISE, when=_is_integer)
def scalars_beyond_the_dtype(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    """Each is judged in a dtype that holds it, wherever the result then fits the array's."""
    fmt = signature.fmt
    assert isinstance(fmt, IntFormat)
    for name in _positions(signature):
        for carrier, number in _out_of_range(signature):
            numbers = [
                each
                for each in (90, 1, 3, 44, 100, -7, -100)
                if fmt.least <= each and (each > 0 or carrier.part.is_signed)
            ]
            call = _call(signature, name, carrier, [number], values.ranks_of(fmt, numbers))
            expected = partial(_in_wider_integers, signature, carrier)
            yield RuleCall(call, expected, _probe(signature, call, name), smaller=halves_by_element, may_raise=True)


@OwnCalls.of(Kind.ELEMENTWISE, when=lambda signature: _is_float(signature) and not _keeps_scalars(signature))
def rounded_scalars(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    return _beside_floats(signature, round(rng.uniform(1, 100), 3), [], partial(_in_own_dtype, signature))


@OwnCalls.of(Kind.ELEMENTWISE, when=_keeps_scalars)
def half_scalars(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    variants = {ROUNDED: partial(_in_own_dtype, signature)}
    if FLOAT64 in signature.operator.dtypes:
        variants[WIDE] = partial(_in_wider_floats, signature, FLOAT64)
    drawn, tiny = float(np.float32(rng.uniform(1, 100))), 1e-8  # which is 0 in float16
    for asked in _beside_floats(signature, drawn, [tiny], partial(_in_wider_floats, signature, FLOAT32)):
        yield replace(asked, variants=variants)


def _beside_floats(signature: Signature, drawn: float, extremes: list[float], expected: Expected) -> Iterator[RuleCall]:
    """The array holds everyday numbers, and multiples of the rounded scalar, where its rounding decides the most."""
    fmt = signature.fmt
    assert isinstance(fmt, FloatFormat)
    # A power may take an integer exponent as it is, since rounding would lose whether it is odd.
    integers: list[float] = [3] if is_approximated(signature) else [3, -(2**fmt.precision) - 1]
    groups: list[tuple[Format, list[float], bool]] = [(_INT64, integers, False)]
    if fmt.bits < 64:
        overflowing = 2.0 ** (2 - fmt.min_exponent)  # the first such power of two
        groups = [(FLOAT64, [0.3, -0.1, drawn], False), *groups, (FLOAT64, [overflowing, *extremes], True)]
    for name in _positions(signature):
        for carrier, numbers, may_raise in groups:
            multiples = values.ranks_of(
                fmt,
                [float(fmt.decode(rank)) * k for rank in values.ranks_of(fmt, numbers).tolist() for k in (1, -1, 4)],
            )
            array = np.r_[multiples[fmt.magnitude(multiples) <= fmt.max_rank], values.everyday(fmt)]
            call = _call(signature, name, carrier, numbers, array)
            rounded = Operand(fmt, _converted(call.operands[name], fmt), passed="scalar")
            yield RuleCall(
                call,
                expected,
                _probe(signature, call, name),
                control=replace(call, operands={**call.operands, name: rounded}),
                smaller=halves_by_element,
                may_raise=may_raise,
            )


def _in_wider_floats(signature: Signature, carrier: Format, call: Call, flushes: bool) -> dict[str, Accepted]:
    """The operator's result in a wider dtype, rounded to the array's."""
    wide = _accepted(signature, carrier, call, flushes)
    low, high = (_converted(Operand(carrier, ends), signature.fmt) for ends in (wide.low, wide.high))
    is_anything = (wide.low == carrier.part.ends[0]) & (wide.high == carrier.part.ends[1])
    first, last = signature.fmt.part.ends
    return {RESULT: Accepted(signature.fmt, np.where(is_anything, first, low), np.where(is_anything, last, high))}


def _in_own_dtype(signature: Signature, call: Call, flushes: bool) -> dict[str, Accepted]:
    return {RESULT: _accepted(signature, signature.fmt, call, flushes)}


wide_scalars = Check(_in_wider_floats, frozenset({Kind.ELEMENTWISE}), when=_keeps_scalars)
narrow_scalars = Check(_in_own_dtype, frozenset({Kind.ELEMENTWISE}), when=_keeps_scalars)


def _in_wider_integers(signature: Signature, carrier: Format, call: Call, flushes: bool) -> dict[str, Accepted]:
    wide, fmt = _accepted(signature, carrier, call, flushes), signature.result
    if fmt is BOOL:
        return {RESULT: wide}
    assert isinstance(fmt, IntFormat)
    low, high = (decode_array(carrier, ends)[..., None] for ends in (wide.low, wide.high))
    fits = np.asarray((fmt.least <= low) & (high <= fmt.greatest), bool)
    ends = [_converted(Operand(carrier, each), fmt) for each in (wide.low, wide.high)]
    return {RESULT: Accepted(fmt, np.where(fits, ends[0], fmt.min_rank), np.where(fits, ends[1], fmt.max_rank))}


def _accepted(signature: Signature, fmt: Format, call: Call, flushes: bool) -> Accepted:
    """What the tables accept for the call's operands, converted to `fmt`."""
    other = replace(signature, fmt=fmt, result=BOOL if signature.result is BOOL else fmt)
    shape = (len(call), prod(call.shape))
    columns = {
        name: np.broadcast_to(_converted(item, fmt).reshape(len(call), -1), shape).reshape(-1, 1)
        for name, item in call.operands.items()
    }
    return permitted(Judge(signature.operator.clauses, ElementInputs(other, columns), RESULT), flushes)


def _converted(operand: Operand, fmt: Format) -> Ranks:
    if operand.fmt == fmt:
        return operand.ranks
    ranks = [encode(fmt, value) for value in decode_array(operand.fmt, operand.ranks).ravel().tolist()]
    return np.array(ranks, np.int64).reshape(operand.ranks.shape)


def _out_of_range(signature: Signature) -> list[tuple[Format, float]]:
    """A scalar past each end of the range, and fractions for a comparison, each with a dtype that holds it."""
    fmt = signature.fmt
    assert isinstance(fmt, IntFormat)
    found: list[tuple[Format, float]] = []
    if fmt.bits < 64:
        found.append((_INT64, fmt.greatest + 45))
    elif fmt.is_signed:
        found.append((_UINT64, 2**63 + 44))
    if fmt.least > -(2**63):
        found.append((_INT64, fmt.least - 3))
    if signature.result is BOOL:
        found += [(FLOAT64, fraction) for fraction in (3.5, 3.25, 2.75, -7.25, -6.75)]
    return [(carrier, number) for carrier, number in found if carrier in signature.operator.dtypes]


def _positions(signature: Signature) -> Sequence[str]:
    """The operands that can be the scalar. Of three, the first must be an array."""
    operands = signature.operator.operands
    return operands[::-1] if len(operands) == 2 else operands[1:]


def _call(signature: Signature, scalar: str, carrier: Format, numbers: Sequence[float], array: Ranks) -> Call:
    """A call for each number. An optional operand is left out, and any other is the array too."""
    operands = {}
    for name in signature.operator.operands:
        if name == scalar:
            operands[name] = Operand(carrier, values.ranks_of(carrier.part, numbers)[:, None], passed="scalar")
        elif name in signature.operator.optional:
            ranks = np.tile(values.left_out(signature, name), (len(numbers), 1))
            operands[name] = Operand(signature.fmt, ranks, passed="absent")
        else:
            operands[name] = Operand(signature.fmt, np.tile(array[:, None], (len(numbers), 1, 1)))
    return Call.of(signature, operands, (len(array),))


def _probe(signature: Signature, call: Call, scalar: str) -> Call:
    """The same call with a scalar of the same type that any dtype holds."""
    call, carrier = call.pick(0), call.operands[scalar].fmt
    plain = Operand(carrier, values.plain(carrier)[None], passed="scalar")
    return replace(call, operands={**call.operands, scalar: plain})
