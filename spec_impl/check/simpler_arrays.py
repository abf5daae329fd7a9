"""Calls that are like a given one, with shorter axes, fewer axes or simpler values."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from spec_impl.calls import Call, Frame, Operand, Shape
from spec_impl.formats import ONE, FloatFormat, Ranks, RealFormat
from spec_impl.generate import draws, simpler_lines, simplest_first
from spec_impl.oracle import array_call, as_numbers, keywords_without, nearest_ranks
from spec_impl.spec.model import Kind
from spec_impl.spec.shapes import size_of
from spec_impl.spec.signature import Signature
from spec_impl.views import CONTIGUOUS, View

_SHORT = 4  # elements along an axis
_FEW_VALUES = 8  # in a call, up to which each is made simpler by itself
_MOST_LINES = 24  # of simpler values that are tried one by one
_MOST_COMPARED = 2**13  # elements in an array, beyond which no call is short to write
_PERIODS = (1, 7, draws.PERIOD)


def smaller_calls(signature: Signature, call: Call) -> Iterator[Call]:
    """Yields calls with shorter axes, fewer axes or fewer keywords. The boldest cuts come first."""
    if not (frame := call.frame):
        return
    sizes = {name: size for name, size in frame.sizes.items() if name not in signature.operator.parameters}
    others = (reshaped(signature, call, frame.resized(cut), is_end=is_end) for cut, is_end in _cuts(sizes))
    yield from filter(None, others)
    for name, size in sizes.items():
        keywords = keywords_without(signature, call, name) if size == 1 else None
        if keywords is not None and (other := reshaped(signature, call, frame.without(name), keywords)):
            yield other
    for name, default in signature.operator.driven_defaults.items():
        if name in call.keywords and (name == "keepdims" or signature.operator.kind is Kind.ARRAY):
            keywords = {key: value for key, value in call.keywords.items() if key != name}
            resized = frame.resized({name: default}) if name in frame.sizes and isinstance(default, int) else frame
            yield from filter(None, [reshaped(signature, call, resized, keywords)])


def _cuts(sizes: Mapping[str, int]) -> Iterator[tuple[dict[str, int], bool]]:
    """New sizes, and whether the ends of the axes are kept rather than their starts."""
    # Cutting every axis at once keeps a matrix square, as it must be if it is both operands or the destination.
    for most in (1, 2, 3):
        if sum(size > most for size in sizes.values()) > 1:
            yield {name: most for name, size in sizes.items() if size > most}, False
    for name, size in sizes.items():
        if size > 1:
            power = 1 << (size - 1).bit_length() - 1  # the greatest below the size
            lengths = [1, size // 2, power, power + 1, *(size - (size >> shift) for shift in range(2, 20)), size - 1]
            for length in dict.fromkeys(length for length in lengths if length < size):
                yield from (({name: length}, is_end) for is_end in (False, True))


def reshaped(
    signature: Signature, call: Call, frame: Frame, keywords: Mapping[str, Any] | None = None, is_end: bool = False
) -> Call | None:
    """The same call in another frame. An axis that grows repeats its values. None if no such call can be made."""
    assert call.frame
    operands = {}
    for name, axes in frame.axes.items():
        item, before = call.operands[name], call.frame.axes[name]
        for gone in reversed([place for place, axis in enumerate(before) if axis not in axes]):
            item = replace(item, ranks=item.ranks.squeeze(gone + 1), view=item.view.without_axis(gone))
        operands[name] = _resized(item, frame.shape_of(name), is_end)
        if limit := signature.operator.indices.get(name):
            size, ranks, zero = size_of(limit, frame.sizes), operands[name].ranks, item.fmt.part.zero
            lost = max(size_of(limit, call.frame.sizes) - size, 0) if is_end else 0
            least = signature.operator.example.indices[name].least if signature.operator.example else 0
            inside = np.maximum(np.minimum(ranks - zero - lost, size - 1), least) + zero
            operands[name] = replace(operands[name], ranks=np.where(ranks < zero, ranks, inside))  # a mark stays
    plain = array_call(signature, frame, operands, call.keywords if keywords is None else keywords, call.through)
    if not plain:
        return None

    destination = call.destination
    if destination and destination.view and len(plain.shape) != len(call.shape):
        destination = replace(destination, view=View(offset=destination.view.offset))
    if dout := call.operands.get("dout"):
        if len(plain.shape) != len(call.shape):  # only axes of size 1 are gone
            if prod(plain.shape) != prod(call.shape):
                return None
            dout = replace(dout, ranks=dout.ranks.reshape(len(call), *plain.shape, dout.fmt.parts), view=CONTIGUOUS)
        operands["dout"] = _resized(dout, plain.shape, is_end)
    changes: dict[str, Any] = {name: getattr(plain, name) for name in ("shape", "keywords", "frame", "results")}
    other = replace(call, operands=operands, destination=destination, **changes)
    return other if _is_sound(other) else None


def axis_named(frame: Frame, size: str) -> str:
    """The first axis that has this size, as in `x.shape[1]`, or else the size's own name."""
    axes = (f"{name}.shape[{own.index(size)}]" for name, own in frame.axes.items() if size in own)
    return next(axes, size)


def size_edges(signature: Signature, call: Call, still_fails: Callable[[Call], object]) -> Iterator[str]:
    """Each size at which a call that has been shrunk starts to fail, unless that is so short that it says little."""
    assert call.frame
    for name, size in call.frame.sizes.items():
        is_free = name not in signature.operator.parameters
        sizes = range(size - 1, max(size - 65, 0), -1) if size > _SHORT and is_free else ()
        shorter = (reshaped(signature, call, call.frame.resized({name: each})) for each in sizes)
        admitted = (item for item in shorter if item and signature.terms.holds(item.facts))
        if (other := next(admitted, None)) and other.frame and not still_fails(other):
            yield f"{axis_named(call.frame, name)} = {size} (and not {other.frame.sizes[name]})"


def _resized(operand: Operand, shape: Shape, is_end: bool) -> Operand:
    ranks = operand.ranks
    for axis, (size, wanted) in enumerate(zip(operand.shape, shape, strict=True), start=1):
        if size != wanted:
            ranks = ranks.take((np.arange(wanted) + (size - wanted if is_end else 0)) % size, axis)
    return replace(operand, ranks=ranks)


def _is_sound(call: Call) -> bool:
    """Whether an array that is given twice is still one array, and a destination still fits in its operand."""
    first = call.first
    for item in call.operands.values():
        if item.passed == "again" and (item.shape != first.shape or (item.ranks != first.ranks).any()):
            return False
    return call.fits_its_destination


def simpler_values(signature: Signature, call: Call) -> Iterator[Call]:
    """A few values are each made shorter to write. An array of many is made to repeat, or to hold whole numbers."""
    # In some views, and in an array that is given twice, one value stands in several places.
    if any(item.passed in ("again", "shared") for item in call.operands.values()):
        return
    names = [
        name
        for name, item in call.operands.items()
        if item.ranks.size and item.passed != "absent" and not item.view.repeats_elements
        if name not in signature.operator.indices and not _has_meaning(signature, name)
    ]
    if not names:
        return
    if sum(call.operands[name].ranks.size for name in names) <= _FEW_VALUES:
        lines = simpler_lines(_formats(call, names), _table(call, names)[0])
        if signature.operator.kind is Kind.ARRAY:  # a formula encloses one call at a time, so a batch saves nothing
            # The shortest often pass, and only a longer one keeps a value's size.
            tried = [*lines[: _MOST_LINES // 2], *lines[_MOST_LINES // 2 :][-_MOST_LINES // 2 :]]
            yield from (_with_table(call, names, line[None]) for line in tried)
        elif len(lines):
            yield _with_table(call, names, lines)
        return
    for name in names:
        item = call.operands[name]
        for ranks in _more_regular(item):
            yield replace(call, operands={**call.operands, name: replace(item, ranks=ranks)})


def _has_meaning(signature: Signature, name: str) -> bool:
    """Whether an example's operand has values that no others may replace, as offsets and a module's tables do."""
    example = signature.operator.example
    return bool(example and (name in example.kept or not isinstance(signature.format_of(name), FloatFormat)))


def _more_regular(operand: Operand) -> Iterator[Ranks]:
    """Yields values for the operand that are shorter to write: ones, a stretch that repeats, and whole numbers."""
    ranks, part = operand.ranks, operand.fmt.part
    flat = ranks.reshape(-1, operand.fmt.parts)
    if (ranks == part.round(ONE)).all():
        return
    yield np.full_like(ranks, part.round(ONE))
    row = prod(operand.shape[-1:])
    for period in sorted({*_PERIODS, row}):
        if (flat[period:] == flat[: max(len(flat) - period, 0)]).all():
            break
        yield np.resize(flat[:period], ranks.shape)
    if isinstance(part, FloatFormat):
        whole = nearest_ranks(part, np.rint(as_numbers(part, ranks[..., None])))[..., 0]
        whole = np.where(part.is_nan(ranks), ranks, whole)
        if not np.array_equal(whole, ranks):
            yield whole


def simplest_of(call: Call, numbers: list[int]) -> int:
    """Which of these calls is the shortest to write."""
    if len(numbers) == 1 or call.size > _MOST_COMPARED:
        return numbers[0]
    names = list(call.operands)
    return numbers[simplest_first(_formats(call, names), _table(call, names)[numbers])[0]]


def _formats(call: Call, names: list[str]) -> list[RealFormat]:
    return [call.operands[name].fmt.part for name in names for _ in range(call.operands[name].ranks[0].size)]


def _table(call: Call, names: list[str]) -> Ranks:
    """A line for each call, with all the values of these operands."""
    arrays = [call.operands[name].ranks for name in names]
    return np.concatenate([ranks.reshape(len(call), ranks[0].size) for ranks in arrays], axis=1)


def _with_table(call: Call, names: list[str], lines: Ranks) -> Call:
    operands = dict(call.take(np.zeros(len(lines), np.intp)).operands)
    columns = np.split(lines, np.cumsum([operands[name].ranks[0].size for name in names])[:-1], axis=1)
    for name, column in zip(names, columns, strict=True):
        operands[name] = replace(operands[name], ranks=column.reshape(operands[name].ranks.shape))
    return replace(call, operands=operands)
