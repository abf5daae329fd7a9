"""Conditions on a call's shapes and parameters, such as `x.shape[-1] % 8 == 0`, and sizes that meet them.

An assumption is written in Python's syntax. It is parsed, and never given to Python to run.
"""

import ast
import operator
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import combinations, islice, pairwise, product
from math import lcm, log, prod
from typing import Any

from spec_impl.errors import UsageError, unknown

Facts = Mapping[str, object]  # an `Array` for an operand, None for one that is left out, and otherwise a value
Sizes = Mapping[str, int]
_Value = Callable[[Facts], Any]

_LONGEST = 500  # characters
_MOST_BITS = 128  # in a power
_MOST_MIXTURES = 300
_EXAMPLE = "write a condition such as `x.ndim == 2 and x.shape[-1] % 8 == 0`"


@dataclass(frozen=True)
class Array:
    """What an assumption can see of an operand."""

    shape: tuple[int, ...]
    given_strides: tuple[int, ...] | None = None  # in elements, unless it is contiguous

    @property
    def strides(self) -> tuple[int, ...]:
        return self.given_strides or tuple(prod(self.shape[axis + 1 :]) for axis in range(len(self.shape)))

    def is_contiguous(self) -> bool:
        axes = zip(self.shape, self.strides, Array(self.shape).strides, strict=True)
        return all(stride == plain for size, stride, plain in axes if size > 1)

    def __len__(self) -> int:
        return self.shape[0]


@dataclass(frozen=True)
class Assumption:
    text: str
    names: frozenset[str]
    numbers: frozenset[int]  # its integer constants, with the value of one such as `2**16`
    _value: _Value = field(compare=False, repr=False)

    @staticmethod
    @lru_cache(maxsize=256)
    def parse(text: str) -> "Assumption":
        """Returns the assumption, whose `text` is then in a standard spelling."""
        if len(text) > _LONGEST:
            raise UsageError(f"an assumption may have {_LONGEST} characters, and this has {len(text)}", "split it")
        reader = _Reader()
        try:
            tree = ast.parse(text.strip(), mode="eval").body
            value = reader.read(tree)
            return Assumption(ast.unparse(tree), frozenset(reader.names), frozenset(reader.numbers), value)
        except (SyntaxError, ValueError, RecursionError) as error:
            cause = "it is nested too deeply" if isinstance(error, RecursionError) else error.args[0]
            raise UsageError(f"cannot read the assumption `{text}`: {cause}", _EXAMPLE) from None
        except UsageError as error:
            raise UsageError(f"cannot read the assumption `{text}`: {error}", error.help) from None

    def parts(self) -> list["Assumption"]:
        """The conditions that `and` joins."""
        tree = ast.parse(self.text, mode="eval").body
        if isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And):
            return [part for node in tree.values for part in Assumption.parse(ast.unparse(node)).parts()]
        return [self]

    def holds(self, facts: Facts) -> bool:
        """Whether it is true of the facts. It is not if it has no value, as `x.shape[1]` for an x of one axis."""
        try:
            return bool(self._value(facts))
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            return False

    def __reduce__(self) -> tuple[object, ...]:
        return Assumption.parse, (self.text,)


def _power(base: int, exponent: int) -> Any:
    if int(base).bit_length() * abs(exponent) > _MOST_BITS:
        raise OverflowError("the power is too large")
    return base**exponent


def _arithmetic(function: Callable[[Any, Any], Any], left: object, right: object) -> Any:
    """Python would also repeat a tuple or format a string, at any cost."""
    if function is not operator.add and not (isinstance(left, int | float) and isinstance(right, int | float)):
        raise TypeError("arithmetic needs numbers")
    return function(left, right)


def _chain(comparisons: list[Callable[[Any, Any], Any]], *values: object) -> bool:
    return all(compare(*pair) for compare, pair in zip(comparisons, pairwise(values), strict=True))


def _size(array: Array, axis: int | None = None) -> tuple[int, ...] | int:
    return array.shape if axis is None else array.shape[axis]


def _stride(array: Array, axis: int | None = None) -> tuple[int, ...] | int:
    return array.strides if axis is None else array.strides[axis]


_UNARY: dict[type, Callable[[Any], Any]] = {ast.Not: operator.not_, ast.USub: operator.neg, ast.UAdd: operator.pos}
_BINARY: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.Pow: _power,
    ast.LShift: lambda number, places: number * _power(2, places),
    ast.RShift: operator.rshift,
}
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda item, items: item in items,
    ast.NotIn: lambda item, items: item not in items,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {"len": len, "min": min, "max": max, "abs": abs}
_ATTRIBUTES: dict[str, Callable[[Array], Any]] = {
    "ndim": lambda array: len(array.shape),
    "shape": lambda array: array.shape,
    "size": lambda array: prod(array.shape),
}
_METHODS: dict[str, Callable[..., Any]] = {
    "dim": _ATTRIBUTES["ndim"],
    "numel": _ATTRIBUTES["size"],
    "size": _size,
    "stride": _stride,
    "is_contiguous": Array.is_contiguous,
}


class _Reader:
    """Turns a syntax tree into a function of the facts, and notes the names and numbers in it."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.numbers: set[int] = set()

    def read(self, node: ast.expr | None) -> _Value:
        names_before = len(self.names)
        value = self._read(node or ast.Constant(None))
        if node is None or len(self.names) > names_before:
            return value
        try:
            constant = value({})
        except (ArithmeticError, AttributeError, LookupError, TypeError) as error:
            raise UsageError(f"`{ast.unparse(node)}` has no value: {error}", _EXAMPLE) from None
        if type(constant) is int:
            self.numbers.add(abs(constant))
        return lambda _: constant

    def _read(self, node: ast.expr) -> _Value:
        match node:
            case ast.Constant(value=None | int() | float() | str() as constant):
                return lambda _: constant
            case ast.Name(id=name):
                self.names.append(name)
                return lambda facts: facts[name]
            case ast.Tuple(elts=items) | ast.List(elts=items) | ast.Set(elts=items):
                return self._applied(lambda *values: values, *items)
            case ast.BoolOp(op=word, values=items):
                combine, values = all if isinstance(word, ast.And) else any, list(map(self.read, items))
                return lambda facts: combine(value(facts) for value in values)
            case ast.UnaryOp(op=sign, operand=item) if type(sign) in _UNARY:
                return self._applied(_UNARY[type(sign)], item)
            case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _BINARY:
                return self._applied(partial(_arithmetic, _BINARY[type(sign)]), left, right)
            case ast.Compare(left=left, ops=signs, comparators=others):
                return self._applied(partial(_chain, [_COMPARISONS[type(sign)] for sign in signs]), left, *others)
            case ast.Subscript(value=items_of, slice=index):
                return self._applied(operator.getitem, items_of, index)
            case ast.Slice(lower=start, upper=stop, step=step):
                return self._applied(slice, start, stop, step)
            case ast.Attribute(value=array, attr=name):
                return self._applied(_known("attribute", name, _ATTRIBUTES), array)
            case ast.Call(func=ast.Attribute(value=array, attr=name), args=items, keywords=[]):
                return self._applied(_known("method", name, _METHODS), array, *items)
            case ast.Call(func=ast.Name(id=name), args=items, keywords=[]):
                return self._applied(_known("function", name, _FUNCTIONS), *items)
        raise UsageError(f"`{ast.unparse(node)}` is not allowed", _EXAMPLE)

    def _applied(self, function: Callable[..., Any], *nodes: ast.expr | None) -> _Value:
        values = list(map(self.read, nodes))
        return lambda facts: function(*[value(facts) for value in values])


def _known(kind: str, name: str, choices: Mapping[str, Callable[..., Any]]) -> Callable[..., Any]:
    if name not in choices:
        raise unknown(kind, name, choices)
    return choices[name]


def fitted(sizes: Sizes, holds: Callable[[Sizes], bool], numbers: Collection[int]) -> dict[str, int] | None:
    """The nearest sizes for which `holds` is true, or None if none are found. `numbers` are those that it mentions."""
    if holds(sizes):
        return dict(sizes)
    steps = sorted({number for number in numbers if number > 1})
    options = {name: _options(size, steps, sizes.values()) for name, size in sizes.items()}
    found = next((item for item in _changes(sizes, options, steps) if holds(item)), None)
    if found is None:
        return None
    # A change of several sizes may have moved some further than they need go.
    for name in sizes:
        found = next(item for size in [sizes[name], *options[name], found[name]] if holds(item := found | {name: size}))
    return found


def _distance(size: int, other: int) -> float:
    return abs(log((size + 1) / (other + 1)))


def _multiples(size: int, step: int) -> tuple[int, int]:
    """The nearest on either side. No size is rounded down to nothing."""
    return max(size // step, 1) * step, max(-(-size // step), 1) * step


def _options(size: int, steps: list[int], others: Collection[int]) -> list[int]:
    """What one size may become, from the nearest on."""
    found = {size - 1, size + 1, *(2**power for power in range(size.bit_length() + 1))}
    found.update(multiple for other in others if other for multiple in (other, *_multiples(size, other)))
    for step in steps:
        found.update((step - 1, step, step + 1, 2 ** step.bit_length()), _multiples(size, step))
        found.add(size // step * step + 1)
    for small, large in combinations(steps, 2):
        found.update(_multiples(large, small), _multiples(size, lcm(small, large)), [size // large * large + small])
    return sorted((item for item in found if item > 0 and item != size), key=lambda item: (_distance(size, item), item))


def _changes(sizes: Sizes, options: Mapping[str, list[int]], steps: list[int]) -> Iterator[dict[str, int]]:
    """Changes of one size, then of all in the same way, and then of several to the numbers themselves."""

    def distance(changed: Sizes) -> float:
        return sum(_distance(sizes[name], changed[name]) for name in sizes)

    yield from sorted(({**sizes, name: size} for name in sizes for size in options[name]), key=distance)
    if len(sizes) < 2:
        return
    alike = [{name: _multiples(size, step)[1] for name, size in sizes.items()} for step in steps]
    alike += [{name: 2 ** (size - 1).bit_length() for name, size in sizes.items()}]
    alike += [dict.fromkeys(sizes, size) for size in sorted({size for own in options.values() for size in own})]
    yield from sorted(alike, key=distance)
    mixtures = (
        {**sizes, **dict(zip(names, values, strict=True))}
        for count in range(2, len(sizes) + 1)
        for names in combinations(sizes, count)
        for values in product([1, *steps], repeat=count)
    )
    yield from islice(mixtures, _MOST_MIXTURES)
