"""Holding a target's compiler to the clauses about folding and rewriting."""

import itertools
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from spec_impl.check.checker import Checker
from spec_impl.check.rules.symbolic import SIZES, Expressions
from spec_impl.results import EVERYDAY, RARE, Counterexample
from spec_impl.results.tries import BY_VERDICT, RIGHT, WRONG
from spec_impl.spec.model import Clause
from spec_impl.symbolic.parser import parse_expression
from spec_impl.symbolic.terms import Term, assignment, evaluate, smallest_first, variables
from spec_impl.targets.replies import Trouble
from spec_impl.targets.symbolic import Compiler, compiler_of
from spec_impl.targets.target import Target

_POINTS = 25  # values of the symbols at which an expression is judged
_PLAINEST = parse_expression("6 // 3")

Point = dict[str, int]
Answer = tuple[str, list[str]] | Trouble | None


def check_compiler(checker: Checker, wanted: list[Clause]) -> None:
    compiler = compiler_of(checker.target.adapter)
    for clause, check in checker.checks_of(Expressions):
        if clause in wanted and compiler:
            terms = [parse_expression(text) for text in check.function()]
            _judge(checker, compiler, terms, clause)
        elif clause in wanted:
            checker.results[clause].refuse("the target has no symbolic floor_divide that can be called")


def _judge(checker: Checker, compiler: Compiler, terms: list[Term], clause: Clause) -> None:
    target, result, ledger = checker.target, checker.results[clause], checker.ledgers[clause]
    if variables(terms) and not compiler.has_symbols:
        result.refuse(f"the target's {compiler.name} does not show its symbolic results")
        return
    probe = _Question(compiler, _PLAINEST).ask(target)
    if isinstance(probe, Trouble) and not probe.is_fatal:
        result.refuse(probe.headline)
        return
    for term in terms:
        question = _Question(compiler, term)
        if isinstance(answer := question.ask(target), Trouble):
            result.count(1, 1)
            ledger.note_text(question.term.text, BY_VERDICT.get(answer.kind, WRONG), answer.headline)
            result.worsen(answer.kind, question.counterexample(clause, *question.cases[0], answer.message))
            if answer.is_fatal:  # each costs a restart
                break
        elif answer:
            inferred, values = answer
            wrong = [(*case, got) for case, got in zip(question.cases, values, strict=True) if got != str(case[1])]
            result.count(len(values), len(wrong))
            ledger.note_text(question.term.text, WRONG if wrong else RIGHT, f"got {inferred}")
            if wrong:
                result.worsen(result.broken, question.counterexample(clause, *wrong[0], inferred))
    if not result.checked:
        result.reason = f"the target's {compiler.name} left every value unknown"


@dataclass(frozen=True)
class _Question:
    compiler: Compiler
    term: Term

    @cached_property
    def cases(self) -> list[tuple[Point, int]]:
        """Values of the symbols, from the smallest, and the expression's right value there."""
        cases = []
        for point in itertools.islice(smallest_first(variables([self.term])), _POINTS):
            if all(point.get(size, 0) >= 0 for size in SIZES):
                with suppress(ZeroDivisionError):
                    cases.append((point, evaluate(self.term, point)))
        return cases

    def ask(self, target: Target) -> Answer:
        """The compiler's conclusion and its value in each case, or None if it draws none."""
        values = ", ".join(f"str({_value_at(point)})" for point, _ in self.cases)
        script = f"{self._script()}answer = None if inferred is None else (str(inferred), [{values}])"
        # A namespace of its own keeps these names from the worker's other programs.
        answer: Answer = target.evaluate(f"SYMBOLIC = {{}}; exec({script!r}, SYMBOLIC)", "SYMBOLIC['answer']")
        return answer

    def counterexample(self, clause: Clause, point: Point, right: int, got: str, inferred: str = "") -> Counterexample:
        repro = self._script() + (
            "if inferred is not None:  # a compiler may leave the value unknown\n"
            f"    got = {_value_at(point)}\n"
            f'    assert got == {right}, f"got {{got}}, expected {right}"\n'
        )
        call = f"{self.term.text} at {assignment(point)}" if point else self.term.text
        return Counterexample(
            inputs={name: _input(value) for name, value in (point or self._operands()).items()},
            got={"text": f"{got}, from {inferred}" if point and inferred else got},
            expected={"text": str(right)},
            repro=repro,
            call=call,
            where=f"in {self.compiler.name}",
            why=clause.rule,
            reach=RARE if right < 0 or re.search(r"-\w", call) else EVERYDAY,  # few sizes come of negative numbers
        )

    def _operands(self) -> Point:
        return {name: evaluate(operand, {}) for name, operand in zip("xy", self.term.arguments, strict=True)}

    def _script(self) -> str:
        names = variables([self.term])
        kinds = {name: "integer=True, nonnegative=True" if name in SIZES else "integer=True" for name in names}
        symbols = [f'{name} = sympy.Symbol("{name}", {kind})' for name, kind in kinds.items()]
        lines = [
            *(["import sympy"] if names else []),
            self.compiler.source,
            *symbols,
            f"inferred = {_source(self.term)}",
        ]
        return "\n".join(lines) + "\n"


def _source(term: Term) -> str:
    arguments = [_source(argument) for argument in term.arguments]
    if term.head == "//":
        return f"div({', '.join(arguments)})"
    if term.head == "neg":
        return f"-{arguments[0]}"
    return f"({f' {term.head} '.join(arguments)})" if arguments else str(term.head)


def _value_at(point: Point) -> str:
    values = ", ".join(f"{name}: sympy.Integer({value})" for name, value in point.items())
    return f"inferred.xreplace({{{values}}})" if point else "inferred"


def _input(value: int) -> dict[str, object]:
    return {"text": str(value), "bits": f"0x{value % 2**64:016x}", "dtype": "int64", "shape": [], "layout": "scalar"}
