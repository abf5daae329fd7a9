"""Results recorded in the repository, so that the site builds without the frameworks. docs/conformance/recording.md
describes the files."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

from spec_impl.errors import UsageError
from spec_impl.files import write_atomically
from spec_impl.formats import ADDED_SINCE_RELEASE_1, DTYPES
from spec_impl.results.accuracy import Accuracy, position
from spec_impl.results.model import Counterexample, Report, Result
from spec_impl.results.summary import grouped, printable
from spec_impl.spec.catalog import Catalog
from spec_impl.spec.model import Clause

FORMAT = 2

Line = dict[str, Any]

_STRETCHES_PER_UNIT = 3  # of `position`, which spans 25
_UNMEASURED = Accuracy("", "")  # a field that has its default is left out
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
    seed: int = 0
    revision: int = 0  # of the checker's inputs. Format 1 does not say.
    processor: str = ""


@dataclass(frozen=True, kw_only=True)
class Measurement(Accuracy):
    run: Run


@lru_cache(maxsize=4096)
def fingerprint(clause: Clause) -> str:
    """Changes with what the clause asks, and not with its place, its basis, its links or its plain words.

    A record names its own dtype, so a dtype that opspec has gained since format 1 began does not put it out of date.
    """
    counted = {name: fmt for name, fmt in DTYPES.items() if fmt not in ADDED_SINCE_RELEASE_1}
    dtypes = [[name for name, fmt in counted.items() if fmt in row.dtypes] for row in clause.rows]
    words = [statement.split() for statement in clause.formal_statements]
    text = json.dumps(
        [clause.level, words, dtypes, sorted(name for name, fmt in counted.items() if fmt in clause.rule_dtypes)]
    )
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def write_records(folder: Path, report: Report, catalog: Catalog) -> None:
    """Replaces the report's operators in the file of its run, which takes in any files of format 1 for that run."""
    run = Run.of(report.target)
    name = f"{run.build}-{run.device}-{run.mode}"
    path, old_paths = folder / f"{name}.jsonl", sorted(folder.glob(f"{name}/*.jsonl"))
    sections = {lines[0]["op"]: lines for item in [*old_paths, *folder.glob(path.name)] for lines in _sections(item)}
    for op, results in grouped(report.results, lambda result: result.op).items():
        header = {"format": FORMAT, "op": op, "target": report.target, "seed": report.seed, "revision": report.revision}
        header["processor"] = report.processor
        measured = [_measured(item) for item in report.accuracy if (item.op, item.output) == (op, "result")]
        sections[op] = [header, *_lines(results, catalog), *measured]
    lines = (line for op in sorted(sections) for line in sections[op])
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(
        path, "".join(json.dumps(line, ensure_ascii=False, separators=(",", ":")) + "\n" for line in lines)
    )
    for old_path in old_paths:
        old_path.unlink()
    with suppress(OSError):  # there is none, or it has other files
        (folder / name).rmdir()


def read_records(folder: Path) -> Iterator[Record]:
    for path, header, lines in _operators(folder):
        with _reading(path):
            about = {"run": Run.of(header["target"]), "op": header["op"], "seed": header["seed"]}
            about |= {"revision": header.get("revision", 0), "processor": header.get("processor", "")}
            for line in (line for line in lines if "accuracy" not in line):
                example = Counterexample({}, **line.pop("counterexample")) if "counterexample" in line else None
                clauses = line.pop("clauses") if "clauses" in line else {line.pop("clause"): line.pop("fingerprint")}
                for clause, dtype in product(clauses, line.pop("dtypes")):
                    yield Record(
                        clause, dtype=dtype, fingerprint=clauses[clause], counterexample=example, **about, **line
                    )


def read_measurements(folder: Path) -> Iterator[Measurement]:
    for path, header, lines in _operators(folder):
        with _reading(path):
            for fields in (line["accuracy"] for line in lines if "accuracy" in line):
                yield Measurement(header["op"], run=Run.of(header["target"]), **fields)


def _operators(folder: Path) -> Iterator[tuple[Path, Line, list[Line]]]:
    """Each operator's file, header and other lines, in each run. Format 1 has a file for each, and gives way."""
    found = {}
    for path in [*sorted(folder.glob("*/*.jsonl")), *sorted(folder.glob("*.jsonl"))]:
        for header, *lines in _sections(path):
            with _reading(path):
                found[Run.of(header["target"]), header["op"]] = path, header, lines
    return iter(found.values())


def _sections(path: Path) -> list[list[Line]]:
    sections: list[list[Line]] = []
    for number, text in enumerate(path.read_bytes().splitlines(), start=1):
        if not text.strip():
            continue
        with _reading(f"{path}:{number}"):
            if "op" in (line := json.loads(text)) or not sections:
                if line["format"] not in range(1, FORMAT + 1):
                    raise ValueError(f"it has format {line['format']!r}")
                sections.append([])
        sections[-1].append(line)
    return sections


@contextmanager
def _reading(place: Path | str) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError) as error:
        raise UsageError(f"{place} is not a record of format 1 or 2: {error}", "run `make results`") from None


def _lines(results: list[Result], catalog: Catalog) -> Iterator[Line]:
    """One for all the clauses that have the same outcome in the same dtypes."""
    alike = grouped(results, lambda result: (result.clause, json.dumps(_outcome(result)))).values()
    for groups in grouped(alike, lambda own: json.dumps([_outcome(own[0]), [item.dtype for item in own]])).values():
        clauses = {own[0].clause: fingerprint(catalog.clauses[own[0].clause]) for own in groups}
        yield {"clauses": clauses, "dtypes": [result.dtype for result in groups[0]]} | _outcome(groups[0][0])


def _measured(accuracy: Accuracy) -> Line:
    """The curve keeps the detail that a small plot can show."""
    stretches = grouped(accuracy.curve, lambda point: round(position(point[0]) * _STRETCHES_PER_UNIT)).values()
    worst = (max(points, key=lambda point: point[1]) for points in stretches)
    fields = asdict(accuracy) | {"curve": [[_rounded(value, 3), _rounded(error, 2)] for value, error in worst]}
    kept = (name for name in fields if name not in ("op", "output", "inputs", "run"))
    return {"accuracy": {name: fields[name] for name in kept if fields[name] != getattr(_UNMEASURED, name)}}


def _rounded(value: float, digits: int) -> float:
    """The largest float would round up to ∞, which JSON does not have."""
    return float(f"{min(max(value, -1e308), 1e308):.{digits}g}")


def _outcome(result: Result) -> Line:
    """A pass has no counts, which would change with every new input and bury a changed verdict in the diff."""
    fields: Line = {"verdict": result.verdict, "variants": result.variants, "reason": tidy(result.reason)}
    if example := result.counterexample:
        fields |= {"failed": result.failed, "checked": result.checked}
        fields["counterexample"] = {
            **{name: getattr(example, name) for name in ("call", "where", "why", "expected", "repro")},
            **{
                name: value
                for name in ("off_by", "error", "reach", "needs", "repeats")
                if (value := getattr(example, name)) or value == 0  # an error of 0, as of a sign, is not an unknown one
            },
            "got": example.got | {"text": tidy(example.got["text"])},
        }
    return {name: value for name, value in fields.items() if value}


def tidy(message: str) -> str:
    """A target's message, without what belongs to one machine or one run."""
    text = _ADDRESS.sub("0x…", _FOLDERS.sub("…/", printable(message)))
    return text if len(text) <= _LONGEST_MESSAGE else text[:_LONGEST_MESSAGE] + "…"
