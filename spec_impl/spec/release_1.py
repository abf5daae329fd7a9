"""What an RFC that was written for release 1, opspec 0.1, means. It names no reference, and declares no kinds."""

from collections.abc import Mapping
from dataclasses import replace

from spec_impl import formats
from spec_impl.formats import ADDED_SINCE_RELEASE_1, Format
from spec_impl.spec.model import Kind, Operator, Parameter

Groups = Mapping[tuple[Format, ...], tuple[Format, ...]]

# Its tables could not cover dtypes that did not exist.
_INTEGERS = formats.GROUPS["integer"]
GROUPS: Groups = {_INTEGERS: tuple(fmt for fmt in _INTEGERS if fmt not in ADDED_SINCE_RELEASE_1)}

# The checks that its prose clauses name, and what has taken the place of each.
CHECKS = {
    "sum_axes": "row_axes",
    "cumulative_sum_axis": "row_axes",
    "reduction_bad_axis": "row_bad_axis",
    "reduction_dtype": "row_dtype",
    "matmul_shapes": "contraction_axes",
    "matmul_vectors": "vector_contraction",
    "matmul_integer": "integer_contraction",
    "matmul_bound": "float_contraction",
    "matmul_non_finite": "non_finite_contraction",
    "matmul_empty": "empty_contraction",
    "matmul_mismatch": "mismatched_contraction",
    "matmul_gradient": "contraction_gradient",
}
# These became tables. A clause that names one takes the rows of today's clause of this slug.
TABLES = {
    "reduction_integer": "integer",
    "reduction_bound": "bound",
    "reduction_non_finite": "non-finite",
    "empty_sum": "empty",
    "cumulative_sum_initial": "initial",
    "reduction_gradient": "grad",
}
PAGE_WITH_TABLES = "0015-reductions.md"

_REFERENCES = {
    (2, "sgn"): "sgn",
    (3, "copysign and its gradient"): "copysign",
    (4, "floor_divide and remainder"): "floor_divide",
    (5, "tensordot"): "tensordot",
    (6, "isinf, isnan and isfinite"): "classification",
    (7, "abs, negative and signbit"): "sign",
    (8, "divide, trunc_divide and fmod"): "division",
    (9, "Rounding to an integer"): "rounding",
    (10, "maximum, minimum and clip"): "extremes",
    (11, "Comparisons"): "comparison",
    (12, "Arithmetic"): "arithmetic",
    (13, "Shifts"): "shifts",
    (14, "Casts"): "casts",
    (15, "sum, cumulative_sum and matmul"): "reductions",
    (16, "Type promotion"): "promotion",
}


def reference_of(number: int, title: str) -> str | None:
    """The module for a copy of one of release 1's own RFCs, which is known by its number and title."""
    module = _REFERENCES.get((number, title))
    return module and f"spec_impl.reference.{module}"


def with_kind(operator: Operator) -> Operator:
    """Gives a kind to an operator with `elementwise: false`. Release 1 knew four of those, by their names."""
    a_sum = replace(operator, kind=Kind.ROW, result="widened", judges_parts_apart=True)
    match operator.name:
        case "sum":
            return replace(a_sum, driven={"axis": "several", "keepdims": "any", "dtype": "any"})
        case "cumulative_sum":
            parameters = {"include_initial": Parameter((False, True), is_optional=True)}
            return replace(a_sum, driven={"axis": "one", "dtype": "any"}, gives="row", parameters=parameters)
        case "tensordot":
            return replace(operator, kind=Kind.CONTRACTION, driven={"axes": "pairs"})
        case "matmul":
            return replace(operator, kind=Kind.CONTRACTION)
    return replace(operator, kind=Kind.TOPIC, operands=())
