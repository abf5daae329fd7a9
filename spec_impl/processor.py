"""The name of this machine's processor."""

import platform
import re
from functools import cache
from pathlib import Path

_VECTORS = {"avx512f": "AVX-512", "avx2": "AVX2", "sve": "SVE"}  # from the widest


@cache
def processor() -> str:
    """Returns the name with the widest vector instructions, by which a framework chooses its kernels."""
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text(encoding="utf-8") if cpuinfo.exists() else ""
    model = re.search(r"model name\s*: (.+)", text)
    name = model[1] if model else platform.machine()
    return next((f"{name} with {words}" for flag, words in _VECTORS.items() if f" {flag} " in text), name)
