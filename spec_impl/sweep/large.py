"""`--large`: one call on arrays too long for a 32-bit index.

The arrays repeat a short one, whose results have been judged. Its length is an odd prime, so an index that wraps at a
power of two lands on another input. The worker builds the arrays and compares the results itself.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from spec_impl.calls import Call
from spec_impl.check import Agreement, Blame, Checked, Checker, Task, checks
from spec_impl.errors import UsageError
from spec_impl.formats import Accepted, Mask, Ranks
from spec_impl.generate import make_pool
from spec_impl.oracle import Judge, Returned, Variants
from spec_impl.results import Counterexample, LargeCall, Result, Stage
from spec_impl.spec.model import BY_ELEMENT, RESULT, Clause
from spec_impl.spec.signature import Signature
from spec_impl.sweep.judging import Sample, case_of
from spec_impl.sweep.memory import available_memory
from spec_impl.targets import source
from spec_impl.targets.adapter import FullAdapter
from spec_impl.targets.replies import Trouble
from spec_impl.targets.target import Target

LENGTH = 2**31 + 2**20  # at least
_PERIOD = 251
_CANDIDATES = 2**11  # a pool starts with its special and everyday inputs
_COMPARED = _PERIOD << 14  # results at a time
_SLOWER = 30  # than an ordinary call may be
_FRAMEWORK_BYTES = 2**29
_NO_MEMORY = re.compile(r"MemoryError|out of memory|allocate|RESOURCE_EXHAUSTED|took more than|signal 9\b", re.I)


def require_large(target: Target, tasks: Sequence[Task]) -> None:
    if target.adapter.is_scalar:
        raise UsageError("--large tests a loop over an array, and the target has only scalar functions", "leave it out")
    if not any(map(_is_suitable, tasks)):
        raise UsageError("--large needs an elementwise operator", "select one as a whole, such as `sgn`")


def check_large(
    target: Target, tasks: Sequence[Task], checked: Sequence[Checked], seed: int, done: Callable[[str], None]
) -> Stage:
    """A call for each operator. `checked` is what the ordinary check found for each task."""
    suitable = [(task, known.variants) for task, known in zip(tasks, checked, strict=True) if _is_suitable(task)]
    results: list[Result] = []
    records = []
    for operator in dict.fromkeys(task.signature.operator for task, _ in suitable):
        own = sorted(
            (pair for pair in suitable if pair[0].signature.operator is operator),
            key=lambda pair: _width(pair[0].signature),
        )
        record = LargeCall(operator.name, own[0][0].signature.fmt.name, reason="no dtype gave right results that vary")
        with target:  # its memory is returned after each
            for task, variants in own:
                checker = Checker(target, task.signature, task.clauses, seed)
                if short := _short_array(checker, variants):
                    record = _call(checker, variants, short)
                    results += checker.finished(task.clauses)
                    break
        records.append(record)
        done(operator.name)
    return Stage(results, large=records)


def _is_suitable(task: Task) -> bool:
    has_layouts = any(isinstance(checks().get(clause.check), Blame) for clause in task.wanted)
    return has_layouts and task.signature.operator.kind in BY_ELEMENT


def _width(signature: Signature) -> int:
    """The bytes that an element takes, in the operands and the result together."""
    formats = map(signature.format_of, [*signature.operator.operands, RESULT])
    return sum(np.dtype(fmt.carrier).itemsize for fmt in formats)


def _short_array(checker: Checker, variants: Variants) -> Sample | None:
    """Inputs that the target gets right, with each result as likely as another. One result would hide any fault."""
    signature, rng = checker.signature, checker.rng("large")
    inputs = make_pool(signature, signature.operator.operands, [], rng).inputs
    inputs = inputs.take(np.arange(min(len(inputs), _CANDIDATES)))
    rows = inputs.table(np.flatnonzero(~Judge(checker.clauses, inputs, RESULT).may_raise))
    if (ranks := checker.target.run(case_of(signature, rows).call).ranks(RESULT)) is None:
        return None
    sample = Sample(rows, ranks[0], np.zeros(len(rows), bool))
    sample = sample.take(~_is_wrong(checker, variants, sample) & ~signature.result.part.is_nan(sample.got).any(axis=1))
    _, kinds, counts = np.unique(sample.got, axis=0, return_inverse=True, return_counts=True)
    if len(counts) < 2:
        return None
    return sample.take(rng.choice(len(sample), _PERIOD, p=1 / (counts[kinds.ravel()] * len(counts))))


def _is_wrong(checker: Checker, variants: Variants, sample: Sample) -> Mask:
    judge = Judge(checker.clauses, case_of(checker.signature, sample.table).inputs, RESULT)
    return judge.breaks_a_must(Returned(np.arange(len(sample)), sample.got, sample.raised), variants)


def _call(checker: Checker, variants: Variants, short: Sample) -> LargeCall:
    signature, target = checker.signature, checker.target
    length = -(-LENGTH // _PERIOD) * _PERIOD
    record = LargeCall(signature.operator.name, signature.fmt.name, length)
    call = case_of(signature, short.table).call
    # A framework without views copies each array that it is given.
    needed = length * _width(signature) * (1 if target.adapter.has_views else 2) + _FRAMEWORK_BYTES
    if needed > (allowed := min(target.memory, available_memory())):
        return replace(record, reason=f"it needs {needed / 2**30:.1f} GiB, and may take {allowed / 2**30:.1f}")

    lines = _script(target.adapter, call, length)
    answer = target.ask(target.timeout * _SLOWER, "evaluate", "\n".join(lines), "differing, firsts")
    if isinstance(answer, Trouble) and _NO_MEMORY.search(answer.message):
        return replace(record, reason=f"memory ran out: {answer.headline}")
    clause, _ = next(checker.checks_of(Blame))
    result, example = checker.results[clause], None
    verdict = "pass"
    if isinstance(answer, Trouble):
        verdict, example = answer.kind, checker.writer(call, clause).trouble(answer)
        example = replace(
            example, call=f"{call.operator}({', '.join(call.operands)})", where=f"in an array of {length}"
        )
    elif answer[0]:
        record.differing, places = answer[0], np.array([place for place, _ in answer[1]])
        got = signature.result.from_array(np.frombuffer(b"".join(data for _, data in answer[1]), call.result.carrier))
        wrong = _is_wrong(checker, variants, replace(short.take(places % _PERIOD), got=got))
        if not wrong.any():  # another of the results that a clause accepts
            clause = next(item for item, _ in checker.checks_of(Agreement) if not item.is_about_gradient)
            result = checker.results[clause]
        verdict, place = result.broken, int(places[wrong.argmax()])
        example = _example(checker, call, short.got, place, got[wrong.argmax()], clause)
        example = replace(example, where=f"at element {place} of an array of {length}")
    ending = 'assert not differing, f"{differing} results differ, from element {firsts[0][0]}"\n'
    result.count(1, verdict != "pass")
    result.worsen(
        verdict, example and replace(example, repro="\n".join([*source.preamble(target.adapter), "", *lines, ending]))
    )
    return replace(record, verdict=verdict)


def _example(checker: Checker, call: Call, expected: Ranks, place: int, got: Ranks, clause: Clause) -> Counterexample:
    element = place % _PERIOD
    accepted = Accepted.exactly(call.result, expected[element][None, None])
    return checker.writer(call, clause, element).wrong_value(RESULT, element, got, accepted)


def _script(adapter: FullAdapter, call: Call, length: int) -> list[str]:
    """Sets `differing`, and `firsts` to the place and bytes of the first such result in each stretch."""
    invocation, width = source.invocation(adapter, call), np.dtype(call.result.carrier).itemsize
    tiled = {
        name: adapter.load(f"np.tile({adapter.store(name, item.fmt)}, {length // _PERIOD})", item.fmt)
        for name, item in call.operands.items()
    }
    return [
        *source.script(adapter, call),
        *invocation,
        f'short = {adapter.store(RESULT, call.result)}.view("uint8")',
        *(f"{name} = {code}" for name, code in tiled.items()),
        *invocation,
        f"assert tuple({RESULT}.shape) == ({length},), {RESULT}.shape",
        "differing, firsts = 0, []",
        f"for start in range(0, {length}, {_COMPARED}):",
        f"    got = {adapter.store(f'{RESULT}[start:start + {_COMPARED}]', call.result)}",
        '    unlike = got.view("uint8").reshape(-1, len(short)) != short',
        "    if unlike.any():",
        f"        places = np.flatnonzero(unlike.reshape(-1, {width}).any(axis=1))",
        "        differing += len(places)",
        "        firsts.append((start + int(places[0]), got[places[0]].tobytes()))",
    ]
