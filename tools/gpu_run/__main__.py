"""Run all the work that needs a GPU, and leave one archive. A second run goes on where the first one stopped."""

import argparse
import hashlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tools.gpu_run.packages import missing_modules, missing_packages
from tools.gpu_run.running import ROOT, Part, run_part

if TYPE_CHECKING:
    from tools.gpu_run.ledger import Ledger

_PARTS = ("kernels", "torch", "bench")
_PACK_EVERY = 30.0  # seconds, which is all that the archive lacks if this process is killed outright
_SOURCES = ("spec_impl/**/*.py", "specs/*.md", "tests/kernels/*.py", "tools/gpu_run/*.py", "examples/*.py")
_NAMING = """
import platform, sys, torch
if sys.argv[1] == "cuda" and not torch.cuda.is_available():
    sys.exit(f"torch {torch.__version__} sees no CUDA device")
device = torch.cuda.get_device_name() if sys.argv[1] == "cuda" else "the CPU, as a rehearsal"
print(f"{device}, with torch {torch.__version__} and Python {platform.python_version()}")
"""


def main() -> int:
    options = _options()
    if missing := missing_packages(ROOT / "pyproject.toml"):
        return _error(f"{sys.executable} lacks these packages: {', '.join(missing)}")
    # Only now is it safe to import opspec.
    from spec_impl.errors import UsageError
    from spec_impl.spec.catalog import Catalog
    from tools.gpu_run import steps
    from tools.gpu_run.ledger import Ledger

    # In another process, so that this one holds nothing of the GPU.
    naming = subprocess.run([sys.executable, "-c", _NAMING, options.device], capture_output=True, text=True)
    if naming.returncode:
        return _error(naming.stderr.strip())
    if missing := missing_modules():
        print(f"warning: the steps that need {', '.join(missing)} will not pass, for lack of those", file=sys.stderr)
    parts = steps.parts(Catalog.load(), options.device)
    try:
        ledger = Ledger(
            options.into or ROOT / ".builds" / options.device, f"{naming.stdout.strip()}, at {_digest()}", parts
        )
    except UsageError as error:
        return _error(f"{error}: {error.help}")
    return run([part for part in parts if part.name in (options.part or _PARTS)], ledger, options.jobs)


def run(parts: Sequence[Part], ledger: "Ledger", jobs: int) -> int:
    """Returns the exit status, which is 0 only if all the steps of these parts have passed."""
    signals: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: signals.append(number))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if signal.getsignal(number) != signal.SIG_IGN  # as under `nohup`
    }
    packed_at = time.monotonic()
    try:
        for part in parts:
            for step, outcome in run_part(ledger.remaining(part), ledger.folder, jobs, lambda: bool(signals)):
                ledger.add(step, outcome)
                if outcome.status == "failed":
                    print(f"failed: {ledger.folder / step.name}.log", flush=True)
                if time.monotonic() > packed_at + _PACK_EVERY:
                    ledger.pack()
                    packed_at = time.monotonic()
                    print(f"{part.name}: {len(ledger.remaining(part).steps)} steps to go", flush=True)
    finally:
        ledger.pack()
        for number, handler in handlers.items():
            signal.signal(number, handler)
    print(f"\n{ledger.summary()}The archive is {ledger.archive}.")
    if signals:
        return 128 + signals[0]
    return 0 if ledger.has_passed([step for part in parts for step in part.steps]) else 1


def _options() -> argparse.Namespace:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    parser = argparse.ArgumentParser(prog="python -m tools.gpu_run", description=__doc__)
    parser.add_argument("--part", action="append", choices=_PARTS, help="only this part. Default: all, in this order.")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda", help="cpu is for a rehearsal")
    parser.add_argument("--jobs", type=int, default=cores, metavar="N", help="Default: one for each core.")
    parser.add_argument(
        "--into", type=lambda name: Path(name).resolve(), metavar="FOLDER", help="Default: .builds/DEVICE."
    )
    options = parser.parse_args()
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    return options


def _digest() -> str:
    """Names the code, so that a pass of an earlier version is not taken for a pass of this one."""
    paths = sorted(path for pattern in _SOURCES for path in ROOT.glob(pattern))
    return "code " + hashlib.sha256(b"".join(map(Path.read_bytes, paths))).hexdigest()[:8]


def _error(message: str) -> int:
    print(f"error: {message}", file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main())
