"""Test vectors as JSON Lines, in the format that docs/vectors.md describes. Each line stands alone."""

import json
from collections.abc import Iterator
from itertools import product
from typing import Any

from spec_impl.formats import Accepted, part_bits, pattern_ranges
from spec_impl.vectors.choose import Rule, Vector

FORMAT = 1


def to_line(vector: Vector) -> str:
    call = vector.call
    fmt, shape = call.outputs[vector.output]
    inputs = {
        name: {
            "dtype": item.fmt.name,
            "shape": item.shape,
            "scalar": item.is_scalar,
            "bits": [part_bits(item.fmt.part, rank) for rank in item.ranks.ravel().tolist()],
        }
        for name, item in call.operands.items()
        if item.passed != "absent"
    }
    line: dict[str, Any] = {
        "format": FORMAT,
        "op": call.operator,
        "inputs": inputs,
        "keywords": call.keywords,
        "gradient": vector.output if call.gradients else None,
        "output": {"dtype": fmt.name, "shape": shape},
        "subnormal": vector.meets_subnormal,
        "rules": list(map(_rule, vector.rules)),
    }
    if call.results:
        line["element"] = call.through if call.gradients else list(call.results).index(vector.output)
    return json.dumps(line, separators=(",", ":")) + "\n"


def _rule(rule: Rule) -> dict[str, Any]:
    accept = None
    if (accepted := rule.accepted) is not None:
        accept = [list(_alternatives(accepted.take(slice(at, at + 1)))) for at in range(len(accepted.low))]
    return {"clause": rule.clause.id, "level": rule.clause.level, "raises": rule.may_raise, "accept": accept}


def _alternatives(accepted: Accepted) -> Iterator[tuple[list[str], ...]]:
    for ranges in accepted.alternatives():
        yield from product(*(pattern_ranges(accepted.fmt.part, low, high) for low, high in ranges))
