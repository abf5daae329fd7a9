"""A check starts its worker early, and starts no more workers than it needs."""

import subprocess
import sys

import pytest

from spec_impl.targets import launch


@pytest.fixture
def workers(monkeypatch):
    started, original = [], launch.Launched.__init__

    def counted(self, python):
        original(self, python)
        started.append(self.process)

    monkeypatch.setattr(launch.Launched, "__init__", counted)
    return started


def test_nothing_slow_is_imported_before_the_worker_starts():
    script = "import sys, spec_impl.cli.commands; assert not {'numpy', 'yaml', 'markdown_it'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_the_first_worker_lists_a_library_and_answers_every_task(opspec, workers, tmp_path):
    (tmp_path / "k.py").write_text("def negative(x): return -x")
    assert opspec("check", "--impl", tmp_path / "k.py", "--dtype", "int8,int16", "--quick").status == 0
    (worker,) = workers
    assert worker.returncode is not None


def test_a_worker_that_is_never_needed_is_stopped(opspec, workers):
    assert opspec("check", "tanhh").status == 2
    (worker,) = workers
    assert worker.returncode is not None
