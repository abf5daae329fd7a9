"""A user's C++ as a target: scalar functions with fixed names, or functors as they stand in a diff."""

from collections.abc import Sequence
from pathlib import Path

from spec_impl.spec.catalog import Catalog
from spec_impl.spec.signature import Signature
from spec_impl.targets.cpp.adapter import Cpp
from spec_impl.targets.cpp.compiler import Compiler
from spec_impl.targets.cpp.functors import with_functors
from spec_impl.targets.cpp.scalar import with_functions

__all__ = ["load_cpp"]


def load_cpp(path: Path, flags: str, functors: Sequence[str], catalog: Catalog, selected: Sequence[Signature]) -> Cpp:
    """Finds out what compiles. Trying a functor takes time, so that is done only for the `selected` signatures."""
    compiler = Compiler.of(path, flags)
    if functors:
        return with_functors(compiler, functors, catalog, selected)
    return with_functions(compiler, catalog.operators.values())
