"""An explanation on the terminal, and as Markdown."""

from collections.abc import Callable, Iterator

from rich.text import Text

from spec_impl.explain.answer import Answer, BuildResult, Ruling
from spec_impl.explain.question import Explanation
from spec_impl.explain.tolerances import Tolerance, Tolerances
from spec_impl.formats import array_text
from spec_impl.report.markdown import code
from spec_impl.results import printable
from spec_impl.spec.addresses import web_address
from spec_impl.spec.catalog import link
from spec_impl.spec.model import Clause

_COLOURS = {"right": "green", "variant": "cyan", "warn": "yellow", "open": "dim", "unsupported": "dim"}
_BETTER = "spec_impl.testing.assert_accurate needs no pair: it holds each element to its own bound"


def to_text(explanation: Explanation) -> Text:
    notes = [Text("\n".join(f"note: {note}" for note in explanation.notes), "dim")] if explanation.notes else []
    answers = [Text("\n").join(_lines(answer, explanation.fmt.name)) for answer in explanation.answers]
    return Text("\n\n").join([*notes, *answers])


def to_markdown(explanation: Explanation) -> Text:
    blocks = [block for answer in explanation.answers for block in _blocks(answer, explanation.fmt.name)]
    return Text("\n\n".join([*blocks, *(f"Note: {code(note)}." for note in explanation.notes)]))


def tolerances_to_text(found: Tolerances) -> Text:
    rows = [["dtype", "atol", "rtol", ""], *([pair.label, *pair.figures, _remark(pair)] for pair in found.pairs)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    heading, *table = (("  " + "  ".join(map(str.ljust, row, widths))).rstrip() for row in rows)
    fields = [
        ("data", found.data),
        *([("use", _use(found, str))] if any(pair.atol is not None for pair in found.pairs) else []),
        *(("bound", f"{clause.id}  {link(clause)}") for clause in found.clauses),
        *([("help", _BETTER)] if any(pair.caveat for pair in found.pairs) else []),
    ]
    lines = [Text(printable(found.call), "bold"), Text(heading, "dim"), *map(Text, table), Text()]
    return Text("\n").join([*lines, *(_field(*field) for field in fields)])


def tolerances_to_markdown(found: Tolerances) -> Text:
    rows = (f"| {pair.label} | {' | '.join(pair.figures)} | {_remark(pair)} |" for pair in found.pairs)
    blocks = [
        f"**{code(found.call)}**, with {code(found.data)}",
        "\n".join(["| Dtype | atol | rtol | Remark |", "|---|--:|--:|---|", *rows]),
        f"Each pair is for {_use(found, code)}. The bounds are those of {', '.join(map(_cited, found.clauses))}.",
    ]
    return Text("\n\n".join(blocks))


def _use(found: Tolerances, as_code: Callable[[str], str]) -> str:
    if not any(pair.atol or pair.rtol for pair in found.pairs):
        return as_code("assert_close(out, expected, atol=0, rtol=0)")
    call = as_code("assert_close(out.double(), expected, atol=atol, rtol=rtol)")
    return f"{call}, where `expected` is computed in float64"


def _remark(pair: Tolerance) -> str:
    if pair.caveat:
        return f"no single pair will do: {pair.caveat}"
    return "" if pair.atol or pair.rtol else "exact"


def _cited(clause: Clause) -> str:
    """As a link, or else with the file that has it. Another reader cannot follow a path on this machine."""
    if address := web_address(clause):
        return f"[{code(clause.id)}](<{address}>)"
    return f"{code(clause.id)} ({code(f'{clause.place.path.name}:{clause.place.line}')})"


def _field(label: str, text: str | Text) -> Text:
    return Text.assemble((f"  {label:<9}", "dim"), printable(text) if isinstance(text, str) else text)


def _values(answer: Answer) -> dict[str, tuple[str, ...]]:
    values: dict[str, tuple[str, ...]] = {"exact": (answer.exact,)} if answer.exact else {}
    if answer.rounded is not None:
        values["result"] = tuple(array_text(answer.fmt, answer.rounded, as_bits) for as_bits in (False, True))
    return values | {label: (text,) for label, text in answer.details.items()}


def _sources(ruling: Ruling) -> list[str]:
    return [address for address in ruling.clause.basis_links if "://" in address]


def _lines(answer: Answer, dtype: str) -> Iterator[Text]:
    yield Text.assemble((answer.question, "bold"), f" in {dtype}")
    for label, texts in _values(answer).items():
        yield _field(label, "  bits ".join(texts))
    for ruling in answer.rulings:
        yield Text()
        yield _field(ruling.clause.level, Text.assemble((ruling.clause.id, "bold"), f" accepts {ruling.accepts}"))
        yield _field("rule", ruling.rule)
        yield _field("basis", "  ".join([ruling.clause.basis, *_sources(ruling)[:1]]))
        yield _field("link", link(ruling.clause))
    if answer.builds:
        yield Text()
        width = max(len(built.build) for built in answer.builds)
        word_width = max(len(built.mark.word) for built in answer.builds)
        for built in answer.builds:
            word = (built.mark.word.ljust(word_width), _COLOURS.get(built.mark.word, "bold red"))
            details = "  ".join(filter(None, [_got(built), built.mark.note and f"({built.mark.note})"]))
            yield Text.assemble(f"  {printable(built.build):<{width}}  ", word, f"  {printable(details)}")


def _got(built: BuildResult) -> str:
    return " ".join(filter(None, [built.got, built.where]))


def _blocks(answer: Answer, dtype: str) -> Iterator[str]:
    yield f"**{code(answer.question)}** in {dtype}"
    items = [f"- {label.capitalize()}: {', bits '.join(map(code, texts))}" for label, texts in _values(answer).items()]
    for ruling in answer.rulings:
        clause, name, sources = ruling.clause, _cited(ruling.clause), _sources(ruling)
        basis = f"[{code(clause.basis)}](<{sources[0]}>)" if sources else code(clause.basis)
        items.append(f"- {clause.level} {name} accepts {code(ruling.accepts)}: {code(ruling.rule)}. Basis: {basis}.")
    yield "\n".join(items)
    if answer.builds:
        rows = [
            [
                code(item.build),
                f"{code(item.got)} {item.where}".strip(),
                f"{_stressed(item)} {code(item.mark.note)}".strip(),
            ]
            for item in answer.builds
        ]
        lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows]
        yield "\n".join(["| Build | Gives | Verdict |", "|---|---|---|", *lines])


def _stressed(built: BuildResult) -> str:
    return f"**{built.mark.word}**" if built.mark.is_fault else built.mark.word
