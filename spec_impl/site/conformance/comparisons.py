"""The tables of the page that compares eager with compiled, and each release with the next."""

from collections.abc import Callable, Iterator, Sequence

from spec_impl.results import BROKEN, Record, grouped
from spec_impl.site.conformance.differences import (
    Pair,
    between_modes,
    between_releases,
    in_both_modes,
    is_confirmed,
    rerun_of,
)
from spec_impl.site.conformance.markup import badge, build_title, count, dtypes_of, opener, subject_link, table
from spec_impl.site.conformance.reruns import OUTCOMES
from spec_impl.site.conformance.standings import STATES, Standings, title


def modes(standings: Standings) -> str:
    blocks = []
    for name, build in standings.current.items():
        if all(record.run.mode == "eager" for record in standings.all_of(build)):
            continue
        blocks.append(f"### {build_title(build)} {{#{name}-modes}}")
        if not (both := [eager for eager, _ in in_both_modes(standings, build)]):
            blocks.append("The two modes were not recorded on the same inputs.")
            continue
        pairs = between_modes(standings, build)
        scope = f"Both modes ran {count(len({record.op for record in both}), 'operator')}, in {dtypes_of(both)}."
        blocks.append(scope if pairs else f"{scope} No difference is due to the mode alone.")
        headings = ("Broken only when compiled", "Broken only in eager mode")
        blocks += _tables(standings, pairs, headings, lambda record: record.run.mode.capitalize())
    return "\n\n".join(blocks)


def releases(standings: Standings) -> str:
    blocks = []
    for name in standings.current:
        if len(builds := standings.releases(name)) < 2:
            continue
        operators = {record.op for build in builds[:-1] for record in standings.all_of(build)}
        blocks += [
            f"### {title(name)} {{#{name}-releases}}",
            f"The releases are {', '.join(build.release for build in builds)}. Those before the last ran only"
            f" {', '.join(f'`{op}`' for op in standings.catalog.operators if op in operators)}.",
        ]
        for (old, new), pairs in between_releases(standings, name).items():
            headings = tuple(f"{word} between {old.release} and {new.release}" for word in ("Broken", "Fixed"))
            sure = grouped(pairs, lambda pair: is_confirmed(standings, pair))
            blocks += _tables(standings, sure.get(True, []), headings, lambda record: record.run.build.release)
            if doubtful := sure.get(False):
                blocks += [f"#### Not confirmed between {old.release} and {new.release}", _doubts(standings, doubtful)]
    return "\n\n".join(blocks)


def _doubts(standings: Standings, pairs: list[Pair]) -> str:
    """Under each verdict is what the script did on that release."""

    def outcomes(pair: Pair) -> tuple[str, ...]:
        reruns = (rerun_of(standings, pair, side) for side in pair)
        return tuple(OUTCOMES[rerun.outcome] if rerun else "was not run" for rerun in reruns)

    rows = []
    for (_, _, notes), group in grouped(pairs, lambda pair: (pair[0].op, pair[0].clause, outcomes(pair))).items():
        subject, *cells = _row(standings, group)
        rows.append(
            [subject, *(f"{cell}<small>The script {note}.</small>" for cell, note in zip(cells, notes, strict=True))]
        )
    return table(["Clause", *(record.run.build.release for record in pairs[0])], rows, "verdicts doubts")


def _tables(
    standings: Standings, pairs: list[Pair], headings: Sequence[str], label: Callable[[Record], str]
) -> Iterator[str]:
    """The first heading is for the pairs whose second result is the broken one."""
    for heading, side in zip(headings, (1, 0), strict=True):
        broken = [pair for pair in pairs if pair[side].verdict in BROKEN]
        broken.sort(key=lambda pair: STATES.index(pair[side].verdict))
        if groups := grouped(broken, lambda pair: (pair[0].op, pair[0].clause)).values():
            yield f"#### {heading}"
            yield table(["Clause", *map(label, broken[0])], (_row(standings, group) for group in groups), "verdicts")


def _row(standings: Standings, pairs: list[Pair]) -> list[str]:
    subject = f"{subject_link(standings, pairs[0][0])}<small>{dtypes_of(first for first, _ in pairs)}</small>"
    return [subject, *(opener(record, badge(record.verdict)) for record in pairs[0])]
