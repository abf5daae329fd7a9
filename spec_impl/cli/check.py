"""`opspec check`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from spec_impl.cli import options
from spec_impl.cli.output import console, long_progress, print_note, progress
from spec_impl.errors import Interrupted
from spec_impl.targets.launch import head_start
from spec_impl.terms import FEATURES

if TYPE_CHECKING:
    from spec_impl.check import Prepared
    from spec_impl.report_files import ReportFiles
    from spec_impl.results import Report
    from spec_impl.spec.catalog import Catalog

_TARGETS = (
    "spec_impl (the default), torch (the default with --impl or --setup), numpy, jax, paddle, tensorflow, mlx, "
    "array-api:MODULE, or your adapter as FILE.py:CLASS."
)
_WITHOUT = f"Send no calls with these: {', '.join(FEATURES)}."


def check(
    context: typer.Context,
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
    dtype: options.Dtypes = None,
    to: options.To = None,
    without: Annotated[list[str] | None, Option(metavar="FEATURE,...", help=_WITHOUT)] = None,
    require: Annotated[
        list[str] | None, Option(metavar="FEATURE,...", help="Refusing one of these is a fault.")
    ] = None,
    variants: Annotated[list[str] | None, Option(metavar="none|NAME,...", help="Permit only these variants.")] = None,
    allow: options.Allow = None,
    assume: options.Assume = None,
    quick: options.Quick = False,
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
    jobs: Annotated[int | None, Option(min=1, metavar="N", help="Processes. Default: up to 3, if they pay.")] = None,
    timeout: options.Timeout = None,
    json: options.Json = None,
    junit: options.Junit = None,
    markdown: options.Markdown = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the error against the input, as SVG or PNG.")
    ] = None,
    baseline: options.Baseline = None,
    verbose: options.Verbose = False,
) -> None:
    """Hold a target to the clauses."""
    context.with_resource(head_start(target, python, setup, cpp))

    from spec_impl.authoring.validate import valid_catalog
    from spec_impl.check import Request, default_jobs, prepare
    from spec_impl.report.outputs import Outputs
    from spec_impl.report_files import ReportFiles
    from spec_impl.stages import Progress, run_check, sweep_limits

    sweeps = sweep_limits(exhaustive, decide)
    files = ReportFiles(Outputs(json, junit, markdown, plot), baseline)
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
        allow=allow or (),
        assume=assume or (),
        ulp=ulp,
        quick=quick,
    )
    catalog = valid_catalog(spec or (), request.subjects)
    prepared = prepare(catalog, request, files.earlier)
    context.with_resource(prepared.target)
    files.require_usable(catalog, prepared)
    jobs = jobs or (1 if prepared.is_short and not sweeps else default_jobs())
    bars = Progress(progress, long_progress)
    run = partial(run_check, prepared.target, prepared.tasks, seed, jobs, sweeps=sweeps, large=large, progress=bars)
    run_and_report(run, catalog, prepared, files, verbose)


def run_and_report(
    run: Callable[[], "Report"], catalog: "Catalog", prepared: "Prepared", files: "ReportFiles", is_verbose: bool
) -> None:
    """Prints the report, writes its files, and ends with its status."""
    from spec_impl.check import collect_garbage_rarely
    from spec_impl.report.terminal import print_report
    from spec_impl.stages import require_work_done

    collect_garbage_rarely()
    try:
        report = run()
    except Interrupted as stop:
        _print_partial(prepared.described(stop.found), catalog)
        raise
    report = prepared.described(report)

    comparison = files.compare(report)
    try:
        files.write(report, catalog, prepared, comparison, print_note)
    finally:
        print_report(console(), report, catalog, comparison, is_verbose=is_verbose)
    if comparison.fails_baseline if comparison else report.has_faults:
        raise typer.Exit(1)
    require_work_done(report, has_baseline=comparison is not None)


def _print_partial(report: "Report", catalog: "Catalog") -> None:
    """A partial report is not compared with a baseline, in which all that was not reached would look lost."""
    from spec_impl.report.terminal import print_report

    if not report.results:
        console().print("The check was interrupted before it had any result. No file was written.", style="bold")
        return
    console().print("The check was interrupted. This is what it had found so far.\n", style="bold yellow")
    ending = "Interrupted: these results are partial, and what is not shown may be broken too. No file was written."
    print_report(console(), report, catalog, conclusion=ending)
