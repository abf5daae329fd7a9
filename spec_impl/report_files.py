"""The files of a check: the baseline that it reads, and the reports that it writes."""

from collections.abc import Callable, Sequence
from pathlib import Path

from spec_impl.check import Prepared, Task
from spec_impl.errors import UsageError
from spec_impl.files import real_path
from spec_impl.report.outputs import Outputs
from spec_impl.results import Comparison, Report, compare, read_report, unconfirmed, updated
from spec_impl.spec.catalog import Catalog


class ReportFiles:
    def __init__(self, outputs: Outputs, baseline: Path | None) -> None:
        self._outputs, self._baseline = outputs, baseline
        self.earlier = read_report(baseline) if baseline else None
        is_rewritten = outputs.json and baseline and real_path(outputs.json) == real_path(baseline)
        self._rewritten = outputs.json if is_rewritten else None

    def require_usable(self, catalog: Catalog, prepared: Prepared, other_inputs: Sequence[Path] = ()) -> None:
        if self._baseline and self.earlier:
            _require_same_settings(self._baseline, self.earlier, prepared)
        inputs = [
            *other_inputs,
            *catalog.added_files,
            *prepared.target.files(),
            None if self._rewritten else self._baseline,
        ]
        self._outputs.require_writable(inputs)

    def compare(self, report: Report) -> Comparison | None:
        return compare(self.earlier, report) if self.earlier else None

    def write(
        self,
        report: Report,
        catalog: Catalog,
        prepared: Prepared,
        comparison: Comparison | None,
        note: Callable[[str], None],
    ) -> None:
        if report.checked or report.has_faults:  # an empty report must not replace a good one
            stored = _updated_baseline(self._rewritten, report, prepared.tasks, note) if self._rewritten else None
            self._outputs.write(report, catalog, comparison, stored)


def _require_same_settings(path: Path, baseline: Report, prepared: Prepared) -> None:
    if baseline.terms != (terms := prepared.target.terms):
        was, now = (str(item) or "the default options" for item in (baseline.terms, terms))
        raise UsageError(f"{path} was made with {was}, and this check has {now}", "give the same, or write it again")
    # A cast's result covers all of its destinations together.
    if not baseline.has_destinations(prepared.destinations) and any(task.signature.to for task in prepared.tasks):
        again = f"give --to {','.join(baseline.to)}" if baseline.to else "leave out --to"
        raise UsageError(f"{path} was made with other destinations for its casts", f"{again}, or write it again")


def _updated_baseline(path: Path, report: Report, tasks: list[Task], note: Callable[[str], None]) -> Report:
    old = read_report(path)  # again, since a check of other operators may have written it meanwhile
    # Where a whole operator was checked, a stored clause that it no longer has goes too.
    whole = {(op, dtype) for task in tasks if task.wanted == task.clauses for op, _, dtype in task.keys}
    selected = {key for task in tasks for key in task.keys}
    selected |= {result.key for result in old.results if (result.op, result.dtype) in whole}
    if held := unconfirmed(old, report, selected):
        clauses = ", ".join(dict.fromkeys(result.clause for result in held))
        note(f"{path} keeps its results for {clauses}: only --exhaustive or --large tries those inputs again")
    return updated(old, report, selected)
