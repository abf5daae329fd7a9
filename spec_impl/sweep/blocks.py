"""The input space, cut into boxes of ranks.

Values stay in their own width here. The checker's int64 ranks would cost more than most kernels do.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spec_impl.formats import FloatFormat, Index, Ranks, RealFormat

Array = NDArray[Any]


def storage(fmt: RealFormat) -> str:
    """The integer dtype that holds a format's ranks, or its bits."""
    return f"{'int' if fmt.ends[0] else 'uint'}{max(fmt.bits, 8)}"


def ranks_from_bits(fmt: RealFormat, numbers: Array) -> Array:
    if not (isinstance(fmt, FloatFormat) and fmt.is_signed):
        return numbers ^ fmt.zero if fmt.zero else numbers
    if fmt.bits < 8:
        return fmt.from_array(numbers)[..., 0].astype(numbers.dtype)
    flips = numbers >> fmt.bits - 1
    flips &= fmt.ends[1]
    flips ^= numbers
    return flips


@dataclass(frozen=True)
class Block:
    """Every combination of a range of ranks for each operand."""

    axes: tuple[range, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes))

    @property
    def size(self) -> int:
        return prod(self.shape)

    def holds(self, other: "Block") -> bool:
        return all(inner[0] in axis and inner[-1] in axis for axis, inner in zip(self.axes, other.axes, strict=True))

    def operands(self, fmt: RealFormat) -> list[Array]:
        """Arrays of the format's carrier that broadcast to the block's shape."""
        grid = np.ix_(*(_bits(fmt, axis) for axis in self.axes))
        return [item.view(fmt.carrier) for item in grid]

    def table(self, positions: Index) -> Ranks:
        """A row of ranks for each position in the flattened block."""
        ranks: Ranks = np.stack(np.unravel_index(positions, self.shape), axis=1)
        ranks += [axis.start for axis in self.axes]
        return ranks

    def pieces(self, size: int) -> Iterator["Block"]:
        """Yields the block in pieces, in order, each of at most `size` inputs."""
        cuts: list[list[range]] = []
        for axis in reversed(self.axes):
            step = min(size, len(axis))
            cuts.insert(0, [axis[start : start + step] for start in range(0, len(axis), step)])
            size //= step
        return map(Block, product(*cuts))


def _bits(fmt: RealFormat, ranks: range) -> Array:
    """The ranks must have one sign. A negative float's bits count down as its rank counts up."""
    counting = _counting(storage(fmt), len(ranks))
    if isinstance(fmt, FloatFormat) and ranks.start < 0:
        bits = (ranks.start ^ fmt.ends[1]) - counting
        return bits % (1 << fmt.bits) if fmt.bits < 8 else bits
    return ranks.start + counting


@lru_cache(4)
def _counting(dtype: str, length: int) -> Array:
    return np.arange(length).astype(dtype)
