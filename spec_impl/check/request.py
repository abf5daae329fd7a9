"""From what a user asks for to a target and its tasks."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from spec_impl.check.matching import Matches
from spec_impl.check.planning import Task, formats_named, plan
from spec_impl.check.rules import checks
from spec_impl.check.rules.kinds import DeviceMonitor
from spec_impl.errors import UsageError, unknown
from spec_impl.results import Report
from spec_impl.spec.catalog import Catalog
from spec_impl.spec.model import SHARED, Clause, Kind, Operator
from spec_impl.targets.closures import carried
from spec_impl.targets.cpp import load_cpp
from spec_impl.targets.launch import interpreter
from spec_impl.targets.libraries import Library, LostFunction, UserFunction, named_by
from spec_impl.targets.options import make_target
from spec_impl.targets.target import Target
from spec_impl.terms import Terms

_FEW_TASKS, _FEW_QUICK_TASKS = 4, 24


@dataclass(frozen=True)
class Request:
    """The fields are the options of `opspec check`."""

    names: Sequence[str] = ()
    dtypes: Sequence[str] = ()
    to: Sequence[str] = ()
    target: str | None = None
    python: str | Path | None = None
    impl: Sequence[str | Callable[..., Any]] = ()
    setup: Sequence[str] = ()
    cpp: Path | None = None
    cxxflags: str = ""
    functors: Sequence[str] = ()
    device: str = "cpu"
    mode: str = "eager"
    timeout: float | None = None
    without: Sequence[str] = ()
    require: Sequence[str] = ()
    variants: Sequence[str] | None = None
    allow: Sequence[str] = ()
    assume: Sequence[str] = ()
    ulp: float | None = None
    quick: bool = False

    @property
    def subjects(self) -> Sequence[str]:
        """The names whose RFCs are enough. There are none if any operator or variant may be needed."""
        given = [named_by(item) if isinstance(item, str) else item for item in self.impl]
        if self.cpp or self.variants or len(given) > 1 or any(isinstance(item, Library) for item in given):
            return ()
        return self.names or [item.name for item in given if isinstance(item, UserFunction)]


@dataclass(frozen=True)
class Prepared:
    target: Target
    tasks: list[Task]
    about: dict[str, str] = field(default_factory=dict)  # the user's code, as a report's `target` names it
    matched: dict[str, str] = field(default_factory=dict)  # as in a report
    passed_over: dict[str, str] = field(default_factory=dict)
    specified: list[str] = field(default_factory=list)
    destinations: list[str] = field(default_factory=list)

    @property
    def is_short(self) -> bool:
        """Whether a second job's imports would take longer than its share of the tasks."""
        if self.target.terms.is_quick:
            return len(self.tasks) <= _FEW_QUICK_TASKS
        kernels = {(task.signature.operator, task.signature.fmt) for task in self.tasks}
        return len(kernels) == 1 and len(self.tasks) <= _FEW_TASKS

    def described(self, report: Report) -> Report:
        """The report of a run of the tasks, with all that was settled before it."""
        return replace(
            report,
            target=report.target | self.about,
            matched=self.matched,
            passed_over=self.passed_over,
            specified=self.specified,
            to=self.destinations,
        )


def prepare(catalog: Catalog, request: Request, baseline: Report | None = None) -> Prepared:
    """The target may have been started, to look into a library, so the caller must stop it.

    A function that the baseline has and the user's code has lost keeps its tasks, and shows as unsupported.
    """
    terms = Terms.parse(
        catalog.variants,
        without=request.without,
        require=request.require,
        variants=request.variants,
        allow=request.allow,
        assume=request.assume,
        ulp=request.ulp,
        quick=request.quick,
    )
    if request.cpp:
        return completed(catalog, request, _with_cpp(catalog, request, terms, baseline))
    if request.cxxflags or request.functors:
        option = "--functor" if request.functors else "--cxxflags"
        raise UsageError(f"{option} needs --cpp", f"give --cpp a C++ source file, or leave out {option}")
    target = _target(request, terms)
    try:
        if request.impl:
            return completed(catalog, request, _with_functions(catalog, request, target, baseline))
        return completed(catalog, request, Prepared(target, _tasks(catalog, request, request.names or _added(catalog))))
    except BaseException:
        target.stop()
        raise


def completed(catalog: Catalog, request: Request, prepared: Prepared) -> Prepared:
    _require_possible(prepared.target)
    _require_known_names(prepared.target.terms, {task.signature.operator for task in prepared.tasks})
    return replace(
        prepared,
        tasks=_without_devices(prepared.tasks) if prepared.target.adapter.is_on_cpu else prepared.tasks,
        specified=catalog.specified,
        destinations=sorted(fmt.name for fmt in formats_named(request.to)) if request.to else [],
    )


def _target(request: Request, terms: Terms) -> Target:
    return make_target(
        "torch" if request.target is None and request.impl else request.target,
        python=request.python,
        setup=request.setup,
        device=request.device,
        mode=request.mode,
        timeout=request.timeout,
        terms=terms,
    )


def _tasks(catalog: Catalog, request: Request, names: Sequence[str]) -> list[Task]:
    return plan(catalog, names, request.dtypes, request.to)


def _added(catalog: Catalog) -> list[str]:
    """The operators of the user's RFCs, which are selected unless others are."""
    return [operator.name for rfc in catalog.added for operator in rfc.operators]


def _operators(tasks: Sequence[Task]) -> set[str]:
    """Returns the tasks' operators, without the topics, which have no function of their own."""
    return {task.signature.operator.name for task in tasks if task.signature.operator.kind is not Kind.TOPIC}


def _has_topic(tasks: Sequence[Task]) -> bool:
    return any(task.signature.operator.kind is Kind.TOPIC for task in tasks)


def _operator_of(catalog: Catalog, function: UserFunction, tasks: Sequence[Task]) -> str:
    """Returns the operator that is selected, or else the one whose name the function has."""
    if selected := _operators(tasks):
        return selected.pop()
    if function.name.lower() not in catalog.specified:
        hint = f"select that one too, as in `opspec check add {tasks[0].signature.operator.name} --impl {function}`"
        raise UsageError(f"which operator does `{function.name}` implement? None has that name", hint)
    return function.name.lower()


def _with_cpp(catalog: Catalog, request: Request, terms: Terms, baseline: Report | None) -> Prepared:
    assert request.cpp
    if request.target or request.impl or request.setup or (request.device, request.mode) != ("cpu", "eager"):
        raise UsageError("--cpp is a target of its own", "leave out --target, --impl, --setup, --device and --mode")
    tasks = _tasks(catalog, request, request.names or _added(catalog))
    adapter = load_cpp(request.cpp, request.cxxflags, request.functors, catalog, [task.signature for task in tasks])
    earlier = {(result.op, result.dtype) for result in baseline.results} if baseline else set()
    tasks = [
        task
        for task in tasks
        if adapter.is_about(task.signature) or (task.signature.operator.name, task.signature.fmt.name) in earlier
    ]
    if not tasks:
        has = ", ".join(sorted(adapter.defined) or request.functors)
        raise UsageError(f"{request.cpp.name} has no function for what was selected", f"it defines {has}")
    target = Target(adapter, interpreter(request.python), request.timeout, terms=terms)
    return Prepared(target, tasks, matched=dict(adapter.matched), passed_over=dict(adapter.passed_over))


def _with_functions(catalog: Catalog, request: Request, target: Target, baseline: Report | None) -> Prepared:
    given = list(dict.fromkeys(named_by(item) if isinstance(item, str) else carried(item) for item in request.impl))
    about = {"impl": ", ".join(map(str, given))}
    if len(given) == 1 and isinstance(function := given[0], UserFunction):
        target.adapter = replace(target.adapter, impl=function)
        tasks = _for_one_function(catalog, request, function)
        if _has_topic(tasks):
            target.functions = {_operator_of(catalog, function, tasks): function}
        return Prepared(target, tasks, about)

    matches, libraries = Matches(catalog), [item for item in given if isinstance(item, Library)]
    for item in given:
        if isinstance(item, UserFunction):
            matches.add_function(item)
    named = dict(matches.functions)
    for library in libraries:
        listing, version = target.look_into(library)
        matches.add_library(library, listing)
        if version and len(given) == 1:
            about["impl_version"] = version
    earlier = [name for name in baseline.matched if name in catalog.operators] if baseline and libraries else []
    target.functions = {name: LostFunction(libraries[0], name) for name in earlier} | matches.functions
    tasks = _for_each_function(catalog, request, list(target.functions))
    if (unchecked := named.keys() - _operators(tasks)) and not _has_topic(tasks):
        raise UsageError(f"nothing selected is about {named[min(unchecked)]}", "select it, or leave out its --impl")
    target.turn_to(next(iter(target.functions)) if _has_topic(tasks) else tasks[0].signature.operator.name)
    matched = {name: item.name for name, item in matches.functions.items()}
    return Prepared(target, tasks, about, matched, matches.passed_over)


def _for_one_function(catalog: Catalog, request: Request, function: UserFunction) -> list[Task]:
    """Returns the tasks for a single function. Its name only matters if no operator is selected."""
    names = request.names or _added(catalog)
    if not request.names and (not names or function.name.lower() in catalog.by_name):
        matches = Matches(catalog)
        matches.add_function(function)
        names = [name for name in matches.functions if name in names or not names] or names
    tasks = _tasks(catalog, request, names)
    if len(_operators(tasks)) > 1:
        hint = f"name one, as in `opspec check {min(_operators(tasks))} --impl {function}`"
        raise UsageError("--impl stands for one operator, and several were selected", hint)
    return tasks


def _for_each_function(catalog: Catalog, request: Request, operators: list[str]) -> list[Task]:
    """Shared clauses that are selected alone hold for the operators that have a function."""
    tasks = _tasks(catalog, request, request.names or sorted(operators, key=list(catalog.operators).index))
    if all(name.lower().partition(".")[0] == SHARED for name in request.names):
        tasks = [task for task in tasks if task.signature.operator.name in operators] or tasks
    if lacking := _operators(tasks) - set(operators):
        raise UsageError(f"no --impl is for {min(lacking)}", "add one, or do not select that operator")
    return tasks


def _require_possible(target: Target) -> None:
    """A required feature that is never sent would pass unseen."""
    adapter = target.adapter
    unsent = {
        "strides": "" if adapter.has_views else f"the arrays of {adapter.name} are always contiguous",
        "in-place": adapter.lacks_destination(is_in_place=True),
        "out": adapter.lacks_destination(is_in_place=False),
    }
    for feature in target.terms.require:
        is_unsent = adapter.is_scalar and feature != "gradients"
        if reason := "the target has only scalar functions" if is_unsent else unsent.get(feature):
            raise UsageError(f"`{feature}` cannot be required: {reason}", "leave it out of --require")


def _require_known_names(terms: Terms, operators: Iterable[Operator]) -> None:
    """An assumption that is about no operator would leave every call in."""
    known = [{*item.operands, "dout", *item.parameters, *item.driven} for item in operators]
    every_name = set().union(*known)
    for assumption in terms.assumptions:
        if strange := assumption.names - every_name:
            error = unknown("name", min(strange), sorted(every_name))
            raise UsageError(f"{error} in the assumption `{assumption.text}`", error.help)
        if not any(assumption.names <= names for names in known):
            raise UsageError(f"no selected operator has all the names in `{assumption.text}`", "check each by itself")


def _without_devices(tasks: list[Task]) -> list[Task]:
    def kept(clauses: list[Clause]) -> list[Clause]:
        return [clause for clause in clauses if not isinstance(checks().get(clause.check), DeviceMonitor)]

    if not any(kept(task.wanted) for task in tasks):
        raise UsageError("nothing to check: the selected clause is about another device", "choose one with --device")
    return [Task(task.signature, kept(task.clauses), kept(task.wanted)) for task in tasks if kept(task.wanted)]
