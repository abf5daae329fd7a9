import sys
from pathlib import Path
from textwrap import indent

import pytest
from spec.example import saved

from spec_impl.authoring import doctests
from spec_impl.spec.markdown import read_page

WRONG = "```pycon\n>>> 1 + 1\n3\n```\n"


@pytest.fixture
def run(tmp_path):
    return lambda text: doctests.run_page(read_page(saved(text, tmp_path)))


def block(source):
    return f"```pycon\n{source}\n```\n"


@pytest.mark.parametrize(
    ("opening", "margin"),
    [
        ("Text", ""),
        ("- item", "  "),
        ("1. item", "    "),
        ("> quote", "> "),
        ("!!! note", "    "),
        ('???+ note "Title"', "    "),
        ('=== "Tab"', "    "),
        ('=== "Tab"', "\t"),
        ('!!! note\n\n    === "Tab"', "        "),
        ("<details markdown>", ""),
    ],
)
def test_a_fence_is_found_wherever_it_stands(run, opening, margin):
    ((mismatch,),) = (result.mismatches for result in run(f"{opening}\n\n{indent(WRONG, margin)}"))
    assert (mismatch.place.line, mismatch.expected, mismatch.got) == (4 + opening.count("\n"), "3\n", "2\n")


@pytest.mark.parametrize("fence", ["~~~pycon", "```` PyCon", '```pycon title="a"', "```{.pycon}"])
def test_other_ways_to_open_a_fence(run, fence):
    assert run(f"{fence}\n>>> 1\n2\n")[0].mismatches


def test_blocks_share_a_namespace_and_pages_do_not(run):
    results = run(block(">>> def f():\n...     return later") + block(">>> later = 5\n\n>>> f()\n5"))
    assert [(result.examples, result.mismatches) for result in results] == [(1, ()), (2, ())]
    assert "NameError" in run(block(">>> later"))[0].mismatches[0].got


@pytest.mark.parametrize(
    ("source", "got"),
    [
        (">>> 'abcd'\n'a...'", None),
        ('>>> print(\'=== "a"\')\n=== "a"', None),
        (">>> 1 / 0\nTraceback (most recent call last):\nZeroDivisionError: ...", None),
        (">>> 1 / 0\nTraceback (most recent call last):\nKeyError: ...", "last):\nZeroDivisionError: division by"),
        (">>> print('a \\nb')  \na\nb  ", None),
        (">>> print('a  b')\na b", "a  b"),
        (">>> 1 < 2\n1", "True"),
        (">>> 1 +", "SyntaxError"),
        (">>> import sys; sys.exit(0)", "SystemExit: 0"),
        (">>> exit()", "SystemExit"),
        (">>> import sys; list(sys.stdin)", "cannot read input"),
        (">>> while True:\n...     try: input()\n...     except Exception: pass", "cannot read input"),
    ],
)
def test_outcomes(run, source, got):
    stdin = sys.stdin
    first, second = run(block(source) + WRONG)
    assert [got in mismatch.got for mismatch in first.mismatches] == ([True] if got else [])
    assert second.mismatches
    assert sys.stdin is stdin


def test_endless_examples_are_stopped(run, monkeypatch):
    monkeypatch.setattr(doctests, "TIME_LIMIT", 0.2)
    (result,) = run(block(">>> while True: pass\n>>> import time; time.sleep(60)"))
    assert [mismatch.got for mismatch in result.mismatches] == ["Stopped: the block ran for more than 0.2 s\n"] * 2


def test_a_page_cannot_move_the_next_one(run):
    before = Path.cwd()
    run(block(">>> import os; os.chdir('..')"))
    assert Path.cwd() == before


def test_a_block_that_needs_what_is_missing_is_skipped_with_the_reason(run):
    skipped, unmarked, met = run(f"<!-- needs: json, absent -->\n{WRONG}{WRONG}<!-- Needs: json -->\n\n{WRONG}")
    assert (skipped.skipped, skipped.mismatches) == ("needs absent, which is not installed", ())
    assert unmarked.mismatches and met.mismatches


@pytest.mark.parametrize(
    ("source", "line", "cause"),
    [
        ("1 + 1", 1, "no `>>>` example"),
        (">>> 1\n1\n>>>2", 4, "lacks blank after >>>"),
        (">>> x = 1\n\n42", 4, "not part of an example"),
        ("x = 1\n>>> 1\n1", 2, "not part of an example"),
        (">>> 1  # doctest: +SKIP", 2, "gives no reason"),
        (">>> 1  # doctest: +NOTHING", 2, "invalid option"),
    ],
)
def test_a_block_that_is_no_doctest_is_an_error_and_the_next_still_runs(run, source, line, cause):
    first, second = run(block(source) + WRONG)
    assert f"rfc.md:{line}: " in str(first.error) and cause in str(first.error)
    assert second.mismatches


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("```python\nx = 1\n```", [1]),
        ("- a\n\n  ```Py\n  x = 1\n  ```", [3]),
        ("```pycno\n# one\n>>> 1\n```", [3]),
        ("a\n\n    >>> 1\n    1", [3]),
        (">>> 1\n1", [1]),
        (f"<details>\n{WRONG}", [3]),
        (f"```text\nunclosed\n\n{WRONG}", [5]),
        (f"````markdown\n{WRONG}````", []),
        (f"{WRONG}```cpp\nreturn x >> 1;\n```", []),
    ],
)
def test_python_that_nothing_runs_is_an_error(text, lines, tmp_path):
    errors = doctests.code_never_run(read_page(path := saved(text, tmp_path)))
    assert [str(error).split(": ")[0] for error in errors] == [f"{path}:{line}" for line in lines]
