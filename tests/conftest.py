import gc
import math
import os
import shutil
import signal
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from spec_impl.check import collect_garbage_rarely
from spec_impl.cli import main, output

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("quick")


def pytest_configure(config):
    collect_garbage_rarely()
    # Before torch loads. Its idle threads would spin, on the core that runs another test.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # Each kernel is then compiled once, however many tests, workers and runs need it.
    os.environ.setdefault("SPEC_IMPL_CACHE", str(config.rootpath / ".builds" / "kernels"))


def pytest_collection_finish():
    gc.freeze()


class Run(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(scope="session")
def tool():
    """Find a program. Without it the test is skipped, except in CI, which has to install it."""

    def find(name):
        if path := shutil.which(name):
            return path
        if os.environ.get("CI") == "true":
            pytest.fail(f"{name} is not installed, and CI may not skip")
        pytest.skip(f"needs {name}")

    return find


@pytest.fixture
def opspec(capsys, monkeypatch):
    """Run the command in this process: `opspec("show", "sgn")`."""
    monkeypatch.setattr(output, "_LINE_SECONDS", math.inf)  # what it prints must not depend on the machine's speed

    def run(*arguments):
        capsys.readouterr()
        handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
        status = 0
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code or 0
        finally:  # a command that was stopped ignores further signals, and the next test's processes would too
            for number, handler in handlers.items():
                signal.signal(number, handler)
        return Run(status, *capsys.readouterr())

    return run
