"""The RFCs' operators and clauses on the terminal."""

from collections.abc import Collection, Iterator, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from spec_impl.formats import DTYPES, GROUPS, Format
from spec_impl.spec.catalog import Catalog, link
from spec_impl.spec.model import SHARED, Clause, Kind, Operator
from spec_impl.spec.phrases import Phrases


def dtypes_text(formats: Collection[Format]) -> str:
    """The dtypes, by the names of their groups where a whole group is there."""
    left, names = set(formats), []
    if len(left) == len(DTYPES):
        return "every dtype"
    for name, group in sorted(GROUPS.items(), key=lambda item: -len(item[1])):
        if left >= set(group):
            left -= set(group)
            names.append(name)
    return ", ".join([*sorted(names, key=list(GROUPS).index), *(name for name, fmt in DTYPES.items() if fmt in left)])


def operator_table(catalog: Catalog) -> Table:
    table = Table("Operator", "RFC", "MUST", "SHOULD", "Dtypes", "Aliases", box=None, pad_edge=False)
    for column in table.columns[:4]:
        column.no_wrap = True
    table.columns[-1].overflow = "fold"
    for name, operator in catalog.operators.items():
        levels = [clause.level for clause in catalog.clauses_of(name)]
        table.add_row(
            name,  # a signature can be wider than the terminal
            str(catalog.rfc_of(name).number),
            str(levels.count("MUST")),
            str(levels.count("SHOULD")),
            dtypes_text(operator.dtypes),
            ", ".join(operator.aliases),
        )
    return table


def print_clauses(console: Console, catalog: Catalog, name: str) -> None:
    if "." in name:
        clauses = [catalog.clause(name)]
        rfc = catalog.rfc_of(clauses[0].operator)
    else:
        subject = SHARED if name.lower() == SHARED else catalog.operator(name).name
        rfc, clauses = catalog.rfc_of(subject), catalog.clauses_of(subject)
        console.print(Text(f"RFC {rfc.number}: {rfc.title} ({rfc.status})", "bold"))
        if (operator := catalog.operators.get(subject)) and operator.kind is not Kind.TOPIC:
            console.print(_introduction(operator))
        console.print()
    console.print(Text("\n\n").join(map(_clause_text, clauses)))
    if definitions := list(_definitions(Phrases(rfc.reference), clauses)):
        console.print(Text("\n").join([Text("\nNames in the RFC's tables", "bold"), *definitions]))


def _introduction(operator: Operator) -> Text:
    """The operator's signature, and its definition if its function in the reference has a docstring."""
    definition = Phrases(operator.reference).described(operator.name) if operator.reference else None
    return Text(f"{signature_text(operator)} gives {definition.text}." if definition else signature_text(operator))


def signature_text(operator: Operator) -> str:
    """The parameters after `*` are those that a check passes by keyword."""
    positional = [f"{name}=None" if name in operator.optional else name for name in operator.operands]
    if operator.kind is Kind.CAST:
        positional.append("dtype")
    defaults: dict[str, object] = {"keepdims": False, "dtype": None}
    if operator.takes_all_axes:
        defaults["axis"] = None
    keywords = [f"{name}={defaults[name]}" if name in defaults else name for name in operator.driven]
    for name, parameter in operator.parameters.items():
        keywords.append(f"{name}={parameter.values[0]!r}" if parameter.is_optional else name)
    if operator.passed_by_name:  # the parameters that have no default stand before those operands
        required = [name for name in keywords if "=" not in name]
        keywords, at = [name for name in keywords if "=" in name], len(positional) - len(operator.optional)
        positional[at:at] = required
    arguments = [*positional, "*", *keywords] if keywords else positional
    return f"{operator.name}({', '.join(arguments)})"


def _definitions(phrases: Phrases, clauses: Sequence[Clause]) -> Iterator[Text]:
    for name in dict.fromkeys(name for clause in clauses for name in clause.functions):
        if phrase := phrases.described(name):
            yield Text.assemble("  ", (name, "bold"), f": {phrase.text}. {phrase.details}".rstrip())


def _clause_text(clause: Clause) -> Text:
    formats = [fmt for fmt in DTYPES.values() if clause.holds_for(fmt)]
    lines = [Text.assemble((clause.id, "bold"), f"  {clause.level}  ", (dtypes_text(formats), "dim"))]
    lines += [Text(f"  {statement}") for statement in clause.statements]
    addresses = [address for address in clause.basis_links if "://" in address]
    basis = ("\n" + " " * 9).join([clause.basis, *addresses])
    fields = {"check": clause.check, "basis": basis, "link": link(clause)}
    lines += [Text.assemble((f"  {label:<7}", "dim"), text) for label, text in fields.items() if text]
    return Text("\n").join(lines)
