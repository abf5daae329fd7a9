"""Every kernel compiles for the machines that these tests may not be running on."""

import inspect
import re
import subprocess
from functools import cache, partial
from itertools import product

import pytest
import torch
from kernels.oracles import INTEGERS

from spec_impl.kernels import operators  # noqa: F401, which fills RULES
from spec_impl.kernels.dtypes import ALL, FLOATS, NUMBERS
from spec_impl.kernels.frontend.decorator import RULES, unrounded_functions
from spec_impl.kernels.frontend.elementwise import STAND_INS, round_to
from spec_impl.kernels.frontend.rows import ROW_OPS
from spec_impl.kernels.frontend.summed_gradient import SummedGradient
from spec_impl.kernels.operators import quantisation
from spec_impl.kernels.operators.activations import GELU_TANH
from spec_impl.kernels.operators.decimals import rounding_to
from spec_impl.kernels.operators.gates import GEGLU_TANH
from spec_impl.kernels.operators.indexing import WHERE
from spec_impl.kernels.operators.ordering import SORT_KEY
from spec_impl.kernels.operators.quantisation_matmul import SCALED
from spec_impl.kernels.runtime import cpu, cuda
from spec_impl.kernels.runtime.cuda.elementwise import Access, elementwise_module, most_lanes
from spec_impl.kernels.runtime.cuda.grid import ENTRY, GPU
from spec_impl.kernels.runtime.kernel import Kernel, Stored, outcome_of
from spec_impl.kernels.runtime.machine import Machine, assembly
from spec_impl.kernels.runtime.rows.job import RowProgram
from spec_impl.kernels.runtime.rows.kernel import RowKernel, operands_of

OTHER_CPUS = [
    Machine("aarch64-unknown-linux-gnu", "generic"),
    Machine("x86_64-unknown-linux-gnu", "skylake-avx512", "+avx512bw,+f16c"),
    Machine("x86_64-unknown-linux-gnu", "x86-64"),
]


def kernels_of(rule):
    """Forward and backward for each dtype."""
    gradients = [function for function in rule.gradients if function not in STAND_INS]
    for dtype in rule.dtypes:
        forward = Kernel(rule.function, dtype, (Stored(dtype),) * len(inspect.signature(rule.function).parameters))
        yield forward
        if dtype.is_floating_point or dtype.is_complex:
            dout = Stored(outcome_of(forward).dtype)
            yield from (Kernel(function, dtype, (*forward.operands, dout)) for function in gradients)
    if rule.unrounded:
        yield from unrounded_kernels_of(rule)


def unrounded_kernels_of(rule):
    """A tensor beside a Python scalar, which a GPU takes as an argument."""
    function, *gradients = unrounded_functions(rule)
    scalar, half = Stored(torch.float64, immediate=True), Stored(torch.float16)
    if not gradients:
        yield Kernel(function, torch.float32, (Stored(torch.int64), scalar))
        return
    yield Kernel(function, half.dtype, (half, scalar))
    yield from (Kernel(each, half.dtype, (half, scalar, half)) for each in gradients if each not in STAND_INS)


def conversions():
    """Every kernel converts and negates its operands as it reads them, with the code that these have."""
    for source, dtype in product(ALL, ALL):
        if not source.is_complex or dtype.is_complex or dtype == torch.bool:
            yield Kernel(round_to.function, dtype, (Stored(source),))
    for dtype in RULES["copysign"].dtypes:
        yield Kernel(RULES["copysign"].function, dtype, (Stored(torch.int64), Stored(torch.float64, negated=True)))


def quantisation_kernels():
    """Each kernel once. They read other dtypes with the code that `conversions` has."""
    x, single, byte = torch.bfloat16, torch.float32, torch.uint8
    e4m3, e8m0 = torch.float8_e4m3fn, torch.float8_e8m0fnu
    calls = [
        *((op, x, single) for op in quantisation.QUANTISERS.values()),
        (quantisation.PAIR_QUANTISER, x, x, single, single),
        *((op, single) for op in quantisation.MX_SCALES.values()),
        (quantisation.NVFP4_SCALE, single, single),
        (quantisation.ELEMENTS["mxfp8"], x, e8m0),
        (quantisation.ELEMENTS["mxfp4"], x, x, e8m0),
        (quantisation.ELEMENTS["nvfp4"], x, x, e4m3, single),
        (quantisation.DEQUANTISER, e4m3, e8m0),
        (quantisation.PAIR_DEQUANTISER, byte, e4m3, single),
    ]
    for op, *dtypes in calls:
        yield Kernel(op.function, single, tuple(map(Stored, dtypes)))
    yield Kernel(SCALED.function, torch.float64, (Stored(torch.int8), Stored(e8m0)))


# The other operators have no code but these.
KERNELS = {name: partial(kernels_of, rule) for name, rule in RULES.items()} | {"astype": conversions}
KERNELS |= {
    f"round to {decimals} decimals": partial(kernels_of, RULES["round"]._replace(function=rounding_to(decimals)))
    for decimals in (-2, 3)
}
KERNELS["gelu by tanh"] = partial(kernels_of, GELU_TANH)
KERNELS["geglu by tanh"] = partial(kernels_of, GEGLU_TANH)
KERNELS["where"] = lambda: (
    Kernel(WHERE.function, each, (Stored(torch.bool), Stored(each), Stored(each))) for each in ALL
)
KERNELS["sort"] = lambda: (Kernel(SORT_KEY.function, each, (Stored(each),)) for each in (*INTEGERS, *FLOATS))
KERNELS["quantisation"] = quantisation_kernels
WITH_GPU_CODE = [*KERNELS, "matmul", *ROW_OPS, "broadcast gradient"]
INTEGER_ROWS = ("max", "min", "argmax", "argmin", "prod", "cumulative_prod")
SUMS = ("row_sum", "sum_over_no_axes", "cumulative_sum", "cumulative_sum_grad")
# The operands that one kernel leaves for another.
PACKED = ("before", "inverse", "mean", "losses", "top_and_own", "rest")
OWN_DTYPES = dict.fromkeys(PACKED, torch.complex128) | {"target": torch.int64, "divisor": torch.int64}


def row_programs(name):
    """Each dtype along rows. The walk down columns changes only code that they share, so one dtype stands for all."""
    function = ROW_OPS[name].function
    dtypes = NUMBERS if name in SUMS else FLOATS
    if name in INTEGER_ROWS:
        dtypes = (*dtypes, *INTEGERS)
    for dtype, is_along in [*product(dtypes, [True]), (dtypes[0], False)]:
        operands = tuple(Stored(OWN_DTYPES.get(each, dtype)) for each in operands_of(function))
        yield RowProgram(RowKernel(function, dtype, operands), is_along, (not is_along,) * len(operands))


def with_other_accesses(kernel):
    yield elementwise_module(kernel, [Access(4, True)] * len(kernel.operands), 1)
    first, *rest = kernel.operands
    scalar = kernel._replace(operands=(first._replace(immediate=True), *rest))
    lanes = most_lanes(kernel) if rest else 1  # LLVM would merge lanes that are all alike
    yield elementwise_module(scalar, [Access(2)] * len(kernel.operands), lanes)


@cache
def gpu_code(name):
    """The IR and the PTX of each of an operator's GPU kernels."""
    if name == "matmul":
        modules = [cuda.matmul.matmul_module(dtype) for dtype in INTEGERS]
    elif name == "broadcast gradient":
        function = SummedGradient("in_ptx", "xy", 1, RULES["divide"].gradients[1]).op.function
        kernels = [RowKernel(function, dtype, (Stored(dtype),) * 4) for dtype in (torch.bfloat16, torch.complex128)]
        modules = [cuda.rows.rows_module(RowProgram(kernel, True, (False,) * 4)) for kernel in kernels]
    elif name in ROW_OPS:
        modules = list(map(cuda.rows.rows_module, row_programs(name)))
    else:
        kernels = list(KERNELS[name]())
        # A wide kernel has the code for one lane too, in its tail.
        modules = [elementwise_module(k, [Access(1)] * len(k.operands), most_lanes(k)) for k in kernels]
        # The code that finds the operands is shared, and depends only on their number and their dtypes.
        if name in ("astype", "sgn", "remainder", "copysign", "clip"):
            modules += [*with_other_accesses(kernels[0]), *with_other_accesses(kernels[-1])]
    return [(llvm, assembly(GPU, llvm)) for llvm in map(str, modules)]


@pytest.mark.long  # in one run with test_ptx_assembles, so that they share the code
@pytest.mark.parametrize("name", WITH_GPU_CODE)
def test_ptx_rounds_as_the_kernel_asked(name):
    for llvm, ptx in gpu_code(name):
        assert ".version 7.8" in ptx
        assert not re.search(r"\.ftz|\.approx|div\.full|\bcall\b|\.extern|\.local", ptx)
        # ptxas may fuse a multiplication with an addition unless they name their rounding.
        assert not re.search(r"\b(add|sub|mul|mad)\.b?f(16|32|64)", ptx)
        # There may be fewer than the IR has, since LLVM merges those that repeat.
        assert ptx.count("fma.rn") <= sum(map(int, re.findall(r"call <(\d+) x .*llvm\.fma", llvm)))


@pytest.mark.parametrize("name", ["copysign", "isinf", "isnan", "isfinite", "signbit", "negative", "abs"])
def test_ptx_that_works_on_bits_has_no_instruction_that_may_alter_a_nan(name):
    for kernel, (_, ptx) in zip(KERNELS[name](), gpu_code(name), strict=False):
        if name != "abs" or (kernel.function is RULES[name].function and not kernel.dtype.is_complex):
            assert not re.findall(r"\b(?:abs|neg|cvt)\S*\.b?f(?:16|32|64)", ptx), kernel


@pytest.mark.long
@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize("name", WITH_GPU_CODE)
def test_ptx_assembles(name, architecture, tmp_path, tool):
    # One file for all of an operator's kernels, since ptxas is slow to start.
    bodies = [ptx.partition(".address_size 64") for _, ptx in gpu_code(name)]
    renamed = (body.replace(ENTRY, f"kernel{number}") for number, (_, _, body) in enumerate(bodies))
    (tmp_path / "all.ptx").write_text("".join([*bodies[0][:2], *renamed]))
    command = [tool("ptxas"), "--warning-as-error", f"-arch={architecture}", "all.ptx"]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert finished.returncode == 0, finished.stderr


def instructions(module):
    """Each operation or called function, with the scalar types that it gives and takes."""
    return {
        (
            item.callee.name if item.opname == "call" else item.opname,
            *(str(getattr(value.type, "element", value.type)) for value in (item, *item.operands)),
        )
        for function in module.functions
        for block in function.blocks
        for item in block.instructions
    }


@pytest.mark.parametrize("machine", OTHER_CPUS, ids=lambda machine: machine.cpu)
def test_other_cpus_need_nothing_but_the_c_library(machine):
    modules = [cpu.elementwise.loop_module(machine, kernel) for kernels in KERNELS.values() for kernel in kernels()]
    modules += [cpu.walker.walker_module(machine), *(cpu.matmul.matmul_module(machine, dtype) for dtype in INTEGERS)]
    modules += (
        cpu.rows.rows_module(machine, program) for name in SUMS + INTEGER_ROWS[:1] for program in row_programs(name)
    )
    modules += map(cpu.gather.gather_module, (1, 2, 4, 8, 16))
    # A call stands in for an instruction that the machine lacks, so only a module with a new one can add a call.
    code, seen = "", set()
    for module in modules:
        if not (used := instructions(module)) <= seen:
            code += assembly(machine, module)
            seen |= used
    symbols = set(re.findall(r"\t(?:bl\t|callq\t|movabsq\t\$)([A-Za-z_]\w*)", code))
    assert "memcpy" in symbols
    libm = {name + suffix for name in ("floor", "ceil", "trunc", "rint", "fma") for suffix in ("", "f")}
    assert symbols <= {"fetch", "memcpy", *libm}
