"""The files that a command was asked to write."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from spec_impl.errors import UsageError
from spec_impl.files import require_writable, write_atomically
from spec_impl.report.junit import to_junit
from spec_impl.report.markdown import to_markdown
from spec_impl.results import Comparison, Report, to_json
from spec_impl.spec.catalog import Catalog


@dataclass(frozen=True)
class Outputs:
    json: Path | None = None
    junit: Path | None = None
    markdown: Path | None = None

    def require_writable(self, inputs: Iterable[Path | None] = ()) -> None:
        taken = {path.resolve() for path in inputs if path}
        for path in filter(None, (self.json, self.junit, self.markdown)):
            require_writable(path)
            if path.resolve() in taken and not path.is_char_device():
                raise UsageError(
                    f"{path} is named twice, and would be overwritten", "give each output a file of its own"
                )
            taken.add(path.resolve())

    def write(self, report: Report, catalog: Catalog, comparison: Comparison | None) -> None:
        if self.json:
            write_atomically(self.json, to_json(report))
        if self.junit:
            write_atomically(self.junit, to_junit(report, comparison))
        if self.markdown:
            write_atomically(self.markdown, to_markdown(report, catalog, comparison))
