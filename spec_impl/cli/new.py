"""`opspec new`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from spec_impl.cli.output import console


def new(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The operator's, such as leaky_relu.")],
    array: Annotated[bool, typer.Option("--array", help="An operator on whole arrays, given in plain torch.")] = False,
) -> None:
    """Start an RFC and its reference, in ./specs if there is one and otherwise here."""
    from spec_impl.authoring.template import start_rfc

    started = start_rfc(name, Path("specs") if Path("specs").is_dir() else Path(), array)
    file = shlex.quote(str(started.rfc))
    rules = "the declaration" if array else "the clauses"
    console().print(f"Wrote {started.rfc} and {started.reference}. Edit {rules} and the formula, and then:")
    console().print(f"  opspec test {file}\n  opspec check --spec {file} --impl FILE.py:{started.operator}")
