"""The report as JSON. Fields may be added to a format, and are never removed or renamed."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from spec_impl.errors import UsageError
from spec_impl.files import read_text
from spec_impl.formats import ADDED_SINCE_RELEASE_1, DTYPES
from spec_impl.results import tries
from spec_impl.results.model import REACHES, VERDICTS, Report
from spec_impl.results.updates import UpdatedReport

FORMAT = 1
SIZE_LIMIT = 64 << 20

# What a field stands for in a report that was written before the field was.
_BEFORE = {
    "specified": ["sgn", "copysign", "floor_divide", "remainder", "tensordot", "isinf", "isnan", "isfinite"],
    "dtypes": [name for name, fmt in DTYPES.items() if fmt not in ADDED_SINCE_RELEASE_1],
    "revision": 1,
}

_ONLY_IF_SET = ("too_wide", "is_unsteady", "tries", "swept", "basic")  # few results have them

_Count = Annotated[int, msgspec.Meta(ge=0)]


@dataclass
class _Header:
    format: Annotated[int, msgspec.Meta(ge=1)]


@dataclass
class _Value:
    text: str = ""


@dataclass
class _Example:
    got: _Value | None = None
    expected: _Value | None = None
    reach: Literal[REACHES] = ""  # type: ignore[valid-type]


@dataclass
class _Required:
    """What a stored result must have, and what the model's own types leave unsaid."""

    verdict: Literal[VERDICTS]  # type: ignore[valid-type]
    checked: _Count
    failed: _Count
    counterexample: _Example | None = None


@dataclass
class _Stored:
    results: list[_Required]


def to_json(report: Report) -> str:
    fields = asdict(report)
    lists = {name: fields.pop(name) for name in ("results", "accuracy", "sweeps", "large")}
    for entry, result in zip(lists["results"], report.results, strict=True):
        if result.reach:
            entry["reach"] = result.reach
        for name in _ONLY_IF_SET:
            if not entry[name]:
                del entry[name]
    for entry in lists["accuracy"]:
        del entry["curve"]  # which would be most of the file
    return json.dumps({"format": FORMAT, **fields, **lists}, indent=1) + "\n"


def read_report(path: Path) -> Report:
    hint = "write it again with `opspec check --json`"
    try:
        document = json.loads(read_text(path, SIZE_LIMIT))
        if (found := msgspec.convert(document, _Header).format) > FORMAT:
            raise UsageError(
                f"{path} has format {found}, and this opspec reads up to format {FORMAT}", "upgrade opspec"
            )
        return _report(document)
    except json.JSONDecodeError as error:
        raise UsageError(f"{path}:{error.lineno}:{error.colno}: this is not JSON: {error.msg}", hint) from None
    except (RecursionError, ValueError) as error:
        raise UsageError(f"{path} is not an opspec report: {str(error)[:200]}", hint) from None


def _report(document: dict[str, Any]) -> Report:
    msgspec.convert(document, _Stored)
    results = [
        {"level": "SHOULD" if item["verdict"] == "warn" else "MUST"} | _given(item) for item in document["results"]
    ]
    kind = UpdatedReport if document.get("updates") else Report
    report: Report = msgspec.convert(_BEFORE | _given(document) | {"results": results}, kind)
    keys = set()
    for number, result in enumerate(report.results):
        if result.key in keys:
            raise ValueError(f"results[{number}] repeats {result.clause} in {result.dtype}")
        keys.add(result.key)
        try:
            tries.unpack(result.tries), tries.unpack(result.swept)
        except ValueError as error:
            raise ValueError(f"results[{number}]: {error}") from None
        if example := result.counterexample:
            for value in (example.got, example.expected):
                value.setdefault("text", "")
    return report


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
