"""Kernels as PTX, launched on torch's current stream."""

from spec_impl.kernels.runtime.cuda.elementwise import prepare_elementwise
from spec_impl.kernels.runtime.cuda.matmul import integer_matmul
from spec_impl.kernels.runtime.cuda.rows import prepare_rows

__all__ = ["integer_matmul", "prepare_elementwise", "prepare_rows"]
