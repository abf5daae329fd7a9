"""The `opspec` command. It takes charge of signals before it imports anything slow."""

import atexit
import gc
import sys
from collections.abc import Sequence

from spec_impl.cli.signals import StopSignals


def main(arguments: Sequence[str] | None = None) -> None:
    atexit.register(_leave_garbage)
    status = None
    with StopSignals() as signals:
        from spec_impl.cli.commands import run

        status = run(arguments, signals)
    sys.exit(signals.status or status)


def _leave_garbage() -> None:
    """Python would look for it among all that was imported, as it leaves. Triton prints pages about any that stays."""
    if "triton" not in sys.modules:  # some of torch's decompositions import it
        gc.freeze()
