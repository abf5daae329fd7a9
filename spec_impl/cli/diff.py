"""`opspec diff`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from spec_impl.cli import options
from spec_impl.cli.output import console
from spec_impl.errors import UsageError


def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD.json")],
    new: Annotated[Path, typer.Argument(metavar="NEW.json")],
    markdown: options.Markdown = None,
) -> None:
    """Show what a change fixed and broke."""
    from spec_impl.report.outputs import Outputs
    from spec_impl.report.terminal import print_changes
    from spec_impl.results import compare, printable, read_report
    from spec_impl.spec.catalog import Catalog

    outputs, catalog = Outputs(markdown=markdown), Catalog.load()
    outputs.require_writable(inputs=[old, new])
    before, after = read_report(old), read_report(new)
    if not {result.key for result in before.results} & {result.key for result in after.results}:
        raise UsageError("the reports have no operator and dtype in common", "check the same ones on both builds")
    comparison = compare(before, after)
    if comparison.left_out:
        comparison.notes.append(
            f"{comparison.left_out} results of {old.name} are not in {new.name}, and are not compared"
        )
    outputs.write(after, catalog, comparison)
    console().print(Text(printable(f"{before.title} → {after.title}"), "bold"))
    print_changes(console(), comparison, catalog)
    if comparison.has_regression:
        raise typer.Exit(1)
