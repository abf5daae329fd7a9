"""Results that differ between two releases or two modes."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from spec_impl.results import BROKEN, Build, Counterexample, Record, grouped
from spec_impl.site.conformance.reruns import Rerun, key_of, timeline
from spec_impl.site.conformance.standings import RIGHT, Standings
from spec_impl.spec.model import RESULT

Pair = tuple[Record, Record]  # the earlier release's result and the later one's, or the eager and the compiled

_FATAL = ("crash", "timeout")
_UNANSWERED = (*_FATAL, "error")


def between_releases(standings: Standings, name: str) -> dict[tuple[Build, Build], list[Pair]]:
    """From the latest. A result is held against the next release that judged it. See `is_confirmed` for what holds."""
    judged = (record for build in standings.releases(name) for record in _judged(standings, build))
    successive = (pair for line in grouped(judged, timeline).values() for pair in pairwise(line))
    pairs = [(old, new) for old, new in successive if (old.verdict in RIGHT) != (new.verdict in RIGHT)]
    steps = grouped(pairs, lambda pair: (pair[0].run.build, pair[1].run.build))
    return dict(sorted(steps.items(), key=lambda step: [-standings.builds.index(build) for build in step[0][::-1]]))


def script_of(pair: Pair) -> Counterexample | None:
    """The counterexample of the side that is broken."""
    return next(record.counterexample for record in pair if record.verdict in BROKEN)


def rerun_of(standings: Standings, pair: Pair, side: Record) -> Rerun | None:
    example = script_of(pair)
    return standings.reruns.get(key_of(side.run.build, example)) if example else None


def is_confirmed(standings: Standings, pair: Pair) -> bool:
    """Whether the script was run on both releases, and broke on one and worked on the other, as their verdicts say."""
    right, broken = pair if pair[0].verdict in RIGHT else pair[::-1]
    example, on_right, on_broken = script_of(pair), rerun_of(standings, pair, right), rerun_of(standings, pair, broken)
    return bool(example and on_right and on_broken and on_right.works(example) and on_broken.is_broken)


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
    if len(line) > 1 and is_confirmed(standings, (line[-2], line[-1])):
        return f"It broke between {line[-2].run.build.release} and {line[-1].run.build.release}."
    return f"It was already broken in {line[-1].run.build.release}." if line[-1] is not fault else ""


def _judged(standings: Standings, build: Build) -> Iterator[Record]:
    return (record for record in standings.all_of(build) if record.verdict in (*BROKEN, *RIGHT))


def _have_same_inputs(one: Record, other: Record) -> bool:
    return (one.seed, one.revision) == (other.seed, other.revision)


def _differ(standings: Standings, eager: Record, compiled: Record) -> bool:
    """Whether just one is broken. The other may seem right only because the call that tells got no answer."""
    right, broken = (eager, compiled) if eager.verdict in RIGHT else (compiled, eager)
    if not (right.verdict in RIGHT and broken.verdict in BROKEN):
        return False
    # Eager mode gets more kinds of call than compiled mode, so an exception in one of them says nothing here.
    verdicts = _FATAL if right is eager else _UNANSWERED
    return _unanswered(standings, right, verdicts) <= _unanswered(standings, broken, verdicts)


def _unanswered(standings: Standings, record: Record, verdicts: tuple[str, ...]) -> set[str]:
    """The clauses under which a call of the record's operator and dtype got no answer, in its run."""
    beside = (other for other in standings.all_of(record.run.build, record.op) if other.verdict in verdicts)
    return {other.clause for other in beside if (other.dtype, other.run) == (record.dtype, record.run)}
