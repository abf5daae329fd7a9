"""An elementwise operator's hard inputs are found from its reference, and its calls keep to the budget."""

import math
from dataclasses import replace

import numpy as np
import pytest
from checking import signature_of

from spec_impl import exact
from spec_impl.budget import Budget, Effort
from spec_impl.formats import DTYPES, Real
from spec_impl.generate import Layouts, make_pool
from spec_impl.generate.landmarks import landmarks, near_right_angles, oscillates
from spec_impl.oracle import floats_of
from spec_impl.spec.model import RESULT
from spec_impl.targets.frameworks.torch import Torch


def calls_of(operator, budget, seed=0):
    signature, rng = replace(signature_of(operator), budget=budget), np.random.default_rng(seed)
    pool = make_pool(signature, signature.operator.operands, [], rng)
    everything = np.ones(len(pool.inputs), bool)
    layouts = Layouts(pool, [everything], (), Torch.view_traits, rng)
    return [arrangement(everything).call for arrangement in [*layouts.contiguous(), *layouts.others()]]


@pytest.mark.parametrize(
    ("operator", "output", "edge"),
    [
        ("exp", RESULT, math.log(2**128)),
        ("log", RESULT, 1),
        ("exp2", "x", 128 - math.log2(math.log(2))),  # where the derivative overflows
        ("silu", "x", -1.2784645427610738),  # its minimum
    ],
)
def test_an_edge_is_found_to_the_last_place(operator, output, edge):
    signature = signature_of(operator)
    found = landmarks(signature, output, np.random.default_rng(0))
    assert np.abs(found[:, 0] - signature.fmt.round(Real.of(edge))).min() == 0


def test_the_float16_that_is_nearest_a_right_angle_is_found_below_each_power_of_two():
    fmt = DTYPES["float16"]
    every, found = floats_of(fmt, np.arange(fmt.max_rank + 1)), floats_of(fmt, near_right_angles(fmt))
    for power in range(1, 17):
        candidates = every[(every >= 1) & (every < 2.0**power)]
        assert candidates[np.abs(np.sin(2 * candidates)).argmin()] in found
        assert ((found >= 2.0 ** (power - 1)) & (found < 2.0**power)).any()


@pytest.mark.parametrize(("dtype", "bits"), [("float32", 29), ("float64", 60)])
def test_the_worst_angle_of_a_wide_dtype_cancels_more_bits_than_it_has(dtype, bits):
    angles = map(DTYPES[dtype].decode, near_right_angles(DTYPES[dtype]).tolist())
    assert min(abs(float(exact.sin(2 * angle))) / 2 for angle in angles) < 2.0**-bits


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
def test_only_a_periodic_function_oscillates(dtype):
    names, rng = ["sin", "cos", "tan", "tanh", "log", "gelu", "acos"], np.random.default_rng(0)
    assert [name for name in names if oscillates(signature_of(name, dtype), rng)] == ["sin", "cos", "tan"]


@pytest.mark.parametrize("seed", range(3))
def test_a_compiler_gets_few_shapes_and_those_at_which_it_changes_its_code(seed):
    calls = calls_of("subtract", Budget(Effort.FULL, compiles_each_shape=True, compiles_each_call=True), seed)
    assert len(calls) <= 16
    assert {(1,), (), (0,), (7,), (71,), (1, 5, 1, 3)} <= {call.shape for call in calls}
    assert any(call.features == ["broadcast"] for call in calls)
    assert all(len(call) == 1 for call in calls if "scalars" in call.features)


def test_a_quick_check_makes_few_small_calls():
    calls = calls_of("pow", Budget(Effort.QUICK))
    assert sum(map(len, calls)) <= 20 and max(call.size for call in calls) < 2**13
