"""The plainest calls of an operator on arrays, which show whether the target has the dtype and each gradient."""

from collections.abc import Sequence
from dataclasses import replace

from spec_impl.calls import Call
from spec_impl.check.checker import Checker
from spec_impl.check.sender import Sender
from spec_impl.generate import FormulaCalls, RealCalls
from spec_impl.oracle import row_call
from spec_impl.spec.model import Kind
from spec_impl.targets.replies import Trouble

_MAY_NOT_WIDEN = ("int32", "uint16", "uint32", "uint64")

Calls = RealCalls | FormulaCalls


def plainest(
    calls: Calls, gradients: Sequence[str], absent: tuple[str, ...] = (), tracked: tuple[str, ...] = ()
) -> Call | None:
    return calls.in_layout(replace(calls.layouts.smallest, absent=absent, tracked=tracked), gradients)


def obstacle(checker: Checker, calls: Calls, gradients: Sequence[str]) -> Trouble | None:
    """Returns a refusal of the plainest call, or its crash if no plain call is answered."""
    signature, operator = checker.signature, checker.signature.operator
    if not (call := plainest(calls, gradients)):
        return None
    trouble = checker.probe(call)
    if trouble and trouble.is_fatal and not gradients:
        return _if_nothing_is_answered(checker, calls, call, trouble)
    if trouble and trouble.is_refusal and operator.kind is Kind.ROW:  # it may take only single rows
        single = calls.in_layout(calls.layouts.arrangements.plain(-1), gradients)
        trouble = trouble if not single or checker.probe(single) else None
    # The default integer may be int32, or have no unsigned twin. A target that can be asked for 64 bits has them.
    can_be_asked = operator.result == "widened" and "dtype" in operator.driven
    if not trouble and can_be_asked and signature.fmt.name in _MAY_NOT_WIDEN:
        trouble = checker.probe(row_call(signature, call.operands, {**call.keywords, "dtype": signature.result.name}))
    return trouble if trouble and trouble.is_refusal else None


def _if_nothing_is_answered(checker: Checker, calls: Calls, call: Call, trouble: Trouble) -> Trouble | None:
    """Each crash or hang costs a restart, so the check gives up after two."""
    other = calls.in_layout(calls.layouts.plain, ())
    again = checker.target.run(other).trouble if other else None
    if not (again and again.is_fatal):
        return None
    checker.answers_nothing = True
    Sender(checker).blame([*checker.clauses_on_layouts, *checker.clauses][0], call, trouble)
    return trouble
