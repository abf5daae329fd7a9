"""What is right for an input: the tables' rows, the reference, variants, flushing and bounds. It knows no target."""

from spec_impl.oracle import flushing
from spec_impl.oracle.contractions import Contraction, accepted_for_contraction, contraction_call, contraction_of
from spec_impl.oracle.elements import ElementInputs
from spec_impl.oracle.errors import Errors, errors_of, worst_share
from spec_impl.oracle.estimates import as_numbers, estimated_for_contraction, nearest_ranks, within_distance
from spec_impl.oracle.exact_values import floats_of, ranks_near, ulp_of
from spec_impl.oracle.inputs import Inputs, NoValueError, Operands, in_any
from spec_impl.oracle.judge import Judge, is_worth_naming
from spec_impl.oracle.known_rows import KnownRows
from spec_impl.oracle.marking import PREFERRED, Expectation, Marks, Returned, Variants, any_of
from spec_impl.oracle.permitted import permitted
from spec_impl.oracle.reference import (
    ReferenceCodeError,
    StuckReferenceError,
    function_name,
    load_reference,
    reference_of,
)
from spec_impl.oracle.row_calls import CallRows, RowAxes, accepted_for_rows, row_axes, row_call
from spec_impl.oracle.rows import RowInputs, keeps_shape, result_length
from spec_impl.oracle.sums import accepted_sums, totals
from spec_impl.oracle.workload import has_growing_numbers, is_quadratic

__all__ = [
    "PREFERRED",
    "CallRows",
    "Contraction",
    "ElementInputs",
    "Errors",
    "Expectation",
    "Inputs",
    "Judge",
    "KnownRows",
    "Marks",
    "NoValueError",
    "Operands",
    "ReferenceCodeError",
    "Returned",
    "RowAxes",
    "RowInputs",
    "StuckReferenceError",
    "Variants",
    "accepted_for_contraction",
    "accepted_for_rows",
    "accepted_sums",
    "any_of",
    "as_numbers",
    "contraction_call",
    "contraction_of",
    "errors_of",
    "estimated_for_contraction",
    "floats_of",
    "flushing",
    "function_name",
    "has_growing_numbers",
    "in_any",
    "is_quadratic",
    "is_worth_naming",
    "keeps_shape",
    "load_reference",
    "nearest_ranks",
    "permitted",
    "ranks_near",
    "reference_of",
    "result_length",
    "row_axes",
    "row_call",
    "totals",
    "ulp_of",
    "within_distance",
    "worst_share",
]
