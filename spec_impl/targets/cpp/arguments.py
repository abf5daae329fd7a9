"""What `--functor` says, and what to pass to each functor. Where that is in doubt, the user is asked."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from spec_impl.errors import UsageError, unknown
from spec_impl.spec.catalog import Catalog
from spec_impl.spec.model import BY_ELEMENT, RESULT, Operator
from spec_impl.targets.cpp.declarations import Declaration, Parameter

ALL_GRADIENTS = "*"  # in place of an output
FORMS = "write it as in copysign=CopySign, exp_grad='ExpGrad(dout, out)' or softplus='Softplus(beta=1)'"
_OPTION = re.compile(r"\s*([\w-]+?)([_.-]grad(?:[_-](\w+))?)?\s*=\s*((?:\w+::)*\w+)\s*(?:\((.*)\))?\s*", re.I)
_CONSTANT = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|true|false", re.I)

# The attributes with which Paddle's functors compute these operators. The numbers are the defaults of its Python API.
_ATTRIBUTES = {"softplus": {"beta": "1", "threshold": "20"}, "silu": {"beta": "1"}, "pow": {"factor": "y"}}
# What Paddle's kernels pass to a gradient's functor, for each value of its `FwdDeps`.
_DEPENDENCIES = {"kNoDeps": ("dout",), "kDepX": ("dout", "x"), "kDepOut": ("dout", "out")}
_USUAL_NAMES = {
    **dict.fromkeys(["dout", "d_out", "g", "grad", "grad_out", "grad_output", "out_grad", "upstream"], "dout"),
    **dict.fromkeys(["out", "output", "result"], "out"),
}


@dataclass(frozen=True)
class Use:
    """A functor as one output of an operator.

    Each value is a constant, an operand, a parameter of the operator, `out` or `dout`.
    """

    operator: Operator
    output: str
    name: str
    arguments: tuple[str, ...] = ()
    attributes: Mapping[str, str] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return self.operator.name + {RESULT: "", ALL_GRADIENTS: "_grad"}.get(self.output, f"_grad_{self.output}")

    @property
    def values(self) -> set[str]:
        return {*self.arguments, *self.attributes.values()}

    def __str__(self) -> str:
        items = [*self.arguments, *(f"{key}={value}" for key, value in self.attributes.items())]
        return f"{self.name}({', '.join(items)})" if items else self.name

    def option(self) -> str:
        return f"--functor {shlex.quote(f'{self.title}={self}')}"


def parsed(options: Sequence[str], catalog: Catalog) -> list[Use]:
    uses: dict[str, Use] = {}
    for text in options:
        use = _parsed(text, catalog)
        if (other := uses.setdefault(use.title, use)) != use:
            raise UsageError(f"{other} and {use} both implement {use.title}", "check one at a time")
    return list(uses.values())


def _parsed(text: str, catalog: Catalog) -> Use:
    if not (match := _OPTION.fullmatch(text)):
        raise UsageError(f"`{text}` does not give an operator and a functor", FORMS)
    operator = catalog.operator(match[1])
    if operator.kind not in BY_ELEMENT or not operator.operands:
        raise UsageError(f"a functor sees one element, and {operator.name} is not elementwise", "use --impl")
    output = (match[3] or ALL_GRADIENTS).lower() if match[2] else RESULT
    if match[3] and output not in operator.operands:
        raise unknown("operand", output, operator.operands)

    names = [*operator.operands, *_numeric_parameters(operator), *(["out", "dout"] if match[2] else [])]
    arguments, attributes = [], {}
    listed = match[5].split(",") if match[5] and match[5].strip() else []
    for item in listed:
        key, has_key, value = (part.strip() for part in item.rpartition("="))
        if _CONSTANT.fullmatch(value):
            value = re.sub(r"^([-+]?)0+(?=\d)", r"\1", value.lower())  # C++ would read 010 as octal
        elif value not in names:
            raise UsageError(
                f"cannot pass `{value}` in `{text}`", f"give a number, true, false or one of {', '.join(names)}"
            )
        if not has_key:
            arguments.append(value)
        elif key in attributes:
            raise UsageError(f"`{text}` gives `{key}` twice", "give it once")
        else:
            attributes[key] = value
    return Use(operator, output, match[4], tuple(arguments), attributes)


def completed(use: Use, declared: Declaration) -> Use:
    """Adds the attributes and arguments that the user left out, or asks for them."""
    if any([item.name for item in each[:3]] == ["d", "x", "out"] for each in declared.overloads) and not use.arguments:
        raise UsageError(
            f"{use.name} takes Eigen's device and whole tensors, and opspec can pass only elements",
            f"check its twin, Cuda{use.name}, or a build with --target paddle",
        )
    names = [*declared.constructor, *(item.name for item in declared.members.values())]
    for key in use.attributes:
        if key not in names:
            hint = unknown("attribute", key, dict.fromkeys(names)).help if names else "give arguments without names"
            raise UsageError(f"{use.name} has no attribute `{key}`", hint)

    needed = [*declared.constructor, *(item.name for item in declared.members.values() if item.is_needed)]
    known = _known_values(use.operator)
    use = replace(use, attributes={key: known.get(key, "?") for key in needed} | dict(use.attributes))
    use = replace(use, arguments=use.arguments or _arguments(use, declared))
    if "?" in use.values:
        raise _question(use, declared)
    return use


def _numeric_parameters(operator: Operator) -> list[str]:
    return [name for name, item in operator.parameters.items() if isinstance(item.values[0], int | float)]


def _known_values(operator: Operator) -> dict[str, str]:
    return _ATTRIBUTES.get(operator.name, {}) | {name: name for name in _numeric_parameters(operator)}


def _arguments(use: Use, declared: Declaration) -> tuple[str, ...]:
    """Returns what to pass, with `?` for each that is in doubt."""
    operands = tuple(name for name in use.operator.operands if name not in use.attributes.values())
    if use.output == RESULT:
        known = _known_values(use.operator)
        choices = [
            (*operands, *(known.get(item.name, "?") for item in each[len(operands) :] if not item.has_default))
            for each in declared.overloads
        ]
        return min(choices, key=len, default=operands)

    passed = _DEPENDENCIES.get(" ".join(declared.dependencies))  # nothing, if specialisations disagree
    if passed and any(len(each) == len(passed) for each in declared.overloads):
        return tuple(use.operator.operands[0] if name == "x" else name for name in passed)
    orders = [_by_names(use.operator, operands, each) for each in declared.overloads]
    # Overloads for some dtypes may have other names, but they must not say otherwise.
    best = min(orders, key=lambda order: order.count("?"), default=("?",) * (len(operands) + 1))
    agree = all(
        len(order) == len(best) and all(a in ("?", b) for a, b in zip(order, best, strict=True)) for order in orders
    )
    return best if agree else ("?",) * len(best)


def _by_names(operator: Operator, operands: tuple[str, ...], parameters: Sequence[Parameter]) -> tuple[str, ...]:
    """Returns what a gradient's parameters are, as far as their names tell."""
    meanings = _USUAL_NAMES | {"self": operands[0], "input": operands[0]} if operands else dict(_USUAL_NAMES)
    if len(operator.operands) == 1:
        meanings |= {"y": "out", "dy": "dout"}
    meanings |= _known_values(operator) | {name: name for name in operands}
    names = [re.sub(r"^(arg)?_|_(val)?$", "", item.name.lower()) for item in parameters if not item.has_default]
    order = [meanings.get(name, "?") for name in names]
    if "dout" not in order and order.count("?") == 1:
        order[order.index("?")] = "dout"

    # With dout last, the operands come first and the result after them, unless a name says otherwise.
    for usual in ((*operands, "dout"), (*operands, "out", "dout")):
        fits = len(usual) == len(order) and all(a in ("?", b) for a, b in zip(order, usual, strict=True))
        if fits and order[-1] == "dout":
            return usual
    # atan2's operands are often named (y, x), so names that are out of order prove nothing.
    named = [name for name in order if name in operands]
    is_in_order = named == [name for name in operands if name in named]
    if not is_in_order or order.count("dout") != 1 or order.count("out") > 1:
        return ("?",) * len(order)
    return tuple(order)


def _question(use: Use, declared: Declaration) -> UsageError:
    doubts, choices = [], "a number"
    if "?" in use.arguments:
        names = next((each for each in declared.overloads if len(each) >= len(use.arguments)), [])
        shown = f" as ({', '.join(item.name or '_' for item in names)})" if names else ""
        doubts.append(f"what {use.name} takes{shown}")
        values = [*use.operator.operands, *([] if use.output == RESULT else ["out (the result)", "dout"])]
        choices = f"{', '.join(values)} or a number"
    if unset := [key for key, value in use.attributes.items() if value == "?"]:
        doubts.append(f"what {' and '.join(f'`{key}`' for key in unset)} should be in {use.name}")
    return UsageError(f"opspec cannot tell {', or '.join(doubts)}", f"write {use.option()}, with {choices} for each ?")
