"""How wrong a wrong value is."""

import numpy as np

from spec_impl.formats import BOOL, Accepted, FloatFormat, Ranks, in_range
from spec_impl.results import Distance


def farthest(accepted: Accepted, got: Ranks) -> Distance | None:
    """The greatest distance of any of the values from what its input accepts. A bool is just wrong."""
    if not (len(got) and accepted.has_values) or accepted.fmt is BOOL:
        return None
    part, values = accepted.fmt.part, np.broadcast_to(got[:, None, :], accepted.low.shape)
    nearest = np.where(values < accepted.low, accepted.low, accepted.high)
    nearest = np.where(in_range(values, accepted.low, accepted.high), values, nearest)
    steps = (np.maximum(values, nearest) - np.minimum(values, nearest)).view(np.uint64)
    if not isinstance(part, FloatFormat):
        return Distance(is_discrete=True, steps=int(steps.max(axis=2).min(axis=1).max()))
    sizes = np.maximum([values, nearest], ~np.array([values, nearest]))
    is_categorical = (steps > 0) & (sizes.max(axis=0) > part.max_rank)
    if is_categorical.any(axis=2).all(axis=1).any():
        return Distance(is_categorical=True)
    steps = np.where((values < 0) == (nearest < 0), steps, steps - np.uint64(1))  # the two zeros are one step
    steps[is_categorical] = np.iinfo(np.uint64).max
    return Distance(steps=int(steps.max(axis=2).min(axis=1).max()))
