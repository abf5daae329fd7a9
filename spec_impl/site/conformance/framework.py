"""A framework's page: its faults, from the worst."""

from collections.abc import Iterator

from spec_impl.results import BROKEN, Record, grouped
from spec_impl.site.conformance.faults import by_clause, fault_list, faults
from spec_impl.site.conformance.markup import badge, count, dtypes_of, setting
from spec_impl.site.conformance.standings import OUT_OF_DATE, STATES, Standings, state, title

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
    for verdict, own in grouped(faults(records), state).items():
        blocks += [f"## {_SECTIONS[verdict]} {{data-search-exclude}}", fault_list(standings, own)]
    return "\n\n".join(blocks) + "\n"


def _opening(standings: Standings, name: str, records: list[Record]) -> Iterator[str]:
    states = [state(group) for group in by_clause(records)]
    tally = "".join(f"<li><b>{states.count(key):,}</b> {badge(key)}</li>" for key in STATES if key in states)
    yield f'<ul class="tally" data-search-exclude>{tally}</ul>'
    sentences = ["Each clause counts once for each of its operators, by its worst verdict."]
    if set(states) & set(BROKEN):
        sentences.append("Each fault has a script that runs without opspec, and exits with 0 once the fault is fixed.")
    else:
        sentences.append("No fault is recorded.")
    yield " ".join(sentences)
    links = [f'<a href="../?framework={name}">Every result</a>', "[Accuracy](accuracy.md)"]
    if any(record.run.mode == "compiled" for record in records):
        links.append(f"[Eager beside compiled](comparisons.md#{name}-modes)")
    if len(standings.releases(name)) > 1:
        links.append(f"[What each release fixed and broke](comparisons.md#{name}-releases){{#fixed}}")
    yield " · ".join(links)
    if stale := len({record.clause for record in records if record.verdict == OUT_OF_DATE}):
        yield f"This page leaves out the results for {count(stale, 'clause')} whose text has changed since the run."
