"""One share of a sweep, which is the work that a job takes at a time."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from spec_impl.check import Checker, blame_layout
from spec_impl.errors import keeping
from spec_impl.formats import FloatFormat, Index, IntFormat
from spec_impl.generate import is_approximated
from spec_impl.oracle import Variants, floats_of
from spec_impl.results import Accuracy, Result, Sweep, accuracy, tries
from spec_impl.spec.model import Clause
from spec_impl.spec.signature import Signature
from spec_impl.sweep.blocks import Array, Block
from spec_impl.sweep.judging import Sample, blame, case_of, enter_wrong, judge, measure_only
from spec_impl.sweep.regions import Region, regions
from spec_impl.sweep.screens import Estimated, make_screen
from spec_impl.sweep.settling import Settler
from spec_impl.sweep.worst import Tally
from spec_impl.targets.replies import Trouble
from spec_impl.targets.stream import Answer, Stream
from spec_impl.targets.target import Target

_RISKY_BLOCK = 2**10  # inputs that get a call each, once a block of them has raised
_AT_ONCE = 2**15  # results that are judged by their estimates
_SHOWN = 8  # of a block's results that the estimates find to break a clause. The reference must agree.
_MOST_TROUBLES = 2  # finding each may take twenty restarts


@dataclass(frozen=True)
class Limits:
    decided: int = 2**18  # disagreements that the reference judges, in one sweep
    audited: int = 2**16  # agreements that it judges
    unscreened: int = 2**16  # inputs of a sweep that needs no screen
    alone: int = 2**16  # inputs of a share that get a call each
    block: int = 2**20  # inputs in one call
    blocks_in_share: int = 128


@dataclass(frozen=True)
class Share:
    """Every `count`th block. So each share meets all of the input space, and they take about as long."""

    signature: Signature
    clauses: list[Clause]
    verdicts: dict[str, str]  # of the ordinary check, by clause
    variants: Variants
    inputs: int  # of the whole sweep
    number: int
    count: int
    limits: Limits
    seed: int
    is_rounded: bool = False  # whether the ordinary check measured an error


@dataclass(frozen=True)
class Swept:
    counts: Sweep
    results: list[Result]
    accuracy: list[Accuracy]


def sweep_share(folder: Path, target: Target, share: Share) -> Swept:
    path = folder / f"{share.signature} {share.number}"
    try:
        sweeper = _Sweeper(target, share, path)
        with keeping(sweeper.broken_so_far):
            return sweeper.run()
    finally:
        path.unlink(missing_ok=True)


class _Sweeper:
    def __init__(self, target: Target, share: Share, path: Path) -> None:
        self.share, self.limits = share, share.limits
        self.checker = Checker(target, share.signature, share.clauses, share.seed)
        self.signature = self.checker.signature
        for result in self.checker.results.values():  # a fault that has its counterexample needs no other
            result.worsen(share.verdicts.get(result.clause, "not-run"))
        self.regions = regions(self.signature, share.clauses, share.variants)
        needs_screen = share.inputs > self.limits.unscreened and any(item.needs_screen for item in self.regions)
        self._screen = make_screen(self.signature, target.adapter) if needs_screen else None
        name = self._screen.name if self._screen else ""
        self._tally = Tally(self.signature) if name and share.is_rounded else None
        self.counts = Sweep(self.signature.operator.name, self.signature.fmt.name, screen=name)
        self._worst: list[Sample] = []
        like = case_of(self.signature, self.regions[0].box.table(np.array([0]))).call
        self._stream = Stream(target, like, min(self.limits.block, share.inputs), path)
        self._rng = self.checker.rng(f"sweep {share.number}")
        self._quota = -(-self.limits.decided // share.count)
        self._audit: list[Sample] = []
        self._queues: list[tuple[Region, Sample]] = []  # for the reference, each in a random order
        self._troubles = self._sent_alone = 0

    def run(self) -> Swept:
        blocks = ((region, block) for region in self.regions for block in region.box.pieces(self.limits.block))
        for region, block in islice(blocks, self.share.number, None, self.share.count):
            self.counts.inputs += block.size
            if region.is_open:
                self.counts.open += block.size
            elif any(self.share.verdicts.get(item.id) in ("crash", "timeout", "error") for item in region.clauses):
                self._leave(region, block.size)
            else:
                self._send(region, block)
        self._decide()
        self.counts.audited = sum(map(len, self._audit))
        self.counts.audit_failed = judge(self.checker, self.share.variants, self._audit)
        self.counts.failed += self.counts.audit_failed
        measure_only(self.checker, self.share.variants, self._worst)
        records = accuracy.joined(self.checker.accuracy)
        if self._tally:
            records = list(map(self._tally.counted, records))
        return Swept(self.counts, self.checker.finished(self.checker.clauses), records)

    def broken_so_far(self) -> Swept:
        broken = [clause for clause, result in self.checker.results.items() if result.counterexample]
        return Swept(self.counts, self.checker.finished(broken), [])

    def _send(self, region: Region, block: Block) -> Trouble | None:
        """A block that the target does not survive is halved, down to the input that is to blame."""
        if self._troubles >= _MOST_TROUBLES:
            self._leave(region, block.size)
            return None
        operands = block.operands(self.signature.fmt.part)
        answer = self._stream.run(operands)
        if isinstance(answer, Trouble) and answer.kind == "error" and region.may_raise:
            if self._sent_alone >= self.limits.alone:
                self._leave(region, block.size)
                return None
            if block.size > _RISKY_BLOCK:
                return self._send_halves(region, block)
            self._sent_alone += block.size
            answer = self._stream.run(operands, alone=True)
        if isinstance(answer, Answer):
            self._sort(region, block, answer)
            return None
        if answer.is_refusal:
            self._leave(region, block.size)
        elif block.size == 1:
            blame(self.checker, block.table(np.array([0])), answer)
            self._troubles += 1
            self.counts.decided += 1
            self.counts.failed += 1
        elif not self._send_halves(region, block):
            self._blame_length(block, answer)
        return answer

    def _send_halves(self, region: Region, block: Block) -> Trouble | None:
        """Sends every piece, and returns the first trouble."""
        troubles = [self._send(region, piece) for piece in block.pieces(-(-block.size // 2))]
        return next(filter(None, troubles), None)

    def _blame_length(self, block: Block, trouble: Trouble) -> None:
        self._troubles += 1
        blame_layout(self.checker, case_of(self.signature, block.table(np.zeros(block.size, np.intp))).call, trouble, 0)

    def _sort(self, region: Region, block: Block, answer: Answer) -> None:
        """Counts the results that pass, and sets the others aside.

        Only the reference can tell whether a row's `Where` holds. So a result that agrees with the screen passes even
        where a variant might ask for another, and it counts only for the clauses that surely cover it.
        """

        def sample(positions: Index) -> Sample:
            got = self.signature.result.from_array(answer.got.ravel()[positions])
            return Sample(block.table(positions), got, np.isin(positions, answer.raised))

        passed = region.passes(block, answer.got).ravel()
        passed[answer.raised] = False
        groups, estimated = [np.flatnonzero(~passed)], None
        # Where the target must raise, so may the screen.
        if region.needs_screen and self._screen and not region.must_raise:
            estimated = self._screen.estimate(block, answer.got)
            if self._tally and region.is_about_reference and not answer.raised:
                self._worst.append(sample(self._tally.pick(block, estimated)))
        if region.needs_screen:
            is_trusted = not (region.has_other_rule and is_approximated(self.signature))
            unlike = np.flatnonzero(passed & ~estimated.is_nearest if estimated and is_trusted else passed)
            passed[unlike] = False
            # There may be millions of zeros of the wrong sign, which must not crowd out the others.
            is_zero = estimated.values[unlike] == 0 if estimated else np.zeros(len(unlike), bool)
            groups += [unlike[is_zero], unlike[~is_zero]]
        count, by_flushing = block.size - sum(map(len, groups)), 0
        if region.flushed and not answer.raised:
            flushed = region.passes_flushed(block, answer.got).ravel()
            groups = [positions[~flushed[positions]] for positions in groups]
            by_flushing = block.size - count - sum(map(len, groups))
            self.counts.by_table += by_flushing

        is_settled_by_estimates = isinstance(self.signature.to, IntFormat) or (
            self._tally and region.is_about_reference
        )
        if estimated and is_settled_by_estimates and not answer.raised:
            groups = [self._settle(region, block, answer.got, estimated, suspects) for suspects in filter(len, groups)]
        for suspects in filter(len, groups):
            if not region.needs_reference:
                self.counts.by_table += len(suspects)
                self.counts.failed += judge(self.checker, self.share.variants, [sample(suspects)])
            else:
                chosen = self._rng.choice(suspects, min(len(suspects), self._quota), replace=False)
                self._queues.append((region, sample(chosen)))
                self._leave(region, len(suspects) - len(chosen))
                if sum(len(queue) for _, queue in self._queues) > 4 * self._quota:
                    self._trim()

        if region.needs_screen:
            portion = -(-block.size * self.limits.audited // self.share.inputs)
            drawn = self._rng.choice(block.size, min(portion, block.size), replace=False)
            audited = sample(drawn[passed[drawn]])
            self._audit.append(audited)
            count -= len(audited)
            self.counts.screened += count
        else:
            self.counts.by_table += count
        for clause in region.certain_clauses:
            self.checker.results[clause].count(count + by_flushing)

    def _settle(self, region: Region, block: Block, got: Array, estimated: Estimated, suspects: Index) -> Index:
        """Counts the results that the estimates can judge, and returns the others."""
        if not isinstance(fmt := self.signature.fmt, FloatFormat):
            return suspects
        left: list[Index] = []
        for some in np.array_split(suspects, -(-len(suspects) // _AT_ONCE)):
            operands = [floats_of(fmt, ranks) for ranks in block.table(some).T]
            values = estimated.values[some]
            ranks = self.signature.result.from_array(got.ravel()[some])[:, 0]
            is_settled, broken = Settler(region, self.share.variants, operands, values, ranks).settle()
            if not left:
                for wrong in broken.values():
                    is_settled[np.flatnonzero(wrong)[:_SHOWN]] = False
            for clause, wrong in broken.items():
                failed = np.count_nonzero(wrong & is_settled)
                judged = np.count_nonzero(is_settled) if clause in region.certain_clauses else failed
                self.checker.results[clause].count(int(judged), int(failed))
                if wrong.any():
                    errors = estimated.errors[some] if self._tally else np.abs(got.ravel()[some] - values)
                    enter_wrong(self.checker, clause, block.table(some[wrong]), tries.grades_of(errors[wrong]))
            self.counts.screened += int(np.count_nonzero(is_settled))
            self.counts.failed += int(np.count_nonzero(np.any(list(broken.values()), axis=0) & is_settled))
            left.append(some[~is_settled])
        return np.concatenate(left)

    def _trim(self) -> None:
        """Shares the quota evenly among the queues. What a short one does not use goes to the others."""
        room, queues = self._quota, sorted(self._queues, key=lambda item: len(item[1]))
        self._queues = []
        for number, (region, queue) in enumerate(queues):
            kept = queue.take(np.arange(len(queue)) < -(-room // (len(queues) - number)))
            room -= len(kept)
            self._queues.append((region, kept))
            self._leave(region, len(queue) - len(kept))

    def _decide(self) -> None:
        self._trim()
        samples = [queue for _, queue in self._queues]
        self.counts.decided += sum(map(len, samples))
        self.counts.failed += judge(self.checker, self.share.variants, samples)

    def _leave(self, region: Region, count: int) -> None:
        self.counts.undecided += count
        for clause in region.clauses:
            self.checker.results[clause].undecided += count
