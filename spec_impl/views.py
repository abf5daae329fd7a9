"""Where an array's elements lie in memory. A view suits any shape of its rank, so a failure's shape can be shrunk."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from math import prod
from typing import Literal, NamedTuple, get_args

import numpy as np

from spec_impl.formats import Index

Shape = tuple[int, ...]
# The ways in which a view can differ from a contiguous array.
Trait = Literal["offset", "stepped", "padded", "permuted", "reversed", "expanded", "overlapping", "conjugated"]
TRAITS: tuple[Trait, ...] = get_args(Trait)

_SPARE = 3  # elements after a view, in which a write past its end shows


class Placement(NamedTuple):
    """The arguments of `as_strided`, counted in elements, and the length of the memory behind them."""

    shape: Shape
    strides: Shape
    offset: int
    length: int

    def places(self) -> Index:
        """Where each element lies in that memory."""
        places = np.full(self.shape, self.offset, np.intp)
        for index, stride in zip(np.indices(self.shape, sparse=True), self.strides, strict=True):
            places += index * stride
        return places


@dataclass(frozen=True)
class View:
    """Each tuple has an item for each axis, or is empty if the view is ordinary in that respect."""

    order: tuple[int, ...] = ()  # the axes, from the outermost in memory to the innermost
    steps: tuple[int, ...] = ()  # as in a slice. 0 repeats one element along the axis.
    pads: tuple[int, ...] = ()  # unused places at the end of the axis
    offset: int = 0
    is_overlapping: bool = False  # the two innermost axes have one stride, as sliding windows do
    is_conjugated: bool = False  # the memory holds the conjugates, and the array is marked to undo that

    def __post_init__(self) -> None:
        ordinary = {"order": range(len(self.order)), "steps": [1] * len(self.steps), "pads": [0] * len(self.pads)}
        for name, items in ordinary.items():  # so that views that mean the same are equal
            if getattr(self, name) == tuple(items):
                object.__setattr__(self, name, ())

    @property
    def traits(self) -> list[Trait]:
        has: dict[Trait, object] = {
            "offset": self.offset,
            "stepped": any(abs(step) > 1 for step in self.steps),
            "padded": self.pads,
            "permuted": self.order,
            "reversed": any(step < 0 for step in self.steps),
            "expanded": 0 in self.steps,
            "overlapping": self.is_overlapping,
            "conjugated": self.is_conjugated,
        }
        return [trait for trait, is_there in has.items() if is_there]

    @property
    def repeats_elements(self) -> bool:
        """If so, the array cannot hold just any values."""
        return self.is_overlapping or 0 in self.steps

    def without(self, trait: Trait) -> "View":
        """A view that can hold every array that this one can."""
        match trait:
            case "offset":
                return replace(self, offset=0)
            case "stepped":
                return replace(self, steps=tuple(max(-1, min(step, 1)) for step in self.steps))
            case "padded":
                return replace(self, pads=())
            case "permuted":
                return replace(self, order=(), is_overlapping=False)
            case "reversed":
                return replace(self, steps=tuple(map(abs, self.steps)))
            case "expanded":
                return replace(self, steps=tuple(step or 1 for step in self.steps))
            case "overlapping":
                return replace(self, is_overlapping=False)
            case "conjugated":
                return replace(self, is_conjugated=False)

    def limited_to(self, traits: Collection[Trait]) -> "View":
        view = self
        for trait in self.traits:
            if trait not in traits:
                view = view.without(trait)
        return view

    def without_axis(self, axis: int) -> "View":
        return replace(
            self,
            order=tuple(other - 1 if other > axis else other for other in self.order if other != axis),
            steps=self.steps[:axis] + self.steps[axis + 1 :],
            pads=self.pads[:axis] + self.pads[axis + 1 :],
            is_overlapping=False,
        )

    def place(self, shape: Shape) -> Placement:
        rank = len(shape)
        steps, pads, inside_out = self.steps or (1,) * rank, self.pads or (0,) * rank, (self.order or range(rank))[::-1]
        strides, span = [0] * rank, 1
        for depth, axis in enumerate(inside_out):
            if self.is_overlapping and depth == 1:
                strides[axis] = strides[inside_out[0]]
                span += abs(strides[axis]) * shape[axis]
            elif steps[axis]:
                strides[axis] = span * steps[axis]
                span *= max(shape[axis], 1) * abs(steps[axis]) + pads[axis]
        start = sum(-stride * max(size - 1, 0) for size, stride in zip(shape, strides, strict=True) if stride < 0)
        # A kernel that ignores strides still reads inside the memory, so that it fails in the same way each time.
        return Placement(shape, tuple(strides), self.offset + start, self.offset + max(span, prod(shape)) + _SPARE)


CONTIGUOUS = View()
