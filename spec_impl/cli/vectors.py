"""`opspec vectors`."""

import sys
from itertools import chain
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from spec_impl.cli import options
from spec_impl.cli.streams import is_output_lost
from spec_impl.errors import UsageError


def vectors(
    names: Annotated[list[str], Argument(metavar="OP-OR-CLAUSE...")],
    dtype: options.Dtypes = None,
    to: options.To = None,
    count: Annotated[int, Option(min=1, metavar="N", help="Inputs for each dtype and output.")] = 2000,
    seed: options.Seed = 0,
    spec: options.Spec = None,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Default: standard output.")] = None,
) -> None:
    """Export test vectors as JSON Lines."""
    from spec_impl.authoring.validate import valid_catalog
    from spec_impl.check import plan
    from spec_impl.files import write_atomically
    from spec_impl.report.outputs import Outputs
    from spec_impl.vectors.choose import vectors
    from spec_impl.vectors.lines import to_line

    catalog = valid_catalog(spec or ())
    tasks = plan(catalog, names, dtype or (), to or ())
    Outputs(output).require_writable(inputs=catalog.added_files)
    lines = (to_line(vector) for task in tasks for vector in vectors(task, count, seed))
    if (first := next(lines, None)) is None:
        raise UsageError("those clauses have no test vectors", "name an operator that has clauses of its own")
    if output:
        write_atomically(output, first + "".join(lines))
        return
    for line in chain([first], lines):
        sys.stdout.write(line)
        if is_output_lost():  # as after `| head`
            break
