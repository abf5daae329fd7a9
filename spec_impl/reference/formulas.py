"""RFC 30: steps that the row operators' formulas share. They use only tensors' methods, so torch is not imported."""

from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import torch

    Tensor: TypeAlias = torch.Tensor
else:
    Tensor = Any


def widened(x: Tensor) -> Tensor:
    """x in float32 or wider, which a formula then demands of the steps that follow."""
    return x.float() if x.element_size() < 4 else x


def rounded_like(wide: Tensor, x: Tensor) -> Tensor:
    """A wide value that a kernel may round to the dtype of x."""
    return wide.to(x.dtype).to(wide.dtype)


def as_float32(number: float, x: Tensor) -> Tensor:
    """A number that a kernel may take as a float32, even where x is wider."""
    return x.new_empty(()).float().fill_(number)


def squared_shift(mean: Tensor, x: Tensor) -> Tensor:
    """What a variance gains if it is taken about a mean that was rounded to the dtype of x. Its exact value is 0.

    The shift is the same for every element, so it counts only as its square. Radii alone would not know that.
    """
    shift = rounded_like(mean, x) - mean.detach()
    return shift * shift


def after_initial(running: Tensor, initial: int) -> Tensor:
    """Each row of running results, with `initial` before it."""
    result = running.new_full((len(running), running.shape[1] + 1), initial)
    result[:, 1:] = running
    return result
