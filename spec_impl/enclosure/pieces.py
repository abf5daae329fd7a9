"""Encloses a large call piece by piece, so that its intervals fit in the memory, and mostly in the cache.

The formula first runs whole, in its own dtypes. A *cut* is a set of the operands' axes, such as the batch, along which
the outputs come apart too. It is tested on a thin slice, and each piece must then hold its part of the whole result.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations, islice
from math import gcd, nan
from random import Random
from typing import Any, NamedTuple

import torch
from torch import Tensor

from spec_impl.allowances import NOTHING, Allowed
from spec_impl.enclosure.choices import each
from spec_impl.enclosure.intervals import TooLargeError
from spec_impl.enclosure.running import Run, copies_of
from spec_impl.enclosure.tracing import MOST_ELEMENTS
from spec_impl.enclosure.whole import Enclosure, enclose

PIECE = 2**17  # elements in a step, at which a pass over them is quickest
MOST_UNCUT = 2**27  # elements in a step that cannot be cut. Its intervals take about 6 GB.
MOST_TRIES = 24

Axes = tuple[int | None, ...]  # for each of some tensors, the axis along which it is cut


@dataclass(frozen=True)
class Piece:
    """A part of each output. For output number i, it is `output[places[i]]`."""

    shapes: list[torch.Size]  # of the whole outputs
    places: list[tuple[slice, ...]]
    enclosures: list[Enclosure]


class _Cut(NamedTuple):
    operands: Axes
    outputs: Axes
    slices: int  # the thinnest that there can be
    pieces: int
    largest: int  # step of a piece


def enclose_in_pieces(
    function: Callable[..., Any], operands: Sequence[Tensor], allow: Allowed = NOTHING
) -> Iterator[Piece]:
    """Yields pieces that cover the outputs of `function(*operands)`. A small call is one piece.

    The first and the last come first, and then the rest at random. So a caller that stops early has a sample.
    """
    if all(operand.numel() <= 2 * PIECE for operand in operands):
        with suppress(TooLargeError):
            yield _at_once(function, operands, allow, 2 * PIECE)
            return
    yield from _pieces(function, operands, allow)


def _at_once(
    function: Callable[..., Any], operands: Sequence[Tensor], allow: Allowed, most_elements: int = MOST_UNCUT
) -> Piece:
    enclosures = enclose(function, operands, most_elements=most_elements, allow=allow)
    shapes = [item.value.shape for item in enclosures]
    return Piece(shapes, [tuple(slice(0, size) for size in shape) for shape in shapes], enclosures)


def _pieces(function: Callable[..., Any], operands: Sequence[Tensor], allow: Allowed) -> Iterator[Piece]:
    whole = _measured(function, copies_of(operands))
    tries = (_tested(function, operands, whole, axes) for axes in islice(_tied_axes(operands), MOST_TRIES))
    cut = next(filter(None, tries), None)
    if cut is None:
        yield _at_once(function, operands, allow)
        return
    uncut = cache(lambda: enclose(function, operands, most_elements=MOST_UNCUT, allow=allow))
    middle = range(1, cut.pieces - 1)
    for number in [0, cut.pieces - 1, *Random(0).sample(middle, len(middle))]:
        span = range(number * cut.slices // cut.pieces, (number + 1) * cut.slices // cut.pieces)
        parts = _narrowed(operands, cut.operands, cut.slices, span)
        is_large = cut.largest > MOST_ELEMENTS
        pieces = _pieces(function, parts, allow) if is_large else [_at_once(function, parts, allow)]
        for piece in pieces:
            if piece.shapes != [item.shape for item in _narrowed(whole.outputs, cut.outputs, cut.slices, span)]:
                yield _at_once(function, operands, allow)
                return
            yield _held(_placed(piece, whole.outputs, cut, span), whole.outputs, uncut)


def _placed(piece: Piece, outputs: Sequence[Tensor], cut: _Cut, span: range) -> Piece:
    """Returns a piece of some slices as a piece of the whole."""
    places = []
    for place, output, axis in zip(piece.places, outputs, cut.outputs, strict=True):
        if axis is not None:
            start = span.start * output.shape[axis] // cut.slices
            place = (*place[:axis], slice(start + place[axis].start, start + place[axis].stop), *place[axis + 1 :])
        places.append(place)
    return Piece([output.shape for output in outputs], places, piece.enclosures)


def _held(piece: Piece, outputs: Sequence[Tensor], uncut: Callable[[], list[Enclosure]]) -> Piece:
    """Returns the piece if it holds the whole's own result. Otherwise the cut is wrong here, and is not used."""
    parts = zip(piece.enclosures, outputs, piece.places, strict=True)
    if not any(item.outside(output[place], radii=1).any() for item, output, place in parts):
        return piece
    pairs = zip(uncut(), piece.places, strict=True)
    return replace(piece, enclosures=[Enclosure(item.dtype, item.value[at], item.radius[at]) for item, at in pairs])


class _Measured(Run):  # type: ignore[no-untyped-call]
    """A run that notes the size of each step."""

    def __init__(self) -> None:
        super().__init__()
        self.sizes: Counter[int] = Counter()
        self.outputs: list[Tensor] = []

    def __torch_dispatch__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        result = super().__torch_dispatch__(func, types, args, kwargs)
        each([args, result], lambda tensor: self.sizes.update([tensor.numel()]), Tensor)
        if "scaled_dot_product" in func.__name__:  # whose scores torch never stores
            self.sizes.update([args[0].shape[:-1].numel() * args[1].shape[-2]])
        return result


def _measured(function: Callable[..., Any], copies: Sequence[Tensor]) -> _Measured:
    run = _Measured()
    with torch.no_grad():
        run.outputs = [output.detach() for output in run.follow(function, copies)]
    return run


def _tied_axes(operands: Sequence[Tensor]) -> Iterator[Axes]:
    """Yields the likely cuts: an axis of one operand, with an axis that fits it in some of the operands that follow."""
    seen = set()
    for axis in range(max((operand.ndim for operand in operands), default=0)):
        for first, anchor in enumerate(operands):
            if axis >= anchor.ndim or anchor.shape[axis] < 2:
                continue
            fits = {place: _fitting(operands[place], anchor, axis) for place in range(first + 1, len(operands))}
            others = [place for place in fits if fits[place]]
            subsets = (subset for count in range(len(others), -1, -1) for subset in combinations(others, count))
            # Inputs come before parameters, so the likeliest sets are those with no gap.
            for chosen in [*(others[:count] for count in range(len(others), -1, -1)), *islice(subsets, 4)]:
                for end in (0, -1):
                    axes = {first: axis} | {place: fits[place][end] for place in chosen}
                    if (found := tuple(map(axes.get, range(len(operands))))) not in seen:
                        seen.add(found)
                        yield found


def _fitting(operand: Tensor, anchor: Tensor, axis: int) -> list[int]:
    """Returns the axes that have the size of the anchor's. A divisor fits too, where heads are grouped."""
    size = anchor.shape[axis]
    if operand.ndim == anchor.ndim > 2 and operand.shape[axis] > 1 and size % operand.shape[axis] == 0:
        return [axis]
    return [own for own in range(operand.ndim) if operand.shape[own] == size]


def _tested(function: Callable[..., Any], operands: Sequence[Tensor], whole: _Measured, axes: Axes) -> _Cut | None:
    """Returns the cut, if a slice between two slices of NaN gives its own part of the whole result."""
    slices = gcd(*(operand.shape[axis] for operand, axis in zip(operands, axes, strict=True) if axis is not None))
    if slices < 2:
        return None
    middle = slices // 2
    span = range(middle - 1, min(middle + 2, slices))
    copies = copies_of(_narrowed(operands, axes, slices, span))
    for number in range(0, len(span), 2):
        for part, axis in zip(_narrowed(copies, axes, len(span), range(number, number + 1)), axes, strict=True):
            if axis is not None and part.is_floating_point():
                part.fill_(nan)
    try:
        thin = _measured(function, copies)
        if slices <= 3:  # so the shapes have not changed yet
            alone = _measured(function, copies_of(_narrowed(operands, axes, slices, range(middle, middle + 1))))
    except Exception:  # whatever the formula raises for shapes that do not fit
        return None
    smaller, count = (alone, 1) if slices <= 3 else (thin, len(span))
    output_axes = tuple(map(_changed_axis, whole.outputs, smaller.outputs))
    wanted = _narrowed(whole.outputs, output_axes, slices, range(count))
    if [item.shape for item in wanted] != [item.shape for item in smaller.outputs] or set(output_axes) == {None}:
        return None
    found = _narrowed(thin.outputs, output_axes, len(span), range(1, 2))
    if not all(map(_is_close, found, _narrowed(whole.outputs, output_axes, slices, range(middle, middle + 1)))):
        return None
    divided, shared = (max(sizes, default=0) for sizes in (whole.sizes - smaller.sizes, whole.sizes & smaller.sizes))
    # Each piece repeats the work on what is shared, such as a weight, and so should be no smaller than that.
    pieces = min(slices, divided // max(PIECE, min(shared, MOST_ELEMENTS // 2)))
    return _Cut(axes, output_axes, slices, pieces, max(shared, divided // pieces)) if pieces > 1 else None


def _changed_axis(before: Tensor, after: Tensor) -> int | None:
    return next((axis for axis in range(min(before.ndim, after.ndim)) if before.shape[axis] != after.shape[axis]), None)


def _is_close(found: Tensor, wanted: Tensor) -> bool:
    """A rough test, in which a NaN or an infinity is a large number."""
    found, wanted = (item.double().nan_to_num(1e100, 1e100, -1e100) for item in (found, wanted))
    return bool((found - wanted).norm() <= wanted.norm() / 32)


def _narrowed(tensors: Sequence[Tensor], axes: Axes, slices: int, span: range) -> list[Tensor]:
    """Returns some of the equal slices of each tensor."""

    def narrowed(tensor: Tensor, axis: int) -> Tensor:
        width = tensor.shape[axis] // slices
        return tensor.narrow(axis, span.start * width, len(span) * width)

    return [tensor if axis is None else narrowed(tensor, axis) for tensor, axis in zip(tensors, axes, strict=True)]
