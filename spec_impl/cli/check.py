"""`opspec check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from spec_impl.cli import options
from spec_impl.cli.output import console, long_progress, print_note, progress
from spec_impl.errors import UsageError
from spec_impl.files import real_path
from spec_impl.terms import FEATURES

if TYPE_CHECKING:
    from spec_impl.check import Prepared, Task
    from spec_impl.results import Report

_TARGETS = (
    "spec_impl (the default), torch (the default with --impl or --setup), numpy, jax, paddle, tensorflow, mlx, "
    "array-api:MODULE, or your adapter as FILE.py:CLASS."
)
_WITHOUT = f"Send no calls with these: {', '.join(FEATURES)}."


def check(
    names: Annotated[list[str] | None, Argument(metavar="[OP-OR-CLAUSE]...", help="Default: all.")] = None,
    target: Annotated[str | None, Option(metavar="NAME", help=_TARGETS)] = None,
    python: options.Python = None,
    impl: options.Impl = None,
    setup: options.Setup = None,
    cpp: options.Cpp = None,
    functor: options.Functor = None,
    cxxflags: options.Cxxflags = "",
    spec: options.Spec = None,
    device: options.Device = "cpu",
    mode: options.Mode = "eager",
    dtype: Annotated[list[str] | None, Option(metavar="NAME", help="Only this dtype or group. Repeatable.")] = None,
    to: options.To = None,
    without: Annotated[list[str] | None, Option(metavar="FEATURE,...", help=_WITHOUT)] = None,
    require: Annotated[
        list[str] | None, Option(metavar="FEATURE,...", help="Refusing one of these is a fault.")
    ] = None,
    variants: Annotated[list[str] | None, Option(metavar="none|NAME,...", help="Permit only these variants.")] = None,
    ulp: Annotated[
        float | None, Option(metavar="N", help="Your own limit on the error, in place of the clauses' tolerances.")
    ] = None,
    seed: options.Seed = 0,
    exhaustive: Annotated[
        bool, Option("--exhaustive", help="Also try every input, where there are up to 2^32.")
    ] = False,
    decide: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Disagreements that the reference judges in a sweep. Default: 2^18."),
    ] = None,
    large: Annotated[bool, Option("--large", help="Also try an array of more than 2^31 elements.")] = False,
    jobs: Annotated[int | None, Option(min=1, metavar="N", help="Processes. Default: one a core, up to 3.")] = None,
    timeout: Annotated[
        float | None, Option(min=0.1, metavar="SECONDS", help="For one call. Default: 20, or 300 compiled.")
    ] = None,
    json: Annotated[Path | None, Option(metavar="FILE", help="Write the report as JSON.")] = None,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Write the report as JUnit XML.")] = None,
    markdown: options.Markdown = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the error against the input, as SVG or PNG.")
    ] = None,
    baseline: Annotated[
        Path | None, Option(metavar="FILE", help="Fail only on what differs from this JSON report.")
    ] = None,
) -> None:
    """Hold a target to the clauses."""
    from spec_impl.authoring.validate import valid_catalog
    from spec_impl.check import Request, collect_garbage_rarely, default_jobs, prepare
    from spec_impl.report.outputs import Outputs
    from spec_impl.report.terminal import print_report
    from spec_impl.results import compare, read_report
    from spec_impl.stages import Progress, require_work_done, run_check
    from spec_impl.sweep.share import Limits

    if decide and not exhaustive:
        raise UsageError("--decide needs --exhaustive", "add --exhaustive, or leave out --decide")
    catalog = valid_catalog(spec or ())
    earlier = read_report(baseline) if baseline else None
    request = Request(
        names or (),
        dtype or (),
        to=to or (),
        target=target,
        python=python,
        impl=impl or (),
        setup=setup or (),
        cpp=cpp,
        cxxflags=cxxflags,
        functors=functor or (),
        device=device,
        mode=mode,
        timeout=timeout,
        without=without or (),
        require=require or (),
        variants=variants or None,
        ulp=ulp,
    )
    prepared = prepare(catalog, request, earlier)
    build, tasks = prepared.target, prepared.tasks
    if baseline and earlier:
        _require_same_settings(baseline, earlier, prepared)
    outputs = Outputs(json, junit, markdown, plot)
    rewritten = json if json and baseline and real_path(json) == real_path(baseline) else None
    outputs.require_writable(inputs=[*catalog.added_files, *build.files(), None if rewritten else baseline])
    collect_garbage_rarely()
    sweeps = Limits(decided=decide or Limits.decided) if exhaustive else None
    report = run_check(
        build,
        tasks,
        seed,
        jobs or default_jobs(),
        sweeps=sweeps,
        large=large,
        progress=Progress(progress, long_progress),
    )
    report = prepared.described(report)

    comparison = compare(earlier, report) if earlier else None
    try:
        if report.checked or report.has_faults:  # an empty report must not replace a good one
            stored = _updated_baseline(rewritten, report, tasks) if rewritten else None
            outputs.write(report, catalog, comparison, stored)
    finally:
        print_report(console(), report, catalog, comparison)
    if comparison.fails_baseline if comparison else report.has_faults:
        raise typer.Exit(1)
    require_work_done(report, accepts_undecided=comparison is not None)


def _require_same_settings(path: Path, baseline: "Report", prepared: "Prepared") -> None:
    if baseline.terms != (terms := prepared.target.terms):
        was, now = (str(item) or "no --without, --require, --variants or --ulp" for item in (baseline.terms, terms))
        raise UsageError(f"{path} was made with {was}, and this check has {now}", "give the same, or write it again")
    # A cast's result covers all of its destinations together.
    if not baseline.has_destinations(prepared.destinations) and any(task.signature.to for task in prepared.tasks):
        again = f"give --to {','.join(baseline.to)}" if baseline.to else "leave out --to"
        raise UsageError(f"{path} was made with other destinations for its casts", f"{again}, or write it again")


def _updated_baseline(path: Path, report: "Report", tasks: list["Task"]) -> "Report":
    from spec_impl.results import read_report, unconfirmed, updated

    old = read_report(path)  # again, since a check of other operators may have written it meanwhile
    # Where a whole operator was checked, a stored clause that it no longer has goes too.
    whole = {(op, dtype) for task in tasks if task.wanted == task.clauses for op, _, dtype in task.keys}
    selected = {key for task in tasks for key in task.keys}
    selected |= {result.key for result in old.results if (result.op, result.dtype) in whole}
    if held := unconfirmed(old, report, selected):
        clauses = ", ".join(dict.fromkeys(result.clause for result in held))
        print_note(f"{path} keeps its results for {clauses}: only --exhaustive or --large tries those inputs again")
    return updated(old, report, selected)
