"""What an RFC declares: operators, and clauses made of rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from spec_impl.formats import BOOL, Format
from spec_impl.spec.cells import Computed, Condition, Input, Pair, Raises, Term
from spec_impl.spec.classes import ANY
from spec_impl.spec.markdown import Page, Place

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the RFCs inside the package. A checkout has them beside it.
SPECS = _PACKAGE / "specs" if (_PACKAGE / "specs").is_dir() else _PACKAGE.parent / "specs"

Level = Literal["MUST", "SHOULD", "variant", "open"]

SHARED = "conventions"  # in place of an operator's name, in a clause that holds for them all
FLUSH = "flush-subnormals"
RESULT = "out"  # the output that is not a gradient; a gradient is named after its operand


@dataclass(frozen=True)
class Operator:
    name: str
    place: Place
    operands: tuple[str, ...]
    dtypes: tuple[Format, ...]
    result: str = "same"
    elementwise: bool = True
    aliases: tuple[str, ...] = ()
    has_reference: bool = True  # whether the function of its name in `reference/` is its own

    @property
    def is_cast(self) -> bool:
        """Whether the caller chooses the result's dtype, which is then one more argument."""
        return self.result == "chosen"

    def result_formats(self, fmt: Format) -> tuple[Format, ...]:
        return self.dtypes if self.is_cast else ({"same": fmt, "bool": BOOL, "real": fmt.part}[self.result],)

    def reference_name(self, output: str) -> str:
        if not self.has_reference:
            return ""
        return self.name if output == RESULT else f"{self.name}_grad_{output}"


@dataclass(frozen=True, eq=False)
class Row:
    """The results accepted for one output, on some inputs."""

    place: Place
    dtypes: tuple[Format, ...]  # those in which the row covers something
    inputs: Mapping[str, tuple[Input, ...]]
    conditions: tuple[Condition, ...]
    output: str
    results: tuple[Term, ...]
    text: str  # the row in words
    casts: frozenset[tuple[Format, Format]] = frozenset()  # for a cast, the sources and destinations that it covers

    @property
    def may_raise(self) -> bool:
        return Raises() in self.results

    @property
    def calls_reference(self) -> bool:
        terms = [
            part for term in self.results for part in ((term.real, term.imag) if isinstance(term, Pair) else [term])
        ]
        has_test = any(isinstance(condition.test, str) for condition in self.conditions)
        return has_test or any(isinstance(term, Computed) for term in terms)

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
    rows: list[Row] = field(default_factory=list)
    # A prose clause has these in place of rows.
    rule: str = ""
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
        return FLUSH if self.slug.endswith(FLUSH) else self.slug

    @property
    def statements(self) -> list[str]:
        return [self.rule] if self.rule else [row.text for row in self.rows]

    def holds_for(self, fmt: Format) -> bool:
        return fmt in self.rule_dtypes or any(fmt in row.dtypes for row in self.rows)


@dataclass(frozen=True)
class Rfc:
    page: Page
    number: int
    title: str
    status: str
    operators: tuple[Operator, ...]
    clauses: tuple[Clause, ...]

    @property
    def names(self) -> dict[str, Place]:
        """Where each of its operators and IDs is defined."""
        return {item.name: item.place for item in self.operators} | {item.id: item.place for item in self.clauses}
