"""The commands. Their modules parse arguments, and import what does the work only when they run."""

import traceback
from collections.abc import Sequence
from typing import Annotated

import typer

from spec_impl.cli import bench, browse, check, compare, diff, explain, new, prove, test, vectors
from spec_impl.cli.command import Command
from spec_impl.cli.output import print_error
from spec_impl.cli.signals import StopSignals
from spec_impl.cli.streams import quiet_streams
from spec_impl.errors import UsageError
from spec_impl.version import VERSION

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("list", cls=Command)(browse.list_operators)
app.command(cls=Command)(browse.show)
app.command(cls=Command)(test.test)
app.command(cls=Command)(check.check)
app.command(cls=Command)(compare.compare)
app.command(cls=Command)(diff.diff)
app.command(cls=Command, context_settings=prove.SETTINGS)(prove.prove)
app.command(cls=Command, context_settings=explain.SETTINGS)(explain.explain)
app.command(cls=Command)(vectors.vectors)
app.command(cls=Command)(new.new)
app.command(cls=Command)(bench.bench)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"opspec {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """A specification of tensor operators that runs."""


def run(arguments: Sequence[str] | None, signals: StopSignals) -> int | str | None:
    """Gives the exit status."""
    with quiet_streams() as out:
        status = _run(arguments, signals)
        out.flush()
        # A reader such as `head` may leave early. Any other failure has lost output that somebody wanted.
        if out.error and not isinstance(out.error, BrokenPipeError):
            print_error(UsageError(f"cannot write to standard output: {out.error.strerror}"))
            status = status or 2
    return status


def _run(arguments: Sequence[str] | None, signals: StopSignals) -> int | str | None:
    """Python gives 1 for an exception, which would say that the target is at fault."""
    try:
        app(arguments, prog_name="opspec")
    except SystemExit as stop:
        return stop.code
    except UsageError as error:
        print_error(error)
    except OSError as error:  # the machine's trouble, such as a full disk or a working folder that is gone
        print_error(UsageError(str(error)))
    except BaseException:
        if signals.status:
            return signals.status
        traceback.print_exc()
        print_error(UsageError("opspec failed, and has no verdict", "this is a bug: report it with the lines above"))
    return 2
