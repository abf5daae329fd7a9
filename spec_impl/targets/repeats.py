"""Long calls whose arrays repeat short ones. The worker makes them and compares the results, so they cost little."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from spec_impl.calls import Call, Operand, Shape
from spec_impl.formats import Index, Ranks
from spec_impl.targets import source
from spec_impl.targets.replies import Trouble
from spec_impl.targets.target import Target, packed
from spec_impl.views import CONTIGUOUS, View


@dataclass(frozen=True)
class Repetition:
    """Each operand's memory repeats a short array, and is seen through the same view."""

    shape: Shape
    view: View = CONTIGUOUS
    last: int = 0  # the element of the short array with which the memory ends
    is_repeated: bool = False  # as in a call

    def start(self, period: int) -> int:
        """Where in the short array the memory starts."""
        return (self.last + 1 - prod(self.shape)) % period

    def index(self, period: int) -> Index:
        """Which element of the short array each element is."""
        return (self.start(period) + self.view.place(self.shape).places()) % period


def unlike(
    target: Target, short: Call, results: Mapping[str, Ranks], tries: Sequence[Repetition], may_change: list[str]
) -> tuple[list[int], int]:
    """The numbers of the tries that did not just repeat `results`, and how many were made before one gave no reply.

    `short` is an elementwise call on contiguous arrays of one axis, and `results` are its outputs. The operands in
    `may_change` may be overwritten.
    """
    trials = []
    for item in tries:
        placement = item.view.place(item.shape)
        stored = item.shape if item.view == CONTIGUOUS else (placement.length,)
        program = source.program(target.adapter, replace(_hollow(short, item), is_repeated=item.is_repeated))
        trials.append(((program, ""), program, item.start(short.shape[0]), stored, item.shape, placement.strides))
    operands = {name: packed(replace(item, ranks=item.ranks[0])) for name, item in short.operands.items()}
    wanted = {name: packed(Operand(fmt, results[name])) for name, (fmt, _) in short.outputs.items()}
    answers = target.ask_each(len(trials), "repeat", operands, wanted, trials, may_change)
    if isinstance(last := answers[-1], Trouble) and last.kind == "crash" and not target.first_crash:
        target.first_crash = _whole(short, tries[len(answers) - 1]), last
    return [number for number, answer in enumerate(answers) if answer is not True], len(answers)


def _whole(short: Call, repetition: Repetition) -> Call:
    index = repetition.index(short.shape[0])
    operands = {name: Operand(item.fmt, item.ranks[:, index], repetition.view) for name, item in short.operands.items()}
    return replace(short, operands=operands, shape=repetition.shape, is_repeated=repetition.is_repeated)


def _hollow(short: Call, repetition: Repetition) -> Call:
    """A call of the right shapes and views, whose values take no memory."""
    if repetition.view == CONTIGUOUS:  # its program does not mention a shape
        return short
    operands = {
        name: Operand(item.fmt, np.broadcast_to(0, (1, *repetition.shape, item.fmt.parts)), repetition.view)
        for name, item in short.operands.items()
    }
    return replace(short, operands=operands, shape=repetition.shape)
