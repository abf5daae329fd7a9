"""Check builds, and record their results in results/ for the site. `make results` runs this on every build."""

import argparse
import json
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from spec_impl.check import Request, Task, collect_garbage_rarely, default_jobs, prepare
from spec_impl.errors import UsageError
from spec_impl.results import Build, Record, Report, Run, read_measurements, read_records, write_records
from spec_impl.results.records import tidy
from spec_impl.results.summary import conclusion
from spec_impl.site.conformance.differences import between_releases, rerun_of, script_of
from spec_impl.site.conformance.markup import count
from spec_impl.site.conformance.reruns import Key, Rerun, key_of, read_reruns, write_reruns
from spec_impl.site.conformance.standings import Standings
from spec_impl.spec.catalog import Catalog
from spec_impl.spec.model import RESULT, Kind
from spec_impl.stages import run_check
from spec_impl.sweep.share import Limits
from spec_impl.targets.target import Target

ROOT = Path(__file__).resolve().parents[1]
# Each operator, dtype and shape costs a compilation, so compiled mode gets the first of these that the operator has.
DTYPES = {"eager": [], "compiled": ["float32", "int32", "bool", "complex64", "float8_e4m3fn"]}
# The dtypes in which every input is tried. Those of float32 take two minutes for each operator.
SWEPT = ("float16", "bfloat16")
SWEPT_IN_FLOAT32 = ("torch", "spec_impl")
_MOST_SAMPLED = 2**30  # tries of one clause, outside a sweep
LIMITS = Limits(decided=2**24)  # an undecided value would leave its clauses without a verdict
WITHOUT_ERROR = ("sgn", "floor", "ceil", "trunc", "round", "real")  # whose exact result is a value of the dtype


def is_swept(task: Task, target: Target) -> bool:
    """True for a rounded function of one operand, so that its recorded error is that of all inputs."""
    operator, dtype = task.signature.operator, task.signature.fmt.name
    rounds = any(row.output == RESULT and row.rounds_reference for clause in task.clauses for row in clause.rows)
    is_unary = operator.kind is Kind.ELEMENTWISE and len(operator.operands) == 1
    if not (rounds and is_unary) or operator.name in WITHOUT_ERROR or target.adapter.is_compiled:
        return False
    return dtype in SWEPT or (dtype == "float32" and target.adapter.name in SWEPT_IN_FLOAT32)


def in_first_dtype(tasks: Sequence[Task], dtypes: Sequence[str]) -> list[Task]:
    by_preference = sorted(tasks, key=lambda task: dtypes.index(task.signature.fmt.name))
    first = {task.signature.operator.name: task.signature.fmt for task in reversed(by_preference)}
    return [task for task in tasks if task.signature.fmt == first[task.signature.operator.name]]


def check(target: Target, tasks: Sequence[Task], jobs: int, swept: Sequence[Task]) -> Report:
    parts = (([task for task in tasks if task not in swept], None), (swept, LIMITS))
    reports = [run_check(target, own, jobs=jobs, sweeps=sweeps) for own, sweeps in parts if own]
    return replace(
        reports[0],
        results=[result for report in reports for result in report.results],
        accuracy=[item for report in reports for item in report.accuracy],
    )


def check_shortly(target: Target, tasks: Sequence[Task], jobs: int, folder: Path) -> Report:
    """Sweeps float32 only where a recorded sweep found a fault. The other recorded sweeps keep their errors."""
    target.start()
    run = Run.of(target.adapter.describe() | {"version": target.version})
    errors = {item.key: item for item in read_measurements(folder) if item.run == run and item.exhaustive}
    faulty = {item.op for item in read_records(folder) if item.run == run and _is_from_a_long_sweep(item)}
    swept = [
        task
        for task in tasks
        if is_swept(task, target) and (task.signature.fmt.name in SWEPT or task.signature.operator.name in faulty)
    ]
    report = check(target, tasks, jobs, swept)
    return replace(
        report, accuracy=[item if item.exhaustive else errors.get(item.key, item) for item in report.accuracy]
    )


def _is_from_a_long_sweep(record: Record) -> bool:
    """Only a fault keeps its count of tries."""
    return record.checked > _MOST_SAMPLED


def run_scripts(python: Path, module: str, scripts: Sequence[str]) -> list[Rerun]:
    with TemporaryDirectory() as folder:
        paths = [Path(folder, f"script_{number}.py") for number in range(len(scripts))]
        for path, script in zip(paths, scripts, strict=True):
            path.write_text(script, "utf-8")
        command = [str(part) for part in (python, ROOT / "tools/run_scripts.py", module, *paths)]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise UsageError(f"{python} could not run the scripts: {done.stderr.strip()[-500:]}")
        answers = (json.loads(path.with_suffix(".json").read_text()) for path in paths)
        return [Rerun(outcome, tidy(message.partition("\n")[0])) for outcome, message in answers]


def rerun_differences(catalog: Catalog, folder: Path, builds: Path) -> None:
    """Where two releases' verdicts differ, runs the script on both, unless that has been done."""
    records, known = list(read_records(folder)), read_reruns(folder)
    scripts = {key_of(record.run.build, record.counterexample)[1] for record in records if record.counterexample}
    reruns = {(build, script): rerun for (build, script), rerun in known.items() if script in scripts}
    absent: set[Build] = set()
    # A script that overturns a pass moves the difference to the next release, so this goes round again.
    while due := _due(Standings(catalog, records, reruns=reruns), absent):
        for build, sources in due.items():
            if (python := builds / str(build) / "bin/python").exists():
                reruns |= zip(sources, run_scripts(python, build.name, list(sources.values())), strict=True)
                write_reruns(folder, reruns)
                print(f"{build}: ran {count(len(sources), 'script')} of its differences", flush=True)
            else:
                absent.add(build)
                print(f"{build} is not installed, so its differences are not confirmed", flush=True)


def _due(standings: Standings, absent: set[Build]) -> dict[Build, dict[Key, str]]:
    """The scripts that each build has yet to run."""
    due: dict[Build, dict[Key, str]] = {}
    steps = (pairs for name in standings.current for pairs in between_releases(standings, name).values())
    for pair in chain.from_iterable(steps):
        for side in pair:
            build, example = side.run.build, script_of(pair)
            if example and build not in absent and not rerun_of(standings, pair, side):
                due.setdefault(build, {})[key_of(build, example)] = example.repro
    return due


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("builds", nargs="*", metavar="BUILD", help="a folder of .builds/, or a target installed here")
    parser.add_argument("--op", action="append", default=[], help="only these operators, with commas between")
    parser.add_argument("--dtype", action="append", help="only these dtypes. An operator's other results are dropped.")
    parser.add_argument("--mode", choices=DTYPES, default="eager")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--short", action="store_true", help="sweep float32 only where a recorded sweep found a fault")
    parser.add_argument("--jobs", type=int, default=default_jobs())
    parser.add_argument("--into", type=Path, default=ROOT / "results", metavar="FOLDER")
    options = parser.parse_args()

    catalog = Catalog.load()
    operators = [catalog.operator(name).name for names in options.op for name in names.split(",")]
    collect_garbage_rarely()
    for build in options.builds:
        name, _, release = build.partition("-")
        request = Request(
            operators,
            options.dtype or DTYPES[options.mode],
            target=name,
            python=ROOT / ".builds" / build if release else None,
            device=options.device,
            mode=options.mode,
        )
        prepared = prepare(catalog, request)
        target, tasks = prepared.target, prepared.tasks
        if options.mode == "compiled" and not options.dtype:
            tasks = in_first_dtype(tasks, DTYPES["compiled"])
        if options.short:
            report = check_shortly(target, tasks, options.jobs, options.into)
        else:
            report = check(target, tasks, options.jobs, [task for task in tasks if is_swept(task, target)])
        write_records(options.into, report, catalog)
        print(f"{report.title}: {conclusion(report)}", flush=True)
    rerun_differences(catalog, options.into, ROOT / ".builds")


if __name__ == "__main__":
    try:
        main()
    except UsageError as error:
        sys.exit(f"error: {error}")
