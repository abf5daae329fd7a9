"""Check builds, and record their results in results/ for the site. `make results` runs this on every build."""

import argparse
import sys
from pathlib import Path

from spec_impl.check import Request, collect_garbage_rarely, default_jobs, prepare
from spec_impl.errors import UsageError
from spec_impl.results import write_records
from spec_impl.results.summary import conclusion
from spec_impl.spec.catalog import Catalog
from spec_impl.stages import run_check

ROOT = Path(__file__).resolve().parents[1]
# Each operator, dtype and shape costs a compilation, so compiled mode gets one dtype of each kind.
DTYPES = {"eager": [], "compiled": ["int32", "float32", "complex64"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("builds", nargs="+", metavar="BUILD", help="a folder of .builds/, or a target installed here")
    parser.add_argument("--op", action="append", default=[], help="only this operator; repeatable")
    parser.add_argument("--mode", choices=DTYPES, default="eager")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--jobs", type=int, default=default_jobs())
    parser.add_argument("--into", type=Path, default=ROOT / "results", metavar="FOLDER")
    options = parser.parse_args()

    catalog = Catalog.load()
    operators = [catalog.operator(name).name for name in options.op]
    collect_garbage_rarely()
    for build in options.builds:
        name, _, release = build.partition("-")
        request = Request(
            operators,
            DTYPES[options.mode],
            target=name,
            python=ROOT / ".builds" / build if release else None,
            device=options.device,
            mode=options.mode,
        )
        prepared = prepare(catalog, request)
        report = run_check(prepared.target, prepared.tasks, jobs=options.jobs)
        write_records(options.into, report, catalog)
        print(f"{report.title}: {conclusion(report)}", flush=True)


if __name__ == "__main__":
    try:
        main()
    except UsageError as error:
        sys.exit(f"error: {error}")
