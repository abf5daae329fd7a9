"""Answers from RFC 15 about sum."""

from collections.abc import Iterator, Mapping, Sequence

from spec_impl.check.inputs import Signature
from spec_impl.errors import UsageError
from spec_impl.explain import reductions, sums
from spec_impl.explain.answer import Answer
from spec_impl.formats import Ranks
from spec_impl.reference.reductions import Axis
from spec_impl.spec.model import Clause


def answers(
    signature: Signature, clauses: Sequence[Clause], operands: Mapping[str, Ranks], text: str | None
) -> Iterator[Answer]:
    axis = None if text is None else _read_axis(text)
    yield reductions.answer(signature, clauses, operands["x"], operands.get("dout"), axis)


def _read_axis(text: str) -> Axis:
    axis = sums.read_literal(text)
    if type(axis) is int:
        return axis
    if isinstance(axis, list | tuple) and all(type(each) is int for each in axis):
        return tuple(axis)
    raise UsageError(f"cannot read the axes `{text}`", "give an axis or a list such as '[0, 2]', or leave out --axes")
