"""What is right for an input: the tables' rows, the reference, variants, flushing and bounds. It knows no target."""

from spec_impl.oracle import flushing
from spec_impl.oracle.array_calls import LEADING_AXIS, array_call, keywords_without
from spec_impl.oracle.array_tables import CallTables, CoveringRow, Got, OutputMarks, meets_settings, with_sample
from spec_impl.oracle.contractions import Contraction, contraction_call, contraction_of, expected_of_contraction
from spec_impl.oracle.elements import ElementInputs
from spec_impl.oracle.errors import Errors, errors_of, worst_share
from spec_impl.oracle.estimates import Estimate, Numbers, around, as_numbers, nearest_ranks, summed
from spec_impl.oracle.exact_values import floats_of, ranks_near, ulp_of
from spec_impl.oracle.formulas import (
    RADII,
    Enclosed,
    OutsideDomainError,
    depended_on,
    enclose_call,
    enclose_rows,
    formula_call,
    formula_name,
    formula_work,
    has_formula,
    plain_results,
    require_formula,
    unrounded_results,
)
from spec_impl.oracle.hardware import allowance_for
from spec_impl.oracle.inputs import Inputs, NoValueError, Operands
from spec_impl.oracle.judge import Judge, is_worth_naming
from spec_impl.oracle.marking import PREFERRED, Expectation, Marks, Returned, Variants, any_of
from spec_impl.oracle.permitted import permitted
from spec_impl.oracle.reference import (
    Function,
    Reference,
    ReferenceCodeError,
    StuckReferenceError,
    function_name,
    load_reference,
    reference_of,
)
from spec_impl.oracle.row_calls import RowAxes, RowMemory, row_axes, row_call, row_frame
from spec_impl.oracle.row_tables import CallRows, expected_of_rows, judge_of_rows
from spec_impl.oracle.rows import RowInputs, keeps_shape, length_of, row_length
from spec_impl.oracle.sums import accepted_sums, totals
from spec_impl.oracle.watchdog import watched
from spec_impl.oracle.workload import can_judge

__all__ = [
    "LEADING_AXIS",
    "PREFERRED",
    "RADII",
    "CallRows",
    "CallTables",
    "Contraction",
    "CoveringRow",
    "ElementInputs",
    "Enclosed",
    "Errors",
    "Estimate",
    "Expectation",
    "Function",
    "Got",
    "Inputs",
    "Judge",
    "Marks",
    "NoValueError",
    "Numbers",
    "Operands",
    "OutputMarks",
    "OutsideDomainError",
    "Reference",
    "ReferenceCodeError",
    "Returned",
    "RowAxes",
    "RowInputs",
    "RowMemory",
    "StuckReferenceError",
    "Variants",
    "accepted_sums",
    "allowance_for",
    "any_of",
    "around",
    "array_call",
    "as_numbers",
    "can_judge",
    "contraction_call",
    "contraction_of",
    "depended_on",
    "enclose_call",
    "enclose_rows",
    "errors_of",
    "expected_of_contraction",
    "expected_of_rows",
    "floats_of",
    "flushing",
    "formula_call",
    "formula_name",
    "formula_work",
    "function_name",
    "has_formula",
    "is_worth_naming",
    "judge_of_rows",
    "keeps_shape",
    "keywords_without",
    "length_of",
    "load_reference",
    "meets_settings",
    "nearest_ranks",
    "permitted",
    "plain_results",
    "ranks_near",
    "reference_of",
    "require_formula",
    "row_axes",
    "row_call",
    "row_frame",
    "row_length",
    "summed",
    "totals",
    "ulp_of",
    "unrounded_results",
    "watched",
    "with_sample",
    "worst_share",
]
