"""A framework's page: its faults from the worst, and those that its releases fixed."""

from collections.abc import Iterator

from spec_impl.results import Build, Finding, Record, grouped
from spec_impl.site.conformance import history
from spec_impl.site.conformance.details import clearest, counterexample, setting
from spec_impl.site.conformance.markup import badge, build_title, count, dtypes_of, opener
from spec_impl.site.conformance.standings import BROKEN, OUT_OF_DATE, STATES, Standings, state, title

_SECTIONS = {
    "crash": "Crashes",
    "timeout": "Hangs",
    "error": "Exceptions on valid input",
    "fail": "Wrong results",
    "warn": "Warnings",
}


def framework_page(standings: Standings, name: str) -> str:
    build = standings.current[name]
    records = standings.all_of(build)
    runs = grouped(records, setting)
    facts = " · ".join([f"Release {build.release}", *(f"{key}: {dtypes_of(group)}" for key, group in runs.items())])
    blocks = [f"# {title(name)}", f"{facts}\n{{.facts}}", *_opening(standings, name, records)]
    faults = sorted(_by_clause([record for record in records if record.verdict in BROKEN]), key=_badness)
    for verdict, heading in _SECTIONS.items():
        if own := [fault for fault in faults if state(fault) == verdict]:
            blocks += [f"## {heading} {{data-search-exclude}}", *(_fault(standings, build, fault) for fault in own)]
    return "\n\n".join([*blocks, *_fixes(standings, name)]) + "\n"


def _by_clause(records: list[Record]) -> list[list[Record]]:
    return list(grouped(records, lambda record: (record.op, record.clause)).values())


def _badness(fault: list[Record]) -> tuple[int, float]:
    """Among equal verdicts, the fault that spoils more of what it touches is the worse."""
    return STATES.index(state(fault)), -max(record.failed / max(record.checked, 1) for record in fault)


def _opening(standings: Standings, name: str, records: list[Record]) -> Iterator[str]:
    states = [state(group) for group in _by_clause(records)]
    tally = "".join(f"<li><b>{states.count(key)}</b> {badge(key)}</li>" for key in STATES if key in states)
    yield f'<ul class="tally" data-search-exclude>{tally}</ul>'
    counted = "Each clause counts once for each of its operators, by its worst verdict."
    matrix = f'The <a href="../?framework={name}">matrix</a> has every result.'
    if set(states) & set(BROKEN):
        scripts = "Each script runs without opspec, and exits with 0 once its fault is fixed."
        yield f"{counted} The faults follow, from the worst. {scripts} {matrix}"
    else:
        yield f"{counted} No fault is recorded. {matrix}"
    if stale := len({record.clause for record in records if record.verdict == OUT_OF_DATE}):
        yield f"This page leaves out the results for {count(stale, 'clause')} whose text has changed since the run."
    if fixed := history.fixes(standings, name):
        total = count(sum(len(_by_clause(group)) for group in fixed.values()), "fault")
        yield f"The releases since {standings.releases(name)[0].release} have [fixed {total}](#fixed)."


def _subject(record: Record) -> str:
    return f"<code>{record.clause}</code>" + f" of <code>{record.op}</code>" * (not _is_own(record))


def _is_own(record: Record) -> bool:
    return record.clause.startswith(f"{record.op}.")


def _fault(standings: Standings, build: Build, fault: list[Record]) -> str:
    shown = clearest(fault)
    clause = standings.catalog.clauses[shown.clause]
    anchor = shown.clause if _is_own(shown) else f"{shown.op}-{shown.clause}"
    # Each dtype by name, since this line goes into a bug report, where `float` would be misread.
    scope = "; ".join(f"{Finding(list(group)).dtypes} ({key})" for key, group in grouped(fault, setting).items())
    facts = f"{build_title(build)}: {scope}. {history.origin(standings, shown)}".strip()
    headline = f"{shown.op} breaks {shown.clause} in {shown.dtype}"
    actions = [
        '<button type="button" class="action" data-copy="report">Copy as a bug report</button>',
        opener(build, shown.op, clause.id, "Every dtype", "action"),
        f'<a class="action" rel="help" href="../../{standings.uri(clause)}">Read the clause</a>',
    ]
    return "\n\n".join(
        [
            f'<section class="fault verdict--{shown.verdict}" data-title="{headline}" markdown="block">',
            f"### {_subject(shown)} {{#{anchor} data-search-exclude}}",
            f'<p class="fault__scope">{badge(shown.verdict)} <span>{facts}</span></p>',
            f"<div>{counterexample(shown)}<p>{' '.join(actions)}</p></div>",
            "</section>",
        ]
    )


def _fixes(standings: Standings, name: str) -> Iterator[str]:
    if fixed := history.fixes(standings, name):
        yield "## Fixed"
        yield "Each of these was broken in one recorded release, and right in the next. A cell opens to the old fault."
    for (old, new), records in fixed.items():
        rows = [
            f'<tr><th scope="row"><a href="../../{standings.uri(standings.catalog.clauses[fault[0].clause])}">'
            f"{_subject(fault[0])}</a><small>{dtypes_of(fault)}</small></th>"
            f"{_then(standings, old, fault)}{_then(standings, new, fault)}</tr>"
            for fault in sorted(_by_clause(records), key=_badness)
        ]
        head = "".join(f'<th scope="col">{label}</th>' for label in ("Clause", old.release, new.release))
        yield f"### Between {old.release} and {new.release} {{data-search-exclude}}"
        yield f'<table class="verdicts"><thead><tr>{head}</tr></thead><tbody>{"".join(rows)}</tbody></table>'


def _then(standings: Standings, build: Build, fault: list[Record]) -> str:
    """The cell for a release, in the dtypes and modes of the fault."""
    op, clause = fault[0].op, standings.catalog.clauses[fault[0].clause]
    places = {(record.dtype, setting(record)) for record in fault}
    records = [record for record in standings.of(build, clause, op) if (record.dtype, setting(record)) in places]
    return f"<td>{opener(build, op, clause.id, badge(state(records)))}</td>"
