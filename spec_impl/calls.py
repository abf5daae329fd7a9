"""A call of an operator, as data: what is generated, sent to a target, and judged."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import Literal

from spec_impl.formats import DTYPES, Format, Index, Ranks
from spec_impl.spec.model import RESULT
from spec_impl.spec.signature import Signature

Shape = tuple[int, ...]
Layout = Literal["contiguous", "strided", "offset", "transposed", "scalar"]


@dataclass(frozen=True, eq=False)
class Operand:
    fmt: Format
    ranks: Ranks  # (calls, *shape, parts)
    layout: Layout = "contiguous"

    @property
    def shape(self) -> Shape:
        return self.ranks.shape[1:-1]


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
        )

    def __len__(self) -> int:
        return len(next(iter(self.operands.values())).ranks)

    def pick(self, number: int) -> "Call":
        return self.take(slice(number, number + 1))

    def take(self, chosen: Index | slice) -> "Call":
        return replace(
            self, operands={name: replace(item, ranks=item.ranks[chosen]) for name, item in self.operands.items()}
        )

    def with_gradients(self, dout: Operand, gradients: Iterable[str]) -> "Call":
        return replace(self, operands={**self.operands, "dout": dout}, gradients=tuple(gradients))

    def spelled(self, operands: Mapping[str, str]) -> str:
        """The call in one line, given the text of each operand. It is in no framework's terms."""
        arguments = [text for name, text in operands.items() if name != "dout"]
        arguments += [self.to.name] if self.to else []
        arguments += [f"{keyword}={value}" for keyword, value in self.keywords.items()]
        return f"{self.operator}({', '.join(arguments)})"

    def spelled_for(self, output: str, operands: Mapping[str, str]) -> str:
        if output == RESULT or "dout" not in operands:
            return self.spelled(operands)
        return f"gradient for {output} of {self.spelled(operands)}, with dout = {operands['dout']}"

    @property
    def size(self) -> int:
        """The elements in one call's largest array."""
        return max(map(prod, [self.shape, *(item.shape for item in self.operands.values())]))

    @cached_property
    def outputs(self) -> dict[str, tuple[Format, Shape]]:
        """The format and shape that each output should have."""
        gradients = {name: (self.operands[name].fmt, self.operands[name].shape) for name in self.gradients}
        return gradients or {RESULT: (self.result, self.shape)}
