"""What several of these references share."""

from math import inf, nan

import torch
from torch import Tensor

Changes = dict[str, Tensor]  # new values for some of a call's operands

NOT_FINITE = (nan, inf, -inf)
SPECIAL = (nan, -nan, inf, -inf, 0.0, -0.0)


def some_of(x: Tensor, share: float = 0.25) -> Tensor:
    """Marks about that share of the elements, and at least one."""
    chances = torch.rand(x.shape)
    return (chances < share) | (chances == chances.min())


def sprinkled(x: Tensor, values: tuple[float, ...], share: float = 0.25) -> Tensor:
    return torch.tensor(values, dtype=x.dtype)[torch.randint(len(values), x.shape)].where(some_of(x, share), x)


def a_few_nans(x: Tensor) -> Changes:
    """A few NaNs of both signs, among ordinary values."""
    return {"x": sprinkled(x, (nan, -nan), 0.03)}


def few_values(x: Tensor) -> Changes:
    """Only three different values, so that many are equal."""
    return {"x": torch.randint(1, 4, x.shape)}


def has_nan(x: Tensor) -> Tensor:
    """Whether x has a NaN.

    Otherwise: x has no NaN.
    """
    return x.isnan().any()


def roundoffs(x: Tensor) -> tuple[float, float]:
    """The unit roundoff of the dtype, and that of float32 or of the dtype if it is wider."""
    unit = torch.finfo(x.dtype).eps / 2
    return unit, min(unit, 2.0**-24)


def has_special_weight(weight: Tensor | None) -> bool:
    """Whether a weight is NaN or infinite."""
    return weight is not None and not weight.isfinite().all()


def special_weight(weight: Tensor) -> Changes:
    """A few weights that are NaN or infinite."""
    return {"weight": sprinkled(weight, NOT_FINITE, 0.02)}
