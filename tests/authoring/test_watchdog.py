"""A reference that blocks is stopped, however it blocks and whoever called it. One that is held up is not."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from authoring.outside import table, write

from spec_impl.errors import UsageError
from spec_impl.oracle import watchdog
from spec_impl.testing import check

UNARY = "f: {operands: [x], dtypes: [int8]}"
EXACT = table("x | Result", "`f.value` | MUST | any | exact")
LAUNCH = "import spec_impl.cli as c, spec_impl.oracle.watchdog as w; w.TIME_LIMIT, w._LOOK_SECONDS = {}, 0.02; c.main()"


@pytest.fixture(autouse=True)
def short_limit(monkeypatch):
    monkeypatch.setattr(watchdog, "TIME_LIMIT", 0.3)
    monkeypatch.setattr(watchdog, "_LOOK_SECONDS", 0.02)


def run_test(rfc, limit):
    """The status and the errors of `opspec test`, whose standard input stays open and empty."""
    arguments = [sys.executable, "-c", LAUNCH.format(limit), "test", rfc]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(arguments, text=True, **pipes) as command:
        try:
            return command.wait(120), command.communicate()[1]
        finally:
            command.kill()


@pytest.mark.parametrize(
    "body",
    ["sys.stdin.read()", "os.system('read line')", "while True:\n        try: time.sleep(0.01)\n        except: pass"],
    ids=["reads input", "waits in C", "catches everything"],
)
def test_the_command_ends(tmp_path, body):
    status, errors = run_test(write(tmp_path, UNARY, EXACT, f"import os, sys, time\ndef f(x):\n    {body}"), 0.3)
    assert status == 2 and "never settles" in errors and "Fatal" not in errors, errors


def test_a_suspended_command_does_not_blame_the_reference(tmp_path):
    suspend = "os.system(f'sleep 0.4; kill -STOP {os.getpid()}; sleep 3; kill -CONT {os.getpid()}; sleep 0.1')"
    assert run_test(write(tmp_path, UNARY, EXACT, f"import os\n{suspend}\ndef f(x): return x"), 2.5) == (0, "")


def test_time_spent_waiting_for_a_process_that_is_held_up_does_not_count():
    script = "(sleep 1; kill -CONT $$) & kill -STOP $$"
    assert watchdog.watched(lambda: subprocess.run(["sh", "-c", script]).returncode) == 0


def test_the_limit_is_for_each_input():
    done = []
    watchdog.watched(lambda: [done.append(time.sleep(0.03)) for _ in range(30)], progress=done.__len__)
    assert len(done) == 30


def test_a_stopped_reference_leaves_the_program_alone():
    script = """
import sys, threading, time
from spec_impl.oracle import watchdog
watchdog.TIME_LIMIT, watchdog._LOOK_SECONDS = 0.1, 0.02
for source in ("while True: pass", "time.sleep(600)"):
    try: watchdog.watched(lambda: exec(source))
    except watchdog.StuckError: pass
while threading.active_count() > 2: time.sleep(0.01)
sys.setprofile(lambda *_: None)
(lambda: None)()
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)


def test_from_any_thread_of_a_program(tmp_path):
    rfc = write(tmp_path, UNARY, EXACT, "import time\ndef f(x): time.sleep(600)")
    with ThreadPoolExecutor(1) as pool, pytest.raises(UsageError, match=r"mine\.py:3: `f` never settles"):
        pool.submit(check, spec=rfc, impl=abs, target="numpy").result()


@pytest.mark.parametrize(
    ("operator", "tables"),
    [
        (UNARY, table("x | Result", "`f.value` | MUST | any | exact or raises")),
        (
            "f: {kind: contraction, operands: [x, y], dtypes: [int8]}",
            "| Clause | Level | Rule | Check | Basis |\n|---|---|---|---|---|\n"
            "| `f.shapes` | MUST | It is right. | `contraction_axes` | The definition |\n",
        ),
    ],
    ids=["where it may raise", "a contraction"],
)
def test_in_every_kind_of_call(tmp_path, operator, tables):
    rfc = write(tmp_path, operator, tables, "import time\ndef f(x): time.sleep(600)")
    with pytest.raises(UsageError, match="never settles"):
        check(spec=rfc, impl=lambda x, y=None: x, target="numpy")
