"""Operands in random layouts."""

import torch
from kernels.oracles import random_bits


def random_view(shape, dtype, rng):
    """Numbers from 1 to 99 that broadcast to the shape, with axes dropped, permuted, stepped, offset and expanded."""
    shape = [1 if rng.random() < 0.2 else size for size in shape[rng.choice([0, 0, 0, 1]) :]]
    strides, span = [0] * len(shape), 1
    for axis in rng.sample(range(len(shape)), len(shape)):
        if rng.random() < 0.9:
            strides[axis] = span * rng.choice([1, 1, 2])
            span = strides[axis] * max(shape[axis], 1) + rng.choice([0, 0, 1])
    storage = random_bits(span + 3, torch.uint8, rng.randrange(1000)) % 99 + 1
    return storage.to(dtype), shape, strides, rng.randrange(4)
