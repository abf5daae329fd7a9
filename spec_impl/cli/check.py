"""`opspec check`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from spec_impl.cli import options
from spec_impl.cli.output import console, long_progress, progress
from spec_impl.errors import UsageError

_TARGETS = "spec_impl (the default), torch (the default with --impl), numpy, jax, paddle or tensorflow."


def check(
    names: Annotated[list[str] | None, Argument(metavar="[OP-OR-CLAUSE]...", help="Default: all.")] = None,
    target: Annotated[str | None, Option(metavar="NAME", help=_TARGETS)] = None,
    python: options.Python = None,
    impl: Annotated[str | None, Option(metavar="FILE.py:FUNC", help="Your function in place of the target's.")] = None,
    cpp: Annotated[Path | None, Option(metavar="FILE", help="Your C++ scalar functions as the target.")] = None,
    cxxflags: Annotated[str, Option(metavar="FLAGS", help="More flags for $CXX.")] = "",
    spec: options.Spec = None,
    device: options.Device = "cpu",
    mode: options.Mode = "eager",
    dtype: Annotated[list[str] | None, Option(metavar="NAME", help="Only this dtype or group. Repeatable.")] = None,
    to: options.To = None,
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
    baseline: Annotated[
        Path | None, Option(metavar="FILE", help="Fail only on what differs from this JSON report.")
    ] = None,
) -> None:
    """Hold a target to the clauses."""
    from spec_impl.check import request, run
    from spec_impl.check.jobs import collect_garbage_rarely, default_jobs
    from spec_impl.check.validate import added_rfcs, valid_catalog
    from spec_impl.report.changes import compare
    from spec_impl.report.json_file import read_report
    from spec_impl.report.outputs import Outputs
    from spec_impl.report.terminal import print_report
    from spec_impl.sweep.exhaustive import require_sweeps, sweep
    from spec_impl.sweep.large import check_large, require_large
    from spec_impl.sweep.selection import narrow, widened
    from spec_impl.sweep.share import Limits

    catalog = valid_catalog(spec or ())
    if not names and (own := [operator.name for rfc in added_rfcs(catalog, spec or ()) for operator in rfc.operators]):
        names = [name for name in own if impl and impl.endswith(f":{name}")] or own
    earlier = read_report(baseline) if baseline else None
    build, tasks = request.prepare(
        catalog,
        names or (),
        dtype or (),
        to=to or (),
        target=target,
        python=python,
        impl=impl,
        cpp=cpp,
        cxxflags=cxxflags,
        device=device,
        mode=mode,
        timeout=timeout,
        baseline=earlier,
    )
    destinations = sorted(fmt.name for fmt in run.formats_named(to)) if to else []
    if earlier and earlier.to != destinations and any(task.signature.to for task in tasks):
        # A cast's result covers all of its destinations together.
        again = f"give --to {','.join(earlier.to)}" if earlier.to else "leave out --to"
        raise UsageError(f"{baseline} was made with other destinations for its casts", f"{again}, or write it again")
    outputs, function = Outputs(json, junit, markdown), build.adapter.impl
    outputs.require_writable(
        inputs=[*(spec or ()), cpp, function.path if function else None, None if baseline == json else baseline]
    )
    if exhaustive:
        require_sweeps(tasks)
    elif decide:
        raise UsageError("--decide needs --exhaustive", "add --exhaustive, or leave out --decide")
    if large:
        require_large(build, tasks)
    collect_garbage_rarely()
    jobs, examined = jobs or default_jobs(), widened(tasks) if exhaustive or large else tasks
    with progress(len(tasks)) as advance:
        report = run.check(build, examined, seed, jobs, lambda task: advance(str(task.signature)))
    report.specified, report.to = list(catalog.operators), destinations
    if exhaustive:
        with long_progress() as update:
            sweep(build, tasks, report, jobs, Limits(decided=decide or Limits.decided), update)
    if large:
        with progress(len({task.signature.operator for task in tasks})) as advance:
            check_large(build, tasks, report, advance)
    if exhaustive or large:
        narrow(report, tasks)

    comparison = compare(earlier, report) if earlier else None
    try:
        outputs.write(report, catalog, comparison)
    finally:
        print_report(console(), report, catalog, comparison)
    if comparison.fails_baseline if comparison else report.has_faults:
        raise typer.Exit(1)
    if not report.checked:
        reason = next((result.reason for result in report.results if result.reason), "no value was judged")
        is_refused = all(result.verdict == "unsupported" for result in report.results)
        hint = "choose operators and dtypes that the target supports" if is_refused else "check the whole operator"
        raise UsageError(f"nothing was checked: {reason}", hint)
    if exhaustive and all(item.reason for item in report.sweeps):
        reasons = ", ".join(dict.fromkeys(item.reason for item in report.sweeps))
        raise UsageError(f"nothing was swept: {reasons}", "choose a narrow dtype that the target supports")
    if large and all(item.reason for item in report.large):
        raise UsageError(f"no large array was checked: {report.large[0].reason}", "choose a narrower dtype")
    if report.has_undecided and not comparison:
        raise UsageError("a sweep left values undecided", "let the reference judge more of them with --decide")
