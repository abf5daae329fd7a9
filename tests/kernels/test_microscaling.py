import ml_dtypes
import numpy as np
import pytest
import torch

import spec_impl

FLOAT4, E8M0 = torch.float4_e2m1fn_x2, torch.float8_e8m0fnu
every_device = pytest.mark.parametrize(
    "device", ["cpu", "simulated-gpu", pytest.param("cuda", marks=pytest.mark.gpu)], indirect=True
)


def codes_of(packed):
    pairs = packed.view(torch.uint8).cpu().numpy()
    return np.stack([pairs & 15, pairs >> 4], -1).reshape(*pairs.shape[:-1], -1)


@every_device
def test_every_bfloat16_and_its_neighbours_in_float32_are_cast_as_ml_dtypes_casts_them(device):
    x = ((np.arange(2**16)[:, None] << 16) + np.arange(-1, 2)).astype(np.uint32).view(np.float32).ravel()
    with np.errstate(all="ignore"):
        elements, scales = (x.astype(to).view(np.uint8) for to in (ml_dtypes.float4_e2m1fn, ml_dtypes.float8_e8m0fnu))
    tensor = torch.from_numpy(x).to(device)
    assert (codes_of(spec_impl.astype(tensor, FLOAT4)) == np.where(np.isnan(x), 0, elements)).all()
    assert (spec_impl.astype(tensor, E8M0).view(torch.uint8).cpu().numpy() == scales).all()


@every_device
def test_every_byte_is_read_as_ml_dtypes_reads_it(device):
    every = torch.arange(256, dtype=torch.uint8).to(device)
    elements = codes_of(every).view(ml_dtypes.float4_e2m1fn).astype(np.float32)
    assert spec_impl.astype(every.view(FLOAT4), torch.float32).cpu().numpy().tobytes() == elements.tobytes()
    scales = every.cpu().numpy().view(ml_dtypes.float8_e8m0fnu).astype(np.float32)
    np.testing.assert_array_equal(spec_impl.astype(every.view(E8M0), torch.float32).cpu(), scales)


@pytest.mark.parametrize("view", [lambda x: x.t(), lambda x: x[1:, ::2], lambda x: x[:1].expand(3, 4), lambda x: x[:0]])
def test_a_view_of_float4_is_a_view_of_its_pairs(view):
    pairs = view(torch.arange(0, 240, 20, dtype=torch.uint8).reshape(3, 4))
    values = spec_impl.astype(pairs.view(FLOAT4), torch.float32)
    assert values.shape == (len(pairs), 2 * pairs.shape[1])
    assert torch.equal(spec_impl.astype(values, FLOAT4).view(torch.uint8), pairs)


@pytest.mark.parametrize("shape", [(), (3,), (2, 1)])
def test_float4_needs_an_even_last_axis(shape):
    with pytest.raises(ValueError, match="the last axis must be even"):
        spec_impl.astype(torch.ones(shape), FLOAT4)


def test_only_floats_are_cast_to_and_from_them():
    with pytest.raises(NotImplementedError, match="not implemented for int64"):
        spec_impl.astype(torch.tensor([1, 2]), E8M0)
    with pytest.raises(NotImplementedError, match="from float8_e8m0fnu to int8"):
        spec_impl.astype(torch.ones(2).to(E8M0), torch.int8)
