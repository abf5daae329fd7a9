"""Measuring the cases."""

import ctypes
import re
import statistics
from collections.abc import Iterable

import numpy as np
import torch

from spec_impl.bench.cases import Case, targets_of
from spec_impl.bench.first_call import first_call
from spec_impl.bench.names import COMPILED, COPY, NUMPY, OURS, TORCH
from spec_impl.bench.peers import calls_of
from spec_impl.bench.results import Results, Row
from spec_impl.bench.timing import clock_for, interleave, ratio_quartiles
from spec_impl.errors import UsageError
from spec_impl.kernels.dtypes import name_of
from spec_impl.kernels.runtime.machine import host
from spec_impl.processor import processor


def run(cases: Iterable[tuple[str, Case]], device_name: str, rounds: int, compiled: bool) -> Results:
    device = _device(device_name)
    peers = [TORCH, COMPILED, NUMPY, COPY] if compiled else [TORCH, NUMPY, COPY]
    rows = []
    absent: dict[str, str]
    for suite, case in cases:
        if suite == "first-call":
            seconds, ratios, absent = first_call(case, device), {}, {}
        else:
            with np.errstate(all="ignore"):
                calls, absent = calls_of(case, peers, device)
                times = interleave(calls, rounds, clock_for(device))
            seconds = {name: statistics.median(each) for name, each in times.items()}
            ratios = {name: ratio_quartiles(times[OURS], each) for name, each in times.items() if name != OURS}
        targets = targets_of(case, device)
        target = targets.pop(TORCH, None)
        described = suite, case.kernel, name_of(case.dtype), case.layout, case.power
        rows.append(Row(*described, target, seconds, ratios, case.group, case.odd_shape, targets, absent))
        _release_freed_memory()
    return Results(hardware(device), torch.__version__, rounds, rows, device.type)


def _release_freed_memory() -> None:
    """glibc keeps a freed tensor's block, yet seldom fits another into it. A whole run would hold over 24 GB."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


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
    threads = torch.get_num_threads()
    return f"{processor()} ({host().cpu}), {threads} thread{'s' if threads > 1 else ''}"
