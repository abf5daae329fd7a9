"""The tracer refuses a kernel that would compile to something other than what it says."""

import pytest
import torch

from spec_impl.kernels.dtypes import FLOAT8S, HALVES, SIGNED_OF_SIZE, bits_of
from spec_impl.kernels.runtime.launch import run
from spec_impl.kernels.trace.convert import convert
from spec_impl.kernels.trace.primitives import repeat_while, where


@pytest.mark.parametrize(
    ("function", "dtype", "exception", "message"),
    [
        (lambda x: x if x > 0 else -x, torch.float32, TypeError, "branches on a traced value"),
        (lambda x: x + convert(x, torch.float64), torch.float32, TypeError, "mixes float32 and float64"),
        (lambda x: x + x, torch.bfloat16, TypeError, "widen it first"),
        (lambda x: x / x, torch.int32, TypeError, "that int32 does not have"),
        (lambda x: x << 8, torch.int8, ValueError, "shifts int8 by 8"),
        (lambda x: where(x > 0, 1, 2), torch.int8, TypeError, "cannot tell the dtype"),
    ],
)
def test_mistakes_in_a_kernel(function, dtype, exception, message):
    with pytest.raises(exception, match=message):
        run("test", function, dtype, [torch.ones(1, dtype=dtype)])


@pytest.mark.parametrize("dtype", HALVES + FLOAT8S, ids=str)
def test_every_narrow_constant_gets_its_own_bits(dtype):
    bits = torch.arange(256**dtype.itemsize).to(SIGNED_OF_SIZE[dtype.itemsize])
    numbers = bits.view(dtype).double()
    encoded = torch.tensor([bits_of(number, dtype) for number in numbers.tolist()], dtype=bits.dtype)
    assert torch.where(numbers.isnan(), encoded.view(dtype).double().isnan(), encoded == bits).all()


def test_each_lane_leaves_a_loop_in_its_own_time(device):
    def odd_part(x):
        return repeat_while(lambda n: n & 1 == 0, lambda n: n >> 1, x)

    x = torch.arange(1, 100, device=device)
    assert run("test", odd_part, x.dtype, [x]).tolist() == [n // (n & -n) for n in range(1, 100)]
