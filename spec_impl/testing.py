"""`opspec check` from Python: as one call that returns a report, or as pytest tests."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

from spec_impl.accurate import assert_accurate
from spec_impl.authoring.validate import valid_catalog
from spec_impl.check import Prepared, Request, prepare
from spec_impl.errors import Interrupted, UsageError, showing_help
from spec_impl.report.outputs import Outputs
from spec_impl.report.terminal import report_text
from spec_impl.report_files import ReportFiles
from spec_impl.results import FAULTS, Report, Result, summary
from spec_impl.spec.catalog import Catalog
from spec_impl.stages import require_work_done, run_check, sweep_limits
from spec_impl.targets.launch import head_start

__all__ = ["assert_accurate", "check", "clause_tests", "compare"]

_Names = str | Iterable[str]
_File = str | Path | None
_Impl = str | Path | Callable[..., Any]


@dataclass(repr=False)
class _Returned(Report):
    """A report that prints as the terminal shows it, in an assertion's message too."""

    matches_baseline: bool | None = None
    _text: Callable[[], str] = field(default=str, compare=False)

    @property
    def ok(self) -> bool:
        return super().ok if self.matches_baseline is None else self.matches_baseline and bool(self.checked)

    def __repr__(self) -> str:
        return self._text()


def check(
    *names: str,
    seed: int = 0,
    exhaustive: bool = False,
    decide: int | None = None,
    large: bool = False,
    jobs: int = 1,
    baseline: _File = None,
    json: _File = None,
    junit: _File = None,
    markdown: _File = None,
    plot: _File = None,
    verbose: bool = False,
    **options: Any,
) -> Report:
    """Checks a target, and returns the report. It has `ok`, and `results` and `accuracy` as the JSON report does.

    `names` are operators or clause IDs. The keywords are the options of `opspec check`. Those not shown here are
    `impl`, `target`, `python`, `setup`, `cpp`, `functor`, `cxxflags`, `spec`, `dtype` (or `dtypes`), `to`, `device`,
    `mode`, `without`, `require`, `assume`, `variants`, `allow`, `ulp`, `quick` and `timeout`. One that is repeatable
    there takes one value or a list. `impl` may also be any callable, which runs in a process of its own. With a
    `baseline`, `ok` says whether the report matches it. Where the command would end with status 2, this raises
    `UsageError` or `ok` is false.
    """
    with showing_help(), ExitStack() as workers:
        workers.enter_context(head_start(*map(options.get, ("target", "python", "setup", "cpp"))))
        _require_at_least(seed=(seed, 0), decide=(decide, 1), jobs=(jobs, 1))
        sweeps = sweep_limits(exhaustive, decide)
        files = ReportFiles(Outputs(*map(_path, (json, junit, markdown, plot))), _path(baseline))
        catalog, prepared = _prepared(names, files.earlier, **options)
        workers.enter_context(prepared.target)
        files.require_usable(catalog, prepared)
        run = partial(run_check, prepared.target, prepared.tasks, seed, jobs or 1, sweeps=sweeps, large=large)
        return _report_of(run, catalog, prepared, files, verbose)


def compare(
    kernel: Callable[..., Any],
    reference: Callable[..., Any],
    example: Any,
    *,
    without: _Names = (),
    assume: _Names = (),
    allow: _Names = (),
    quick: bool = False,
    seed: int = 0,
    device: str | None = None,
    mode: str = "eager",
    python: str | Path | None = None,
    setup: _Names = (),
    timeout: float | None = None,
    baseline: _File = None,
    json: _File = None,
    junit: _File = None,
    markdown: _File = None,
    verbose: bool = False,
) -> Report:
    """Holds a kernel to its own reference on many calls like the example, and returns the report that `check` does.

    Both are callables on torch tensors, and may be modules. `example` is a tuple with the arguments of one call. The
    kernel runs in a process of its own, on the example's device. The keywords are the options of `opspec compare`.
    """
    with showing_help(), ExitStack() as workers:
        workers.enter_context(head_start("torch", python, setup, None))
        from spec_impl.comparing import carried_kernel, device_of, prepare_comparison
        from spec_impl.inference.binding import as_arguments

        _require_at_least(seed=(seed, 0), timeout=(timeout, 0.1))
        files = ReportFiles(Outputs(*map(_path, (json, junit, markdown, None))), _path(baseline))
        catalog, example = Catalog.shared(), as_arguments(example)
        request = Request(
            python=python,
            setup=_listed(setup),
            device=device or device_of(example),
            mode=mode,
            timeout=timeout,
            without=_listed(without),
            allow=_listed(allow),
            assume=_listed(assume),
            quick=quick,
        )
        compared = prepare_comparison(catalog, request, carried_kernel(kernel), reference, example)
        workers.enter_context(compared.prepared.target)
        files.require_usable(catalog, compared.prepared)
        return _report_of(partial(compared.run, seed), catalog, compared.prepared, files, verbose)


def _report_of(
    run: Callable[[], Report], catalog: Catalog, prepared: Prepared, files: ReportFiles, is_verbose: bool
) -> Report:
    try:
        report = prepared.described(run())
    except Interrupted as stop:
        found = map(_description, summary.findings(stop.found.results))
        stop.add_note("\n".join(["The check was interrupted, so any faults below are only some of them.", *found]))
        raise
    comparison = files.compare(report)
    files.write(report, catalog, prepared, comparison, warnings.warn)
    matches = None if comparison is None else not comparison.fails_baseline
    report = _Returned(
        **vars(report), matches_baseline=matches, _text=partial(report_text, report, catalog, comparison, is_verbose)
    )
    if report.ok:
        require_work_done(report, has_baseline=comparison is not None)
    return report


def clause_tests(
    *names: str,
    seed: int = 0,
    known_faults: _Names = (),
    exhaustive: bool = False,
    decide: int | None = None,
    large: bool = False,
    jobs: int = 1,
    **options: Any,
) -> Callable[..., None]:
    """A test function with a case for each clause. Assign it to a name that starts with `test_`.

    The keywords are those of `check`, without the files. A broken MUST fails, a broken SHOULD warns, and a clause that
    the target supports in no dtype is skipped. The clauses in `known_faults` are expected to fail, and must.
    """
    import pytest

    with showing_help():
        _require_at_least(seed=(seed, 0), decide=(decide, 1), jobs=(jobs, 1))
        sweeps = sweep_limits(exhaustive, decide)
        catalog, prepared = _prepared(names, None, **options)
        prepared.target.stop()  # the tests may run much later, or not at all
        known = {catalog.clause(name).id for name in _listed(known_faults)}
    target, tasks = prepared.target, prepared.tasks

    @cache
    def results_of(operator: str) -> list[Result] | UsageError:
        try:
            own = [task for task in tasks if task.signature.operator.name == operator]
            report = run_check(target, own, seed, jobs or 1, sweeps=sweeps, large=large)
            if not report.has_faults:
                require_work_done(report, has_baseline=False)
            return report.results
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


def _prepared(
    names: Sequence[str],
    baseline: Report | None,
    /,
    *,
    impl: _Impl | Iterable[_Impl] | None = None,
    target: str | None = None,
    python: str | Path | None = None,
    setup: _Names = (),
    cpp: str | Path | None = None,
    functor: _Names = (),
    cxxflags: str = "",
    spec: str | Path | Iterable[str | Path] = (),
    dtypes: _Names = (),
    dtype: _Names = (),
    to: _Names = (),
    device: str = "cpu",
    mode: str = "eager",
    without: _Names = (),
    require: _Names = (),
    variants: _Names | None = None,
    allow: _Names = (),
    assume: _Names = (),
    ulp: float | None = None,
    quick: bool = False,
    timeout: float | None = None,
) -> tuple[Catalog, Prepared]:
    _require_at_least(timeout=(timeout, 0.1))
    request = Request(
        names,
        _listed(dtypes) + _listed(dtype),
        to=_listed(to),
        target=target,
        python=python,
        impl=[item if callable(item) else str(item) for item in _listed(() if impl is None else impl)],
        setup=_listed(setup),
        cpp=Path(cpp) if cpp else None,
        cxxflags=cxxflags,
        functors=_listed(functor),
        device=device,
        mode=mode,
        timeout=timeout,
        ulp=ulp,
        without=_listed(without),
        require=_listed(require),
        variants=None if variants is None else _listed(variants),
        allow=_listed(allow),
        assume=_listed(assume),
        quick=quick,
    )
    catalog = valid_catalog([Path(path) for path in _listed(spec)], request.subjects)
    return catalog, prepare(catalog, request, baseline)


def _require_at_least(**limits: tuple[float | None, float]) -> None:
    """Each is a keyword's value, and the least that the command would take."""
    for name, (value, least) in limits.items():
        if value is not None and not value >= least:
            raise UsageError(f"`{name}` is {value}", f"it must be at least {least}")


def _path(given: _File) -> Path | None:
    return None if given is None else Path(given)


def _listed(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | Path) or callable(given) else list(given)


def _description(finding: summary.Finding) -> str:
    lines = [f"{finding.shown.verdict} {finding.subject} in {finding.dtypes}: {finding.extent}"]
    lines += [f"  {label:<10}{text}" for label, text in finding.fields.items()]
    return summary.printable("\n".join([*lines, "", finding.example.repro if finding.example else ""]))
