"""The measured errors: one operator's figures and plots, and the table that compares all operators."""

import math
from collections.abc import Iterable

from spec_impl.formats import DTYPES
from spec_impl.results import BROKEN, Build, Measurement
from spec_impl.results.accuracy import INFINITE
from spec_impl.site.conformance.markup import build_title, opener, table, tabs, text
from spec_impl.site.conformance.plots import plots
from spec_impl.site.conformance.standings import OUT_OF_DATE, RIGHT, Standings, state, title
from spec_impl.spec.model import RESULT, Clause, ClauseRow, Kind, Operator

_FIRST = ("float32", "float16", "bfloat16", "float64")  # the order of the tabs
_GRADES = {"best": 0.5, "good": 4, "doubtful": 16, "bad": float("inf")}  # up to so many ULP


def rounded_operators(standings: Standings) -> list[Operator]:
    return [operator for operator in standings.catalog.operators.values() if _dtypes(standings, operator)]


def of_operator(standings: Standings, operator: Operator) -> str:
    """Markdown with a tab for each dtype. It is empty unless the operator rounds."""
    panels = {}
    for dtype in _dtypes(standings, operator):
        measured = {build: standings.measured(build, operator.name).get(dtype) for build in standings.current.values()}
        pictures = plots(item for item in measured.values() if item)
        rows = [
            [build_title(build), _cell(standings, build, operator, dtype) + _worst_input(item), pictures.get(build, "")]
            for build, item in measured.items()
        ]
        headings = ["Framework", "Worst error", f"Error in ULP against {operator.operands[0]}. A ring marks the worst."]
        width = 3 if pictures else 2
        panels[dtype] = table(headings[:width], (row[:width] for row in rows), "errors")
    return tabs(panels)


def overview(standings: Standings) -> str:
    builds, operators = standings.current.values(), rounded_operators(standings)
    headings = ["Operator", *(f"{title(build.name)} <small>{build.release}</small>" for build in builds)]
    panels = {}
    for dtype in _in_order(dtype for operator in operators for dtype in _dtypes(standings, operator)):
        rows = [
            [
                f'<a href="../../operators/{operator.name}/#accuracy">{operator.name}</a>',
                *(_cell(standings, build, operator, dtype) for build in builds),
            ]
            for operator in operators
            if dtype in _dtypes(standings, operator)
        ]
        panels[dtype] = f'<div class="wide wide--figures">{table(headings, rows, "verdicts figures")}</div>'
    return f"{_legend()}\n\n{tabs(panels)}"


def _legend() -> str:
    best, good, doubtful, _ = _GRADES.values()
    meanings = {
        "best": f"At most {best} ULP: correctly rounded",
        "good": f"At most {good} ULP, or within the bound",
        "doubtful": f"At most {doubtful} ULP",
        "permitted": "More, and permitted",
        "bad": "More, and a clause is broken",
    }
    items = "".join(f'<li class="figure figure--{grade}">{meaning}</li>' for grade, meaning in meanings.items())
    return f'<ul class="figure-legend" aria-label="Legend">{items}</ul>'


def _dtypes(standings: Standings, operator: Operator) -> list[str]:
    """Those in which the operator rounds, and some build has an error. A cast has too many to show."""
    rows = (row for clause in operator.clauses for row in clause.rows if row.output == RESULT)
    if operator.kind is Kind.CAST or not any(row.rounds_reference for row in rows):
        return []
    measured = (
        item for build in standings.current.values() for item in standings.measured(build, operator.name).values()
    )
    return _in_order(item.dtype for item in measured if item.worst_ulp)


def _in_order(dtypes: Iterable[str]) -> list[str]:
    found = set(dtypes)
    return [name for name in dict.fromkeys([*_FIRST, *DTYPES]) if name in found]


def _cell(standings: Standings, build: Build, operator: Operator, dtype: str) -> str:
    if not (item := standings.measured(build, operator.name).get(dtype)):
        own = (record for record in standings.all_of(build, operator.name) if record.dtype == dtype)
        verdicts = {record.verdict for record in own if record.run.mode == "eager"} - {"not-run"}
        word = "not run" if not verdicts else "unsupported" if verdicts == {"unsupported"} else "not measured"
        return f'<span class="figure figure--none">{word}</span>'
    figure, grade = _graded(item)
    note = ("all inputs" if item.exhaustive else "sampled") + (", some NaN" if item.not_a_number else "")
    why = ""
    if grade == "bad":
        grade, reason = _reason(standings, operator, item)
        why = f' <small class="figure__reason">{reason}</small>'
    return f'<span class="figure figure--{grade}"><b>{figure}</b> <small>{note}</small>{why}</span>'


def _graded(item: Measurement) -> tuple[str, str]:
    if item.worst_share is None:
        figure, grade = item.figure, next(name for name, most in _GRADES.items() if item.worst_ulp <= most)
    else:
        figure, grade = f"{_rounded_up(item.worst_share)} × bound", "good" if item.worst_share <= 1 else "bad"
    return figure, "bad" if item.not_a_number else grade


def _rounded_up(share: float) -> str:
    """So that a share which breaks its bound never reads as 1."""
    if share >= INFINITE:
        return "∞"
    return f"{math.ceil(share * 100) / 100:.2f}" if share < 1000 else f"{share:.1e}"


def _reason(standings: Standings, operator: Operator, item: Measurement) -> tuple[str, str]:
    """Returns the grade of a large error, and the clause that it breaks or what permits it."""
    clauses = {clause.id: clause for clause in operator.clauses if _rounding_rows(clause, item.dtype)}
    own = standings.all_of(item.run.build, operator.name)
    records = [
        record for record in own if (record.run, record.dtype) == (item.run, item.dtype) and record.clause in clauses
    ]
    if broken := [record for record in records if record.verdict in BROKEN]:
        worst = [record for record in broken if record.verdict == state(broken)]
        names = (opener(record, clauses[record.clause].slug, "name") for record in worst)
        return "bad", f"breaks {', '.join(names)}"
    if state(records) not in RIGHT or any(record.verdict == OUT_OF_DATE for record in records):
        return "none", "not judged by the present clauses"
    # Where terms cancel or a result underflows, a MUST may set a distance in the place of a number of ULP.
    rows = (row for clause in clauses.values() if clause.level == "MUST" for row in _rounding_rows(clause, item.dtype))
    distances = {term.distance: 0 for row in rows for term in row.computed if isinstance(term.distance, str)}
    if distances and item.worst_share is None and not item.not_a_number:
        links = (f'<a href="../../operators/{operator.name}/#term-{name}">{name}</a>' for name in distances)
        return "permitted", f"within {' or '.join(links)}"
    if variants := [record for record in records if record.variants]:
        return "permitted", f"variant {opener(variants[0], text(', '.join(variants[0].variants)), 'name')}"
    return "permitted", "no clause is broken"


def _rounding_rows(clause: Clause, dtype: str) -> list[ClauseRow]:
    """Those that compare a result with the reference, which is where errors are measured."""
    return [row for row in clause.rows if row.output == RESULT and row.rounds_reference and DTYPES[dtype] in row.dtypes]


def _worst_input(item: Measurement | None) -> str:
    return f"<code>{text(item.share_call or item.call)}</code>" if item else ""
