"""Which packages this interpreter lacks. Only the standard library is imported, since any other may be one of them."""

import re
import tomllib
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

_FOR_TESTS = ("pytest", "hypothesis", "gmpy2")
_OPTIONAL_MODULES = ("triton", "cupy", "jax", "z3")


def missing_packages(pyproject: Path) -> list[str]:
    """Returns each requirement that is not met, with the version that is installed, if one is."""
    requirements = [*tomllib.loads(pyproject.read_text())["project"]["dependencies"], *_FOR_TESTS]
    missing = []
    for requirement in (each.partition(";")[0] for each in requirements):
        name, _, least = requirement.partition(">=")
        try:
            version = metadata.version(name)
        except metadata.PackageNotFoundError:
            missing.append(requirement)
            continue
        if _numbers(version) < _numbers(least):
            missing.append(f"{requirement} ({version} is installed)")
    return missing


def missing_modules() -> list[str]:
    """Returns the modules for want of which a step will skip something."""
    return [name for name in _OPTIONAL_MODULES if not find_spec(name)]


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]
