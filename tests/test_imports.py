"""Data flows one way: RFC → clauses → inputs → target → verdicts → report. So do the imports."""

import ast
import importlib.util
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import spec_impl

PACKAGE = Path(spec_impl.__file__).parent
BASE = {"allowances", "assumptions", "budget", "errors", "files", "processor", "stopwatch", "terms", "version"}
# Each part may import only parts above it, so no two can import each other.
MAY_IMPORT = {
    **dict.fromkeys(sorted(BASE), ""),
    "exact": "",
    "formats": "exact",
    "spec": "formats",
    "reference": "exact formats",
    "views": "formats",
    "calls": "formats spec views",
    "enclosure": "",
    "oracle": "exact formats spec reference calls enclosure",
    "generate": "exact formats spec views calls oracle",
    "targets": "formats spec views calls",
    "inference": "formats spec enclosure oracle targets",
    "results": "formats spec",
    "symbolic": "spec",
    "check": "exact formats spec reference views calls enclosure oracle generate targets results symbolic",
    "sweep": "formats spec reference calls oracle generate targets results check",
    "stages": "targets results check sweep",
    "vectors": "formats spec calls oracle generate check",
    "explain": "exact formats spec calls oracle generate targets check",
    "authoring": "exact formats spec calls oracle generate targets check",
    "report": "formats spec results explain authoring",
    "report_files": "spec results check report",
    "site": "formats spec calls oracle generate targets results check authoring report",
    "accurate": "formats enclosure oracle check inference",
    "huge_example": "spec inference targets results accurate",
    "comparing": "spec inference targets results check stages huge_example",
    "testing": "inference comparing accurate spec targets results check sweep stages authoring report report_files",
    "kernels": "",
    "bench": "kernels targets",
    "cli": "formats spec targets results symbolic check sweep stages vectors explain authoring report "
    "report_files inference comparing bench",
    "__init__": "kernels",
    "__main__": "cli",
}
# Other parts take from these only the names that their `__init__.py` gathers.
CLOSED = {"oracle", "generate", "check"}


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


def module_of(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")


MODULES = {module_of(path): path for path in PACKAGE.rglob("*.py")}


def modules_imported_by(path):
    names = (name for name in imported_by(path) if name.startswith("spec_impl."))
    return {name if name in MODULES else name.rpartition(".")[0] for name in names} - {"spec_impl"}


def test_the_directions_have_no_cycle():
    assert set(MAY_IMPORT) == set(map(part_of, MODULES.values()))
    for position, allowed in enumerate(MAY_IMPORT.values()):
        assert set(allowed.split()) <= set(list(MAY_IMPORT)[:position])


@pytest.mark.parametrize("part", MAY_IMPORT)
def test_directions(part):
    allowed = {*MAY_IMPORT[part].split(), *BASE, part}

    def is_allowed(other, *names):
        if other in CLOSED - {part}:
            return other in allowed and names[0] in importlib.import_module(f"spec_impl.{other}").__all__
        return other in allowed

    wrong = [
        f"{path.relative_to(PACKAGE)} imports {name}"
        for path in MODULES.values()
        if part_of(path) == part
        for name in imported_by(path)
        if name.startswith("spec_impl.") and not is_allowed(*name.split(".")[1:])
    ]
    assert not wrong


def test_no_module_imports_itself_by_way_of_others():
    graph = {module: modules_imported_by(path) - {module} for module, path in MODULES.items()}
    assert set(TopologicalSorter(graph).static_order()) == set(MODULES)


def test_reading_the_rfcs_and_the_reference_never_imports_torch():
    script = """
import sys
from spec_impl import reference
from spec_impl.authoring.validate import validate
from spec_impl.cli.commands import app
from spec_impl.spec.catalog import Catalog

reference.functions()
assert not validate(Catalog.load().rfc_of("isinf"))
for arguments in (["list"], ["show", "sgn"]):
    app(arguments, standalone_mode=False)
assert not {"torch", "llvmlite", "spec_impl.kernels"} & set(sys.modules)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
