"""A report as a comment to paste into a review. Whatever comes from a target is set as code, so it stays text."""

import re
from collections.abc import Iterator

from spec_impl.results import Comparison, Finding, Report, accuracy, printable, summary, values_judged
from spec_impl.spec.catalog import Catalog, link

SIZE_LIMIT = 65_536  # GitHub's, for a comment. It counts characters, and we count bytes to be safe.

_LONGEST_FIELD = 400
_LONGEST_REPRO = 4000
_MOST_SWEEPS = 80
_MOST_FOLDED = 30


def code(text: str) -> str:
    flat = " ".join(printable(text).split())
    flat = flat if len(flat) <= _LONGEST_FIELD else flat[:_LONGEST_FIELD] + "…"
    ticks, space = "`" * (_longest_ticks(flat) + 1), " " if "`" in flat else ""
    return f"{ticks}{space}{flat}{space}{ticks}" if flat else ""


def clause_link(catalog: Catalog, identifier: str) -> str:
    address = link(catalog.clauses[identifier]) if identifier in catalog.clauses else ""
    return f"[{code(identifier)}](<{address}>)" if "://" in address else code(identifier)


def to_markdown(report: Report, catalog: Catalog, comparison: Comparison | None = None) -> str:
    if comparison:
        opening = [
            f"### opspec: {code(comparison.old.title)} → {code(report.title)}",
            f"**{comparison.tally.capitalize()}.** " + " ".join(f"Note: {code(note)}." for note in comparison.notes),
        ]
        if comparison.warning:
            opening.append(f"> [!WARNING]\n> {comparison.warning}")
        opening += _folded("Accuracy", comparison.accuracy)
        entries = [
            (f"**{change.kind.value}** ({code(change.transition)})", change.evidence) for change in comparison.changes
        ]
    else:
        opening = [f"### opspec: {code(report.title)}", f"**{summary.conclusion(report)}**", "\n".join(_table(report))]
        where = [f"processor: {report.processor}"] if report.processor else []
        if notes := [f"- {code(note)}" for note in (*where, *summary.preface(report), *summary.advice(report))]:
            opening.append("\n".join(notes))
        operators = summary.grouped(report.results, lambda result: result.op)
        if lines := [f"- {code(f'{op}: {line}')}" for op in operators for line in summary.coverage(report, op)]:
            more = ["- `--json` lists more."] if len(lines) > _MOST_SWEEPS else []
            opening.append("\n".join(lines[:_MOST_SWEEPS] + more))
        errors = summary.grouped(report.accuracy, lambda record: record.op)
        opening += _folded("Accuracy", [f"{op}: {line}" for op in errors for line in accuracy.lines(errors[op], True)])
        opening += _folded(
            "Not checked", [f"{op}: {line}" for op in operators for line in summary.unchecked(operators[op])]
        )
        entries = [(_label(finding), finding) for finding in summary.findings(report.results)]

    # The worst come first. Each gets its few lines while there is room, and then its script.
    room = SIZE_LIMIT - _size(opening) - 200
    sections: list[list[str]] = []
    for label, finding in entries:
        section = _section(label, finding, catalog)
        if (room := room - _size(section)) < 0:
            room += _size(section)
            break
        sections.append(section)
    for section, (_, finding) in zip(sections, entries, strict=False):
        if _size(script := _repro(finding)) <= min(room, _LONGEST_REPRO):
            section += script
            room -= _size(script)
    left_out = len(entries) - len(sections)
    closing = [f"{left_out} more did not fit in a comment. `--json` writes them all."] if left_out else []
    return "\n\n".join([*opening, *(block for section in sections for block in section), *closing]) + "\n"


def _label(finding: Finding) -> str:
    return f"**{finding.shown.verdict}**" + (f" ({finding.shown.reach})" if finding.shown.reach else "")


def _folded(title: str, lines: list[str]) -> list[str]:
    items = [f"- {code(line)}" for line in lines[:_MOST_FOLDED]]
    more = ["- `--json` lists more."] if len(lines) > _MOST_FOLDED else []
    return [f"<details><summary>{title}</summary>", "\n".join(items + more), "</details>"] if lines else []


def _table(report: Report) -> Iterator[str]:
    yield "| Operator | Verdict | Values | Clauses | Variants |\n|---|---|--:|---|---|"
    for name, results in summary.grouped(report.results, lambda result: result.op).items():
        cells = [code(name), summary.worst(results), f"{values_judged(results):,}", summary.tally(results)]
        yield f"| {' | '.join(cells)} | {', '.join(map(code, summary.variants(results)))} |"


def _section(label: str, finding: Finding, catalog: Catalog) -> list[str]:
    result = finding.shown
    owner = "" if finding.subject == result.clause else f" of {code(result.op)}"
    share = f": {finding.extent}" if result.failed and not finding.remarks else ""
    heading = f"{label} {clause_link(catalog, result.clause)}{owner} in {code(finding.dtypes)}{share}"
    fields = "\n".join(f"- {name}: {code(text)}" for name, text in finding.fields.items())
    return [heading, fields] if fields else [heading]


def _repro(finding: Finding) -> list[str]:
    if not (finding.example and finding.example.repro):
        return []
    script = printable(finding.example.repro).rstrip()
    fence = "`" * max(3, _longest_ticks(script) + 1)
    return ["<details><summary>Repro</summary>", f"{fence}python\n{script}\n{fence}", "</details>"]


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def _size(blocks: list[str]) -> int:
    return sum(len(block.encode(errors="backslashreplace")) + 2 for block in blocks)
