"""Kinds of value, size, layout and `dout` are drawn together, and every pair of them meets on every seed."""

from collections import defaultdict
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from checking import signature_of

from spec_impl.budget import Budget, Effort
from spec_impl.generate import RealCalls, row_draws
from spec_impl.generate.real_calls import size_classes
from spec_impl.oracle import can_judge
from spec_impl.terms import Terms

SEEDS = range(5)


def real_calls(operator, seed=0, effort=Effort.FULL, gradients=(), assume=()):
    signature = signature_of(operator, "float32")
    signature = replace(signature, budget=Budget(effort), terms=Terms(assume=assume))
    return RealCalls(signature, gradients, np.random.default_rng(seed), lambda _: True)


def shapes_of(real, name="x"):
    return [item.layout.frame.shape_of(name) for item in real.chosen()]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("operator", ["softmax", "layer_norm", "matmul"])
def test_every_class_of_size_meets_every_layout_and_every_kind_of_value(operator, seed):
    real = real_calls(operator, seed, Effort.THOROUGH)
    classes = [*size_classes(np.random.default_rng(0)), "tiles", "huge"]
    chosen = [item for item in real.chosen() if item.size_class in classes]
    manners = {item.manner for item in chosen}
    assert manners >= {"plain", "offset", "stepped", "padded", "expanded", "transposed", "stacked", "training"}
    assert {(item.size_class, item.manner) for item in chosen} == set(product(classes, manners))

    def holds_every_kind(item):
        return min(item.rows, np.prod(item.layout.frame.shape_of("x")[:-1])) >= len(real.kinds["x"])

    whole = [item for item in chosen if holds_every_kind(item)]
    assert {item.size_class for item in whole} == set(classes)
    assert {item.manner for item in whole} == manners


@pytest.mark.parametrize("seed", SEEDS)
def test_every_kind_of_value_meets_every_kind_of_dout(seed):
    real, met = real_calls("softmax", seed, gradients=["x"]), defaultdict(set)
    for item in real.chosen():
        kinds = real.kinds_for(item)
        for row in range(min(item.rows, 19)):
            met[kinds["x"][row % len(kinds["x"])]].add(kinds["dout"][row % len(kinds["dout"])])
    assert set(met) >= set(row_draws.FOR_FLOATS)
    assert all(met[kind] == set(row_draws.FOR_DOUT) for kind in row_draws.FOR_FLOATS)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_framework_gets_the_sizes_of_models_too(seed):
    shapes = shapes_of(real_calls("softmax", seed))
    lengths = {shape[-1] for shape in shapes}
    assert lengths >= {1, 768, 11008, 128257, 151936, *(2**power for power in range(2, 17))}
    assert all(any(length % step == 0 and length & (length - 1) for length in lengths) for step in (8, 32, 256))
    assert any(shape[0] > 1024 and shape[-1] >= 4096 for shape in shapes)
    assert any(shape[0] > 2**16 for shape in shapes)


@pytest.mark.parametrize("seed", SEEDS)
def test_sizes_are_drawn_to_meet_an_assumption_and_stay_varied(seed):
    shapes = shapes_of(
        real_calls("softmax", seed, Effort.THOROUGH, assume=("x.ndim == 3 and x.shape[-1] % 8 == 0 and axis == -1",))
    )
    assert all(len(shape) == 3 and shape[-1] % 8 == 0 for shape in shapes)
    assert len({shape[-1] for shape in shapes}) > 20


def test_a_quick_check_gets_only_small_calls():
    chosen = real_calls("layer_norm", effort=Effort.QUICK).chosen()
    assert 4 < len(chosen) < 20
    assert max(item.layout.elements for item in chosen) < 2**16


def test_a_kind_of_value_outside_the_domain_is_sent_without_its_signs():
    signature = signature_of("sum", "float32")
    real = RealCalls(signature, (), np.random.default_rng(0), lambda call: (call.operands["x"].ranks >= 0).all())
    assert len(real.kinds["x"]) > 10
    for item in real.chosen()[:40]:
        assert (real.call(item).operands["x"].ranks >= 0).all()


@pytest.mark.parametrize(("operator", "is_judged"), [("cumulative_prod", False), ("softmax", True)])
def test_the_reference_is_spared_rows_whose_exact_values_grow(operator, is_judged):
    signature = signature_of(operator, "float32")
    assert can_judge(signature, "out", 4099)
    assert can_judge(signature, "out", 2**16) == is_judged
