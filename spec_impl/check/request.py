"""From what a user asks for to a target and its tasks."""

from collections.abc import Sequence
from pathlib import Path

from spec_impl.check.planning import Task, plan
from spec_impl.errors import UsageError
from spec_impl.results import Report
from spec_impl.spec.catalog import Catalog
from spec_impl.targets.cpp import load_cpp
from spec_impl.targets.options import interpreter, make_target
from spec_impl.targets.target import Target


def prepare(
    catalog: Catalog,
    names: Sequence[str],
    dtypes: Sequence[str],
    *,
    to: Sequence[str] = (),
    target: str | None = None,
    python: str | Path | None = None,
    impl: str | None = None,
    cpp: Path | None = None,
    cxxflags: str = "",
    device: str = "cpu",
    mode: str = "eager",
    timeout: float | None = None,
    baseline: Report | None = None,
) -> tuple[Target, list[Task]]:
    if not names:  # a user's RFC selects its own operators, or the one that the user's function is named after
        own = [operator.name for rfc in catalog.added for operator in rfc.operators]
        names = [name for name in own if impl and impl.endswith(f":{name}")] or own
    if cpp:
        if target or impl or device != "cpu" or mode != "eager":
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

    build = make_target(target, python=python, impl=impl, device=device, mode=mode, timeout=timeout)
    if not (function := build.adapter.impl):
        return build, plan(catalog, names, dtypes, to)
    hint = f"name one, as in `opspec check sgn --impl {impl}`"
    try:
        names = names or [catalog.operator(function.name).name]
    except UsageError:
        raise UsageError(f"which operator does `{function.name}` implement?", hint) from None
    tasks = plan(catalog, names, dtypes, to)
    if len({task.signature.operator for task in tasks}) > 1:
        raise UsageError("--impl stands for one operator, and several were selected", hint)
    return build, tasks
