import subprocess
import sys

import pytest
from spec.example import RFC, edited, saved

from spec_impl.authoring import doctests
from spec_impl.spec import catalog


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_good_page(opspec, tmp_path):
    saved(RFC + "<!-- needs: absent -->\n```pycon\n>>> 1\n```\n", tmp_path)
    run = opspec("test", "rfc.md", "./rfc.md")
    assert (run.status, run.err) == (0, "")
    assert run.out.splitlines() == [
        "pass    rfc.md: 1 example, 4 clauses, 1 skipped block",
        "skipped rfc.md:28: needs absent, which is not installed",
        "",
        "1 example, 4 clauses, 1 skipped block",
    ]


def test_faults_in_clauses_and_examples_are_all_shown(opspec, tmp_path):
    saved(edited("-(2)", "print('  a\\nb')", edited("SHOULD", "MAY")), tmp_path)
    run = opspec("test", "rfc.md")
    assert (run.status, run.err) == (1, "")
    assert run.out.splitlines() == [
        "fail    rfc.md: 1 example, 2 failures",
        "",
        "rfc.md:20: `MAY` is not a level",
        "  help      choose from MUST, SHOULD, variant, open, or write `variant, off by default`",
        "",
        "rfc.md:24: the example gave another output",
        "  example   print('  a\\nb')",
        "  expected  -2",
        "  got         a",
        "            b",
        "",
        "1 example, 2 failures",
    ]


def test_a_folder_is_searched_but_not_its_hidden_folders(opspec, tmp_path):
    for folder, text in {"specs": RFC, ".venv": "```python\n```"}.items():
        (tmp_path / folder).mkdir()
        saved(text, tmp_path / folder)
    run = opspec("test", ".")
    assert (run.status, run.out.splitlines()[0]) == (0, "pass    specs/rfc.md: 1 example, 4 clauses")


SHARED = """---
{number: 1, title: Shared, status: draft}
---
| Clause | Level | Rule | Check | Basis |
|---|---|---|---|---|
| `conventions.dtype` | MUST | A rule. | `result_dtype` | A basis. |
"""


@pytest.mark.parametrize(("text", "name"), [(RFC, "negative"), (SHARED, "conventions.dtype")], ids=["operator", "ID"])
def test_a_name_in_two_rfcs(opspec, tmp_path, monkeypatch, text, name):
    first, second = (saved(text, tmp_path, f"000{number}-a.md") for number in (1, 2))
    message = f"0002-a.md:6: `{name}` is also defined at 0001-a.md:6"
    assert opspec("test", second).status == 0
    run = opspec("test", first, second)
    assert run.status == 1 and message in run.out
    monkeypatch.setattr(catalog, "SPECS", tmp_path)  # one of the project's RFCs is held against all the others
    assert message in opspec("test", second).out


@pytest.mark.parametrize(
    ("text", "cause"),
    [(None, "cannot read"), ("\0", "not UTF-8"), ("", "nothing was tested"), ("Only prose.", "nothing was tested")],
)
def test_what_cannot_be_tested_is_bad_usage(opspec, tmp_path, text, cause):
    if text is not None:
        saved(text, tmp_path)
    run = opspec("test", "rfc.md")
    assert (run.status, run.out) == (2, "")
    assert cause in run.err


def test_sigterm_is_not_taken_for_a_failed_example(tmp_path):
    saved("```pycon\n>>> import os, signal; os.kill(os.getppid(), signal.SIGTERM); signal.pause()\n```", tmp_path)
    run = subprocess.run([sys.executable, "-m", "spec_impl", "test", "rfc.md"], capture_output=True)
    assert (run.returncode, run.stdout) == (143, b"")


def page_of(*blocks):
    return "".join(f"```pycon\n{source}\n```\n" for source in blocks)


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ("os._exit(0)", "exited with status 0"),
        ("ctypes.string_at(0)", "died of signal 11"),
        ("os.kill(os.getpid(), 15)", "died of signal 15"),
        ("os.killpg(0, 9)", "died of signal 9"),
        ("os._exit(3) if os.fork() else signal.pause()", "exited with status 3"),
        ("raise KeyboardInterrupt", "died of signal 2"),
    ],
)
def test_an_example_that_ends_its_process_fails_and_later_pages_run(opspec, tmp_path, ending, cause):
    setup = ">>> import ctypes, os, resource, signal; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))"
    saved(page_of(setup, f">>> 1\n2\n>>> {ending}", ">>> os.sep\n'/'"), tmp_path, "a.md")
    saved(page_of(">>> 1\n1"), tmp_path, "b.md")
    run = opspec("test", "a.md", "b.md")
    assert run.status == 1
    assert "a.md:5: the example gave another output" in run.out
    assert "a.md:7: the example raised" in run.out and cause in run.out
    assert "skipped a.md:9: an earlier example ended the process" in run.out
    assert "pass    b.md: 1 example" in run.out


def test_the_end_of_a_process_is_not_written_into_the_page(opspec, tmp_path):
    page = saved(text := page_of(">>> import os; os._exit(0)"), tmp_path)
    assert (opspec("test", "--update", page).status, page.read_text()) == (1, text)


def test_an_example_that_cannot_be_interrupted_fails(opspec, tmp_path, monkeypatch):
    monkeypatch.setattr(doctests, "TIME_LIMIT", 0.5)
    run = opspec("test", saved(page_of(">>> import ctypes; ctypes.PyDLL(None).pause()"), tmp_path))
    assert run.status == 1 and "the block ran for more than 0.5 s" in run.out


def test_a_block_that_is_no_doctest_is_reported_from_the_other_process(opspec, tmp_path):
    run = opspec("test", saved(page_of(">>> 1  # doctest: +SKIP"), tmp_path))
    assert run.status == 1 and "rfc.md:2: `+SKIP` gives no reason\n  help      put" in run.out


def test_the_examples_clean_up_after_themselves(opspec, tmp_path):
    page = saved(page_of(">>> import tempfile; folder = tempfile.TemporaryDirectory(dir='.')"), tmp_path)
    assert (opspec("test", page).status, list(tmp_path.iterdir())) == (0, [page])
