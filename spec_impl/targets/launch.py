"""Starting a worker's process. This file imports little, so that a command can do that before its own imports."""

import inspect
import pickle
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from spec_impl.errors import UsageError
from spec_impl.files import real_path, with_home
from spec_impl.targets import worker
from spec_impl.targets.guard import Guard

# The working folder may be a framework's source tree, which would hide the installed build or a standard module.
_LAUNCH = "import sys; sys.path[:] = filter(None, sys.path); exec(sys.argv.pop())"


class Launched:
    def __init__(self, python: Path) -> None:
        # In a session of its own the worker misses Ctrl-C, and can be stopped with all that it has started.
        self.process = subprocess.Popen(
            [python, "-c", _LAUNCH, inspect.getsource(worker)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        self.guard = Guard(self.process)

    def send(self, *message: object) -> None:
        assert self.process.stdin
        with suppress(OSError):  # whoever waits for the reply will learn how it died
            pickle.dump(message, self.process.stdin, protocol=4)
            self.process.stdin.flush()


_early: dict[Path, Launched] = {}  # by interpreter


@contextmanager
def head_start(target: str | None, python: str | Path | None, setup: object, cpp: object) -> Iterator[None]:
    """Within this, a worker imports torch before it is asked for, if these options make that its first step."""
    try:
        if not (setup or cpp) and target in (None, "torch", "spec_impl"):
            with suppress(UsageError, OSError):  # the usual start will meet the same error, and explain it
                path = interpreter(python) or Path(sys.executable)
                _early[path] = Launched(path)
                _early[path].send("evaluate", "import numpy, torch", "None")
        yield
    finally:
        stop_early_worker()


def early_worker(python: Path) -> Launched | None:
    """The caller now owns it. It has one reply to give, when its imports end."""
    return _early.pop(python, None)


def stop_early_worker() -> None:
    while _early:
        _, launched = _early.popitem()
        with suppress(OSError), launched.process:  # which closes its pipes
            launched.guard.stop()


def interpreter(given: str | Path | None) -> Path | None:
    """An interpreter, an environment's folder, or a command on the PATH."""
    if given is None:
        return None
    if not given:  # an unset shell variable must not check the wrong build
        raise UsageError("--python is empty", "give it an interpreter or an environment's folder")
    # A virtual environment's interpreter is a link, which must not be followed.
    path = with_home(given).absolute()
    candidates = (
        [path / name for name in ("bin/python", "bin/python3", "python", "python3")]
        if real_path(path).is_dir()
        else [path]
    )
    if found := next((item for item in candidates if item.is_file()), None) or shutil.which(given):
        return Path(found).absolute()
    raise UsageError(
        f"there is no Python interpreter at {given}", "give --python an interpreter or an environment's folder"
    )
