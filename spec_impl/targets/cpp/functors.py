"""Templates as they stand in a diff. Each is wrapped as a scalar function, in every dtype for which that compiles."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from spec_impl.errors import UsageError, unknown
from spec_impl.formats import FloatFormat, Format
from spec_impl.spec.catalog import Catalog
from spec_impl.spec.model import RESULT
from spec_impl.spec.signature import Signature
from spec_impl.targets.cpp.adapter import Cpp, carrier_type, function_names
from spec_impl.targets.cpp.arguments import ALL_GRADIENTS, FORMS, Use, completed, parsed
from spec_impl.targets.cpp.compiler import Compiler
from spec_impl.targets.cpp.declarations import Declaration, declaration_of

_REPLACED = "paddle/|glog/|c10/|ATen/|torch/|cuda"
_PASTED = r"\b(?:enum(?:\s+class)?|struct|class|using)\s+(ActBwdOpFwdDeps|BaseActivationFunctor|ComplexType)\b"
_TORCH = r"\b(c10|at|ATen)(::|/)|\bC10_"
# The first pattern that the file matches chooses its complex type.
_COMPLEX_TYPES = {
    r"\bc10::complex": "c10::complex",
    r"\bComplexType\s*=\s*std::complex": "std::complex",
    r"\b(dtype|phi)::complex|\bComplexType\b": "phi::dtype::complex",
    r"\bstd::complex": "std::complex",
    _TORCH: "c10::complex",
    r"\b(BaseActivationFunctor|phi|paddle)\b": "phi::dtype::complex",
    "": "std::complex",
}
_NAMESPACES = "using namespace phi; using namespace phi::funcs; using namespace at::native;"


@dataclass(frozen=True)
class _Functor:
    use: Use
    declared: Declaration
    kind: str  # the class, with `{T}` and `{R}` for the operands' type and the result's. A function has none.

    def calls(self, values: Mapping[str, str], **types: str) -> list[str]:
        """Returns the C++ expressions to try. `values` has one for each name that may be passed."""
        name = self.use.name
        arguments = ", ".join(values.get(item, item) for item in self.use.arguments)
        if not self.kind:
            return [f"{name}({arguments})", f"{name}<{types['T']}>({arguments})"]
        given = {key: values.get(item, item) for key, item in self.use.attributes.items()}
        made = f"{self.kind.format(**types)}({', '.join(given[key] for key in self.declared.constructor)})"
        settings = "".join(
            f"OPSPEC_SET(functor, {member}, {given[item.name]}); "
            for member, item in self.declared.members.items()
            if item.name in given and (item.is_needed or item.name not in self.declared.constructor)
        )
        return [f"[&] {{ auto functor = {made}; {settings}return functor({arguments}); }}()"]


def with_functors(compiler: Compiler, given: Sequence[str], catalog: Catalog, selected: Sequence[Signature]) -> Cpp:
    uses = parsed(given, catalog)
    compiler = replace(compiler, own_flags=(*compiler.own_flags, "-fno-access-control"))  # attributes may be private
    text = compiler.path.read_text("utf-8", errors="replace")
    head, tail = _switches(text), f'\n#line 1 "opspec"\n{_NAMESPACES}\n'
    reading = f"{head!r} + {compiler.reading('stand_ins.h', _REPLACED)}"
    start: str = eval(reading) + tail  # the very source that the worker and each repro run
    if errors := compiler.errors(start):
        raise compiler.failure(errors)
    ours = str(Path(__file__).parent)
    code = "".join(
        piece for origin, piece in compiler.preprocessed(start) if origin != "opspec" and not origin.startswith(ours)
    )
    code = re.sub(r"\bopspec_(?=fm)", "", code)  # cuda.h renames `fmax` and `fmin`, and so the file's own too
    functors = [_find(compiler, start, code, use) for use in uses]
    _require_results([functor.use for functor in functors])

    types = _types_for(text + code)  # the text has the includes, and the code has what they bring
    choices: dict[str, list[str]] = {}
    for signature in selected:
        own = {functor.use.output: functor for functor in functors if functor.use.operator is signature.operator}
        choices |= dict(_wrappers(signature, own, types))
    wrappers, failed = _compiling(compiler, start, choices)
    if failed and not wrappers:
        name, reason = next(iter(failed.items()))
        calls = " ".join(functor.use.option() for functor in functors)
        hint = f"opspec took it as {calls}. If the functor takes other arguments, write those"
        if "cannot imitate" in reason:
            hint = "check a build on the device, with --target and --device"
        raise UsageError(f"no functor compiles in any dtype that was selected. For {name}, {reason}", hint)
    return Cpp(
        cxx=compiler,
        compiler_version=compiler.version(),
        source=f"{reading} + {tail + ''.join(wrappers.values())!r}",
        defined=frozenset(wrappers),
        failed=failed,
        matched={functor.use.title: str(functor.use) for functor in functors},
    )


def _switches(text: str) -> str:
    """Returns the macros that fit the stand-ins to the file."""
    text = re.sub(r"(?s)//[^\n]*|/\*.*?\*/", "", text)
    names = [f"PASTED_{name}" for name in dict.fromkeys(re.findall(_PASTED, text))]
    if "BFloat16-math.h" in text:
        names.append("NARROW_MATH")
    return "".join(f"#define OPSPEC_{name}\n" for name in names)


def _types_for(text: str) -> dict[str, str]:
    """Returns the framework's own types, by dtype."""
    kind = next(kind for pattern, kind in _COMPLEX_TYPES.items() if re.search(pattern, text))
    types = {"complex64": f"{kind}<float>", "complex128": f"{kind}<double>"}
    if re.search(_TORCH, text):
        return types | {"float16": "c10::Half", "bfloat16": "c10::BFloat16"}
    return types | {"float16": "phi::dtype::float16", "bfloat16": "phi::dtype::bfloat16"}


def _find(compiler: Compiler, start: str, code: str, use: Use) -> _Functor:
    """Naming a class does not compile its body, so this tells what it is whichever dtypes it takes."""
    name, declared = use.name, declaration_of(use.name, code)
    for kind in (f"{name}<{{T}}>", f"{name}<{{T}}, {{R}}>", name):
        if not compiler.errors(f"{start}using opspec_kind = {kind.format(T='float', R='float')};"):
            return _Functor(completed(use, declared), declared, kind)
    if not re.search(rf"\b{name.rpartition(':')[2]}\s*\(", code):
        defined = re.findall(r"\b(?:struct|class)\s+(\w+)\s*[:{]", code)
        hint = unknown("functor", name, defined).help if defined else FORMS
        raise UsageError(f"{compiler.path.name} has no class or function `{name}` that takes one or two types", hint)
    return _Functor(completed(use, declared), declared, "")


def _require_results(uses: Sequence[Use]) -> None:
    for use in uses:
        if "out" in use.values and not any(item.operator is use.operator and item.output == RESULT for item in uses):
            raise UsageError(
                f"{use} takes the result of {use.operator.name}",
                f"give the result's functor too, with --functor {use.operator.name}=NAME",
            )


def _wrappers(
    signature: Signature, functors: Mapping[str, _Functor], types: Mapping[str, str]
) -> Iterator[tuple[str, list[str]]]:
    """The name of each scalar function, and its definitions to try in turn."""

    def type_of(fmt: Format) -> str:
        is_unknown = isinstance(fmt.part, FloatFormat) and fmt.part.bits < 16
        return "opspec::NoSuchType" if is_unknown else types.get(fmt.name) or carrier_type(fmt)

    operator, operand_type = signature.operator, type_of(signature.fmt)
    for output, name in function_names(signature).items():
        if not (functor := _functor_for(signature, output, functors)):
            continue
        fmt = signature.format_of(output)
        formats = {item: signature.format_of(item) for item in operator.names_for(output)}
        values = {key: f"opspec::from<{type_of(item)}>({key})" for key, item in formats.items()}
        values |= {key: str(value).lower() for key, value in signature.arguments.items()}
        results = [""]
        if "out" in functor.use.values:
            results = functors[RESULT].calls(values, T=operand_type, R=type_of(signature.result))
        calls = [
            call for out in results for call in functor.calls(values | {"out": out}, T=operand_type, R=type_of(fmt))
        ]
        if output != RESULT:
            must_give_all = functor.use.output == ALL_GRADIENTS and len(operator.operands) > 1
            calls = [f"opspec::share<{operator.operands.index(output)}, {must_give_all:d}>({call})" for call in calls]
        parameters = ", ".join(f"{carrier_type(item)} {key}" for key, item in formats.items())
        head = f"inline {carrier_type(fmt)} {name}({parameters})"
        yield (
            name,
            [f"{head} {{ return opspec::to<{carrier_type(fmt)}, {type_of(fmt)}>({call}); }}\n" for call in calls],
        )


def _functor_for(signature: Signature, output: str, functors: Mapping[str, _Functor]) -> _Functor | None:
    functor = functors.get(output)
    if output != RESULT:
        rows = (row for clause in signature.operator.clauses for row in clause.rows)
        if not any(row.output == output and signature.has(row) for row in rows):
            return None
        functor = functor or functors.get(ALL_GRADIENTS)
    if not functor:
        return None
    # A functor that is not given a parameter computes only its default.
    involved = [functor, functors[RESULT]] if "out" in functor.use.values else [functor]
    return functor if all(set(signature.keywords) <= item.use.values for item in involved) else None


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
        if refused := re.search(r"opspec cannot imitate [\w' ]+", line):
            return "", refused[0]
        place, _, message = line.partition(" error: ")
        return "", f"it does not compile: {Path(place).name if compiler.path.name in place else ''} {message or line}"

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        found = dict(zip(choices, pool.map(first_good, choices.values()), strict=True))
    wrappers = {name: definition for name, (definition, _) in found.items() if definition}
    return wrappers, {name: " ".join(reason.split()) for name, (_, reason) in found.items() if reason}
