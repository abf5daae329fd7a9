"""RFC 16: a few operators on operands of different dtypes. The first operand, or the array, has the dtype checked."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
from numpy.random import Generator

from spec_impl.check import values
from spec_impl.check.accepted import Accepted
from spec_impl.check.inputs import Signature
from spec_impl.check.rules.kinds import Trial, Trials
from spec_impl.formats import BOOL, DTYPES, FloatFormat, Format, Ranks, Real, decode, encode
from spec_impl.reference import functions
from spec_impl.reference.promotion import kind_of, promoted, promoted_with_scalar, promotion_is_standard
from spec_impl.spec.model import RESULT
from spec_impl.targets.calls import Call, Operand

_CARRIERS = {int: DTYPES["int64"], float: DTYPES["float64"], complex: DTYPES["complex128"]}  # of Python's scalars
# Each pair of dtypes may cost a compilation, so beyond the standard a few stand for the rest.
_STRANGERS = ("bool", "int32", "float16", "float32")


@Trials
def promoted_arrays(signature: Signature, rng: Generator) -> Iterator[Trial]:
    for other in _standard_partners(signature):
        x, y, common = _array(signature.fmt), _array(other), promoted(signature.fmt, other)
        yield _trial("add", x, y, common)
        if common.parts == 1:  # each pair meets both operators, one in each order
            yield _trial("less" if signature.fmt.name < other.name else "maximum", x, y, common)


@Trials
def promoted_zero_d(signature: Signature, rng: Generator) -> Iterator[Trial]:
    for other in _standard_partners(signature):
        if (common := promoted(signature.fmt, other)) != signature.fmt:
            x, y = _array(signature.fmt), Operand(other, _samples(other))
            yield _trial("add", x, y, common)
            if common.parts == 1:
                yield _trial("less", y, x, common)


@Trials
def promoted_scalars(signature: Signature, rng: Generator) -> Iterator[Trial]:
    fmt, x = signature.fmt, _array(signature.fmt)
    kinds: list[type] = [int] if kind_of(fmt) is int else [int, float] if fmt.part.bits == 16 else [int, float, complex]
    for kind in kinds:
        y, common = _scalars(kind, fmt), promoted_with_scalar(fmt, kind)
        yield _trial("add", x, y, common)
        if kind is kind_of(fmt) and kind is not complex:
            yield _trial("less", y, x, common)
        if kind is kind_of(fmt) is float:  # a kernel that scales may keep its factor in a wider register
            yield _trial("multiply", x, y, common)


@Trials
def promoted_beyond_the_standard(signature: Signature, rng: Generator) -> Iterator[Trial]:
    fmt = signature.fmt
    for other in (DTYPES[name] for name in _STRANGERS):
        if other != fmt and not promotion_is_standard(fmt, other):
            yield _trial("add", _array(fmt), _array(other), promoted(fmt, other))


@Trials
def scalars_out_of_range(signature: Signature, rng: Generator) -> Iterator[Trial]:
    fmt = signature.fmt
    x = Operand(fmt, _samples(fmt)[:1, None])
    for integer in (fmt.part.max_rank + 1, fmt.part.min_rank - 1):
        call = _call("add", x, Operand(_CARRIERS[int], np.array([[integer]]), "scalar"), fmt)
        yield Trial(call, None, _with_ones(call))


def _standard_partners(signature: Signature) -> list[Format]:
    fmt = signature.fmt
    return [other for other in signature.operator.dtypes if other != fmt and promotion_is_standard(fmt, other)]


def _samples(fmt: Format) -> Ranks:
    """Values that no other dtype of the kind holds, after a plain one. None is zero, subnormal or not finite."""
    part = fmt.part
    if not isinstance(part, FloatFormat):
        return np.array(list(dict.fromkeys([1, part.min_rank, part.max_rank])))[:, None]
    ranks = np.append(values.ranks_of(part, [1, 0.1, -3]), part.max_rank)
    return np.stack([np.roll(ranks, -shift) for shift in range(fmt.parts)], axis=1)


def _array(fmt: Format) -> Operand:
    return Operand(fmt, _samples(fmt)[:, None])


def _scalars(kind: type, beside: Format) -> Operand:
    """Python numbers in the range of a dtype. For a float, some change the result if they are not rounded first."""
    part, carrier = beside.part, _CARRIERS[kind]
    numbers: Sequence[float] = [1, part.min_rank, part.max_rank]
    if isinstance(part, FloatFormat):
        tie = 2.0**-part.precision
        numbers = [1, -(2**part.precision) - 1] if kind is int else [1, 0.1, tie + tie**2 / 4]
    ranks = values.ranks_of(carrier.part, numbers)
    return Operand(carrier, np.repeat(ranks[:, None], carrier.parts, axis=1), "scalar")


def _trial(operator: str, x: Operand, y: Operand, common: Format) -> Trial:
    """A call for each value of x with each of y, but for integers whose sum overflows, which is another matter."""
    pairs = list(product(range(len(x.ranks)), range(len(y.ranks))))
    if operator == "add" and kind_of(common) is int:
        low, high = common.part.ends
        pairs = [(i, j) for i, j in pairs if low <= x.ranks[i].item() + y.ranks[j].item() <= high]
    x, y = (replace(item, ranks=item.ranks[index]) for item, index in zip((x, y), np.transpose(pairs), strict=True))
    call = _call(operator, x, y, BOOL if operator == "less" else common)
    return Trial(call, lambda call, _: {RESULT: _accepted(call, common)}, _with_ones(call), judges_dtype=True)


def _call(operator: str, x: Operand, y: Operand, result: Format) -> Call:
    return Call(operator, {"x": x, "y": y}, result, (1,))


def _with_ones(call: Call) -> Call:
    """The plainest call of the same dtypes and forms. A target that raises on it does not mix them."""
    ones = {
        name: replace(item, ranks=np.full_like(item.ranks[:1], item.fmt.part.round(Real(1))))
        for name, item in call.operands.items()
    }
    return replace(call, operands=ones)


def _accepted(call: Call, common: Format) -> Accepted:
    """Each operand is converted to the common dtype, and the operator then rounds once."""
    converted = [
        [
            decode(common, encode(common, decode(item.fmt, ranks)))
            for ranks in item.ranks.reshape(len(call), -1).tolist()
        ]
        for item in call.operands.values()
    ]
    results = map(functions()[call.operator], *converted)
    ranks = [[int(value)] if call.result is BOOL else encode(common, value) for value in results]
    return Accepted.exactly(call.result, np.array(ranks, np.int64)[:, None])
