"""The report as JSON. Fields may be added to a format, and are never removed or renamed."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from spec_impl.check.results import VERDICTS, Counterexample, Report, Result
from spec_impl.errors import UsageError
from spec_impl.files import read_text

FORMAT = 1
SIZE_LIMIT = 64 << 20

_KINDS = {int: "a whole number", str: "text", list: "a list", dict: "an object"}
_REQUIRED = object()
# What there was while reports did not yet say.
_FIRST_OPERATORS = ["sgn", "copysign", "floor_divide", "remainder", "tensordot", "isinf", "isnan", "isfinite"]


class _DamageError(Exception):
    pass


def to_json(report: Report) -> str:
    document = {"format": FORMAT, "target": report.target, "seed": report.seed, "specified": report.specified}
    document["to"] = report.to
    lists = {name: list(map(asdict, getattr(report, name))) for name in ("results", "sweeps", "large")}
    return json.dumps(document | lists, indent=1) + "\n"


def read_report(path: Path) -> Report:
    hint = "write it again with `opspec check --json`"
    try:
        document = json.loads(read_text(path, SIZE_LIMIT))
        if (found := _field(document, "format", int, "the report")) > FORMAT:
            raise UsageError(
                f"{path} has format {found}, and this opspec reads up to format {FORMAT}", "upgrade opspec"
            )
        if found < 1:
            raise _DamageError(f"there is no format {found}")
        return _report(document)
    except json.JSONDecodeError as error:
        raise UsageError(f"{path}:{error.lineno}:{error.colno}: this is not JSON: {error.msg}", hint) from None
    except (_DamageError, RecursionError, ValueError) as error:
        raise UsageError(f"{path} is not an opspec report: {error}", hint) from None


def _report(document: dict[str, Any]) -> Report:
    target = {key: str(value) for key, value in _field(document, "target", dict, "the report").items()}
    results: dict[object, Result] = {}
    for number, item in enumerate(_field(document, "results", list, "the report")):
        result = _result(item, f"results[{number}]")
        if results.setdefault(result.key, result) is not result:
            raise _DamageError(f"results[{number}] repeats {result.clause} in {result.dtype}")
    specified, to = (
        list(map(str, _field(document, name, list, "the report", default)))
        for name, default in (("specified", _FIRST_OPERATORS), ("to", []))
    )
    seed = _field(document, "seed", int, "the report", 0)
    return Report(target, list(results.values()), seed, specified=specified, to=to)


def _result(item: Any, where: str) -> Result:
    clause, op, dtype, verdict = (_field(item, name, str, where) for name in ("clause", "op", "dtype", "verdict"))
    if verdict not in VERDICTS:
        raise _DamageError(f"{where} has the unknown verdict `{verdict[:40]}`")
    checked, failed = (_field(item, name, int, where) for name in ("checked", "failed"))
    example = _field(item, "counterexample", dict, where, None)
    return Result(
        clause,
        op,
        dtype,
        verdict,
        checked,
        failed,
        level=_field(item, "level", str, where, "SHOULD" if verdict == "warn" else "MUST"),
        variants=[str(name) for name in _field(item, "variants", list, where, [])],
        reason=_field(item, "reason", str, where, ""),
        counterexample=_counterexample(example, f"{where}.counterexample") if example else None,
        undecided=_field(item, "undecided", int, where, 0),
    )


def _counterexample(item: dict[str, Any], where: str) -> Counterexample:
    inputs, got, expected = (_field(item, name, dict, where, {}) for name in ("inputs", "got", "expected"))
    for name, value in (("got", got), ("expected", expected)):
        value["text"] = _field(value, "text", str, f"{where}.{name}", "")
    texts = (_field(item, name, str, where, "") for name in ("repro", "call", "where", "why"))
    return Counterexample(inputs, got, expected, *texts)


def _field(owner: object, name: str, kind: type, where: str, default: object = _REQUIRED) -> Any:
    if not isinstance(owner, dict):
        raise _DamageError(f"{where} is not an object")
    if (value := owner.get(name)) is None:
        if default is _REQUIRED:
            raise _DamageError(f"{where} has no `{name}`")
        return default
    if type(value) is not kind or (isinstance(value, int) and value < 0):
        raise _DamageError(f"`{name}` in {where} is not {_KINDS[kind]}")
    return value
