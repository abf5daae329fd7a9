"""A report on the terminal."""

from collections.abc import Iterable, Iterator
from io import StringIO
from itertools import chain
from operator import itemgetter
from textwrap import fill, shorten

from rich.console import Console
from rich.text import Text

from spec_impl.results import (
    Accuracy,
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

_COLUMNS = 120
_MOST_REASONS, _MOST_NAMED, _LEAST_REASON = 3, 3, 60
_MOST_LINES = 6  # of an exception's message
_COLOURS = {"pass": "green", "variant": "cyan", "warn": "yellow", "unsupported": "dim", "not-run": "dim"}


def verdict_text(verdict: str, width: int = 0) -> Text:
    return Text(verdict.ljust(width), _COLOURS.get(verdict, "bold red"))


def print_report(
    console: Console,
    report: Report,
    catalog: Catalog,
    baseline: Comparison | None = None,
    conclusion: str = "",
    is_verbose: bool = False,
) -> None:
    """Against a baseline, only what has changed is spelled out. `conclusion` replaces the usual last line."""
    console.print(Text(printable(report.title), "bold"))
    for note in summary.preface(report):
        _print_note(console, note)
    console.print()
    by_operator = summary.grouped(report.results, lambda result: result.op)
    width = max(map(len, by_operator))
    for name, results in by_operator.items():
        line = f"{values_judged(results):>11,} values   clauses: {summary.tally(results)}"
        console.print(Text.assemble((name.ljust(width + 2), "bold"), verdict_text(summary.worst(results), 11), line))
        errors = [item for item in report.accuracy if item.op == name]
        notes = (_details if is_verbose else _digest)(results, errors)
        for note in (*notes, *summary.coverage(report, name)):
            _print_note(console, note, width + 2)
    if not is_verbose:
        for note in _what_was_left_out(by_operator):
            _print_note(console, note)
    if baseline:
        console.print(Text(f"\nAgainst the baseline, {printable(baseline.old.title)}:", "bold"))
        print_changes(console, baseline, catalog)
        if baseline.fails_baseline and not baseline.has_regression:
            console.print(
                "The baseline lists faults that are gone. Write it again with --json, so that they stay fixed."
            )
        return
    for finding in summary.findings(report.results):
        details = f" ({finding.standing}) in {finding.dtypes}: {finding.extent}"
        _print_finding(console, verdict_text(finding.shown.verdict), finding, details, catalog)
    for note in summary.advice(report):
        console.print(Text(f"\n{_wrapped(note)}", "cyan"))
    if conclusion or report.checked or report.has_faults:
        console.print(Text(f"\n{conclusion or summary.conclusion(report)}", "bold"))


def report_text(report: Report, catalog: Catalog, baseline: Comparison | None = None, is_verbose: bool = False) -> str:
    """What `print_report` shows, without colours."""
    text = StringIO()
    plain = Console(
        file=text, markup=False, emoji=False, highlight=False, soft_wrap=True, force_jupyter=False, color_system=None
    )
    print_report(plain, report, catalog, baseline, is_verbose=is_verbose)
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


def _print_note(console: Console, note: str, indent: int = 0) -> None:
    console.print(Text(_wrapped(note, indent), "dim"))


def _wrapped(note: str, indent: int = 0) -> str:
    return fill(
        printable(note),
        _COLUMNS,
        initial_indent=" " * indent,
        subsequent_indent=" " * (indent and indent + 2),
        break_on_hyphens=False,
    )


def _details(results: list[Result], errors: list[Accuracy]) -> Iterator[str]:
    yield from accuracy.lines(errors, is_brief=False)
    for name, dtypes in summary.variants(results).items():
        yield f"variant {name}: {', '.join(dtypes)}"
    yield from summary.unchecked(results)


def _digest(results: list[Result], errors: list[Accuracy]) -> Iterator[str]:
    """One line, with the worst error of the result and the variants that were taken."""
    parts = list(accuracy.worst_of([item for item in errors if item.output == "result"]))
    if variants := summary.variants(results):
        parts.append(f"{'variant' if len(variants) == 1 else 'variants'} {', '.join(variants)}")
    if parts:
        yield "; ".join(parts)


def _what_was_left_out(by_operator: dict[str, list[Result]]) -> Iterator[str]:
    """Each thing once, with its reason if there are few."""
    gaps = [(op, gap) for op, results in by_operator.items() for gap in summary.gaps(results)]
    too_wide = {op: lines for op, results in by_operator.items() if (lines := list(summary.unjudged(results)))}
    if len(by_operator) == 1 and len(gaps) <= _MOST_REASONS:
        yield from (_with_short_reason(gap) for _, gap in gaps)
    elif gaps:
        owners = summary.grouped([(subject, op) for op, gap in gaps for subject in gap.subjects], itemgetter(0))
        alike = summary.grouped(owners, lambda subject: _some_of([op for _, op in owners[subject]], len(by_operator)))
        parts = (", ".join(subjects) + operators for operators, subjects in alike.items())
        yield f"not checked: {'; '.join(parts)}. --verbose says where and why."
    if len(by_operator) == 1:
        yield from chain(*too_wide.values())
    elif too_wide:
        yield f"not judged, since the derived bound is too wide: some values{_some_of(too_wide, len(by_operator))}"


def _with_short_reason(gap: summary.Gap) -> str:
    room = max(_COLUMNS - len(str(gap._replace(reason=""))), _LEAST_REASON)
    return str(gap._replace(reason=shorten(gap.reason, room, placeholder="…")))


def _some_of(operators: Iterable[str], total: int) -> str:
    names = list(dict.fromkeys(operators))
    if len(names) == total:
        return ""
    return f" ({', '.join(names) if len(names) <= _MOST_NAMED else f'{len(names)} operators'})"
