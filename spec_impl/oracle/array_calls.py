"""Making a call of any operator on whole arrays. Row operators and contractions have a shorter declaration, no more."""

from collections.abc import Mapping, Sequence
from typing import Any

from spec_impl.calls import Call, Frame, Operand
from spec_impl.oracle.contractions import contraction_call
from spec_impl.oracle.formulas import OutsideDomainError, formula_call
from spec_impl.oracle.row_calls import row_call
from spec_impl.spec.model import Kind
from spec_impl.spec.signature import Signature

LEADING_AXIS = "_"  # how the name of each axis that `...` stands for begins


def array_call(
    signature: Signature, frame: Frame, operands: Mapping[str, Operand], keywords: Mapping[str, Any], through: int = 0
) -> Call | None:
    """Returns the call, with the dtypes and shapes that its outputs should have, or None if it should raise."""
    match signature.operator.kind:
        case Kind.ROW:
            call = row_call(signature, operands, keywords)
        case Kind.CONTRACTION:
            call = contraction_call(signature, operands["x"], operands["y"], keywords)
        case _:
            facts = {**signature.operator.driven_defaults, **keywords, **frame.sizes}
            if not all(relation.holds(facts) for relation in signature.operator.relations):
                return None
            try:
                call = formula_call(signature, frame, operands, keywords, through)
            except OutsideDomainError:
                return None
    return call if call.frame else None


def keywords_without(signature: Signature, call: Call, name: str) -> Mapping[str, Any] | None:
    """The keywords that mean the same once an axis is gone. None if the call would then be of another kind."""
    assert call.frame
    operator, keywords, axes = signature.operator, call.keywords, list(call.frame.axes.values())
    if operator.kind is Kind.ARRAY:
        return keywords if name.startswith(LEADING_AXIS) else None
    if "axes" in operator.driven:
        pairs: Any = keywords.get("axes")
        is_paired = name in axes[0] and name in axes[1]
        if isinstance(pairs, list | tuple):
            sides = [_renumbered(side, own, name) for side, own in zip(pairs, axes, strict=True)]
            return {**keywords, "axes": sides} if sides[0] else None
        if is_paired:
            return {**keywords, "axes": pairs - 1} if pairs and pairs > 1 else None
        return keywords
    if operator.kind is Kind.CONTRACTION:
        return None if any(name in own[-2:] for own in axes) else keywords
    axis: Any = keywords.get("axis")
    if axis is None:
        return keywords if operator.takes_all_axes or name != axes[0][-1] else None
    others = _renumbered(axis if isinstance(axis, tuple) else [axis], axes[0], name)
    if not others:
        return None
    return {**keywords, "axis": tuple(others) if isinstance(axis, tuple) else others[0]}


def _renumbered(numbers: Sequence[int], names: Sequence[str], gone: str) -> list[int]:
    """The other axes' numbers, each counted from the same end as before."""
    left = [name for name in names if name != gone]
    kept = [number for number in numbers if names[number] in left]
    return [left.index(names[number]) - (len(left) if number < 0 else 0) for number in kept]
