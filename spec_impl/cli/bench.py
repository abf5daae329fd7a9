"""opspec bench."""

import importlib.util
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from spec_impl.cli.options import Device
from spec_impl.cli.output import console, progress
from spec_impl.errors import UsageError
from spec_impl.files import read_text, require_outputs, require_writable, write_all

_PAGE_LIMIT = 1 << 20
_SUITES = (
    "headline, calls, elementary, operators, rows, layers, shapes, layouts, dtypes, casts, gradients, contraction, "
    "reductions, worst-case or first-call (repeatable), or summary for a choice from them. Default: all."
)


def bench(
    operators: Annotated[list[str] | None, Argument(metavar="[OP]...", help="Operators to time. Default: all.")] = None,
    suites: Annotated[list[str] | None, Option("--suite", metavar="NAME", help=_SUITES)] = None,
    powers: Annotated[
        list[int] | None,
        Option("--size", metavar="N", min=0, max=30, help="Time 2^N elements (repeatable). Default: each suite's own."),
    ] = None,
    device: Device = "cpu",
    rounds: Annotated[int, Option(min=2, metavar="N", help="How many times to take turns with the peers.")] = 11,
    compiled: Annotated[bool, Option("--compile", help="Time torch.compile too: seconds a case.")] = False,
    json: Annotated[Path | None, Option(metavar="FILE", help="Write every measurement.")] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw the ratios, as .svg, .png or .pdf.")] = None,
    page: Annotated[Path | None, Option(metavar="FILE", help="Replace the marked tables of a Markdown page.")] = None,
) -> None:
    """Time the kernels beside the fastest of torch, torch.compile and NumPy, and beside a plain copy."""
    from spec_impl.bench import cases, run, tables

    chosen = cases.select(suites or [], operators or [], powers or [])
    if not chosen:
        raise UsageError("those suites have none of those operators", "leave out --suite")
    _check_outputs(json, plot, page)

    def reported() -> Iterator[tuple[str, cases.Case]]:
        with progress(len(chosen)) as advance:
            for suite, case in chosen:
                yield suite, case
                advance(f"{suite}: {case.title}")

    results = run.run(reported(), device, rounds, compiled)
    console().print("\n\n".join(f"{name}\n{text}" for name, text in tables.sections(results).items()))

    def contents() -> Iterator[tuple[Path, str | bytes]]:
        if json:
            yield json, results.as_json()
        if page:
            yield page, tables.updated_page(read_text(page, _PAGE_LIMIT), results)
        if plot:
            from spec_impl.bench.plot import plot as draw

            yield plot, draw(results, plot.suffix[1:])

    write_all(contents())


def _check_outputs(json: Path | None, plot: Path | None, page: Path | None) -> None:
    """Fail before the minutes of measuring."""
    from spec_impl.spec.catalog import rfc_paths

    if page:
        require_writable(page)
    require_outputs([json, plot], inputs=[page, *rfc_paths()])
    if plot and plot.suffix not in (".svg", ".png", ".pdf"):
        raise UsageError(f"cannot tell the format of {plot}", "end its name in .svg, .png or .pdf")
    if plot and not importlib.util.find_spec("matplotlib"):
        raise UsageError("--plot needs matplotlib", "run `pip install matplotlib`")
    if page and "<!-- bench: " not in read_text(page, _PAGE_LIMIT):
        raise UsageError(f"{page} marks no table", "add `<!-- bench: headline -->` and then `<!-- /bench -->`")
