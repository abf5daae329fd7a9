"""What is learnt from a reference and one example."""

import pytest
import torch
from torch import nn, randint, randn
from torch.nn import functional

from spec_impl.errors import UsageError
from spec_impl.inference.binding import Binding, state_of
from spec_impl.inference.declaration import declared, matched_state


def operator_of(reference, *example):
    binding = Binding.of(reference, example, {})
    return declared(binding.with_state(state_of(reference)), varies_sizes=True, tracked=[])[0]


def shapes_of(operator):
    return " ".join(",".join(axes).replace("size", "s") for axes in operator.shapes.values())


def rotated(x, cos):
    return torch.cat([half * cos for half in x.chunk(2, -1)], -1)


@pytest.mark.parametrize(
    ("reference", "shapes", "expected", "relations"),
    [
        (lambda x, y: x @ y, [(32, 32), (32, 32)], "s0,s1 s1,s2", []),
        (lambda x, w: x * w, [(64, 64), (64,)], "s0,s1 s1", []),
        (lambda x, scale: x * scale, [(8, 16), (8, 1)], "s0,s1 s0,1", []),
        (lambda x, y: x + y, [(1, 16), (1, 16)], "s0,s1 s0,s1", []),
        (lambda x: x.unflatten(1, (4, -1)).sum(1), [(3, 64)], "s0,s1", ["size1 % 4 == 0"]),
        (lambda x: x.topk(8).values, [(5, 32)], "s0,s1", ["size1 >= 8"]),
        (rotated, [(10, 64), (10, 32)], "s0,2*s1 s0,s1", []),
        (lambda x, table: x + table[: len(x)], [(16, 4), (16, 4)], "s0,s1 s0,s1", []),
        (lambda x: x + torch.arange(40.0)[: len(x)], [(32,)], "s0", ["size0 <= 32"]),
        (nn.Linear(16, 16), [(16, 16)], "s0,16 16,16 16", []),
    ],
)
def test_sizes_are_tied_only_where_the_reference_ties_them(reference, shapes, expected, relations):
    operator = operator_of(reference, *map(randn, shapes))
    assert shapes_of(operator) == expected
    assert [relation.text for relation in operator.relations] == relations


def test_an_index_is_below_the_size_that_it_indexes_and_not_an_equal_one():
    operator = operator_of(functional.cross_entropy, randn(16, 16), randint(16, (16,)))
    assert shapes_of(operator) == "s0,s1 s0" and operator.indices == {"target": "size1"}
    assert -100 in operator.example.indices["target"].marks


def test_an_index_into_a_parameter_has_a_fixed_limit():
    assert operator_of(nn.Embedding(50, 8), randint(20, (4, 6))).indices == {"input": "50"}


def test_a_length_follows_its_size():
    operator = operator_of(
        lambda x, n: x * (torch.arange(x.shape[1]) < n[:, None]), randn(3, 20), torch.tensor([20, 7, 9])
    )
    assert operator.indices == {"n": "size1+1"} and operator.example.indices["n"].least == 1


def test_offsets_keep_their_values_and_their_size():
    def sums(x, offsets):
        return torch.stack([part.sum(0) for part in x.tensor_split(offsets[1:-1])])

    operator = operator_of(sums, randn(20, 8), torch.tensor([0, 5, 12, 20]))
    assert shapes_of(operator) == "20,s0 4" and operator.example.kept == ("offsets",)


def test_a_changed_argument_is_an_output_and_the_example_is_left_alone():
    x, norm = randn(4, 3), nn.BatchNorm1d(3)
    before = x.clone()
    assert operator_of(lambda x, y: x.add_(y).sum(1), x, randn(4, 3)).outputs == ("output_0", "changed_x")
    assert "changed_running_mean" in operator_of(norm, x).outputs
    assert torch.equal(x, before) and not norm.running_mean.any()


def test_the_constants_are_those_compared_with_and_the_integers_given():
    assert operator_of(lambda x, window: x.clamp(max=7.5) * window, randn(4), 128).example.constants == (7.5, 128)


def test_an_operand_gets_a_name_that_a_script_can_use():
    operator = operator_of(lambda out, grad_x, rest: out + grad_x + rest["a"][0], randn(3), randn(3), {"a": [randn(3)]})
    assert operator.operands == ("out_", "the_grad_x_", "rest_a_0")


def test_parameters_are_matched_by_name_and_then_by_order_and_shape():
    reference = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4))
    theirs = {"b": ((4,), True), "w": ((4, 4), True), "0.weight": ((4, 4), True), "c": ((4,), True)}
    assert matched_state(reference, theirs) == {"0.weight": "0.weight", "0.bias": "b", "1.weight": "w", "1.bias": "c"}
    with pytest.raises(UsageError, match=r"no parameter for the reference's `0.bias`, of shape \(4,\)"):
        matched_state(reference, {"w": ((4, 4), True)})


@pytest.mark.parametrize(
    ("reference", "example", "message"),
    [
        (lambda x: x @ x, [randn(2, 3)], r"test_inference.py:\d+: `reference` raises at the example: RuntimeError"),
        (lambda x: None, [randn(2)], "returns no tensor and changes none"),
        (lambda x: x, [3], "the example has no tensor"),
        (lambda x: x, [randn(2, dtype=torch.complex64)], "x is torch.complex64"),
        (lambda x: x + torch.rand_like(x), [randn(2)], r"is random, at \S*test_inference.py:\d+"),
    ],
)
def test_what_cannot_be_declared_is_an_error(reference, example, message):
    with pytest.raises(UsageError, match=message):
        operator_of(reference, *example)
