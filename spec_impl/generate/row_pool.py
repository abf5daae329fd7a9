"""The rows on which a row operator is checked in one signature, and the calls that carry them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from math import prod
from operator import itemgetter
from typing import Literal

import numpy as np
from numpy.random import Generator

from spec_impl.calls import Call, Operand
from spec_impl.formats import FloatFormat, Format, Index, Ranks, RealFormat
from spec_impl.generate import draws, row_draws, shapes, values
from spec_impl.generate.draws import Draw
from spec_impl.generate.shares import gets_every_layout, has_main_dtype
from spec_impl.oracle import Operands, RowInputs, has_growing_numbers, is_quadratic, result_length, row_call
from spec_impl.spec.classes import Class
from spec_impl.spec.model import RESULT, ClauseRow
from spec_impl.spec.signature import Signature

# A kernel has different loops for one row, for rows of consecutive elements, and for columns.
RowLayout = Literal["alone", "rows", "columns"]
Lengths = list[tuple[int, list[Draw]]]  # each with the kinds of row that have it

# For each length, the rows of each kind.
_MANY = {1: 3, 2: 6, 3: 6, 9: 1, 19: 1}
_SOME = {1: 1, 2: 2, 3: 6, 9: 1}
_FEW = {1: 1, 2: 1, 3: 2}
_EDGE_ROWS = 600  # enough for every pair of a float's special values


def make_row_pool(
    signature: Signature, output: str, rows: Sequence[ClauseRow], rng: Generator, more: Lengths | None = None
) -> RowInputs:
    """A block for each length, from the shortest: empty rows, rows of one element, of two, and so on."""
    names = signature.operator.names_for(output)
    blocks = [draw_block(signature, names, 0, [draws.ones] * 2, rng)]
    for length in _MANY:
        counts = {name: _rows_of_each_kind(signature, output, name).get(length, 0) for name in names}
        if any(counts.values()):
            blocks.append(_joined(_short_rows(signature, rows, length, counts, rng)))
    longer = [*_long_rows(signature, output), *(more or ())]
    blocks += [draw_block(signature, names, length, kinds, rng) for length, kinds in sorted(longer, key=itemgetter(0))]
    return RowInputs(signature, output, blocks)


def edge_rows(signature: Signature, output: str, rows: Sequence[ClauseRow], rng: Generator) -> RowInputs:
    """Short rows in which the edges of the classes meet each other, which is where tables leave gaps."""
    names = signature.operator.names_for(output)
    blocks = [draw_block(signature, names, 0, [draws.ones], rng)]
    for length in (1, 2):
        shapes = {name: (_length_of(signature, name, length), signature.format_of(name).parts) for name in names}
        edges = {name: values.special(signature.format_of(name).part, rows) for name in names}
        table = values.grid([edges[name] for name in names for _ in range(prod(shapes[name]))], rng, _EDGE_ROWS)
        columns = np.split(table, np.cumsum([prod(shape) for shape in shapes.values()])[:-1], axis=1)
        blocks.append(
            {name: column.reshape(len(table), *shapes[name]) for name, column in zip(names, columns, strict=True)}
        )
    blocks.append(_joined(_short_rows(signature, rows, 3, dict.fromkeys(names, 2), rng)))
    blocks.append(draw_block(signature, names, 67, [draws.small_positive], rng))  # for a condition on the length
    return RowInputs(signature, output, blocks)


def plain_rows(signature: Signature, output: str, length: int = 2) -> Operands:
    """One row that any implementation accepts."""
    return {
        name: np.tile(values.plain(signature.format_of(name), position), (1, _length_of(signature, name, length), 1))
        for position, name in enumerate(signature.operator.names_for(output))
    }


def row_layouts(signature: Signature, output: str) -> list[RowLayout]:
    if output in signature.operator.per_column:  # several rows would give the sum of their gradients
        return ["alone"]
    return ["alone", "rows", "columns"] if "axis" in signature.operator.driven else ["alone", "rows"]


def rows_for_calls(signature: Signature, block: Operands, rows: Index, layout: RowLayout) -> list[Index]:
    """The chosen rows of a block, in groups that one call can carry. Where there are several, each has some rows."""
    if layout == "alone" or not signature.operator.per_column:
        return [rows]
    groups: dict[bytes, list[int]] = {}
    for row in rows.tolist():
        groups.setdefault(b"".join(block[name][row].tobytes() for name in signature.operator.per_column), []).append(
            row
        )
    return [np.array(group) for group in groups.values() if len(group) > 1] or [rows[:1]]


def call_with_rows(signature: Signature, block: Operands, layout: RowLayout, gradients: Sequence[str] = ()) -> Call:
    """A call for each of a block's rows, or one call for them all. Those of one call share a `per_column` operand."""

    def laid_out(name: str) -> Operand:
        ranks = block[name]
        if name == "dout" and signature.operator.gives != "row":
            return Operand(signature.format_of(name), ranks[:, 0] if layout == "alone" else ranks[None, :, 0])
        if name in signature.operator.per_column:
            return Operand(signature.format_of(name), ranks if layout == "alone" else ranks[:1])
        arranged = {"alone": ranks, "rows": ranks[None], "columns": ranks.transpose(1, 0, 2)[None]}[layout]
        return Operand(signature.format_of(name), arranged)

    keywords = {"axis": 1 if layout == "rows" else 0} if "axis" in signature.operator.driven else {}
    call = row_call(signature, {name: laid_out(name) for name in signature.operator.operands}, keywords)
    if gradients:
        return call.with_gradients(laid_out("dout"), gradients)
    return replace(call, dirty_heap=not call.operands[signature.operator.operands[0]].ranks.size)


def output_by_row(signature: Signature, output: str, layout: RowLayout, got: Ranks) -> Ranks:
    """An output of such a call, as (rows, width, parts)."""
    if output == RESULT and signature.operator.gives != "row":
        return got.reshape(-1, 1, got.shape[-1])
    return got if layout == "alone" else got[0] if layout == "rows" else got[0].transpose(1, 0, 2)


def _joined(blocks: Iterable[Operands]) -> Operands:
    pieces = list(blocks)
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def _length_of(signature: Signature, name: str, length: int) -> int:
    return result_length(signature, length) if name == "dout" else length


def draw_block(
    signature: Signature, names: Sequence[str], length: int, kinds: Sequence[Draw], rng: Generator
) -> Operands:
    """A row from each of the draws."""

    def rows(name: str) -> Ranks:
        fmt = signature.format_of(name)
        if name in signature.operator.per_column:  # one for them all, so that they can be in one call
            return np.tile(row_draws.weights(fmt.part, rng, (1, length, fmt.parts)), (len(kinds), 1, 1))
        own = [draws.small_integers if name == "dout" and draw in row_draws.NOT_FOR_DOUT else draw for draw in kinds]
        return np.concatenate(
            [draw(fmt.part, rng, (1, _length_of(signature, name, length), fmt.parts)) for draw in own]
        )

    return {name: rows(name) for name in names}


def _rows_of_each_kind(signature: Signature, output: str, name: str) -> dict[int, int]:
    """A user's own kernel gets the most throughout. A framework has many signatures for each of its kernels."""
    if signature.is_thorough:
        return _MANY
    if name in signature.operator.per_column or _is_minor(signature, output):
        return _FEW
    return _MANY if output == RESULT else _FEW if name == "dout" and signature.operator.gives != "row" else _SOME


def _is_minor(signature: Signature, output: str) -> bool:
    """Whether another signature or output is likely to run the same code."""
    return not signature.is_thorough and (not signature.has_first_arguments or output in signature.operator.per_column)


def _short_rows(
    signature: Signature, rows: Sequence[ClauseRow], length: int, counts: Mapping[str, int], rng: Generator
) -> Iterator[Operands]:
    """Each operand in turn takes every kind of row, beside ordinary ones for the others."""
    names = list(counts)
    for name, count in (item for item in counts.items() if item[1]):
        fmt = signature.format_of(name)
        shape = (count, _length_of(signature, name, length), fmt.parts)
        classes = dict.fromkeys(item for row in rows for item in row.classes_in(name))
        varied = np.concatenate(list(_kinds_of_row(fmt, list(classes), shape, rng)))
        ordinary: list[Draw] = [draws.small_positive, draws.positive(values.moderate), values.moderate]
        kinds = [ordinary[number % len(ordinary)] for number in range(len(varied))]
        yield {**draw_block(signature, [other for other in names if other != name], length, kinds, rng), name: varied}


def _kinds_of_row(
    fmt: Format, classes: Sequence[Class], shape: tuple[int, int, int], rng: Generator
) -> Iterator[Ranks]:
    part = fmt.part
    is_float = isinstance(part, FloatFormat)
    signed = [draws.small_integers, *(draws.FLOAT_DRAWS if is_float else draws.INTEGER_DRAWS)]
    for draw in (draws.small_positive, *signed, *map(draws.positive, signed[1:]), draws.about_to_stall):
        yield draw(part, rng, shape)
    if not shape[1]:
        return
    for draw in row_draws.RELATED if isinstance(fmt, FloatFormat) and shape[1] > 1 else ():
        yield draw(part, rng, shape)
    # Rows of one value, which have ties and no spread.
    yield np.repeat(values.moderate(part, rng, (shape[0], 1, fmt.parts)), shape[1], axis=1)
    specials = values.ranks_of(part, [np.nan, np.inf, -np.inf, 0.0, -0.0] if is_float else [0])
    for planted in (*specials[:, None], specials, specials[1:3], values.special(part)):
        if len(planted):
            yield _planted(draws.small_positive(part, rng, shape), planted, rng)
    for special in specials[: 3 if shape[1] < 10 else 1] if is_float and shape[1] > 2 else ():
        yield row_draws.at_each_position(draws.small_positive(part, rng, (shape[1], *shape[1:])), special)
    for values_class in classes:  # so that every row of the tables gets some
        if len(members := _members(part, values_class, rng)):
            yield rng.choice(members, shape)
            yield _planted(draws.small_positive(part, rng, shape), members, rng)


def _members(fmt: RealFormat, values_class: Class, rng: Generator) -> Ranks:
    ranks = np.concatenate([values.special(fmt), values.everyday(fmt), values.inside(fmt, values_class, rng, 16)])
    return ranks[values_class.contains(fmt, ranks)]


def _planted(rows: Ranks, choices: Ranks, rng: Generator) -> Ranks:
    """Overwrites one value of each row, or of every other row two."""
    for number, row in enumerate(rows):
        places = rng.integers(row.size, size=1 + number % 2)
        row.flat[places] = rng.choice(choices, len(places))
    return rows


def _long_rows(signature: Signature, output: str) -> Iterator[tuple[int, list[Draw]]]:
    """Lengths that end in a tail after many vectors. The reference is slow, so a row that gives a row is shorter."""
    part, is_one_value = signature.fmt.part, _is_one_value(signature, output)
    if _is_minor(signature, output):
        yield 67, [values.moderate, draws.small_positive]
        return
    kinds: list[Draw] = [values.moderate, draws.positive(values.moderate), draws.small_positive]
    if isinstance(part, FloatFormat):
        kinds += [row_draws.with_one_nan, row_draws.with_one_infinity, row_draws.one_far_above, row_draws.offset]
        kinds += [row_draws.just_above_one] if part.bits == 16 else []
    yield 1031 if is_one_value and gets_every_layout(signature) else 131, kinds
    if isinstance(fmt := signature.fmt, FloatFormat) and not _is_quadratic(signature, output):
        # These repeat a few values, which is quicker to judge. Their sizes differ greatly, and they share a call.
        stalling: list[Draw] = [draws.about_to_stall, row_draws.one_above_many, row_draws.one_square_above_many]
        yield 1031, [row_draws.mostly_ones, *(stalling if output == RESULT else ())]
        masked: list[Draw] = [row_draws.masked_start, row_draws.masked_end]
        yield draws.LONG if output == RESULT or signature.is_thorough else 259, masked
        if fmt.bits == 16 and not is_one_value:
            yield draws.LONG, [draws.small_positive]
    if signature.is_thorough and isinstance(part, FloatFormat) and not _is_quadratic(signature, output):
        # What one block hands to the next: an infinity, or a sum that 16 bits cannot hold.
        yield draws.LONG, [row_draws.with_one_infinity, draws.tie_and_one_more]
    if is_one_value and part.bits == 16 and isinstance(part, FloatFormat):
        yield draws.LONG, [draws.ones, draws.small_positive, draws.tie_and_one_more]
        if signature.is_thorough:  # long enough to be split between threads
            yield 2**15 + 3, [draws.tie_and_one_more]
    elif is_one_value and part.bits <= 16 and signature.operator.result == "widened":
        yield 2**part.bits + 3, [draws.largest]  # which overflows an accumulator twice as wide


def powers_of_two_rows(signature: Signature, output: str) -> Lengths:
    """Both sides of the short powers of two."""
    second: Draw = row_draws.near_one if isinstance(signature.fmt.part, FloatFormat) else draws.balanced
    if _is_minor(signature, output):
        return []
    lengths = shapes.around_powers_of_two(2, 8 if _is_one_value(signature, output) else 6)
    if output != RESULT and not gets_every_layout(signature):
        return [(length, [row_draws.ends_stand_out]) for length in lengths]
    return [(length, [row_draws.ends_stand_out, second]) for length in lengths]


def longest_rows(signature: Signature, output: str) -> Lengths | None:
    """One element past sizes that blocks often have. None if the reference would take minutes for them."""
    is_float, is_one_value = isinstance(signature.fmt.part, FloatFormat), _is_one_value(signature, output)
    # The first is in the domain of an operator that takes no negative number, and the second in that of a product.
    plain: list[Draw] = [row_draws.ends_stand_out, *([row_draws.mostly_ones] if is_float else [])]
    plain += [row_draws.extremes_inside] if signature.operator.gives == "index" else []
    found: Lengths = []
    if _is_minor(signature, output):
        return found
    if is_one_value:
        found.append((2**12 + 1, [*plain, row_draws.with_one_nan] if is_float else plain))
    # Even a linear reference is slow for this row.
    if has_main_dtype(signature) or (signature.is_thorough and is_one_value):
        is_spared = output != RESULT and not signature.is_thorough
        found.append((2**17 + 1 if is_one_value else 2**12 + 1 if is_spared else 2**16 + 3, plain))
    if signature.fmt.name == "float16" and (output == RESULT or signature.is_thorough):
        found.append((2**16 + 3, [row_draws.eights]))  # more than float16 can count
    if found and _is_quadratic(signature, output):
        return None
    if not is_one_value:
        too_large = {
            draw
            for _, kinds in found
            for draw in kinds
            if has_growing_numbers(signature, output, _rows_from(signature, output, draw))
        }
        found = [(length, [draw for draw in kinds if draw not in too_large]) for length, kinds in found]
    return [(length, kinds) for length, kinds in found if kinds]


@lru_cache(maxsize=4)
def _is_quadratic(signature: Signature, output: str) -> bool:
    return is_quadratic(signature, output, _rows_from(signature, output, row_draws.ends_stand_out))


def _rows_from(signature: Signature, output: str, draw: Draw) -> Callable[[int], Operands]:
    """Gives a row of any length, which is the same whatever the seed."""
    rng, names = np.random.default_rng(0), signature.operator.names_for(output)
    return lambda length: draw_block(signature, names, length, [draw], rng)


def _is_one_value(signature: Signature, output: str) -> bool:
    return output == RESULT and signature.operator.gives != "row"
