"""Writing what the examples gave back into a page, and changing no other byte."""

import re
from collections.abc import Iterable
from pathlib import Path

from spec_impl.authoring.doctests import Mismatch
from spec_impl.errors import UsageError
from spec_impl.files import encoding_of, read_bytes, write_atomically
from spec_impl.spec.markdown import SIZE_LIMIT

# These are mistakes in an example, or stop it from outside. Nobody means to publish them as its output.
_NOT_AN_OUTPUT = re.compile(r"(?m)^[\w.]*(NameError|SyntaxError|ImportError|ModuleNotFoundError|SystemExit|Stopped)\b")
_WOULD_END_THE_OUTPUT = re.compile(r"(?m)^\s*(```|~~~|>>>)|\A\.\.\.|\r")


def update_page(path: Path, before: bytes, mismatches: Iterable[Mismatch]) -> list[Mismatch]:
    """`before` is the file as it was when the examples ran. Gives the mismatches that were written."""
    if read_bytes(path, SIZE_LIMIT) != before:
        raise UsageError(f"{path} changed while its examples ran, so it was left alone", "run the command again")
    lines = re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", before.decode(encoding_of(before)))
    written = [mismatch for mismatch in mismatches if _is_writable(mismatch)]
    for mismatch in sorted(written, key=lambda mismatch: -mismatch.place.line):
        prompt = lines[mismatch.place.line - 1]
        margin, newline = prompt[: prompt.index(">>>")], prompt[len(prompt.rstrip("\r\n")) :] or "\n"
        output = f"Traceback (most recent call last):\n    ...\n{mismatch.got}" if mismatch.raised else mismatch.got
        first = mismatch.place.line - 1 + mismatch.source.count("\n")
        new = [f"{margin}{line if line.strip() else '<BLANKLINE>'}{newline}" for line in output.split("\n")[:-1]]
        lines[first : first + mismatch.expected.count("\n")] = new
    if written:
        write_atomically(path, "".join(lines).encode(encoding_of(before), "backslashreplace"))
    return written


def _is_writable(mismatch: Mismatch) -> bool:
    is_exception = mismatch.raised or mismatch.got.startswith("Traceback")
    return not (is_exception and _NOT_AN_OUTPUT.search(mismatch.got)) and not _WOULD_END_THE_OUTPUT.search(mismatch.got)
