"""A view says where elements lie, and every seed sends every kind."""

import numpy as np
import pytest
from checking import signature_of

from spec_impl.calls import UNUSED, Operand
from spec_impl.formats import DTYPES
from spec_impl.generate import Layouts, make_pool, shapes
from spec_impl.targets.frameworks.torch import Torch
from spec_impl.views import CONTIGUOUS, TRAITS

INT32 = DTYPES["int32"]


@pytest.mark.parametrize("rank", range(shapes.MOST_AXES + 1))
def test_numpy_finds_each_element_where_the_view_put_it(rank):
    rng = np.random.default_rng(rank)
    for _ in range(20):
        view = shapes.mixed_view(set(TRAITS) - {"expanded", "conjugated"}, rank, rng)
        shape = shapes.draw_shape(rank, rng, 64)
        numbers = 100 + np.arange(np.prod(shape, dtype=int)).reshape(shape)
        memory = Operand(INT32, numbers[None, ..., None], view).memory().ranks.ravel()
        _, strides, offset, _ = view.place(shape)
        seen = np.lib.stride_tricks.as_strided(memory[offset:], shape, [8 * stride for stride in strides])
        assert np.array_equal(seen, numbers)
        assert np.count_nonzero(memory != UNUSED) == numbers.size


@pytest.mark.parametrize("trait", TRAITS)
def test_a_trait_can_be_added_and_taken_away(trait):
    view = shapes.draw_view(trait, 3, np.random.default_rng(0))
    assert view.traits == [trait]
    assert view.without(trait) == CONTIGUOUS


@pytest.mark.parametrize("seed", range(5))
def test_no_seed_misses_a_rank_or_a_view_of_an_operand(seed):
    rng, names = np.random.default_rng(seed), ["x", "y", "dout"]
    signature = signature_of("subtract", "complex64")
    pool = make_pool(signature, names, [], rng)
    everything = np.ones(len(pool.inputs), bool)
    layouts = Layouts(pool, [everything], ("x", "y"), Torch.view_traits, rng)
    calls = [case.call for arrangement in layouts.others() if (case := arrangement(everything))]
    assert {len(call.shape) for call in calls} == set(range(7))
    for name in names:
        alone = [call for call in calls if all(call.operands[other].view == CONTIGUOUS for other in {*names} - {name})]
        assert {trait for call in alone for trait in call.operands[name].view.traits} == Torch.view_traits
