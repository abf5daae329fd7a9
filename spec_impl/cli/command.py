"""What every command does differently from typer's own."""

from copy import copy
from typing import Any

from typer.core import TyperCommand, TyperOption

from spec_impl.cli.output import print_note
from spec_impl.errors import UsageError

# These choose neither what is checked nor where it is written, so a later one may override a script's default.
_MAY_BE_OVERRIDDEN = ("--jobs", "--timeout")


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """typer would take an option's last value, and drop the others in silence."""
        for flag, values in self._single_options(ctx, args).items():
            if len(set(values)) < 2:
                continue
            message = f"{flag} takes one value, and was given {' and '.join(f'`{value}`' for value in values)}"
            if flag not in _MAY_BE_OVERRIDDEN:
                raise UsageError(message, "give it once, or run the command once for each")
            print_note(f"{message}: the last is used")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except (EOFError, BrokenPipeError) as error:  # typer would turn these into status 1
            raise RuntimeError(repr(error)) from error

    def _single_options(self, ctx: Any, args: list[str]) -> dict[str, list[str]]:
        """All the values of each option that takes one. They come from a copy in which those are repeatable."""
        twin = copy(self)
        twin.params = [copy(item) for item in self.params]
        single = [item for item in twin.params if isinstance(item, TyperOption) and not (item.multiple or item.is_flag)]
        for option in single:
            option.multiple = True
        given, _, _ = twin.make_parser(ctx).parse_args(list(args))
        return {option.opts[0]: given[option.name] for option in single if option.name in given}
