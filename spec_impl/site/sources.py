"""The source of a clause's reference and kernel. The kernels' is read and not imported, since they need torch."""

import ast
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from html import escape
from pathlib import Path

from spec_impl.files import read_text
from spec_impl.oracle import function_name, reference_of
from spec_impl.results import grouped
from spec_impl.site.conformance.markup import script
from spec_impl.spec.markdown import SIZE_LIMIT
from spec_impl.spec.model import RESULT, Clause, Kind, Operator

_PACKAGE = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class _Function:
    path: str
    source: str
    calls: list[str]  # the functions of its module that its body uses
    gradients: list[str]  # and those that its decorator names


def sources_uri(op: str) -> str:
    return f"specs/sources/{op}.json"


def sources(clause: Clause, operator: Operator) -> str:
    outputs = [row.output for row in clause.rows] or (operator.operands if clause.is_about_gradient else [RESULT])
    terms = re.findall(r"`(\w+)`", " ".join(clause.formal_statements))
    kernels = _functions_of("kernels/operators")
    gradients = kernels[operator.name].gradients if operator.name in kernels and clause.is_about_gradient else []
    sections = {
        "Reference": reference_source(operator, outputs, terms),
        "Kernel": _listing(kernels, [*gradients, operator.name]),
    }
    return f"<h2>The source behind <code>{clause.id}</code></h2>" + "".join(
        f"<h3>{heading} <small>{escape(path)}</small></h3>{script(source)}"
        for heading, files in sections.items()
        for path, source in files.items()
    )


def reference_source(operator: Operator, outputs: Iterable[str], terms: Iterable[str] = ()) -> dict[str, str]:
    """The functions for these outputs and terms, with those that they call, by file."""
    path = reference_of(operator).path
    functions = _functions_in(path) if path and path.suffix == ".py" else _functions_of("reference")
    if operator.kind is Kind.TOPIC:  # which has no function of its name
        return _listing(functions, functions if path else terms)
    # A gradient without a function of its own is derived from the operator's.
    own = [name if (name := function_name(operator, output)) in functions else operator.name for output in outputs]
    return _listing(functions, [*own, *terms])


def _listing(functions: Mapping[str, _Function], names: Iterable[str]) -> dict[str, str]:
    wanted = [name for name in dict.fromkeys(names) if name in functions]
    for name in wanted:  # grows as it goes
        wanted += [callee for callee in functions[name].calls if callee not in wanted]
    files = grouped((functions[name] for name in wanted), lambda function: function.path)
    return {path: "\n\n\n".join(function.source for function in own) for path, own in files.items()}


@cache
def _functions_of(folder: str) -> dict[str, _Function]:
    paths = sorted((_PACKAGE / folder).glob("[a-z]*.py"))
    return {name: function for path in paths for name, function in _functions_in(path).items()}


def _functions_in(path: Path) -> dict[str, _Function]:
    return _functions_written(path, read_text(path, SIZE_LIMIT))


@cache
def _functions_written(path: Path, source: str) -> dict[str, _Function]:
    lines, found = source.split("\n"), {}
    nodes = {node.name: node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)}
    where = path.relative_to(_PACKAGE.parent).as_posix() if path.is_relative_to(_PACKAGE) else path.name
    keys = {name: path.stem + name if name.startswith("_") else name for name in nodes}  # private names repeat
    for name, node in nodes.items():
        first = node.decorator_list[0].lineno if node.decorator_list else node.lineno
        calls, gradients = ([keys[n] for n in _names(at) if n in keys] for at in (node.body, node.decorator_list))
        found[keys[name]] = _Function(where, "\n".join(lines[first - 1 : node.end_lineno]), calls, gradients)
    return found


def _names(trees: Iterable[ast.AST]) -> list[str]:
    return list(dict.fromkeys(node.id for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name)))
