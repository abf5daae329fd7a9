"""`opspec new`, `opspec test --update`, and RFCs from outside the project."""

from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_new_rfc_passes_and_takes_the_next_number(opspec):
    Path("specs").mkdir()
    Path("specs/0041-other.md").touch()
    assert opspec("new", "Leaky-ReLU").status == 0
    text = Path("specs/0042-leaky-relu.md").read_text()
    assert "# RFC 42: leaky_relu" in text
    assert "`example" not in text
    assert opspec("test", "specs/0042-leaky-relu.md").status == 0


def test_new_never_overwrites(opspec):
    Path("0001-mish.md").write_text("mine")
    run = opspec("new", "mish")
    assert (run.status, Path("0001-mish.md").read_text()) == (2, "mine")
    assert "exists already" in run.err


@pytest.mark.parametrize("name", ["sgn", "../up", "2fast", "class", "out", ""])
def test_new_refuses_a_bad_name(opspec, name):
    assert opspec("new", name).status == 2
    assert not list(Path().iterdir())


PAGE = """Text with trailing spaces \t
```pycon
>>> 1 + 1
{two}>>> print("a\\n\\nb")
{lines}>>> x = 3
{nothing}>>> [1, 2, 3]
[1, ...]
```

> - In a quoted list é
>
>   ```pycon
>   >>> int(
>   ...     "x")
{error}>   ```
No newline at the end"""


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]
)
def test_update_changes_only_the_outputs(opspec, encoding, newline):
    def page(**outputs):
        return PAGE.format(**outputs).replace("\n", newline).encode(encoding)

    Path("page.md").write_bytes(page(two="3\n4\n", lines="", nothing="3\n", error=">   0\n"))
    run = opspec("test", "--update", "page.md")
    assert run.status == 0
    assert "updated page.md:3" in run.out
    error = ["Traceback (most recent call last):", "    ...", "ValueError: invalid literal for int() with base 10: 'x'"]
    quoted = "".join(f">   {line}\n" for line in error)
    assert Path("page.md").read_bytes() == page(two="2\n", lines="a\n<BLANKLINE>\nb\n", nothing="", error=quoted)


@pytest.mark.parametrize("example", ["misspelt", "print('```')", "input()", "1 +"])
def test_update_does_not_record_a_slip(opspec, example):
    text = f"```pycon\n>>> {example}\n1\n```\n"
    Path("page.md").write_text(text)
    assert opspec("test", "--update", "page.md").status == 1
    assert Path("page.md").read_text() == text


def test_update_fails_on_an_output_that_keeps_changing(opspec):
    Path("page.md").write_text("```pycon\n>>> import uuid; uuid.uuid4()\n```\n")
    assert opspec("test", "--update", "page.md").status == 1


MAXIMUM = """---
number: 1
title: larger
status: draft
operators:
  larger: {operands: [a, b], dtypes: [int8, float32]}
---

| Clause | Level | a | b | Where | Result | Basis |
|---|---|---|---|---|---|---|
| `larger.value` | MUST | any | any | a ≥ b | a or b | Ours |
| | | any | any | a < b | b | |
| `larger.strict` | MUST | any | any | a > b | a | Ours |
| `larger.nan` | MUST | NaN | any | | NaN | Ours |
| | | any | NaN | | NaN | |
"""


def test_a_team_s_rfc_holds_a_function_to_its_tables(opspec):
    Path("larger.md").write_text(MAXIMUM)
    Path("kernel.py").write_text("import numpy as np\nright = np.maximum\nwrong = np.fmax\n")
    command = ("check", "--spec", "larger.md", "--target", "numpy", "--jobs", 1, "--impl")
    assert opspec(*command, "kernel.py:right").status == 0
    run = opspec(*command, "kernel.py:wrong")
    assert run.status == 1
    assert "fail larger.nan (MUST, edge) in float32" in run.out
    assert "larger.strict accepts 3" in opspec("explain", "larger", 3, 2, "--spec", "larger.md", "--dtype", "int8").out


def test_a_faulty_rfc_is_refused_before_any_check(opspec):
    Path("larger.md").write_text(MAXIMUM.replace("| | | any | any | a < b | b | |\n", ""))
    run = opspec("check", "--spec", "larger.md", "--target", "numpy")
    assert run.status == 2
    assert "larger.md:11: no clause of `larger` covers" in run.err


def test_new_starts_a_reference_that_the_rfc_uses(opspec):
    assert opspec("new", "ramp").status == opspec("test", "0001-ramp.md").status == 0
    Path("ramp.py").write_text(Path("ramp.py").read_text().replace("return 0", "return 1"))
    assert "contradicts the reference" in opspec("test", "0001-ramp.md").out


@pytest.mark.parametrize("name", ["ramp", "select"])
def test_the_reference_takes_the_place_of_neither_a_kernel_nor_a_module(opspec, name):
    Path("ramp.py").write_text("mine")
    assert opspec("new", name).status == opspec("test", f"0001-{name}.md").status == 0
    assert sorted(path.name for path in Path().glob("*.py")) == sorted(["ramp.py", f"{name}_reference.py"])
    assert Path("ramp.py").read_text() == "mine"
