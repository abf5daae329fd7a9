"""Every size at which a kernel may change its ways, to past a million elements.

The arrays repeat a few inputs whose results are known, and the worker compares. Only a call that differs comes back.
"""

from dataclasses import replace
from functools import partial
from math import prod

import numpy as np
from numpy.random import Generator

from spec_impl.budget import Budget, Candidate, Effort, Priority
from spec_impl.check.elementwise.collected import Run
from spec_impl.check.elementwise.sender import PoolSender
from spec_impl.check.writes import REUSES_DOUT
from spec_impl.formats import FloatFormat, Index, Mask, Ranks
from spec_impl.generate import Case, Form, draws, fitted_layout, shapes, values
from spec_impl.oracle import ElementInputs
from spec_impl.targets.adapter import FullAdapter
from spec_impl.targets.repeats import Repetition, unlike
from spec_impl.terms import Terms
from spec_impl.views import View

_DISTINCT = 42
_TAIL = 7  # elements, which is fewer than a vector has
_MOST_SENT_AGAIN = 2
_ACTIVATIONS = ((16, 768), (2, 8, 4096), (8, 11008))  # a kernel may have a path for rows that are whole blocks


def send_every_length(sender: PoolSender) -> Index:
    """Returns how often each input was seen to give its usual result."""
    checker, counts = sender.checker, np.zeros(len(sender.pool.inputs), np.intp)
    whole = max((run for run in sender.runs if not run.case.call.extras), key=_breadth, default=None)
    rng = checker.rng("lengths")
    tries = _repetitions(checker.target.adapter, checker.signature.budget, rng)
    if not (tries and whole and whole.got.keys() == whole.case.call.outputs.keys()):
        return counts
    if not len(places := _steady_places(sender, whole, rng)):
        return counts
    places = np.r_[places[_endings(_joined(whole)[places])], rng.choice(places, draws.PERIOD - 2)]
    period = whole.case.index.ravel()[places]
    short = Case.plain(whole.case.inputs, period[None], whole.case.gradients)
    tries = [item for item in tries if _can_hold(checker.target.adapter, short, item.view)]
    if not (tries := _admitted(tries, short, checker.target.terms)):
        return counts
    results = {name: got[places] for name, got in whole.got.items()}
    differing, made = unlike(
        checker.target, short.call, results, tries, ["dout"] if checker.permits(REUSES_DOUT) else []
    )
    for number in dict.fromkeys([*differing[:_MOST_SENT_AGAIN], *differing[-1:]]):  # short ones must not hide the rest
        sender.send(partial(_in_full, short, tries[number]))
    if differing and checker.signature.budget.effort is Effort.THOROUGH:  # another path has other inputs to get wrong
        every = Case.plain(whole.case.inputs, np.flatnonzero(sender.allowed)[None], whole.case.gradients)
        sender.send(partial(_in_full, every, tries[differing[-1]]))
    same = sum(int(np.prod(item.shape)) for number, item in enumerate(tries[:made]) if number not in differing)
    np.add.at(counts, period, same // draws.PERIOD)
    return counts


def _repetitions(adapter: FullAdapter, budget: Budget, rng: Generator) -> list[Repetition]:
    """Returns the arrays to try, from the shortest.

    Every dtype gets one that is long enough to be split between threads.
    """
    if adapter.is_scalar or budget.compiles_each_call or budget.effort is Effort.QUICK:
        return []
    rows, columns = (1025 + 2 * rng.integers(1, 16, 2)).tolist()
    threaded, matrix = _of_length(2**16 + rows), Repetition((rows, columns))
    tries = [*map(_of_length, shapes.around_powers_of_two(1, 16)), threaded]
    tries.append(Repetition((2**16 + 1, 2)))  # a grid of blocks may take no more than 65,535 rows
    if adapter.sharing:
        tries.append(Repetition((2**20 if budget.effort is Effort.THOROUGH else 2**16,), is_repeated=True))
    if adapter.has_views:
        tries.append(Repetition((2**16 + rows,), View(steps=(2,))))
        tries.append(Repetition((rows // 4, columns // 2), View(order=(1, 0))))
    tries += [*(_of_length(2**power + 1) for power in range(17, 21)), matrix]
    tries += map(Repetition, _ACTIVATIONS)
    priorities = {threaded: Priority.ESSENTIAL, matrix: Priority.USUAL}
    return budget.select(
        (Candidate(item, prod(item.shape), priorities.get(item, Priority.SPARE)) for item in tries), rng
    )


def _can_hold(adapter: FullAdapter, short: Case, view: View) -> bool:
    return not adapter.cannot_hold(short.call.with_views(dict.fromkeys(short.call.operands, view)))


def _admitted(tries: list[Repetition], short: Case, terms: Terms) -> list[Repetition]:
    """Returns each in the nearest shape that the assumptions admit."""
    if not terms.assume:
        return tries
    found = []
    for item in tries:
        if layout := fitted_layout(short.call, (Form(view=item.view),) * len(short.forms), item.shape, terms):
            forms, shape = layout
            found.append(replace(item, shape=shape, view=forms[0].view))
    return list(dict.fromkeys(found))


def _of_length(length: int) -> Repetition:
    return Repetition((length,), last=(length.bit_length() + 1) % 2)


def _endings(results: Ranks) -> list[int]:
    """Two results with which arrays end in turn. They differ, and zeroed memory matches neither, if that can be."""
    is_nonzero = results.any(axis=1)
    first = int(is_nonzero.argmax())
    differs = (results != results[first]).any(axis=1)
    return [first, int(np.lexsort([is_nonzero, differs])[-1])]


def _breadth(run: Run) -> tuple[bool, int, int]:
    """The run of the whole pool in one plain array, with every gradient, is the greatest."""
    return run.case.index.ndim == 2 and len(run.case.index) == 1, len(run.got), run.case.index.size


def _joined(run: Run) -> Index:
    return np.concatenate(list(run.got.values()), axis=1)


def _steady_places(sender: PoolSender, whole: Run, rng: Generator) -> Index:
    """Places in the run whose results are as varied as can be, and are the same in a short array as in a long one."""
    case, results = whole.case, _joined(whole)
    index, is_usable = case.index.ravel(), sender.allowed & _is_fast(case.inputs)
    has_nan = np.any([fmt.part.is_nan(whole.got[name]).any(axis=1) for name, (fmt, _) in case.call.outputs.items()], 0)
    if not len(places := np.flatnonzero(is_usable[index] & ~has_nan)):
        return places
    _, kinds, counts = np.unique(results[places].sum(axis=1), return_inverse=True, return_counts=True)
    places = rng.choice(places, _DISTINCT, p=1 / (counts[kinds] * len(counts)))
    tails = sender.fitted(Case.plain(case.inputs, index[places].reshape(-1, _TAIL), case.gradients))
    again = Run.of(tails, sender.checker.target.run(tails.call))
    if again.got.keys() != whole.got.keys():
        return places[:0]
    usual = np.zeros((len(case.inputs), results.shape[1]), np.int64)
    usual[index[places]] = results[places]
    numbers = tails.index.ravel()
    return places[~np.isin(index[places], numbers[(_joined(again) != usual[numbers]).any(axis=1)])]


def _is_fast(inputs: ElementInputs) -> Mask:
    """Subnormals, and quotients of hundreds of bits, make some kernels a hundred times slower."""
    is_fast = np.ones(len(inputs), bool)
    for part, ranks in zip(inputs.part_formats, inputs.table().T, strict=True):
        if isinstance(part, FloatFormat):
            least, greatest = values.ranks_of(part, [2**-6, 2**7])
            size = part.magnitude(ranks)
            is_fast &= (size == 0) | ((least <= size) & (size <= greatest)) | (size > part.max_rank)
    return is_fast


def _in_full(short: Case, repetition: Repetition, allowed: Mask) -> Case | None:
    period, forms = short.index[0], (Form(view=repetition.view),) * len(short.forms)
    if not allowed[period].all():
        return None
    return replace(
        short, index=period[repetition.index(len(period))][None], forms=forms, is_repeated=repetition.is_repeated
    )
