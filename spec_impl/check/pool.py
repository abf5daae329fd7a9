"""The inputs on which one operator is checked in one dtype. Layouts only rearrange them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from spec_impl.check import values
from spec_impl.check.accepted import Index
from spec_impl.check.inputs import Inputs, Signature
from spec_impl.formats import Format, Ranks
from spec_impl.spec.model import Row

_PER_KIND = 256
_GRID = 1024  # inputs, in each grid
_LINES = (16, 32)  # values of a constant operand, and inputs for each


@dataclass(frozen=True, eq=False)
class Pool:
    inputs: Inputs  # the first is the plainest
    grids: list[Index]  # each holds every combination of some values, with an axis for each operand
    lines: Index  # for a pair of operands: rows of inputs that share the second, and are near its multiples


def make_pool(signature: Signature, names: Sequence[str], rows: Sequence[Row], rng: Generator) -> Pool:
    """`names` are the operands, and `dout` for a gradient. A table's row holds all their parts, side by side."""
    part = signature.fmt.part
    formats = [signature.format_of(name) for name in names]
    slots = sum(fmt.parts for fmt in formats)
    tables = [np.concatenate([values.plain(fmt, position) for position, fmt in enumerate(formats)])[None]]
    grids = []
    # Three real operands need a larger grid to meet in every combination of classes.
    for ranks, size in ((values.special(part, rows), _GRID * (4 if slots == 3 else 1)), (values.everyday(part), _GRID)):
        axes = [_operand_values(fmt, ranks, rng, round(size ** (1 / len(names)))) for fmt in formats]
        choices = np.indices([len(axis) for axis in axes]).reshape(len(axes), -1)
        grids.append(sum(map(len, tables)) + np.arange(choices.shape[1]).reshape([len(axis) for axis in axes]))
        tables.append(np.concatenate([axis[choice] for axis, choice in zip(axes, choices, strict=True)], axis=1))
    if len(special := values.special(part, rows)) ** slots > grids[0].size:  # the grid left some edges out
        tables.append(values.grid([special] * slots, rng, 2 * _GRID if slots <= 2 else _GRID))
    tables += values.varied(part, slots, rng, _PER_KIND)
    if signature.to:
        edges = values.near_edges_of(signature.to.part, part, rng, _PER_KIND // 2)
        tables.append(np.stack([rng.permutation(edges) for _ in range(slots)], axis=1))
    # A cast has its edges, and fourteen destinations, so it leaves the 16-bit patterns to a sweep.
    if part.bits <= (8 if signature.to else 16) and "dout" not in names:
        tables.append(values.every_pattern(part, slots, rng))
    lines = np.empty((0, 0), np.intp)
    if slots == len(names) == 2 and "dout" not in names:
        lines = sum(map(len, tables)) + np.arange(np.prod(_LINES)).reshape(_LINES)
        tables.append(values.near_multiples(part, rng, np.repeat(values.divisors(part, rng, _LINES[0]), _LINES[1])))
    return Pool(Inputs.from_table(signature, names, np.concatenate(tables)), grids, lines)


def _operand_values(fmt: Format, ranks: Ranks, rng: Generator, limit: int) -> Ranks:
    """At most `limit` values whose parts come from `ranks`. For a real dtype those are the first, which matter most."""
    return ranks[:limit, None] if fmt.parts == 1 else values.grid([ranks] * 2, rng, limit)
