"""RFC 13."""

import torch

from catalogue import wrong
from catalogue.parts import in_body, on_tensors


@wrong("bitwise_left_shift", "int32", "value wraps large-count negative-count")
@on_tensors
def multiplies_in_float32(x, y):
    return (x * 2.0**y).nan_to_num().double().clamp(-(2**31), 2**31 - 1).int()


@wrong("bitwise_right_shift", "int32", "value negative negative-count")
@on_tensors
def divides_in_float32(x, y):
    return (x / 2.0 ** y.clamp(-1, 64)).floor().long().int()


@wrong("bitwise_right_shift", "int32", "large-count")
@on_tensors
def tail_masks_a_large_count(x, y):
    """The vector instruction saturates the count, and the scalar one reads its low bits."""
    return x >> torch.where(in_body(y) | (y < 0), y, y & 31)
