"""Measuring the cases."""

import ctypes
import platform
import re
import statistics
from collections.abc import Iterable
from pathlib import Path

import torch

from spec_impl.bench.cases import Case
from spec_impl.bench.first_call import first_call
from spec_impl.bench.peers import COMPILED, COPY, NUMPY, OURS, TORCH, calls_of
from spec_impl.bench.results import Results, Row
from spec_impl.bench.timing import clock_for, interleave, ratio_quartiles
from spec_impl.errors import UsageError
from spec_impl.kernels.dtypes import name_of
from spec_impl.kernels.runtime.machine import host


def run(cases: Iterable[tuple[str, Case]], device_name: str, rounds: int, compiled: bool) -> Results:
    device = _device(device_name)
    rows = []
    for suite, case in cases:
        if suite == "first-call":
            seconds, ratios = first_call(case, device), {}
        else:
            calls = calls_of(case, _peers(suite, compiled), device)
            times = interleave(calls, rounds, clock_for(device))
            seconds = {name: statistics.median(each) for name, each in times.items()}
            ratios = {name: ratio_quartiles(times[OURS], each) for name, each in times.items() if name != OURS}
        target = case.target if device.type == "cpu" else None
        described = suite, case.kernel, name_of(case.dtype), case.layout, case.power
        rows.append(Row(*described, target, seconds, ratios, case.group))
        _release_freed_memory()
    return Results(hardware(device), torch.__version__, rounds, rows)


def _release_freed_memory() -> None:
    """glibc keeps a freed tensor's block, yet seldom fits another into it. A whole run would hold over 24 GB."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def _peers(suite: str, compiled: bool) -> list[str]:
    """NumPy and the compiler are slow, so only the short suites have them."""
    peers = [TORCH, COMPILED] if compiled and suite in ("headline", "operators") else [TORCH]
    if suite == "headline":
        peers.append(NUMPY)
    if suite in ("headline", "contraction", "worst-case"):
        peers.append(COPY)
    return peers


def _device(name: str) -> torch.device:
    if not re.fullmatch(r"cpu|cuda(:(0|[1-9][0-9]?))?", name):
        raise UsageError(f"unknown device `{name}`", "choose cpu, cuda or cuda:N")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise UsageError(
            f"cannot use `{name}`: torch {torch.__version__} sees {torch.cuda.device_count()} CUDA devices"
        )
    return device


def hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    name = model[1] if model else platform.machine()
    threads = torch.get_num_threads()
    return f"{name} ({host().cpu}, {8 * host().vector_bytes}-bit vectors), {threads} thread{'s' if threads > 1 else ''}"
