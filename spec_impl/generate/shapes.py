"""Shapes and views, for every kind of operator. A caller names the kind of each, and the seed does the rest."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from math import prod
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from spec_impl.formats import Format
from spec_impl.views import CONTIGUOUS, Shape, Trait, View

Item = TypeVar("Item")

MOST_AXES = 6


def draw_shape(rank: int, rng: Generator, size: int = 512) -> Shape:
    """Up to about `size` elements. No axis has size 1, and one takes the room that the others leave."""
    sizes = [2] * rank
    for axis in rng.permutation(rank)[1:]:
        sizes[axis] = int(rng.integers(2, 6 if rank < 5 else 4))
    room = size // prod(sizes)
    if rank:
        sizes[sizes.index(2)] = int(rng.integers(max(2, room), max(2, 2 * room) + 1))
    return tuple(sizes)


def around_powers_of_two(first: int, last: int) -> list[int]:
    """Each power from 2^first to 2^last, and the size on either side. Vectors, blocks and tiles end at those."""
    return sorted({2**power + step for power in range(first, last + 1) for step in (-1, 0, 1)})


def empty_shapes(rng: Generator) -> Iterator[Shape]:
    """Yields shapes with the size 0 first, in the middle, last, and more than once."""
    yield (0,)
    for zeros in ([0], [1], [2], [1, 3]):
        sizes = rng.integers(1, 5, max(3, zeros[-1] + 1))
        sizes[zeros] = 0
        yield tuple(sizes.tolist())


def subsets(items: Sequence[Item], least: int = 1) -> Iterator[tuple[Item, ...]]:
    """Yields each set of at least that many axes or operands, from the smallest."""
    for count in range(least, len(items) + 1):
        yield from combinations(items, count)


def channels_last(rank: int) -> View:
    return View(order=(0, *range(2, rank), 1))


def traits_for(fmt: Format, traits: Iterable[Trait]) -> list[Trait]:
    return [trait for trait in traits if trait != "conjugated" or fmt.parts == 2]


def draw_view(trait: Trait, rank: int, rng: Generator, view: View = CONTIGUOUS, axis: int | None = None) -> View:
    """`view` with one more trait, along `axis` if the trait has one. A rank that is too low for it changes nothing."""
    if trait == "offset":
        return replace(view, offset=int(rng.choice([1, 3, 5, 7])))  # odd, so that no vector is aligned
    if trait == "conjugated":
        return replace(view, is_conjugated=True)
    if rank < (1 if trait in ("stepped", "reversed", "expanded") else 2):
        return view
    if trait == "overlapping":
        return replace(view, is_overlapping=True)
    if trait == "permuted":
        order = list(range(rank))
        while order == sorted(order):
            order = rng.permutation(rank).tolist()
        return replace(view, order=tuple(order))
    if trait == "padded":  # the outermost axis has nothing after its padding
        pads = [0] * rank
        pad = int(rng.integers(1, 6))
        if axis is None:
            axis = int(rng.choice((view.order or range(rank))[1:]))
        pads[axis] = pad
        return replace(view, pads=tuple(pads))
    steps = list(view.steps or [1] * rank)
    factor = {"stepped": int(rng.integers(2, 4)), "reversed": -1, "expanded": 0}[trait]
    steps[int(rng.integers(rank)) if axis is None else axis] *= factor
    return replace(view, steps=tuple(steps))


def mixed_view(traits: Iterable[Trait], rank: int, rng: Generator) -> View:
    """Has each of the traits half of the time."""
    view = CONTIGUOUS
    # The axes are permuted first, since their order decides where padding shows.
    for trait in sorted(traits, key=lambda trait: (trait != "permuted", trait)):
        if trait != "overlapping" and rng.random() < 0.5:
            view = draw_view(trait, rank, rng, view)
    return view


def small_shape(rank: int, rng: Generator) -> Shape:
    """No axis has size 1. The sizes differ where there is room, so that two axes cannot be mistaken for each other."""
    sizes = [[], [11], [4, 7], [3, 4, 5], [2, 3, 4, 5], [2, 2, 3, 3, 4], [2, 2, 2, 2, 3, 3]][rank]
    return tuple(rng.permutation(np.array(sizes, int)).tolist())
