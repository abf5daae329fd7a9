"""One task of a row kernel, traced for a team: a loop for each reduction, and one that writes the result."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from operator import itemgetter
from typing import NamedTuple

import torch

from spec_impl.kernels.runtime.rows.job import PARTIAL_BYTES, Job, RowProgram
from spec_impl.kernels.runtime.rows.kernel import operands_of, row_outcome_of
from spec_impl.kernels.runtime.rows.team import Team
from spec_impl.kernels.trace.control import Variable, for_range, leaving_block, split_index, when
from spec_impl.kernels.trace.convert import convert
from spec_impl.kernels.trace.memory import repeated, shuffle
from spec_impl.kernels.trace.primitives import smaller, where
from spec_impl.kernels.trace.rows import Fold, Passes, Row, State
from spec_impl.kernels.trace.value import AnyElement, Element, Value

_RESULT = 0  # the number of that tensor. The operands follow.


class _Place(NamedTuple):
    """Where a pass is in its rows."""

    run: Value
    position: Value
    members: Value  # how many have an element there, or more if they all have


class _Accumulator:
    """The state of a fold, with the lanes of a model value."""

    def __init__(self, fold: Fold, rows: Sequence[Row], model: Value) -> None:
        self._fold, self._parts = fold, [Variable(part) for part in _identity(fold, rows, model)]

    @property
    def state(self) -> State:
        return [part.value for part in self._parts]

    @state.setter
    def state(self, new: State) -> None:
        for part, value in zip(self._parts, new, strict=True):
            part.value = value

    def add(self, later: State) -> None:
        self.state = self._fold.combine(self.state, later)


def trace_task(program: RowProgram, team: Team, job: Job, number: Value) -> None:
    with leaving_block(number.trace) as leave:
        _Task(program, team, job, number, leave).run()


class _Task(Passes):
    def __init__(self, program: RowProgram, team: Team, job: Job, number: Value, leave: Callable[[], None]) -> None:
        self._program, self._team, self._job, self._number, self._leave = program, team, job, number, leave
        self._is_along, self._is_split = program.is_along, job.tasks.segments > 1
        self._phase = self._saved_parts = 0  # how many reductions have been traced, and how many parts they have
        self._backwards = False

        rest, tile = split_index(number, job.tasks.tiles)
        rest, self._segment = split_index(rest, job.tasks.segments)
        outer, middle = split_index(rest, job.sizes.middle)
        self._tile_rows = 1 if self._is_along else team.size
        first_row = tile * self._tile_rows
        self._rows = smaller(job.sizes.row - first_row, self._tile_rows)
        self._starts = [
            address + outer * strides.outer + middle * strides.middle + first_row * strides.row
            for address, strides in zip(job.addresses, job.strides, strict=True)
        ]

    def run(self) -> None:
        kernel, job = self._program.kernel, self._job
        outcome = row_outcome_of(kernel)
        if not outcome.is_row:
            with when((job.phase == len(outcome.states)) & (self._segment > 0)):
                self._leave()  # the first segment writes the result
        operands = [self._operand(*each) for each in enumerate(operands_of(kernel.function).values(), 1)]
        result = kernel.apply(operands, self._for_each_row(job.number))
        if isinstance(result, Row):
            with self._pieces() as piece, self._places(*piece) as place:
                self._team.store(result.at(place), *self._locate(_RESULT, place), place.members)
        else:
            self._store_per_row(result, self._starts[_RESULT], job.strides[_RESULT].row)

    def length(self) -> Value:
        return self._for_each_row(convert(self._job.sizes.element * self._job.sizes.run, torch.float64))

    def positions(self) -> Row:
        def compute(place: _Place) -> Value:
            first = self.spread(self._for_each_row(place.position))
            return first + convert(self._team.member, torch.int64) if self._is_along else first

        return Row(self, torch.int64, compute)

    def spread(self, value: AnyElement) -> AnyElement:
        return repeated(value, self._team.member.lanes or 1) if self._is_along else value

    def reduce(self, fold: Fold, rows: Sequence[Row]) -> State:
        result = _Accumulator(fold, rows, self._for_each_row(self._number))
        with when(~self._is_split | (self._job.phase == self._phase)):
            segment = _Accumulator(fold, rows, self._team.member)
            with self._pieces() as bounds:
                piece = _Accumulator(fold, rows, self._team.member)
                with self._places(*bounds) as place:
                    piece.add(self._terms(fold, rows, place))
                segment.add(piece.state)
            state = segment.state
            for distance in reversed(self._distances()):
                state = fold.combine(state, [self._team.exchange(part, distance) for part in state])
            result.state = self._gathered(state)
            with when(self._is_split):
                self._save_and_leave(result.state)
        self._add_segments(result, where(self._is_split, self._job.tasks.segments, 0))
        return result.state

    def scan(self, fold: Fold, rows: Sequence[Row], backwards: bool) -> Sequence[Row]:
        self._backwards, carry = backwards, _Accumulator(fold, rows, self._team.member)

        def advance(place: _Place) -> State:
            """What comes before each member's element. The carry moves on, past them all."""
            before, terms = carry.state, self._terms(fold, rows, place)
            if self._is_along:
                within, terms = self._scan_members(fold, terms, _identity(fold, rows, self._team.member))
                before = fold.combine(before, within)
            carry.add(terms)
            return before

        with when(self._is_split & (self._job.phase == self._phase)):
            with self._pieces() as piece, self._places(*piece) as place:
                advance(place)
            self._save_and_leave(self._gathered(carry.state))
        earlier = _Accumulator(fold, rows, self._for_each_row(self._number))
        self._add_segments(earlier, self._segment)
        carry.state = [self.spread(part) for part in earlier.state]
        states = Row(self, rows[0].dtype, advance)
        return [states.map(itemgetter(part), dtype=row.dtype) for part, row in enumerate(rows)]

    def _scan_members(self, fold: Fold, terms: State, identity: State) -> tuple[State, State]:
        """The fold of the terms before each member's, and of them all. Groups of members merge in pairs."""
        before, group = identity, terms
        for distance in self._distances():
            other = [self._team.exchange(part, distance) for part in group]
            is_later = self._team.member & distance == (0 if self._backwards else distance)
            choose = partial(where, is_later)
            before = list(map(choose, fold.combine(other, before), before))
            group = fold.combine(list(map(choose, other, group)), list(map(choose, group, other)))
        return before, group

    def _distances(self) -> list[int]:
        """The exchanges that bring together the members that share a row."""
        return [1 << bit for bit in range(self._team.size.bit_length() - 1)] if self._is_along else []

    def _terms(self, fold: Fold, rows: Sequence[Row], place: _Place) -> State:
        terms = [row.at(place) for row in rows]
        if not self._is_along:  # a spare member's result is never stored
            return terms
        return [self._team.padded(x, place.members, filler) for x, filler in zip(terms, fold.identity, strict=True)]

    @contextmanager
    def _pieces(self) -> Iterator[tuple[Value, Value, Value]]:
        """Trace a loop over this segment's pieces, each as its run and the start and stop of its positions."""
        tasks, sizes = self._job.tasks, self._job.sizes
        pieces, first = tasks.pieces_in_run * sizes.run, self._segment * tasks.pieces_in_segment
        with for_range(first, smaller(first + tasks.pieces_in_segment, pieces)) as number:
            run, piece = split_index(pieces - 1 - number if self._backwards else number, tasks.pieces_in_run)
            yield run, piece * tasks.piece, smaller((piece + 1) * tasks.piece, sizes.element)

    @contextmanager
    def _places(self, run: Value, start: Value, stop: Value) -> Iterator[_Place]:
        step = self._team.size if self._is_along else 1
        last = (stop - 1) & -step
        with for_range(start, stop, step) as ahead:
            position = start + last - ahead if self._backwards else ahead
            yield _Place(run, position, stop - position if self._is_along else self._rows)

    def _locate(self, tensor: int, place: _Place) -> tuple[Value, Value]:
        """The address of the first member's element, and the stride to the next member's."""
        strides = self._job.strides[tensor]
        address = self._starts[tensor] + place.run * strides.run + place.position * strides.element
        return address, strides.element if self._is_along else strides.row

    def _operand(self, tensor: int, is_row: bool) -> Row | Value:
        stored, team = self._program.kernel.operands[tensor - 1], self._team
        strides = self._job.strides[tensor]
        spans = ((size - 1) * stride for size, stride in zip(self._job.sizes, strides, strict=True))
        last = sum(spans, self._job.addresses[tensor])
        if not is_row:
            return stored.resolved(self._load_per_row(self._starts[tensor], strides.row, stored.dtype))

        def load(place: _Place) -> Element:
            address, stride = self._locate(tensor, place)
            if self._program.uniform[tensor - 1]:
                return stored.resolved(repeated(team.load_one(address, stored.dtype), team.member.lanes or 1))
            return stored.resolved(team.load(address, stride, place.members, stored.dtype, last))

        return Row(self, stored.dtype, load)

    def _for_each_row(self, scalar: Value) -> Value:
        """A number as a value of each row. That has one lane if the team shares a row."""
        return repeated(scalar.in_one_lane(), 1 if self._is_along else self._team.member.lanes or 1)

    def _gathered(self, state: State) -> State:
        """A state on which the members of a row agree, as a value of each row."""
        return [shuffle(part, part, [0]) for part in state] if self._is_along else state

    def _load_per_row(self, address: Value, stride: Value, dtype: torch.dtype) -> Value:
        if self._is_along:
            value = self._team.load_one(address, dtype)
        else:
            value = self._team.load(address, stride, self._rows, dtype, last=address + (self._rows - 1) * stride)
        assert isinstance(value, Value)
        return value

    def _store_per_row(self, element: Element, address: Value, stride: Value) -> None:
        self._team.store(self.spread(element), address, stride, self._rows)

    def _partial(self, part: int, segment: Value, dtype: torch.dtype) -> tuple[Value, Value]:
        """Where a segment of this tile keeps a part of this reduction's state, and the stride from row to row."""
        tasks = self._job.tasks
        task = self._number + (segment - self._segment) * tasks.tiles
        slot = tasks.total * (self._saved_parts + part) + task
        return self._job.partials + slot * (self._tile_rows * PARTIAL_BYTES), slot.constant(dtype.itemsize)

    def _save_and_leave(self, state: State) -> None:
        for part, value in enumerate(state):
            self._store_per_row(value, *self._partial(part, self._segment, value.dtype))
        self._leave()

    def _add_segments(self, accumulator: _Accumulator, count: Value) -> None:
        """Add the saved states of the first segments, in order. That ends the current reduction."""
        dtypes = [part.dtype for part in accumulator.state]
        with for_range(0, count) as segment:
            places = [self._partial(part, segment, dtype) for part, dtype in enumerate(dtypes)]
            accumulator.add([self._load_per_row(*place, dtype) for place, dtype in zip(places, dtypes, strict=True)])
        self._phase += 1
        self._saved_parts += len(dtypes)


def _identity(fold: Fold, rows: Sequence[Row], model: Value) -> State:
    return [model.constant(number, row.dtype) for number, row in zip(fold.identity, rows, strict=True)]
