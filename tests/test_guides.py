"""The guides' terminal sessions are run, and must give what the pages show."""

import doctest
import importlib.util
import re
import shlex
from pathlib import Path

import pytest

from spec_impl.check import jobs
from spec_impl.spec.markdown import read_page

ROOT = Path(__file__).parents[1]
GUIDES = ["reviewing.md", "explain.md", "own-rfcs.md", "libraries.md", "frameworks.md"]


def comparable(text):
    """Without what depends on the machine or on the number of inputs."""
    text = re.sub(r"\b(torch|numpy) \d\S*", r"\1", text)
    text = re.sub(r"compiled by .*?(?= →|$)", "compiled", text, flags=re.MULTILINE)
    text = re.sub(r"[\d,]+( values| wrong| of [\d,]+ tries wrong)|\S*specs/\S+md:\d+", "N", text)
    return " ".join(text.replace("-nan", "nan").split())


def run_blocks(opspec, page, wanted):
    ran = 0
    for block in page.blocks:
        if saved := re.search(r'title="(.+)"', page.text.split("\n")[block.place.line - 1]):  # as the reader is told to
            Path(saved[1]).write_text(block.source)
        if block.language != "console" or not wanted(block.needs):
            continue
        for session in re.split(r"(?m)^\$ ", block.source)[1:]:
            command, _, shown = session.partition("\n")
            program, *arguments = shlex.split(command)
            assert program == "opspec"
            run = opspec(*arguments)
            matches = doctest.OutputChecker().check_output(
                comparable(shown), comparable(run.out + run.err), doctest.ELLIPSIS
            )
            assert matches, f"{block.place}: `{command}` now gives\n{run.out}{run.err}"
            ran += 1
    assert ran


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name in ("examples", ".builds"):
        (tmp_path / name).symlink_to(ROOT / name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(jobs, "default_jobs", lambda: 1)  # each job would start the target, or compile the file, anew
    monkeypatch.delenv("OPSPEC_SITE", raising=False)


@pytest.mark.parametrize("guide", GUIDES)
def test_sessions(opspec, folder, tool, guide):
    tool("c++")
    assert importlib.util.find_spec("z3")
    run_blocks(opspec, read_page(ROOT / "docs" / guide), lambda needs: "paddle" not in needs)


@pytest.mark.frameworks
@pytest.mark.parametrize("guide", ["reviewing.md", "own-rfcs.md"])
def test_sessions_with_paddle(opspec, folder, guide):
    run_blocks(opspec, read_page(ROOT / "docs" / guide), lambda needs: "paddle" in needs)
