"""The recorded results, held against the RFCs as they are now."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from spec_impl.formats import DTYPES
from spec_impl.results import (
    VERDICTS,
    Build,
    Measurement,
    Record,
    Run,
    fingerprint,
    grouped,
    read_measurements,
    read_records,
)
from spec_impl.site.conformance.reruns import Reruns, corrected, read_reruns
from spec_impl.spec.catalog import Catalog
from spec_impl.spec.model import SHARED, Clause

OUT_OF_DATE = "out-of-date"
# From the worst. An old result hides no fresh judgement, and is not hidden by the lack of one.
STATES = (*VERDICTS[:-2], OUT_OF_DATE, *VERDICTS[-2:])
RIGHT = ("pass", "variant")
MODES = ("eager", "compiled")
DEVICES = {"cpu": "CPU", "cuda": "CUDA"}

_TITLES = {
    "torch": "PyTorch",
    "numpy": "NumPy",
    "jax": "JAX",
    "tensorflow": "TensorFlow",
    "paddle": "Paddle",
    "mlx": "MLX",
}


class Standings:
    def __init__(
        self,
        catalog: Catalog,
        records: Iterable[Record] = (),
        measured: Iterable[Measurement] = (),
        reruns: Reruns | None = None,
    ) -> None:
        self.catalog, self.reruns = catalog, reruns or {}
        records = corrected(records, self.reruns, catalog)
        self._records: dict[tuple[Build, str, str], list[Record]] = {}
        self._by_operator: dict[tuple[Build, str], list[Record]] = {}
        self._dtypes: dict[tuple[Clause, str], list[str]] = {}
        fingerprints = {name: fingerprint(clause) for name, clause in catalog.clauses.items()}
        # Eager results on the CPU come first, since their counterexamples are the easiest to run.
        for record in sorted(records, key=lambda record: (record.run.device, MODES.index(record.run.mode))):
            if record.op not in catalog.operators or record.clause not in fingerprints:
                continue
            if record.fingerprint != fingerprints[record.clause]:
                reason = f"Against an earlier text of the clause, the verdict was {record.verdict}."
                record = replace(record, verdict=OUT_OF_DATE, reason=reason, variants=[], counterexample=None)
            self._by_operator.setdefault((record.run.build, record.op), []).append(record)
            for subject in (record.op, SHARED):
                self._records.setdefault((record.run.build, record.clause, subject), []).append(record)
        self.builds = sorted({build for build, _, _ in self._records}, key=_order)
        self.current = {build.name: build for build in self.builds}  # each framework's latest release
        on_cpu = (item for item in measured if item.run == Run(item.run.build) and item.op in catalog.operators)
        self._measured = grouped(on_cpu, lambda item: (item.run.build, item.op))

    @staticmethod
    def read(catalog: Catalog, folder: Path) -> "Standings":
        return Standings(catalog, read_records(folder), read_measurements(folder), read_reruns(folder))

    def of(self, build: Build, clause: Clause, subject: str = SHARED) -> list[Record]:
        """`subject` narrows a shared clause to one operator."""
        return list(self._records.get((build, clause.id, subject), ()))

    def all_of(self, build: Build, op: str = "") -> list[Record]:
        operators = [op] if op else self.catalog.operators
        return [record for name in operators for record in self._by_operator.get((build, name), ())]

    def measured(self, build: Build, op: str) -> dict[str, Measurement]:
        """The error of the result in each dtype, in eager mode on the CPU."""
        return {item.dtype: item for item in self._measured.get((build, op), ())}

    def releases(self, name: str) -> list[Build]:
        return [build for build in self.builds if build.name == name]

    def clauses(self, subject: str) -> list[Clause]:
        """The subject's requirements, and any other clause on which it has a result."""
        candidates = dict.fromkeys([*self.catalog.clauses_of(subject), *self.catalog.clauses_of(SHARED)])
        return [clause for clause in candidates if self.dtypes(clause, subject)]

    def dtypes(self, clause: Clause, subject: str) -> list[str]:
        """Those in which a result is due. Only the checker knows where a shared clause applies."""
        if (clause, subject) not in self._dtypes:
            self._dtypes[clause, subject] = self._dtypes_due(clause, subject)
        return self._dtypes[clause, subject]

    def _dtypes_due(self, clause: Clause, subject: str) -> list[str]:
        if clause.operator == subject != SHARED and clause.is_requirement:
            return [name for name, fmt in DTYPES.items() if clause.holds_for(fmt)]
        recorded = {record.dtype for build in self.builds for record in self.of(build, clause, subject)}
        return [name for name in DTYPES if name in recorded]

    def uri(self, clause: Clause) -> str:
        """From the site's root."""
        return f"specs/{clause.place.path.stem}/#{clause.id}"


def title(name: str) -> str:
    return _TITLES.get(name, name)


def state(records: Iterable[Record]) -> str:
    return min((record.verdict for record in records), key=STATES.index, default="not-run")


def _order(build: Build) -> tuple[int, str, list[int]]:
    place = list(_TITLES).index(build.name) if build.name in _TITLES else len(_TITLES)
    return place, build.name, [int(number) for number in re.findall(r"\d+", build.release)]
