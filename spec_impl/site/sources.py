"""The source of a clause's reference and kernel. The kernels' is read and not imported, since they need torch."""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from html import escape
from pathlib import Path

from spec_impl.files import read_text
from spec_impl.oracle import function_name, reference_of
from spec_impl.site.conformance.markup import script
from spec_impl.spec.markdown import SIZE_LIMIT
from spec_impl.spec.model import RESULT, Clause, Operator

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
    path = reference_of(operator).path
    references = _functions_in(path) if path and path.suffix == ".py" else _functions_of("reference")
    # A gradient without a function of its own is derived from the operator's.
    own = [name if (name := function_name(operator, output)) in references else operator.name for output in outputs]
    kernels = _functions_of("kernels/operators")
    gradients = kernels[operator.name].gradients if operator.name in kernels and clause.is_about_gradient else []
    return "".join(
        [
            f"<h2>The source behind <code>{clause.id}</code></h2>",
            *_listing("Reference", references, [*own, *terms]),
            *_listing("Kernel", kernels, [*gradients, operator.name]),
        ]
    )


def _listing(heading: str, functions: Mapping[str, _Function], names: Iterable[str]) -> Iterator[str]:
    wanted = [name for name in dict.fromkeys(names) if name in functions]
    for name in wanted:  # grows as it goes
        wanted += [callee for callee in functions[name].calls if callee not in wanted]
    for path in dict.fromkeys(functions[name].path for name in wanted):
        yield f"<h3>{heading} <small>{escape(path)}</small></h3>"
        yield script("\n\n\n".join(functions[name].source for name in wanted if functions[name].path == path))


@cache
def _functions_of(folder: str) -> dict[str, _Function]:
    paths = sorted((_PACKAGE / folder).glob("[a-z]*.py"))
    return {name: function for path in paths for name, function in _functions_in(path).items()}


def _functions_in(path: Path) -> dict[str, _Function]:
    source = read_text(path, SIZE_LIMIT)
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
