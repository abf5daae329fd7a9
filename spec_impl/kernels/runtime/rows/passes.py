"""The passes of one task of a row kernel, traced for a team: a loop for each reduction, and one for the result."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from operator import itemgetter
from typing import Any, NamedTuple

import torch

from spec_impl.kernels.runtime.kernel import Stored
from spec_impl.kernels.runtime.rows.job import PARTIAL_BYTES, Job, RowProgram, Tile, quickly_split
from spec_impl.kernels.runtime.rows.kernel import Result, operands_of, row_outcome_of
from spec_impl.kernels.runtime.rows.team import Team
from spec_impl.kernels.trace.control import Variable, for_range, when
from spec_impl.kernels.trace.convert import cast_real, convert
from spec_impl.kernels.trace.floats import absolute, is_finite
from spec_impl.kernels.trace.memory import load, repeated, shuffle, store
from spec_impl.kernels.trace.primitives import larger, smaller, where
from spec_impl.kernels.trace.rows import Fold, Passes, Row, State, adding, identity_of
from spec_impl.kernels.trace.value import AnyElement, Complex, Element, Value

RESULT = 0  # the number of that tensor. The operands follow.


class _Place(NamedTuple):
    """Where a pass is in its rows."""

    run: Value
    position: Value
    members: Value  # how many members of the team have an element there. It may exceed the team's size.
    is_whole: bool  # whether every member is known to have one, and those to be one vector in each tensor's memory


class _Accumulator:
    """The state of a fold, as it grows."""

    def __init__(self, fold: Fold, initial: State) -> None:
        self._fold, self._parts = fold, list(map(Variable, initial))

    @property
    def state(self) -> State:
        return [part.value for part in self._parts]

    @state.setter
    def state(self, new: State) -> None:
        for part, value in zip(self._parts, new, strict=True):
            part.value = value

    def add(self, later: State) -> None:
        self.state = self._fold.tidy(self._fold.combine(self.state, later))


class TaskPasses(Passes):
    def __init__(self, program: RowProgram, team: Team, job: Job, tile: Tile, leave: Callable[[], None]) -> None:
        self._program, self._team, self._job, self._leave = program, team, job, leave
        self._is_along, self._is_split = program.is_along, job.tasks.segments > 1
        self._phase = self._saved_parts = 0  # how many reductions have been traced, and how many parts they have
        self._backwards = False
        kernel, outcome = program.kernel, row_outcome_of(program.kernel)
        self._gives_row = outcome.is_row
        # How each tensor is stored, and whether it is a row.
        self._tensors = [(Stored(outcome.dtype), outcome.is_row)]
        self._tensors += zip(kernel.operands, operands_of(kernel.function).values(), strict=True)
        self._uniform = (False, *program.uniform)

        self._tile_rows = 1 if self._is_along else team.size
        self._number, self._segment, self._rows, places = tile
        self._starts, self._strides, self._lasts = zip(*places, strict=True)

    def attempt(self, last_phase: int) -> Result:
        """Traces the kernel, and gives its result."""
        self._backwards = False
        if not self._gives_row:
            with when((self._job.phase == last_phase) & (self._segment > 0)):
                self._leave()  # the first segment writes the result
        kinds = enumerate(is_row for _, is_row in self._tensors)
        operands = [
            self._row(tensor) if is_row else self._first(tensor) for tensor, is_row in kinds if tensor != RESULT
        ]
        return self._program.kernel.apply(operands, self.for_each_row(self._job.number))

    def store(self, result: Result, watch: Callable[[_Place], None] = lambda place: None) -> None:
        if not isinstance(result, Row):
            for position, element in enumerate(result):
                address = self._starts[RESULT] + position * element.dtype.itemsize
                self._store_per_row(element, address, self._strides[RESULT].row)
            return

        def visit(place: _Place) -> None:
            address, stride = self._locate(RESULT, place)
            if place.is_whole:
                store(result.at(place), address)
            else:
                self._team.store(result.at(place), address, stride, place.members)
            watch(place)

        with self._pieces() as piece:
            self._walk(visit, *piece)

    def stored(self) -> Result:
        """What store() has written."""
        outcome, stride = row_outcome_of(self._program.kernel), self._strides[RESULT].row
        if outcome.is_row:
            return self._row(RESULT)
        starts = (self._starts[RESULT] + position * outcome.dtype.itemsize for position in range(outcome.per_row))
        return [self._load_per_row(start, stride, outcome.dtype) for start in starts]

    def store_and_search(self, result: Result) -> Value:
        """store(), which also gives for each row whether some result of this segment is not finite."""
        if not isinstance(result, Row):
            self.store(result)
            found = ~is_finite(_furthest(*map(_size, result)))
            return found if self._is_along else self._team.padded(found, self._rows, False)
        furthest = Variable(self._team.member.constant(0, result.dtype.to_real()))

        def watch(place: _Place) -> None:
            size = _size(result.at(place))
            if not place.is_whole:
                size = self._team.padded(size, place.members, 0)
            furthest.value = _furthest(furthest.value, size)

        self.store(result, watch)
        found = ~is_finite(furthest.value)
        return self._team.any(found) if self._is_along else found

    def in_any_segment(self, condition: Value) -> Value:
        """Whether it holds in any segment that has stored a result. This takes a phase, as a reduction does."""
        count = _Accumulator(adding(1), [convert(condition, torch.int64)])
        with when(self._is_split & (self._job.phase == self._phase)):
            self._save_and_leave(count.state)
        segments = self._job.tasks.segments
        self._add_segments(count, where(self._is_split, segments if self._gives_row else segments.constant(1), 0))
        return count.state[0] > 0

    def length(self) -> Value:
        return self.for_each_row(convert(self._job.sizes.element * self._job.sizes.run, torch.float64))

    def first(self) -> Value:
        dtype = self._program.kernel.dtype
        element = Variable(self.for_each_row(self._number).constant(0, dtype))
        with when(self._job.sizes.element * self._job.sizes.run > 0):
            element.value = cast_real(self._first(RESULT + 1), dtype)
        return element.value

    def positions(self) -> Row:
        def compute(place: _Place) -> Value:
            first = self.spread(self.for_each_row(place.position))
            return first + convert(self._team.member, torch.int64) if self._is_along else first

        return Row(self, torch.int64, compute)

    def is_at(self, position: Value) -> Row:
        def compute(place: _Place) -> Value:
            ahead = position - self.for_each_row(place.position)
            if not self._is_along:
                return ahead == 0
            # In 32 bits, the members take half as many registers.
            return self._team.member == self.spread(convert(smaller(larger(ahead, -1), self._team.size), torch.int32))

        return Row(self, torch.bool, compute)

    def spread(self, value: AnyElement) -> AnyElement:
        return repeated(value, self._team.member.lanes or 1) if self._is_along else value

    def reduce(self, fold: Fold, rows: Sequence[Row]) -> State:
        result = _Accumulator(fold, identity_of(fold, rows, self.for_each_row(self._number)))
        identity = identity_of(fold, rows, self._team.member)
        with when(~self._is_split | (self._job.phase == self._phase)):
            segment = _Accumulator(fold, identity)
            with self._pieces() as bounds:
                piece = _Accumulator(fold, identity)
                self._walk(lambda place: piece.add(self._terms(fold, rows, place)), *bounds)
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
        identity = identity_of(fold, rows, self._team.member)
        self._backwards, carry = backwards, _Accumulator(fold, identity)

        def advance(place: _Place) -> State:
            """What comes before each member's element. The carry moves on, past them all."""
            before, terms = carry.state, self._terms(fold, rows, place)
            if self._is_along:
                within, terms = self._scan_members(fold, terms, identity[: len(rows)])
                before = fold.combine(before, within)
            carry.add(terms)
            return before

        with when(self._is_split & (self._job.phase == self._phase)):
            with self._pieces() as piece:
                self._walk(advance, *piece)
            self._save_and_leave(self._gathered(carry.state))
        earlier = _Accumulator(fold, identity_of(fold, rows, self.for_each_row(self._number)))
        self._add_segments(earlier, self._segment)
        carry.state = [self.spread(part) for part in earlier.state]
        states = Row(self, rows[0].dtype, advance)
        return [states.map(itemgetter(part), dtype=value.dtype) for part, value in enumerate(earlier.state)]

    def _scan_members(self, fold: Fold, terms: State, identity: State) -> tuple[State, State]:
        """The fold of the terms before each member's, and of them all. Groups of members merge in pairs."""
        before, group = identity, terms
        for distance in self._distances():
            other = [self._team.exchange(part, distance) for part in group]
            is_later = self._team.member & distance == (0 if self._backwards else distance)
            choose = partial(where, is_later)
            before = list(map(choose, fold.combine(other, before), before))
            if not fold.is_commutative:
                group, other = list(map(choose, other, group)), list(map(choose, group, other))
            group = fold.combine(group, other)
        return before, group

    def _distances(self) -> list[int]:
        """The exchanges that bring together the members that share a row."""
        return [1 << bit for bit in range(self._team.size.bit_length() - 1)] if self._is_along else []

    def _terms(self, fold: Fold, rows: Sequence[Row], place: _Place) -> State:
        terms = [row.at(place) for row in rows]
        if place.is_whole or not self._is_along:  # a spare member's result is never stored
            return terms
        return [self._team.padded(x, place.members, filler) for x, filler in zip(terms, fold.identity, strict=False)]

    @contextmanager
    def _pieces(self) -> Iterator[tuple[Value, Value, Value]]:
        """Trace a loop over this segment's pieces, each as its run and the start and stop of its positions."""
        tasks, sizes = self._job.tasks, self._job.sizes
        pieces, first = tasks.pieces_in_run * sizes.run, self._segment * tasks.pieces_in_segment
        with for_range(first, smaller(first + tasks.pieces_in_segment, pieces)) as number:
            run, piece = quickly_split(pieces - 1 - number if self._backwards else number, tasks.pieces_in_run)
            yield run, piece * tasks.piece, smaller((piece + 1) * tasks.piece, sizes.element)

    def _walk(self, visit: Callable[[_Place], object], run: Value, start: Value, stop: Value) -> None:
        """Trace a loop over a piece. Whole vectors get one of their own, which has no branch for other layouts."""
        step = self._team.size if self._is_along else 1
        stretches = [(start, stop, False)]
        if self._team.is_vector:
            middle = where(self._has_whole_vectors(), stop & -step, start)
            stretches = [(start, middle, True), (middle, stop, False)]
        for first, end, is_whole in reversed(stretches) if self._backwards else stretches:
            last = (end - 1) & -step
            with for_range(first, end, step) as ahead:
                position = first + last - ahead if self._backwards else ahead
                visit(_Place(run, position, stop - position if self._is_along else self._rows, is_whole))

    def _has_whole_vectors(self) -> Value:
        holds = self._rows == self._tile_rows
        for (stored, is_row), is_uniform, strides in zip(self._tensors, self._uniform, self._strides, strict=True):
            if is_row and not is_uniform:
                holds &= (strides.element if self._is_along else strides.row) == stored.dtype.itemsize
        return holds

    def _locate(self, tensor: int, place: _Place) -> tuple[Value, Value]:
        """The address of the first member's element, and the stride to the next member's."""
        strides = self._strides[tensor]
        address = self._starts[tensor] + place.run * strides.run + place.position * strides.element
        return address, strides.element if self._is_along else strides.row

    def _first(self, tensor: int) -> Any:
        """The first element of each row."""
        stored = self._tensors[tensor][0]
        return stored.resolved(self._load_per_row(self._starts[tensor], self._strides[tensor].row, stored.dtype))

    def _row(self, tensor: int) -> Row:
        stored, team, last = self._tensors[tensor][0], self._team, self._lasts[tensor]

        def elements(place: _Place) -> Element:
            address, stride = self._locate(tensor, place)
            if self._uniform[tensor]:
                return stored.resolved(repeated(team.load_one(address, stored.dtype), team.member.lanes or 1))
            if place.is_whole:
                return stored.resolved(load(address, stored.dtype, team.size))
            return stored.resolved(team.load(address, stride, place.members, stored.dtype, last))

        return Row(self, stored.dtype, elements)

    def for_each_row(self, scalar: Value) -> Value:
        """A number as a value of each row. That has one lane if the team shares a row."""
        return repeated(scalar.in_one_lane(), 1 if self._is_along else self._team.member.lanes or 1)

    def _gathered(self, state: State) -> State:
        """A state on which the members of a row agree, as a value of each row."""
        return [shuffle(part, part, [0]) for part in state] if self._is_along else state

    def _load_per_row(self, address: Value, stride: Value, dtype: torch.dtype) -> Any:
        if self._is_along:
            return self._team.load_one(address, dtype)
        return self._team.load(address, stride, self._rows, dtype, last=address + (self._rows - 1) * stride)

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


def _size(x: Element) -> Value:
    return _furthest(*map(absolute, x)) if isinstance(x, Complex) else absolute(x)


def _furthest(*sizes: Value) -> Value:
    """The greatest, where a NaN is above infinity."""
    return reduce(larger, (size.bits for size in sizes)).view(sizes[0].dtype)
