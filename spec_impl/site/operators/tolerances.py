"""An operator's worked tolerances, which `python -m tools.tolerances` has derived and stored."""

import json
import shlex
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from spec_impl.site.conformance.markup import table, text
from spec_impl.spec.model import Kind, Operator

WORKED = Path(__file__).with_suffix(".json")
_METHOD = "[`opspec explain --shape`](../explain.md#tolerances)"


@cache
def read_worked() -> dict[str, Any]:
    return dict(json.loads(WORKED.read_text("utf-8")))


def tolerances(operator: Operator) -> Iterator[str]:
    """The section's blocks. An elementwise operator that never rounds needs only a sentence."""
    if operator.kind is Kind.CAST:
        yield f"They depend on both dtypes. {_METHOD} gives them:"
        yield f"```sh\nopspec explain {operator.name} --shape 8,4096 --to bfloat16\n```"
    if not (worked := read_worked().get(operator.name)):
        return
    columns = worked["columns"]
    data = f"on ordinary data ({columns[0]['data']})"
    if is_exact(columns):
        yield f"The result is exact {data}, so compare it with `atol=0, rtol=0`."
    else:
        yield (
            f"These cover the worst error that the MUSTs permit {data}. They are for"
            " `assert_close(out.double(), expected, atol=atol, rtol=rtol)`, where `expected` is computed in float64."
        )
        yield _table(operator, columns)
        settings = [word for setting in worked["settings"] for word in ("--set", setting)]
        command = shlex.join(["opspec", "explain", operator.name, "--shape", columns[-1]["shape"], *settings])
        yield f"For other sizes and parameters, use {_METHOD}:"
        yield f"```sh\n{command}\n```"
    if "script" in worked:
        yield "[`assert_accurate`](../fused.md) needs no tolerance, since it derives a bound for each element:"
        yield f"```python\n{worked['script']}\n```"


def is_exact(columns: list[dict[str, Any]]) -> bool:
    return all(pair == ["0", "0", ""] for column in columns for pair in column["pairs"].values())


def _table(operator: Operator, columns: list[dict[str, Any]]) -> str:
    def cell(atol: str, rtol: str, caveat: str) -> str:
        pair = "" if atol == "none" else f"<code>atol={atol}, rtol={rtol}</code>"
        return pair + (f"<small>No single pair will do: {text(caveat)}.</small>" if caveat else "")

    # The call has its operands' shapes between its brackets.
    sizes = [text(column["call"].partition("(")[2].removesuffix(")")) for column in columns]
    headings = ["Dtype", *(["Any shape"] if operator.kind is Kind.ELEMENTWISE else sizes)]
    rows = ([label, *(cell(*column["pairs"][label]) for column in columns)] for label in columns[0]["pairs"])
    return table(headings, rows, "tolerances")
