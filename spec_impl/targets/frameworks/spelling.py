"""What the frameworks' spellings share, for operators whose spelling depends on the shapes or the options."""

from collections.abc import Callable, Mapping
from typing import Any

from spec_impl.calls import Call
from spec_impl.targets.adapter import is_refusal, refusal

Spellers = Mapping[str, Callable[[Call], str]]  # for each operator, a function from a call to its expression

# The operators of neural networks, which a library of plain arrays does not have.
LAYERS = (
    "attention",
    "rope",
    "swiglu",
    "geglu",
    "cross_entropy",
    "group_norm",
    "batch_norm",
    "linear",
    "conv",
    "max_pool",
    "avg_pool",
)


QUANTISERS = ("quantize", "quantize_blocks", "dequantize_blocks", "scaled_matmul")


def lacking(*operators: str) -> dict[str, str]:
    """Entries of `spellings` for operators that a framework does not have."""
    return {operator: refusal(f"it has no function for {operator}") for operator in operators}


def with_names(call: Call, expression: str) -> str:
    """Gives its own name to an operand that is the first one again, since that has no variable."""
    again = [name for name, item in call.operands.items() if item.passed == "again"]
    if not again or is_refusal(expression):
        return expression
    first = next(iter(call.operands))
    return f"(lambda {', '.join(again)}: {expression})({', '.join([first] * len(again))})"


def option(call: Call, name: str) -> Any:
    """The value of a parameter, whether the call passes it or leaves it out."""
    return call.settings[name]


def passed_on(call: Call, *names: str, **renamed: str) -> str:
    """Spells the named keywords that the call passes, each after a comma. `renamed` gives a framework's own names."""
    spelled = {name: name for name in names} | renamed
    return "".join(f", {spelled[name]}={value!r}" for name, value in call.keywords.items() if name in spelled)


def has(call: Call, operand: str) -> bool:
    return operand in call.operands and call.operands[operand].passed != "absent"


def or_none(call: Call, operand: str) -> str:
    return operand if has(call, operand) else "None"


def rank(call: Call, operand: str = "x") -> int:
    return len(call.operands[operand].shape)


def axis_of(call: Call) -> int:
    """The axis of `x`, counted from the front. `take` names none if `x` has only one."""
    return int(option(call, "axis") or 0) % max(rank(call), 1)


def along_axis(call: Call) -> str:
    """The subscript that applies `indices` to the call's axis, such as `:, indices`."""
    return ":, " * axis_of(call) + "indices"


def spatial_axes(call: Call) -> int:
    """How many axes a convolution or a pool slides along."""
    return rank(call, "weight") - 2 if call.operator == "conv" else len(option(call, "window"))


def per_axis(call: Call, name: str) -> tuple[int, ...]:
    """An option of a convolution or a pool, with an entry for each spatial axis."""
    value = option(call, name)
    if value is None:  # a pool's stride
        value = option(call, "window")
    return (value,) * spatial_axes(call) if isinstance(value, int) else tuple(value)


def per_channel(call: Call, operand: str) -> str:
    """An operand with one axis, shaped to broadcast along axis 1 of `x`."""
    if not has(call, operand) or rank(call) <= 2:
        return or_none(call, operand)
    return f"{operand}[:{', None' * (rank(call) - 2)}]"


def mask_keyword(call: Call) -> str:
    """Spells the mask for JAX and Keras, which call a mask of floats a bias."""
    if not has(call, "mask"):
        return ""
    return ", mask=mask" if call.operands["mask"].fmt.name == "bool" else ", bias=mask"


def followed_by(call: Call, expression: str, step: str) -> str:
    """Adds a last step that a framework leaves to its users, such as `+ bias`.

    In 16 bits that would round twice, and the framework would be blamed for it, so the call is refused.
    """
    if call.result.part.bits < 32:
        return refusal(f"it leaves `{step}` to a second operator, which would round again")
    return f"({expression} {step})"


def with_bias(call: Call, expression: str) -> str:
    return followed_by(call, expression, f"+ {per_channel(call, 'bias')}") if has(call, "bias") else expression
