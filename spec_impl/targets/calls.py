"""What is asked of a target, and what comes back."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import Literal

import numpy as np

from spec_impl.formats import Format, Ranks
from spec_impl.spec.model import RESULT

Shape = tuple[int, ...]
Layout = Literal["contiguous", "strided", "offset", "transposed", "scalar"]


@dataclass(frozen=True, eq=False)
class Operand:
    fmt: Format
    ranks: Ranks  # (calls, *shape, parts)
    layout: Layout = "contiguous"

    @property
    def shape(self) -> Shape:
        return self.ranks.shape[1:-1]


@dataclass(frozen=True, eq=False)
class Call:
    """One or more calls of an operator that differ only in their values."""

    operator: str
    operands: Mapping[str, Operand]  # `dout` comes last, if a gradient is asked for
    result: Format
    shape: Shape  # of the result
    keywords: Mapping[str, object] = field(default_factory=dict)
    gradients: tuple[str, ...] = ()
    dirty_heap: bool = False
    is_cast: bool = False  # whether the result's dtype is an argument, after the operands

    def __len__(self) -> int:
        return len(next(iter(self.operands.values())).ranks)

    def pick(self, number: int) -> "Call":
        chosen = {name: replace(item, ranks=item.ranks[number : number + 1]) for name, item in self.operands.items()}
        return replace(self, operands=chosen)

    @property
    def size(self) -> int:
        """The elements in one call's largest array."""
        return max(map(prod, [self.shape, *(item.shape for item in self.operands.values())]))

    @cached_property
    def outputs(self) -> dict[str, tuple[Format, Shape]]:
        """The format and shape that each output should have."""
        gradients = {name: (self.operands[name].fmt, self.operands[name].shape) for name in self.gradients}
        return gradients or {RESULT: (self.result, self.shape)}


@dataclass(frozen=True)
class Output:
    dtype: str
    shape: Shape
    data: bytes | None  # None if the dtype is not the one expected


@dataclass(frozen=True)
class Reply:
    outputs: Mapping[str, Output]
    changed: list[str]  # operands that the call modified


@dataclass(frozen=True)
class Trouble:
    """Why a call gave no reply.

    A call is `refused` if the framework cannot even make its operands, or if it raises on the plainest input.
    """

    kind: Literal["refused", "error", "timeout", "crash"]
    message: str
    exception: str = ""

    @property
    def headline(self) -> str:
        """The first line or, if that only introduces a trace, the last."""
        lines = self.message.strip().splitlines() or [""]
        return (lines[-1].strip() if lines[0].endswith(":") else lines[0])[:200]

    @property
    def is_refusal(self) -> bool:
        return self.kind == "refused"

    @property
    def is_fatal(self) -> bool:
        """Whether it costs a restart."""
        return self.kind in ("timeout", "crash")


@dataclass(frozen=True)
class Outcome:
    """A reply to each call, up to the first that ran into trouble."""

    call: Call
    replies: list[Reply]
    trouble: Trouble | None = None

    def ranks(self, output: str) -> Ranks | None:
        """(calls, *shape, parts), or None unless every call gave the dtype and shape that it should."""
        fmt, shape = self.call.outputs[output]
        found = [reply.outputs[output] for reply in self.replies]
        if self.trouble or any(item.data is None or item.shape != shape for item in found):
            return None
        flat = np.frombuffer(b"".join(item.data or b"" for item in found), fmt.carrier)
        return fmt.from_array(flat).reshape(len(found), *shape, fmt.parts)
