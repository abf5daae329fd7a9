"""Compiling LLVM IR: to code in this process, or to assembly for any target."""

import os
import threading
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import llvmlite
from llvmlite import binding, ir

from spec_impl.kernels.runtime.disk_cache import cached

# LLVM's context is not thread-safe, and a child must not inherit it in the middle of a compilation.
_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)

_addresses: dict[str, int] = {}  # of the functions that are loaded


class Machine(NamedTuple):
    triple: str
    cpu: str
    features: str = ""

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def converts_float16(self) -> bool:
        return not self.is_x86 or self._has("f16c")

    @property
    def vector_bytes(self) -> int:
        return 64 if self._has("avx512bw") else 32 if self._has("avx2") else 16

    def _has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")


@cache
def host() -> Machine:
    try:
        features = binding.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list them on every system; the CPU's name then implies them.
        features = ""
    return Machine(binding.get_process_triple(), binding.get_host_cpu_name(), features)


def assembly(machine: Machine, module: ir.Module | str) -> str:
    text = str(module)

    def emit() -> bytes:
        return str(_target(machine).emit_assembly(_optimised(machine, text))).encode()

    with _lock:
        return cached(f"{_digest(machine, text)}.s", emit).decode()


def load_function(machine: Machine, module: ir.Module | str, name: str) -> int:
    """Compile a module into this process for good, and return the address of its one external function."""
    text = str(module)
    symbol = f"{name}_{_digest(machine, text)}"  # modules share an engine, and with it a namespace

    def emit() -> bytes:
        compiled = _optimised(machine, text)
        compiled.get_function(name).name = symbol
        return bytes(_target(machine).emit_object(compiled))

    with _lock:
        if symbol not in _addresses:
            engine = _engine(machine)
            engine.add_object_file(binding.ObjectFileRef.from_data(cached(f"{symbol}.o", emit)))
            engine.finalize_object()
            _addresses[symbol] = int(engine.get_function_address(symbol))
        return _addresses[symbol]


def _digest(machine: Machine, text: str) -> str:
    """Of all that decides the code: the IR, the machine, LLVM, and the passes and options that this file chooses."""
    return sha256(repr((machine, llvmlite.__version__)).encode() + _own_source() + text.encode()).hexdigest()


@cache
def _own_source() -> bytes:
    return Path(__file__).read_bytes()


def _optimised(machine: Machine, text: str) -> binding.ModuleRef:
    target = _target(machine)
    parsed = binding.parse_assembly(text)
    parsed.triple, parsed.data_layout = machine.triple, str(target.target_data)
    parsed.verify()
    # The IR is written as vectors already, so it needs only tidying. Leave InstCombine out: it turns tests on a
    # float's bits into abs(), and in PTX that leaves the sign of a NaN unspecified.
    passes = binding.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_sccp_pass()
    passes.add_simplify_cfg_pass()
    passes.run(parsed, binding.create_pass_builder(target, binding.create_pipeline_tuning_options()))
    return parsed


@cache
def _target(machine: Machine) -> binding.TargetMachine:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    target = binding.Target.from_triple(machine.triple)
    in_process = machine.triple == binding.get_process_triple()
    model = "jitdefault" if in_process else "default"
    return target.create_target_machine(machine.cpu, machine.features, opt=2, codemodel=model, jit=in_process)


@cache
def _engine(machine: Machine) -> binding.ExecutionEngine:
    return binding.create_mcjit_compiler(binding.parse_assembly(""), _target(machine))
