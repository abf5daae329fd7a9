"""A framework's page: its faults, from the widest reach."""

from collections.abc import Iterable, Iterator

from spec_impl.formats import DTYPES
from spec_impl.results import BROKEN, EDGE, EVERYDAY, RARE, Record, grouped
from spec_impl.site.conformance.faults import by_clause, cause_list, causes, clearest
from spec_impl.site.conformance.markup import badge, count, dtypes_of, setting
from spec_impl.site.conformance.standings import OUT_OF_DATE, STATES, Standings, state, title

_SECTIONS = {
    EVERYDAY: ("Everyday", "Silently wrong results, for ordinary values, dtypes and calls."),
    EDGE: ("Edge", "These need a special or extreme value, or fail loudly, or are only a little inexact."),
    RARE: ("Rare", "These need a call that few programs make."),
    "": ("Other faults", "The version of opspec that recorded these gave them no reach."),
}


def framework_page(standings: Standings, name: str) -> str:
    build = standings.current[name]
    records = standings.all_of(build)
    runs = grouped(records, setting)
    facts = " · ".join([f"Release {build.release}", *(f"{key}: {dtypes_of(group)}" for key, group in runs.items())])
    blocks = [f"# {title(name)}", f"{facts}\n{{.facts}}", *_opening(standings, name, records)]
    by_reach = grouped(causes(standings, build), lambda group: clearest(group[0]).reach)
    if by_reach:
        blocks.append(_filters(by_reach, records))
    for reach, groups in by_reach.items():
        heading, meaning = _SECTIONS[reach]
        blocks += [f'<section data-reach="{reach}" markdown>', f"## {heading} {{data-search-exclude}}"]
        blocks += [f"{meaning} [The rule](../verdicts.md#reach)", cause_list(standings, groups), "</section>"]
    return "\n\n".join(blocks) + "\n"


def _filters(reaches: Iterable[str], records: list[Record]) -> str:
    broken = {record.dtype for record in records if record.verdict in BROKEN}
    choices = {"reach": [reach for reach in reaches if reach], "dtype": [name for name in DTYPES if name in broken]}
    menus = "".join(
        f'<label>{name.capitalize()} <select name="{name}"><option value="">any</option>'
        f"{''.join(f'<option>{value}</option>' for value in values)}</select></label>"
        for name, values in choices.items()
    )
    return f'<form class="fault-filters" data-search-exclude>{menus}<output aria-live="polite"></output></form>'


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
