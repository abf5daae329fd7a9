"""Finding a C++ file's scalar functions by their names, such as `isinf_bfloat16`."""

import difflib
import re
from collections.abc import Collection, Iterable

from spec_impl.errors import UsageError
from spec_impl.spec.model import Operator
from spec_impl.spec.signature import Signature
from spec_impl.targets.cpp.adapter import Cpp, carrier_type, function_names
from spec_impl.targets.cpp.compiler import Compiler

_NAMING = "name them OP_DTYPE or OP_grad_x_DTYPE, as in `bool isinf_bfloat16(uint16_t x)`, or use --functor"
# A name, its parameters and the start of a body.
_DEFINITION = re.compile(r"(\w+)\s*\([^(){};]*\)\s*(?:noexcept\s*)?\{")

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


def with_functions(compiler: Compiler, operators: Collection[Operator]) -> Cpp:
    """Checks that the file compiles, and that its functions have the right signatures."""
    path = compiler.path
    reading = compiler.reading("cuda.h", replaced="cuda(_runtime|_fp16|_bf16)?[.]h") + r" + '\n'"
    source: str = eval(reading)  # the very source that the worker and each repro run
    # The preprocessor drops comments and expands macros, which may define a function for each dtype.
    pieces = compiler.preprocessed(source)
    text = "".join(piece for _, piece in pieces)
    possible, words = _declarations(operators), set(re.findall(r"\w+(?=\s*\()", text))
    found = {name: types for name, types in possible.items() if name in words}
    assertions = [
        f"static_assert(opspec_fits<{', '.join(types)}>({name}), "
        f'"opspec: must be declared {types[0]} {name}({", ".join(types[1:])})");'
        for name, types in found.items()
    ]
    if errors := compiler.errors("\n".join([source, _SIGNATURES, *assertions])):
        if wrong := re.search(r"opspec: (must be declared .*?\))", errors):
            raise UsageError(
                f"a function in {path.name} {wrong[1]}", "floats narrower than 32 bits travel as bit patterns"
            )
        raise compiler.failure(errors)
    prefixes = tuple(f"{name}_" for operator in operators for name in (operator.name, *operator.aliases))
    own_text = "".join(piece for origin, piece in pieces if origin.endswith(path.name))
    own = (name for name in _DEFINITION.findall(own_text) if name not in found)
    passed_over = {name: _why_not(name, possible) for name in own if name.lower().startswith(prefixes)}
    if not found:
        near = "".join(f". It has `{name}`: {reason}" for name, reason in list(passed_over.items())[:3])
        raise UsageError(f"{path.name} defines no function that opspec knows{near}", _NAMING)
    return Cpp(
        cxx=compiler,
        compiler_version=compiler.version(),
        source=reading,
        defined=frozenset(found),
        passed_over=passed_over,
    )


def _declarations(operators: Iterable[Operator]) -> dict[str, list[str]]:
    """The result's type and then the parameters', for each function that a file may define."""
    return {
        name: [carrier_type(signature.format_of(item)) for item in (output, *operator.names_for(output))]
        for operator in operators
        for fmt in operator.dtypes
        for signature in Signature.all_of(operator, fmt)
        if not signature.keywords
        for output, name in function_names(signature).items()
    }


def _why_not(name: str, possible: Collection[str]) -> str:
    spelled = re.sub(r"_(b?)fp?(\d+)", r"_\1float\2", name.lower())  # bf16 and fp32
    spelled = re.sub(r"_grad_(?=b?float|complex)", "_grad_x_", spelled)
    near = difflib.get_close_matches(spelled, possible, n=1)
    return f"its name is near {near[0]}" if near else "its name has no dtype"
