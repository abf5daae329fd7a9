"""The plainest calls of an operator on arrays, which show whether the target has the dtype and each gradient."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from spec_impl.calls import Call
from spec_impl.check.checker import Checker
from spec_impl.check.sender import Sender
from spec_impl.generate import FormulaCalls, RealCalls
from spec_impl.oracle import row_call
from spec_impl.spec.model import Form, Kind
from spec_impl.spec.signature import Signature
from spec_impl.targets.replies import Trouble

_MAY_NOT_WIDEN = ("int32", "uint16", "uint32", "uint64")

Calls = RealCalls | FormulaCalls


def plainest(
    calls: Calls, gradients: Sequence[str], absent: tuple[str, ...] = (), tracked: tuple[str, ...] = ()
) -> Call | None:
    smallest = calls.layouts.smallest
    return calls.in_layout(
        replace(smallest, absent=tuple(dict.fromkeys([*absent, *smallest.absent])), tracked=tracked), gradients
    )


class Option(NamedTuple):
    name: str
    without: str  # the assumption that leaves it out


def usual_option(signature: Signature, calls: Calls) -> Option | None:
    """Returns an option of the plainest call that another can do without: its optional operands, or its mode."""
    plain = calls.layouts.plain
    given = [name for name in signature.operator.optional if name not in plain.absent]
    options = [Option(" and ".join(given), " and ".join(f"{name} is None" for name in given))] if given else []
    modes = ((name, value) for name, value in plain.keywords.items() if isinstance(value, str))
    options += [Option(f"{name}={value!r}", f"{name} != {value!r}") for name, value in modes]
    return next((item for item in options if item.without not in signature.terms.assume), None)


class Options:
    """The forms of an array operator and the values of its parameters, any of which a target may lack."""

    def __init__(self, checker: Checker, calls: Calls) -> None:
        self._checker, self._calls = checker, calls
        self._is_refused = cache(self._probe)

    def lacking(self, call: Call) -> str:
        """Returns, in words, an option of the call that the target refuses in the plainest call too."""
        assert call.frame
        form, forms = call.frame.form, self._checker.signature.operator.forms
        is_refused = partial(self._is_refused, form, call.absent, call.gradients)
        first = self._checker.signature.forms[0]
        if form != first and is_refused(()):
            return _difference(forms[form], forms[first])
        return next((f"{name}={value!r}" for name, value in call.keywords.items() if is_refused(((name, value),))), "")

    def _probe(
        self, form: int, absent: tuple[str, ...], gradients: tuple[str, ...], values: tuple[tuple[str, object], ...]
    ) -> bool:
        layouts = self._calls.layouts
        offered = self._checker.signature.operator.forms[form].values
        usual = {name: value for name, value in layouts.plain.keywords.items() if value in offered[name]}
        layout = replace(layouts.arrangements.in_form(form, usual | dict(values)), absent=absent)
        fitted = layouts.fitted(layout)
        call = fitted and self._calls.in_layout(fitted, gradients)
        trouble = call and self._checker.probe(call)
        return bool(trouble and trouble.is_refusal and not trouble.is_left_out)


def _difference(form: Form, usual: Form) -> str:
    """An operand's shape or a parameter's value that only this form has."""
    shapes = [f"{name} as [{', '.join(axes)}]" for name, axes in form.shapes.items() if axes != usual.shapes[name]]
    values = [f"{name}={own[0]!r}" for name, own in form.values.items() if own[0] not in usual.values[name]]
    modes = [text for text in values if "'" in text]  # a word, unlike a number, does not follow from the shapes
    return " with ".join([*modes[:1], *shapes[:1]] or values[:1]) or "one of its forms"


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
