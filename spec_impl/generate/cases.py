"""Elementwise calls as numbers of inputs, so that the reference decides each input once, however often it is sent."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from spec_impl.calls import Call, Destination, Operand, Passed, Shape
from spec_impl.formats import FloatFormat, Format, Index, Mask, Ranks
from spec_impl.generate import values
from spec_impl.oracle import ElementInputs
from spec_impl.views import CONTIGUOUS, View


@dataclass(frozen=True)
class Form:
    """How one operand is given. Its axes are counted as the result's."""

    passed: Passed | Literal["0-d"] = "array"
    view: View = CONTIGUOUS
    broadcast: tuple[int, ...] = ()  # the axes along which it has size 1
    is_squeezed: bool = False  # whether it lacks those of them that come first

    @property
    def is_single(self) -> bool:
        """Whether one value stands for the whole operand."""
        return self.passed in ("0-d", "scalar", "absent")

    def without_axis(self, axis: int) -> "Form":
        broadcast = tuple(other - 1 if other > axis else other for other in self.broadcast if other != axis)
        return replace(self, view=self.view.without_axis(axis), broadcast=broadcast)

    def shape_in(self, shape: Shape) -> Shape:
        """Returns the operand's shape, with all of the result's axes."""
        return tuple(1 if self.is_single or axis in self.broadcast else size for axis, size in enumerate(shape))

    @property
    def lacking_axes(self) -> int:
        """How many of the result's first axes the operand does not have."""
        return min(set(range(len(self.broadcast) + 1)) - set(self.broadcast)) if self.is_squeezed else 0

    def operand(self, fmt: Format, column: Ranks, index: Index) -> Operand:
        """Returns the operand whose values `index` chooses from `column`, for each element of each call's result."""
        if self.is_single:
            # An empty result takes nothing from the operand, so any value will do.
            first = index.reshape(len(index), -1)[:, 0] if index.size else [0] * len(index)
            return Operand(fmt, column[first], passed="array" if self.passed == "0-d" else self.passed)
        view = self.view
        if self.broadcast:
            shape = (len(index), *self.shape_in(index.shape[1:]))
            index = index[tuple(map(slice, shape))] if index.size else np.zeros(shape, np.intp)
            for _ in range(self.lacking_axes):
                index, view = index[:, 0], view.without_axis(0)
        return Operand(fmt, column.take(index, axis=0), view, "again" if self.passed == "again" else "array")


PLAIN = Form()


@dataclass(frozen=True, eq=False)
class Case:
    """Calls whose every element is one of `inputs`. Any slice of `index` is a case too."""

    inputs: ElementInputs
    index: Index  # (calls, *shape)
    forms: tuple[Form, ...]
    gradients: tuple[str, ...] = ()
    # As in a call.
    dirty_heap: bool = False
    tracked: tuple[str, ...] = ()
    is_repeated: bool = False
    destination: Destination | None = None
    symbol: str = ""
    focus: int = 0  # in a single call that has failed, the element at which it did

    @staticmethod
    def plain(inputs: ElementInputs, index: Index, gradients: tuple[str, ...] = ()) -> "Case":
        return Case(inputs, index, (PLAIN,) * len(inputs.names), gradients)

    @property
    def shape(self) -> Shape:
        return self.index.shape[1:]

    @property
    def focused(self) -> int:
        """The number of the input at the focus."""
        return int(self.index.flat[self.focus])

    @cached_property
    def call(self) -> Call:
        operands = {
            name: form.operand(self.inputs.signature.format_of(name), self.inputs.columns[name], self.index)
            for name, form in zip(self.inputs.names, self.forms, strict=True)
        }
        return replace(
            Call.of(self.inputs.signature, operands, self.shape, gradients=self.gradients),
            dirty_heap=self.dirty_heap,
            tracked=self.tracked,
            is_repeated=self.is_repeated,
            destination=self.destination,
            symbol=self.symbol,
        )

    @cached_property
    def is_constant(self) -> bool:
        return bool((self.index == self.index.flat[0]).all())

    @property
    def is_free(self) -> bool:
        """Whether any element can change without any other."""
        return not any(form.is_single or form.broadcast or form.view.repeats_elements for form in self.forms)

    def pick(self, number: int, focus: int = 0) -> "Case":
        return replace(self, index=self.index[number : number + 1], focus=focus)

    def filled(self, numbers: Index | list[int], shape: Shape) -> "Case":
        """A call of the given shape for each input in `numbers`, with that input in every element."""
        index = np.broadcast_to(np.reshape(numbers, (-1, *[1] * len(shape))), (len(numbers), *shape))
        return replace(self, index=index, focus=0)

    def suits(self, inputs: ElementInputs) -> Mask:
        """Which of these inputs can be given in the case's forms."""
        suits, first = np.ones(len(inputs), bool), inputs.columns[inputs.names[0]]
        for (name, column), form in zip(inputs.columns.items(), self.forms, strict=True):
            if form.passed == "scalar":
                part = inputs.format_of(name).part
                if isinstance(part, FloatFormat):  # source text has only one NaN
                    suits &= (~part.is_nan(column) | (column == part.quiet_nan)).all(axis=1)
            elif form.passed == "again":
                suits &= (column == first).all(axis=1)
            elif form.passed == "absent":
                suits &= (column == values.left_out(inputs.signature, name)).all(axis=1)
        return suits
