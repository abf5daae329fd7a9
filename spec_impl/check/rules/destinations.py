"""RFC 1: calls that are told where to put their result. An elementwise operator's driver makes most of its own."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from numpy.random import Generator

from spec_impl.calls import Destination
from spec_impl.check.rules.contractions import products_in_layouts
from spec_impl.check.rules.kinds import InPlace, Overlapping, RuleCall, Writing
from spec_impl.check.rules.rows import calls_in_layouts
from spec_impl.check.rules.shared_memory import into_the_shared_array
from spec_impl.generate import ArrayLayout, ArrayLayouts
from spec_impl.oracle import keeps_shape
from spec_impl.spec.model import Kind
from spec_impl.spec.signature import Signature


def _fits_in_place(signature: Signature) -> bool:
    is_row = signature.operator.kind is Kind.ROW
    return signature.fmt == signature.result and (not is_row or keeps_shape(signature))


def _in_layouts(signature: Signature, layouts: Iterable[ArrayLayout], rng: Generator) -> Iterable[RuleCall]:
    return (calls_in_layouts if signature.operator.kind is Kind.ROW else products_in_layouts)(signature, layouts, rng)


@Writing.of(Kind.ELEMENTWISE, Kind.ROW, Kind.CONTRACTION)
def into_out(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    """Into arrays of every layout, and into each operand."""
    if signature.operator.kind is not Kind.ELEMENTWISE:
        yield from _refusable(_in_layouts(signature, ArrayLayouts(signature, rng).into_out(), rng))


def _can_overlap(signature: Signature) -> bool:
    return signature.result in map(signature.format_of, signature.operator.operands)


@Overlapping.of(Kind.ELEMENTWISE, Kind.ROW, Kind.CONTRACTION, when=_can_overlap)
def into_overlap(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    """Into views that overlap an operand, and into an operand of which another is a view."""
    if signature.operator.kind is Kind.ELEMENTWISE:
        yield from into_the_shared_array(signature, rng)
        return
    for asked in _refusable(_in_layouts(signature, ArrayLayouts(signature, rng).into_overlaps(), rng)):
        yield replace(asked, probe=replace(asked.call, destination=Destination()), feature="out=")


@InPlace.of(Kind.ELEMENTWISE, Kind.ROW, when=_fits_in_place)
def in_place(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    """On a first operand of every layout, beside arrays, broadcasts, scalars and itself."""
    if signature.operator.kind is Kind.ROW:
        yield from _refusable(calls_in_layouts(signature, ArrayLayouts(signature, rng).in_place(), rng))


def _refusable(calls: Iterable[RuleCall]) -> Iterator[RuleCall]:
    """The values are plain, so each call is its own probe. The first stands for the whole form."""
    for number, asked in enumerate(calls):
        call, destination = asked.call, asked.call.destination
        assert destination
        if not call.fits_its_destination:
            continue
        asked = replace(asked, control=replace(call, destination=None))
        if destination.overlaps:
            yield replace(asked, probe=None, may_raise=True)
        else:
            form = call.extras[-1]
            yield replace(asked, probe=call, feature=f"{form} with some operands or strides" if number else form)
