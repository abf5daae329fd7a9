"""Running the user's C++ compiler on their file."""

import os
import platform
import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from spec_impl.errors import UsageError
from spec_impl.files import real_path, with_home

_MOST_LINES = 20  # of the compiler's messages
_FOR_A_CPU = "-U__CUDA_ARCH__"
# nvcc fuses a * b + c into one operation. On x86 that needs instructions which are off by default.
_AS_ON_A_DEVICE = (
    "-D__CUDA_ARCH__=800",
    "-ffp-contract=fast",
    *(["-march=native"] if platform.machine() == "x86_64" else []),
)
# A repro reads the file when it runs, and so passes once the file is mended.
_READING = (
    r"""__import__("re").sub(r'(?m)^[ \t]*#[ \t]*include[ \t]*[<"]({replaced}).*', "", """
    """open({path!r}, encoding="utf-8-sig", errors="replace").read())"""
)


@dataclass(frozen=True)
class Compiler:
    path: Path = Path()  # the user's file
    command: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()  # the user's
    own_flags: tuple[str, ...] = ()  # these come first, so that the user's can override them

    @staticmethod
    def of(path: Path, flags: str) -> "Compiler":
        path = real_path(with_home(path))
        if not path.is_file():
            raise UsageError(f"there is no file {path}", "give --cpp a C++ source file")
        if not os.access(path, os.R_OK):
            raise UsageError(f"cannot read {path}", "check its permissions")
        if re.search(r'["\n]', str(path)):
            raise UsageError(f"C++ cannot include {path}", "move it to a path without quotation marks")
        try:
            command, options = (tuple(shlex.split(text)) for text in (os.environ.get("CXX") or "c++", flags))
        except ValueError as error:
            raise UsageError(f"cannot read $CXX or --cxxflags: {error}") from None
        device = () if _FOR_A_CPU in options else _AS_ON_A_DEVICE
        return Compiler(path, command, options, ("-std=c++17", "-iquote", str(path.parent), *device))

    def reading(self, header: str, replaced: str) -> str:
        """Returns Python source for the file's text after one of opspec's headers.

        That header stands in for the includes whose names begin with the pattern `replaced`.
        """
        head = f'#include "{Path(__file__).with_name(header)}"\n#line 1 "{self.path}"\n'
        return f"{head!r} + {_READING.format(replaced=replaced, path=str(self.path))}"

    def version(self) -> str:
        return self._run("", "--version").stdout.partition("\n")[0]

    def errors(self, source: str) -> str:
        """The compiler's messages if the source does not compile, and otherwise nothing."""
        done = self._read(source, "-fsyntax-only", "-w")
        return done.stderr.strip() or "the compiler failed" if done.returncode else ""

    def preprocessed(self, source: str) -> list[tuple[str, str]]:
        """Returns each piece of text with the file that it came from, but for the system's headers.

        Comments are gone, and macros are expanded.
        """
        if (done := self._read(source, "-E")).returncode:
            raise self.failure(done.stderr)
        _, *pieces = re.split(r'^# \d+ "(.*)"(.*)$', done.stdout, flags=re.M)
        found = list(zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True))
        # The mark 1 starts a file, and 3 says that it is the system's.
        system = {origin for origin, marks, _ in found if {"1", "3"} <= set(marks.split())}
        return [(origin, text) for origin, _, text in found if origin not in system]

    def failure(self, messages: str) -> UsageError:
        shown = "\n".join(messages.strip().splitlines()[:_MOST_LINES])
        hint = "fix it, or pass what it needs with --cxxflags"
        if _FOR_A_CPU not in self.flags:
            hint += f". It was read as CUDA code: if it is for a CPU, pass --cxxflags={_FOR_A_CPU}"
        return UsageError(f"{self.path.name} does not compile:\n{shown}", hint)

    def _read(self, source: str, *action: str) -> subprocess.CompletedProcess[str]:
        return self._run(source, *action, *self.own_flags, *self.flags, "-x", "c++", "-")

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
