"""`--exhaustive`: choosing the sweeps, spreading their shares over the jobs, and adding up what those find."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from spec_impl.check import Checked, Task, spread
from spec_impl.errors import UsageError, keeping
from spec_impl.results import Result, Stage, Sweep
from spec_impl.spec.model import BY_ELEMENT, RESULT, Clause
from spec_impl.spec.signature import Signature
from spec_impl.sweep.screens import choose_screen
from spec_impl.sweep.share import Limits, Share, Swept, sweep_share
from spec_impl.targets.target import Target

_MOST_BITS = 32  # in all the operands together


def count_inputs(signature: Signature) -> int:
    first, last = signature.fmt.part.ends
    return int((last + 1 - first) ** (signature.fmt.parts * len(signature.operator.operands)))


def obstacle(task: Task) -> str:
    """Why the task cannot be swept, if it cannot."""
    if task.signature.operator.kind not in BY_ELEMENT:
        return "not elementwise"
    if task.signature.own_formats:
        return "operands of different dtypes"
    if count_inputs(task.signature) > 2**_MOST_BITS:
        return f"more than 2^{_MOST_BITS} inputs"
    is_long = count_inputs(task.signature) > Limits.unscreened
    if is_long and _sets_an_option(task.signature) and not choose_screen(task.signature):
        return "an optional argument would leave too many inputs to the exact reference"
    if task.signature.result.parts > 1:
        return "a complex result"
    return "" if _about_results(task.wanted) else "no selected clause is a table of results"


def require_sweeps(tasks: Sequence[Task]) -> None:
    if all(map(obstacle, tasks)):
        raise UsageError(
            f"nothing can be swept: {', '.join(dict.fromkeys(map(obstacle, tasks)))}",
            "--exhaustive takes operands of up to 32 bits in all",
        )


def sweep(
    target: Target,
    tasks: Sequence[Task],
    checked: Sequence[Checked],
    seed: int = 0,
    jobs: int = 1,
    limits: Limits = Limits(),  # noqa: B008
    advance: Callable[[str, int, int], None] | None = None,
) -> Stage:
    """`checked` is what the ordinary check found for each task. `advance` is told how many inputs are done."""
    sweeps: dict[Signature, Sweep] = {}
    shares: list[Share] = []
    for task, known in zip(tasks, checked, strict=True):
        op, dtype, to = task.signature.operator.name, task.signature.fmt.name, task.signature.to
        own = [result for result in known.results if result.clause in _about_results(task.clauses)]
        sweeps[task.signature] = record = Sweep(op, dtype, reason=obstacle(task) or _refusal(own))
        record.to, record.variation = to.name if to else "", task.signature.variation
        if not record.reason:
            shares += _shares(task, known, limits, seed)

    answers: dict[int, Swept] = {}
    done, total = 0, sum(share.inputs for share in shares if not share.number)
    if advance:
        advance("sweeping", done, total)
    with (
        # The counts and the errors of an unfinished sweep would be taken for those of all inputs.
        keeping(lambda: Stage([result for number in sorted(answers) for result in answers[number].results])),
        TemporaryDirectory(prefix="opspec-") as folder,
        closing(spread(partial(sweep_share, Path(folder)), target, shares, jobs)) as coming,
    ):
        for number, swept in coming:
            answers[number] = swept
            done += swept.counts.inputs
            if advance:
                advance(str(shares[number].signature), done, total)

    # In order, so that the report does not depend on which job ended first.
    ordered = [(shares[number].signature, answers[number]) for number in sorted(answers)]
    for signature, swept in ordered:
        sweeps[signature].add(swept.counts)
    # A figure is of all inputs if each variation that rounds was swept to the end, and had its errors measured.
    unfinished = {
        (signature.operator.name, signature.fmt.name)
        for (signature, record), known in zip(sweeps.items(), checked, strict=True)
        if _is_rounded(known) and (record.reason or record.undecided)
    }
    accuracy = [
        replace(record, exhaustive=record.key[:2] not in unfinished)
        for _, swept in ordered
        for record in swept.accuracy
    ]
    return Stage([result for _, swept in ordered for result in swept.results], list(sweeps.values()), accuracy=accuracy)


def _is_rounded(known: Checked) -> bool:
    return any(record.output == "result" for record in known.accuracy)


def _shares(task: Task, known: Checked, limits: Limits, seed: int) -> list[Share]:
    inputs = count_inputs(task.signature)
    count = -(-inputs // (limits.block * limits.blocks_in_share))
    verdicts = {result.clause: result.verdict for result in known.results}
    return [
        Share(
            task.signature,
            task.clauses,
            verdicts,
            known.variants,
            inputs,
            number,
            count,
            limits,
            seed,
            _is_rounded(known),
        )
        for number in range(count)
    ]


def _sets_an_option(signature: Signature) -> bool:
    """Whether a parameter has a value other than its default. The default has a sweep of its own."""
    return any(signature.operator.parameters[name].is_optional for name in signature.keywords)


def _about_results(clauses: Sequence[Clause]) -> set[str]:
    return {
        clause.id for clause in clauses if clause.is_requirement and any(row.output == RESULT for row in clause.rows)
    }


def _refusal(results: list[Result]) -> str:
    if any(result.checked > result.failed or result.verdict in ("fail", "warn") for result in results):
        return ""
    return "unsupported" if any(result.verdict == "unsupported" for result in results) else "no result could be judged"
