"""Traced values. Each operation on one appends the instruction that computes it.

A value stands for one element, though its IR may be a vector of several lanes. Integers wrap, and floats round each
operation to nearest: no instruction carries a fast-math flag, so LLVM neither fuses nor reorders them.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn, TypeVar

import torch
from llvmlite import ir

from spec_impl.kernels.dtypes import SIGNED_OF_SIZE, bits_of, name_of

_HARDWARE_FLOATS = {torch.float32: ir.FloatType(), torch.float64: ir.DoubleType()}


class _Splat(ir.Constant):  # type: ignore[misc]
    """A vector of one repeated constant. llvmlite would spell out every lane, which slows a kernel's first call."""

    def __init__(self, vector: ir.Type, element: ir.Constant) -> None:
        self.type, self.constant = vector, element

    def get_reference(self) -> str:
        return f"splat ({self.constant})"


class Failure(NamedTuple):
    """An exception to raise after the kernel has run, if the condition held for any element."""

    condition: Value
    exception: type[Exception]
    message: str


@dataclass
class Trace:
    """One LLVM function under construction."""

    builder: ir.IRBuilder
    converts_float16: bool = True  # whether the target has instructions for it
    address_space: int = 0
    rounds_to_odd: bool = False  # from float64 to float32: see narrowed()
    failure: Failure | None = None

    def index(self, number: int) -> Value:
        return Value(self, ir.Constant(ir.IntType(64), number), torch.int64)

    def call(self, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
        """Call a function of this module or an intrinsic, which is declared on first use."""
        module = self.builder.module
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.builder.call(module.globals.get(name) or ir.Function(module, signature, name), arguments)


def llvm_type(dtype: torch.dtype, lanes: int | None = None) -> ir.Type:
    """The register type of a real dtype. Floats narrower than 32 bits are held as their bits."""
    element = _HARDWARE_FLOATS.get(dtype) or ir.IntType(1 if dtype == torch.bool else 8 * dtype.itemsize)
    return ir.VectorType(element, lanes) if lanes else element


@dataclass(frozen=True, eq=False)
class Value:
    """A real number or a truth value. The other operand of an operation has the same dtype, or is a Python number."""

    trace: Trace
    llvm: ir.Value
    dtype: torch.dtype

    @property
    def lanes(self) -> int | None:
        return self.llvm.type.count if isinstance(self.llvm.type, ir.VectorType) else None

    @property
    def known(self) -> Any:
        """The number, if this is a constant and no vector. Otherwise None."""
        return self.llvm.constant if isinstance(self.llvm, ir.Constant) and not self.lanes else None

    @property
    def bits(self) -> Value:
        """The same bits as a signed integer."""
        return self.view(SIGNED_OF_SIZE[self.dtype.itemsize])

    def view(self, dtype: torch.dtype) -> Value:
        return self.cast("bitcast", dtype)

    def cast(self, instruction: str, dtype: torch.dtype) -> Value:
        emit = getattr(self.trace.builder, instruction)
        return Value(self.trace, emit(self.llvm, llvm_type(dtype, self.lanes)), dtype)

    def in_one_lane(self) -> Value:
        """A value that is no vector, such as an address, as a vector."""
        return Value(self.trace, self.trace.builder.bitcast(self.llvm, llvm_type(self.dtype, 1)), self.dtype)

    def constant(self, number: float, dtype: torch.dtype | None = None, lanes: int | None = None) -> Value:
        """A constant, by default with the dtype and the lanes of this value."""
        dtype, lanes = dtype or self.dtype, lanes or self.lanes
        if dtype.is_floating_point and dtype not in _HARDWARE_FLOATS:
            number = bits_of(number, dtype)
        element = ir.Constant(llvm_type(dtype), number)
        llvm = _Splat(llvm_type(dtype, lanes), element) if lanes else element
        return Value(self.trace, llvm, dtype)

    def match(self, other: Value | float) -> Value:
        """The other operand of an operation, as a value of this dtype."""
        if not isinstance(other, Value):
            return self.constant(other)
        if other.dtype != self.dtype:
            raise TypeError(f"a kernel mixes {name_of(self.dtype)} and {name_of(other.dtype)}; convert one of them")
        return other

    def _is_float(self) -> bool:
        if self.dtype.is_floating_point and self.dtype not in _HARDWARE_FLOATS:
            raise TypeError(f"a kernel computes in {name_of(self.dtype)}, which only stores; widen it first")
        return self.dtype.is_floating_point

    def _binary(self, other: Value | float, on_integers: str | None, on_floats: str | None = None) -> Value:
        instruction = on_floats if self._is_float() else on_integers
        if instruction is None:
            raise TypeError(f"a kernel uses an operation that {name_of(self.dtype)} does not have")
        emit = getattr(self.trace.builder, instruction)
        return Value(self.trace, emit(self.llvm, self.match(other).llvm), self.dtype)

    def _compare(self, relation: str, other: Value | float) -> Value:
        builder = self.trace.builder
        if self._is_float():
            emit = builder.fcmp_unordered if relation == "!=" else builder.fcmp_ordered
        else:
            emit = builder.icmp_signed if self.dtype.is_signed else builder.icmp_unsigned
        return Value(self.trace, emit(relation, self.llvm, self.match(other).llvm), torch.bool)

    def _shift_count(self, count: Value | int) -> Value | int:
        """A traced count is taken modulo the width, so that no shift is undefined."""
        width = 8 * self.dtype.itemsize
        if isinstance(count, Value):
            return count & (width - 1)
        if not 0 <= count < width:
            raise ValueError(f"a kernel shifts {name_of(self.dtype)} by {count}, which LLVM leaves undefined")
        return count

    def __bool__(self) -> NoReturn:
        raise TypeError("a kernel branches on a traced value, which would keep only one side; use where()")

    def __add__(self, other: Value | float) -> Value:
        return self._binary(other, "add", "fadd")

    def __radd__(self, other: float) -> Value:
        return self + other

    def __sub__(self, other: Value | float) -> Value:
        return self._binary(other, "sub", "fsub")

    def __rsub__(self, other: float) -> Value:
        return self.constant(other) - self

    def __mul__(self, other: Value | float) -> Value:
        return self._binary(other, "mul", "fmul")

    def __rmul__(self, other: float) -> Value:
        return self * other

    def __truediv__(self, other: Value | float) -> Value:
        return self._binary(other, None, "fdiv")

    def __rtruediv__(self, other: float) -> Value:
        return self.constant(other) / self

    def __neg__(self) -> Value:
        return Value(self.trace, self.trace.builder.fneg(self.llvm), self.dtype) if self._is_float() else 0 - self

    def __and__(self, other: Value | int) -> Value:
        return self._binary(other, "and_")

    def __or__(self, other: Value | int) -> Value:
        return self._binary(other, "or_")

    def __xor__(self, other: Value | int) -> Value:
        return self._binary(other, "xor")

    def __invert__(self) -> Value:
        return self ^ -1

    def __lshift__(self, count: Value | int) -> Value:
        return self._binary(self._shift_count(count), "shl")

    def __rshift__(self, count: Value | int) -> Value:
        return self._binary(self._shift_count(count), "ashr" if self.dtype.is_signed else "lshr")

    def __eq__(self, other: Any) -> Value:  # type: ignore[override]
        return self._compare("==", other)

    def __ne__(self, other: Any) -> Value:  # type: ignore[override]
        return self._compare("!=", other)

    def __lt__(self, other: Value | float) -> Value:
        return self._compare("<", other)

    def __le__(self, other: Value | float) -> Value:
        return self._compare("<=", other)

    def __gt__(self, other: Value | float) -> Value:
        return self._compare(">", other)

    def __ge__(self, other: Value | float) -> Value:
        return self._compare(">=", other)


class Complex(NamedTuple):
    real: Value
    imag: Value

    @property
    def dtype(self) -> torch.dtype:
        return self.real.dtype.to_complex()


Element = Value | Complex
SameKind = TypeVar("SameKind", Value, Complex)  # for elements that are all real or all complex
AnyElement = TypeVar("AnyElement", Value, Complex, Element)  # the same, where the kind may not be known
