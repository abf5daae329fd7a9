"""Running the user's C++ compiler on their file."""

import os
import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from spec_impl.errors import UsageError
from spec_impl.files import real_path, with_home

_MOST_LINES = 20  # of the compiler's messages


@dataclass(frozen=True)
class Compiler:
    path: Path = Path()  # the user's file
    command: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()

    @staticmethod
    def of(path: Path, flags: str) -> "Compiler":
        path = real_path(with_home(path))
        if not path.is_file():
            raise UsageError(f"there is no file {path}", "give --cpp a C++ source file")
        if re.search(r'["\n]', str(path)):
            raise UsageError(f"C++ cannot include {path}", "move it to a path without quotation marks")
        try:
            command, options = (tuple(shlex.split(text)) for text in (os.environ.get("CXX") or "c++", flags))
        except ValueError as error:
            raise UsageError(f"cannot read $CXX or --cxxflags: {error}") from None
        return Compiler(path, command, options)

    def version(self) -> str:
        return self._run("", "--version").stdout.partition("\n")[0]

    def errors(self, source: str) -> str:
        """The compiler's messages if the source does not compile, and otherwise nothing."""
        done = self._read(source, "-fsyntax-only")
        return done.stderr.strip() or "the compiler failed" if done.returncode else ""

    def preprocessed(self, source: str) -> str:
        if (done := self._read(source, "-E")).returncode:
            raise self.failure(done.stderr)
        return done.stdout

    def failure(self, messages: str) -> UsageError:
        shown = "\n".join(messages.strip().splitlines()[:_MOST_LINES])
        return UsageError(
            f"{self.path.name} does not compile:\n{shown}", "fix it, or pass what it needs with --cxxflags"
        )

    def _read(self, source: str, action: str) -> subprocess.CompletedProcess[str]:
        return self._run(source, action, "-std=c++17", *self.flags, "-x", "c++", "-")

    def _run(self, source: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        try:
            return subprocess.run(
                [*self.command, *arguments], input=source, capture_output=True, text=True, errors="replace"
            )
        except OSError as error:
            raise UsageError(
                f"cannot run the C++ compiler `{shlex.join(self.command)}`: {error.strerror}",
                "install one, or set $CXX",
            ) from None
