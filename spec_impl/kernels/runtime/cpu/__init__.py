"""Kernels as vector code for this machine, run on torch's threads."""

from spec_impl.kernels.runtime.cpu.elementwise import prepare_elementwise
from spec_impl.kernels.runtime.cpu.matmul import integer_matmul

__all__ = ["integer_matmul", "prepare_elementwise"]
