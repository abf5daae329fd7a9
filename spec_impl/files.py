"""Reading files as people save them, and writing them whole or not at all."""

import codecs
import os
import tempfile
from collections.abc import Hashable, Iterable
from contextlib import suppress
from pathlib import Path

from spec_impl.errors import UsageError

# A kernel or a reference may import or include any such file, and opspec cannot tell which ones it does.
_SOURCE_SUFFIXES = (".py", ".c", ".cc", ".cpp", ".cxx", ".cu", ".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl")


def real_path(path: Path) -> Path:
    """The absolute path, with its links followed. The file need not exist, but it must be possible to look for it."""
    real = Path(os.path.realpath(path))  # `resolve` raises a RuntimeError for a link loop, before Python 3.13
    try:
        real.stat()
    except FileNotFoundError:
        pass
    except OSError as error:
        raise UsageError(f"cannot use {_abridged(path)}: {error.strerror}", "check the path and its links") from None
    return real


def with_home(path: str | Path) -> Path:
    """Expands `~`. An unknown user's stays as it is, as in a shell, where `Path.expanduser` would raise."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def _abridged(path: Path) -> str:
    text = str(path)
    return text if len(text) <= 200 else f"{text[:100]}…{text[-100:]}"


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        hint = "give the path of a file that you can read"
        raise UsageError(f"cannot read {_abridged(path)}: {error.strerror}", hint) from None
    if len(data) > limit:
        raise UsageError(f"{path} is larger than the limit of {limit >> 20} MiB", "check that this is the right file")
    return data


def encoding_of(data: bytes) -> str:
    """The codec that reads `data` and writes it back unchanged, byte order mark included."""
    return {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}.get(data[:2], "utf-8")


def read_text(path: Path, limit: int) -> str:
    """A UTF-8 or UTF-16 file's text, with no byte order mark and with plain newlines."""
    data = read_bytes(path, limit)
    try:
        text = data.decode(encoding_of(data))
    except UnicodeDecodeError as error:
        raise _not_text(path, data[: error.start].decode(encoding_of(data))) from None
    if "\0" in text:
        raise _not_text(path, text.partition("\0")[0])
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _not_text(path: Path, readable: str) -> UsageError:
    line = readable.count("\n") + 1
    return UsageError(f"{path}:{line}: this is not UTF-8 or UTF-16 text", "save the file as UTF-8")


def require_writable(path: Path) -> None:
    """Fail now, and not after a long run, if `write_atomically` would."""
    try:
        with suppress(FileNotFoundError):
            path.stat()  # `is_dir` and `exists` hide a link loop
        if path.is_dir():
            raise UsageError(f"cannot write {path}: it is a folder", "give the name of a file")
        if not _is_stream(path):
            _require_not_read_only(path)
            tempfile.TemporaryFile(dir=real_path(path).parent).close()
    except OSError as error:
        hint = "choose a folder that you can write to"
        raise UsageError(f"cannot write {_abridged(path)}: {error.strerror}", hint) from None


def require_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Fail now unless each output can be written, and is neither an input nor another output, by any name."""
    taken = {_identity(path): path for path in inputs if path}
    for path in filter(None, outputs):
        require_writable(path)
        hint = "give each output a file of its own"
        if (other := taken.get(_identity(path))) and not path.is_char_device():
            also = "" if other == path else f" (it is also {other})"
            raise UsageError(f"{path} is named twice, and would be overwritten{also}", hint)
        if path.is_file() and real_path(path).suffix in _SOURCE_SUFFIXES:
            raise UsageError(f"{path} is source code, and would be overwritten", hint)
        taken[_identity(path)] = path


def _identity(path: Path) -> Hashable:
    """Returns a key that is the same for a file's symbolic links, hard links and spellings in another case."""
    real = real_path(path)
    if not path.exists():
        return real
    status = path.stat()
    return status.st_dev, status.st_ino


def write_atomically(path: Path, content: str | bytes) -> None:
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    try:
        if _is_stream(path):
            with path.open("ab") as stream:
                stream.write(data)
        else:
            _require_not_read_only(path)
            _replace(real_path(path), data)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def write_all(contents: Iterable[tuple[Path, str | bytes]]) -> None:
    """A file that cannot be written does not cost the others. The first error is raised at the end."""
    errors = []
    for path, content in contents:
        try:
            write_atomically(path, content)
        except UsageError as error:
            errors.append(error)
    if errors:
        raise errors[0]


def _require_not_read_only(path: Path) -> None:
    """Replacing a file needs only the right to write to its folder. Root has every right, so the mode counts too."""
    if path.exists() and not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
        raise UsageError(f"cannot write {path}: it is read-only", "make it writable, or choose another file")


def _is_stream(path: Path) -> bool:
    """A pipe or a device, which must never be replaced. /dev/stdout is one even when it leads to a file."""
    return path.exists() and (not path.is_file() or str(path.parent) in ("/dev", "/dev/fd"))


def _replace(path: Path, data: bytes) -> None:
    draft = path.with_name(f".{os.getpid()}.opspec.tmp")
    try:
        draft.write_bytes(data)
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
