"""Putting a question to real builds."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from spec_impl.calls import Call
from spec_impl.errors import UsageError
from spec_impl.explain.answer import Answer, BuildResult, Mark
from spec_impl.formats import array_text
from spec_impl.targets.frameworks import ADAPTERS
from spec_impl.targets.options import interpreter, make_target
from spec_impl.targets.target import Target


def consult(answers: Sequence[Answer], names: Sequence[str], pythons: Sequence[str], device: str, mode: str) -> None:
    """Adds each build's results to the answers. A framework is looked for in each of `pythons`."""
    places = [interpreter(python) for python in pythons] or [None]
    named = list(dict.fromkeys(name.strip() for text in names for name in text.lower().split(",")))
    required = [name for name in named if name != "all"]
    capable = [
        name
        for name, kind in ADAPTERS.items()
        if (kind.compiler or mode.lower() == "eager") and (kind.count_gpus or device.lower() == "cpu")
    ]
    chosen = dict.fromkeys([*required, *(capable if "all" in named else ())])
    targets = [
        (name, make_target(name, python=python, device=device, mode=mode)) for name in chosen for python in places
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


def _builds(target: Target, answer: Answer) -> Iterator[BuildResult]:
    build = f"{target.adapter.name} {target.version}"
    if (refusal := target.run(answer.probe).trouble) and refusal.kind in ("error", "refused"):
        yield BuildResult(build, "", Mark("unsupported", refusal.headline))
        return
    places: dict[tuple[str, Mark], str] = {}
    for where, call in answer.calls.items():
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
