"""Answers from RFC 15 about cumulative_sum."""

from collections.abc import Iterator, Mapping, Sequence

from spec_impl.check.inputs import Signature
from spec_impl.errors import UsageError
from spec_impl.explain import reductions, sums
from spec_impl.explain.answer import Answer
from spec_impl.formats import Ranks
from spec_impl.spec.model import Clause


def answers(
    signature: Signature, clauses: Sequence[Clause], operands: Mapping[str, Ranks], text: str | None
) -> Iterator[Answer]:
    rank = operands["x"].ndim - 1
    if not rank:
        raise UsageError("cumulative_sum is not specified for a 0-d array", "give a list such as '[1, 2]'")
    if text is None and rank > 1:
        raise UsageError(f"x has {rank} axes, and cumulative_sum runs along one", "choose it with --axes")
    if type(axis := sums.read_literal(text or "0")) is not int:
        raise UsageError(f"cannot read the axis `{text}`", "give one integer")
    yield reductions.answer(signature, clauses, operands["x"], operands.get("dout"), axis)
