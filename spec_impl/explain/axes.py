"""The axes that a reviewer types, as the keywords of a call."""

import ast
from collections.abc import Sequence
from typing import Any

from spec_impl.errors import UsageError
from spec_impl.spec.signature import Signature


def keywords_for(signature: Signature, text: str | None, ranks: Sequence[int]) -> dict[str, Any]:
    """`text` is what follows --axes, and `ranks` are the operands'."""
    operator = signature.operator
    if "axis" in operator.driven:
        return _axis(signature, text, ranks[0])
    if "axes" in operator.driven:
        return _pairs(text, *ranks)
    if text is not None:
        raise UsageError(f"{operator.name} has no choice of axes", "leave out --axes")
    return {}


def _axis(signature: Signature, text: str | None, rank: int) -> dict[str, Any]:
    name, form = signature.operator.name, signature.operator.driven["axis"]
    if text is None:
        if form == "one" and rank > 1:
            raise UsageError(f"x has {rank} axes, and {name} runs along one", "choose it with --axes")
        return {"axis": 0 if form == "one" else None}
    axis = _literal(text)
    if type(axis) is int:
        return {"axis": axis}
    if form != "several":
        raise UsageError(f"cannot read the axis `{text}`", "give one integer")
    if isinstance(axis, list | tuple) and all(type(each) is int for each in axis):
        return {"axis": tuple(axis)}
    raise UsageError(f"cannot read the axes `{text}`", "give an axis or a list such as '[0, 2]', or leave out --axes")


def _pairs(text: str | None, x_rank: int, y_rank: int) -> dict[str, Any]:
    axes = _literal(text or "2")
    if type(axes) is int and axes >= 0:
        if axes > min(x_rank, y_rank):
            raise UsageError(f"cannot contract {axes} axes of operands that have {x_rank} and {y_rank}", "set --axes")
        return {"axes": axes}
    hint = "give a count, or two lists such as '[[1], [0]]'"
    match axes:
        case [[*these], [*those]] if len(these) == len(those):
            for chosen, rank in ((these, x_rank), (those, y_rank)):
                in_range = all(type(axis) is int and -rank <= axis < rank for axis in chosen)
                if not in_range or len({axis % rank for axis in chosen}) < len(chosen):
                    raise UsageError(f"{chosen} are not different axes of an operand that has {rank}")
            return {"axes": [these, those]}
        case [int(), *_]:
            raise UsageError(f"`{text}` is ambiguous: frameworks read a flat list of axes in different ways", hint)
    raise UsageError(f"cannot read the axes `{text}`", hint)


def _literal(text: str) -> Any:
    """Returns None if the text is not a Python literal."""
    try:
        return ast.literal_eval(text.replace("−", "-").strip()[:200])
    except (SyntaxError, ValueError, TypeError):
        return None
