"""Starting an RFC and its reference from the template."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

from spec_impl.errors import UsageError
from spec_impl.files import read_text
from spec_impl.spec.catalog import SPECS, Catalog
from spec_impl.spec.front_matter import is_usable_name
from spec_impl.spec.markdown import SIZE_LIMIT, short_name

TEMPLATE = SPECS / "template.md"
ARRAY_TEMPLATE = SPECS / "array_template.md"


@dataclass(frozen=True)
class Started:
    operator: str
    rfc: Path
    reference: Path


def start_rfc(name: str, folder: Path, is_array: bool = False) -> Started:
    """Writes the next RFC in `folder`, and its reference beside it. No file is written over."""
    operator = _operator_named(name)
    slug = operator.replace("_", "-")
    numbered = sorted(folder.glob("[0-9][0-9][0-9][0-9]-*.md"))
    if taken := [path for path in numbered if path.stem[5:] == slug]:
        raise UsageError(f"{short_name(taken[0].absolute())} exists already", "edit it, or choose another name")
    number = int(numbered[-1].name[:4]) + 1 if numbered else 1
    started = Started(operator, folder / f"{number:04}-{slug}.md", _reference_path(operator, folder))
    template = ARRAY_TEMPLATE if is_array else TEMPLATE
    text = _filled(template, operator).replace(f"reference: {template.stem}.py", f"reference: {started.reference.name}")
    _create(started.reference, _filled(template.with_suffix(".py"), operator))
    try:
        _create(started.rfc, text.replace("number: 0", f"number: {number}").replace("RFC 0:", f"RFC {number}:"))
    except UsageError:
        started.reference.unlink()
        raise
    return started


def _operator_named(name: str) -> str:
    operator = re.sub(r"[\s-]+", "_", name.strip().lower().removesuffix(".md"))
    if not is_usable_name(operator) or len(operator) > 60:
        raise UsageError(f"`{name}` cannot name an operator", "use a short lower-case identifier, such as `leaky_relu`")
    if known := Catalog.load().operators.get(operator):
        raise UsageError(f"`{operator}` is already specified, at {known.place}", "edit that RFC or a copy of it")
    return operator


def _reference_path(operator: str, folder: Path) -> Path:
    """NAME.py, unless the user's kernel has that name, or the file would hide one of Python's modules."""
    plain = folder / f"{operator}.py"
    return folder / f"{operator}_reference.py" if plain.exists() or operator in sys.stdlib_module_names else plain


def _filled(template: Path, operator: str) -> str:
    return re.sub(r"\b(array_)?example(?=[.(:\n])(?!\. )", operator, read_text(template, SIZE_LIMIT))


def _create(path: Path, text: str) -> None:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
