"""What the functions of a reference mean, from their docstrings.

The source is parsed and not run, so that reading an RFC never runs its code.
"""

import ast
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from spec_impl.errors import UsageError
from spec_impl.files import read_text
from spec_impl.spec.markdown import SIZE_LIMIT
from spec_impl.spec.model import ReferenceName

_PACKAGE = Path(__file__).resolve().parents[1]
_OPPOSITE = "Otherwise:"
_MOST_IMPORTS = 4  # in a chain. Two files may import a name from each other.


@dataclass(frozen=True)
class Phrase:
    text: str  # stands for the function's name in a sentence
    opposite: str  # stands for `not` and the name
    details: str = ""

    @staticmethod
    def of(docstring: str) -> "Phrase":
        first, *others = (line.strip() for line in docstring.splitlines())
        text = _in_a_sentence(first)
        opposites = [_in_a_sentence(line.removeprefix(_OPPOSITE)) for line in others if line.startswith(_OPPOSITE)]
        details = " ".join(line for line in others if line and not line.startswith(_OPPOSITE))
        return Phrase(text, opposites[0] if opposites else f"it is not true that {text}", details)


class Phrases:
    """The phrases for one RFC's functions. Its reference is read when the first is asked for."""

    def __init__(self, reference: ReferenceName) -> None:
        self._reference = reference
        self._statements: dict[Path, list[ast.stmt]] = {}

    def described(self, name: str) -> Phrase | None:
        imports = 0 if self._reference.is_borrowed else _MOST_IMPORTS  # a module lends only what it defines
        docstring = next(filter(None, (self._docstring(path, name, imports) for path in self._files)), None)
        return Phrase.of(docstring) if docstring else None

    def __getitem__(self, name: str) -> Phrase:
        return self.described(name) or Phrase(f"`{name}`", f"not `{name}`")

    @cached_property
    def _files(self) -> list[Path]:
        source = self._reference.source
        if source is None:
            return sorted((_PACKAGE / "reference").glob("[a-z]*.py"), reverse=self._reference.is_for_rows)
        path = source if isinstance(source, Path) else _module_file(source, self._reference.place.path.parent)
        return [path] if path else []

    def _docstring(self, path: Path, name: str, imports_left: int) -> str | None:
        if path not in self._statements:
            self._statements[path] = _parsed(path)
        for statement in reversed(self._statements[path]):  # the last definition is the one that counts
            if isinstance(statement, ast.FunctionDef) and statement.name == name:
                return ast.get_docstring(statement)
            for module, original in _imports_of(name, statement):
                if imports_left and (other := _module_file(module, path.parent)):
                    return self._docstring(other, original, imports_left - 1)
        return None


def _parsed(path: Path) -> list[ast.stmt]:
    try:
        return ast.parse(read_text(path, SIZE_LIMIT)).body
    except (UsageError, SyntaxError, ValueError, RecursionError, MemoryError):
        return []  # loading the reference reports the fault, with its place


def _imports_of(name: str, statement: ast.stmt) -> Iterator[tuple[str, str]]:
    """The module from which a statement imports `name`, and what it is called there."""
    if isinstance(statement, ast.ImportFrom) and statement.module and not statement.level:
        yield from ((statement.module, item.name) for item in statement.names if (item.asname or item.name) == name)


def _module_file(module: str, folder: Path) -> Path | None:
    """Found by hand, because `importlib` would run the packages above the module."""
    for root in (_PACKAGE.parent, *map(Path, sys.path), folder):
        stem = root.joinpath(*module.split("."))
        for path in (stem / "__init__.py", stem.with_suffix(".py")):
            with suppress(OSError):  # a name that is too long, or a folder that may not be read
                if path.is_file():
                    return path
    return None


def _in_a_sentence(line: str) -> str:
    """Drops the full stop, a leading "Whether", or a capital that only begins the sentence. "NaN" keeps its own."""
    text = line.strip().removesuffix(".").removeprefix("Whether ")
    return text[0].lower() + text[1:] if re.match(r"(A|[A-Z][a-z]+)\b", text) else text
