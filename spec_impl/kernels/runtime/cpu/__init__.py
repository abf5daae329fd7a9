"""Kernels as vector code for this machine, run on torch's threads."""

from spec_impl.kernels.runtime.cpu.elementwise import prepare_elementwise
from spec_impl.kernels.runtime.cpu.matmul import integer_matmul
from spec_impl.kernels.runtime.cpu.rows import prepare_rows

__all__ = ["integer_matmul", "prepare_elementwise", "prepare_rows"]
