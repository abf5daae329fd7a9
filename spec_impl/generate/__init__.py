"""Values, shapes and layouts, from a seed. It knows no target."""

from spec_impl.generate import draws, shapes, values
from spec_impl.generate.array_layouts import ArrayLayout
from spec_impl.generate.cases import PLAIN, Case, Form
from spec_impl.generate.contraction_shapes import ContractionLayouts
from spec_impl.generate.draws import Draw
from spec_impl.generate.fitting import fitted_call, fitted_case, fitted_layout
from spec_impl.generate.landmarks import is_approximated, landmarks
from spec_impl.generate.layouts import Arrangement, Layouts
from spec_impl.generate.pool import Pool, make_pool
from spec_impl.generate.row_filling import RowFiller, without_operands
from spec_impl.generate.row_pool import (
    Lengths,
    RowLayout,
    call_with_rows,
    edge_rows,
    longest_rows,
    make_row_pool,
    output_by_row,
    plain_rows,
    powers_of_two_rows,
    row_layouts,
    rows_for_calls,
)
from spec_impl.generate.row_shapes import RowLayouts
from spec_impl.generate.shares import chosen_for, effort_for, gets_every_layout
from spec_impl.generate.simpler import ROUNDS, simpler_lines, simplest_first

__all__ = [
    "PLAIN",
    "ROUNDS",
    "Arrangement",
    "ArrayLayout",
    "Case",
    "ContractionLayouts",
    "Draw",
    "Form",
    "Layouts",
    "Lengths",
    "Pool",
    "RowFiller",
    "RowLayout",
    "RowLayouts",
    "call_with_rows",
    "chosen_for",
    "draws",
    "edge_rows",
    "effort_for",
    "fitted_call",
    "fitted_case",
    "fitted_layout",
    "gets_every_layout",
    "is_approximated",
    "landmarks",
    "longest_rows",
    "make_pool",
    "make_row_pool",
    "output_by_row",
    "plain_rows",
    "powers_of_two_rows",
    "row_layouts",
    "rows_for_calls",
    "shapes",
    "simpler_lines",
    "simplest_first",
    "values",
    "without_operands",
]
