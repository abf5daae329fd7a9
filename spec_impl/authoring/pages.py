"""Testing a page: its code blocks and, if it is an RFC, its clauses."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from spec_impl.authoring.doctests import BlockResult, code_never_run
from spec_impl.authoring.isolated import PageRunner
from spec_impl.authoring.update import update_page
from spec_impl.authoring.validate import validate
from spec_impl.errors import UsageError
from spec_impl.files import read_bytes, real_path
from spec_impl.spec.catalog import SPECS, Catalog, rfc_paths
from spec_impl.spec.markdown import SIZE_LIMIT, Page, Place, SpecError, read_page
from spec_impl.spec.model import Kind, Rfc
from spec_impl.spec.tables import holds_clauses, parse_rfc, read_rfc


@dataclass
class PageResult:
    path: Path
    blocks: list[BlockResult] = field(default_factory=list)
    clauses: int = 0
    formulas: int = 0  # of array operators, which need no clause of their own
    errors: list[SpecError] = field(default_factory=list)
    updated: list[Place] = field(default_factory=list)  # the examples whose output was rewritten

    @property
    def failures(self) -> int:
        return len(self.errors) + sum(len(block.mismatches) + bool(block.error) for block in self.blocks)

    @property
    def ran(self) -> bool:
        return bool(self.clauses or self.formulas) or any(block.examples for block in self.blocks)


def project_pages() -> list[Path]:
    """The RFCs and, in a checkout, the other pages too."""
    root = SPECS.parent
    if not (root / "mkdocs.yml").exists() and not (root / "pyproject.toml").exists():
        return rfc_paths()
    return [*sorted(SPECS.glob("*.md")), *sorted(root.glob("*.md")), *sorted((root / "docs").rglob("*.md"))]


def pages_under(paths: Iterable[Path]) -> list[Path]:
    """The files, and the pages in the folders. Hidden folders, such as `.venv`, hold other people's pages."""

    def inside(folder: Path) -> list[Path]:
        pages = sorted(folder.rglob("*.md"))
        return [page for page in pages if not any(part[0] == "." for part in page.relative_to(folder).parts)]

    pages = (page for path in map(real_path, paths) for page in (inside(path) if path.is_dir() else [path]))
    return list(dict.fromkeys(map(real_path, pages)))


def is_rfc(page: Page) -> bool:
    declares = re.search(r"(?mi)^(number|operators|reference)[:：]", page.front_matter or "")
    return bool(declares) or any(map(holds_clauses, page.tables)) or page.path in rfc_paths()


def check_pages(paths: Sequence[Path], update: bool = False) -> Iterator[PageResult]:
    pages = [read_page(path) for path in paths]  # a file that cannot be read is bad usage, not a failed test
    peers = readable_rfcs(paths)
    with PageRunner() as runner:
        for page in pages:
            updated: list[Place] = []
            blocks = _run_and_update(runner, page.path, updated) if update else runner.run(page)
            result = check_text(read_page(page.path) if updated else page, peers)
            result.blocks, result.updated = blocks, updated
            yield result


def _run_and_update(runner: PageRunner, path: Path, updated: list[Place]) -> list[BlockResult]:
    before = read_bytes(path, SIZE_LIMIT)
    blocks = runner.run(read_page(path))
    written = update_page(path, before, [mismatch for block in blocks for mismatch in block.mismatches])
    updated += [mismatch.place for mismatch in written]
    # A second run shows what is still wrong, such as an output that changes each time.
    return runner.run(read_page(path)) if written else blocks


def readable_rfcs(paths: Sequence[Path]) -> list[Rfc]:
    """The RFCs among `paths`, and all the project's if one of them is. Those with faults are reported elsewhere."""
    rfcs, own = [], rfc_paths()
    if set(own) & set(paths):
        paths = [*paths, *own]
    for path in dict.fromkeys(paths):
        with suppress(UsageError):
            rfcs.append(read_rfc(path))
    return rfcs


def check_text(page: Page, peers: Iterable[Rfc]) -> PageResult:
    """Everything but running the code blocks. The page may share no operator or ID with another of `peers`."""
    result = PageResult(page.path, errors=list(code_never_run(page)))
    if is_rfc(page):
        try:
            rfc = parse_rfc(page)
            result.clauses = len(rfc.clauses)
            result.formulas = sum(operator.kind is Kind.ARRAY for operator in rfc.operators)
            Catalog([rfc])  # finds an ID that the page repeats
            _require_new_names(rfc, peers)
            result.errors += validate(rfc)
        except SpecError as error:
            result.errors.append(error)
    return result


def _require_new_names(rfc: Rfc, peers: Iterable[Rfc]) -> None:
    taken = {name: place for peer in peers if peer.page.path != rfc.page.path for name, place in peer.names.items()}
    for name, place in rfc.names.items():
        if name in taken:
            raise SpecError(place, f"`{name}` is also defined at {taken[name]}")
