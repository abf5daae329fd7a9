"""Ways of laying inputs out in arrays. Vector bodies, scalar tails, strided loops and threads are different code."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import ClassVar, Literal, Protocol

import numpy as np
from numpy.random import Generator

from spec_impl.calls import Call, Layout, Operand, Shape
from spec_impl.formats import BOOL, Index, Mask
from spec_impl.generate.pool import Pool
from spec_impl.oracle import ElementInputs

# An operand's form is its layout, or a way of being broadcast: as a column, as a row, or as a 0-d array.
Form = Layout | Literal["column", "row", "0-d"]

_THREADED_LENGTH = 2**16 + 2**12 + 5  # past the size at which frameworks split work, and no multiple of a vector
_ALONE = 96


class Habits(Protocol):
    """What a target is like, as far as that decides which layouts are worth sending."""

    @property
    def is_compiled(self) -> bool: ...

    @property
    def compiles_each_shape(self) -> bool: ...

    has_views: ClassVar[bool]
    is_scalar: ClassVar[bool]


@dataclass(frozen=True, eq=False)
class Case:
    """Calls whose every element is one of `inputs`. Any slice of `index` is a case too."""

    inputs: ElementInputs
    index: Index  # (calls, *shape)
    forms: tuple[Form, ...]
    gradients: tuple[str, ...] = ()
    dirty_heap: bool = False

    @property
    def call(self) -> Call:
        signature = self.inputs.signature
        operands = {name: self._operand(name, form) for name, form in zip(self.inputs.columns, self.forms, strict=True)}
        call = Call.of(signature, operands, self.index.shape[1:], gradients=self.gradients)
        return replace(call, dirty_heap=self.dirty_heap)

    def contiguous(self) -> "Case":
        return replace(self, forms=uniform_forms(self.inputs, "contiguous"))

    @property
    def is_constant(self) -> bool:
        return bool((self.index == self.index.flat[0]).all())

    def pick(self, number: int) -> "Case":
        return replace(self, index=self.index[number : number + 1])

    def _operand(self, name: str, form: Form) -> Operand:
        fmt, column = self.inputs.signature.format_of(name), self.inputs.columns[name]
        match form:
            case "column":
                return Operand(fmt, column[self.index[:, :, :1]])
            case "row":
                return Operand(fmt, column[self.index[:, 0]])
            case "0-d" | "scalar":
                first = self.index.reshape(len(self.index), -1)[:, 0]
                return Operand(fmt, column[first], "scalar" if form == "scalar" else "contiguous")
        return Operand(fmt, column.take(self.index, axis=0), form)


def uniform_forms(inputs: ElementInputs, layout: Layout) -> tuple[Form, ...]:
    return (layout,) * len(inputs.columns)


# Makes a case from the inputs that are still allowed, or nothing if too few are.
Arrangement = Callable[[Mask], Case | None]


def arrangements(
    pool: Pool, classes: list[Mask], gradients: tuple[str, ...], habits: Habits, rng: Generator
) -> Iterator[Arrangement]:
    """From the simplest to the largest. `classes` are the sets of inputs that should each be tried alone.

    A compiler takes seconds for each shape, so it gets only the layouts that it treats differently.
    """
    inputs, names = pool.inputs, list(pool.inputs.columns)
    order, is_compiled = rng.permutation(len(inputs)), habits.is_compiled
    alone = np.concatenate(
        [*(np.flatnonzero(mask)[:2] for mask in classes), *(order[mask[order]][:8] for mask in classes)]
    )
    alone = np.concatenate([alone, rng.choice(pool.grids[0].ravel(), _ALONE)])

    def lay_out(
        chosen: Index, shape: Shape, layout: Layout = "contiguous", only: str = "", wanted: tuple[str, ...] = gradients
    ) -> Arrangement:
        forms = tuple(layout if only in ("", name) else "contiguous" for name in names)
        return partial(_resized, Case(inputs, chosen, forms, wanted), shape)

    yield lay_out(alone, (-1, 1))
    if not (habits.is_scalar or habits.compiles_each_shape):
        yield from (lay_out(order, shape) for shape in ((32, 7), (1, 3, 5, 2, 7), (1, 256), (1, 3, 0, 2)))
    for wanted in dict.fromkeys([*((name,) for name in gradients), gradients]):
        yield lay_out(order, (1, -1), wanted=wanted)
    if not gradients and len(names) > 1 and not habits.is_scalar:
        yield from _broadcasts(pool, habits, rng)
    if is_compiled or habits.is_scalar:
        return
    if habits.has_views:
        yield lay_out(order[: 2**12], (1, -1), "strided")
        yield lay_out(order[: 2**12], (1, -1), "offset")
        yield lay_out(order, (1, 67, 61), "transposed")
        # A fast path may look at one operand's strides and assume the others'.
        for name in names if len(names) > 1 else ():
            yield lay_out(order[: 2**8], (1, -1), "strided", only=name)
            yield lay_out(order, (1, 17, 15), "transposed", only=name)
    if not (habits.compiles_each_shape and gradients):
        yield lay_out(alone[::4], (-1,))
        yield lay_out(order, (1, 0))
        yield lay_out(order[::-1], (1, _THREADED_LENGTH))
        # A predicate is mostly one value, which hides an element that was skipped. So rare classes fill an array.
        if inputs.signature.result is BOOL:
            rare = [mask for mask in classes if mask.mean() < 0.5]
            yield from (lay_out(order[mask[order]], (1, _THREADED_LENGTH)) for mask in rare[:2])


def _resized(case: Case, shape: Shape, allowed: Mask) -> Case | None:
    """The case's allowed inputs, repeated to fill `shape`. A size of −1 stands for their number."""
    if not len(kept := case.index[allowed[case.index]]):
        return None
    index = _repeated(kept, tuple(len(kept) if size < 0 else size for size in shape))
    return replace(case, index=index, dirty_heap=len(index) == 1 and not case.gradients)


def _repeated(index: Index, shape: Shape) -> Index:
    """As np.resize, which is slow when the repeats are many."""
    return np.tile(index, -(-prod(shape) // len(index)))[: prod(shape)].reshape(shape)


def _broadcasts(pool: Pool, habits: Habits, rng: Generator) -> Iterator[Arrangement]:
    inputs, is_compiled = pool.inputs, habits.is_compiled
    constants: list[Form] = ["scalar"] if habits.compiles_each_shape else ["0-d", "scalar"]
    sets = [
        (np.moveaxis(grid, varying, -1).reshape(-1, grid.shape[varying]), varying)
        for grid in (pool.grids[-1:] if is_compiled else pool.grids)
        for varying in range(grid.ndim)
    ]
    for lines, varying in [*sets, (pool.lines, 0)]:
        # Of three operands, the first must be an array. So must one whose dtype no other operand could give a scalar.
        needs_array = varying and (len(inputs.names) > 2 or inputs.signature.own_formats)
        for form in constants[:-1] if needs_array else constants:
            yield partial(_beside_constants, inputs, lines, varying, form, 2 if is_compiled else 64, rng)
    if len(inputs.columns) == 2 and not is_compiled:
        for grid in pool.grids[-1:] if habits.compiles_each_shape else pool.grids:
            yield partial(_outer, inputs, grid)


def _beside_constants(
    inputs: ElementInputs, lines: Index, varying: int, form: Form, calls: int, rng: Generator, allowed: Mask
) -> Case | None:
    """One operand is an array, and the others are single values, which kernels often treat apart."""
    usable = allowed[lines]
    for position, name in enumerate(inputs.names):
        if position != varying and form == "scalar":
            usable &= ~inputs.has_nan(name)[lines]
    # Long enough for a vector body and a tail.
    index = np.array([_repeated(line[keep], (71,)) for line, keep in zip(lines, usable, strict=True) if keep.any()])
    if not len(index):
        return None
    forms = tuple("contiguous" if position == varying else form for position in range(len(inputs.columns)))
    return Case(inputs, index[np.sort(rng.permutation(len(index))[:calls])], forms)


def _outer(inputs: ElementInputs, grid: Index, allowed: Mask) -> Case | None:
    index = grid[:, allowed[grid].all(axis=0)]
    return Case(inputs, index[None], ("column", "row")) if index.size else None
