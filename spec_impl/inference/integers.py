"""What an example's integers stand for: indices, counts up to a size, offsets, or only numbers."""

from collections.abc import Collection, Iterator, Sequence

import torch
from torch import Tensor

from spec_impl.inference.sizes import FreeSize
from spec_impl.inference.trials import Axis, Trials
from spec_impl.spec.model import IndexValues


def is_integer(tensor: Tensor) -> bool:
    return not tensor.is_floating_point() and tensor.dtype != torch.bool


def size_divided_by(tensor: Tensor, sizes: Collection[int]) -> int | None:
    """The size that these integers cut into pieces, as offsets or as lengths. No other values would fit it."""
    if tensor.ndim != 1 or len(tensor) < 2 or tensor.min() < 0:
        return None
    are_offsets = tensor[0] == 0 and (tensor.diff() >= 0).all() and (tensor.diff() > 1).any()
    total = int(tensor[-1] if are_offsets else tensor.sum())
    return total if total in sizes and total > max(len(tensor), 2) else None


def limit_of(
    trials: Trials, name: str, free: Sequence[FreeSize], constants: Collection[float]
) -> tuple[str, IndexValues] | None:
    """Returns the size that an operand's values stay below, as a declaration writes it, if they have one."""
    values = trials.binding.tensors[name].detach().cpu().long()
    negatives = torch.unique(values[values < 0]).tolist()
    if len(negatives) > 1 or not (values >= 0).any():  # one negative number may stand for "none"
        return None
    least, greatest = int(values[values >= 0].min()), int(values.max())
    is_sorted = values.ndim == 1 and len(values) > 7 and least < greatest and bool((values.diff() >= 0).all())
    marks = {*negatives, *(int(constant) for constant in constants if constant % 1 == 0)}

    for text, example, settings in sorted(_lengths(trials, free), key=lambda item: item[1]):
        if example > greatest and all(
            trials.works(sizes, {name: length - 1}) and not trials.works(sizes, {name: length})
            for sizes, length in settings
        ):
            others = tuple(sorted(mark for mark in marks if mark >= 0 or trials.works(filled={name: mark})))
            return text, IndexValues(0, others, is_sorted)

    # The reference takes any number, but one that nearly reaches a free size is a length or a position along it.
    near = [number for number, size in enumerate(free) if 1 < greatest <= size.example <= 2 * greatest + 2]
    if not near:
        return None
    number = min(near, key=lambda number: (free[number].example, any(own == name for own, _ in free[number].tie)))
    text = f"size{number}+1" if greatest == free[number].example else f"size{number}"
    return text, IndexValues(min(least, 1), tuple(negatives), is_sorted)


def _lengths(trials: Trials, free: Sequence[FreeSize]) -> Iterator[tuple[str, int, list[tuple[dict[Axis, int], int]]]]:
    """For each length that an axis has: its text, its value in the example, and its value at some small sizes."""
    for number, size in enumerate(free):
        for factor in sorted(set(size.tie.values())):
            settings = [(size.at(each), factor * each) for each in (size.small, size.small + size.step)]
            yield (f"size{number}" if factor == 1 else f"{factor}*size{number}"), factor * size.example, settings
    tied = {axis for size in free for axis in size.tie}
    for length in sorted({length for axis, length in trials.sizes.items() if axis not in tied}):
        yield str(length), length, [({}, length)]
