"""`opspec explain`."""

from typing import Annotated

import typer
from typer import Argument, Option

from spec_impl.cli import options
from spec_impl.cli.output import console, print_note
from spec_impl.errors import UsageError, unknown

# So that `-7` and `-inf` are values.
SETTINGS = {"ignore_unknown_options": True}


def explain(
    context: typer.Context,
    operator: Annotated[str, Argument(metavar="OP")],
    values: Annotated[
        list[str] | None, Argument(metavar="VALUE...", help="Such as -0.0, nan, 3+4j, 2**31-1 or '[1, 2]'.")
    ] = None,
    shape: Annotated[
        list[str] | None,
        Option(metavar="SIZES", help="Give atol and rtol for an operand of this shape, such as 8,4096. Repeatable."),
    ] = None,
    dtype: Annotated[str | None, Option(metavar="NAME", help="Default: int64, float32 or complex64.")] = None,
    to: Annotated[str | None, Option(metavar="NAME", help="The dtype that a cast casts to.")] = None,
    dout: Annotated[str | None, Option(metavar="VALUE", help="Explain the gradients, for this upstream one.")] = None,
    axes: Annotated[
        str | None, Option(metavar="A", help="The axes to work along, or a contraction's count or two lists.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="A parameter's value, or an operand's own dtype. Repeatable."),
    ] = None,
    target: Annotated[
        list[str] | None, Option(metavar="NAME", help="Also ask this build, or `all`. Repeatable.")
    ] = None,
    python: Annotated[list[str] | None, Option(metavar="PATH", help="Where to look for builds. Repeatable.")] = None,
    impl: options.Impl = None,
    setup: options.Setup = None,
    cpp: options.Cpp = None,
    functor: options.Functor = None,
    cxxflags: options.Cxxflags = "",
    device: options.Device = "cpu",
    mode: options.Mode = "eager",
    spec: options.Spec = None,
    markdown: Annotated[bool, Option("--markdown", help="Format for a review.")] = False,
) -> None:
    """Give the right answer for one input and why, or the tolerances for a shape."""
    from spec_impl.authoring.validate import valid_catalog
    from spec_impl.explain import question
    from spec_impl.explain.tolerances import Tolerances
    from spec_impl.report import explanation
    from spec_impl.spec.addresses import repository
    from spec_impl.spec.catalog import site_address

    values = values or []
    for text in (operator, *values):
        if text.startswith("--"):
            raise unknown(
                "option", text, (flag for known in context.command.params for flag in known.opts if flag[0] == "-")
            )
    has_target = target or impl or setup or cpp or functor or cxxflags
    if not has_target and (python or device != "cpu" or mode != "eager"):
        raise UsageError("--python, --device and --mode are about a target", "add --target NAME, or --target all")
    if shape and (values or dout or has_target):
        raise UsageError(
            "--shape gives a result's tolerances on ordinary data", "leave out the values, --dout and targets"
        )
    catalog = valid_catalog(spec or (), about=[] if impl or cpp else [operator])
    if markdown and not (site_address() or repository()):
        print_note("no address is known for the clauses' links. Set OPSPEC_SITE or OPSPEC_REPOSITORY")
    if shape:
        pairs = Tolerances.of(question.samplers_for(catalog, operator, shape, dtype, axes, to, settings or ()), catalog)
        console().print(
            explanation.tolerances_to_markdown(pairs) if markdown else explanation.tolerances_to_text(pairs)
        )
        return
    found = question.explain(catalog, operator, values, dtype, dout, axes, to, settings or ())
    if has_target:
        from spec_impl.check import Request
        from spec_impl.explain.builds import consult

        request = Request(
            impl=impl or (),
            setup=setup or (),
            cpp=cpp,
            functors=functor or (),
            cxxflags=cxxflags,
            device=device,
            mode=mode,
        )
        consult(found.answers, catalog, request, target or (), python or ())
    console().print(explanation.to_markdown(found) if markdown else explanation.to_text(found))
    if any(built.mark.is_fault for answer in found.answers for built in answer.builds):
        raise typer.Exit(1)
