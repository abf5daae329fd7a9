"""From a scalar function and its gradients to a public operator on tensors."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import torch
from torch.compiler import is_dynamo_compiling

from spec_impl.kernels.dtypes import arithmetic_dtype
from spec_impl.kernels.frontend.destination import writer_of
from spec_impl.kernels.frontend.elementwise import STAND_INS, ElementwiseOp
from spec_impl.kernels.frontend.operands import Operand, as_tensors, checked
from spec_impl.kernels.frontend.registry import Operator, export
from spec_impl.kernels.frontend.shortcut import Resolver, shortcut_to
from spec_impl.kernels.frontend.unrounded import Unrounded
from spec_impl.kernels.runtime.kernel import KernelFunction, OnOwnDtypes, ScalarFunction
from spec_impl.kernels.trace.value import Element

_Function = TypeVar("_Function", bound=ScalarFunction)
_OUT = inspect.Parameter("out", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=torch.Tensor | None)


class Rule(NamedTuple):
    name: str
    function: ScalarFunction
    dtypes: tuple[torch.dtype, ...]
    gradients: tuple[ScalarFunction, ...]
    may_raise: bool = False
    unrounded: Unrounded | None = None
    selects: bool = False


RULES: dict[str, Rule] = {}


def elementwise(
    dtypes: Sequence[torch.dtype],
    gradients: Sequence[ScalarFunction] = (),
    wrapper: Callable[[Operator], Operator] = lambda operator: operator,
    may_raise: bool = False,
    unrounded: Unrounded | None = None,
    selects: bool = False,
) -> Callable[[_Function], _Function]:
    """Export a scalar function as the operator of the same name, parameters and docstring.

    `gradients` has a scalar function of the operands and `dout` for each operand, unless the result is never a float.
    `wrapper` makes the exported function of the operator, where its parameters are not the kernel's operands.
    `may_raise` is for a function that calls `raise_if`.
    `unrounded` is for an operator that does not round every operand to the promoted dtype.
    `selects` is for one whose gradients only pass `dout` on or hold it back, and so need no wider dtype.
    The decorated function is left as it is, for other kernels to call.
    """

    def register(function: _Function) -> _Function:
        rule = Rule(function.__name__, function, tuple(dtypes), tuple(gradients), may_raise, unrounded, selects)
        RULES[rule.name] = rule
        export(wrapper(on_tensors(rule)))
        return function

    return register


def on_tensors(rule: Rule, suffix: str = "") -> Operator:
    """The rule as a function of tensors and Python scalars, with `out=`. `suffix` is for its name in the dispatcher."""
    name = rule.name
    parameters = [p.replace(annotation=Operand) for p in inspect.signature(rule.function).parameters.values()]
    signature, arity = inspect.Signature([*parameters, _OUT], return_annotation=torch.Tensor), len(parameters)
    resolve = _resolver(rule, [parameter.name for parameter in parameters], suffix)
    differentiable = bool(rule.gradients)
    shortcut, write = shortcut_to(resolve, differentiable), writer_of(name, resolve, differentiable)

    def operator(*operands: Operand, out: torch.Tensor | None = None, **named: Operand) -> torch.Tensor:
        if named or len(operands) != arity:
            try:
                operands = signature.bind(*operands, **named).args
            except TypeError as error:
                raise TypeError(f"{name}: {error}") from None
        if out is not None:
            return write(operands, out)
        if not is_dynamo_compiling() and (result := shortcut(operands)) is not None:
            return result
        op, tensors, dtype = resolve(operands)
        computed: torch.Tensor = op(dtype, *tensors)
        return computed

    # torch.compile limits its recompilations by code object, so the operators must not share one.
    operator.__code__ = operator.__code__.replace(co_name=name)
    operator.__name__ = operator.__qualname__ = name
    operator.__doc__ = rule.function.__doc__
    operator.__signature__ = signature  # type: ignore[attr-defined]
    return operator


def _resolver(rule: Rule, parameters: Sequence[str], suffix: str) -> Resolver:
    name, dtypes, unrounded = rule.name, rule.dtypes, rule.unrounded
    plain = ElementwiseOp(name, parameters, rule.function, rule.gradients, suffix, rule.may_raise, rule.selects)
    if unrounded:
        function, *gradients = unrounded_functions(rule)
        other = ElementwiseOp(name, parameters, function, gradients, f"{suffix}_unrounded", selects=rule.selects)

    def resolve(operands: Sequence[Operand]) -> tuple[ElementwiseOp, Sequence[torch.Tensor], torch.dtype]:
        values, dtype = checked(name, operands, dtypes)
        if unrounded is not None and unrounded.applies(values, dtype):
            return other, as_tensors(name, values, dtype, exact=True), dtype
        return plain, as_tensors(name, values, dtype, exact=False), dtype

    return resolve


def unrounded_functions(rule: Rule) -> list[KernelFunction]:
    """The rule's function and then its gradients, for operands that keep their own dtypes."""
    assert rule.unrounded
    evaluate = rule.unrounded.evaluate

    def gradient_for(position: int, dtype: torch.dtype, *operands: Element) -> Element:
        # A scalar that is computed with in float32 needs that range for its gradient too.
        result_dtype = dtype if operands[position].dtype == dtype else arithmetic_dtype(dtype)
        return evaluate(rule.gradients[position], result_dtype, *operands)

    gradients = (
        gradient if gradient in STAND_INS else OnOwnDtypes(partial(gradient_for, position))
        for position, gradient in enumerate(rule.gradients)
    )
    return [OnOwnDtypes(partial(evaluate, rule.function)), *gradients]
