"""RFC 1: calls that are told where to put their result. An elementwise operator's driver makes most of its own."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from numpy.random import Generator

from spec_impl.check.rules.contractions import products_in_layouts
from spec_impl.check.rules.kinds import InPlace, RuleCall, Writing
from spec_impl.check.rules.rows import calls_in_layouts
from spec_impl.check.rules.shared_memory import into_the_shared_array
from spec_impl.generate import ArrayLayout, ContractionLayouts, RowLayouts, chosen_for
from spec_impl.oracle import keeps_shape
from spec_impl.spec.model import RESULT, Kind
from spec_impl.spec.signature import Signature


def _fits_in_place(signature: Signature) -> bool:
    is_row = signature.operator.kind is Kind.ROW
    return signature.fmt == signature.result and (not is_row or keeps_shape(signature))


@Writing.of(Kind.ELEMENTWISE, Kind.ROW, Kind.CONTRACTION)
def into_out(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    """Into arrays of every layout, into each operand, and into views that overlap one."""
    if signature.operator.kind is Kind.ROW:
        layouts = _chosen(signature, RowLayouts(signature, rng).into_out(), rng)
        yield from _refusable(calls_in_layouts(signature, RESULT, layouts, rng))
    elif signature.operator.kind is Kind.CONTRACTION:
        layouts = _chosen(signature, ContractionLayouts(signature, rng).into_out(), rng)
        yield from _refusable(products_in_layouts(signature, layouts, rng))
    else:
        yield from into_the_shared_array(signature, rng)


@InPlace.of(Kind.ELEMENTWISE, Kind.ROW, when=_fits_in_place)
def in_place(signature: Signature, rng: Generator) -> Iterator[RuleCall]:
    """On a first operand of every layout, beside arrays, broadcasts, scalars and itself."""
    if signature.operator.kind is Kind.ROW:
        yield from _refusable(calls_in_layouts(signature, RESULT, RowLayouts(signature, rng).in_place(), rng))


def _chosen(signature: Signature, layouts: Iterable[ArrayLayout], rng: Generator) -> list[ArrayLayout]:
    """Every dtype gets every overlap, since a library may copy its operands in one dtype and not in another."""
    own: list[ArrayLayout] = []
    overlapping: list[ArrayLayout] = []
    for layout in layouts:
        (overlapping if layout.destination and layout.destination.overlaps else own).append(layout)
    return [*chosen_for(signature, own, rng), *overlapping]


def _refusable(calls: Iterable[RuleCall]) -> Iterator[RuleCall]:
    """The values are plain, so each call is its own probe. The first stands for the whole form."""
    for number, asked in enumerate(calls):
        call, destination = asked.call, asked.call.destination
        assert destination
        asked = replace(asked, control=replace(call, destination=None))
        if destination.overlaps:
            yield replace(asked, may_raise=True)
        else:
            form = call.extras[-1]
            yield replace(asked, probe=call, feature=f"{form} with some operands or strides" if number else form)
