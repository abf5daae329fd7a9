"""From what a user asks for to a target and its tasks."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from spec_impl.check.planning import Task, plan
from spec_impl.errors import UsageError
from spec_impl.results import Report
from spec_impl.spec.catalog import Catalog
from spec_impl.targets.adapter import UserFunction
from spec_impl.targets.cpp import load_cpp
from spec_impl.targets.options import interpreter, make_target, user_function
from spec_impl.targets.target import Target


def prepare(
    catalog: Catalog,
    names: Sequence[str],
    dtypes: Sequence[str],
    *,
    to: Sequence[str] = (),
    target: str | None = None,
    python: str | Path | None = None,
    impl: str | Sequence[str] | None = None,
    cpp: Path | None = None,
    cxxflags: str = "",
    device: str = "cpu",
    mode: str = "eager",
    timeout: float | None = None,
    baseline: Report | None = None,
) -> tuple[Target, list[Task]]:
    impls = [impl] if isinstance(impl, str) else list(dict.fromkeys(impl or ()))
    if (
        not names and len(impls) < 2
    ):  # a user's RFC selects its own operators, or the one that the user's function is named after
        own = [operator.name for rfc in catalog.added for operator in rfc.operators]
        names = [name for name in own if impls and impls[0].endswith(f":{name}")] or own
    if cpp:
        if target or impls or device != "cpu" or mode != "eager":
            raise UsageError("--cpp is a target of its own", "leave out --target, --impl, --device and --mode")
        tasks = plan(catalog, names, dtypes, to)
        adapter = load_cpp(cpp, cxxflags, catalog.operators.values())
        # A function that the baseline has and the file has lost must show as unsupported.
        earlier = {(result.op, result.dtype) for result in baseline.results} if baseline else set()
        tasks = [
            task
            for task in tasks
            if adapter.defines(task.signature) or (task.signature.operator.name, task.signature.fmt.name) in earlier
        ]
        if not tasks:
            raise UsageError(
                f"{cpp.name} has no function for what was selected", f"it defines {', '.join(sorted(adapter.defined))}"
            )
        return Target(adapter, interpreter(python), timeout), tasks
    if cxxflags:
        raise UsageError("--cxxflags needs --cpp", "give --cpp a C++ source file, or leave out --cxxflags")

    build = make_target(target, python=python, impl=next(iter(impls), None), device=device, mode=mode, timeout=timeout)
    if len(impls) > 1:
        build.functions = _by_operator(catalog, impls)
        tasks = plan(catalog, names or list(build.functions), dtypes, to)
        return build, _for_each_function(build.functions, tasks)
    if not (function := build.adapter.impl):
        return build, plan(catalog, names, dtypes, to)
    hint = f"name one, as in `opspec check sgn --impl {impls[0]}`"
    try:
        names = names or [catalog.operator(function.name).name]
    except UsageError:
        raise UsageError(f"which operator does `{function.name}` implement?", hint) from None
    tasks = plan(catalog, names, dtypes, to)
    if len({task.signature.operator for task in tasks}) > 1:
        raise UsageError("--impl stands for one operator, and several were selected", hint)
    return build, tasks


def _by_operator(catalog: Catalog, impls: Sequence[str]) -> dict[str, UserFunction]:
    functions: dict[str, UserFunction] = {}
    for function in dict.fromkeys(map(user_function, impls)):
        try:
            name = catalog.operator(function.name).name
        except UsageError:
            hint = "with several --impl, name each function after its operator"
            raise UsageError(f"which operator does `{function.name}` implement?", hint) from None
        if name in functions:
            raise UsageError(f"{functions[name]} and {function} both implement {name}", "check one at a time")
        functions[name] = function
    return functions


def _for_each_function(functions: Mapping[str, UserFunction], tasks: list[Task]) -> list[Task]:
    """The tasks, if they leave out no function and need no other."""
    selected = {task.signature.operator.name for task in tasks}
    if unchecked := functions.keys() - selected:
        raise UsageError(f"nothing selected is about {functions[min(unchecked)]}", "select it, or leave out its --impl")
    if lacking := selected - functions.keys():
        raise UsageError(f"no --impl is for {min(lacking)}", "add one, or do not select that operator")
    return tasks
