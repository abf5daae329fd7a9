"""Test vectors as JSON Lines, in the format that docs/vectors.md describes. Each line stands alone."""

import json
from collections.abc import Iterator
from itertools import product
from typing import Any

from spec_impl.formats import Accepted, RealFormat, part_bits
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
    }
    line = {
        "format": FORMAT,
        "op": call.operator,
        "inputs": inputs,
        "keywords": call.keywords,
        "gradient": vector.output if call.gradients else None,
        "output": {"dtype": fmt.name, "shape": shape},
        "subnormal": vector.meets_subnormal,
        "rules": list(map(_rule, vector.rules)),
    }
    return json.dumps(line, separators=(",", ":")) + "\n"


def _rule(rule: Rule) -> dict[str, Any]:
    accept = None
    if (accepted := rule.accepted) is not None:
        accept = [list(_alternatives(accepted.take(slice(at, at + 1)))) for at in range(len(accepted.low))]
    return {"clause": rule.clause.id, "level": rule.clause.level, "raises": rule.may_raise, "accept": accept}


def _alternatives(accepted: Accepted) -> Iterator[tuple[list[str], ...]]:
    for ranges in accepted.alternatives():
        yield from product(*(_unsigned_ranges(accepted.fmt.part, low, high) for low, high in ranges))


def _unsigned_ranges(fmt: RealFormat, low: int, high: int) -> list[list[str]]:
    """A range of ranks as ranges of bit patterns, which a reader can compare as unsigned integers."""
    first, last = fmt.ends
    pieces = [(low, high)] if low <= high else [(low, last), (first, high)]
    by_sign = [
        piece for a, b in pieces for piece in ((max(a, fmt.zero), b), (a, min(b, fmt.zero - 1))) if piece[0] <= piece[1]
    ]
    return [sorted(part_bits(fmt, end) for end in piece) for piece in by_sign]
