"""What the tables accept for arrays that repeat a few rows. The reference is slow, so it sees each row only once."""

from collections.abc import Mapping, Sequence

import numpy as np

from spec_impl.calls import Call, Operand
from spec_impl.formats import FLOAT32, Accepted, FloatFormat, Format, Index, Mask, Ranks
from spec_impl.oracle.estimates import within_distance
from spec_impl.oracle.exact_values import floats_of
from spec_impl.oracle.inputs import Operands
from spec_impl.oracle.row_calls import CallRows, RowAxes, row_call
from spec_impl.spec.model import RESULT
from spec_impl.spec.signature import Signature

_FEW_ROWS = 256  # up to which a dictionary finds the distinct rows faster than sorting does


class KnownRows:
    """For one output, in calls that ask for no other dtype than the signature's."""

    def __init__(self, signature: Signature, output: str) -> None:
        self.signature, self.output = signature, output
        self._is_required: dict[bytes, bool] = {}
        self._accepted: dict[tuple[bytes, bool], Accepted] = {}

    def distinct(self, call: Call) -> tuple[Operands, Index]:
        """The distinct rows of a call, and which of them each of its rows is."""
        axes = RowAxes(self.signature, call)
        block = {name: axes.as_rows(name, item.ranks) for name, item in call.operands.items()}
        firsts, kinds = _distinct_lines(_lines(block))
        return {name: ranks[firsts] for name, ranks in block.items()}, kinds

    def is_required(self, block: Operands) -> Mask:
        """For each row, whether the tables require a value for all of its output."""
        keys = self._learn(block, flushes=False)
        return np.array([self._is_required[key] for key in keys], bool)

    def accepted(self, call: Call, flushes: bool) -> Mapping[str, Accepted]:
        block, kinds = self.distinct(call)
        fmt, shape = call.outputs[self.output]
        if not len(kinds):
            return {self.output: Accepted.anything(fmt, 0)}
        rows = [self._accepted[key, flushes] for key in self._learn(block, flushes)]
        if self.output in self.signature.operator.per_column:
            return {self.output: _summed(fmt, rows, kinds.reshape(len(call), -1))}
        alternatives, axes = range(max(row.low.shape[1] for row in rows)), RowAxes(self.signature, call)

        def spread(ends: list[Ranks]) -> Ranks:
            table = np.stack([each.take(alternatives, axis=1, mode="clip") for each in ends])
            return axes.from_rows(self.output, table.take(kinds, axis=0), shape)

        return {self.output: Accepted(fmt, spread([row.low for row in rows]), spread([row.high for row in rows]))}

    def _learn(self, block: Operands, flushes: bool) -> list[bytes]:
        """Asks the reference about the rows that are new, and returns a key for every row."""
        keys = [line.tobytes() for line in _lines(block)]
        if new := [number for number, key in enumerate(keys) if (key, flushes) not in self._accepted]:
            rows = CallRows(self.signature, self._alone(block, new), self.output)
            accepted, width = _without_copies(rows.accepted(flushes)), len(rows.numbers) // len(new)
            for position, number in enumerate(new):
                span = slice(position * width, (position + 1) * width)
                self._accepted[keys[number], flushes] = accepted.take(span)
                self._is_required[keys[number]] = bool(rows.judge.needs_value[rows.numbers[span]].all())
        return keys

    def _alone(self, block: Operands, chosen: list[int]) -> Call:
        """A call for each of the chosen rows."""
        signature = self.signature
        operands = {name: Operand(signature.format_of(name), ranks[chosen]) for name, ranks in block.items()}
        dout, call = operands.pop("dout", None), row_call(signature, operands, {})
        if dout is None or self.output == RESULT:
            return call
        ranks = dout.ranks.reshape(len(chosen), *call.shape, dout.fmt.parts)
        return call.with_gradients(Operand(dout.fmt, ranks), [self.output])


def _summed(fmt: Format, rows: Sequence[Accepted], kinds: Index) -> Accepted:
    """For each call, what the sum of its rows' gradients accepts. A term may be anything that its row accepts."""
    assert isinstance(fmt, FloatFormat)
    low = np.stack([floats_of(fmt, row.low.min(axis=1)[:, 0]) for row in rows])
    high = np.stack([floats_of(fmt, row.high.max(axis=1)[:, 0]) for row in rows])
    counts = np.stack([np.bincount(own, minlength=len(rows)) for own in kinds])
    # The sum is taken in float32 or wider. The other terms are for this estimate's own rounding.
    growth = (kinds.shape[1] + 2 * len(rows)) * 2.0 ** -max(fmt.precision, FLOAT32.precision)
    reach = (high - low) / 2 + growth * np.maximum(np.abs(low), np.abs(high))
    return within_distance(fmt, (counts @ (high + low)).ravel() / 2, (counts @ reach).ravel())


def _lines(block: Operands) -> Ranks:
    """A line for each row, with all the values of its operands."""
    flat = [ranks.reshape(len(ranks), ranks.shape[1] * ranks.shape[2]) for ranks in block.values()]
    return flat[0] if len(flat) == 1 else np.concatenate(flat, axis=1)


def _distinct_lines(lines: Ranks) -> tuple[Index, Index]:
    """The number of one line of each kind, and the kind of every line."""
    if len(lines) > _FEW_ROWS:
        # Sorting whole lines is slow, so they are sorted by a hash. The high half of a rank is folded into the low
        # half first, since a float64 that is a small integer has only zeros there.
        weights = np.random.default_rng(0).integers(2**62, size=lines.shape[1])
        hashes = (lines ^ (lines >> 40)) @ weights
        distinct = np.unique(hashes)
        kinds, firsts = np.searchsorted(distinct, hashes), np.empty(len(distinct), np.intp)
        firsts[kinds] = np.arange(len(lines))
        if np.array_equal(lines[firsts].take(kinds, axis=0), lines):
            return firsts, kinds
    seen: dict[bytes, tuple[int, int]] = {}  # the kind, and the first line of it
    numbers = [seen.setdefault(line.tobytes(), (len(seen), number))[0] for number, line in enumerate(lines)]
    return np.array([first for _, first in seen.values()], np.intp), np.array(numbers, np.intp)


def _without_copies(accepted: Accepted) -> Accepted:
    """Alternatives are padded with copies, which would multiply the memory that a million elements take."""
    ends = np.stack([accepted.low, accepted.high]).transpose(2, 0, 1, 3)
    kept = list({alternative.tobytes(): number for number, alternative in enumerate(ends)}.values())
    return Accepted(accepted.fmt, accepted.low[:, kept], accepted.high[:, kept])
