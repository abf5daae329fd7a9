"""The inputs on which an elementwise operator is checked in one signature. Layouts only rearrange them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from spec_impl.budget import Effort
from spec_impl.formats import FloatFormat, Format, Index, IntFormat, Ranks, RealFormat
from spec_impl.generate import values
from spec_impl.generate.landmarks import is_approximated, landmarks, near_right_angles, oscillates, whole_numbers
from spec_impl.generate.shapes import subsets
from spec_impl.oracle import ElementInputs
from spec_impl.spec.model import RESULT, ClauseRow
from spec_impl.spec.signature import Signature

_PER_KIND = 256
_GRID = 1024  # inputs, in each grid
_QUICK = 128  # inputs of each kind but the grids, in a quick check
_NEIGHBOURS = 8
_LINES = (24, 32)  # values of a constant operand, and inputs for each


@dataclass(frozen=True, eq=False)
class Pool:
    inputs: ElementInputs  # the first is the plainest
    grids: list[Index]  # each holds every combination of some values, with an axis for each operand
    varied_grid: Index  # likewise, of everyday values and then hard ones, to fill layouts with
    lines: Index  # for a pair of operands: runs of inputs that share the second, and are near its multiples
    neighbours: Index  # runs of inputs that share all operands but the first, which is at or next to each of them


def make_pool(signature: Signature, names: Sequence[str], rows: Sequence[ClauseRow], rng: Generator) -> Pool:
    """`names` are the operands, and `dout` for a gradient. A table has a line for each input, with all their parts."""
    formats, effort = [signature.format_of(name) for name in names], signature.budget.effort
    slots = [fmt.part for fmt in formats for _ in range(fmt.parts)]
    special = {part: values.special(part, rows) for part in slots}
    tables = [np.concatenate([values.plain(fmt, position) for position, fmt in enumerate(formats)])[None]]

    def add_grid(ranks_of: Callable[[RealFormat], Ranks], size: int) -> Index:
        axes = [_operand_values(fmt, ranks_of(fmt.part), rng, round(size ** (1 / len(names)))) for fmt in formats]
        choices = np.indices([len(axis) for axis in axes]).reshape(len(axes), -1)
        numbers = sum(map(len, tables)) + np.arange(choices.shape[1]).reshape([len(axis) for axis in axes])
        tables.append(np.concatenate([axis[choice] for axis, choice in zip(axes, choices, strict=True)], axis=1))
        return numbers

    # Three real operands need a larger grid to meet in every combination of classes.
    grids = [add_grid(special.__getitem__, 4 * _GRID if len(slots) == 3 else _GRID), add_grid(values.everyday, _GRID)]
    if is_approximated(signature) and len(names) == 2 and "dout" not in names:
        choices = iter([special[slots[0]], values.everyday(slots[0])])
        grids.insert(1, add_grid(lambda _: next(choices), _GRID))  # a fast path for a constant must keep special cases

    def add(kinds: Iterable[Ranks]) -> None:
        tables.extend(rng.permutation(table)[:_QUICK] if effort is Effort.QUICK else table for table in kinds)

    if is_approximated(signature):
        gradients = [name for name in signature.operator.operands if any(row.output == name for row in rows)]
        add(_for_approximations(signature, gradients if "dout" in names else [RESULT], rng))
    edges = [special[part] for part in slots]
    if np.prod([len(ranks) for ranks in edges], dtype=float) > grids[0].size:  # the grid left some edges out
        add([values.grid(edges, rng, 2 * _GRID if len(slots) <= 2 else _GRID)])
    # A framework has many such functions, and their reference is slow. Their gradients have inputs of their own, above.
    if not (is_approximated(signature) and "dout" in names) or effort is Effort.THOROUGH:
        add([_varied(signature, slots, rng, is_gradient="dout" in names)])
    add(_inside_intervals(signature, names, rows, tables, rng))
    add(_for_call_forms(signature, names, np.concatenate([table[: 2 * _GRID] for table in tables]), rng))
    varied_grid = add_grid(lambda part: _easy_and_hard(part, rng), _GRID // 2)
    lines = np.empty((0, 0), np.intp)
    if len(slots) == len(names) == 2 and len(special) == 1 and "dout" not in names:
        lines = sum(map(len, tables)) + np.arange(np.prod(_LINES)).reshape(_LINES)
        divisors = np.repeat(values.divisors(slots[0], rng, _LINES[0]), _LINES[1])
        tables.append(values.near_multiples(slots[0], rng, divisors))
    neighbours: Index = np.empty((0, 0), np.intp)
    if len(signature.operator.operands) > 1:
        runs = _neighbours(signature, names, rng)
        neighbours = sum(map(len, tables)) + np.arange(runs[..., 0].size).reshape(runs.shape[:2])
        tables.append(runs.reshape(-1, len(slots)))
    return Pool(
        ElementInputs.from_table(signature, names, np.concatenate(tables)), grids, varied_grid, lines, neighbours
    )


def _for_approximations(signature: Signature, outputs: list[str], rng: Generator) -> list[Ranks]:
    """A gradient's tails and overflows are in x, so it gets every size of x beside a `dout` that is not extreme."""
    fmt, count = signature.fmt, len(signature.operator.operands)
    assert isinstance(fmt, FloatFormat)
    hardest = [values.signed(fmt, rng, near_right_angles(fmt)[:, None])] if oscillates(signature, rng) else []
    if outputs == [RESULT]:
        return [landmarks(signature, RESULT, rng), whole_numbers(fmt, count, rng), *hardest]
    edges = [landmarks(signature, output, rng) for output in outputs]
    dense = rng.permutation(values.grid([values.dense(fmt, rng)] * count, rng, _GRID))
    every_size = np.concatenate([values.any_bits(fmt, rng, (_PER_KIND, count)), dense[:_GRID], *hardest])
    return [*edges, np.c_[every_size, values.moderate(fmt, rng, len(every_size))]]


def _operand_values(fmt: Format, ranks: Ranks, rng: Generator, limit: int) -> Ranks:
    """At most `limit` values whose parts come from `ranks`. For a real dtype those are the first, which matter most."""
    return ranks[:limit, None] if fmt.parts == 1 else values.grid([ranks] * 2, rng, limit)


def _easy_and_hard(fmt: RealFormat, rng: Generator) -> Ranks:
    """A few everyday values, and then the kinds in turn, so that even a short grid has some of each."""
    everyday = np.resize(values.everyday(fmt), 10)
    special = np.r_[fmt.ends[1], fmt.max_rank, fmt.min_rank, fmt.zero, rng.choice(values.special(fmt), 2)]
    kinds = [special, values.any_bits(fmt, rng, 6), values.moderate(fmt, rng, 6), everyday[4:]]
    return np.concatenate([everyday[:4], np.stack(kinds, axis=1).ravel()])


def _neighbours(signature: Signature, names: Sequence[str], rng: Generator) -> Ranks:
    """(runs, inputs, parts of all the operands). The constants are in order, as a pair of bounds must be."""
    formats, count = [signature.format_of(name) for name in names], len(signature.operator.operands) - 1
    runs = np.concatenate(
        [rng.choice(values.everyday(fmt.part), (_NEIGHBOURS, 4 * count, fmt.parts)) for fmt in formats], axis=2
    )
    first = formats[0].parts
    constants = runs[:, :, first : first + sum(fmt.parts for fmt in formats[1 : 1 + count])]
    constants[:] = constants[:, :1]
    if not signature.own_formats and first == 1:
        constants.sort(axis=2)
        near = (constants[:, 0, :, None] + np.arange(-1, 2)).reshape(_NEIGHBOURS, -1)
        runs[:, : 3 * count, 0] = np.clip(near, *formats[0].part.ends)
    return runs


def _varied(signature: Signature, slots: Sequence[RealFormat], rng: Generator, is_gradient: bool) -> Ranks:
    """The operands of one dtype are drawn together, so that they can be related, and apart from those of another."""
    tables = {part: _varied_in(signature, part, slots.count(part), rng, is_gradient) for part in dict.fromkeys(slots)}
    if len(tables) == 1:
        return tables[slots[0]]
    length = max(map(len, tables.values()))
    columns = {
        part: iter(np.resize(rng.permutation(table), (length, table.shape[1])).T) for part, table in tables.items()
    }
    return np.stack([next(columns[part]) for part in slots], axis=1)


def _varied_in(signature: Signature, part: RealFormat, slots: int, rng: Generator, is_gradient: bool) -> Ranks:
    tables = list(values.varied(part, slots, rng, _PER_KIND))
    if isinstance(part, IntFormat) and slots == 2:  # a fast path for operands that fit a narrower type has its limits
        limits = [
            sign * 2**bits - less
            for bits in (7, 8, 15, 16, 31, 32)
            if bits < part.bits
            for sign, less in [(-1, 0), (1, 1)]
        ]
        tables.append(values.grid([values.ranks_of(part, [*limits, -1, 1, 2])] * 2, rng, _GRID))
    if signature.to:
        edges = values.near_edges_of(signature.to.part, part, rng, _PER_KIND // 2)
        tables.append(np.stack([rng.permutation(edges) for _ in range(slots)], axis=1))
    # A cast has its edges, and many destinations, so it leaves the 16-bit patterns to a sweep. So does each
    # further value of a parameter, and a framework's function whose reference is slow.
    effort = signature.budget.effort
    is_slow = is_approximated(signature) and effort < Effort.THOROUGH
    most_bits = 16 if signature.has_first_arguments and not (signature.to or is_slow) else 8
    if part.bits <= most_bits and not is_gradient:
        tables.append(values.every_pattern(part, slots, rng))
    elif part.bits > 8 and (effort >= Effort.FULL or not (is_gradient or signature.variation)):
        dense = values.dense(part, rng)
        tables.append(np.stack([rng.permutation(dense) for _ in range(slots)], axis=1))
    return np.concatenate(tables)


def _for_call_forms(signature: Signature, names: Sequence[str], earlier: Ranks, rng: Generator) -> list[Ranks]:
    """Earlier inputs with an operand made equal to the first, or with optional ones as if they were left out."""
    operator, found = signature.operator, []

    def sample() -> ElementInputs:
        found.append(ElementInputs.from_table(signature, names, rng.choice(earlier, _PER_KIND)))
        return found[-1]

    for name in operator.operands[1:]:
        if "dout" not in names and signature.format_of(name) == signature.format_of(names[0]):
            columns = sample().columns
            columns[name][:] = columns[names[0]]
    for absent in subsets(list(operator.optional)):
        columns = sample().columns
        for name in absent:
            columns[name][:] = values.left_out(signature, name)
    return [inputs.table() for inputs in found]


def _inside_intervals(
    signature: Signature, names: Sequence[str], rows: Sequence[ClauseRow], tables: list[Ranks], rng: Generator
) -> list[Ranks]:
    """For each interval that a row mentions, earlier inputs with one operand moved into it."""
    earlier, found = np.concatenate(tables), []
    slots = [(name, signature.format_of(name).part) for name in names for _ in range(signature.format_of(name).parts)]
    intervals = dict.fromkeys(pair for row in rows for pair in row.intervals)
    for name, interval in intervals:
        for slot, (owner, part) in enumerate(slots):
            if owner != name:
                continue
            if len(ranks := values.inside(part, interval, rng, max(16, 4 * _PER_KIND // len(intervals)))):
                found.append(rng.choice(earlier, len(ranks)))
                found[-1][:, slot] = ranks
    return found
