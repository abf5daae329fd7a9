"""C++ scalar functions as a target. Each is compiled into a loop, and called on NumPy's arrays."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from spec_impl.calls import Call
from spec_impl.formats import Format
from spec_impl.spec.model import BY_ELEMENT, RESULT
from spec_impl.spec.signature import Signature
from spec_impl.targets.adapter import FullAdapter, refusal
from spec_impl.targets.cpp.compiler import Compiler

_TYPES = {
    "bool": "bool",
    "float16": "uint16_t",
    "float32": "float",
    "float64": "double",
    "complex64": "std::complex<float>",
    "complex128": "std::complex<double>",
}

_LOADER = """import ctypes, functools, subprocess, tempfile

@functools.lru_cache(None)
def compiled(statement, *types):
    arrays = "".join(f", {{kind}}* a{{n}}" for n, kind in enumerate(types))
    loop = f"try {{{{ for (long i = 0; i < n; i++) {{statement}}; }}}} catch (...) {{{{ return 1; }}}} return 0;"
    source = {source} + f'extern "C" int opspec_run(long n{{arrays}}) {{{{ {{loop}} }}}}'
    with tempfile.TemporaryDirectory() as folder:
        command = {command!r} + [folder + "/run.so"] + {flags!r}
        subprocess.run(command, input=source.encode(), cwd={folder!r}, check=True)
        return ctypes.CDLL(folder + "/run.so").opspec_run

def cpp(name, dtype, types, *operands):
    arrays = [np.zeros(operands[0].shape, dtype), *operands]
    run = compiled(f"a0[i] = {{name}}({{', '.join(f'a{{n}}[i]' for n in range(1, len(arrays)))}})", *types)
    if run(ctypes.c_long(arrays[0].size), *(ctypes.c_void_p(array.ctypes.data) for array in arrays)):
        raise RuntimeError(name + " threw an exception")
    return arrays[0]"""


@dataclass(frozen=True)
class Cpp(FullAdapter):
    cxx: Compiler = field(default_factory=Compiler)
    compiler_version: str = ""
    source: str = ""  # Python source for the C++ that defines the functions
    defined: frozenset[str] = frozenset()
    failed: Mapping[str, str] = field(default_factory=dict)  # the reason for each function that was tried in vain
    matched: Mapping[str, str] = field(default_factory=dict)  # as in a report
    passed_over: Mapping[str, str] = field(default_factory=dict)

    name = "cpp"
    package = "numpy"
    is_scalar = True

    def imports(self) -> list[str]:
        return []

    def definitions(self) -> list[str]:
        command = [*self.cxx.command, *self.cxx.own_flags, *shlex.split("-w -O2 -shared -fPIC -x c++ - -x none -o")]
        folder = str(Path.cwd()) if self.cxx.flags else None  # the flags may hold relative paths
        loader = _LOADER.format(source=self.source, command=command, flags=list(self.cxx.flags), folder=folder)
        return loader.split("\n")

    def files(self) -> list[Path]:
        return [self.cxx.path]

    def describe(self) -> dict[str, str]:
        return super().describe() | {"impl": self.cxx.path.name}

    def version(self) -> str:
        return repr(self.compiler_version)

    def load(self, array: str, fmt: Format) -> str:
        return array

    def store(self, tensor: str, fmt: Format) -> str:
        return tensor

    def dtype_name(self, tensor: str, fmt: Format) -> str:
        return repr(fmt.name)  # the signature has been checked

    def expression(self, call: Call) -> str:
        return self._loop(call, RESULT)

    def differentiate(self, expression: str, call: Call) -> list[str]:
        return [f"grad_{name} = {self._loop(call, name)}" for name in call.gradients]

    def is_about(self, signature: Signature) -> bool:
        """Whether the user's code was meant for it."""
        return any(name in self.defined or name in self.failed for name in function_names(signature).values())

    def _loop(self, call: Call, output: str) -> str:
        name = _function_name(call.operator, output, call.fmt, call.to, call.keywords)
        if name not in self.defined:
            missing = (
                f"no functor for it takes {', '.join(call.keywords)}" if call.keywords else f"{name} is not defined"
            )
            return refusal(self.failed.get(name, missing))
        result = call.result if output == RESULT else call.outputs[output][0]
        types = [carrier_type(item) for item in (result, *(operand.fmt for operand in call.operands.values()))]
        return f'cpp("{name}", "{result.carrier}", {types}, {", ".join(call.operands)})'


def function_names(signature: Signature) -> dict[str, str]:
    """Returns the C++ name for each output. A name holds one dtype, so any other operand has its first dtype."""
    operator = signature.operator
    is_first = all(signature.own_formats[name] == dtypes[0] for name, dtypes in operator.own_dtypes.items())
    if operator.kind not in BY_ELEMENT or not is_first:
        return {}
    outputs = (*operator.operands, RESULT)
    return {
        output: _function_name(operator.name, output, signature.fmt, signature.to, signature.keywords)
        for output in outputs
    }


def carrier_type(fmt: Format) -> str:
    return _TYPES.get(fmt.carrier, f"{fmt.carrier}_t")


def _function_name(operator: str, output: str, fmt: Format, to: Format | None, keywords: Mapping[str, object]) -> str:
    name = f"{operator}{'' if output == RESULT else f'_grad_{output}'}_{fmt.name}{f'_{to.name}' if to else ''}"
    arguments = "".join(f"_{key}_{value}" for key, value in keywords.items())
    return name + re.sub(r"\W", "_", arguments.replace("-", "minus"))
