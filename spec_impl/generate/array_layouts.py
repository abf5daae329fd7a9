"""How the arrays of a row operator or a contraction are shaped and stored, before they have any values."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from numpy.random import Generator

from spec_impl.calls import DESTINATION, Call, Destination, Operand, unused
from spec_impl.formats import Format
from spec_impl.generate.shapes import channels_last, draw_view, mixed_view, traits_for
from spec_impl.views import CONTIGUOUS, TRAITS, Shape, Trait, View

# Makes a view for a given rank. The rank of `dout` and of a destination is known only once there is a call.
ViewMaker = Callable[[int], View]

_WRITABLE: list[Trait] = ["offset", "stepped", "permuted", "padded", "reversed"]


@dataclass(frozen=True)
class ArrayLayout:
    shapes: tuple[Shape, ...]  # one for each operand
    keywords: Mapping[str, object] = field(default_factory=dict)
    views: Mapping[str, ViewMaker] = field(default_factory=dict)  # of operands, of `dout` and of the destination
    again: str = ""  # an operand that is the first one's array
    absent: tuple[str, ...] = ()  # optional operands that are left out
    is_repeated: bool = False
    destination: Destination | None = None
    is_essential: bool = False  # whether even a target that compiles each shape is sent it

    def applied_to(self, call: Call) -> Call:
        """`call` has the layout's shapes and keywords, in contiguous arrays."""
        operands, destination = dict(call.operands), self.destination
        for name, item in call.operands.items():
            if name in self.views:
                view = self.views[name](len(item.shape))
                operands[name] = _in_view(item, view.limited_to(traits_for(item.fmt, TRAITS)))
        if self.again:
            operands[self.again] = replace(next(iter(operands.values())), view=CONTIGUOUS, passed="again")
        if destination and DESTINATION in self.views:
            destination = replace(destination, view=self.views[DESTINATION](len(call.shape)))
        return replace(call, operands=operands, is_repeated=self.is_repeated, destination=destination)


def fixed(view: View) -> ViewMaker:
    return lambda _: view


def with_trait(trait: Trait, rng: Generator, axis: int | None = None) -> ViewMaker:
    return partial(draw_view, trait, rng=rng, axis=axis)


def mixed(rng: Generator) -> ViewMaker:
    return partial(mixed_view, TRAITS, rng=rng)


def one_element(rank: int) -> View:
    """Every stride is 0, as in the `dout` that `y.sum().backward()` gives."""
    return View(steps=(0,) * rank)


def transposed(rank: int) -> View:
    return View(order=(*range(rank - 2), rank - 1, rank - 2)) if rank > 1 else CONTIGUOUS


def as_image(rank: int) -> View:
    return channels_last(rank) if rank > 2 else transposed(rank)


def each_trait(fmt: Format, rng: Generator) -> Iterator[ViewMaker]:
    """For an array of two axes or more. A trait that has an axis is put on the first, and then on the last."""
    for trait in traits_for(fmt, TRAITS):
        axes = (0, -1) if trait in ("stepped", "reversed", "expanded") else (None,)
        yield from (with_trait(trait, rng, axis) for axis in axes)
    yield one_element


def writable_views(rng: Generator) -> Iterator[ViewMaker]:
    """For an array of two axes or more."""
    yield from (with_trait(trait, rng) for trait in _WRITABLE)
    yield with_trait("stepped", rng, axis=-1)
    yield transposed


def small_shape(rank: int, rng: Generator) -> Shape:
    """No axis has size 1. The sizes differ where there is room, so that two axes cannot be mistaken for each other."""
    sizes = [[], [11], [4, 7], [3, 4, 5], [2, 3, 4, 5], [2, 2, 3, 3, 4], [2, 2, 2, 2, 3, 3]][rank]
    return tuple(rng.permutation(np.array(sizes, int)).tolist())


def either_sign(axis: int, rank: int, rng: Generator) -> int:
    """The axis, counted half of the time from the end."""
    return axis - rank if rng.random() < 0.5 else axis


def _in_view(operand: Operand, view: View) -> Operand:
    """Elements that share a place in memory get one value."""
    if not view.repeats_elements:
        return replace(operand, view=view)
    placement = view.place(operand.shape)
    memory = unused(operand.fmt, (len(operand.ranks), placement.length))
    memory[:, placement.places()] = operand.ranks
    return replace(operand, ranks=memory[:, placement.places()], view=view)
