"""Long arrays to a target and back, through a file that both processes map. A pipe would cost more than the kernel."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spec_impl.calls import Call
from spec_impl.targets import source
from spec_impl.targets.replies import Trouble
from spec_impl.targets.target import Target
from spec_impl.targets.worker import keep_freed_memory

_ORDINARY_LENGTH = 2**17  # the timeout is meant for calls up to this size


@dataclass(frozen=True, eq=False)
class Answer:
    got: NDArray[Any]  # valid until the next call
    raised: list[int]  # positions in the flattened results


class Stream:
    """Makes calls like `call` on flat arrays of up to `capacity` elements."""

    def __init__(self, target: Target, call: Call, capacity: int, path: Path) -> None:
        keep_freed_memory()
        self._target, self._capacity, self._path = target, capacity, path
        self._program = source.program(target.adapter, call)
        self._dtypes = [item.fmt.carrier for item in call.operands.values()] + [call.result.carrier]
        width = max(np.dtype(dtype).itemsize for dtype in self._dtypes)
        shared = np.asarray(np.memmap(path, np.uint8, "w+", shape=(len(self._dtypes), capacity * width)))
        self._slots = [slot.view(dtype) for slot, dtype in zip(shared, self._dtypes, strict=True)]

    def run(self, operands: Sequence[NDArray[Any]], alone: bool = False) -> Answer | Trouble:
        """The operands are broadcast. If `alone`, each element is a call of its own, and may raise."""
        shape = np.broadcast_shapes(*(item.shape for item in operands))
        size = prod(shape)
        # A compiler takes seconds for each length, so it sees only one, padded with the first input.
        length = self._capacity if self._target.adapter.compiles_each_shape and size > 1 and not alone else size
        for slot, operand in zip(self._slots, operands, strict=False):
            slot[:size].reshape(shape)[...] = operand
            slot[size:length] = slot[:1]
        key = (self._program, alone or length == 1)
        seconds = self._target.timeout * max(1, length / _ORDINARY_LENGTH)
        answer = self._target.ask(seconds, "stream", key, self._program, str(self._path), self._dtypes, length, alone)
        return answer if isinstance(answer, Trouble) else Answer(self._slots[-1][:size].reshape(shape), answer)
