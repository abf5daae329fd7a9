"""What an RFC declares: operators, and clauses made of rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Any, Literal

from spec_impl.allowances import APPROXIMATE_DIVISION
from spec_impl.assumptions import Assumption
from spec_impl.formats import DTYPES, GROUPS, Format, IntFormat, Ranks, are_partners
from spec_impl.spec.cells import (
    Argument,
    Cell,
    Computed,
    Condition,
    Pair,
    Raises,
    Relation,
    RowClass,
    Sample,
    Satisfies,
    Term,
)
from spec_impl.spec.classes import ANY, Class
from spec_impl.spec.markdown import Page, Place

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the RFCs inside the package. A checkout has them beside it.
SPECS = _PACKAGE / "specs" if (_PACKAGE / "specs").is_dir() else _PACKAGE.parent / "specs"

Level = Literal["MUST", "SHOULD", "variant", "open"]

SHARED = "conventions"  # in place of an operator's name, in a clause that holds for them all
FLUSH = "flush-subnormals"
RESULT = "out"  # the output that is not a gradient; a gradient is named after its operand
NAMED_RESULT = f"{RESULT}."  # how each output of a tuple is named, before the name that its RFC gives it


class Kind(Enum):
    """How an operator's results depend on its operands. The kind decides how it is called and judged."""

    ELEMENTWISE = "elementwise"
    CAST = "cast"  # elementwise, and the caller chooses the result's dtype
    ROW = "row"
    CONTRACTION = "contraction"
    ARRAY = "array"  # any function of whole arrays, whose axes have names
    TOPIC = "topic"  # no function at all: a name for rules that span operators, such as promotion


BY_ELEMENT = frozenset({Kind.ELEMENTWISE, Kind.CAST})
BY_ARRAY = frozenset({Kind.ROW, Kind.CONTRACTION, Kind.ARRAY})
WITH_TABLES = BY_ELEMENT | {Kind.ROW}


@dataclass(frozen=True)
class Parameter:
    """An argument that is not an array, and the values of it that are checked."""

    values: tuple[Argument, ...]
    is_optional: bool = False  # if so the first value is its default, which the calls leave out


@dataclass(frozen=True)
class Form:
    """One way to call an array operator: its operands' axes, and the parameters' values that go with those."""

    shapes: Mapping[str, tuple[str, ...]]
    values: Mapping[str, tuple[Argument, ...]]
    when: Mapping[str, tuple[Format, ...]] = field(default_factory=dict)  # the dtypes that some operands must have


@dataclass(frozen=True, eq=False)
class ReferenceName:
    """Where an RFC's functions are: in a file, in a module or, for one that names neither, among opspec's own."""

    place: Place
    source: Path | str | None
    is_for_rows: bool = False  # whether an RFC that borrows has a row operator

    @property
    def is_borrowed(self) -> bool:
        """A borrowed function serves the rows that ask for it. It is not the operator's definition."""
        return self.source is None


@dataclass(frozen=True)
class IndexValues:
    """What an index operand may hold, below its limit."""

    least: int = 0
    marks: tuple[int, ...] = ()  # values with a meaning of their own, such as a target that is ignored
    is_sorted: bool = False


@dataclass(frozen=True, eq=False)
class Example:
    """What `compare` has learnt from a reference and one call of it, beyond what an RFC can declare."""

    formula: Callable[..., Any]  # of the operands, in their order
    sizes: Mapping[str, int]
    values: Mapping[str, Ranks]  # of each operand, flattened. A huge one has only a sample.
    orders: Mapping[str, tuple[int, ...]]  # of each operand's axes in memory, from the outermost
    is_huge: bool  # whether it is too large to be sent as other calls are
    can_be_small: bool  # whether any call is small enough for that
    tracked: tuple[str, ...]  # the operands whose gradient is checked
    state: tuple[str, ...]  # those that a module holds, which are never views
    parameters: tuple[str, ...]  # those of them that it learns
    kept: tuple[str, ...]  # those that keep their values
    indices: Mapping[str, IndexValues]
    constants: tuple[float, ...]  # that the reference compares with, or is given


@dataclass(frozen=True, eq=False)
class Operator:
    name: str
    place: Place
    kind: Kind
    operands: tuple[str, ...]
    dtypes: tuple[Format, ...]
    own_dtypes: Mapping[str, tuple[Format, ...]] = field(default_factory=dict)  # of operands that do not share those
    may_share_dtype: tuple[str, ...] = ()  # those of them that are checked in the operator's dtype too
    result: str = "same"
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    # The parameters that the kind's driver fills in, such as `axis`, and the form that each takes.
    driven: Mapping[str, str] = field(default_factory=dict)
    gives: str = "value"  # for each row: a value, a row or an index
    per_column: tuple[str, ...] = ()  # operands that are one row, which serves all the rows of the others
    judges_parts_apart: bool = False  # whether a complex row is two real ones
    shapes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # the sizes of an array operator's axes
    when: Mapping[str, tuple[Format, ...]] = field(default_factory=dict)  # as in the first form
    other_forms: tuple[Form, ...] = ()
    has_gradients: bool = True
    indices: Mapping[str, str] = field(default_factory=dict)  # for each index operand, the size that it stays below
    relations: tuple[Assumption, ...] = ()  # between those sizes
    outputs: tuple[str, ...] = ()  # their names, if it returns a tuple
    # For each operand that a call may leave out, what it then stands for: a number, `least` or `greatest`.
    optional: Mapping[str, int | float | str] = field(default_factory=dict)
    may_return_view: bool = False  # whether the result may share an operand's memory
    may_widen_scalars: bool = True  # whether `conventions.half-scalars` applies
    symbol: str = ""  # the Python operator that stands for it, such as `//`
    aliases: tuple[str, ...] = ()
    calls: Mapping[str, str] = field(default_factory=dict)  # the dotted name of a target's own function
    reference: ReferenceName | None = None
    example: Example | None = None  # in place of a reference, for an operator that no RFC declares
    clauses: tuple["Clause", ...] = ()

    @property
    def heading(self) -> str:
        """The name with its arguments, as a list of operators shows it."""
        arguments = [*self.operands, "dtype"] if self.kind is Kind.CAST else [*self.operands, *self.parameters]
        return self.name if self.kind is Kind.TOPIC else f"{self.name}({', '.join(arguments)})"

    def result_formats(self, fmt: Format) -> tuple[Format, ...]:
        """The dtypes that the result can have. Only a cast has several."""
        match self.result:
            case "chosen":
                return tuple(to for to in self.dtypes if are_partners(fmt, to))
            case "real":
                return (fmt.part,)
            case "widened" if isinstance(fmt, IntFormat):
                return (DTYPES["uint64" if fmt in GROUPS["unsigned"] and not self.is_told_dtype(fmt) else "int64"],)
        return (DTYPES.get(self.result, fmt),)

    def is_told_dtype(self, fmt: Format) -> bool:
        """Whether every call passes `dtype=int64`. Frameworks widen uint8 in two ways, and RFC 15 leaves that open."""
        return self.result == "widened" and fmt.name == "uint8" and "dtype" in self.driven

    def shape_of(self, name: str, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Returns the shape of a row operator's operand, given the shape of its first."""
        return shape[-1:] if name in self.per_column else shape

    @property
    def takes_all_axes(self) -> bool:
        """Whether a call that names no axis makes one row of the whole array."""
        return self.driven.get("axis") in ("several", "one-or-all")

    @property
    def forms(self) -> list[Form]:
        """The ways to call an array operator, from the most usual."""
        values = {name: item.values for name, item in self.parameters.items()}
        return [Form(self.shapes, values, self.when), *self.other_forms]

    @property
    def results(self) -> list[str]:
        """The outputs that are not gradients."""
        return [NAMED_RESULT + name for name in self.outputs] or [RESULT]

    @property
    def passed_by_name(self) -> tuple[str, ...]:
        """The optional operands, if a parameter with no default stands before them in a function's signature."""
        follow_parameter = self.kind is Kind.ARRAY and not all(item.is_optional for item in self.parameters.values())
        return tuple(self.optional) if follow_parameter else ()

    @property
    def driven_defaults(self) -> dict[str, object]:
        """What each parameter that is chosen call by call stands for in a call that leaves it out."""
        if self.kind is Kind.ARRAY:
            return {name: item.values[0] for name, item in self.parameters.items() if item.is_optional}
        defaults = {"axis": None if self.takes_all_axes else -1, "keepdims": False, "dtype": None, "axes": 2}
        return {name: defaults[name] for name in self.driven}

    def names_for(self, output: str) -> list[str]:
        """What an output depends on: the operands and, for a gradient, `dout`."""
        return list(self.operands) if output == RESULT else [*self.operands, "dout"]


@dataclass(frozen=True, eq=False)
class ClauseRow:
    """A row of a clause's table: the results accepted for one output, on some inputs."""

    place: Place
    dtypes: tuple[Format, ...]  # those in which the row covers something
    inputs: Mapping[str, Cell]
    conditions: tuple[Condition, ...]  # on the values, and on an array operator's parameters
    output: str
    results: tuple[Term, ...]
    text: str  # the row in plain words
    formal: str  # its cells as they are written, which no rewording changes
    signatures: frozenset[str]  # the name of each signature in which the row covers something
    sample: Sample = field(default_factory=Sample)  # how an array operator's calls are made to meet the conditions

    @property
    def may_raise(self) -> bool:
        return Raises() in self.results

    @property
    def computed(self) -> list[Computed]:
        """The results, and the parts of results, that a function of the reference gives."""
        parts = (
            part for term in self.results for part in ((term.real, term.imag) if isinstance(term, Pair) else [term])
        )
        return [part for part in parts if isinstance(part, Computed)]

    @property
    def rounds_reference(self) -> bool:
        """Whether it accepts the operator's own exact value, rounded or with a tolerance."""
        return any(isinstance(term, Computed) and not term.function for term in self.results)

    @property
    def has_tolerance(self) -> bool:
        return any(term.ulps is not None or term.distance is not None for term in self.computed)

    @property
    def functions(self) -> list[str]:
        """The functions of the reference that the row names in backticks."""
        names: list[object] = [condition.test for condition in self.conditions]
        names += [name for term in self.computed for name in (term.function, term.distance)]
        names += [*(term.function for term in self.results if isinstance(term, Satisfies)), self.sample.function]
        return list(dict.fromkeys(name for name in names if name and isinstance(name, str)))

    @property
    def calls_reference(self) -> bool:
        return bool(self.computed) or any(isinstance(condition.test, str) for condition in self.conditions)

    @property
    def classes(self) -> list[Class]:
        """Every class that an input cell or a condition mentions."""
        return [item for name in self.inputs for item in (*self.classes_in(name), *self._comparisons_of(name))]

    @property
    def intervals(self) -> list[tuple[str, Class]]:
        """Each operand that a cell, or the conditions together, bound on both sides, and those bounds."""
        found = []
        for name in self.inputs:
            compared = Class("any", tuple(limit for item in self._comparisons_of(name) for limit in item.limits))
            found += [(name, item) for item in (*self.classes_in(name), compared) if len(item.limits) > 1]
        return found

    @property
    def covers_empty(self) -> bool:
        """Whether a row operator's input may have no elements."""
        first = next(iter(self.inputs.values()), ())
        return any(isinstance(item, RowClass) and all(word == "no" for word, _ in item.tests) for item in first)

    def classes_in(self, name: str) -> list[Class]:
        inputs = (
            each for item in self.inputs[name] for each in (item.inputs if isinstance(item, RowClass) else [item])
        )
        return [part for parts in inputs for part in parts]

    def _comparisons_of(self, name: str) -> list[Class]:
        relations = (item.test for item in self.conditions if isinstance(item.test, Relation))
        return [item.right for item in relations if item.left == name and isinstance(item.right, Class)]

    @property
    def judges(self) -> bool:
        return ANY not in self.results


@dataclass(frozen=True, eq=False)
class Clause:
    id: str
    place: Place
    level: Level
    basis: str
    basis_links: tuple[str, ...]
    rows: list[ClauseRow] = field(default_factory=list)
    is_off_by_default: bool = False  # of a variant that only `--allow` permits
    # A prose clause has these in place of rows.
    rule: str = ""  # in plain words, if its table gives any
    formal_rule: str = ""
    check: str = ""
    rule_dtypes: tuple[Format, ...] = ()

    @property
    def operator(self) -> str:
        return self.id.partition(".")[0]

    @property
    def slug(self) -> str:
        return self.id.partition(".")[2]

    @property
    def is_requirement(self) -> bool:
        return self.level in ("MUST", "SHOULD")

    @property
    def is_about_gradient(self) -> bool:
        return self.slug.startswith("grad")

    @property
    def variant(self) -> str:
        """The name of the switch that turns this variant on."""
        return next((name for name in (FLUSH, APPROXIMATE_DIVISION) if self.slug.endswith(name)), self.slug)

    @property
    def statements(self) -> list[str]:
        return [self.rule] if self.rule else [row.text for row in self.rows]

    @property
    def formal_statements(self) -> list[str]:
        return [self.formal_rule] if self.formal_rule else [row.formal for row in self.rows]

    @property
    def functions(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.rows for name in row.functions))

    def makes_calls(self, row: ClauseRow) -> bool:
        """Whether a row of an array operator gets calls of its own. Any other judges those that it happens to cover."""
        return self.is_requirement or row.sample != Sample()

    def holds_for(self, fmt: Format) -> bool:
        return fmt in self.rule_dtypes or any(fmt in row.dtypes for row in self.rows)


@dataclass(frozen=True)
class Rfc:
    page: Page
    number: int
    title: str
    status: str
    operators: tuple[Operator, ...]  # and topics
    clauses: tuple[Clause, ...]
    reference: ReferenceName

    @property
    def names(self) -> dict[str, Place]:
        """Where each of its operators and IDs is defined."""
        return {item.name: item.place for item in self.operators} | {item.id: item.place for item in self.clauses}
