"""A report on the terminal."""

from collections.abc import Iterator
from io import StringIO

from rich.console import Console
from rich.text import Text

from spec_impl.results import (
    ChangeKind,
    Comparison,
    Finding,
    Report,
    Result,
    accuracy,
    printable,
    summary,
    values_judged,
)
from spec_impl.spec.catalog import Catalog, link

_MOST_LINES = 6  # of an exception's message
_COLOURS = {"pass": "green", "variant": "cyan", "warn": "yellow", "unsupported": "dim", "not-run": "dim"}


def verdict_text(verdict: str, width: int = 0) -> Text:
    return Text(verdict.ljust(width), _COLOURS.get(verdict, "bold red"))


def print_report(
    console: Console, report: Report, catalog: Catalog, baseline: Comparison | None = None, conclusion: str = ""
) -> None:
    """Against a baseline, only what has changed is spelled out. `conclusion` replaces the usual last line."""
    console.print(Text(printable(report.title), "bold"))
    for note in summary.preface(report):
        console.print(Text(printable(note), "dim"))
    console.print()
    by_operator = summary.grouped(report.results, lambda result: result.op)
    width = max(map(len, by_operator))
    gaps = {name: list(summary.unchecked(results)) for name, results in by_operator.items()}
    common = summary.common_lines(gaps)
    for name, results in by_operator.items():
        line = f"{values_judged(results):>11,} values   clauses: {summary.tally(results)}"
        console.print(Text.assemble((name.ljust(width + 2), "bold"), verdict_text(summary.worst(results), 11), line))
        own = [line for line in gaps[name] if line not in common]
        errors = accuracy.lines([item for item in report.accuracy if item.op == name], is_brief=len(by_operator) > 1)
        for note in (*errors, *_notes(results), *own, *summary.coverage(report, name)):
            console.print(Text(" " * (width + 2) + printable(note), "dim"))
    for note, names in common.items():
        console.print(Text(printable(f"for {len(names)} operators, {note}"), "dim"))
    if baseline:
        console.print(Text(f"\nAgainst the baseline, {printable(baseline.old.title)}:", "bold"))
        print_changes(console, baseline, catalog)
        if baseline.fails_baseline and not baseline.has_regression:
            console.print(
                "The baseline lists faults that are gone. Write it again with --json, so that they stay fixed."
            )
        return
    for finding in summary.findings(report.results):
        details = f" ({finding.shown.level}) in {finding.dtypes}: {finding.extent}"
        _print_finding(console, verdict_text(finding.shown.verdict), finding, details, catalog)
    for note in summary.advice(report):
        console.print(Text(f"\n{printable(note)}", "cyan"))
    if conclusion or report.checked or report.has_faults:
        console.print(Text(f"\n{conclusion or summary.conclusion(report)}", "bold"))


def report_text(report: Report, catalog: Catalog, baseline: Comparison | None = None) -> str:
    """What `print_report` shows, without colours."""
    text = StringIO()
    plain = Console(
        file=text, markup=False, emoji=False, highlight=False, soft_wrap=True, force_jupyter=False, color_system=None
    )
    print_report(plain, report, catalog, baseline)
    return text.getvalue().rstrip()


def print_changes(console: Console, comparison: Comparison, catalog: Catalog) -> None:
    for note in comparison.notes:
        console.print(Text(f"note: {printable(note)}", "dim"))
    for line in comparison.accuracy:
        console.print(Text(printable(line), "yellow" if line.startswith("less") else "green"))
    for change in comparison.changes:
        is_gain = change.kind in (ChangeKind.FIXED, ChangeKind.BETTER)
        colour = "bold red" if change.kind.is_regression else "green" if is_gain else "yellow"
        details = f" in {Finding(change.new).dtypes}: {change.transition}"
        _print_finding(console, Text(change.kind.value, colour), change.evidence, details, catalog)
    console.print(Text(f"\n{comparison.tally.capitalize()}.", "bold"))
    if comparison.warning:
        console.print(Text(comparison.warning, "bold yellow"))


def _print_finding(console: Console, label: Text, finding: Finding, details: str, catalog: Catalog) -> None:
    console.print(Text.assemble("\n", label, " ", (printable(finding.subject), "bold"), printable(details)))
    fields = finding.fields
    if finding.example and (clause := catalog.clauses.get(finding.shown.clause)):
        fields["basis"] = f"{clause.basis}  {link(clause)}"
    for name, text in fields.items():
        shown = "\n".join(printable(text).strip().splitlines()[:_MOST_LINES]).replace("\n", "\n" + " " * 12)
        console.print(Text.assemble((f"  {name:<10}", "dim"), shown))


def _notes(results: list[Result]) -> Iterator[str]:
    for name, dtypes in summary.variants(results).items():
        yield f"variant {name}: {', '.join(dtypes)}"
