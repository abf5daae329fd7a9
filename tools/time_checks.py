"""Time checks and repeated verdicts, in units of `python -c "import torch"`, and watch the memory of a loop.

Run it as `python -m tools.time_checks`, on an idle machine.
"""

import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from statistics import median

import psutil
import torch

from spec_impl.bench.run import hardware
from spec_impl.testing import compare

_OPERATORS = ("tanh", "matmul", "layer_norm")
_VERDICTS = 200


def seconds(work: Callable[[], object], rounds: int = 3) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return median(once() for _ in range(rounds))


def python(*arguments: str) -> None:
    run = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    if run.returncode > 1:  # torch may break a clause
        raise RuntimeError(run.stderr)


def verdict(name: str, quick: bool) -> Callable[[], object]:
    """Returns a function that compares a right kernel with its reference, in bfloat16."""
    module = import_module(f"tests.fused_kernels.{name}")
    return partial(compare, module.RIGHT[0], module.reference, module.example(torch.bfloat16), quick=quick)


def megabytes() -> float:
    process = psutil.Process()
    return float(sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]) / 2**20)


def main() -> None:
    unit = seconds(partial(python, "-c", "import torch"), 5)
    print(f"{hardware(torch.device('cpu'))}, where the unit is {unit:.2f} s\n")
    print("| Time, in units | Full | Quick |\n|---|--:|--:|")
    for name in _OPERATORS:
        check = ["-m", "spec_impl", "check", name, "--target", "torch", "--dtype", "float32"]
        full, quick = (seconds(partial(python, *check, *options)) / unit for options in ([], ["--quick"]))
        print(f"| `opspec check {name}` | {full:.1f} | {quick:.1f} |")
    verdict("layer_norm", quick=True)()  # the first pays for starting
    names = import_module("tests.fused_kernels").OPERATORS
    by_kind = ([seconds(verdict(name, quick), 1) / unit for name in names] for quick in (False, True))
    cells = (f"{median(times):.2f} ({min(times):.2f} to {max(times):.2f})" for times in by_kind)
    print(f"| A repeated `compare`: the median and range of {len(names)} fused kernels", *cells, sep=" | ", end=" |\n")
    again, before = verdict("layer_norm", quick=True), megabytes()
    seconds(again, _VERDICTS)
    print(f"\nOver {_VERDICTS} quick verdicts, all the processes go from {before:.0f} to {megabytes():.0f} MB.")


if __name__ == "__main__":
    main()
