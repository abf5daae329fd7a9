"""`opspec compare`."""

from typing import Annotated

import typer
from typer import Argument, Option

from spec_impl.cli import options
from spec_impl.cli.check import run_and_report
from spec_impl.targets.launch import head_start

_KERNEL = "A function or a module. With no name, it is KernelBench's ModelNew."
_REFERENCE = "The same in plain torch. With no name, it is KernelBench's Model."
_INPUTS = "A function that returns the example. Default: get_inputs, beside the reference."


def compare(
    context: typer.Context,
    kernel: Annotated[str, Argument(metavar="KERNEL.py[:NAME]", help=_KERNEL)],
    reference: Annotated[str, Argument(metavar="REFERENCE.py[:NAME]", help=_REFERENCE)],
    inputs: Annotated[str | None, Option(metavar="FILE.py:FUNC", help=_INPUTS)] = None,
    dtype: Annotated[
        str | None, Option(metavar="NAME", help="Cast the example's floats and the modules to it.")
    ] = None,
    device: Annotated[str | None, Option(metavar="NAME", help="For the kernel. Default: the example's.")] = None,
    python: options.Python = None,
    setup: options.Setup = None,
    mode: options.Mode = "eager",
    without: Annotated[
        list[str] | None, Option(metavar="FEATURE,...", help="Do not vary these: sizes, strides, gradients.")
    ] = None,
    allow: options.Allow = None,
    assume: options.Assume = None,
    quick: options.Quick = False,
    seed: options.Seed = 0,
    timeout: options.Timeout = None,
    json: options.Json = None,
    junit: options.Junit = None,
    markdown: options.Markdown = None,
    baseline: options.Baseline = None,
    verbose: options.Verbose = False,
) -> None:
    """Hold a kernel to its own torch reference."""
    context.with_resource(head_start("torch", python, setup, None))

    from spec_impl.check import Request
    from spec_impl.comparing import device_of, prepare_comparison
    from spec_impl.inference.files import load_problem
    from spec_impl.report.outputs import Outputs
    from spec_impl.report_files import ReportFiles
    from spec_impl.spec.catalog import Catalog

    files, catalog = ReportFiles(Outputs(json, junit, markdown, None), baseline), Catalog.shared()
    problem = load_problem(reference, inputs, dtype)
    request = Request(
        python=python,
        setup=setup or (),
        device=device or device_of(problem.example),
        mode=mode,
        timeout=timeout,
        without=without or (),
        allow=allow or (),
        assume=assume or (),
        quick=quick,
    )
    compared = prepare_comparison(
        catalog, request, problem.kernel(kernel, request.device), problem.reference, problem.example
    )
    context.with_resource(compared.prepared.target)
    files.require_usable(catalog, compared.prepared, problem.files)
    run_and_report(lambda: compared.run(seed), catalog, compared.prepared, files, verbose)
