"""The ordinary check: each task goes to the driver for its kind, and then to its prose clauses."""

import gc
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from spec_impl.check.arrays import array_driver
from spec_impl.check.arrays import driver as arrays
from spec_impl.check.blame import note_unsent
from spec_impl.check.checker import Checker
from spec_impl.check.compilers import check_compiler
from spec_impl.check.elementwise import driver as elementwise
from spec_impl.check.jobs import spread
from spec_impl.check.measuring import output_name
from spec_impl.check.planning import Task, gradients_required
from spec_impl.check.prose import probe_by_rules, run_own_calls
from spec_impl.check.rules.kinds import OwnCalls
from spec_impl.errors import keeping
from spec_impl.oracle import Variants, has_formula
from spec_impl.results import BROKEN, FAULTS, Accuracy, Result
from spec_impl.spec.model import BY_ARRAY, RESULT, SHARED, Clause, Kind
from spec_impl.targets.replies import Trouble
from spec_impl.targets.target import Target

_IS_INTERPRETED = '"triton.runtime.interpreter" in sys.modules and os.environ.get("TRITON_INTERPRET", "0") != "0"'


@dataclass(frozen=True)
class Checked:
    """What the ordinary check found for one task."""

    results: list[Result]
    variants: Variants  # those that the result takes
    version: str  # of the target
    library_version: str = ""  # of the one that the user's function is in
    accuracy: Sequence[Accuracy] = ()
    is_interpreted: bool = False  # whether that function runs in Triton's interpreter
    is_partial: bool = False  # whether the task was interrupted


@dataclass(frozen=True)
class _Obstacles:
    """What left nothing to check. The two are apart, since a C++ file may define only gradients."""

    result: Trouble | None
    gradients: Trouble | None

    def before(self, clause: Clause) -> Trouble | None:
        return self.gradients if clause.is_about_gradient else self.result


def check_tasks(
    target: Target,
    tasks: Sequence[Task],
    seed: int = 0,
    jobs: int = 1,
    done: Callable[[str], None] | None = None,
    afterwards: Callable[[list[Result]], None] | None = None,
) -> list[Checked]:
    """Returns what each task found, in their order, whatever `jobs` is. `done` is told of each as it ends."""
    checked: dict[int, Checked] = {}

    def in_order() -> list[Checked]:
        return [checked[number] for number in sorted(checked)]

    with keeping(in_order), closing(spread(partial(check_task, seed=seed), target, tasks, jobs)) as answers:
        for number, answer in answers:
            checked[number] = answer
            if afterwards and not answer.is_partial:
                afterwards(answer.results)
            if done and not answer.is_partial:
                done(str(tasks[number].signature))
    return in_order()


def check_task(target: Target, task: Task, seed: int) -> Checked:
    if has_formula(task.signature):  # this imports torch, while the target's process is still importing its framework
        import spec_impl.enclosure  # noqa: F401
    if not target.version:
        target.start()
    target.first_crash, target.controls = None, {}
    checker = Checker(target, task.signature, task.clauses, seed)

    def broken_so_far() -> Checked:
        """A clause that has passed so far may yet break, so it is left out."""
        broken = [clause for clause in task.wanted if checker.results[clause].verdict in BROKEN]
        return Checked(checker.finished(broken), frozenset(), target.version, target.library_version, is_partial=True)

    with keeping(broken_so_far):
        checked = _check(checker, task)
    gc.collect(1)  # a driver's cycles hold large arrays, which the count of objects does not show
    return checked


def _check(checker: Checker, task: Task) -> Checked:
    target = checker.target
    # The shared clauses watch every call, so what they find must not depend on the clauses selected beside them.
    needed = task.clauses if any(clause.operator == SHARED for clause in task.wanted) else task.wanted
    obstacles = _check_values(checker, with_gradients=any(clause.is_about_gradient for clause in needed))
    for clause, check in checker.checks_of(OwnCalls):
        if clause in needed and not obstacles.before(clause):
            run_own_calls(checker, clause, check)
    check_compiler(checker, task.wanted)
    report_any_crash(checker, task.wanted)
    checker.distrust_chance()
    if not obstacles.result:
        note_unsent(checker)
    for clause, result in checker.results.items():
        if (obstacle := obstacles.before(clause)) and obstacle.is_refusal:
            checker.refuse([clause], obstacle)
        elif obstacle and result.verdict == "not-run":
            result.reason = f"{obstacle.kind} on the simplest inputs: {obstacle.headline}"
    shown = [clause for clause in task.wanted if clause.is_requirement or checker.results[clause].verdict in FAULTS]
    measured = {output_name(row.output) for clause in task.wanted for row in clause.rows if row.rounds_reference}
    accuracy = [record for record in checker.accuracy if record.output in measured]
    can_tell = bool(target.adapter.impl) and target.is_running  # a new worker has not met the kernel
    is_interpreted = can_tell and target.evaluate("import os, sys", _IS_INTERPRETED) is True
    return Checked(
        checker.finished(shown),
        frozenset(checker.variants),
        target.version,
        target.library_version,
        accuracy,
        is_interpreted,
    )


def report_any_crash(checker: Checker, wanted: Sequence[Clause]) -> None:
    """Many calls are made only to probe or to simplify, and no clause judges them. A crash in one still counts."""
    crash, checker.target.first_crash = checker.target.first_crash, None
    if not crash or any(result.verdict == "crash" for result in checker.results.values()):
        return
    call, trouble = crash
    clause = next((clause for clause in checker.clauses_on_layouts if clause in wanted), wanted[0])
    checker.report_trouble(clause, call, trouble, checker.writer(call, clause))


def _check_values(checker: Checker, with_gradients: bool) -> _Obstacles:
    kind = checker.signature.operator.kind
    if kind is Kind.TOPIC:
        obstacle = probe_by_rules(checker)
        return _Obstacles(obstacle, obstacle)
    drivers = dict.fromkeys(BY_ARRAY, arrays.check_values) | {Kind.ARRAY: array_driver.check_values}
    driver = drivers.get(kind, elementwise.check_tables)
    # Nothing is asked of the result of a cast that should be refused.
    has_values = kind in BY_ARRAY or any(clause.is_requirement and clause.rows for clause in checker.clauses)
    obstacle = driver(checker, [RESULT]) if has_values else None
    checker.lacks_dtype = bool(obstacle and obstacle.is_refusal)
    # A target that lacks an argument has no gradient with it. Trying one would report all its gradients as refused.
    lacks_argument = checker.lacks_dtype and checker.signature.keywords
    with_gradients &= not (checker.answers_nothing and kind in BY_ARRAY)
    if with_gradients and not lacks_argument and (gradients := gradients_required(checker.clauses, checker.signature)):
        return _Obstacles(obstacle, driver(checker, gradients))
    return _Obstacles(obstacle, obstacle)
