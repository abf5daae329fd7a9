"""Huge pages for large results. Faulting in fresh 4 KiB pages takes longer than most kernels take to fill them."""

import ctypes
import mmap

# From this size on, glibc gives a tensor a mapping of its own, so the advice ends when the tensor does.
LARGE_BYTES = 32 << 20

_madvise = ctypes.CDLL(None).madvise
_madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


def advise_huge_pages(address: int, size: int) -> None:
    """A hint, which only Linux has and may ignore. It wastes no memory, since the kernel writes every byte."""
    if advice := getattr(mmap, "MADV_HUGEPAGE", None):
        skipped = -address % mmap.PAGESIZE
        _madvise(address + skipped, (size - skipped) & -mmap.PAGESIZE, advice)
