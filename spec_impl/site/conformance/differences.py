"""Results that differ between two releases or two modes, where both sides ran the same thing."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from spec_impl.results import BROKEN, Build, Record, grouped
from spec_impl.site.conformance.standings import MODES, RIGHT, Standings
from spec_impl.spec.model import RESULT

Pair = tuple[Record, Record]  # the earlier release's result and the later one's, or the eager and the compiled

_FATAL = ("crash", "timeout")
_UNANSWERED = (*_FATAL, "error")


def between_releases(standings: Standings, name: str) -> dict[tuple[Build, Build], list[Pair]]:
    """From the latest. A result is held against the next release that judged it."""
    judged = (record for build in standings.releases(name) for record in _judged(standings, build))
    timelines = grouped(judged, lambda record: (record.key, record.run.device, record.run.mode)).values()
    pairs = [pair for line in timelines for pair in pairwise(line) if _differ(standings, *pair)]
    steps = grouped(pairs, lambda pair: (pair[0].run.build, pair[1].run.build))
    return dict(sorted(steps.items(), key=lambda step: [-standings.builds.index(build) for build in step[0][::-1]]))


def between_modes(standings: Standings, build: Build) -> list[Pair]:
    """Compiled mode gets fewer kinds of call and no sweep, so it cannot clear a fault that needs one of those."""

    def is_sent_in_both(eager: Record) -> bool:
        example, rows = eager.counterexample, standings.catalog.clauses[eager.clause].rows
        measured = standings.measured(build, eager.op).get(eager.dtype)
        is_swept = measured and measured.exhaustive and any(row.output == RESULT and row.computed for row in rows)
        is_about_values = rows and eager.verdict not in _UNANSWERED and example and not example.needs
        return eager.verdict in RIGHT or bool(is_about_values and not is_swept)

    return [
        (eager, compiled)
        for eager, compiled in in_both_modes(standings, build)
        if is_sent_in_both(eager) and _differ(standings, eager, compiled)
    ]


def in_both_modes(standings: Standings, build: Build) -> Iterator[Pair]:
    for eager, *compiled in grouped(_judged(standings, build), lambda item: (item.key, item.run.device)).values():
        if compiled and _have_same_inputs(eager, compiled[0]):
            yield eager, compiled[0]


def origin(standings: Standings, fault: Record) -> str:
    """How long a fault has been there."""
    releases = standings.releases(fault.run.build.name)
    line = [
        record
        for build in releases[: releases.index(fault.run.build) + 1]
        for record in standings.of(build, standings.catalog.clauses[fault.clause], fault.op)
        if (record.key, record.run) == (fault.key, replace(fault.run, build=build))
        if record.verdict in (*BROKEN, *RIGHT)
    ]
    while len(line) > 1 and line[-2].verdict in BROKEN:
        line.pop()
    if len(line) > 1 and _differ(standings, *line[-2:]):
        return f"It broke between {line[-2].run.build.release} and {line[-1].run.build.release}."
    return f"It was already broken in {line[-1].run.build.release}." if line[-1] is not fault else ""


def _judged(standings: Standings, build: Build) -> Iterator[Record]:
    return (record for record in standings.all_of(build) if record.verdict in (*BROKEN, *RIGHT))


def _have_same_inputs(one: Record, other: Record) -> bool:
    return (one.seed, one.revision) == (other.seed, other.revision)


def _differ(standings: Standings, one: Record, other: Record) -> bool:
    """Whether just one is broken. The other may seem right only because the call that tells got no answer."""
    right, broken = (one, other) if one.verdict in RIGHT else (other, one)
    if not (right.verdict in RIGHT and broken.verdict in BROKEN and _have_same_inputs(one, other)):
        return False
    # Eager mode gets more kinds of call than compiled mode, so an exception in one of them says nothing here.
    verdicts = _FATAL if (right.run.mode, broken.run.mode) == MODES else _UNANSWERED
    return _unanswered(standings, right, verdicts) <= _unanswered(standings, broken, verdicts)


def _unanswered(standings: Standings, record: Record, verdicts: tuple[str, ...]) -> set[str]:
    """The clauses under which a call of the record's operator and dtype got no answer, in its run."""
    beside = (other for other in standings.all_of(record.run.build, record.op) if other.verdict in verdicts)
    return {other.clause for other in beside if (other.dtype, other.run) == (record.dtype, record.run)}
