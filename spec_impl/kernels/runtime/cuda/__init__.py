"""Kernels as PTX, launched on torch's current stream."""

from spec_impl.kernels.runtime.cuda.elementwise import prepare_elementwise
from spec_impl.kernels.runtime.cuda.matmul import integer_matmul

__all__ = ["integer_matmul", "prepare_elementwise"]
