"""`opspec check` as pytest tests, one for each clause."""

import inspect
import warnings
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any

import pytest

from spec_impl.check import prepare
from spec_impl.errors import UsageError
from spec_impl.results import FAULTS, Result, summary
from spec_impl.spec.catalog import Catalog
from spec_impl.stages import run_check

__all__ = ["clause_tests"]


def clause_tests(
    *names: str,
    impl: Callable[..., Any] | str | None = None,
    target: str | None = None,
    python: str | Path | None = None,
    cpp: str | Path | None = None,
    cxxflags: str = "",
    dtypes: Iterable[str] = (),
    device: str = "cpu",
    mode: str = "eager",
    seed: int = 0,
    timeout: float | None = None,
    known_faults: Iterable[str] = (),
) -> Callable[..., None]:
    """A test function with a case for each clause. Assign it to a name that starts with `test_`.

    `names` are operators or clause IDs, and the keywords are those of `opspec check`. `impl` is a function defined at
    the top level of a file, or `"FILE.py:FUNC"`. A broken MUST fails, a broken SHOULD warns, and a clause that the
    target supports in no dtype is skipped. The clauses in `known_faults` are expected to fail, and must.
    """
    catalog = Catalog.load()
    try:
        known = {catalog.clause(name).id for name in _listed(known_faults)}
        build, tasks = prepare(
            catalog,
            names,
            _listed(dtypes),
            target=target,
            python=python,
            impl=_location(impl),
            cpp=Path(cpp) if cpp else None,
            cxxflags=cxxflags,
            device=device,
            mode=mode,
            timeout=timeout,
        )
    except UsageError as error:
        error.add_note(error.help)
        raise

    @cache
    def results_of(operator: str) -> list[Result] | UsageError:
        try:
            return run_check(build, [task for task in tasks if task.signature.operator.name == operator], seed).results
        except UsageError as error:  # kept, so that each clause does not start the target again
            return error

    def test(operator: str, clause: str) -> None:
        if isinstance(everything := results_of(operator), UsageError):
            raise RuntimeError(f"{everything}\n{everything.help}")
        if not any(result.checked for result in everything):
            raise RuntimeError(f"nothing was checked: {everything[0].reason}")
        results = [result for result in everything if result.clause == clause]
        if not results:  # an open clause has a result only for a crash or a hang
            return
        verdict, description = summary.worst(results), "\n".join(map(_description, summary.findings(results)))
        if verdict in FAULTS:
            pytest.fail(description, pytrace=False)
        if verdict == "warn":
            warnings.warn(description, stacklevel=1)
        if verdict in ("unsupported", "not-run"):
            pytest.skip(f"{verdict}: {results[0].reason}")

    expected = pytest.mark.xfail(reason="a known fault", raises=pytest.fail.Exception, strict=True)
    pairs = dict.fromkeys(
        (task.signature.operator.name, clause) for task in tasks for clause in task.wanted if clause.level != "variant"
    )
    cases = [
        pytest.param(
            name,
            clause.id,
            id=clause.id if clause.operator == name else f"{name}:{clause.id}",
            marks=[expected] if clause.id in known else [],
        )
        for name, clause in pairs
    ]
    return pytest.mark.parametrize(("operator", "clause"), cases)(test)


def _listed(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _location(impl: Callable[..., Any] | str | None) -> str | None:
    """The function runs in another process, which finds it by its file and name."""
    if impl is None or isinstance(impl, str):
        return impl
    function = inspect.unwrap(impl)
    if not inspect.isfunction(function) or function.__globals__.get(function.__name__) is not impl:
        raise UsageError(
            f"{impl!r} is not a function at the top level of a file", 'wrap it in one, or give "FILE.py:FUNC"'
        )
    return f"{inspect.getfile(function)}:{function.__name__}"


def _description(finding: summary.Finding) -> str:
    lines = [f"{finding.shown.verdict} {finding.subject} in {finding.dtypes}: {finding.extent}"]
    lines += [f"  {label:<10}{text}" for label, text in finding.fields.items()]
    return summary.printable("\n".join([*lines, "", finding.example.repro if finding.example else ""]))
