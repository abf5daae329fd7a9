"""Telling a user's function that lacks a kind of call from one that refuses some sizes or values of it."""

from spec_impl.assumptions import Array
from spec_impl.calls import Call
from spec_impl.check.checker import Checker
from spec_impl.generate import Case, fitted_case
from spec_impl.targets.replies import Trouble


def unless_declared(checker: Checker, case: Case, trouble: Trouble, plain: int) -> Trouble:
    """The trouble, as a fault that names `--assume` if it is such a refusal. The input `plain` is known to be taken."""
    target = checker.target
    if not (target.adapter.is_users and trouble.exception == "NotImplementedError") or checker.answers_nothing:
        return trouble
    if not trouble.is_refusal:
        return trouble if target.terms.requires(case.call.features) else trouble.undeclared()
    # An axis of one element or none stays so, since it may be what makes the kind of call.
    shapes = (tuple(size if own > 1 else own for own in case.shape) for size in (3, 8))
    for shape in dict.fromkeys([*shapes, case.shape]):
        other = fitted_case(case.filled([plain], shape), target.terms).call
        if _kind(other) == _kind(case.call) and not target.run(other).trouble:
            return trouble.undeclared()
    return trouble


def _kind(call: Call) -> list[str]:
    """Returns the call's features, and the operands that are not contiguous.

    With other sizes, a view may be contiguous after all.
    """
    facts = call.facts.items()
    return call.features + [name for name, fact in facts if isinstance(fact, Array) and not fact.is_contiguous()]
