"""The roundings on each device. A CPU without SSE4.1 has no instruction for them, and calls the C library."""

import numpy as np
import pytest
import torch
from kernels.oracles import assert_same, special_values

import spec_impl


@pytest.mark.parametrize("dtype", [torch.float16, torch.float64], ids=str)
@pytest.mark.parametrize("name", ["floor", "ceil", "trunc", "round"])
def test_ties_and_their_neighbours_round_as_in_numpy(name, dtype, device):
    halves = (torch.arange(-9, 10) / 2).to(dtype)
    x = torch.cat([special_values(dtype), halves, halves.nextafter(halves - 1), halves.nextafter(halves + 1)])
    assert_same(getattr(spec_impl, name)(x.to(device)), getattr(np, name)(x.numpy()).tolist(), x)
