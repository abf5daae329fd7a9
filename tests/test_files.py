import os
import subprocess
import sys
from pathlib import Path

import pytest

from spec_impl.errors import UsageError
from spec_impl.files import read_text, require_writable, write_atomically

LIMIT = 1 << 20


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"), [("", "utf-8"), *(("\ufeff", f"utf-{n}") for n in (8, "16-le", "16-be"))]
)
def test_text_reads_the_same_however_it_was_saved(path, mark, encoding, newline):
    path.write_bytes(f"{mark}−∞{newline}b".encode(encoding))
    assert read_text(path, LIMIT) == "−∞\nb"


@pytest.mark.parametrize("data", ["a\n±".encode("cp1252"), b"a\n\0\0", "a\nb".encode("utf-16")[:-1]])
def test_other_bytes_are_refused_with_their_line(path, data):
    path.write_bytes(data)
    with pytest.raises(UsageError, match="file:2: this is not UTF-8 or UTF-16 text"):
        read_text(path, LIMIT)


def test_the_limit_is_inclusive(path):
    path.write_text("a" * LIMIT)
    assert len(read_text(path, LIMIT)) == LIMIT
    path.write_text("a" * (LIMIT + 1))
    with pytest.raises(UsageError, match="larger than the limit of 1 MiB"):
        read_text(path, LIMIT)


def test_what_cannot_be_read_or_written(path):
    for unreadable in (path, path.parent):
        with pytest.raises(UsageError, match="cannot read"):
            read_text(unreadable, LIMIT)
    for unwritable in (path / "below", path.parent):
        with pytest.raises(UsageError, match="cannot write"):
            require_writable(unwritable)
        with pytest.raises(UsageError, match="cannot write"):
            write_atomically(unwritable, "")
    require_writable(path)
    assert not list(path.parent.iterdir())


def test_writing_keeps_links_and_permissions(path):
    path.write_text("old")
    path.chmod(0o640)
    (link := path.with_name("link")).symlink_to(path)
    write_atomically(link, "−")
    assert (link.is_symlink(), path.read_bytes(), path.stat().st_mode & 0o777) == (True, "−".encode(), 0o640)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    path.write_text("old")
    monkeypatch.setattr(Path, "replace", full)
    with pytest.raises(UsageError, match="No space left"):
        write_atomically(path, "new")
    assert (list(path.parent.iterdir()), path.read_text()) == ([path], "old")


def test_a_pipe_is_written_to_and_not_replaced(path):
    os.mkfifo(path)
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_atomically(path, "text")
        assert reader.read() == "text"


def test_standard_output_that_leads_to_a_log_is_appended_to(path):
    path.write_text("log ")
    script = "from spec_impl.files import *; write_atomically(Path('/dev/stdout'), 'text')"
    with path.open("a") as log:
        subprocess.run([sys.executable, "-c", script], stdout=log, check=True)
    assert path.read_text() == "log text"


@pytest.mark.parametrize("act", [require_writable, lambda path: write_atomically(path, "new")])
def test_a_read_only_file_is_kept_even_by_root(path, act):
    path.write_text("old")
    path.chmod(0o444)
    with pytest.raises(UsageError, match="it is read-only"):
        act(path)
    assert path.read_text() == "old"
