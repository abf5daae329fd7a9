"""An operator with every choice made but the operands' values and shapes. A check has one task for each."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

from spec_impl.budget import Budget
from spec_impl.formats import DTYPES, FloatFormat, Format
from spec_impl.spec.cells import Argument
from spec_impl.spec.model import RESULT, ClauseRow, Kind, Operator
from spec_impl.terms import DEFAULT_TERMS, Terms


@dataclass(frozen=True, eq=False)
class Signature:
    operator: Operator
    fmt: Format  # of the operands that have no dtypes of their own. A report lists the results under it.
    result: Format
    own_formats: Mapping[str, Format] = field(default_factory=dict)
    arguments: Mapping[str, Argument] = field(default_factory=dict)  # a value for each parameter
    budget: Budget = field(default_factory=Budget)
    terms: Terms = DEFAULT_TERMS

    @staticmethod
    def all_of(operator: Operator, fmt: Format) -> Iterator["Signature"]:
        """Every combination of the other dtypes and the parameters' values. The first has each parameter's first.

        An array operator's parameters are no part of it, since they are drawn for each call.
        """
        parameters = {} if operator.kind is Kind.ARRAY else operator.parameters
        choices = [parameter.values for parameter in parameters.values()]
        dtypes = [
            dict.fromkeys([*own, fmt] if name in operator.may_share_dtype else own)
            for name, own in operator.own_dtypes.items()
        ]
        for result, formats, values in product(operator.result_formats(fmt), product(*dtypes), product(*choices)):
            own_formats = dict(zip(operator.own_dtypes, formats, strict=True))
            signature = Signature(operator, fmt, result, own_formats, dict(zip(parameters, values, strict=True)))
            if operator.kind is not Kind.ARRAY or signature.forms:
                yield signature

    @property
    def forms(self) -> list[int]:
        """The numbers of an array operator's forms that are for these dtypes."""
        forms = enumerate(self.operator.forms)
        return [number for number, form in forms if all(self.format_of(name) in own for name, own in form.when.items())]

    @property
    def result_dtypes(self) -> list[Format]:
        """The dtypes that its calls can give. An array operator may be told the dtype."""
        if "dtype" not in self.operator.parameters:
            return [self.result]
        return [DTYPES[str(name)] for number in self.forms for name in self.operator.forms[number].values["dtype"]]

    def __str__(self) -> str:
        return f"{self.operator.name} {self.name}"

    @cached_property
    def name(self) -> str:
        """What tells it from the operator's other signatures, as in `float32 to int8` or `float32, n in int32`."""
        return f"{self.fmt.name}{' ' if self.to else ', '}{self.variation}" if self.variation else self.fmt.name

    @property
    def variation(self) -> str:
        """The same, without the dtype that a report lists it under."""
        words = [f"to {self.to.name}"] if self.to else []
        words += [f"{operand} in {fmt.name}" for operand, fmt in self.own_formats.items()]
        return ", ".join([*words, *(f"{name}={value!r}" for name, value in self.keywords.items())])

    @property
    def to(self) -> Format | None:
        """A cast's destination."""
        return self.result if self.operator.kind is Kind.CAST else None

    @property
    def keywords(self) -> dict[str, Argument]:
        """The arguments that a call passes, which leaves out defaults."""
        parameters = self.operator.parameters
        return {
            name: value
            for name, value in self.arguments.items()
            if not (parameters[name].is_optional and value == parameters[name].values[0])
        }

    @property
    def has_first_arguments(self) -> bool:
        return all(value == self.operator.parameters[name].values[0] for name, value in self.arguments.items())

    @property
    def float_operands(self) -> list[str]:
        """The operands that can have a gradient."""
        if self.operator.example:
            return list(self.operator.example.tracked)
        names = self.operator.operands if self.operator.has_gradients else ()
        return [name for name in names if isinstance(self.format_of(name).part, FloatFormat)]

    def has(self, row: ClauseRow) -> bool:
        return self.name in row.signatures

    def format_of(self, name: str) -> Format:
        """The dtype of an operand, of `dout` or of an output."""
        return self.result if name in ("dout", RESULT) else self.own_formats.get(name, self.fmt)

    def judged_format_of(self, name: str) -> Format:
        """The same, or that of its parts where they are judged apart."""
        fmt = self.format_of(name)
        return fmt.part if self.operator.judges_parts_apart else fmt
