"""The results of testing pages, as text."""

from collections.abc import Iterator, Sequence

from spec_impl.authoring.doctests import Mismatch
from spec_impl.authoring.pages import PageResult
from spec_impl.spec.markdown import short_name


def mismatch_text(mismatch: Mismatch) -> str:
    parts = {"example": mismatch.source, "expected": mismatch.expected, "got": mismatch.got}
    lines = [f"  {label:<10}{_hanging(text)}" for label, text in parts.items()]
    return "\n".join(
        [f"{mismatch.place}: the example {'raised' if mismatch.raised else 'gave another output'}", *lines]
    )


def _hanging(text: str) -> str:
    return (text.removesuffix("\n") or "(nothing)").replace("\n", "\n" + " " * 12)


def problems(result: PageResult) -> Iterator[str]:
    for error in [*result.errors, *(block.error for block in result.blocks if block.error)]:
        yield f"{error}\n  help      {error.help}" if error.help else str(error)
    for block in result.blocks:
        yield from map(mismatch_text, block.mismatches)


def page_line(result: PageResult) -> str:
    return f"{short_name(result.path)}: {counts([result])}"


def skips(result: PageResult) -> Iterator[str]:
    return (f"{block.block.place}: {block.skipped}" for block in result.blocks if block.skipped)


def counts(results: Sequence[PageResult]) -> str:
    blocks = [block for result in results for block in result.blocks]
    numbers = {
        "example": sum(block.examples for block in blocks),
        "clause": sum(result.clauses for result in results),
        "formula": sum(result.formulas for result in results),
        "skipped block": sum(bool(block.skipped) for block in blocks),
        "failure": sum(result.failures for result in results),
    }
    phrases = (f"1 {noun}" if count == 1 else f"{count} {noun}s" for noun, count in numbers.items() if count)
    return ", ".join(phrases) or "nothing to run"
