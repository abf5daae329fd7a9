"""The rules for steps that move data or choose among it.

A bool that may be either has a radius of 1, and an index that may be another has an infinite one.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from math import inf
from typing import Any

import torch
from torch import Tensor

from spec_impl.enclosure.intervals import Interval, Step, UnknownStepError, cast, either, furthest, rule

choice = partial(rule, for_integers=True)
MAY_BE_ABSENT = 0.5  # the radius of an index from `nonzero` that is right if it is there at all


def each(arguments: Any, change: Callable[[Any], Any], kind: type = Interval) -> Any:
    """Returns the arguments, with each one of that kind changed. They may be in lists."""
    if isinstance(arguments, list | tuple):
        return [each(item, change, kind) for item in arguments]
    return change(arguments) if isinstance(arguments, kind) else arguments


def with_unsure_places(result: Interval, indices: Sequence[Interval | None], dim: int | None = None) -> Interval:
    """What is written at an unsure index may land anywhere along `dim`, or without one anywhere at all."""
    for index in indices:
        if index is None or index.radius is None or not index.radius.any():
            continue
        is_lost = (index.radius > 0).any() if dim is None else (index.radius > 0).any(dim, keepdim=True)
        if any(size not in (1, full) for size, full in zip(is_lost.shape, result.value.shape, strict=False)):
            is_lost = is_lost.any()
        result = replace(result, radius=result.radii.masked_fill(is_lost, inf))
    return result


def with_unsure_writes(result: Interval, indices: Sequence[Interval | None]) -> Interval:
    """Returns the result of a write at indices as `index_put` takes them.

    A write that may be absent leaves only its own place unsure.
    """
    given = [index for index in indices if index]
    if all(index.radius is None for index in given) or any(index.dtype == torch.bool for index in given):
        return with_unsure_places(result, indices)
    doubts = reduce(torch.maximum, [index.radii for index in given])
    if not (doubts <= MAY_BE_ABSENT).all():
        return with_unsure_places(result, indices)
    places = tuple(index.value.expand_as(doubts)[doubts > 0] if index else slice(None) for index in indices)
    radius = result.radii.clone()
    radius[places] = inf
    return replace(result, radius=radius)


@choice(
    "flip roll repeat tril triu diag_embed im2col pixel_shuffle pixel_unshuffle select_backward slice_backward "
    "diagonal_backward reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d "
    "replication_pad3d upsample_nearest1d upsample_nearest2d upsample_nearest3d "
    "_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d "
    "gather index _unsafe_index index_select embedding take"
)
def _move(step: Step, x: Interval, *rest: Any, **keywords: Any) -> Interval:
    indices: list[Interval] = []
    each(rest, indices.append)

    def move(source: Tensor, places: Callable[[Interval], Tensor] = lambda index: index.value) -> Any:
        return step.function(source, *each(rest, places), **keywords)

    result = Interval(step.dtype, move(x.value), None if x.radius is None else move(x.radius), min(x.floor, 0))
    if all(index.radius is None for index in indices):
        return result
    # To find the results that depend on an unsure index, read the elements' positions with another in its place.
    positions = torch.arange(x.value.numel()).view(x.value.shape)
    try:
        others = move(positions, lambda index: index.value.where(index.radii == 0, index.value == 0))
    except (IndexError, RuntimeError):  # an axis of length 1 has no other
        return with_unsure_places(result, indices)
    return replace(result, radius=result.radii.masked_fill(move(positions) != others, inf))


@choice("cat stack")
def _join(step: Step, parts: Sequence[Interval], dim: int = 0) -> Interval:
    parts = [cast(part, step.dtype) for part in parts]
    is_exact = all(part.radius is None for part in parts)
    radius = None if is_exact else step.function([part.radii for part in parts], dim)
    value = step.function([part.value for part in parts], dim)
    return Interval(step.dtype, value, radius, min(part.floor for part in parts))


@choice("constant_pad_nd")
def _pad(step: Step, x: Interval, widths: Sequence[int], number: float = 0) -> Interval:
    filler = cast(number, step.dtype)
    is_exact = x.radius is None and filler.radius is None
    radius = None if is_exact else step.function(x.radii, widths, filler.radii.item())
    return Interval(step.dtype, step.function(x.value, widths, number), radius, min(x.floor, filler.floor))


@choice("scatter")
def _scatter(step: Step, x: Interval, dim: int, index: Interval, source: Any, reduce: str = "") -> Interval:
    if reduce:
        raise UnknownStepError("aten.scatter has no rule with `reduce`", "use `scatter_reduce`")
    source = cast(source, step.dtype)

    def write(start: Tensor, items: Tensor) -> Tensor:
        return start.scatter(dim, index.value, items if items.ndim else items.to(start.dtype).expand(index.value.shape))

    result = Interval(step.dtype, write(x.value, source.value), write(x.radii, source.radii))
    return with_unsure_places(result, [index], dim)


@choice("where")
def _where(step: Step, condition: Interval, x: Interval | float, y: Interval | float) -> Interval:
    x, y = cast(x, step.dtype), cast(y, step.dtype)
    value = x.value.where(condition.value, y.value)
    radius = None if x.radius is None and y.radius is None else x.radii.where(condition.value, y.radii)
    result = Interval(step.dtype, value, radius, min(x.floor, y.floor), x.is_whole and y.is_whole)
    if condition.radius is None:
        return result
    to_either = furthest(value.double(), x.ends() + y.ends())
    return replace(result, radius=to_either.where(condition.radius > 0, result.radii))


@choice("masked_fill")
def _masked_fill(step: Step, x: Interval, mask: Interval, filler: Interval | float) -> Interval:
    return _where(step, mask, filler, x)


@choice("eq ne lt le gt ge")
def _compare(step: Step, x: Interval, y: Interval | float) -> Interval:
    common = torch.promote_types(x.dtype, y.dtype) if isinstance(y, Interval) else x.dtype
    common = common if common.is_floating_point else torch.float32
    left, right = cast(x, common), cast(y, common)
    value = getattr(torch, step.name)(left.value, right.value)
    if left.radius is None and right.radius is None:
        return Interval(step.dtype, value)
    if x is y:  # a test for NaN
        return Interval(step.dtype, value, left.radii.isinf().double())
    radius = either(left.radii + right.radii, (left.value - right.value).abs())
    for row, chosen in ((left, right), (right, left)):
        # The gradient of a maximum asks which elements equal it. One does, so a lone candidate is sure.
        if chosen.chosen_from is not None and chosen.chosen_from.is_set_to(row.value):
            radius *= radius.sum_to_size(chosen.value.shape) > 1
    return Interval(step.dtype, value, radius)


@choice("isnan isinf isposinf isneginf")
def _classify(step: Step, x: Interval) -> Interval:
    return Interval(step.dtype, step.function(x.value), None if x.radius is None else x.radius.isinf().double())


@choice("signbit")
def _sign_bit(step: Step, x: Interval) -> Interval:
    return Interval(step.dtype, x.value.signbit(), None if x.radius is None else either(x.radius, x.value.abs()))


@choice("any all")
def _quantify(step: Step, x: Interval, *axes: Any) -> Interval:
    x = cast(x, torch.bool)
    is_unsure = x.radii > 0
    least, most = step.function(x.value & ~is_unsure, *axes), step.function(x.value | is_unsure, *axes)
    return Interval(step.dtype, step.function(x.value, *axes), (least != most).double())


@choice("amax amin")
def _extreme(step: Step, x: Interval, dim: Any = (), keepdim: bool = False) -> Interval:
    function = torch.amax if "max" in step.name else torch.amin
    value = function(x.value, dim, keepdim)
    radius = None if x.radius is None else furthest(value, [function(end, dim, keepdim) for end in x.ends()])
    return Interval(x.dtype, value, radius, x.floor, chosen_from=x.value)


@choice("argmax argmin")
def _place_of_extreme(step: Step, x: Interval, dim: int | None = None, keepdim: bool = False) -> Interval:
    function = torch.argmax if "max" in step.name else torch.argmin
    x = cast(x, torch.uint8) if x.dtype == torch.bool else x
    index = function(x.value, dim, keepdim)
    if x.radius is None:
        return Interval(torch.int64, index)
    # The choice is sure if it stands when the winner is at its worst, and every rival at its best.
    low, high = x.ends() if dim is not None else (end.flatten() for end in x.ends())
    worst, best = (low, high) if "max" in step.name else (high, low)
    top = function(x.value.flatten() if dim is None else x.value, dim or 0, True)
    rival = function(best.scatter(dim or 0, top, worst.gather(dim or 0, top)), dim or 0, True)
    is_unsure = (rival != top) | (~(high - low < inf) & (high != low)).any(dim or 0, keepdim=True)
    return Interval(torch.int64, index, _lost_where(is_unsure).reshape(index.shape))


@choice("max min")
def _extreme_and_place(step: Step, x: Interval, *axes: Any) -> Interval | list[Interval]:
    return [_extreme(step, x, *axes), _place_of_extreme(step, x, *axes)] if axes else _extreme(step, x)


@choice("cummax cummin")
def _running_extreme(step: Step, x: Interval, dim: int) -> list[Interval]:
    value, index = step.function(x.value, dim)
    if x.radius is None or not x.value.ndim:
        return [replace(x, value=value), Interval(torch.int64, index)]
    radius = furthest(value, [step.function(end, dim)[0] for end in x.ends()])
    # An index is unsure from an element that may or may not be a new record, until one that surely is.
    places = torch.ones_like(index).cumsum(dim)
    gaps = (x.value.double() - value.roll(1, dim)).abs()
    is_doubtful = either(x.radius + radius.roll(1, dim), gaps).bool() & (places > 1)
    is_record = (index + 1 == places) & ~is_doubtful
    is_unsure = (places * is_doubtful).cummax(dim).values > (places * is_record).cummax(dim).values
    return [Interval(x.dtype, value, radius, x.floor), Interval(torch.int64, index, _lost_where(is_unsure))]


@choice("searchsorted")
def _search(step: Step, edges: Interval, x: Interval | float, **keywords: Any) -> Interval:
    if keywords.get("sorter") is not None:
        raise UnknownStepError("aten.searchsorted has no rule with `sorter`", "sort the sequence first")
    x = x if isinstance(x, Interval) else cast(x, edges.dtype)
    low, high = edges.ends()
    ends = [high.cummax(-1).values, edges.value, low.flip(-1).cummin(-1).values.flip(-1)]
    least, value, most = map(partial(torch.searchsorted, **keywords), ends, [x.ends()[0], x.value, x.ends()[1]])
    return Interval(step.dtype, value, _lost_where((least != most) | (x.radii == inf)))


@choice("sort")
def _sort(step: Step, x: Interval, *rest: Any, **keywords: Any) -> list[Interval]:
    options = {"dim": -1, "descending": False, **dict(zip(("dim", "descending"), rest, strict=False)), **keywords}
    return _ranked(x, **options)


@choice("topk")
def _top(step: Step, x: Interval, k: int, dim: int = -1, largest: bool = True, *_: Any) -> list[Interval]:
    ranked = _ranked(x, dim, largest)
    if not x.value.ndim:
        return ranked
    return [Interval(part.dtype, part.value.narrow(dim, 0, k), part.radii.narrow(dim, 0, k)) for part in ranked]


def _ranked(x: Interval, dim: int, descending: bool, stable: bool | None = False) -> list[Interval]:
    """Returns the sorted values and their indices. Only a stable sort says which of two equal elements is first."""
    value, order = x.value.sort(dim=dim, descending=descending, stable=True)
    if not x.value.ndim:
        return [x, Interval(torch.int64, order)]
    ends = x.ends()
    radius = furthest(value, [end.sort(dim, descending).values for end in ends])
    low, high = (end.gather(dim, order).movedim(dim, -1) for end in ends)
    first, last = (low.flip(-1), high.flip(-1)) if descending else (low, high)
    # Two neighbours may change places if anything up to the first may pass anything from the second on.
    reach, start = last.cummax(-1).values[..., :-1], first.flip(-1).cummin(-1).values.flip(-1)[..., 1:]
    may_swap = ~(reach <= start) if stable else ~(reach < start)
    is_unsure = torch.constant_pad_nd(may_swap, (0, 1)) | torch.constant_pad_nd(may_swap, (1, 0))
    is_unsure = (is_unsure.flip(-1) if descending else is_unsure).movedim(-1, dim)
    return [Interval(x.dtype, value, radius), Interval(torch.int64, order, _lost_where(is_unsure))]


def _lost_where(is_unsure: Tensor) -> Tensor:
    return is_unsure.double().masked_fill_(is_unsure, inf)


def integer_radius(step: Step, is_elementwise: bool, arguments: Sequence[Any]) -> Tensor:
    """Returns the radius of arithmetic or logic on integers and bools, of which some may be unsure."""
    operands: list[Interval] = []
    each(arguments, operands.append)
    if step.name in ("sum", "cumsum"):
        return step.function(operands[0].radii, *arguments[1:])  # type: ignore[no-any-return]
    doubts = [operand.radii > 0 if is_elementwise else operand.radii.any() for operand in operands]
    is_unsure = reduce(torch.logical_or, doubts)
    return is_unsure.double() if step.dtype == torch.bool else _lost_where(is_unsure)
