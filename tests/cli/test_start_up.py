"""A check imports torch early and once, and starts no more workers than it needs."""

import os
import subprocess
import sys

import pytest

from spec_impl.targets import launch

needs_template = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a template")


def recorded(monkeypatch, kind):
    """The processes of this kind that start from now on."""
    started, original = [], kind.__init__

    def counted(self, *arguments):
        original(self, *arguments)
        started.append(self.process)

    monkeypatch.setattr(kind, "__init__", counted)
    return started


def test_nothing_slow_is_imported_before_the_worker_starts():
    script = "import sys, spec_impl.cli.commands; assert not {'numpy', 'yaml', 'markdown_it'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_the_later_imports_do_not_cost_the_head_start():
    script = """
from spec_impl.targets.launch import _conditions
before = _conditions(None)
import spec_impl.testing, spec_impl.report.terminal
assert _conditions(None) == before
"""
    bare = {name: value for name, value in os.environ.items() if name in ("PATH", "PYTHONPATH")}
    assert subprocess.run([sys.executable, "-c", script], env=bare).returncode == 0


def test_the_first_worker_lists_a_library_and_answers_every_task(opspec, monkeypatch, tmp_path):
    workers = recorded(monkeypatch, launch.Launched)
    (tmp_path / "k.py").write_text("def negative(x): return -x")
    assert opspec("check", "--impl", tmp_path / "k.py", "--dtype", "int8,int16", "--quick").status == 0
    (worker,) = workers
    assert worker.returncode is not None


@needs_template
def test_a_template_that_is_never_needed_is_stopped(opspec, monkeypatch, tmp_path):
    templates = recorded(monkeypatch, launch._Template)
    monkeypatch.chdir(tmp_path)
    assert opspec("check", "tanhh").status == 2
    (template,) = templates
    assert template.returncode is not None
