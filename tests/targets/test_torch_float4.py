"""The checker has a float4 in each byte, and torch has two."""

import numpy as np
import pytest

from spec_impl.calls import Call, Operand
from spec_impl.formats import DTYPES, FLOAT32
from spec_impl.spec.model import NAMED_RESULT
from spec_impl.targets import source
from spec_impl.targets.frameworks.torch import SpecImpl, Torch
from spec_impl.targets.target import Target
from spec_impl.views import View

FLOAT4 = DTYPES["float4_e2m1fn"]


def counting(shape, **options):
    return Operand(FLOAT4, (np.arange(np.prod(shape, dtype=int)) % 8).reshape(1, *shape, 1), **options)


def replied(adapter, call):
    """What the worker's program gives for each output: its dtype, shape and values."""
    names = {}
    exec("\n".join([*source.preamble(adapter), source.program(adapter, call)]), names)
    arrays = [item.fmt.to_array(item.ranks[0]) for item in call.operands.values()]
    outputs, after, *_ = names["run"](*names["build"](*map(np.array, arrays)))
    assert [item.tolist() for item in after.values()] == [item.tolist() for item in arrays]
    return [(dtype, shape, store().tolist()) for dtype, shape, _, store in outputs.values()]


def test_the_first_of_a_pair_is_in_the_low_bits_and_a_product_packs_both_operands_along_its_sum():
    call, names = Call("scaled_matmul", {"x": counting((2, 2)), "y": counting((2, 3))}, FLOAT32, (2, 3)), {}
    exec("\n".join([*source.preamble(Torch()), *source.script(Torch(), call)]), names)
    x, y = (names[name].view(names["torch"].uint8).tolist() for name in "xy")
    assert (x, y) == ([[0x10], [0x32]], [[0x30, 0x41, 0x52]])
    assert names["unpack_float4"](names["y"]).tolist() == [[0, 1, 2], [3, 4, 5]]


def test_an_output_of_a_tuple_is_unpacked():
    class Pair(Torch):
        def expression(self, call):
            return "(x.clone(), torch.ones(2))"

    results = {f"{NAMED_RESULT}elements": (FLOAT4, (1, 4)), f"{NAMED_RESULT}scales": (FLOAT32, (2,))}
    call = Call("pair", {"x": counting((1, 4))}, FLOAT4, (1, 4), results=results)
    assert replied(Pair(), call) == [("float4_e2m1fn", (1, 4), [[0, 1, 2, 3]]), ("float32", (2,), [1, 1])]


@pytest.mark.parametrize("shape", [(), (1,), (2, 3), (3, 2), (0, 3), (3, 0)])
def test_a_cast_is_padded_to_any_shape(shape):
    codes = counting(shape).ranks[0, ..., 0]
    numbers = np.array(np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6], np.float32)[codes])
    widening = Call("astype", {"x": counting(shape)}, FLOAT32, shape, to=FLOAT32)
    narrowing = Call("astype", {"x": Operand(FLOAT32, FLOAT32.from_array(numbers)[None])}, FLOAT4, shape, to=FLOAT4)
    assert replied(SpecImpl(), widening) == [("float32", shape, numbers.tolist())]
    assert replied(SpecImpl(), narrowing) == [("float4_e2m1fn", shape, codes.tolist())]


@pytest.mark.parametrize(
    ("operand", "shape", "feature"),
    [
        (counting((3,)), (2,), "float4 along an axis of odd length"),
        (counting((2,)), (), "float4 along an axis of odd length"),
        (counting((2,), view=View(steps=(2,))), (2,), "views of float4"),
    ],
)
def test_any_other_call_that_cannot_be_packed_is_not_sent(operand, shape, feature):
    trouble = Target(Torch()).left_out(Call("other", {"x": operand}, FLOAT4, shape))
    assert (trouble.feature, trouble.is_left_out) == (feature, True)
