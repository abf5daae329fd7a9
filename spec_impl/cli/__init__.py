"""The `opspec` command. It takes charge of signals before it imports anything slow."""

import atexit
import gc
import sys
from collections.abc import Sequence

from spec_impl.cli.signals import StopSignals


def main(arguments: Sequence[str] | None = None) -> None:
    atexit.register(gc.freeze)  # or Python would look for garbage among all that was imported, as it leaves
    status = None
    with StopSignals() as signals:
        from spec_impl.cli.commands import run

        status = run(arguments, signals)
    sys.exit(signals.status or status)
