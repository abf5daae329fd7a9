"""Judging by the estimates the many results that are not the correctly rounded ones, without the exact reference."""

import inspect
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

from spec_impl.formats import Accepted, FloatFormat, IntFormat, Mask, Ranks
from spec_impl.oracle import Variants, floats_of, flushing, ranks_near, reference_of, ulp_of
from spec_impl.reference import accuracy, casts
from spec_impl.spec.cells import Computed, Condition, Raises, Term
from spec_impl.spec.classes import Class
from spec_impl.spec.model import FLUSH, Clause, ClauseRow
from spec_impl.sweep.blocks import Array
from spec_impl.sweep.regions import Region
from spec_impl.sweep.screens import MARGIN

_BOUND_MARGIN = 2.0**-20  # relative


@dataclass(frozen=True, eq=False)
class Known:
    """Where something is surely so, and where it is surely not. Elsewhere only the reference can tell."""

    yes: Mask
    no: Mask

    def __or__(self, other: "Known") -> "Known":
        return Known(self.yes | other.yes, self.no & other.no)

    def __and__(self, other: "Known") -> "Known":
        return Known(self.yes & other.yes, self.no | other.no)

    def __invert__(self) -> "Known":
        return Known(self.no, self.yes)


class Settler:
    """Judges some results in one region. `values` are the estimates, and `operands` are float64 too."""

    def __init__(self, region: Region, variants: Variants, operands: list[Array], values: Array, got: Ranks) -> None:
        self._region, self._signature, self._flushes = region, region.signature, FLUSH in variants
        self._operands, self._values, self._got = operands, values, got
        nowhere = np.zeros(len(got), bool)
        self._unknown, self._always = Known(nowhere, nowhere), Known(~nowhere, nowhere)

    def settle(self) -> tuple[Mask, dict[Clause, Mask]]:
        """The results on which every clause's verdict is sure, and those that surely break each clause."""
        meets: dict[Clause, Known] = {}
        with np.errstate(all="ignore"):
            for row, clause in self._region.requirements.items():
                if row.judges:
                    meets[clause] = meets.get(clause, self._always) & (~self._covers(row) | self._accepts(row))
            is_settled = np.all([known.yes | known.no for known in meets.values()], axis=0)
            for row in self._region.variants:  # which has a rule of its own where it holds
                is_settled &= self._covers(row).no
            if self._flushes and isinstance(fmt := self._signature.result, FloatFormat):
                if self._region.flushed:  # with zeros for the operands, a wrong result may be right
                    is_settled &= np.all([known.yes for known in meets.values()], axis=0)
                is_flushed = self._is_flushed(fmt)
                broken = {clause: known.no & is_settled & ~is_flushed for clause, known in meets.items()}
                return is_settled | is_flushed, broken
        return is_settled, {clause: known.no & is_settled for clause, known in meets.items()}

    def _is_flushed(self, fmt: FloatFormat) -> Mask:
        nearest = ranks_near(fmt, np.nan_to_num(self._values) * (1 + MARGIN))
        is_held = flushing.holds_flushed(Accepted.exactly(fmt, nearest[:, None, None]), self._got[:, None])
        return is_held & fmt.is_subnormal(nearest)

    def _covers(self, row: ClauseRow) -> Known:
        covers = self._always
        for condition in row.conditions:
            covers &= ~self._holds(condition) if condition.inverted else self._holds(condition)
        return covers

    def _holds(self, condition: Condition) -> Known:
        """The two conditions that would otherwise leave millions of results to the reference."""
        fmt, values = self._signature.result, self._values
        function = reference_of(self._signature.operator).functions.get(str(condition.test))
        if function is casts.fits and isinstance(fmt, IntFormat):
            fits = (np.trunc(values) >= float(fmt.least)) & (np.trunc(values) < float(fmt.greatest + 1))
            return Known(fits, ~fits)
        if function is accuracy.is_exact_case and isinstance(fmt, FloatFormat):
            nearest = floats_of(fmt, ranks_near(fmt, np.nan_to_num(values)))
            return Known(self._unknown.yes, (np.abs(nearest - values) > MARGIN * np.abs(values)) | (values == 0))
        return self._unknown

    def _accepts(self, row: ClauseRow) -> Known:
        accepts = ~self._always
        for term in row.results:
            accepts |= self._term_accepts(term)
        limit, fmt = self._signature.terms.ulp, self._signature.result
        if not (limit and row.rounds_reference and isinstance(fmt, FloatFormat)):
            return accepts
        size, tiny = np.abs(self._values), float(fmt.smallest_normal)
        has_subnormal = np.any([(item != 0) & (np.abs(item) < tiny) for item in self._operands], axis=0)
        is_normal = Known((size > tiny * (1 + MARGIN)) & ~has_subnormal, (size < tiny * (1 - MARGIN)) | has_subnormal)
        is_limited = Known((size > 0) & (size < float(fmt.largest)), ~(size < 2 * float(fmt.largest)))
        within = self._within_distance(fmt, limit * ulp_of(fmt, self._values))
        return (is_limited & within) | (~(is_limited & is_normal) & accepts)

    def _term_accepts(self, term: Term) -> Known:
        fmt = self._signature.result.part
        if isinstance(term, Raises):
            return ~self._always
        if isinstance(term, Class):
            inside = term.contains(fmt, self._got)
            return Known(inside, ~inside)
        if not (isinstance(term, Computed) and not term.function and isinstance(fmt, FloatFormat)):
            return self._unknown
        if term.distance is None:
            return self._within_steps(fmt, term.ulps)
        distance = self._bound(fmt, term.distance) if isinstance(term.distance, str) else float(term.distance)
        return self._within_distance(fmt, distance)

    def _within_steps(self, fmt: FloatFormat, ulps: int | None) -> Known:
        values, is_number = np.nan_to_num(self._values), ~np.isnan(self._values)
        ends = (ranks_near(fmt, values * (1 + margin))[:, None, None] for margin in (-MARGIN, MARGIN))
        inner, outer = (Accepted.exactly(fmt, ranks, ulps).holds(self._got[:, None]) for ranks in ends)
        return Known(inner & outer & is_number, ~inner & ~outer & is_number)

    def _within_distance(self, fmt: FloatFormat, distance: Array | float) -> Known:
        """The nearest float is always accepted, and so is an infinity if the distance reaches past the largest."""
        size, got = np.abs(self._values), floats_of(fmt, self._got)
        off, doubt = np.abs(got - self._values), MARGIN * size + _BOUND_MARGIN * distance
        is_far = np.isnan(got) | ((off > distance + doubt) & (size + distance + doubt < float(fmt.largest)))
        is_near = (off < distance - doubt) & (size < float(fmt.largest))
        return Known(is_near, is_far & np.isfinite(size)) | self._within_steps(fmt, None)

    def _bound(self, fmt: FloatFormat, name: str) -> Array:
        """The RFCs' bounds are written without branches, so that they take arrays too."""
        operator = self._signature.operator
        limits = ("unit_roundoff", "smallest_normal", "smallest_subnormal", "largest")
        given = {
            **dict(zip(operator.operands, self._operands, strict=True)),
            "result": self._values,
            "fmt": SimpleNamespace(bits=fmt.bits, **{key: float(getattr(fmt, key)) for key in limits}),
        }
        function = reference_of(operator).functions[name]
        return np.asarray(function(*(given[name] for name in inspect.signature(function).parameters)))
