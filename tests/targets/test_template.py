"""Workers that need torch are forked from one process, and are otherwise like any other."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from spec_impl.errors import UsageError
from spec_impl.targets.options import make_target
from spec_impl.targets.target import Target

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a template")

IMPORTS = "import os, random, signal, threading\n"


def answer(statements="", expression="None", **options):
    with make_target("torch", **options) as target:
        return target.evaluate(IMPORTS + statements, expression)


def template_of(target):
    return psutil.Process(target.evaluate(IMPORTS, "os.getppid()")).parent()


def template():
    with make_target("torch") as target:
        return template_of(target)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() == 1
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def pretended_torch(tmp_path, monkeypatch):
    """It imports at once, for the tests that need several templates."""
    (tmp_path / "torch.py").write_text(
        "import random as default_generator\n__version__ = '0'\ndef from_numpy(array): return array"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    return tmp_path / "torch.py"


def test_a_worker_leaves_nothing_for_the_next(monkeypatch):
    first = template()
    answer("torch.sin = None; torch.set_default_dtype(torch.float64); os.environ['LEFT'] = '1'")
    monkeypatch.setenv("PYTEST_CURRENT_TEST", "another")
    assert answer("", "str(torch.sin(torch.ones(1)).dtype), os.getenv('LEFT')") == ("torch.float32", None)
    assert template() == first and first.ppid() == os.getpid()


def test_a_later_worker_imports_nothing_for_a_gradient_and_can_use_threads():
    template()
    statements = """
torch.set_num_threads(2)
before, x = set(sys.modules), torch.ones(100_000, 1, requires_grad=True)
out = torch.func.functional_call(torch.nn.Linear(1, 1), {"weight": torch.ones(1, 1)}, (x,))
(gradient,) = torch.autograd.grad(out, x, torch.ones_like(out))
"""
    assert answer(statements, "gradient.sum().item(), set(sys.modules) - before") == (100_000, set())
    assert template().num_threads() == 1


def test_each_worker_has_its_own_session_and_random_numbers():
    expression = "os.getsid(0), torch.rand(4).tolist(), np.random.rand(), random.random()"
    assert all(this != that for this, that in zip(answer("", expression), answer("", expression), strict=True))
    assert answer("", "os.getsid(0) == os.getpid()") is True


@pytest.mark.parametrize(
    ("statements", "cause"),
    [
        ("os._exit(7)", "exited with status 7"),
        ("sys.exit()", "exited with status 0"),
        ("os.kill(os.getpid(), signal.SIGTERM)", "signal 15"),
        ("os.kill(os.getppid(), signal.SIGKILL); threading.Event().wait()", "signal 9"),
    ],
)
def test_a_crash_is_explained_and_costs_only_the_worker(statements, cause):
    with make_target("torch") as target:
        first, process = template_of(target), target.start()
        trouble = target.evaluate(f"print('last words', file=sys.stderr); {statements}", "None")
        assert trouble.kind == "crash" and cause in trouble.message and process.last_output == "last words"
        assert template_of(target) == first


def test_the_memory_limit_holds():
    with Target(make_target("torch").adapter) as target:
        target.memory = target.start().resident_bytes() + (100 << 20)
        target.stop()
        trouble = target.evaluate(IMPORTS + "kept = b'x' * (200 << 20); threading.Event().wait()", "None")
    assert trouble.is_out_of_memory and "took more than" in trouble.message


def test_nothing_piles_up_when_threads_start_many_workers():
    own, kept = psutil.Process(), template()

    def counts():
        return own.num_fds(), threading.active_count(), len(own.children(recursive=True)), kept.num_fds()

    before = counts()
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda number: answer("", str(number)), range(9))) == list(range(9))
    wait_until(lambda: all(now <= earlier for now, earlier in zip(counts(), before, strict=True)))
    assert template() == kept


def test_setup_runs_before_torch_is_imported(pretended_torch):
    assert answer("", "is_early", setup=["import sys; is_early = 'torch' not in sys.modules"]) is True


def test_a_template_is_replaced_and_its_workers_go_on(pretended_torch, monkeypatch, tmp_path):
    with make_target("torch") as target:
        first = template_of(target)
        monkeypatch.setenv("CHANGED", "yes")
        assert answer("", "os.environ['CHANGED']") == "yes" and has_ended(first)
        monkeypatch.chdir(tmp_path)
        assert answer("", "os.getcwd()") == str(tmp_path)
        (killed := template()).kill()
        wait_until(lambda: has_ended(killed))
        assert template().ppid() == os.getpid()
        assert "status 7" in target.evaluate("os._exit(7)", "None").message


def test_a_forked_child_of_the_caller_has_its_own(pretended_torch):
    first = template()
    child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(template().ppid() != os.getpid()))
    child.start()
    child.join()
    assert child.exitcode == 0 and template() == first


def test_a_template_ends_with_its_caller_though_a_forked_child_lives(pretended_torch):
    script = """
import os, sys
from spec_impl.targets.options import make_target
with make_target("torch") as target:
    target.start()
if not os.fork():
    print(os.getpid(), flush=True)
sys.stdin.read()
"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as caller:
        child = int(caller.stdout.readline())
        family = [process for process in psutil.Process(caller.pid).children() if process.pid != child]
        caller.send_signal(signal.SIGKILL)
        assert family
        wait_until(lambda: all(map(has_ended, family)))


def test_an_import_that_crashes_is_explained(pretended_torch):
    pretended_torch.write_text("import os; os.write(2, b'a library is missing'); os._exit(3)")
    with pytest.raises(UsageError, match=r"cannot load torch: .* status 3\na library is missing"):
        answer()


def test_an_interpreter_behind_a_wrapper_starts_each_worker_afresh(pretended_torch, tmp_path):
    (wrapper := tmp_path / "python").write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?')
    wrapper.chmod(0o755)
    with make_target("torch", python=wrapper) as target:
        assert template_of(target).pid == os.getpid()
