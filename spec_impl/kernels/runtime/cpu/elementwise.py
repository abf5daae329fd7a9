"""An elementwise kernel as a loop over whole vectors, for the walker to call."""

import struct
from array import array
from collections.abc import Sequence
from functools import cache

import torch
from llvmlite import ir

from spec_impl.kernels.dtypes import HALVES
from spec_impl.kernels.runtime.cpu.cuts import MAX_LANES, cut, uniform_operands
from spec_impl.kernels.runtime.cpu.pages import LARGE_BYTES, advise_huge_pages
from spec_impl.kernels.runtime.cpu.walker import ADDRESSES, pack_route, walker
from spec_impl.kernels.runtime.kernel import Kernel, Launch, OnOwnDtypes, Stored, outcome_of
from spec_impl.kernels.runtime.layout import Layout, View, lay_out
from spec_impl.kernels.runtime.machine import Machine, host, load_function
from spec_impl.kernels.trace.control import WORD, Variable, define, for_range, hoist_invariants
from spec_impl.kernels.trace.convert import convert
from spec_impl.kernels.trace.memory import gather, load, load_word, repeated, store
from spec_impl.kernels.trace.primitives import any_lane
from spec_impl.kernels.trace.value import Value

_LONG_KERNEL = 32  # instructions. From about here on, a look-up is quicker.


def prepare_elementwise(kernel: Kernel, layout: Layout, device: torch.device) -> Launch:
    machine = host()
    return _prepare(machine, _tabulated(machine, kernel) if _is_worth_a_table(kernel) else kernel, layout)


def _prepare(machine: Machine, kernel: Kernel, layout: Layout) -> Launch:
    outcome, itemsizes = outcome_of(kernel), [stored.dtype.itemsize for stored in kernel.operands]
    uniform = uniform_operands(layout, at_any_size=isinstance(kernel.function, OnOwnDtypes))
    cuts = cut(layout, itemsizes, outcome.dtype.itemsize, uniform)
    loop = _loop(machine, kernel, uniform)
    route = pack_route(machine, loop, layout, cuts, [outcome.dtype.itemsize, *itemsizes], uniform)
    worker, result_bytes = walker(machine), layout.size * outcome.dtype.itemsize
    run, pack = worker.runner(cuts.shares), struct.Struct(f"{ADDRESSES + 1 + len(itemsizes)}q").pack
    walk, can_fail, is_large = worker.address, outcome.failure is not None, result_bytes >= LARGE_BYTES

    route_address = route.buffer_info()[0]

    def launch(result: int, operands: Sequence[int], _kept_alive: object = route) -> bool:
        if is_large:
            advise_huge_pages(result, result_bytes)
        if not can_fail:
            run(pack(walk, 0, route_address, result, *operands))
            return False
        failed = array("q", [0])
        run(pack(walk, failed.buffer_info()[0], route_address, result, *operands))
        return failed[0] != 0

    return launch


def _is_worth_a_table(kernel: Kernel) -> bool:
    """Whether it is a long function from one 16-bit float to another."""
    outcome, (operand, *others) = outcome_of(kernel), kernel.operands
    is_small = not others and operand.dtype in HALVES and outcome.dtype in HALVES
    return is_small and outcome.instructions >= _LONG_KERNEL and not outcome.failure


@cache
def _tabulated(machine: Machine, kernel: Kernel) -> Kernel:
    """A kernel that looks up its results among all 65,536, which the given one computes now."""
    size, result_dtype = 2**16, outcome_of(kernel).dtype
    inputs, table = array("H", range(size)), array("H", bytes(2 * size + 2))  # a gather reads four bytes
    fill = _prepare(machine, kernel, lay_out((size,), [View((size,), (1,), inputs.itemsize)]))
    fill(table.buffer_info()[0], [inputs.buffer_info()[0]])

    def look_up(x: Value) -> Value:
        offsets = convert(x.view(torch.uint16), torch.int32) * table.itemsize
        words = gather(x.trace.index(table.buffer_info()[0]), offsets, torch.int32)
        return convert(words, torch.int16).view(result_dtype)

    dtype = kernel.operands[0].dtype
    return Kernel(look_up, dtype, (Stored(dtype),))


@cache
def _loop(machine: Machine, kernel: Kernel, uniform: tuple[bool, ...]) -> int:
    return load_function(machine, loop_module(machine, kernel, uniform), "loop")


def loop_module(machine: Machine, kernel: Kernel, uniform: Sequence[bool] = ()) -> ir.Module:
    module = ir.Module()
    trace, (addresses, length) = define(module, "loop", 2, WORD)
    trace.converts_float16 = machine.converts_float16
    # Two registers at a time, so that one has work while the other waits for a division. A narrower result fills one.
    itemsize = min(kernel.dtype.to_real().itemsize, 2 * outcome_of(kernel).dtype.itemsize)
    lanes = min(2 * machine.vector_bytes // itemsize, MAX_LANES)
    target, *sources = (load_word(addresses, position) for position in range(1 + len(kernel.operands)))
    operands = list(zip(sources, (stored.dtype for stored in kernel.operands), strict=True))
    held = {position: load(*operands[position], lanes=1) for position, is_uniform in enumerate(uniform) if is_uniform}

    failed = Variable(length.constant(False, torch.bool))
    entry = trace.builder.block
    with for_range(0, length, lanes) as index:
        body = trace.builder.block
        result = kernel.apply(
            [
                repeated(held[position], lanes) if position in held else load(at + index * dtype.itemsize, dtype, lanes)
                for position, (at, dtype) in enumerate(operands)
            ]
        )
        store(result, target + index * result.dtype.itemsize)
        if trace.failure:
            failed.value |= any_lane(trace.failure.condition)
    trace.builder.ret(convert(failed.value, torch.int64).llvm)
    if isinstance(kernel.function, OnOwnDtypes):
        hoist_invariants(entry, body)
    return module
