"""Calls of a row operator or a contraction that are like a given one, with shorter axes or fewer."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any

from spec_impl.calls import Call, Operand, Shape
from spec_impl.check.simpler_calls import needs
from spec_impl.oracle import contraction_call, contraction_of, row_axes, row_call
from spec_impl.results import SHAPE
from spec_impl.spec.model import RESULT, Kind
from spec_impl.spec.signature import Signature
from spec_impl.views import CONTIGUOUS

Cuts = Mapping[Any, slice]  # what is kept of some axes, each of which is known by a label
Labels = Sequence[Any]  # one for each axis of an array

_SHORT = 8  # elements along an axis, below which it is shortened by one at a time


def smaller_calls(signature: Signature, call: Call) -> Iterator[Call]:
    """The boldest cuts come first."""
    others = _smaller_rows if signature.operator.kind is Kind.ROW else _smaller_contractions
    return (other for other in others(signature, call) if _is_sound(other))


def needs_of_arrays(signature: Signature, call: Call) -> list[str]:
    """What a call that has been shrunk has beyond a short row, or a product of small matrices."""
    shapes = [item.shape for name, item in call.operands.items() if name != "dout"]
    is_row, destination = signature.operator.kind is Kind.ROW, call.destination
    if destination and destination.overlaps:  # whose offsets only say where it does
        call = replace(call.with_views({destination.operand: CONTIGUOUS}), destination=None)
    found = needs(call, is_elementwise=False)
    if destination and destination.overlaps:
        found.append("a destination that overlaps an operand")
    if not is_row and "axes" not in signature.operator.driven and shapes[0][:-2] != shapes[1][:-2]:
        found.append("a broadcast")
    most_axes = 1 if is_row and not found else 2
    if any(len(shape) > most_axes or not 0 < prod(shape) <= _SHORT for shape in shapes):
        found.append(SHAPE)
    return found


def _cuts(sizes: Mapping[Any, int]) -> Iterator[Cuts]:
    # Cutting every axis at once keeps a matrix square, as it must be if it is both operands or the destination.
    for most in (1, 2, 3):
        if sum(size > most for size in sizes.values()) > 1:
            yield {label: slice(0, most) for label, size in sizes.items() if size > most}
    for label, size in sizes.items():
        if size > 1:
            power = 1 << (size - 1).bit_length() - 1  # the greatest below the size
            lengths = [1, size // 2, power, power + 1, *([size - 1] if size <= _SHORT else [])]
            for length in dict.fromkeys(length for length in lengths if length < size):
                yield from ({label: kept} for kept in (slice(0, length), slice(size - length, size)))


def _cut(operand: Operand, labels: Labels, cuts: Cuts) -> Operand:
    """An axis of size 1 may be broadcast, so it stays."""
    whole = slice(None)
    kept = [cuts.get(label, whole) if size > 1 else whole for label, size in zip(labels, operand.shape, strict=True)]
    return replace(operand, ranks=operand.ranks[(whole, *kept)])


def _without(operand: Operand, labels: Labels, label: object) -> Operand:
    if label not in list(labels):
        return operand
    axis = labels.index(label)
    return replace(operand, ranks=operand.ranks.squeeze(axis + 1), view=operand.view.without_axis(axis))


def _renumbered(axes: Sequence[int], rank: int, gone: int) -> list[int]:
    """The other axes once one is gone, each counted from the same end as before."""
    kept = [axis for axis in axes if axis % rank != gone]
    return [axis - 1 if axis > gone else axis + 1 if axis < gone - rank else axis for axis in kept]


def _like(
    call: Call, operands: Mapping[str, Operand], plain: Call, result_labels: Labels = (), gone: object = None
) -> Call:
    """`call` with other operands, and with the shape and keywords of `plain`. The result may have lost an axis."""
    destination = call.destination
    if destination and destination.view and gone in list(result_labels):
        destination = replace(destination, view=destination.view.without_axis(result_labels.index(gone)))
    return replace(call, operands=operands, shape=plain.shape, keywords=plain.keywords, destination=destination)


def _is_sound(call: Call) -> bool:
    """Whether an array that is given twice is still one array, and a destination still fits in its operand."""
    first = next(iter(call.operands.values()))
    for item in call.operands.values():
        if item.passed == "again" and (item.shape != first.shape or (item.ranks != first.ranks).any()):
            return False
    if not (call.destination and call.destination.operand):
        return True
    shape: Shape = call.operands[call.destination.operand].shape
    return prod(call.shape) <= prod(shape) if call.destination.view else call.shape == shape


def _smaller_rows(signature: Signature, call: Call) -> Iterator[Call]:
    shape = next(iter(call.operands.values())).shape
    if (along := row_axes(signature, call.keywords, len(shape))) is None:
        return
    axes, named = range(len(shape)), call.keywords.get("axis")
    result_axes = axes if len(call.shape) == len(shape) else [axis for axis in axes if axis not in along]
    labels = {name: result_axes if name == "dout" else axes for name in call.operands}
    labels |= dict.fromkeys(signature.operator.per_column, axes[-1:])
    listed = [named] if isinstance(named, int) else list(named) if isinstance(named, tuple) else []

    def remade(operands: Mapping[str, Operand], keywords: Mapping[str, Any], gone: int | None = None) -> Call:
        return _like(call, operands, row_call(signature, operands, keywords), result_axes, gone)

    def naming(others: Sequence[int]) -> dict[str, Any]:
        return {**call.keywords, "axis": others[0] if isinstance(named, int) else tuple(others)}

    for cuts in _cuts(dict(enumerate(shape))):
        operands = {name: _cut(item, labels[name], cuts) for name, item in call.operands.items()}
        if "dout" in operands:  # a result may be longer than its row, or shorter
            sizes = zip(result_axes, remade(operands, call.keywords).shape, strict=True)
            kept = {axis: slice(cuts[axis].start, cuts[axis].start + size) for axis, size in sizes if axis in cuts}
            operands["dout"] = _cut(call.operands["dout"], result_axes, kept)
        if (other := remade(operands, call.keywords)).shape == operands.get("dout", other).shape:
            yield other
    for axis in axes:
        if shape[axis] == 1 and along != [axis]:
            operands = {name: _without(item, labels[name], axis) for name, item in call.operands.items()}
            yield remade(operands, naming(_renumbered(listed, len(shape), axis)) if listed else call.keywords, axis)
    if listed and listed != along:
        yield remade(call.operands, naming(along))
    if "keepdims" in call.keywords and not (call.gradients or call.destination):
        yield remade(call.operands, {key: value for key, value in call.keywords.items() if key != "keepdims"})


def _smaller_contractions(signature: Signature, call: Call) -> Iterator[Call]:
    if not (contraction := contraction_of(signature, call)):
        return
    labels = {**contraction.letters, "dout": contraction.letters[RESULT]}

    def remade(operands: Mapping[str, Operand], keywords: Mapping[str, Any], gone: str | None = None) -> Call:
        plain = contraction_call(signature, operands["x"], operands["y"], keywords)
        return _like(call, operands, plain, labels[RESULT], gone)

    for cuts in _cuts(contraction.sizes):
        yield remade({name: _cut(item, labels[name], cuts) for name, item in call.operands.items()}, call.keywords)
    for letter, size in contraction.sizes.items():
        if size == 1 and (keywords := _keywords_without(signature, call, labels, letter)) is not None:
            operands = {name: _without(item, labels[name], letter) for name, item in call.operands.items()}
            yield remade(operands, keywords, letter)


def _keywords_without(
    signature: Signature, call: Call, letters: Mapping[str, str], letter: str
) -> Mapping[str, Any] | None:
    """The keywords that pair the other axes as before. None if the call would be of another kind without this one."""
    x, y = letters["x"], letters["y"]
    if "axes" not in signature.operator.driven:
        return None if letter in x[-2:] + y[-2:] else call.keywords
    axes: Any = call.keywords.get("axes")
    is_paired = letter in x and letter in y
    if is_paired and (axes is None or len(set(x) & set(y)) == 1):
        return None
    if axes is None or isinstance(axes, int):
        return {**call.keywords, "axes": axes - 1} if axes and is_paired else call.keywords
    sides = zip(axes, (x, y), strict=True)
    others = [_renumbered(side, len(own), own.index(letter)) if letter in own else list(side) for side, own in sides]
    return {**call.keywords, "axes": others}
