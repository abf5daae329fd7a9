"""An explanation on the terminal, and as Markdown."""

from collections.abc import Iterator

from rich.text import Text

from spec_impl.explain.answer import Answer, BuildResult, Ruling
from spec_impl.explain.question import Explanation
from spec_impl.formats import array_text
from spec_impl.report.markdown import code
from spec_impl.results import printable
from spec_impl.spec.catalog import link

_COLOURS = {"right": "green", "variant": "cyan", "warn": "yellow", "open": "dim", "unsupported": "dim"}


def to_text(explanation: Explanation) -> Text:
    notes = [Text("\n".join(f"note: {note}" for note in explanation.notes), "dim")] if explanation.notes else []
    answers = [Text("\n").join(_lines(answer, explanation.fmt.name)) for answer in explanation.answers]
    return Text("\n\n").join([*notes, *answers])


def to_markdown(explanation: Explanation) -> Text:
    blocks = [block for answer in explanation.answers for block in _blocks(answer, explanation.fmt.name)]
    return Text("\n\n".join([*blocks, *(f"Note: {code(note)}." for note in explanation.notes)]))


def _values(answer: Answer) -> dict[str, tuple[str, ...]]:
    values: dict[str, tuple[str, ...]] = {"exact": (answer.exact,)} if answer.exact else {}
    if answer.rounded is not None:
        values["result"] = tuple(array_text(answer.fmt, answer.rounded, as_bits) for as_bits in (False, True))
    return values | {label: (text,) for label, text in answer.details.items()}


def _sources(ruling: Ruling) -> list[str]:
    return [address for address in ruling.clause.basis_links if "://" in address]


def _lines(answer: Answer, dtype: str) -> Iterator[Text]:
    def field(label: str, text: str | Text) -> Text:
        return Text.assemble((f"  {label:<9}", "dim"), printable(text) if isinstance(text, str) else text)

    yield Text.assemble((answer.question, "bold"), f" in {dtype}")
    for label, texts in _values(answer).items():
        yield field(label, "  bits ".join(texts))
    for ruling in answer.rulings:
        yield Text()
        yield field(ruling.clause.level, Text.assemble((ruling.clause.id, "bold"), f" accepts {ruling.accepts}"))
        yield field("rule", ruling.rule)
        yield field("basis", "  ".join([ruling.clause.basis, *_sources(ruling)[:1]]))
        yield field("link", link(ruling.clause))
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
        clause, address, sources = ruling.clause, link(ruling.clause), _sources(ruling)
        name = f"[{code(clause.id)}](<{address}>)" if "://" in address else code(clause.id)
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
