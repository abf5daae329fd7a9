"""Apart from gpu_kernels.py, whose other kernels need no Triton."""

import triton
import triton.language as tl


@triton.jit
def store_at(out, offset):
    tl.store(out + offset, 1.0)
