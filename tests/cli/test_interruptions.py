"""A command that is stopped says what it has found, and blames nobody."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from checking import catalog

from spec_impl.check import check_tasks, plan
from spec_impl.cli.signals import StopSignals
from spec_impl.errors import Interrupted
from spec_impl.targets.options import make_target

# A test run that was started in the background ignores Ctrl-C, and would pass that on.
LAUNCH = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); import spec_impl.cli as c; c.main()"
KERNELS = """
import pathlib, time, numpy as np

def hang():
    pathlib.Path("waiting").touch()
    time.sleep(600)

def right(x):
    return np.sign(x)

def wrong_until_it_hangs(x, out=None):
    if out is not None:
        hang()
    return np.where(x == 3, 7, np.sign(x)).astype(x.dtype)

def hangs_in_a_sweep(x, y):
    if "opspec-" in pathlib.Path("/proc/self/maps").read_text() and x.dtype == "uint8":
        hang()
    return np.where((x == 93) & (y == 57), 0, np.maximum(x, y)).astype(np.result_type(x, y))
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("kernels.py").write_text(KERNELS)


def stopped(arguments, number=signal.SIGTERM):
    """Signals the command and then its group, as `timeout` does, once the file `waiting` exists."""
    with subprocess.Popen(
        [sys.executable, "-c", LAUNCH, *arguments.split()],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as command:
        try:
            while not Path("waiting").exists():
                assert command.poll() is None, command.communicate()
                time.sleep(0.02)
            os.kill(command.pid, number)
            os.killpg(command.pid, number)
            out, errors = command.communicate(timeout=120)
        finally:
            command.kill()
    assert command.returncode == 128 + number, errors
    assert not [line for line in errors.splitlines() if " done: " not in line]
    return out


@pytest.mark.parametrize(("number", "jobs"), [(signal.SIGINT, 1), (signal.SIGTERM, 2)])
def test_the_faults_of_a_task_under_way_are_shown_and_no_file_changes(opspec, number, jobs):
    check = "check sgn --target numpy --dtype int8,int16 --timeout 600 --json old.json"
    assert opspec(*check.split(), "--jobs", 1, "--impl", "kernels.py:right").status == 0
    before = Path("old.json").read_bytes()
    files = "--baseline old.json --junit new.xml --markdown new.md"
    out = stopped(f"{check} {files} --jobs {jobs} --impl kernels.py:wrong_until_it_hangs", number)
    assert "fail sgn.positive" in out and "sgn(3)" in out and " pass" not in out
    assert "interrupted" in out.splitlines()[0] and "partial" in out.splitlines()[-1]
    assert Path("old.json").read_bytes() == before and not list(Path().glob("new.*"))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_sweep_shows_its_faults_and_claims_nothing_of_all_inputs():
    check = "check maximum --target numpy --dtype int8,uint8 --timeout 600 --jobs 1 --exhaustive --json new.json"
    out = stopped(f"{check} --impl kernels.py:hangs_in_a_sweep")
    assert "maximum(93, 57)" in out and "partial" in out
    assert "swept" not in out and "No MUST is broken" not in out and not Path("new.json").exists()


@pytest.mark.parametrize(
    "command", ["test 0001-mine.md", "vectors mine --spec 0001-mine.md", "check --target mine.py:A"]
)
def test_a_file_that_is_loading_is_not_blamed(opspec, command):
    opspec("new", "mine")
    Path("0001-mine.md").write_text(Path("0001-mine.md").read_text().replace("```pycon", "```text"))
    Path("mine.py").write_text(f"{KERNELS}\nhang()")
    assert "mine.py" not in stopped(command)


@pytest.mark.parametrize("reaction", ["raise", "raise ImportError from None"])
def test_ctrl_c_during_start_up(reaction):
    Path("typer.py").write_text(f"{KERNELS}\ntry: hang()\nexcept BaseException: {reaction}")
    assert stopped("list", signal.SIGINT) == ""


def test_an_interrupted_task_is_not_said_to_be_done(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("spec_impl.check.run._check", interrupt)
    done = []
    with pytest.raises(Interrupted):
        check_tasks(make_target("numpy"), plan(catalog(), ["sgn"], ["int8"]), done=done.append)
    assert not done


@pytest.fixture
def own_handlers():
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    yield
    for number, handler in handlers.items():
        signal.signal(number, handler)


def test_a_second_signal_does_not_reach_a_command_that_is_leaving(own_handlers):
    signal.signal(signal.SIGTERM, lambda *_: pytest.fail("the second signal was delivered"))
    with StopSignals() as signals:
        signal.raise_signal(signal.SIGTERM)
    signal.raise_signal(signal.SIGTERM)
    assert signals.status == 143


@pytest.mark.parametrize("delay", [0, 0.05], ids=["idle", "busy"])
def test_a_signal_that_comes_in_a_finalizer_is_not_lost(own_handlers, monkeypatch, delay):
    class Doomed:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    # On a busy machine the signal comes again before the hook that asked for it has returned.
    delays, start = [delay], threading.Timer.start
    monkeypatch.setattr(threading.Timer, "start", lambda timer: (start(timer), delays and time.sleep(delays.pop())))
    with StopSignals() as signals:
        Doomed()
        time.sleep(60)
        signals.status = 0
    assert signals.status == 143
