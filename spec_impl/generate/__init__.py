"""Values, shapes and layouts, from a seed. It knows no target."""

from spec_impl.generate import draws, values
from spec_impl.generate.draws import Draw
from spec_impl.generate.layouts import Arrangement, Case, Form, arrangements, uniform_forms
from spec_impl.generate.pool import Pool, make_pool
from spec_impl.generate.row_pool import (
    RowLayout,
    call_with_rows,
    edge_rows,
    make_row_pool,
    output_by_row,
    plain_rows,
    row_layouts,
)
from spec_impl.generate.simpler import ROUNDS, simpler_lines, simplest_first

__all__ = [
    "ROUNDS",
    "Arrangement",
    "Case",
    "Draw",
    "Form",
    "Pool",
    "RowLayout",
    "arrangements",
    "call_with_rows",
    "draws",
    "edge_rows",
    "make_pool",
    "make_row_pool",
    "output_by_row",
    "plain_rows",
    "row_layouts",
    "simpler_lines",
    "simplest_first",
    "uniform_forms",
    "values",
]
