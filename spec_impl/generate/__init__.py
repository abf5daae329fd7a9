"""Values, shapes and layouts, from a seed. It knows no target."""

from spec_impl.generate import draws, row_draws, shapes, values
from spec_impl.generate.array_filling import ArrayFiller, absent
from spec_impl.generate.array_layouts import ArrayLayouts, some_of
from spec_impl.generate.cases import PLAIN, Case, Form
from spec_impl.generate.costs import Costs
from spec_impl.generate.draws import Draw
from spec_impl.generate.fitting import fitted_call, fitted_case, fitted_layout
from spec_impl.generate.formula_calls import FormulaCalls
from spec_impl.generate.frames import ArrayLayout, contracting
from spec_impl.generate.landmarks import is_approximated, landmarks
from spec_impl.generate.layouts import Arrangement, Layouts
from spec_impl.generate.pool import Pool, make_pool
from spec_impl.generate.real_calls import RealCalls
from spec_impl.generate.row_pool import call_with_rows, edge_rows, make_row_pool, plain_rows
from spec_impl.generate.shapes import small_shape
from spec_impl.generate.shares import effort_for
from spec_impl.generate.simpler import simpler_lines, simplest_first

__all__ = [
    "PLAIN",
    "Arrangement",
    "ArrayFiller",
    "ArrayLayout",
    "ArrayLayouts",
    "Case",
    "Costs",
    "Draw",
    "Form",
    "FormulaCalls",
    "Layouts",
    "Pool",
    "RealCalls",
    "absent",
    "call_with_rows",
    "contracting",
    "draws",
    "edge_rows",
    "effort_for",
    "fitted_call",
    "fitted_case",
    "fitted_layout",
    "is_approximated",
    "landmarks",
    "make_pool",
    "make_row_pool",
    "plain_rows",
    "row_draws",
    "shapes",
    "simpler_lines",
    "simplest_first",
    "small_shape",
    "some_of",
    "values",
]
