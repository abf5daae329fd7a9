"""`opspec list` and `opspec show`."""

from typing import Annotated

import typer

from spec_impl.cli.output import console


def list_operators() -> None:
    """List the operators."""
    from spec_impl.report.clauses import operator_table
    from spec_impl.spec.catalog import Catalog

    console().print(operator_table(Catalog.load()))
    console().print(
        "\n`opspec show NAME` gives its signature and clauses, and `opspec show conventions` the shared ones."
    )


def show(name: Annotated[str, typer.Argument(metavar="CLAUSE-OR-OP")]) -> None:
    """Show a clause with its basis and link, or an operator's signature and all its clauses."""
    from spec_impl.report.clauses import print_clauses
    from spec_impl.spec.catalog import Catalog

    print_clauses(console(), Catalog.load(), name)
