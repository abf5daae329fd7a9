"""Making a failing call again, to tell a fault of its input from a race or from memory that was never written."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from textwrap import indent

import numpy as np

from spec_impl.calls import Call
from spec_impl.check.writer import AMONG_OTHERS
from spec_impl.formats import Mask
from spec_impl.results import Counterexample
from spec_impl.targets import source
from spec_impl.targets.adapter import FullAdapter
from spec_impl.targets.replies import Outcome
from spec_impl.targets.target import Target

_LEAST_REPEATS = 24  # of a clause's failing calls together
_MOST_PROVED, _PROVING_REPEATS = 8, 64  # calls of an unsteady kernel that are found steady, and what that takes
_COUNTED = 40  # repeats of a counterexample
_LONGEST_CHEAP = 2**12  # elements
_LARGE = 2**17  # elements, for which each repeat takes many milliseconds
_SCRIPT_REPEATS = 1000


def unsteady_values(
    target: Target, failing: Sequence[tuple[Outcome, Mask]], output: str, is_thorough: bool
) -> list[Mask]:
    """For each outcome, which of the wrong values in its flattened output may be others when the call is made again."""

    def differing(outcome: Outcome, wrong: Mask, repeats: int) -> Mask:
        first, differs = outcome.ranks(output), np.zeros(len(wrong), bool)
        for turn in range(repeats if outcome.call.size <= _LARGE else min(repeats, 4 if is_thorough else 1)):
            again = target.run(_on_other_heap(target.adapter, outcome.call) if turn % 2 == 0 else outcome.call)
            got = again.ranks(output)
            if first is None or got is None:
                differs |= (first is None) != (got is None)
            else:
                differs |= (got != first).reshape(len(wrong), -1).any(axis=1)
            if differs[wrong].all():
                break
        return differs & wrong

    found = [differing(*item, -(-_LEAST_REPEATS // len(failing)) if is_thorough else 2) for item in failing]
    if not any(item.any() for item in found):
        return found
    # Chance can give one wrong value twice. So now a value counts as steady only after many more repeats.
    left = [number for number, (_, wrong) in enumerate(failing) if (wrong & ~found[number]).any()]
    for number in left[:_MOST_PROVED]:
        found[number] |= differing(*failing[number], _PROVING_REPEATS)
    for number in left[_MOST_PROVED:]:
        found[number] = failing[number][1]
    return found


def _on_other_heap(adapter: FullAdapter, call: Call) -> Call:
    """Returns the call on another heap, where a result that was never written changes.

    A compiler would take seconds for the new program.
    """
    return call if adapter.is_compiled or adapter.is_scalar else replace(call, dirty_heap=not call.dirty_heap)


def usual_outcome(target: Target, call: Call) -> Outcome:
    """For each of the calls, the reply that most of three runs give, so that chance does not steer a search."""
    first, second, third = (target.run(call) for _ in range(3))
    if first.trouble or second.trouble or third.trouble:
        return second if bool(second.trouble) == bool(third.trouble) else first
    replies = zip(first.replies, second.replies, third.replies, strict=True)
    return Outcome(call, [one if one == other else last for one, other, last in replies])


def how_often(fails: Callable[[], bool], repeats: int) -> str:
    """Makes a failing call again. Says how often it failed, or nothing if it did each of `repeats` times."""
    for made in range(1, repeats + 1):
        if not fails():
            if repeats == 1:
                return "the same call did not fail when it was made again"
            failed = made - 1 + sum(fails() for _ in range(_COUNTED - made))
            return f"the same call failed again in {failed} of {_COUNTED} tries"
    return ""


def verdicts_by_chance(target: Target, control: Call) -> list[str]:
    """Makes a call again that was once answered. Returns the verdicts that it gets too often for any to be trusted.

    A kernel that fails on most calls also fails when a failing call is repeated, so only this call can show chance.
    """
    errors = 0
    for _ in range(_COUNTED):
        if trouble := target.run(control).trouble:
            if trouble.is_fatal:
                return ["crash", "timeout"]
            errors += 1
    return ["error"] if 2 * errors > _COUNTED else []


def confirmations(call: Call) -> int:
    """How often a counterexample must fail again to count as one that repeats."""
    return _COUNTED if call.size <= _LONGEST_CHEAP else _COUNTED // 5


def without_cause(example: Counterexample, repeats: str) -> Counterexample:
    where = example.where.replace(f", {AMONG_OTHERS}", "")
    return replace(example, where=where, needs=[], features=[], repeats=repeats)


def in_a_loop(
    adapter: FullAdapter, example: Counterexample, call: Call | None = None, output: str = ""
) -> Counterexample:
    """Returns the example with a script that does not pass by chance.

    Given a `call`, its `output` must also be the same each time.
    """
    preamble = "\n".join([*source.preamble(adapter), "", ""])
    lines = [example.repro.removeprefix(preamble).rstrip()]
    if call and output:  # next time, the wrong value may be in another place
        own, other = (source.invocation(adapter, each) for each in (call, _on_other_heap(adapter, call)))
        lines = [*(line for line in other if line not in own), *lines]  # the one that dirties the heap
        values = source.values_of(adapter, output, call.outputs[output][0])
        lines.append(f"usual = usual if attempt else {values}.copy()")
        lines.append(f'np.testing.assert_array_equal({values}, usual, "one call gave two results")')
    loop = f"for attempt in range({_SCRIPT_REPEATS}):  # the call does not do the same every time\n"
    return replace(example, repro=preamble + loop + indent("\n".join(lines), "    ") + "\n")
