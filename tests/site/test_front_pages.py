"""The README and the site's home page show one bug, as the command really prints it."""

import doctest
import re
import shlex
import subprocess
from pathlib import Path

from spec_impl.site.links import with_clone
from spec_impl.spec.markdown import read_page

ROOT = Path(__file__).parents[2]


def blocks(name, language):
    return [block.source for block in read_page(ROOT / name).blocks if block.language == language]


def without_counts(report):
    """They change with the number of inputs. Every other figure is compared."""
    return re.sub(r"[\d,]+ of [\d,]+ tries", "N tries", report)


def test_the_bug_on_the_front_pages_is_what_the_command_prints(opspec, monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.delenv("OPSPEC_SITE", raising=False)
    (session,) = blocks("README.md", "console")
    assert blocks("docs/index.md", "console") == [session]
    command, _, shown = session.partition("\n")
    run = opspec(*shlex.split(command)[2:])
    assert run.status == 1
    assert "got       0.0\n" in shown
    assert doctest.OutputChecker().check_output(without_counts(shown), without_counts(run.out), doctest.ELLIPSIS), (
        run.out
    )


def test_the_readme_quotes_the_kernel_that_it_checks():
    (quoted,) = blocks("README.md", "text")
    assert quoted in (ROOT / "examples/my_sgn.py").read_text()


def test_the_install_blocks_are_shell_with_or_without_an_address():
    home = (ROOT / "docs/index.md").read_text()
    assert with_clone(home, "") == home
    (cloning,) = re.findall(r"(?s)```sh\n(.*?)```", with_clone(home, "https://example.org/a (b).git"))
    assert shlex.split(cloning)[:6] == ["git", "clone", "https://example.org/a (b).git", "opspec", "cd", "opspec"]
    for block in [cloning, *blocks("docs/index.md", "sh"), *blocks("README.md", "sh")]:
        assert subprocess.run(["sh", "-n"], input=block, text=True).returncode == 0, block
