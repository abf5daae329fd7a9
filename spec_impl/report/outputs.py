"""The files that a command was asked to write."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from spec_impl.files import require_outputs, write_all
from spec_impl.report.junit import to_junit
from spec_impl.report.markdown import to_markdown
from spec_impl.report.plot import require_plottable, to_picture
from spec_impl.results import Comparison, Report, to_json
from spec_impl.spec.catalog import Catalog, rfc_paths


@dataclass(frozen=True)
class Outputs:
    json: Path | None = None
    junit: Path | None = None
    markdown: Path | None = None
    plot: Path | None = None

    def require_writable(self, inputs: Iterable[Path | None] = ()) -> None:
        """Every command reads opspec's own RFCs, so those are always among the inputs."""
        if self.plot:
            require_plottable(self.plot)
        require_outputs([self.json, self.junit, self.markdown, self.plot], [*rfc_paths(), *inputs])

    def write(
        self, report: Report, catalog: Catalog, comparison: Comparison | None, stored: Report | None = None
    ) -> None:
        """`stored` is what the JSON file gets, if that is more than this run's report."""

        def contents() -> Iterator[tuple[Path, str]]:
            if self.json:
                yield self.json, to_json(stored or report)
            if self.junit:
                yield self.junit, to_junit(report, comparison)
            if self.markdown:
                yield self.markdown, to_markdown(report, catalog, comparison)

        write_all(contents())
        if self.plot:  # last, since there may be nothing to draw
            write_all([(self.plot, to_picture(report, self.plot))])
