"""Running a page's `pycon` blocks, in order and in one namespace."""

import contextlib
import doctest
import importlib.util
import re
import traceback
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from spec_impl.authoring.unattended import unattended
from spec_impl.spec.markdown import Block, Page, Place, SpecError

TIME_LIMIT = 120.0  # seconds for a block

_NEVER_RUN = ("python", "py", "python3", "py3", "ipython")


@dataclass(frozen=True)
class Mismatch:
    place: Place  # of the example's first line
    source: str
    expected: str
    got: str
    raised: bool = False


@dataclass(frozen=True)
class BlockResult:
    block: Block
    examples: int = 0
    mismatches: tuple[Mismatch, ...] = ()
    skipped: str = ""  # the reason
    error: SpecError | None = None  # why the block is not a doctest


def doctest_blocks(page: Page) -> list[Block]:
    return [block for block in page.blocks if block.language == "pycon"]


def code_never_run(page: Page) -> Iterator[SpecError]:
    """Python that a reader would take to be tested, and that is not."""
    hint = "write it as a doctest, in a `pycon` block"
    for block in page.blocks:
        if block.language in _NEVER_RUN:
            yield SpecError(block.place, "nothing runs this Python block", hint)
    if prompts := [place for place, line in page.loose_lines if re.match(r"\s*(> \s*)*>>> ", line)]:
        yield SpecError(prompts[0], "nothing runs this example", hint)


def run_page(page: Page) -> list[BlockResult]:
    """Runs the page in this process. `isolated.PageRunner` runs it in another."""
    return list(run_blocks(doctest_blocks(page), before_example=lambda _: None))


def run_blocks(blocks: Iterable[Block], before_example: Callable[[BlockResult], None]) -> Iterator[BlockResult]:
    """`before_example` is given the block's result so far, with the example that is about to run as a mismatch."""
    namespace: dict[str, Any] = {"__name__": "__main__"}
    with contextlib.chdir(Path.cwd()):  # comes back, if an example moves
        for block in blocks:
            yield _run(block, namespace, before_example)


def _run(block: Block, namespace: dict[str, Any], before_example: Callable[[BlockResult], None]) -> BlockResult:
    try:
        examples = _examples(block)
    except SpecError as error:
        return BlockResult(block, error=error)
    if reason := next(filter(None, map(_missing, block.needs)), ""):
        return BlockResult(block, skipped=reason)
    test = doctest.DocTest(examples, {}, block.place.path.name, str(block.place.path), block.place.line, None)
    test.globs = namespace  # the constructor would have copied it
    runner = _Runner(block, before_example)
    with unattended(TIME_LIMIT):
        runner.run(test, clear_globs=False)
    return BlockResult(block, len(examples), tuple(runner.mismatches))


def _examples(block: Block) -> list[doctest.Example]:
    try:
        pieces = doctest.DocTestParser().parse(block.source)
    except ValueError as error:
        found = re.match(r"line (\d+) of the \w+ for <string> (.*)", str(error))
        place, cause = (_line(block, int(found[1]) - 1), found[2]) if found else (block.place, f"is wrong: {error}")
        raise SpecError(place, f"the example {cause}") from None
    examples = [piece for piece in pieces if isinstance(piece, doctest.Example)]
    if not examples:
        raise SpecError(block.place, "the block has no `>>>` example")
    # doctest takes whatever follows a blank line for prose, but a reader takes it for output.
    if ignored := re.search(r"(?m)(?:\A|^[ \t]*\n)[ \t]*(?!>>>)(?=\S)", block.source):
        place = _line(block, block.source.count("\n", 0, ignored.end()))
        raise SpecError(place, "this line is not part of an example", "write an empty line of output as <BLANKLINE>")
    for example in examples:
        if example.options.get(doctest.SKIP):
            hint = "put `<!-- needs: NAME -->` before the block"
            raise SpecError(_line(block, example.lineno), "`+SKIP` gives no reason", hint)
    return examples


def _line(block: Block, offset: int) -> Place:
    return replace(block.place, line=block.place.line + 1 + offset)


def _missing(need: str) -> str:
    if need.lower() == "cuda":
        import torch

        return "" if torch.cuda.is_available() else "needs a CUDA device"
    package = need.partition(".")[0]
    return "" if package and importlib.util.find_spec(package) else f"needs {need}, which is not installed"


class _Checker(doctest.OutputChecker):
    """Ignores spaces at the ends of lines, which readers cannot see and editors add and remove."""

    def check_output(self, want: str, got: str, optionflags: int) -> bool:
        want, got = ("\n".join(line.rstrip() for line in text.split("\n")) for text in (want, got))
        return super().check_output(want, got, optionflags)


class _Runner(doctest.DocTestRunner):
    """Collects the failures that the standard runner would print."""

    def __init__(self, block: Block, before_example: Callable[[BlockResult], None]) -> None:
        super().__init__(_Checker(), verbose=False, optionflags=doctest.ELLIPSIS | doctest.DONT_ACCEPT_TRUE_FOR_1)
        self.block = block
        self.mismatches: list[Mismatch] = []
        self._before_example = before_example

    def report_start(self, out: Callable[[str], object], test: Any, example: doctest.Example) -> None:
        running = Mismatch(_line(self.block, example.lineno), example.source, example.want, "", raised=True)
        self._before_example(BlockResult(self.block, test.examples.index(example) + 1, (*self.mismatches, running)))

    def report_failure(self, out: Callable[[str], object], test: Any, example: doctest.Example, got: str) -> None:
        # Where another exception came than the one expected, its frames are doctest's own, and say nothing.
        self._record(example, re.sub(r"(?m)(?<=^Traceback \(most recent call last\):\n)(  .*\n)+", "", got), False)

    def report_unexpected_exception(
        self, out: Callable[[str], object], test: Any, example: doctest.Example, exc_info: Any
    ) -> None:
        self._record(example, "".join(traceback.format_exception_only(exc_info[1])), True)

    def _record(self, example: doctest.Example, got: str, raised: bool) -> None:
        self.mismatches.append(Mismatch(_line(self.block, example.lineno), example.source, example.want, got, raised))
