"""An operator's page: what it is and who conforms, and then its rules, its errors and its faults."""

from collections.abc import Iterator

from spec_impl.oracle import formula_name
from spec_impl.report.clauses import dtypes_text, signature_text
from spec_impl.results import BROKEN, Build, grouped
from spec_impl.site import terms
from spec_impl.site.conformance import accuracy
from spec_impl.site.conformance.faults import by_clause, fault_list, faults
from spec_impl.site.conformance.markup import badge, build_title, count, script, table, text
from spec_impl.site.conformance.standings import Standings, state
from spec_impl.site.conformance.strip import shared_faults
from spec_impl.site.operators.names import chinese_names, working_call
from spec_impl.site.operators.rules import rules
from spec_impl.site.operators.tolerances import tolerances
from spec_impl.site.sources import reference_source
from spec_impl.spec.model import RESULT, Kind, Operator

_MOST_FAULTS = 6
_FORMULAS = "the [clauses on formulas](../specs/0030-formulas.md#clauses)"
_RESULTS = {
    "same": "",
    "real": "The result is real.",
    "widened": "An integer result has 64 bits.",
    "chosen": "The result can have any of these.",
}


def operator_page(standings: Standings, operator: Operator) -> str:
    rfc, clauses = standings.catalog.rfc_of(operator.name), standings.catalog.clauses_of(operator.name)
    results = [clause for clause in clauses if not clause.is_about_gradient]
    gradients = [clause for clause in clauses if clause.is_about_gradient]
    reasons = f"[RFC {rfc.number}](../specs/{rfc.page.path.name})"
    formula = {} if operator.kind is Kind.TOPIC else reference_source(operator, [], [formula_name(operator)])
    is_derived = operator.kind is Kind.ARRAY and operator.has_gradients and operator.result == "same"
    on_gradients = ["It is that of the formula." if is_derived else "", rules(standings, operator, gradients)]
    on_gradients.append(shared_faults(standings, operator.name, of_gradient=True))
    sections = {
        "Results and special values": [
            f"Each clause leads to its reasons in {reasons}. The [conventions](../specs/0001-conventions.md)"
            " for layouts, dtypes and memory hold too." + (f" So do {_FORMULAS}." if formula else ""),
            rules(standings, operator, results),
            shared_faults(standings, operator.name, of_gradient=False),
        ],
        "Gradient": list(filter(None, on_gradients)) or ["No gradient is specified."],
        "Tolerances": list(tolerances(operator)),
        "Accuracy": list(_accuracy(standings, operator)),
        "Reference": list(_reference(operator, formula)),
        "Worst known faults": list(_faults(standings, operator)),
        "Check your own": list(_commands(operator)),
        "Terms": list(_terms(standings, operator)),
    }
    blocks = ["---\nsearch: {exclude: true}\n---", *_opening(standings, operator, reasons)]
    for heading, content in sections.items():
        blocks += [f"## {heading}", *content] if content else []
    return "\n\n".join(blocks) + "\n"


def _opening(standings: Standings, operator: Operator, reasons: str) -> Iterator[str]:
    """The first screen."""
    yield f"# {operator.name}"
    other_names = [f"`{name}`" for name in filter(None, [operator.symbol, *operator.aliases]) if name != operator.name]
    chinese = [f'<span lang="zh-Hans">{name}</span>' for name in chinese_names(operator)[:1]]
    yield " · ".join([*other_names, *chinese, f"Specified by {reasons}"]) + "\n{.facts}"
    if definition := terms.definition(operator):
        signature = f"<code>{text(signature_text(operator))}</code>"
        yield f'<p class="definition">{signature} gives {terms.inline(definition)}.</p>'
    shared = dict.fromkeys(operator.may_share_dtype, ", or has the same dtype")
    own = [
        f"`{name}` is {dtypes_text(formats)}{shared.get(name, '')}." for name, formats in operator.own_dtypes.items()
    ]
    result = "" if operator.outputs else _RESULTS.get(operator.result, f"The result is {operator.result}.")
    yield " ".join(
        [f"[Dtypes](../specs/0001-conventions.md#dtypes-and-refusals): {dtypes_text(operator.dtypes)}.", *own, result]
    )
    if standings.current:
        rows = (_standing(standings, build, operator) for build in standings.current.values())
        yield table(["Framework", "Is called as", "Worst verdict"], rows, "verdicts callers")


def _standing(standings: Standings, build: Build, operator: Operator) -> list[str]:
    records = standings.all_of(build, operator.name)
    states = [key for key in map(state, by_clause(records)) if key not in ("unsupported", "not-run")]
    broken = sum(key in BROKEN for key in states)
    extent = f"breaks {broken} of {count(len(states), 'clause')}" if broken else count(len(states), "clause")
    target = f"../../conformance/?framework={build.name}&amp;operator={operator.name}"
    verdict = f'<a class="cell" href="{target}">{badge(state(records))} <small>{extent if states else ""}</small></a>'
    call = working_call(records, operator)
    return [build_title(build), f"<code>{text(call)}</code>" if call else "", verdict]


def _accuracy(standings: Standings, operator: Operator) -> Iterator[str]:
    if figures := accuracy.of_operator(standings, operator):
        yield (
            "An error of at most 0.5 [ULP](../specs/0017-accuracy.md#what-a-ulp-is) is correct rounding."
            if operator.kind is not Kind.ROW
            else "The error is a share of the bound that the MUST sets, so more than 1 breaks it."
        ) + " [Accuracy](../conformance/accuracy.md) has the legend, the method and the other operators."
        yield figures


def _reference(operator: Operator, formula: dict[str, str]) -> Iterator[str]:
    if operator.kind is not Kind.ARRAY and (files := reference_source(operator, [RESULT, *operator.operands])):
        yield "This code gives the expected values. It computes on [exact numbers](../python.md#exact-numbers)."
        yield from map(script, files.values())
    if formula:
        yield f"This is the formula, in torch. For {_FORMULAS}, a bound is derived from its steps."
        yield from map(script, formula.values())


def _faults(standings: Standings, operator: Operator) -> Iterator[str]:
    """Every framework's worst comes before any framework's second worst."""
    every = faults(record for build in standings.current.values() for record in standings.all_of(build, operator.name))
    ranks = grouped(every, lambda fault: fault[0].run.build)
    shown = sorted(every, key=lambda fault: ranks[fault[0].run.build].index(fault))[:_MOST_FAULTS]
    if shown:
        yield fault_list(standings, (fault for fault in every if fault in shown), names_builds=True)
    if len(every) > len(shown):
        yield f'The <a href="../../conformance/?operator={operator.name}">matrix</a> has all {len(every)}.'


def _commands(operator: Operator) -> Iterator[str]:
    commands = [f"opspec check {operator.name} --target torch"]
    if operator.kind is not Kind.TOPIC:
        commands.insert(0, f"opspec check {operator.name} --impl my_kernels.py:{operator.name}")
    yield "```sh\n" + "\n".join(commands) + "\n```"
    yield (
        "[Checking an operator](../checking.md) explains the output. For the right answer at one input, use"
        " [`opspec explain`](../explain.md)."
    )


def _terms(standings: Standings, operator: Operator) -> Iterator[str]:
    clauses = standings.catalog.clauses_of(operator.name)
    defined = {name: phrase for clause in clauses for name, phrase in terms.defined_in(clause, operator).items()}
    items = (
        f'<dt id="term-{name}"><code>{name}</code></dt><dd>{terms.inline(f"{phrase.text}. {phrase.details}")}</dd>'
        for name, phrase in sorted(defined.items())
    )
    if defined:
        yield f'<dl class="terms">{"".join(items)}</dl>'
    if symbols := terms.symbols_in(" ".join(f"{item.text}. {item.details}" for item in defined.values()), operator):
        items = (f'<dt id="symbol-{symbol}">{symbol}</dt><dd>{meaning}</dd>' for symbol, meaning in symbols.items())
        yield "The bounds are written in these symbols."
        yield f'<dl class="terms symbols">{"".join(items)}</dl>'
