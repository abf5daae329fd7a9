"""A counterexample is the simplest input that fails, and keeps the length, position or layout that causes it."""

import math

import numpy as np
import pytest
from catalogue.running import failure

from spec_impl.testing import check


def shown(name, clause):
    return failure(name, clause).counterexample


@pytest.mark.parametrize(
    ("name", "clause", "call"),
    [
        ("two_comparisons", "sgn.nan", "sgn(nan)"),
        ("bytes_read_as_signed", "sgn.positive", "sgn(128)"),
        ("truncates", "floor_divide.integer", "floor_divide(1, -2)"),
        ("integers_through_float64", "floor_divide.integer", "floor_divide(9007199254740993, 1)"),
        ("compares_with_zero", "copysign.from-zero", "copysign(1.0, -0.0)"),
        ("zero_over_zero", "sgn.complex-zero", "sgn(0+0j)"),
        ("divides_first", "copysign.grad-x-infinite", "gradient for x of copysign(inf, 1.0), with dout = 1.0"),
        ("through_float32", "tensordot.integer", "tensordot([3143, 3178], [3605, 1714], axes=1)"),  # everyday values
        ("conjugates", "tensordot.axes", "tensordot([1+1j], [1+1j], axes=1)"),
        ("last_partial_block_dropped", "tensordot.bound", "tensordot(full((257,), 1.0), full((257,), 1.0), axes=1)"),
    ],
)
def test_a_fault_of_the_formula_is_shown_on_the_simplest_values(name, clause, call):
    found = shown(name, clause)
    assert (found.call, found.where) == (call, "")
    assert len(found.repro.splitlines()) <= 16 and len(found.repro) < 800


@pytest.mark.parametrize(
    ("name", "clause", "where"),
    [
        ("body_subtracts", "isnan.infinite", "in an array of 16"),
        ("tail_after_a_body_skipped", "sgn.positive", "at element 16 of an array of 17"),
        ("last_element_of_a_thread_skipped", "isinf.infinite", "at element 32767 of an array of 32768"),
        ("view_needs_contiguity", "conventions.layouts", "in a view of 2×2 with strides (1, 2)"),
        ("power_of_two_shifts_logically", "floor_divide.integer", "when x is an array of 1 and y is a Python scalar"),
        ("only_the_fused_functor_multiplies_first", "copysign.grad-x", "with the gradients asked for together"),
        ("quiet_only", "isnan.nan", "x has the bits 0x7f800001"),
    ],
)
def test_the_cause_is_kept(name, clause, where):
    found = shown(name, clause)
    assert found.where == where
    assert len(found.repro) < 800


@pytest.mark.parametrize(
    ("name", "clause", "needs"),
    [
        ("offset_ignored", "sgn.positive", ["an offset into memory"]),
        ("conjugate_bit_ignored", "sgn.complex-finite", ["lazy conjugation"]),
        ("channels_last_written_as_contiguous", "sgn.positive", ["permuted axes", "this shape"]),
        ("dout_of_a_sum_taken_for_an_empty_one", "multiply.grad", ["a stride of 0"]),
        ("an_array_equals_itself", "equal.nan", ["the same array twice"]),
        ("table_with_one_wrong_line", "floor.value", []),
    ],
)
def test_what_a_failure_needs_is_named(name, clause, needs):
    assert shown(name, clause).needs == needs


def test_a_failure_that_needs_neighbours_keeps_a_few_simple_ones():
    found = shown("smaller_operand_repeated_in_order", "floor_divide.integer")
    assert found.where.endswith("among other values")
    assert [math.prod(operand["shape"]) for operand in found.inputs.values()] == [4, 2]
    assert all(len(operand["text"]) <= 4 for operand in found.inputs.values())


def test_a_contraction_stays_in_its_clause_as_it_shrinks():
    assert any(word in shown("zeros_skipped", "tensordot.non-finite").call for word in ("inf", "nan"))
    assert not any(word in shown("longer_side_summed_first", "tensordot.size-one").call for word in ("inf", "nan"))


@pytest.mark.parametrize(
    ("name", "clause", "shape", "needs"),
    [
        ("carry_lost_between_blocks", "cumulative_sum.no-rounding", [1025], ["this shape"]),
        ("expanded_axis_counted_once", "sum.axes", [2], ["a stride of 0"]),
        ("lazy_conjugation_of_y_dropped", "matmul.shapes", [1, 1], ["lazy conjugation"]),
        ("tf32_for_whole_tiles", "matmul.bound", [128, 128], ["this shape"]),
        ("tf32_in_training", "matmul.bound", [1, 1], ["an operand that requires a gradient"]),
    ],
)
def test_a_row_or_a_product_keeps_only_the_shape_and_layout_that_it_needs(name, clause, shape, needs):
    found = shown(name, clause)
    assert (found.inputs["x"]["shape"], found.needs) == (shape, needs)
    assert found.off_by


def test_a_value_that_is_cast_to_an_integer_is_not_scaled_out_of_range():
    def casts_last(x, *, axis=None, dtype=None, keepdims=False):
        return np.sum(x.astype(np.float64), axis=axis, keepdims=keepdims).astype(dtype or x.dtype)

    (result,) = check("sum.cast", impl=casts_last, target="numpy", dtype="float16", quick=True).results
    assert (result.verdict, result.reach) == ("fail", "everyday")


def test_a_large_call_that_raises_gets_simple_values(monkeypatch):
    def small_max(x, *, axis=None, keepdims=False):
        assert x.size < 100
        return np.max(x, axis=axis, keepdims=keepdims)

    monkeypatch.setattr("spec_impl.check.checker._MOST_SPELLED", 99)
    report = check("max", impl=small_max, target="numpy", dtype="float64", without="gradients", quick=True)
    calls = [result.counterexample.call for result in report.results if result.verdict == "error"]
    assert {call.partition("((")[0] for call in calls} == {"max(full"}
