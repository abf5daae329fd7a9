"""A check that is stopped leaves no process and no file."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from spec_impl.check.jobs import spread
from spec_impl.targets.options import make_target

UNRULY = Path(__file__).with_name("unruly.py")


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("stop", "jobs", "status"),
    [("SIGINT", 1, 130), ("SIGINT", 2, 130), ("SIGTERM", 1, 143), ("SIGTERM", 2, 143), ("SIGKILL", 1, -9)],
)
def test_stopping(stop, jobs, status, tmp_path):
    (output := tmp_path / "output").mkdir()
    (output / "report.json").write_text("earlier")
    options = f"check sgn --target numpy --timeout 600 --jobs {jobs} --json report.json --junit report.xml".split()
    # A test run that was started in the background ignores Ctrl-C, and would pass that on.
    launch = "import signal, spec_impl.cli as c; signal.signal(signal.SIGINT, signal.default_int_handler); c.main()"
    with subprocess.Popen(
        [sys.executable, "-c", launch, *options, "--impl", f"{UNRULY}:always_hangs"],
        cwd=output,
        env=os.environ | {"STARTS": str(tmp_path / "starts")},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as command:
        try:
            wait_until(lambda: len(list(tmp_path.glob("hanging-*"))) == 2 * jobs or command.poll() is not None)
            # A terminal signals the whole group, and `kill` only the command.
            (os.killpg if stop == "SIGINT" else os.kill)(command.pid, signal.Signals[stop])
            out, errors = command.communicate(timeout=120)  # the pipe stays open while a job lives
        finally:
            command.kill()
    assert (command.returncode, errors.strip()) == (status, b"")
    assert (b"interrupted before it had any result" in out) == (stop != "SIGKILL")
    wait_until(lambda: not any(is_running(path.name.removeprefix("hanging-")) for path in tmp_path.glob("hanging-*")))
    assert {path.name: path.read_text() for path in output.iterdir()} == {"report.json": "earlier"}


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("stop", "send", "jobs", "status"),
    [
        ("SIGKILL", os.kill, 1, -9),
        ("SIGKILL", os.kill, 2, -9),
        ("SIGKILL", os.killpg, 2, -9),
        ("SIGHUP", os.kill, 1, 129),
        ("SIGHUP", os.killpg, 2, 129),
    ],
)
def test_no_process_is_left_while_the_target_holds_the_gil(stop, send, jobs, status, tmp_path):
    options = f"check sgn --target numpy --timeout 600 --jobs {jobs}".split()
    launch = "import signal, spec_impl.cli as c; signal.signal(signal.SIGHUP, signal.SIG_DFL); c.main()"  # as above
    with subprocess.Popen(
        [sys.executable, "-c", launch, *options, "--impl", f"{UNRULY}:always_hangs_holding_the_gil"],
        env=os.environ | {"STARTS": str(tmp_path / "starts")},
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as command:
        try:
            wait_until(lambda: len(list(tmp_path.glob("hanging-*"))) == 2 * jobs)
            family = psutil.Process(command.pid).children(recursive=True)
            send(command.pid, signal.Signals[stop])
            assert command.wait(120) == status
        finally:
            command.kill()
    wait_until(lambda: not any(is_running(process.pid) for process in family))


def answer_or_go_deaf(_, task):
    role, folder = task
    if role == "answers":
        wait_until((folder / "deaf").exists)
        return
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    (folder / "deaf").touch()
    time.sleep(60)
    (folder / "survived").touch()


def test_a_job_that_would_miss_a_signal_is_stopped_all_the_same(tmp_path):
    answers = spread(answer_or_go_deaf, make_target("numpy"), [("answers", tmp_path), ("goes deaf", tmp_path)], jobs=2)
    assert next(answers) == (0, None)
    answers.close()
    assert not (tmp_path / "survived").exists()
