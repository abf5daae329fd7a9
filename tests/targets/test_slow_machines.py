"""Only a worker's own time counts towards a timeout."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from spec_impl import stopwatch
from spec_impl.targets.launch import Launched
from spec_impl.targets.process import Process
from spec_impl.targets.replies import Trouble


@pytest.fixture
def run(tmp_path):
    """Gives the worker's answer to some statements: `done`, or the kind of trouble."""
    process = Process(Launched(Path(sys.executable)), 1 << 40)

    def answer(statements, *limits):
        process.send("evaluate", statements, "'done'")
        reply = process.receive(*limits)
        return reply.kind if isinstance(reply, Trouble) else reply

    assert answer(f"import ctypes, os, subprocess, sys, threading; sys.path.append({str(tmp_path)!r})", 600) == "done"
    yield answer
    process.stop()


def counted(monkeypatch, seconds, share, is_held_up, step=0.25):
    """A stopwatch after this many seconds on a pretended clock, with the worker getting `share` of a processor."""
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(stopwatch, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(stopwatch, "look_at", lambda _: (100 + share * clock.now, is_held_up))
    watch = stopwatch.Stopwatch(0)
    while clock.now <= seconds:
        watch.update()
        clock.now += step
    return watch


@pytest.mark.parametrize(
    ("share", "is_held_up", "seconds"),
    [(1, True, 40), (8, True, 40), (0, False, 40), (0.01, False, 40), (0.1, True, 4), (0, True, 0)],
    ids=["spinning", "in many threads", "sleeping", "polling", "starved", "stopped"],
)
def test_what_counts(monkeypatch, share, is_held_up, seconds):
    assert counted(monkeypatch, 40, share, is_held_up).seconds == pytest.approx(seconds)


def test_a_worker_that_stays_stopped_has_hung(monkeypatch):
    assert not counted(monkeypatch, 399, 0, True).is_past(20)
    assert counted(monkeypatch, 401, 0, True).is_past(20)


def test_a_suspended_checker_does_not_blame_the_worker(monkeypatch):
    assert not counted(monkeypatch, 3600, 0, False, step=3600).is_past(2)


@pytest.mark.parametrize(
    "hang", ["while True: pass", "threading.Event().wait()", "ctypes.PyDLL(None).pause()", "os.system('sleep 600')"]
)
@pytest.mark.parametrize("limits", [(0.3,), (3600, 0.3)], ids=["full", "shortened"])
def test_hangs_are_found(run, hang, limits):
    assert run(hang, *limits) == "timeout"


@pytest.mark.parametrize(
    "statements",
    [
        "os.system(f'kill -STOP {os.getpid()}; sleep 1.5; kill -CONT {os.getpid()}')",
        "os.system('(sleep 1.5; kill -CONT $$) & kill -STOP $$')",
    ],
    ids=["the worker", "a process that it waits for"],
)
def test_being_stopped_is_no_hang(run, statements):
    assert run(statements, 0.7) == "done"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells a thread's state")
def test_a_thread_that_wants_a_processor_is_seen():
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as spinning:
        is_held_up = stopwatch.look_at(spinning.pid)[1]
        spinning.kill()
    assert is_held_up


def test_an_import_meets_only_the_full_limit(run, tmp_path):
    (tmp_path / "slow.py").write_text("import time; time.sleep(2)")
    (tmp_path / "endless.py").write_text("import time; time.sleep(600)")
    assert run("import slow", 3600, 0.8) == "done"
    assert run("import endless", 1, 0.8) == "timeout"


def test_a_failed_import_does_not_excuse_a_later_hang(run):
    statements = "try: import absent\nexcept ImportError as error: kept = error\nthreading.Event().wait()"
    assert run(statements, 3600, 0.3) == "timeout"
