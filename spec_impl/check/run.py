"""A whole check: choosing what to examine, examining it, and collecting the report."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from spec_impl.check.elementwise import check_tables
from spec_impl.check.examination import Examination
from spec_impl.check.inputs import Signature
from spec_impl.check.jobs import spread
from spec_impl.check.results import FAULTS, Report, Result, merged
from spec_impl.check.rules import checks
from spec_impl.check.rules.kinds import Trials
from spec_impl.check.symbolic import check_compiler
from spec_impl.check.trials import run_trials
from spec_impl.check.validate import require_names
from spec_impl.errors import UsageError
from spec_impl.formats import DTYPES, Format, dtypes_named
from spec_impl.reference import functions
from spec_impl.spec.catalog import Catalog
from spec_impl.spec.model import RESULT, SHARED, Clause, Operator
from spec_impl.targets.calls import Call, Trouble
from spec_impl.targets.target import Target


@dataclass(frozen=True)
class Task:
    signature: Signature
    clauses: list[Clause]  # all that hold for it
    wanted: list[Clause]


def plan(catalog: Catalog, names: Sequence[str] = (), dtypes: Sequence[str] = (), to: Sequence[str] = ()) -> list[Task]:
    """`names` are operators and clause IDs, and `to` the dtypes that a cast casts to. Nothing stands for all."""
    selection = _select(catalog, names or list(catalog.operators))
    formats, destinations = formats_named(dtypes), formats_named(to)
    if to and not any(operator.is_cast for operator in selection):
        raise UsageError("--to is about a cast, and none was selected", "leave it out")
    tasks = []
    for operator, chosen in selection.items():
        require_names(catalog.clauses_of(operator.name), operator)
        for signature in (
            item for fmt in operator.dtypes if fmt in formats for item in Signature.all_of(operator, fmt)
        ):
            clauses = _clauses_for(catalog, signature)
            wanted = [clause for clause in clauses if clause in chosen]
            if wanted and (signature.to is None or signature.to in destinations):
                tasks.append(Task(signature, clauses, wanted))
    if not tasks:
        declared = dict.fromkeys(task.signature.fmt.name for task in plan(catalog, names)) if dtypes else ()
        hint = f"choose from {', '.join(declared)}" if declared else "select other operators or clauses"
        raise UsageError("nothing to check: no selected clause holds for those operators and dtypes", hint)
    return tasks


def check(
    target: Target, tasks: Sequence[Task], seed: int = 0, jobs: int = 1, done: Callable[[Task], None] | None = None
) -> Report:
    """The report does not depend on `jobs`. `done` is told of each task as it ends."""
    results: dict[int, list[Result]] = {}
    version = ""
    with closing(spread(partial(_examine_in_job, seed), target, tasks, jobs)) as answers:
        for number, answer in answers:
            version, results[number] = answer
            if done:
                done(tasks[number])
    about = {"name": "", "version": version} | target.adapter.describe()
    by_task = {str(tasks[number].signature): results[number] for number in sorted(results)}
    return Report(about, merged(result for found in by_task.values() for result in found), seed, by_task=by_task)


def _examine_in_job(seed: int, target: Target, task: Task) -> tuple[str, list[Result]]:
    if not target.version:
        target.start()
    return target.version, examine(target, task, seed)


def examine(target: Target, task: Task, seed: int) -> list[Result]:
    examination = Examination(target, task.signature, task.clauses, seed)
    # The shared clauses watch every call, so what they find must not depend on the clauses selected beside them.
    needed = task.clauses if any(clause.operator == SHARED for clause in task.wanted) else task.wanted
    # What stopped the result, and the gradients. The two are apart, since a C++ file may define only gradients.
    obstacles: dict[bool, Trouble | None] = {}
    if task.signature.operator.elementwise:
        # Nothing is asked of the result of a cast that should be refused.
        if any(clause.is_requirement and clause.rows for clause in task.clauses):
            obstacles[False] = check_tables(examination, [RESULT])
        gradients = _gradients(task.clauses, task.signature.fmt)
        if gradients and any(clause.is_about_gradient for clause in needed):
            obstacles[True] = check_tables(examination, gradients)
    else:
        obstacles[False] = obstacles[True] = _probe(examination)
    for clause, check in examination.checks_of(Trials):
        if clause in needed and not obstacles.get(clause.is_about_gradient, obstacles.get(False)):
            run_trials(examination, clause, check)
    check_compiler(examination, task.wanted)
    for clause, result in examination.results.items():
        if (obstacle := obstacles.get(clause.is_about_gradient, obstacles.get(False))) and obstacle.is_refusal:
            examination.refuse([clause], obstacle)
        elif obstacle and result.verdict == "not-run":
            result.reason = f"{obstacle.kind} on the plainest inputs: {obstacle.headline}"
    results = [(clause, examination.results[clause]) for clause in task.wanted]
    return [result for clause, result in results if clause.is_requirement or result.verdict in FAULTS]


def _probe(examination: Examination) -> Trouble | None:
    """An operator with only prose clauses is probed with their first trials. Two crashes or hangs give it up."""
    fatal: list[tuple[Clause, Call, Trouble]] = []
    for clause, check in examination.checks_of(Trials):
        trial = next(iter(check.function(examination.signature, examination.rng(clause.check))), None)
        if not (trial and trial.expected) or trial.judges_dtype:
            continue
        call = trial.call.pick(0)
        if not (trouble := examination.probe(call)) or not trouble.is_fatal:
            return trouble if trouble and trouble.is_refusal and not fatal else None
        fatal.append((clause, call, trouble))
        if len(fatal) == 2:
            for blamed, call, cause in fatal:
                examination.results[blamed].count(1, 1)
                examination.results[blamed].worsen(cause.kind, examination.witness(call, blamed).trouble(cause))
            return trouble
    return None


def _select(catalog: Catalog, names: Sequence[str]) -> dict[Operator, set[Clause]]:
    selection: dict[Operator, set[Clause]] = {}
    shared: set[Clause] = set()
    for name in names:
        if name.lower() == SHARED:
            shared |= set(catalog.clauses_of(SHARED))
        elif "." not in name:
            operator = catalog.operator(name)
            selection.setdefault(operator, set()).update(catalog.clauses_of(operator.name), catalog.clauses_of(SHARED))
        elif not (clause := catalog.clause(name)).is_requirement:
            raise UsageError(
                f"`{clause.id}` is {'a variant' if clause.level == 'variant' else 'open'}, so it cannot be broken",
                "check its operator",
            )
        elif clause.operator == SHARED:
            shared.add(clause)
        else:
            selection.setdefault(catalog.operators[clause.operator], set()).add(clause)
    # Shared clauses hold for the operators named beside them, or else for all.
    return {operator: selection.get(operator, set()) | shared for operator in selection or catalog.operators.values()}


def formats_named(names: Sequence[str]) -> set[Format]:
    return {fmt for text in names for name in text.split(",") for fmt in dtypes_named(name)} or set(DTYPES.values())


def _clauses_for(catalog: Catalog, signature: Signature) -> list[Clause]:
    operator, fmt = signature.operator, signature.fmt
    own = catalog.clauses_of(operator.name)
    own = [clause for clause in own if fmt in clause.rule_dtypes or any(map(signature.has, clause.rows))]
    # The shared rules for gradients are about one operand beside another. They need the reference's gradients, and
    # cannot require those where the operator's own RFC does not.
    has_pairs = len(operator.operands) > 1 and _gradients(own, fmt) == list(operator.operands)
    has_pairs &= any(clause.is_about_gradient and clause.level == "MUST" for clause in own)
    has_pairs &= all(operator.reference_name(name) in functions() for name in operator.operands)
    return own + [
        clause
        for clause in catalog.clauses_of(SHARED)
        if (operator.elementwise or not checks()[clause.check].elementwise_only)
        and (has_pairs or not clause.is_about_gradient)
    ]


def _gradients(clauses: list[Clause], fmt: Format) -> list[str]:
    outputs = {row.output for clause in clauses if clause.is_requirement for row in clause.rows if fmt in row.dtypes}
    names = next((row.inputs for clause in clauses for row in clause.rows), {})
    return [name for name in names if name in outputs]
