"""The guides' `console` blocks are run, and must give what the pages show. An `sh` block is too slow to run.

tests/cli/test_prove.py runs those of prove.md, and tests/site/test_front_pages.py those of the front pages.
"""

import doctest
import importlib.util
import re
import shlex
from pathlib import Path

import pytest
import typer

from spec_impl import check
from spec_impl.cli.commands import app
from spec_impl.spec.markdown import read_page
from spec_impl.sweep import large

ROOT = Path(__file__).parents[1]
PAGES = {path.name: read_page(path) for path in sorted((ROOT / "docs").glob("*.md"))}
NOT_GUIDES = {"benchmarks.md", "index.md", "prove.md"}

# What depends on the machine, on the number of inputs or on an RFC's layout, and the text that stands for it.
MASKS = {
    r"\b(torch|numpy) \d\S*": r"\1",
    r"[\d,]+ (values|of [\d,]+ tries wrong)": "N",
    # Of a sample. That of all inputs is compared.
    r"(worst error in \w+:) [\d.]+ (ULP, at \w+)\(.*\)": r"\1 N \2",
    r"large array of [\d,]+": "large array of N",
    r"\S*specs/\S+md:\d+": "LINK",
    r"-nan": "nan",
}


def comparable(text):
    for pattern, mask in MASKS.items():
        text = re.sub(pattern, mask, text)
    return " ".join(text.split())


def is_selected(block, with_paddle):
    return block.language == "console" and ("paddle" in block.needs) == with_paddle


def guides(with_paddle):
    return [
        name
        for name, page in PAGES.items()
        if name not in NOT_GUIDES and any(is_selected(block, with_paddle) for block in page.blocks)
    ]


def run_blocks(opspec, page, with_paddle):
    for block in page.blocks:
        if saved := re.search(r'title="(.+)"', page.text.split("\n")[block.place.line - 1]):  # as the reader is told to
            Path(saved[1]).write_text(block.source)
        if not is_selected(block, with_paddle):
            continue
        before, *sessions = re.split(r"(?m)^\$ ", block.source)
        assert not before, f"{block.place}: a console block starts with a command"
        for session in sessions:
            command, _, shown = session.partition("\n")
            program, *arguments = shlex.split(command)
            assert program == "opspec"
            run = opspec(*arguments)
            matches = doctest.OutputChecker().check_output(
                comparable(shown), comparable(run.out + run.err), doctest.ELLIPSIS
            )
            assert matches, f"{block.place}: `{command}` now gives\n{run.out}{run.err}"
            assert run.status != 2 or shown.startswith("error:"), f"{block.place}: `{command}` gives\n{run.err}"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name in ("examples", ".builds"):
        (tmp_path / name).symlink_to(ROOT / name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(check, "default_jobs", lambda: 1)  # each job would start the target, or compile the file, anew
    monkeypatch.setattr(large, "LENGTH", 2**17)  # in place of an array of gigabytes
    monkeypatch.delenv("OPSPEC_SITE", raising=False)


@pytest.mark.parametrize("guide", guides(with_paddle=False))
def test_sessions(opspec, folder, tool, guide):
    tool("c++")
    assert importlib.util.find_spec("z3")
    run_blocks(opspec, PAGES[guide], with_paddle=False)


@pytest.mark.frameworks
@pytest.mark.parametrize("guide", guides(with_paddle=True))
def test_sessions_with_paddle(opspec, folder, guide):
    run_blocks(opspec, PAGES[guide], with_paddle=True)


def test_commands_that_are_not_run_have_real_options():
    commands = typer.main.get_command(app).commands
    blocks = [block for page in PAGES.values() for block in page.blocks if block.language == "sh"]
    lines = [line for block in blocks for line in block.source.splitlines() if line.startswith("opspec ")]
    assert lines
    for line in lines:
        _, name, *arguments = shlex.split(line, comments=True)
        known = {flag for parameter in commands[name].params for flag in parameter.opts}
        assert {word for word in arguments if word.startswith("--")} <= known, line
