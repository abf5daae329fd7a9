"""A result and its gradients, beside those of the same function in torch."""

import torch
from kernels.composed import with_gradients


def assert_like_torch(ours, theirs, *operands, device="cpu", ulps=4, floor=1):
    """Each error is at most `ulps`·epsilon·(|the right value| + `floor`). A result of 16 bits gets one epsilon."""
    got = with_gradients(ours, *(x.to(device) for x in operands))
    expected = with_gradients(theirs, *(x.double() if x.is_floating_point() else x for x in operands))
    assert got[0].dtype == operands[0].dtype
    for own, right in zip(got, expected, strict=True):
        limits = torch.finfo(own.dtype)
        share = (1 if own.itemsize == 2 else ulps) * limits.eps
        least = share * max(floor, limits.smallest_normal)
        torch.testing.assert_close(own.cpu().double(), right, rtol=share, atol=least, equal_nan=True)
