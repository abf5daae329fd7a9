"""Data flows one way: RFC → clauses → inputs → target → verdicts → report. So do the imports."""

import ast
import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest

import spec_impl

PACKAGE = Path(spec_impl.__file__).parent
BASE = {"errors", "files", "version"}
MAY_IMPORT = {
    **{name: set() for name in BASE},
    "formats": set(),
    "kernels": set(),
    "symbolic": {"spec"},
    "reference": {"formats"},
    "spec": {"formats"},
    "targets": {"formats", "spec"},
    "check": {"formats", "reference", "spec", "targets", "symbolic"},
    "sweep": {"formats", "reference", "spec", "targets", "check"},
    "bench": {"kernels", "targets"},
    "explain": {"formats", "reference", "spec", "targets", "check"},
    "report": {"formats", "spec", "check", "explain"},
    "cli": {"formats", "spec", "targets", "check", "bench", "report", "symbolic", "explain", "sweep"},
    "testing": {"spec", "check", "report"},
    "__init__": {"kernels"},
    "__main__": {"cli"},
}


def imported_by(path):
    """Every name that a file imports, inside functions too."""
    package = ".".join(path.relative_to(PACKAGE.parent).parent.parts)
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def part_of(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


@pytest.mark.parametrize("part", sorted({part_of(path) for path in PACKAGE.rglob("*.py")}))
def test_directions(part):
    allowed = MAY_IMPORT[part] | BASE | {part}
    wrong = [
        f"{path.relative_to(PACKAGE)} imports {name}"
        for path in PACKAGE.rglob("*.py")
        if part_of(path) == part
        for name in imported_by(path)
        if name.startswith("spec_impl.") and name.split(".")[1] not in allowed
    ]
    assert not wrong


def test_reading_the_rfcs_and_the_reference_never_imports_torch():
    script = """
import sys
from spec_impl import cli, reference
from spec_impl.check.validate import validate
from spec_impl.spec.catalog import Catalog

reference.functions()
assert not validate(Catalog.load().rfc_of("isinf"))
for arguments in (["list"], ["show", "sgn"]):
    cli.app(arguments, standalone_mode=False)
assert not {"torch", "llvmlite", "spec_impl.kernels"} & set(sys.modules)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
