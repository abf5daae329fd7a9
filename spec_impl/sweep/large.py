"""`--large`: one call on arrays too long for a 32-bit index.

The arrays repeat those of a short call, whose results have been judged. The worker builds them, and compares the
results itself.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod

import numpy as np

from spec_impl.check import (
    Agreement,
    Blame,
    Checked,
    Checker,
    Task,
    checks,
    gradients_required,
    output_name,
    report_any_crash,
)
from spec_impl.errors import UsageError, keeping
from spec_impl.formats import Accepted, Ranks
from spec_impl.results import Counterexample, LargeCall, Result, Stage
from spec_impl.spec.model import RESULT, Clause, Kind
from spec_impl.sweep.memory import available_memory
from spec_impl.sweep.short_calls import PERIOD, ShortCall, leading_operand, short_call
from spec_impl.targets import source
from spec_impl.targets.adapter import FullAdapter
from spec_impl.targets.replies import Trouble
from spec_impl.targets.target import Target

LENGTH = 2**31 + 2**20  # at least
_COMPARED = 2**22  # results at a time, or a few less
_SLOWER = 30  # than an ordinary call may be
_FRAMEWORK_BYTES = 2**29
NO_MEMORY = "memory ran out"


def require_large(target: Target, tasks: Sequence[Task]) -> None:
    if target.adapter.is_scalar:
        raise UsageError("--large tests a loop over an array, and the target has only scalar functions", "leave it out")
    if not any(map(_is_suitable, tasks)):
        raise UsageError("--large needs an elementwise, row or array operator", "select one as a whole, such as `sgn`")


def check_large(
    target: Target, tasks: Sequence[Task], checked: Sequence[Checked], seed: int, done: Callable[[str], None]
) -> Stage:
    """A call for each operator's result, and one for its first gradient. `checked` is from the ordinary check."""
    suitable = [(task, known) for task, known in zip(tasks, checked, strict=True) if _is_suitable(task)]
    results: list[Result] = []
    records: list[LargeCall] = []
    for operator in dict.fromkeys(task.signature.operator for task, _ in suitable):
        own = sorted((pair for pair in suitable if pair[0].signature.operator is operator), key=_width)
        first = leading_operand(own[0][0].signature)
        with_gradients = [pair for pair in own if _has_gradient(*pair, first)]
        for output, pairs in [(RESULT, own), (first, with_gradients)]:
            if not pairs:
                continue
            lack = "no call with a batch axis" if operator.kind is Kind.ARRAY else "no dtype"
            reason = f"{lack} gave right results that vary"
            record = LargeCall(operator.name, pairs[0][0].signature.fmt.name, reason=reason)
            with keeping(lambda: Stage(results, large=records)), target:  # its memory is returned after each
                for task, known in pairs:
                    checker, target.first_crash = Checker(target, task.signature, task.clauses, seed), None
                    if short := short_call(checker, known.variants, output):
                        record = _call(checker, short)
                    report_any_crash(checker, task.wanted)
                    results.extend(checker.finished(task.clauses))
                    if short:
                        break
            records.append(replace(record, output=output_name(output)))
        done(operator.name)
    return Stage(results, large=records)


def _is_suitable(task: Task) -> bool:
    has_layouts = any(isinstance(checks().get(clause.check), Blame) for clause in task.wanted)
    signature = task.signature
    # torch packs float4, so there an odd number of them cannot be repeated.
    casts_float4 = signature.to and min(signature.fmt.part.bits, signature.to.part.bits) < 8
    return has_layouts and signature.operator.kind is not Kind.CONTRACTION and not casts_float4


def _has_gradient(task: Task, known: Checked, operand: str) -> bool:
    judged = {result.clause for result in known.results if result.checked}
    clauses = [clause for clause in task.clauses if clause.id in judged]
    return operand in gradients_required(clauses, task.signature)


def _width(pair: tuple[Task, Checked]) -> int:
    """The bytes that an element takes, in the operands and the result together."""
    signature = pair[0].signature
    return sum(np.dtype(signature.format_of(name).carrier).itemsize for name in [*signature.operator.operands, RESULT])


def _bytes(short: ShortCall) -> int:
    """Returns the bytes of the arrays that are repeated. A gradient needs the result too."""
    call = short.call
    arrays = [(call.operands[name].fmt, call.operands[name].shape) for name in short.repeated]
    arrays += call.outputs.values()
    arrays += [(call.result, call.shape)] if call.gradients else []
    return sum(np.dtype(fmt.carrier).itemsize * prod(shape) for fmt, shape in arrays)


def _call(checker: Checker, short: ShortCall) -> LargeCall:
    signature, target, call = checker.signature, checker.target, short.call
    (fmt, _), size = next(iter(call.outputs.values())), prod(call.operands[leading_operand(signature)].shape)
    copies = -(-LENGTH // size)
    record = LargeCall(signature.operator.name, signature.fmt.name, copies * size)
    # A framework without views copies each array that it is given.
    needed = copies * _bytes(short) * (1 if target.adapter.has_views else 2) + _FRAMEWORK_BYTES
    if needed > (allowed := min(target.memory, available_memory())):
        return replace(record, reason=f"it needs {needed / 2**30:.1f} GiB, and may take {allowed / 2**30:.1f}")

    lines = _script(target.adapter, short, copies)
    answer = target.ask(target.timeout * _SLOWER, "evaluate", "\n".join(lines), "differing, firsts")
    if isinstance(answer, Trouble) and answer.is_out_of_memory:
        return replace(record, reason=f"{NO_MEMORY}: {answer.headline}")
    clause = checker.clauses_on_layouts[0]
    verdict, example = "pass", None
    if isinstance(answer, Trouble):
        verdict, example = answer.kind, checker.writer(call, clause).trouble(answer)
        example = replace(
            example, call=call.spelled({name: name for name in call.operands}), where=f"in an array of {copies * size}"
        )
    elif answer[0]:
        record.differing, places = answer[0], np.array([place for place, _ in answer[1]])
        got = fmt.from_array(np.frombuffer(b"".join(data for _, data in answer[1]), fmt.carrier))
        wrong = short.is_wrong(places % len(short.got), got)
        # Another of the results that a clause accepts is only worth a warning, where a clause asks for the same one.
        agreements = [item for item, _ in checker.checks_of(Agreement) if not item.is_about_gradient]
        if wrong.any() or agreements:
            clause, place = clause if wrong.any() else agreements[0], int(places[wrong.argmax()])
            verdict = checker.results[clause].broken
            example = _example(checker, short, place, got[wrong.argmax()], clause)
            example = replace(example, where=f"at element {place} of an array of {copies * len(short.got)}")
    ending = 'assert not differing, f"{differing} results differ, from element {firsts[0][0]}"\n'
    repro = "\n".join([*source.preamble(target.adapter), "", *lines, ending])
    checker.results[clause].count(1, verdict != "pass")
    checker.results[clause].worsen(verdict, example and replace(example, repro=repro))
    return replace(record, verdict=verdict)


def _example(checker: Checker, short: ShortCall, place: int, got: Ranks, clause: Clause) -> Counterexample:
    call, element = short.call, place % len(short.got)
    output, (fmt, _) = next(iter(call.outputs.items()))
    writer = checker.writer(call, clause, element if call.is_elementwise else None)
    return writer.wrong_value(output, element, got, Accepted.exactly(fmt, short.got[element][None, None]))


def _script(adapter: FullAdapter, short: ShortCall, copies: int) -> list[str]:
    """Sets `differing`, and `firsts` to the place and bytes of the first and the last such result in each stretch."""
    call = short.call
    (output, (fmt, shape)), invocation = next(iter(call.outputs.items())), source.invocation(adapter, call)
    array, width = source.variable(output), np.dtype(fmt.carrier).itemsize
    step = PERIOD * max(_COMPARED // prod(shape), 1)
    tiled = {
        name: adapter.load(
            f"np.tile({adapter.store(name, item.fmt)}, {(copies, *[1] * (len(item.shape) - 1))})", item.fmt
        )
        for name, item in call.operands.items()
        if name in short.repeated
    }
    return [
        *source.script(adapter, call),
        *invocation,
        f'short = {adapter.store(array, fmt)}.ravel().view("uint8")',
        *(f"{name} = {code}" for name, code in tiled.items()),
        *invocation,
        f"assert {adapter.shape(array, fmt)} == {(copies * PERIOD, *shape[1:])}, {array}.shape",
        "differing, firsts = 0, []",
        f"for start in range(0, {copies * PERIOD}, {step}):",
        f"    got = {adapter.store(f'{array}[start:start + {step}]', fmt)}.ravel()",
        '    unlike = got.view("uint8").reshape(-1, len(short)) != short',
        "    if unlike.any():",
        f"        places = np.flatnonzero(unlike.reshape(-1, {width}).any(axis=1))",
        "        differing += len(places)",
        f"        firsts += [(start * {prod(shape[1:])} + int(at), got[at].tobytes()) for at in places[[0, -1]]]",
    ]
