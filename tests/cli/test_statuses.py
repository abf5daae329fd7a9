"""Status 1 says that something is at fault in what was checked, whatever else goes wrong."""

import os
import shlex
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from spec_impl.cli import output
from spec_impl.spec.catalog import Catalog

CHECK = "check sgn --target numpy --dtype int8 --jobs 1"
STORED = Path(__file__).parents[1] / "results" / "format-1.json"
needs_a_full_device = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("page.md").write_text("```pycon\n>>> import sys; print('noise', file=sys.stderr)\n```")
    Path("wrong.py").write_text("def sgn(x): return x")
    Path("r.json").write_bytes(STORED.read_bytes())


def shell(arguments, **streams):
    command = f"{shlex.quote(sys.executable)} -m spec_impl {arguments}"
    return subprocess.run(command, shell=True, text=True, **{"stderr": subprocess.PIPE} | streams)


@pytest.mark.parametrize(
    "arguments",
    [
        CHECK,
        "diff r.json r.json",
        "vectors sgn",
        "explain sgn 1",
        "prove 'a == a'",
        "test page.md",
        "new mine",
        "list",
        "show sgn",
        "--version",
        "check --help",
    ],
)
def test_a_reader_that_has_left_changes_nothing(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        run = shell(arguments, stdout=pipe)
    assert (run.returncode, "error" in run.stderr.lower()) == (0, False)


@needs_a_full_device
@pytest.mark.parametrize(
    ("redirection", "status"),
    [(">&-", 0), ("<&- >&- 2>&-", 0), ("2>/dev/full", 0), (">/dev/full", 2), (">/dev/full 2>&1", 2)],
)
def test_the_files_are_written_whatever_the_streams_are(redirection, status):
    run = shell(f"{CHECK} --jobs 2 --dtype int16 --json new.json --junit new.xml {redirection}")
    assert (run.returncode, "Traceback" in run.stderr) == (status, False)
    assert ("standard output: No space left" in run.stderr) == (redirection == ">/dev/full")
    assert Path("new.json").exists() and Path("new.xml").exists()


@needs_a_full_device
@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (f"{CHECK} --impl wrong.py:sgn >/dev/full", 1),
        ("vectors sgn >/dev/full", 2),
        ("test page.md 2>/dev/full", 0),
        ("show absent 2>/dev/full", 2),
        ("show --absent 2>/dev/full", 2),
    ],
)
def test_a_full_stream(arguments, status):
    run = shell(arguments)
    assert (run.returncode, "Traceback" in run.stderr) == (status, False)


@needs_a_full_device
def test_one_file_that_cannot_be_written_does_not_cost_the_others(opspec):
    run = opspec(*CHECK.split(), "--json", "/dev/full", "--junit", "new.xml")
    assert (run.status, "No space left" in run.err, Path("new.xml").exists()) == (2, True, True)


@pytest.mark.parametrize(
    ("path", "cause"),
    [("loop", "symbolic links"), ("loop/a", "symbolic links"), ("x" * 5000, "too long"), ("r.json/a", "a directory")],
    ids=["loop", "below a loop", "long", "below a file"],
)
@pytest.mark.parametrize(
    "arguments",
    [
        *(f"{CHECK} {flag} @" for flag in ("--spec", "--python", "--json", "--junit", "--markdown", "--baseline")),
        f"{CHECK} --impl @:sgn",
        f"{CHECK} --baseline r.json --json @",
        "check --cpp @",
        "diff @ r.json",
        "diff r.json @ --markdown out.md",
        "diff r.json r.json --markdown @",
        "vectors sgn --spec @",
        "vectors sgn --output @",
        "explain sgn 1 --spec @",
        "explain sgn 1 --target numpy --python @",
        "test @",
        *(f"bench sgn {flag} @" for flag in ("--json", "--plot", "--page")),
    ],
)
def test_a_path_that_leads_nowhere(opspec, arguments, path, cause):
    Path("loop").symlink_to("loop")
    run = opspec(*arguments.replace("@", path).split())
    assert run.status == 2
    assert cause in run.err and "Traceback" not in run.err and len(run.err) < 500


@pytest.mark.parametrize(
    "arguments", ["--python ~nobody-here/a", "--impl ~nobody-here/a.py:sgn", "--cpp ~nobody-here/a"]
)
def test_the_home_of_an_unknown_user(opspec, arguments):
    run = opspec("check", *arguments.split())
    assert run.status == 2 and "there is no" in run.err


def test_a_link_loop_that_a_page_or_a_folder_leads_to(opspec):
    opspec("new", "mine")
    for name, arguments in {"mine.py": ["vectors", "mine", "--spec", "0001-mine.md"], "page.md": ["test", "."]}.items():
        Path(name).unlink()
        Path(name).symlink_to(name)
        run = opspec(*arguments)
        assert run.status == 2 and "symbolic links" in run.err and "Traceback" not in run.err


@pytest.mark.parametrize("error", [KeyError, EOFError, BrokenPipeError, MemoryError, GeneratorExit])
def test_a_bug_in_opspec_is_no_verdict(opspec, monkeypatch, error):
    def fail():
        raise error

    monkeypatch.setattr(Catalog, "load", fail)
    run = opspec("list")
    assert run.status == 2
    assert error.__name__ in run.err and "this is a bug" in run.err


@pytest.mark.parametrize(
    "arguments",
    [
        f"{CHECK} --target torch",
        f"{CHECK} --json a --json=b",
        f"{CHECK} --baseline r.json --baseline b",
        "check --cpp a.cpp --cpp b.cpp",
        "diff r.json r.json --markdown a --markdown b",
        "vectors sgn -o a --output b",
        "explain sgn -1 --dtype int8 --dtype int16",
        "prove -a==-a --bits 8 --bits 16",
        "bench --device cpu --device cuda",
    ],
)
def test_an_option_with_two_values_is_refused(opspec, arguments):
    run = opspec(*arguments.split())
    assert run.status == 2 and "takes one value, and was given" in run.err


def test_options_that_may_come_twice(opspec):
    run = opspec(*CHECK.split(), "--target", "numpy", "--timeout", 50, "--timeout", 60)
    assert run.status == 0
    assert " note: --timeout takes one value, and was given `50` and `60`: the last is used" in run.err


def test_a_log_gets_a_line_of_progress_now_and_then(monkeypatch, capsys):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(output, "time", SimpleNamespace(monotonic=lambda: clock.now))
    with output.progress(5) as advance:
        for seconds in (1, 9, 12, 21, 22):
            clock.now = seconds
            advance("sgn")
    with output.long_progress() as update:
        for seconds, done in ((23, 100), (42, 1000)):
            clock.now = seconds
            update("abs", done, 4000)
    assert capsys.readouterr().err.splitlines() == [
        "[0:00:12] 3 of 5 done: sgn",
        "[0:00:22] 5 of 5 done: sgn",
        "[0:00:20] 1,000 of 4,000 inputs done: 0:01:00 left  abs",
    ]
