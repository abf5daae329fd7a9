"""Results recorded in the repository, so that the site builds without the frameworks. docs/conformance/recording.md
describes the files."""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spec_impl.errors import UsageError
from spec_impl.files import write_atomically
from spec_impl.formats import ADDED_SINCE_RELEASE_1, DTYPES
from spec_impl.results.model import Counterexample, Report, Result
from spec_impl.results.summary import grouped, printable
from spec_impl.spec.catalog import Catalog
from spec_impl.spec.model import Clause

FORMAT = 1

_LONGEST_MESSAGE = 600
_FOLDERS = re.compile(r"(?<![\w.:/])/(?:[\w.+@-]+/)+")
_ADDRESS = re.compile(r"(?<=at )0x[0-9a-f]+|\b0x[0-9a-f]{12}\b")  # no dtype's bits have twelve digits


@dataclass(frozen=True)
class Build:
    name: str
    release: str

    def __str__(self) -> str:
        return f"{self.name}-{self.release}"


@dataclass(frozen=True)
class Run:
    build: Build
    device: str = "cpu"
    mode: str = "eager"

    @staticmethod
    def of(target: dict[str, str]) -> "Run":
        """The release goes into file names and links, so it ends at the first odd character, such as `+cpu`."""
        release = re.split(r"[^0-9A-Za-z.]", target["version"])[0] or "unknown"
        return Run(Build(target["name"], release), target["device"].partition(":")[0], target["mode"])


@dataclass(kw_only=True)
class Record(Result):
    run: Run
    fingerprint: str = ""


def fingerprint(clause: Clause) -> str:
    """Changes with what the clause asks, and not with its place, its basis or its links.

    A record names its own dtype, so a dtype that opspec has gained since format 1 began does not put it out of date.
    """
    counted = {name: fmt for name, fmt in DTYPES.items() if fmt not in ADDED_SINCE_RELEASE_1}
    dtypes = [[name for name, fmt in counted.items() if fmt in row.dtypes] for row in clause.rows]
    words = [statement.split() for statement in clause.statements]
    text = json.dumps(
        [clause.level, words, dtypes, sorted(name for name, fmt in counted.items() if fmt in clause.rule_dtypes)]
    )
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def write_records(folder: Path, report: Report, catalog: Catalog) -> None:
    """One file for each operator, so that it can be recorded alone, and no file grows with their number."""
    run = Run.of(report.target)
    (folder := folder / f"{run.build}-{run.device}-{run.mode}").mkdir(parents=True, exist_ok=True)
    for op, results in grouped(report.results, lambda result: result.op).items():
        lines = [{"format": FORMAT, "target": report.target, "seed": report.seed, "op": op}]
        for clause, own in grouped(results, lambda result: result.clause).items():
            for alike in grouped(own, lambda result: json.dumps(_outcome(result))).values():
                about = {"clause": clause, "fingerprint": fingerprint(catalog.clauses[clause])}
                lines.append(about | {"dtypes": [result.dtype for result in alike]} | _outcome(alike[0]))
        text = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)
        write_atomically(folder / f"{op}.jsonl", text)


def read_records(folder: Path) -> Iterator[Record]:
    for path in sorted(folder.glob("*/*.jsonl")):
        try:
            header, *lines = map(json.loads, path.read_bytes().splitlines())
            if header["format"] != FORMAT:
                raise ValueError(f"it has format {header['format']}")
            run = Run.of(header["target"])
            for line in lines:
                example = Counterexample({}, **line.pop("counterexample")) if "counterexample" in line else None
                for dtype in line.pop("dtypes"):
                    yield Record(run=run, op=header["op"], dtype=dtype, counterexample=example, **line)
        except (ValueError, KeyError, TypeError) as error:
            raise UsageError(f"{path} is not a record of format {FORMAT}: {error}", "run `make results`") from None


def _outcome(result: Result) -> dict[str, Any]:
    """A pass has no counts, which would change with every new input and bury a changed verdict in the diff."""
    fields: dict[str, Any] = {"verdict": result.verdict, "variants": result.variants, "reason": _tidy(result.reason)}
    if example := result.counterexample:
        fields |= {"failed": result.failed, "checked": result.checked}
        fields["counterexample"] = {
            **{name: getattr(example, name) for name in ("call", "where", "why", "expected", "repro")},
            **{name: value for name in ("off_by", "needs") if (value := getattr(example, name))},
            "got": example.got | {"text": _tidy(example.got["text"])},
        }
    return {name: value for name, value in fields.items() if value}


def _tidy(message: str) -> str:
    """A target's message, without what belongs to one machine or one run."""
    text = _ADDRESS.sub("0x…", _FOLDERS.sub("…/", printable(message)))
    return text if len(text) <= _LONGEST_MESSAGE else text[:_LONGEST_MESSAGE] + "…"
