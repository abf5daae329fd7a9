"""Functions, variables, branches and loops, for the code that carries a kernel over its tensors."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from llvmlite import ir

from spec_impl.kernels.trace.value import Trace, Value

WORD = ir.IntType(64)
VOID = ir.VoidType()


def define(module: ir.Module, name: str, parameters: int, result: ir.Type = VOID) -> tuple[Trace, list[Value]]:
    """Begin a function. Every parameter is a 64-bit word: a size, a stride or an address."""
    function = ir.Function(module, ir.FunctionType(result, [WORD] * parameters), name)
    function.attributes.add("nounwind")
    trace = Trace(ir.IRBuilder(function.append_basic_block("entry")))
    return trace, [Value(trace, argument, torch.int64) for argument in function.args]


def allocate(trace: Trace, kind: ir.Type) -> ir.Value:
    """A stack slot. It goes in the entry block, where LLVM looks for slots that can live in registers."""
    builder = trace.builder
    with builder.goto_entry_block():
        return builder.alloca(kind)


def stack_bytes(trace: Trace, count: int) -> Value:
    """The address of a buffer."""
    space = allocate(trace, ir.ArrayType(ir.IntType(8), count))
    space.align = 64
    return Value(trace, trace.builder.ptrtoint(space, WORD), torch.int64)


def call_address(address: Value, *words: Value, result: ir.Type = WORD) -> Value:
    builder = address.trace.builder
    function = builder.inttoptr(address.llvm, ir.FunctionType(result, [WORD] * len(words)).as_pointer())
    return Value(address.trace, builder.call(function, [word.llvm for word in words]), torch.int64)


class Variable:
    """A value that a loop or a branch can replace."""

    def __init__(self, initial: Value) -> None:
        self._initial = initial
        self._slot = allocate(initial.trace, initial.llvm.type)
        self.value = initial

    @property
    def value(self) -> Value:
        trace = self._initial.trace
        return Value(trace, trace.builder.load(self._slot), self._initial.dtype)

    @value.setter
    def value(self, new: Value) -> None:
        new.trace.builder.store(self._initial.match(new).llvm, self._slot)


@contextmanager
def when(condition: Value, likely: bool | None = None) -> Iterator[None]:
    with condition.trace.builder.if_then(condition.llvm, likely):
        yield


@contextmanager
def leaving_block(trace: Trace) -> Iterator[Callable[[], None]]:
    """Gives a function that traces a jump to the end of the block. It must be the last step inside a `when`."""
    end = trace.builder.append_basic_block("left")
    yield lambda: trace.builder.branch(end)
    trace.builder.branch(end)
    trace.builder.position_at_end(end)


@contextmanager
def while_loop(trace: Trace, condition: Callable[[], Value]) -> Iterator[None]:
    builder = trace.builder
    test, body, end = (builder.append_basic_block(name) for name in ("while", "do", "done"))
    builder.branch(test)
    builder.position_at_end(test)
    builder.cbranch(condition().llvm, body, end)
    builder.position_at_end(body)
    yield
    builder.branch(test)
    builder.position_at_end(end)


@contextmanager
def for_range(start: Value | int, stop: Value, step: Value | int = 1) -> Iterator[Value]:
    index = Variable(stop.match(start))
    with while_loop(stop.trace, lambda: index.value < stop):
        yield index.value
        index.value += step


def hoist_invariants(before: ir.Block, body: ir.Block) -> None:
    """Move the arithmetic of a loop's first block to the block before the loop, where it is the same in every round.

    llvmlite offers no pass for this, and the code generator gives up when it is short of registers.
    """
    for instruction in list(body.instructions):
        is_arithmetic = instruction.opname not in ("load", "store", "phi", "br") and instruction.type != VOID
        inputs = (operand for operand in instruction.operands if isinstance(operand, ir.Instruction))
        if is_arithmetic and all(operand.parent is before for operand in inputs):
            body.instructions.remove(instruction)
            before.instructions.insert(-1, instruction)
            instruction.parent = before


def split_index(index: Value, size: Value | int) -> tuple[Value, Value]:
    """divmod, for an index that is not negative and a size that is positive."""
    quotient = Value(index.trace, index.trace.builder.udiv(index.llvm, index.match(size).llvm), index.dtype)
    return quotient, index - quotient * size
