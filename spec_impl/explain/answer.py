"""What the RFCs say about one input, and the parts of that which every kind of operator shares."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from spec_impl.calls import Call, Operand, Shape
from spec_impl.errors import UsageError
from spec_impl.exact.enclosures import UnsettledError
from spec_impl.formats import (
    Accepted,
    Exact,
    FloatFormat,
    Format,
    Index,
    IntFormat,
    Ranks,
    Real,
    accepted_text,
    array_text,
    encode,
    exact_text,
)
from spec_impl.oracle import Expectation, Judge, Operands, ReferenceCodeError, Returned, StuckReferenceError
from spec_impl.spec.model import RESULT, Clause
from spec_impl.spec.signature import Signature


@dataclass(frozen=True)
class Ruling:
    clause: Clause
    rule: str
    accepts: str


@dataclass(frozen=True)
class Mark:
    word: str  # right, variant, warn or wrong; or open, unsupported, crash or timeout
    note: str = ""

    @property
    def is_fault(self) -> bool:
        return self.word in ("wrong", "crash", "timeout")


@dataclass(frozen=True)
class BuildResult:
    """What one build gave."""

    build: str
    got: str
    mark: Mark
    where: str = ""


@dataclass(frozen=True)
class Answer:
    question: str
    output: str
    exact: str
    rounded: Ranks | None
    rulings: list[Ruling]
    calls: Mapping[str, Call]  # ways to put the question to a build, by their description
    probe: Call  # the plainest call of the same kind
    mark: Callable[[Ranks | None], Mark]  # judges a result; None stands for an exception
    is_elementwise: bool = True
    details: Mapping[str, str] = field(default_factory=dict)  # more values, by label
    builds: list[BuildResult] = field(default_factory=list)

    @property
    def fmt(self) -> Format:
        return self.probe.outputs[self.output][0]


def rulings_of(covering: Sequence[tuple[Expectation, str]]) -> list[Ruling]:
    """Returns the rulings of the tables' rows, each of which is given with what it accepts."""
    return in_order([Ruling(item.clause, item.row.text, accepts) for item, accepts in covering])


def in_order(rulings: Sequence[Ruling]) -> list[Ruling]:
    """Sorts the rulings by level, and drops a variant that accepts what a MUST does."""
    rulings = sorted(
        dict.fromkeys(rulings), key=lambda item: ["MUST", "SHOULD", "open", "variant"].index(item.clause.level)
    )
    required = {ruling.accepts for ruling in rulings if ruling.clause.level == "MUST"}
    return [ruling for ruling in rulings if ruling.clause.level != "variant" or ruling.accepts not in required]


def reference_values(judge: Judge) -> list[Exact | bool] | None:
    """The reference's value for each input, where it has something to say."""
    inputs, reference = judge.inputs, judge.inputs.signature.operator.reference
    covering = [item.row for item in judge.requirements if item.covered.any()]
    asks = any(not term.function for row in covering for term in row.computed)
    if not (covering and reference and inputs.has_reference(judge.output)) or (reference.is_borrowed and not asks):
        return None
    try:
        return inputs.exact(judge.output, np.ones(len(inputs), bool))
    except ReferenceCodeError as error:
        is_excused = not asks and any(row.may_raise or row.covers_empty for row in covering)
        if is_excused and not isinstance(error, StuckReferenceError):
            return None
        raise


def exact_and_rounded(fmt: Format, values: Sequence[Exact | bool], shape: Shape) -> tuple[str, Ranks | None]:
    try:
        ranks = [encode(fmt, Real(value) if isinstance(value, bool) else value) for value in values]
    except ZeroDivisionError:
        return "undefined", None
    except UnsettledError as error:
        raise UsageError(f"the reference never settles at this input: {error}") from None
    if isinstance(fmt, IntFormat):  # the reference's numbers have two zeros, and integers one
        values = [abs(value) if type(value) is Real and value.is_zero else value for value in values]
    return nested(list(map(exact_text, values)), shape), np.array(ranks, np.int64).reshape(*shape, fmt.parts)


def mark_by_tables(judge: Judge, index: Index, got: Ranks | None) -> Mark:
    """`index` has the input for each of the values. None stands for an exception."""
    parts = judge.inputs.format_of(judge.output).parts
    returned = Returned.exception(index, parts) if got is None else Returned.values(index, got)
    marks = judge.mark(returned)
    if not any(item.judged.any() for item in marks.values()):
        return Mark("open")
    broken = [clause for clause, item in marks.items() if item.wrong.any()]
    if not broken:
        return Mark("right")
    musts = [clause.id for clause in broken if clause.level == "MUST"]
    variants = judge.choose_variants(returned, np.ones(len(returned), np.intp))
    left = [clause for clause, item in judge.mark(returned, variants).items() if item.wrong.any()]
    if variants and not any(clause.level == "MUST" or not musts for clause in left):
        return Mark("variant", ", ".join(sorted(variants)))
    return Mark("wrong", musts[0]) if musts else Mark("warn", broken[0].id)


def question_of(call: Call, output: str) -> str:
    return call.spelled_for(output, {name: array_text(item.fmt, item.ranks[0]) for name, item in call.operands.items()})


def nested(texts: Sequence[str], shape: Shape) -> str:
    return str(np.array(texts, object).reshape(shape).tolist()).replace("'", "")


def outputs_asked_for(signature: Signature, operands: Operands) -> list[str]:
    """The result or, if `dout` is given, each gradient that the tables have."""
    if "dout" not in operands:
        return [RESULT]
    operator = signature.operator
    stated = {row.output for clause in operator.clauses for row in clause.rows if signature.has(row)}
    if outputs := [name for name in operands if name in stated]:
        return outputs
    if prose := [item.id for item in operator.clauses if item.is_about_gradient and signature.fmt in item.rule_dtypes]:
        raise UsageError(
            f"the gradient of {operator.name} is a rule in prose", f"read it with `opspec show {prose[0]}`"
        )
    raise UsageError(f"no clause gives {operator.name} a gradient in {signature.fmt.name}", "leave out --dout")


def upstream(call: Call, dout: Ranks) -> Operand:
    """`dout` in the shape of a single call's result."""
    if not isinstance(call.result.part, FloatFormat):
        raise UsageError("a gradient needs a float or complex dtype")
    if dout.shape[:-1] not in ((), call.shape):
        raise UsageError(f"--dout must be one value, or have the result's shape, {call.shape}")
    return Operand(call.result, np.broadcast_to(dout, (1, *call.shape, call.result.parts)))


def clause_for(signature: Signature, shared: Sequence[Clause], check: str) -> Clause:
    operator = signature.operator
    for clause in (*operator.clauses, *shared):
        if clause.check == check and signature.fmt in clause.rule_dtypes:
            return clause
    raise UsageError(
        f"no clause of {operator.name} is about that input", f"read them with `opspec show {operator.name}`"
    )


def accepted_array_text(accepted: Accepted, shape: tuple[int, ...], may_raise: bool) -> str:
    if not accepted.has_values:
        return "an exception"
    text = nested([accepted_text(accepted.take([at])) for at in range(len(accepted))], shape)
    return f"{text}, or an exception" if may_raise else text
