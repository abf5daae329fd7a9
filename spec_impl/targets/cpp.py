"""A user's C++ scalar functions as a target. Each is compiled into a loop, and called on NumPy's arrays."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from spec_impl.calls import Call
from spec_impl.errors import UsageError
from spec_impl.files import real_path, with_home
from spec_impl.formats import Format
from spec_impl.spec.model import BY_ELEMENT, RESULT, Operator
from spec_impl.spec.signature import Signature
from spec_impl.targets.adapter import Adapter

_TYPES = {
    "bool": "bool",
    "float16": "uint16_t",
    "float32": "float",
    "float64": "double",
    "complex64": "std::complex<float>",
    "complex128": "std::complex<double>",
}
_HEADERS = "#include <complex>\n#include <cstdint>\n#include <type_traits>\n"

# C++ would convert a bit pattern to a float argument in silence, so each signature is compared with the one expected.
_SIGNATURES = """
template <class Want, class Have, class T = std::decay_t<Have>>
constexpr bool opspec_alike =
    std::is_integral_v<Want> ? std::is_integral_v<T> && sizeof(T) == sizeof(Want) : std::is_same_v<T, Want>;
template <class Out, class... In, class R, class... P>
constexpr bool opspec_fits(R (*)(P...)) {
  constexpr bool result_fits = opspec_alike<Out, R> || (std::is_same_v<Out, bool> && std::is_integral_v<R>);
  if constexpr (sizeof...(In) != sizeof...(P)) return false;
  else return result_fits && (opspec_alike<In, P> && ...);
}
"""

_LOADER = """import ctypes, functools, subprocess, tempfile

@functools.lru_cache(None)
def compiled(statement, *types):
    arrays = "".join(f", {{kind}}* a{{n}}" for n, kind in enumerate(types))
    loop = f"try {{{{ for (long i = 0; i < n; i++) {{statement}}; }}}} catch (...) {{{{ return 1; }}}} return 0;"
    source = {includes!r} + f'extern "C" int opspec_run(long n{{arrays}}) {{{{ {{loop}} }}}}'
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
class Cpp(Adapter):
    path: Path = Path()
    compiler_command: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    compiler_version: str = ""
    defined: frozenset[str] = frozenset()

    name = "cpp"
    package = "numpy"
    is_scalar = True

    def imports(self) -> list[str]:
        return []

    def definitions(self) -> list[str]:
        command = [*self.compiler_command, *shlex.split("-std=c++17 -O2 -shared -fPIC -x c++ - -x none -o")]
        folder = str(Path.cwd()) if self.flags else None  # the flags may hold relative paths
        return _LOADER.format(
            includes=_includes(self.path), command=command, flags=list(self.flags), folder=folder
        ).split("\n")

    def describe(self) -> dict[str, str]:
        return super().describe() | {"impl": self.path.name}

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

    def defines(self, signature: Signature) -> bool:
        return any(name in self.defined for name in _declarations(signature))

    def _loop(self, call: Call, output: str) -> str:
        fmt = next(item.fmt for name, item in call.operands.items() if name not in call.own_dtypes)
        name = _function_name(call.operator, output, fmt, call.to)
        if name not in self.defined:
            return f"exec(\"raise NotImplementedError('{name} is not defined')\")"
        result = call.outputs[output][0]
        types = [_cpp_type(item) for item in (result, *(operand.fmt for operand in call.operands.values()))]
        return f'cpp("{name}", "{result.carrier}", {types}, {", ".join(call.operands)})'


def load_cpp(path: Path, flags: str, operators: Iterable[Operator]) -> Cpp:
    """Finds the file's functions, and checks that it compiles and that they have the right signatures."""
    path = real_path(with_home(path))
    if not path.is_file():
        raise UsageError(f"there is no file {path}", "give --cpp a C++ source file")
    if re.search(r'["\n]', str(path)):
        raise UsageError(f"C++ cannot include {path}", "move it to a path without quotation marks")
    try:
        command, options = (tuple(shlex.split(text)) for text in (os.environ.get("CXX") or "c++", flags))
    except ValueError as error:
        raise UsageError(f"cannot read $CXX or --cxxflags: {error}") from None

    def compile_with(source: str, *arguments: str) -> str:
        try:
            done = subprocess.run(
                [*command, *arguments], input=source, capture_output=True, text=True, errors="replace"
            )
        except OSError as error:
            raise UsageError(
                f"cannot run the C++ compiler `{shlex.join(command)}`: {error.strerror}", "install one, or set $CXX"
            ) from None
        if done.returncode:
            if wrong := re.search(r"opspec: (must be declared .*?\))", done.stderr):
                raise UsageError(
                    f"a function in {path.name} {wrong[1]}", "floats narrower than 32 bits travel as bit patterns"
                )
            shown = "\n".join(done.stderr.strip().splitlines()[:20])
            raise UsageError(f"{path.name} does not compile:\n{shown}", "fix it, or pass what it needs with --cxxflags")
        return done.stdout

    reading = ("-std=c++17", *options, "-x", "c++", "-")
    # The preprocessor drops comments and expands macros, which may define a function for each dtype.
    words = set(re.findall(r"\w+(?=\s*\()", compile_with(_includes(path), "-E", *reading)))
    possible = {
        name: types
        for operator in operators
        for fmt in operator.dtypes
        for signature in Signature.all_of(operator, fmt)
        for name, types in _declarations(signature).items()
    }
    found = {name: types for name, types in possible.items() if name in words}
    assertions = [
        f"static_assert(opspec_fits<{', '.join(types)}>({name}), "
        f'"opspec: must be declared {types[0]} {name}({", ".join(types[1:])})");'
        for name, types in found.items()
    ]
    compile_with("\n".join([_includes(path), _SIGNATURES, *assertions]), "-fsyntax-only", *reading)
    if not found:
        raise UsageError(
            f"{path.name} defines no function that opspec knows",
            "name them OP_DTYPE or OP_grad_x_DTYPE, as in `bool isinf_bfloat16(uint16_t x)`",
        )
    version = compile_with("", "--version").partition("\n")[0]
    return Cpp(path=path, compiler_command=command, flags=options, compiler_version=version, defined=frozenset(found))


def _includes(path: Path) -> str:
    return f'{_HEADERS}#include "{path}"\n'


def _function_name(operator: str, output: str, fmt: Format, to: Format | None) -> str:
    return f"{operator}{'' if output == RESULT else f'_grad_{output}'}_{fmt.name}{f'_{to.name}' if to else ''}"


def _declarations(signature: Signature) -> dict[str, list[str]]:
    """The result's type and then the parameters', for each function that a file may define.

    A function's name has one dtype and no keywords, so it stands for the first choice of any other.
    """
    operator = signature.operator
    is_first = all(signature.own_formats[name] == dtypes[0] for name, dtypes in operator.own_dtypes.items())
    if operator.kind not in BY_ELEMENT or signature.keywords or not is_first:
        return {}
    return {
        _function_name(operator.name, output, signature.fmt, signature.to): [
            _cpp_type(signature.format_of(name)) for name in (output, *operator.names_for(output))
        ]
        for output in (*operator.operands, RESULT)
    }


def _cpp_type(fmt: Format) -> str:
    return _TYPES.get(fmt.carrier, f"{fmt.carrier}_t")
