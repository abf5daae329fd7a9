"""Loads and stores of consecutive elements, in the form that torch keeps them. An address is a traced integer."""

from collections.abc import Iterable

import torch
from llvmlite import ir

from spec_impl.kernels.dtypes import count_parts
from spec_impl.kernels.trace.control import VOID, WORD
from spec_impl.kernels.trace.value import AnyElement, Complex, Element, Value, llvm_type


def pointer(address: Value) -> ir.Value:
    return address.trace.builder.inttoptr(address.llvm, ir.PointerType(addrspace=address.trace.address_space))


def load_word(address: Value, position: Value | int = 0) -> Value:
    """Read from an array of 64-bit words."""
    word = address.trace.builder.load(pointer(address + position * 8), typ=WORD)
    return Value(address.trace, word, torch.int64)


def store_word(word: Value, address: Value, position: Value | int = 0) -> None:
    address.trace.builder.store(word.llvm, pointer(address + position * 8))


def load_real(address: Value, dtype: torch.dtype, lanes: int | None, align: int = 1) -> Value:
    if dtype == torch.bool:
        return load_real(address, torch.uint8, lanes, align) != 0
    loaded = address.trace.builder.load(pointer(address), typ=llvm_type(dtype, lanes), align=align)
    return Value(address.trace, loaded, dtype)


def load(address: Value, dtype: torch.dtype, lanes: int, align: int = 1) -> Element:
    return unpacked(load_real(address, dtype.to_real(), lanes * count_parts(dtype), align), dtype)


def unpacked(parts: Value, dtype: torch.dtype) -> Element:
    """Elements, from the real numbers that they are in memory."""
    if not dtype.is_complex:
        return parts
    return Complex(*(shuffle(parts, parts, range(first, parts.lanes or 2, 2)) for first in (0, 1)))


def copy_element(target: Value, source: Value, itemsize: int) -> None:
    builder = target.trace.builder
    builder.store(builder.load(pointer(source), typ=ir.IntType(8 * itemsize), align=1), pointer(target), align=1)


def copy_bytes(target: Value, source: Value, count: Value) -> None:
    is_volatile = ir.IntType(1)(0)
    target.trace.call("llvm.memcpy.p0.p0.i64", VOID, pointer(target), pointer(source), count.llvm, is_volatile)


def gather(table: Value, offsets: Value, dtype: torch.dtype) -> Value:
    """In each lane, the element at its own offset in bytes from an address."""
    trace, lanes = table.trace, offsets.lanes
    pointers = trace.builder.gep(pointer(table), [offsets.llvm], source_etype=ir.IntType(8))
    pointers.type = ir.VectorType(pointers.type, lanes)  # llvmlite does not know that a vector of offsets gives one
    alignment, every_lane = ir.IntType(32)(1), offsets.constant(True, torch.bool).llvm
    name, unused = f"llvm.masked.gather.v{lanes}i{8 * dtype.itemsize}.v{lanes}p0", offsets.constant(0, dtype).llvm
    return Value(trace, trace.call(name, unused.type, pointers, alignment, every_lane, unused), dtype)


def store(element: Element, address: Value, align: int = 1) -> None:
    # As bits. LLVM would turn a flip of the sign bit into a float negation, which in PTX may lose the sign of a NaN.
    if isinstance(element, Complex):
        lanes = element.real.lanes or 1
        picks = (lane + part for lane in range(lanes) for part in (0, lanes))
        element = shuffle(element.real.bits, element.imag.bits, picks)
    elif element.dtype == torch.bool:
        element = element.cast("zext", torch.uint8)
    address.trace.builder.store(element.bits.llvm, pointer(address), align=align)


def repeated(element: AnyElement, lanes: int) -> AnyElement:
    """An element of one lane, in every lane."""
    if isinstance(element, Complex):
        return Complex(*(shuffle(part, part, [0] * lanes) for part in element))
    return shuffle(element, element, [0] * lanes)


def shuffle(first: Value, second: Value, picks: Iterable[int]) -> Value:
    """The picked lanes of two vectors laid end to end."""
    lanes = list(picks)
    mask = ir.Constant(llvm_type(torch.int32, len(lanes)), lanes)
    return Value(first.trace, first.trace.builder.shuffle_vector(first.llvm, second.llvm, mask), first.dtype)
