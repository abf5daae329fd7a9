"""`opspec test`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from spec_impl.cli.output import console
from spec_impl.errors import UsageError


def test(
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="[RFC.md]...", help="Pages or folders. Default: all of opspec's.")
    ] = None,
    update: Annotated[bool, typer.Option("--update", help="Write what the examples give into the pages.")] = False,
) -> None:
    """Run the code blocks and validate the clauses."""
    from spec_impl.authoring.pages import check_pages, pages_under, project_pages
    from spec_impl.report import pages
    from spec_impl.report.terminal import verdict_text
    from spec_impl.results import printable

    out, results = console(), []
    for result in check_pages(pages_under(paths) if paths else project_pages(), update):
        if not (result.blocks or result.ran or result.errors):
            continue
        results.append(result)
        verdict = "fail" if result.failures else "pass" if result.ran else "not-run"
        out.print(Text.assemble(verdict_text(verdict, 8), printable(pages.page_line(result))))
        for place in result.updated:
            out.print(Text(f"updated {printable(str(place))}", "yellow"))
        for skip in pages.skips(result):
            out.print(Text(f"skipped {printable(skip)}", "dim"))
        if result.failures:
            out.print("".join(f"\n{printable(problem)}\n" for problem in pages.problems(result)))
    failed = any(result.failures for result in results)
    if not failed and not any(result.ran for result in results):
        raise UsageError(
            "nothing was tested", "a page needs a `pycon` block that can run here, a clause table or an array operator"
        )
    gap = "" if results[-1].failures else "\n"
    out.print(Text(gap + pages.counts(results), "bold red" if failed else "bold"))
    raise typer.Exit(1 if failed else 0)
