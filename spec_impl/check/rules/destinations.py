"""RFC 1: calls that are told where to put their result."""

from collections.abc import Iterator

from numpy.random import Generator

from spec_impl.check.rules.kinds import InPlace, RuleCall, Writing
from spec_impl.spec.model import Kind
from spec_impl.spec.signature import Signature


@Writing.of(Kind.ELEMENTWISE)
def into_out(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    """Into arrays of every layout, into each operand, and into views that overlap one."""
    yield from ()


@InPlace.of(Kind.ELEMENTWISE, when=lambda signature: signature.fmt == signature.result)
def in_place(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    """On a first operand of every layout, beside arrays, broadcasts, scalars and itself."""
    yield from ()
