"""Putting a question to real builds."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from spec_impl.calls import Call
from spec_impl.check import Request, prepare
from spec_impl.errors import UsageError
from spec_impl.explain.answer import Answer, BuildResult, Mark
from spec_impl.formats import array_text
from spec_impl.spec.catalog import Catalog
from spec_impl.targets.frameworks import ADAPTERS
from spec_impl.targets.target import Target


def consult(
    answers: Sequence[Answer], catalog: Catalog, request: Request, names: Sequence[str], pythons: Sequence[str]
) -> None:
    """Adds each build's results to the answers. Each of the targets in `names` is looked for in each of `pythons`."""
    named = list(dict.fromkeys(name.strip() for text in names for name in text.split(",")))
    required = [name for name in named if name.lower() != "all"]
    chosen = required
    if required != named:
        chosen = list(dict.fromkeys([*required, *_capable_targets(request)]))
    call = answers[0].probe
    request = replace(request, names=[call.operator], dtypes=[call.fmt.name], to=[call.to.name] if call.to else ())
    interpreters: Sequence[str | None] = pythons or [None]
    targets = [
        (name, prepare(catalog, replace(request, target=name or None, python=python)).target)
        for name in chosen or [""]
        for python in interpreters
    ]

    def visit(target: Target) -> list[list[BuildResult]] | UsageError:
        with target:
            try:
                target.start()
            except UsageError as error:
                return error
            return [list(_builds(target, answer)) for answer in answers]

    pool = ThreadPoolExecutor(3)  # most of the time goes to importing frameworks
    try:
        visits = list(pool.map(visit, (target for _, target in targets)))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for _, target in targets:
            target.kill()
    for name in required or [""]:
        outcomes = [found for (owner, _), found in zip(targets, visits, strict=True) if name in (owner, "")]
        if isinstance(outcomes[0], UsageError) and all(isinstance(found, UsageError) for found in outcomes):
            raise outcomes[0]
    for number, answer in enumerate(answers):
        # NumPy is in every environment, so one build can answer several times.
        builds = dict.fromkeys(item for found in visits if not isinstance(found, UsageError) for item in found[number])
        able = {item.build for item in builds if item.mark.word != "unsupported"}
        answer.builds.extend(item for item in builds if item.mark.word != "unsupported" or item.build not in able)


def _capable_targets(request: Request) -> list[str]:
    """Returns what `all` stands for: the targets that have the request's mode and device."""
    return [
        name
        for name, kind in ADAPTERS.items()
        if (kind.compiler or request.mode.lower() == "eager") and (kind.has_devices or request.device.lower() == "cpu")
    ]


def _builds(target: Target, answer: Answer) -> Iterator[BuildResult]:
    adapter = target.adapter
    framework = f"{adapter.name} {target.version}"
    build = adapter.describe().get("impl") or (f"{adapter.impl} on {framework}" if adapter.impl else framework)
    refusal = target.run(answer.probe).trouble
    may_decline = refusal and (refusal.exception == "NotImplementedError" or not refusal.is_from_user)
    if refusal and may_decline and not refusal.is_fatal:
        yield BuildResult(build, "", Mark("unsupported", refusal.headline))
        return
    places: dict[tuple[str, Mark], str] = {}
    calls = list(answer.calls.items())
    if adapter.is_scalar:  # it sees one element at a time, so the size of the array cannot matter
        calls = calls[:1]
    for where, call in calls:
        for result in _results(target, answer, call):
            places.setdefault(result, where)
    for (got, mark), where in places.items():
        yield BuildResult(build, got, mark, where if len(places) > 1 else "")


def _results(target: Target, answer: Answer, call: Call) -> Iterator[tuple[str, Mark]]:
    outcome = target.run(call)
    if trouble := outcome.trouble:
        yield (
            trouble.headline,
            Mark(trouble.kind) if trouble.kind in ("crash", "timeout") else answer.mark(None),
        )
    elif (ranks := outcome.ranks(answer.output)) is None:
        found, (fmt, shape) = outcome.replies[0].outputs[answer.output], call.outputs[answer.output]
        if found.dtype != fmt.name:
            yield f"a result in {found.dtype}", Mark("wrong", "conventions.dtype")
        else:
            yield f"shape {found.shape}, not {shape}", Mark("wrong", "conventions.shape")
    else:
        for got in np.unique(ranks[0], axis=0) if answer.is_elementwise else ranks:
            yield array_text(answer.fmt, got), answer.mark(got)
