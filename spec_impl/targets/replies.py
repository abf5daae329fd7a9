"""What comes back from a target."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from spec_impl.calls import Call, Shape
from spec_impl.formats import Ranks


def one_line(text: object) -> str:
    """A name or a version from the target, with its line breaks and other control characters spelled out."""
    line = str(text)
    return line if line.isprintable() else "".join(sign if sign.isprintable() else ascii(sign)[1:-1] for sign in line)


@dataclass(frozen=True)
class Output:
    dtype: str
    shape: Shape
    data: bytes | None  # None if the dtype is not the one expected


@dataclass(frozen=True)
class Reply:
    outputs: Mapping[str, Output]
    changed: Mapping[str, bytes]  # what the memory of an operand or a destination holds, if the call changed it
    shared: list[tuple[str, str]]  # an output, and an operand or an earlier output whose memory it is in
    devices: Mapping[str, str]  # as in `source.device_names`


@dataclass(frozen=True)
class Trouble:
    """Why a call gave no reply.

    A call is `refused` if the framework cannot even make its operands, or if it raises on the plainest input.
    An exception is a `crash` if it has broken the device, or if memory ran out.
    """

    kind: Literal["refused", "error", "timeout", "crash"]
    message: str
    exception: str = ""
    is_from_user: bool = False  # whether the exception passed through the user's file
    is_out_of_memory: bool = False
    feature: str = ""  # of the call, which is the reason for a refusal
    is_left_out: bool = False  # whether the terms kept the call from being sent

    @property
    def headline(self) -> str:
        """The first line or, if that only introduces a trace, the last."""
        lines = self.message.strip().splitlines() or [""]
        is_trace = lines[0].endswith(":") and not lines[-1].lstrip().startswith("*")  # torch lists signatures so
        return one_line((lines[-1].strip() if is_trace else lines[0])[:200])

    @property
    def is_refusal(self) -> bool:
        return self.kind == "refused"

    @property
    def is_fatal(self) -> bool:
        """Whether it costs a restart."""
        return self.kind in ("timeout", "crash")

    def undeclared(self) -> "Trouble":
        """The fault of refusing a call for its sizes or its values, where the same kind of call is answered."""
        advice = "other sizes or values are answered; declare a limit on sizes with --assume"
        return replace(self, kind="error", message=f"{self.headline[:120]} ({advice})", feature="")


@dataclass(frozen=True, eq=False)
class Outcome:
    """A reply to each call, up to the first that ran into trouble."""

    call: Call
    replies: list[Reply]
    trouble: Trouble | None = None

    @property
    def has_wrong_shape(self) -> bool:
        outputs = self.replies[0].outputs if self.replies else {}
        return any(output.shape != self.call.outputs[name][1] for name, output in outputs.items())

    @property
    def answered(self) -> "Outcome":
        """Returns the outcome without the call that ran into trouble, and those after it."""
        return Outcome(self.call.take(slice(len(self.replies))), self.replies) if self.trouble else self

    def pick(self, number: int) -> "Outcome":
        """Returns the outcome of one of the calls that were answered."""
        return Outcome(self.call.pick(number), self.replies[number : number + 1])

    def ranks(self, output: str) -> Ranks | None:
        """(calls, *shape, parts), or None unless every call gave the dtype and shape that it should."""
        fmt, shape = self.call.outputs[output]
        found = [reply.outputs[output] for reply in self.replies]
        if self.trouble or any(item.data is None or item.shape != shape for item in found):
            return None
        flat = np.frombuffer(b"".join(item.data or b"" for item in found), fmt.carrier)
        return fmt.from_array(flat).reshape(len(found), *shape, fmt.parts)
