"""The rows on which a row operator is held to its tables: every kind of short row, and a few long ones."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from math import prod

import numpy as np
from numpy.random import Generator

from spec_impl.budget import Effort
from spec_impl.calls import Call, Operand
from spec_impl.formats import FloatFormat, Format, Ranks, RealFormat
from spec_impl.generate import draws, row_draws, values
from spec_impl.generate.draws import Draw
from spec_impl.oracle import Operands, RowInputs, can_judge, length_of, row_call
from spec_impl.spec.classes import Class
from spec_impl.spec.model import RESULT, ClauseRow
from spec_impl.spec.signature import Signature

# For each length, the rows of each kind.
_MANY = {1: 3, 2: 6, 3: 6, 9: 1, 19: 1}
_SOME = {1: 1, 2: 2, 3: 6, 9: 1}
_FEW = {1: 1, 2: 1, 3: 2}
_FEWEST = {3: 1}
_EDGE_ROWS = 600  # enough for every pair of a float's special values
_MOST_ELEMENTS = 2**13  # in a block of short rows that an assumption has made longer


def make_row_pool(
    signature: Signature,
    output: str,
    rows: Sequence[ClauseRow],
    rng: Generator,
    nearest_length: Callable[[int], int] = lambda length: length,
) -> list[Operands]:
    """A block for each length, from the shortest: empty rows, rows of one element, of two, and so on."""
    names, blocks = signature.operator.names_for(output), {}
    for wanted in _MANY:
        counts = {name: _rows_of_each_kind(signature, output, name).get(wanted, 0) for name in names}
        if any(counts.values()) and (length := nearest_length(wanted)) not in blocks:
            block = _joined(_short_rows(signature, rows, length, counts, rng))
            step = min(len(block[names[0]]) * length // _MOST_ELEMENTS + 1, len(block[names[0]]) // 16 + 1)
            blocks[length] = {name: ranks[::step] for name, ranks in block.items()}
    longer = [(nearest_length(length), kinds) for length, kinds in _long_rows(signature, output)]
    return [
        draw_block(signature, names, 0, [draws.ones] * 2, rng),
        *blocks.values(),
        *(draw_block(signature, names, *item, rng) for item in longer if can_judge(signature, output, item[0])),
    ]


def edge_rows(signature: Signature, output: str, rows: Sequence[ClauseRow], rng: Generator) -> RowInputs:
    """Short rows in which the edges of the classes meet each other, which is where tables leave gaps."""
    names = signature.operator.names_for(output)
    blocks = [draw_block(signature, names, 0, [draws.ones], rng)]
    for length in (1, 2):
        shapes = {name: (length_of(signature, name, length), signature.format_of(name).parts) for name in names}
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
        name: np.tile(values.plain(signature.format_of(name), position), (1, length_of(signature, name, length), 1))
        for position, name in enumerate(signature.operator.names_for(output))
    }


def call_with_rows(signature: Signature, block: Operands, gradients: Sequence[str] = ()) -> Call:
    """A call for each of a block's rows."""
    operands = {name: Operand(signature.format_of(name), block[name]) for name in signature.operator.operands}
    call = row_call(signature, operands, {"axis": 0} if "axis" in signature.operator.driven else {})
    if not gradients:
        return replace(call, dirty_heap=not next(iter(operands.values())).ranks.size)
    dout = block["dout"] if signature.operator.gives == "row" else block["dout"][:, 0]
    return call.with_gradients(Operand(signature.format_of("dout"), dout), gradients)


def _joined(blocks: Iterable[Operands]) -> Operands:
    pieces = list(blocks)
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def draw_block(
    signature: Signature, names: Sequence[str], length: int, kinds: Sequence[Draw], rng: Generator
) -> Operands:
    """A row from each of the draws."""

    def rows(name: str) -> Ranks:
        fmt = signature.format_of(name)
        if name in signature.operator.per_column:  # one for them all, so that they can be in one call
            return np.tile(row_draws.weights(fmt.part, rng, (1, length, fmt.parts)), (len(kinds), 1, 1))
        own = [draws.small_integers if name == "dout" and draw in row_draws.NOT_FOR_DOUT else draw for draw in kinds]
        return np.concatenate([draw(fmt.part, rng, (1, length_of(signature, name, length), fmt.parts)) for draw in own])

    return {name: rows(name) for name in names}


def _rows_of_each_kind(signature: Signature, output: str, name: str) -> dict[int, int]:
    """A user's own kernel gets the most throughout. A framework has many signatures for each of its kernels."""
    if signature.budget.effort is Effort.QUICK:
        return _FEWEST
    if signature.budget.effort is Effort.THOROUGH:
        return _MANY
    if name in signature.operator.per_column or _is_minor(signature, output):
        return _FEW
    if output == RESULT:
        return _MANY
    return _FEW if name == "dout" and signature.operator.gives != "row" else _SOME


def _is_minor(signature: Signature, output: str) -> bool:
    """Whether another signature or output is likely to run the same code."""
    if output in signature.operator.per_column:
        return signature.budget.effort < Effort.THOROUGH
    return not signature.has_first_arguments and signature.budget.effort < Effort.FULL


def _short_rows(
    signature: Signature, rows: Sequence[ClauseRow], length: int, counts: Mapping[str, int], rng: Generator
) -> Iterator[Operands]:
    """Each operand in turn takes every kind of row, beside ordinary ones for the others."""
    names = list(counts)
    for name, count in counts.items():
        if not count:
            continue
        fmt = signature.format_of(name)
        shape = (count, length_of(signature, name, length), fmt.parts)
        classes = dict.fromkeys(item for row in rows for item in row.classes_in(name))
        varied = np.concatenate(list(_kinds_of_row(fmt, list(classes), shape, rng)))
        ordinary: list[Draw] = [draws.small_positive, draws.positive(values.moderate), values.moderate]
        kinds = [ordinary[number % len(ordinary)] for number in range(len(varied))]
        others = draw_block(signature, [other for other in names if other != name], length, kinds, rng)
        yield {each: others.get(each, varied) for each in names}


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
    if isinstance(fmt, FloatFormat) and shape[1] > 1:
        for draw in row_draws.RELATED:
            yield draw(part, rng, shape)
    # Rows of one value, which have ties and no spread.
    yield np.repeat(values.moderate(part, rng, (shape[0], 1, fmt.parts)), shape[1], axis=1)
    specials = values.ranks_of(part, [np.nan, np.inf, -np.inf, 0.0, -0.0] if is_float else [0])
    for planted in (*specials[:, None], specials, specials[1:3], values.special(part)):
        if len(planted):
            yield _planted(draws.small_positive(part, rng, shape), planted, rng)
    if is_float and shape[1] > 2:
        nan, *infinities = specials[:3]
        non_finite = [nan, *infinities] if shape[1] < 10 else [nan]
        for special in non_finite:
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
    part, effort = signature.fmt.part, signature.budget.effort
    is_one_value = output == RESULT and signature.operator.gives != "row"
    if effort is Effort.QUICK or _is_minor(signature, output):
        yield 67, [values.moderate, draws.small_positive]
        return
    kinds: list[Draw] = [values.moderate, draws.positive(values.moderate), draws.small_positive]
    if not isinstance(part, FloatFormat):
        yield 131, kinds
        if is_one_value and part.bits <= 16 and signature.operator.result == "widened":
            yield 2**part.bits + 3, [draws.largest]  # which overflows an accumulator twice as wide
        return
    kinds += [row_draws.with_one_nan, row_draws.with_one_infinity, row_draws.one_far_above, row_draws.offset]
    kinds += [row_draws.just_above_one] if part.bits == 16 else []
    yield 1031 if is_one_value and effort >= Effort.FULL else 131, kinds

    # These repeat a few values, which is quicker to judge. They hold what one block hands to the next: a sum that has
    # stopped growing or that 16 bits cannot hold, an infinity, or a NaN.
    if output == RESULT:
        stalling: list[Draw] = [draws.about_to_stall, row_draws.one_above_many, row_draws.one_square_above_many]
        yield 1031, [row_draws.mostly_ones, row_draws.masked_start, *stalling]
    if is_one_value and part.bits == 16:
        yield draws.LONG, [draws.ones, draws.small_positive, draws.tie_and_one_more]
    if is_one_value or (output == RESULT and effort is Effort.THOROUGH):
        yield draws.LONG, [row_draws.with_one_nan, row_draws.with_one_infinity, draws.tie_and_one_more]
    if output == RESULT and effort is Effort.THOROUGH:  # at a model's widths, no derived bound judges such an offset
        for width in (768, 1024, 4096):
            yield width, [row_draws.offset] * 3
    if is_one_value and effort is Effort.THOROUGH:  # long enough to be split between threads
        yield 2**16 + 3, [row_draws.with_one_nan]
        if part.bits == 16:
            yield 2**15 + 3, [draws.tie_and_one_more]
