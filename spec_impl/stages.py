"""A whole check, from its tasks to its report. Each stage returns what it found, and `merge` adds those up."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from spec_impl.check import Checked, Task, check_tasks
from spec_impl.errors import Interrupted, UsageError
from spec_impl.processor import processor
from spec_impl.results import Report, Result, Stage, merge, summary, values_judged
from spec_impl.sweep.large import NO_MEMORY, check_large, require_large
from spec_impl.targets.target import NOT_ASSUMED, Target

if TYPE_CHECKING:  # the sweeps' imports take most of a second, so only a check that sweeps makes them
    from spec_impl.sweep.share import Limits


@dataclass(frozen=True)
class Progress:
    """Each opens a display for one stage, and gives the function that the stage tells of its work."""

    steps: Callable[[int], AbstractContextManager[Callable[[str], None]]] = lambda _: nullcontext(lambda _: None)
    inputs: Callable[[], AbstractContextManager[Callable[[str, int, int], None]]] = lambda: nullcontext(lambda *_: None)


def sweep_limits(exhaustive: bool, decide: int | None) -> "Limits | None":
    if decide and not exhaustive:
        raise UsageError("--decide needs --exhaustive", "add --exhaustive, or leave out --decide")
    if not exhaustive:
        return None
    from spec_impl.sweep.share import Limits

    return Limits(decided=decide or Limits.decided)


def run_check(
    target: Target,
    tasks: Sequence[Task],
    seed: int = 0,
    jobs: int = 1,
    *,
    sweeps: "Limits | None" = None,
    large: bool = False,
    progress: Progress = Progress(),
    afterwards: Callable[[list[Result]], None] | None = None,
) -> Report:
    """The ordinary check and, if asked for, the sweeps and the large calls. The report does not depend on `jobs`.

    `afterwards` may add to the results of a single task, while its process still runs.
    `Interrupted` carries a report of what was found by then.
    """
    if target.terms.assume and (sweeps or large):
        raise UsageError("--exhaustive and --large choose their own shapes", "leave them out, or leave out --assume")
    if sweeps:
        from spec_impl.sweep.exhaustive import require_sweeps, sweep

        require_sweeps(tasks)
    if large:
        require_large(target, tasks)
    # The later stages go by the variants that all of an operator's clauses show, whichever of them were selected.
    widened = [replace(task, wanted=task.clauses) for task in tasks] if sweeps or large else tasks
    checked: list[Checked] = []
    later: list[Stage] = []
    try:
        with progress.steps(len(tasks)) as advance:
            checked = check_tasks(target, widened, seed, jobs, advance, afterwards)
        if sweeps:
            with progress.inputs() as update:
                later.append(sweep(target, tasks, checked, seed, jobs, sweeps, update))
        if large:
            with progress.steps(len({task.signature.operator for task in tasks})) as advance:
                later.append(check_large(target, tasks, checked, seed, advance))
    except KeyboardInterrupt as stop:
        if isinstance(stop, Interrupted) and checked:
            later.append(stop.found)
        elif isinstance(stop, Interrupted):
            checked = stop.found
        raise Interrupted(_report(target, tasks, seed, checked, later) if checked else Report({}, [])) from None
    return _report(target, tasks, seed, checked, later)


def _report(target: Target, tasks: Sequence[Task], seed: int, checked: list[Checked], later: list[Stage]) -> Report:
    accuracy = [record for found in checked for record in found.accuracy]
    stages = [Stage([result for found in checked for result in found.results], accuracy=accuracy), *later]
    about = {"name": "", "version": checked[0].version} | target.adapter.describe()
    if (function := target.adapter.impl) and not target.functions:
        version = checked[0].library_version
        about |= {"impl": str(function)} | ({"impl_version": version} if version else {})
    if any(found.is_interpreted for found in checked):
        about["interpreter"] = "triton"
    report = merge(about, seed, stages, wanted={key for task in tasks for key in task.keys})
    report.terms, report.processor = target.terms, processor()
    return report


def require_work_done(report: Report, has_baseline: bool) -> None:
    """Raises if a stage judged nothing, which must not look like a pass. A baseline records what was left open."""
    for op, results in summary.grouped(report.results, lambda result: result.op).items():
        if not values_judged(results) and any(result.reason == NOT_ASSUMED for result in results):
            assumed = " and ".join(f"`{text}`" for text in report.terms.assume)
            raise UsageError(f"no call of {op} was found that meets {assumed}", "loosen --assume")
    if not report.checked:
        reason = next((result.reason for result in report.results if result.reason), "no value was judged")
        is_refused = all(result.verdict == "unsupported" for result in report.results)
        hint = "choose operators and dtypes that the target supports" if is_refused else "check the whole operator"
        if is_refused and "impl" in report.target:
            hint += ". If the function needs certain shapes or parameters, declare them with --assume"
        raise UsageError(f"nothing was checked: {reason}", hint)
    if report.too_wide and not has_baseline:
        result = report.too_wide[0]
        raise UsageError(
            f"{result.op} was not checked in {result.dtype}: the derived bound is too wide for {result.too_wide}",
            "keep the formula's steps in a wider dtype, as with `x.float()`, or check the operator in one",
        )
    if report.sweeps and all(item.reason for item in report.sweeps):
        reasons = ", ".join(dict.fromkeys(item.reason for item in report.sweeps))
        raise UsageError(f"nothing was swept: {reasons}", "choose a narrow dtype that the target supports")
    if report.large and all(item.reason for item in report.large):
        raise UsageError(f"no large array was checked: {report.large[0].reason}", "choose a narrower dtype")
    for item in report.large:
        if item.reason.startswith(NO_MEMORY):
            raise UsageError(f"{item.op} was not checked on a large array: {item.reason}", "free some, or leave it out")
    if report.has_undecided and not has_baseline:
        raise UsageError("a sweep left values undecided", "let the reference judge more of them with --decide")
