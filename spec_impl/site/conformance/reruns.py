"""What a counterexample's script did when it was run on a release. A verdict alone cannot say that a fault has come
or gone: the release that passes may have refused that call, or never been sent it."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import astuple, dataclass, replace
from pathlib import Path

from spec_impl.errors import UsageError
from spec_impl.files import write_atomically
from spec_impl.results import BROKEN, Build, Counterexample, Record, grouped
from spec_impl.spec.catalog import Catalog

_FILE = "reruns.json"
OUTCOMES = {
    "passes": "passes",
    "declines": "raises an exception that the clause permits",
    "raises": "raises an exception",
    "fails": "fails",
    "crashes": "crashes",
    "hangs": "hangs",
}


@dataclass(frozen=True)
class Rerun:
    outcome: str  # one of OUTCOMES
    message: str = ""  # the exception or the signal

    def works(self, example: Counterexample) -> bool:
        """An exception may be a refusal of the call, so it shows nothing unless it is the only right answer."""
        return self.outcome == "passes" or (self.outcome == "declines" and example.expected["text"] == "an exception")

    @property
    def is_broken(self) -> bool:
        return self.outcome not in ("passes", "declines")


Key = tuple[str, str]  # a build, and the digest of a script
Reruns = Mapping[Key, Rerun]


def key_of(build: Build, example: Counterexample) -> Key:
    return str(build), hashlib.sha256(example.repro.encode()).hexdigest()[:12]


def read_reruns(folder: Path) -> dict[Key, Rerun]:
    path = folder / _FILE
    if not path.exists():
        return {}
    try:
        reruns = {(build, digest): Rerun(*rest) for build, digest, *rest in json.loads(path.read_bytes())}
        if unknown := {rerun.outcome for rerun in reruns.values()} - OUTCOMES.keys():
            raise ValueError(f"no outcome is called {unknown.pop()!r}")
    except (ValueError, TypeError) as error:
        raise UsageError(f"{path} is not a list of reruns: {error}", "delete it, and run `make results`") from None
    return reruns


def write_reruns(folder: Path, reruns: Reruns) -> None:
    lines = (json.dumps([*key, *astuple(reruns[key])], ensure_ascii=False) for key in sorted(reruns))
    write_atomically(folder / _FILE, "[\n" + ",\n".join(lines) + "\n]\n")


def timeline(record: Record) -> tuple[object, ...]:
    """What the results of different releases share, if they are about the same thing."""
    return record.run.build.name, record.run.device, record.run.mode, record.key, record.fingerprint


def corrected(records: Iterable[Record], reruns: Reruns, catalog: Catalog) -> Iterator[Record]:
    """The records, where a pass gives way to another release's script that breaks the same clause."""
    records = list(records)
    names = {build.rpartition("-")[0] for build, _ in reruns}
    faults = grouped((item for item in records if item.verdict in BROKEN and item.run.build.name in names), timeline)
    for record in records:
        others = faults.get(timeline(record), []) if record.verdict == "pass" else []
        yield next(filter(None, (_repeated(fault, record, reruns, catalog) for fault in others)), record)


def _repeated(fault: Record, passed: Record, reruns: Reruns, catalog: Catalog) -> Record | None:
    """The fault as it is in the release that passed. A mere exception there may be a refusal, and is no fault."""
    example = fault.counterexample
    if not example or not (rerun := reruns.get(key_of(passed.run.build, example))):
        return None
    clause = catalog.clauses.get(fault.clause)
    wrong = "warn" if clause and clause.level == "SHOULD" else "fail"
    if not (verdict := {"fails": wrong, "crashes": "crash", "hangs": "timeout"}.get(rerun.outcome)):
        return None
    example = replace(example, got={"text": rerun.message}, off_by="", error=None, repeats="")
    return replace(fault, run=passed.run, verdict=verdict, checked=1, failed=1, counterexample=example)
