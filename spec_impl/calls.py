"""A call of an operator, as data: what is generated, sent to a target, and judged."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import Any, Literal

import numpy as np

from spec_impl.assumptions import Array
from spec_impl.formats import DTYPES, Format, Index, Ranks, Real
from spec_impl.spec.model import BY_ELEMENT, NAMED_RESULT, RESULT
from spec_impl.spec.shapes import size_of
from spec_impl.spec.signature import Signature
from spec_impl.views import CONTIGUOUS, Trait, View

Shape = tuple[int, ...]
# How an operand is given: as an array, as a Python number, not at all, as the first operand's array once more, or as
# another view of that array's memory.
Passed = Literal["array", "scalar", "absent", "again", "shared"]

DESTINATION = "destination"  # the name of the array that is given as `out=`
UNUSED = 77  # what memory holds where it has no element. It is no zero divisor, and no likely result.


@dataclass(frozen=True, eq=False)
class Operand:
    fmt: Format
    ranks: Ranks  # (calls, *shape, parts). An absent operand has the value that stands for it.
    view: View = CONTIGUOUS
    passed: Passed = "array"

    @property
    def shape(self) -> Shape:
        return self.ranks.shape[1:-1]

    @property
    def is_scalar(self) -> bool:
        return self.passed == "scalar"

    @property
    def layout(self) -> str:
        """How the operand is given, in a word or a few for a report."""
        return self.passed if self.passed != "array" else ", ".join(self.view.traits) or "contiguous"

    def memory(self) -> "Operand":
        """The contiguous array of which this one is a view."""
        if self.view == CONTIGUOUS:
            return self
        placement = self.view.place(self.shape)
        ranks = unused(self.fmt, (len(self.ranks), placement.length))
        ranks[:, placement.places()] = self.ranks
        if self.view.is_conjugated:
            ranks[..., 1] = self.fmt.part.negate(ranks[..., 1])
        return Operand(self.fmt, ranks)


def unused(fmt: Format, shape: Shape) -> Ranks:
    return np.full((*shape, fmt.parts), fmt.part.round(Real(UNUSED)), np.int64)


@dataclass(frozen=True)
class Destination:
    """Where a call is told to put its result."""

    operand: str = ""  # the one whose memory it is in, if it has none of its own
    view: View | None = None  # of that memory. None stands for the operand itself.
    is_in_place: bool = False  # by a method such as `x.add_(y)`, and not by `out=`

    @property
    def memory(self) -> str:
        return self.operand or DESTINATION

    @property
    def overlaps(self) -> bool:
        """Whether `out=` is in an operand's memory, for which a call may raise."""
        return bool(self.operand) and not self.is_in_place


@dataclass(frozen=True)
class Frame:
    """How the operands of an array call fit together: a name for each axis, and a size for each name."""

    axes: Mapping[str, tuple[str, ...]]  # for each operand. An axis may also be a number, or a formula such as `2*D`.
    sizes: Mapping[str, int]
    form: int = 0  # which of an array operator's forms it has

    def shape_of(self, operand: str) -> Shape:
        return tuple(size_of(axis, self.sizes) for axis in self.axes[operand])

    def resized(self, sizes: Mapping[str, int]) -> "Frame":
        return Frame(self.axes, {**self.sizes, **sizes}, self.form)

    def without(self, name: str) -> "Frame":
        axes = {operand: tuple(axis for axis in own if axis != name) for operand, own in self.axes.items()}
        return Frame(axes, {other: size for other, size in self.sizes.items() if other != name}, self.form)


@dataclass(frozen=True, eq=False)
class Call:
    """One or more calls of an operator that differ only in their values."""

    operator: str
    operands: Mapping[str, Operand]  # `dout` comes last, if a gradient is asked for
    result: Format
    shape: Shape  # of the result
    keywords: Mapping[str, object] = field(default_factory=dict)
    gradients: tuple[str, ...] = ()
    dirty_heap: bool = False
    to: Format | None = None  # a cast's destination, which is an argument after the operands
    own_dtypes: tuple[str, ...] = ()  # the operands whose dtype is not the one that a report lists the call under
    functions: Mapping[str, str] = field(default_factory=dict)  # what the RFC says each target calls the operator
    tracked: tuple[str, ...] = ()  # operands that require a gradient, in a call that is made for its result
    is_repeated: bool = False  # whether calls on the same arrays come before it, to show what the target keeps
    destination: Destination | None = None
    symbol: str = ""  # the Python operator with which it is written, in place of a function
    is_elementwise: bool = True
    parameters: Mapping[str, object] = field(default_factory=dict)  # their values, with the defaults that it leaves out
    frame: Frame | None = None  # unless it is elementwise
    # If the operator returns a tuple: each output, and the number of the one that `result`, `shape` and `dout` are for.
    results: Mapping[str, tuple[Format, Shape]] = field(default_factory=dict)
    through: int = 0
    by_name: tuple[str, ...] = ()  # operands that are passed as keywords
    is_drawn: bool = False  # whether its sizes come from the seed, so that another run may make no call like it

    @staticmethod
    def of(
        signature: Signature,
        operands: Mapping[str, Operand],
        shape: Shape,
        keywords: Mapping[str, object] | None = None,
        gradients: tuple[str, ...] = (),
    ) -> "Call":
        """`keywords` are those that the kind's driver chooses, such as `axis`. A `dtype` among them is the result's."""
        operator, keywords = signature.operator, {**(keywords or {}), **signature.keywords}
        result = DTYPES[str(keywords["dtype"])] if "dtype" in keywords else signature.result
        return Call(
            operator.name,
            operands,
            result,
            shape,
            keywords,
            gradients,
            to=signature.to,
            own_dtypes=tuple(signature.own_formats),
            functions=operator.calls,
            is_elementwise=operator.kind in BY_ELEMENT,
            parameters={**operator.driven_defaults, **signature.arguments},
            by_name=operator.passed_by_name,
        )

    def __len__(self) -> int:
        return len(self.first.ranks)

    @property
    def fmt(self) -> Format:
        """The dtype under which a report lists the call."""
        return next(item.fmt for name, item in self.operands.items() if name not in self.own_dtypes)

    @property
    def first(self) -> Operand:
        return next(iter(self.operands.values()))

    @property
    def absent(self) -> tuple[str, ...]:
        """The names of the operands that are left out."""
        return tuple(name for name, item in self.operands.items() if item.passed == "absent")

    @property
    def traits(self) -> list[Trait]:
        """The traits of all the operands' views, each once."""
        return list(dict.fromkeys(trait for item in self.operands.values() for trait in item.view.traits))

    def pick(self, number: int) -> "Call":
        return self.take(slice(number, number + 1))

    def take(self, chosen: Index | slice) -> "Call":
        return replace(
            self, operands={name: replace(item, ranks=item.ranks[chosen]) for name, item in self.operands.items()}
        )

    def with_gradients(self, dout: Operand, gradients: Iterable[str]) -> "Call":
        return replace(self, operands={**self.operands, "dout": dout}, gradients=tuple(gradients))

    def with_views(self, views: Mapping[str, View]) -> "Call":
        changed = {name: replace(self.operands[name], view=view) for name, view in views.items()}
        return replace(self, operands={**self.operands, **changed})

    def with_shared(self, name: str, shape: Shape, view: View) -> "Call":
        """That operand becomes a view of the first one's memory, and has the values that it finds there."""
        shared = Operand(self.first.fmt, self.first.memory().ranks[:, view.place(shape).places()], view, "shared")
        return replace(self, operands={**self.operands, name: shared})

    @property
    def shares_memory(self) -> bool:
        return any(item.passed == "shared" for item in self.operands.values())

    @property
    def overlaps_in_part(self) -> bool:
        """Whether the destination has some of an operand's memory, and is not just that operand."""
        destination = self.destination
        return bool(destination and destination.operand and (destination.view or self.shares_memory))

    @property
    def fits_its_destination(self) -> bool:
        """Whether an operand that the result is written into has its dtype, and room for it."""
        if not (self.destination and self.destination.operand):
            return True
        operand = self.operands[self.destination.operand]
        has_room = prod(self.shape) <= prod(operand.shape) if self.destination.view else self.shape == operand.shape
        return has_room and operand.fmt == self.result

    def limited_to(self, traits: Collection[Trait]) -> "Call":
        """The same values, in the views that a framework can make."""
        views = {name: item.view.limited_to(traits) for name, item in self.operands.items() if item.view != CONTIGUOUS}
        return self.with_views(views) if views else self

    @property
    def arrays(self) -> dict[str, Operand]:
        """What is made for the call: scalars, arrays, and a destination that has its own memory."""
        arrays = {name: item for name, item in self.operands.items() if item.passed in ("array", "scalar")}
        if self.destination and not self.destination.operand:
            ranks = unused(self.result, (len(self), *self.shape))
            arrays[DESTINATION] = Operand(self.result, ranks, self.destination.view or CONTIGUOUS)
        return arrays

    @property
    def extras(self) -> list[str]:
        """The things in this call that a target may refuse, even in a dtype that it has."""
        words = {"scalar": "a Python scalar as {}", "absent": "{} left out"}
        names = {way: [name for name, item in self.operands.items() if item.passed == way] for way in words}
        extras = [words[way].format(" and ".join(names[way])) for way in words if names[way]]
        if self.tracked:
            extras.append("an operand that requires a gradient")
        if self.destination:
            extras.append("the in-place form" if self.destination.is_in_place else "out=")
        if self.symbol:
            extras.append(self.in_symbols())
        return extras

    @property
    def features(self) -> list[str]:
        """Those of `terms.FEATURES` that the call has."""
        arrays = (item for name, item in self.operands.items() if name != "dout")
        shapes = {item.shape for item in arrays if item.passed in ("array", "shared")}
        destination = self.destination
        views = [item.view for item in self.operands.values()] + [(destination and destination.view) or CONTIGUOUS]
        has = {
            "strides": any(view != CONTIGUOUS for view in views),
            "broadcast": self.is_elementwise and len(shapes) > 1,
            "scalars": any(item.is_scalar for item in self.operands.values()),
            "0-d": () in shapes,
            "empty": any(0 in shape for shape in shapes),
            "gradients": self.gradients or self.tracked,
            "in-place": destination and destination.is_in_place,
            "out": destination and not destination.is_in_place,
        }
        return [name for name in has if has[name]]

    @property
    def facts(self) -> dict[str, object]:
        """What an assumption can see of it."""
        arrays = {
            name: None
            if item.passed == "absent"
            else Array(item.shape, item.view.place(item.shape).strides if item.view.traits else None)
            for name, item in self.operands.items()
        }
        return {**arrays, **self.settings}

    @property
    def settings(self) -> dict[str, Any]:
        """The value of each parameter."""
        return {**self.parameters, **self.keywords}

    def in_symbols(self) -> str:
        """Returns the call as Python writes it, such as `x // y`, `x //= y` or `abs(x)`."""
        first, *others = self.arguments()
        if others:
            return f"{first} {self.symbol}{'=' if self.destination else ''} {others[0]}"
        return f"{self.symbol}({first})" if self.symbol.isalpha() else self.symbol + first

    def arguments(self, operands: Mapping[str, str] | None = None) -> list[str]:
        """The operands as they are passed, given the text of each or else by name."""
        names = [name for name in self.operands if name != "dout"]
        texts = {name: operands[name] if operands else name for name in names}
        arguments = [
            {"absent": "None", "again": texts[names[0]]}.get(self.operands[name].passed, texts[name]) for name in names
        ]
        if self.by_name:
            pairs = (pair for pair in zip(names, arguments, strict=True) if pair[1] != "None")
            return [f"{name}={text}" if name in self.by_name else text for name, text in pairs]
        while arguments[-1] == "None":
            arguments.pop()
        return arguments

    def spelled(self, operands: Mapping[str, str]) -> str:
        """The call in one line, given the text of each operand. It is in no framework's terms."""
        arguments = self.arguments(operands)
        arguments += [self.to.name] if self.to else []
        arguments += [f"{keyword}={value}" for keyword, value in self.keywords.items()]
        return f"{self.operator}({', '.join(arguments)})"

    def spelled_for(self, output: str, operands: Mapping[str, str]) -> str:
        spelled = self.spelled(operands)
        if self.results:
            about = list(self.results)[self.through] if output in self.gradients else output
            spelled = f"{about.removeprefix(NAMED_RESULT)} of {spelled}"
        if output not in self.gradients or "dout" not in operands:
            return spelled
        return f"gradient for {output} of {spelled}, with dout = {operands['dout']}"

    @property
    def size(self) -> int:
        """The elements in one call's largest array."""
        return max(map(prod, [self.shape, *(item.shape for item in self.operands.values())]))

    @cached_property
    def outputs(self) -> dict[str, tuple[Format, Shape]]:
        """The format and shape that each output should have."""
        gradients = {name: (self.operands[name].fmt, self.operands[name].shape) for name in self.gradients}
        return gradients or dict(self.results) or {RESULT: (self.result, self.shape)}
