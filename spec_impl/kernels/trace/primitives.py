"""The operations of a kernel that Python has no operator for."""

from collections.abc import Callable, Sequence

import torch
from llvmlite import ir

from spec_impl.kernels.trace.control import Variable, when, while_loop
from spec_impl.kernels.trace.memory import repeated
from spec_impl.kernels.trace.value import Failure, Value


def where(condition: Value, if_true: Value | float, if_false: Value | float) -> Value:
    """Choose by element. Both sides are computed, and at least one must be traced."""
    model = if_true if isinstance(if_true, Value) else if_false
    if not isinstance(model, Value):
        raise TypeError("where() cannot tell the dtype of two Python numbers; make one a constant")
    chosen = model.trace.builder.select(condition.llvm, model.match(if_true).llvm, model.match(if_false).llvm)
    return Value(model.trace, chosen, model.dtype)


def larger(x: Value, y: Value | float) -> Value:
    """x if x > y, and otherwise y."""
    return where(x > y, x, y)


def smaller(x: Value, y: Value | float) -> Value:
    """x if x < y, and otherwise y."""
    return where(x < y, x, y)


def fma(x: Value, y: Value | float, z: Value | float) -> Value:
    """x·y + z, rounded once."""
    return _float_intrinsic("fma", x, y, z)


def floor(x: Value) -> Value:
    return _float_intrinsic("floor", x)


def ceil(x: Value) -> Value:
    return _float_intrinsic("ceil", x)


def trunc(x: Value) -> Value:
    return _float_intrinsic("trunc", x)


def round_to_even(x: Value) -> Value:
    return _float_intrinsic("rint", x)  # in the default rounding mode. Some C libraries have no roundeven to call.


def sqrt(x: Value) -> Value:
    return _float_intrinsic("sqrt", x)


def _float_intrinsic(name: str, x: Value, *others: Value | float) -> Value:
    suffix = (f"v{x.lanes}" if x.lanes else "") + f"f{8 * x.dtype.itemsize}"
    result = x.trace.call(f"llvm.{name}.{suffix}", x.llvm.type, x.llvm, *(x.match(other).llvm for other in others))
    return Value(x.trace, result, x.dtype)


def truncated_divmod(x: Value, y: Value) -> tuple[Value, Value]:
    """C's / and %, without their traps: MIN / −1 wraps, and a zero divisor acts as 1."""
    builder = x.trace.builder
    if not x.dtype.is_signed:
        whole = Value(x.trace, builder.udiv(x.llvm, where(y == 0, 1, y).llvm), x.dtype)
        return whole, x - whole * y
    divisor = where((y == 0) | (y == -1), 1, y)
    quotient = Value(x.trace, builder.sdiv(x.llvm, divisor.llvm), x.dtype)
    return where(y == -1, -x, quotient), Value(x.trace, builder.srem(x.llvm, divisor.llvm), x.dtype)


def any_lane(condition: Value) -> Value:
    builder = condition.trace.builder
    mask = builder.bitcast(condition.llvm, ir.IntType(condition.lanes or 1))
    return Value(condition.trace, builder.icmp_unsigned("!=", mask, mask.type(0)), torch.bool)


def usually(condition: Value, quick: Callable[[], Value], general: Callable[[], Value]) -> Value:
    """general(), unless the condition holds in every lane. Where it holds, the two must give the same bits."""
    return usually_several(condition, lambda: [quick()], lambda: [general()])[0]


def usually_several(
    condition: Value, quick: Callable[[], Sequence[Value]], general: Callable[[], Sequence[Value]]
) -> list[Value]:
    """usually(), for functions that give several values."""
    builder = condition.trace.builder
    outcomes = []
    with builder.if_else(any_lane(~condition).llvm, likely=False) as branches:
        for branch, compute in zip(branches, (general, quick), strict=True):
            with branch:
                values = compute()
                outcomes.append((values, builder.block))
    merged = [Value(value.trace, builder.phi(value.llvm.type), value.dtype) for value in values]
    for values, block in outcomes:
        for phi, value in zip(merged, values, strict=True):
            phi.llvm.add_incoming(value.llvm, block)
    return merged


def rarely(condition: Value, function: Callable[..., Value], x: Value | Sequence[Value], otherwise: Value) -> Value:
    """where(condition, function(x), otherwise), for a long function that few elements need. x may be several operands.

    The function is compiled for one lane, which is quick, and runs only on the lanes where the condition holds.
    """
    trace, mask = condition.trace, ir.IntType(condition.lanes or 1)
    result = Variable(otherwise)
    with when(any_lane(condition), likely=False):
        wanted = Variable(
            Value(trace, trace.builder.bitcast(condition.llvm, mask), torch.bool).cast("zext", torch.int64)
        )
        with while_loop(trace, lambda: wanted.value != 0):
            lowest = wanted.value & -wanted.value
            own = trace.builder.bitcast(trace.builder.trunc(lowest.llvm, mask), condition.llvm.type)
            is_own = Value(trace, own, torch.bool)
            answer = function(*(_only_lane(is_own, operand) for operand in ([x] if isinstance(x, Value) else x)))
            result.value = where(is_own, repeated(answer, mask.width), result.value)
            wanted.value ^= lowest
    return result.value


def _only_lane(is_own: Value, x: Value) -> Value:
    """The one lane of x where the condition holds. A GPU cannot index its registers with a variable."""
    bits = where(is_own, x.bits, 0)
    name = f"llvm.vector.reduce.or.v{x.lanes}i{8 * x.dtype.itemsize}"
    return Value(x.trace, x.trace.call(name, bits.llvm.type.element, bits.llvm), bits.dtype).in_one_lane().view(x.dtype)


def repeat_while(condition: Callable[[Value], Value], step: Callable[[Value], Value], start: Value) -> Value:
    """Replace the value by its step for as long as the condition holds. Lanes that have finished wait for the rest."""
    current = Variable(start)
    with while_loop(start.trace, lambda: any_lane(condition(current.value))):
        value = current.value
        current.value = where(condition(value), step(value), value)
    return current.value


def raise_if(condition: Value, exception: type[Exception], message: str) -> None:
    """Make the operator raise if the condition holds for any element. The rest of the kernel still runs on it."""
    if condition.trace.failure is not None:
        raise TypeError("a kernel may call raise_if() only once")
    condition.trace.failure = Failure(condition, exception, message)
