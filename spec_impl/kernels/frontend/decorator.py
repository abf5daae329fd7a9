"""From a scalar function and its gradients to a public operator on tensors."""

import inspect
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import torch
from torch.compiler import is_dynamo_compiling

from spec_impl.kernels.frontend.destination import writer_of
from spec_impl.kernels.frontend.elementwise import ElementwiseOp
from spec_impl.kernels.frontend.operands import Operand, prepare
from spec_impl.kernels.frontend.registry import Operator, export
from spec_impl.kernels.frontend.shortcut import shortcut_to
from spec_impl.kernels.runtime.kernel import ScalarFunction

_Function = TypeVar("_Function", bound=ScalarFunction)
_OUT = inspect.Parameter("out", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=torch.Tensor | None)


class Rule(NamedTuple):
    name: str
    function: ScalarFunction
    dtypes: tuple[torch.dtype, ...]
    gradients: tuple[ScalarFunction, ...]
    may_raise: bool = False


RULES: dict[str, Rule] = {}


def elementwise(
    dtypes: Sequence[torch.dtype],
    gradients: Sequence[ScalarFunction] = (),
    wrapper: Callable[[Operator], Operator] = lambda operator: operator,
    may_raise: bool = False,
) -> Callable[[_Function], _Function]:
    """Export a scalar function as the operator of the same name, parameters and docstring.

    `gradients` has a scalar function of the operands and `dout` for each operand, unless the result is never a float.
    `wrapper` makes the exported function of the operator, where its parameters are not the kernel's operands.
    `may_raise` is for a function that calls `raise_if`.
    The decorated function is left as it is, for other kernels to call.
    """

    def register(function: _Function) -> _Function:
        RULES[function.__name__] = rule = Rule(function.__name__, function, tuple(dtypes), tuple(gradients), may_raise)
        export(wrapper(on_tensors(rule)))
        return function

    return register


def on_tensors(rule: Rule, suffix: str = "") -> Operator:
    """The rule as a function of tensors and Python scalars, with `out=`. `suffix` is for its name in the dispatcher."""
    name, dtypes = rule.name, rule.dtypes
    parameters = [p.replace(annotation=Operand) for p in inspect.signature(rule.function).parameters.values()]
    signature, arity = inspect.Signature([*parameters, _OUT], return_annotation=torch.Tensor), len(parameters)
    op = ElementwiseOp(name, rule.function, rule.gradients, suffix, rule.may_raise)
    shortcut, write = shortcut_to(op, dtypes), writer_of(op, dtypes)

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
        tensors, dtype = prepare(name, operands, dtypes)
        return op(dtype, *tensors)

    # torch.compile limits its recompilations by code object, so the operators must not share one.
    operator.__code__ = operator.__code__.replace(co_name=name)
    operator.__name__ = operator.__qualname__ = name
    operator.__doc__ = rule.function.__doc__
    operator.__signature__ = signature  # type: ignore[attr-defined]
    return operator
