"""Templates as they stand in a diff. Each is wrapped as a scalar function, in every dtype for which that compiles."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from spec_impl.errors import UsageError, unknown
from spec_impl.formats import FloatFormat, Format
from spec_impl.spec.catalog import Catalog
from spec_impl.spec.model import BY_ELEMENT, RESULT, Operator
from spec_impl.spec.signature import Signature
from spec_impl.targets.cpp.adapter import Cpp, carrier_type, function_names
from spec_impl.targets.cpp.compiler import Compiler

_STAND_INS = Path(__file__).with_name("stand_ins.h")
# A repro reads the file when it runs, and so passes once the file is mended. The stand-ins replace these headers.
_READING = (
    r"""__import__("re").sub(r'(?m)^[ \t]*#[ \t]*include[ \t]*[<"](paddle/|c10/|ATen/|torch/|cuda).*', "", """
    """open({path!r}, encoding="utf-8-sig", errors="replace").read())"""
)
_NARROW_TYPES = {
    "paddle": {"float16": "phi::dtype::float16", "bfloat16": "phi::dtype::bfloat16"},
    "torch": {"float16": "c10::Half", "bfloat16": "c10::BFloat16"},
}
_NAMESPACES = "using namespace phi; using namespace phi::funcs; using namespace at::native;"
_FORMS = "write it as in copysign=CopySignFunctor, or copysign_grad_x=CopySignGradXFunctor"
_PARAMETERS = "a result's functor takes the operands. A gradient's takes them, then perhaps the result, and then dout"
_ALL_GRADIENTS = "*"  # in place of an output


@dataclass(frozen=True)
class _Functor:
    name: str
    callees: tuple[str, ...]  # ways to call it, with `{T}` and `{R}` for the operands' type and the result's


def with_functors(compiler: Compiler, given: Sequence[str], catalog: Catalog, selected: Sequence[Signature]) -> Cpp:
    names = _by_output(given, catalog)
    head = f'#include "{_STAND_INS}"\n#line 1 "{compiler.path}"\n'
    reading, tail = _READING.format(path=str(compiler.path)), f'\n#line 1 "opspec"\n{_NAMESPACES}\n'
    text: str = eval(reading)  # the very source that the worker and each repro run
    compiler = Compiler(compiler.path, compiler.command, (*compiler.flags, "-iquote", str(compiler.path.parent)))
    if errors := compiler.errors(start := head + text + tail):
        raise compiler.failure(errors)
    functors = {name: _find(compiler, start, name) for name in dict.fromkeys(names.values())}
    narrow = _NARROW_TYPES["torch" if re.search(r"\b(c10|at|ATen)(::|/)|\bC10_", text) else "paddle"]

    choices: dict[str, list[str]] = {}
    for signature in selected:
        own = {output: functors[name] for (operator, output), name in names.items() if operator is signature.operator}
        choices |= dict(_wrappers(signature, own, narrow))
    wrappers, failed = _compiling(compiler, start, choices)
    if failed and not wrappers:
        name, reason = next(iter(failed.items()))
        raise UsageError(f"no functor compiles in any dtype that was selected. For {name}, {reason}", _PARAMETERS)
    return Cpp(
        cxx=compiler,
        compiler_version=compiler.version(),
        source=f"{head!r} + {reading} + {tail + ''.join(wrappers.values())!r}",
        defined=frozenset(wrappers),
        failed=failed,
        matched={_title(*key): name for key, name in names.items()},
    )


def _by_output(given: Sequence[str], catalog: Catalog) -> dict[tuple[Operator, str], str]:
    """The functor's name for each operator and output."""
    names: dict[tuple[Operator, str], str] = {}
    for text in given:
        if not (match := re.fullmatch(r"\s*([\w-]+?)([_.-]grad(?:[_-](\w+))?)?\s*=\s*((?:\w+::)*\w+)\s*", text, re.I)):
            raise UsageError(f"`{text}` does not give an operator and a functor", _FORMS)
        operator = catalog.operator(match[1])
        if operator.kind not in BY_ELEMENT or not operator.operands:
            raise UsageError(f"a functor sees one element, and {operator.name} is not elementwise", "use --impl")
        output = (match[3] or _ALL_GRADIENTS).lower() if match[2] else RESULT
        if match[3] and output not in operator.operands:
            raise unknown("operand", output, operator.operands)
        if (other := names.setdefault((operator, output), match[4])) != match[4]:
            raise UsageError(f"{other} and {match[4]} both implement {_title(operator, output)}", "check one at a time")
    return names


def _title(operator: Operator, output: str) -> str:
    return operator.name + {RESULT: "", _ALL_GRADIENTS: "_grad"}.get(output, f"_grad_{output}")


def _find(compiler: Compiler, start: str, name: str) -> _Functor:
    """Naming a class does not compile its body, so this tells what it is whichever dtypes it takes."""
    for kind in (f"{name}<{{T}}>", f"{name}<{{T}}, {{R}}>", name):
        if not compiler.errors(f"{start}using opspec_kind = {kind.format(T='float', R='float')};"):
            return _Functor(name, (f"{kind}()",))
    if not re.search(rf"\b{name.rpartition(':')[2]}\s*\(", start):
        defined = re.findall(r"\b(?:struct|class)\s+(\w+)", start)
        hint = unknown("functor", name, defined).help if defined else _FORMS
        raise UsageError(f"{compiler.path.name} has no class or function `{name}` that takes one or two types", hint)
    return _Functor(name, (name, f"{name}<{{T}}>"))


def _wrappers(
    signature: Signature, functors: Mapping[str, _Functor], narrow: Mapping[str, str]
) -> Iterator[tuple[str, list[str]]]:
    """The name of each scalar function, and its definitions to try in turn."""

    def type_of(fmt: Format) -> str:
        is_unknown = isinstance(fmt.part, FloatFormat) and fmt.part.bits < 16
        return "opspec::NoSuchType" if is_unknown else narrow.get(fmt.name) or carrier_type(fmt)

    def callables(functor: _Functor, result: Format) -> list[str]:
        types = {"T": type_of(signature.fmt), "R": type_of(result)}
        return [f"OPSPEC_CALLABLE({callee.format(**types)})" for callee in functor.callees]

    operator = signature.operator
    forward = callables(functors[RESULT], signature.result) if RESULT in functors else ["opspec::NoResult()"]
    for output, name in function_names(signature).items():
        fmt, functor = signature.format_of(output), functors.get(output)
        if output != RESULT:
            has_gradient = any(
                row.output == output and signature.has(row) for item in operator.clauses for row in item.rows
            )
            functor = (functor or functors.get(_ALL_GRADIENTS)) if has_gradient else None
        if not functor:
            continue
        formats = {item: signature.format_of(item) for item in operator.names_for(output)}
        parameters = ", ".join(f"{carrier_type(item)} {key}" for key, item in formats.items())
        values = {key: f"opspec::from<{type_of(item)}>({key})" for key, item in formats.items()}
        operands = ", ".join(values[key] for key in operator.operands)
        if output == RESULT:
            calls = [f"{callee}({operands})" for callee in forward]
        else:
            calls = [
                f"opspec::gradient<{operator.operands.index(output)}>({callee}, {result}, {values['dout']}, {operands})"
                for callee in callables(functor, fmt)
                for result in forward
            ]
        head = f"inline {carrier_type(fmt)} {name}({parameters})"
        yield (
            name,
            [f"{head} {{ return opspec::to<{carrier_type(fmt)}, {type_of(fmt)}>({call}); }}\n" for call in calls],
        )


def _compiling(
    compiler: Compiler, start: str, choices: Mapping[str, list[str]]
) -> tuple[dict[str, str], dict[str, str]]:
    """The definition of each function that compiles, and the reason for each that does not."""

    def first_good(definitions: list[str]) -> tuple[str, str]:
        if "NoSuchType" in definitions[0]:
            return "", "opspec has no C++ type for 8-bit floats"
        errors = []
        for definition in definitions:
            errors.append(compiler.errors(start + definition))
            if not errors[-1]:
                return definition, ""
        line = next((line for line in errors[0].splitlines() if "error" in line), errors[0])
        place, _, message = line.partition(" error: ")
        return "", f"it does not compile: {Path(place).name if compiler.path.name in place else ''} {message or line}"

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        found = dict(zip(choices, pool.map(first_good, choices.values()), strict=True))
    wrappers = {name: definition for name, (definition, _) in found.items() if definition}
    return wrappers, {name: " ".join(reason.split()) for name, (_, reason) in found.items() if reason}
