"""Answers from RFC 5, whose clauses are prose."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from spec_impl.check import values
from spec_impl.check.inputs import Signature
from spec_impl.check.rules.sums import accepted_products, conjugated
from spec_impl.errors import UsageError
from spec_impl.explain import sums
from spec_impl.explain.answer import Answer
from spec_impl.formats import Format, Ranks, array_text, decode_array
from spec_impl.reference.tensordot import Axes, gradient_products, paired_axes, products, totals
from spec_impl.spec.model import Clause
from spec_impl.targets.calls import Call, Operand


def answers(
    signature: Signature, clauses: Sequence[Clause], operands: Mapping[str, Ranks], text: str | None
) -> Iterator[Answer]:
    fmt, x, y = signature.fmt, operands["x"], operands["y"]
    shapes = x.shape[:-1], y.shape[:-1]
    axes = _read_axes(text or "2", len(shapes[0]), len(shapes[1]))
    paired = paired_axes(axes, len(shapes[0]), len(shapes[1]))
    sizes = [(shapes[0][i], shapes[1][j]) for i, j in zip(*paired, strict=True)]
    kept = tuple(
        size for shape, used in zip(shapes, paired, strict=True) for at, size in enumerate(shape) if at not in used
    )
    if np.prod([*kept, *map(max, sizes)], dtype=float) > sums.MOST_PRODUCTS:
        raise UsageError(f"the contraction has more than {sums.MOST_PRODUCTS:,} products", "give smaller operands")
    slug = _deciding_slug(fmt, x, y, sizes)
    clause = {clause.slug: clause for clause in clauses}
    question = f"tensordot({array_text(fmt, x)}, {array_text(fmt, y)}, axes={axes})"
    call = Call("tensordot", {"x": Operand(fmt, x[None]), "y": Operand(fmt, y[None])}, fmt, kept, {"axes": axes})
    pair = Operand(fmt, np.tile(values.plain(fmt), (1, 2, 1)))
    probe = Call("tensordot", {"x": pair, "y": pair}, fmt, (), {"axes": 1})

    if "dout" not in operands:
        if slug == "mismatch":
            yield sums.refusal(question, clause[slug], call, probe)
        else:
            exact = totals(products(decode_array(fmt, x), decode_array(fmt, y), axes))
            expected = partial(accepted_products, fmt, x[None], y[None], partial(products, axes=axes))
            yield sums.answer(question, clause[slug], call, probe, exact, expected, may_raise=slug == "size-one")
        return
    if any(a != b for a, b in sizes):
        raise UsageError("a gradient needs contracted sizes that are equal")
    dout = sums.upstream(fmt, operands["dout"], kept)
    for position, (name, other) in enumerate((("x", conjugated(fmt, y)), ("y", conjugated(fmt, x)))):
        terms = partial(gradient_products, ranks=(len(shapes[0]), len(shapes[1])), axes=axes, operand=position)
        asked, plain = (
            replace(base, operands={**base.operands, "dout": Operand(fmt, upstream)}, gradients=(name,))
            for base, upstream in ((call, dout), (probe, values.plain(fmt)[None]))
        )
        exact = totals(terms(decode_array(fmt, dout[0]), decode_array(fmt, other)))
        expected = partial(accepted_products, fmt, dout, other[None], terms)
        yield sums.answer(question, clause["grad"], asked, plain, exact, expected)


def _read_axes(text: str, x_rank: int, y_rank: int) -> Axes:
    axes = sums.read_literal(text)
    if type(axes) is int and axes >= 0:
        if axes > min(x_rank, y_rank):
            raise UsageError(f"cannot contract {axes} axes of operands that have {x_rank} and {y_rank}", "set --axes")
        return axes
    hint = "give a count, or two lists such as '[[1], [0]]'"
    match axes:
        case [[*these], [*those]] if len(these) == len(those):
            for chosen, rank in ((these, x_rank), (those, y_rank)):
                in_range = all(type(axis) is int and -rank <= axis < rank for axis in chosen)
                if not in_range or len({axis % rank for axis in chosen}) < len(chosen):
                    raise UsageError(f"{chosen} are not different axes of an operand that has {rank}")
            return [these, those]
        case [int(), *_]:
            raise UsageError(f"`{text}` is ambiguous: frameworks read a flat list of axes in different ways", hint)
    raise UsageError(f"cannot read the axes `{text}`", hint)


def _deciding_slug(fmt: Format, x: Ranks, y: Ranks, sizes: list[tuple[int, int]]) -> str:
    if any(a != b for a, b in sizes):
        return "size-one" if all(a == b or 1 in (a, b) for a, b in sizes) else "mismatch"
    return "empty" if (0, 0) in sizes else sums.slug_for_values(fmt, x, y)
