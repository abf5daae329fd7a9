"""Starting a worker's process. This file imports little, so that a command can do that before its own imports."""

import atexit
import fcntl
import inspect
import os
import pickle
import select
import shutil
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from spec_impl.errors import UsageError
from spec_impl.files import real_path, with_home
from spec_impl.targets import template, worker
from spec_impl.targets.guard import Guard

START_SECONDS = 600  # for one step of a worker's start
PIPE_BYTES = 2**19  # with the usual size, both sides wait for each other hundreds of times in a large call
# The working folder may be a framework's source tree, which would hide the installed build or a standard module.
_LAUNCH = "import sys; sys.path[:] = filter(None, sys.path)\nwhile sys.argv[1:]: exec(sys.argv.pop(1))"
_DEFAULT_ENVIRONMENT = {
    "OMP_WAIT_POLICY": "PASSIVE",  # idle threads would spin, on the core that judges the reply
    # JAX and TensorFlow would each claim most of a GPU's memory, which other workers need too.
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
}
# No reason for a new template: pytest sets the first for each test, and importing threadpoolctl sets the second.
_IGNORED_VARIABLES = ("PYTEST_CURRENT_TEST", "KMP_DUPLICATE_LIB_OK")
_CAN_FORK = sys.platform == "linux"  # the libraries of macOS do not work in a forked process


class Launched:
    def __init__(self, python: Path, with_torch: bool = False) -> None:
        """If the template fails, the worker starts afresh. It then goes step by step, and says which step fails."""
        forked = _templates.fork(python) if with_torch and _CAN_FORK else None
        self.process = forked or _run(python, [], subprocess.PIPE, subprocess.PIPE)
        self.guard = Guard(self.process)
        if sys.platform == "linux":
            with suppress(PermissionError):  # each user has a limit
                for pipe in filter(None, [self.process.stdin, self.process.stdout]):
                    fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, PIPE_BYTES)

    def send(self, *message: object) -> None:
        assert self.process.stdin
        with suppress(OSError):  # whoever waits for the reply will learn how it died
            pickle.dump(message, self.process.stdin, protocol=4)
            self.process.stdin.flush()


def _run(python: Path, before: list[str], stdin: Any, output: int) -> subprocess.Popen[bytes]:
    """In a session of its own a process misses Ctrl-C, and can be stopped with all that it has started."""
    return subprocess.Popen(
        [python, "-c", _LAUNCH, *before, inspect.getsource(worker)],
        stdin=stdin,
        stdout=output,
        stderr=output,
        env=_DEFAULT_ENVIRONMENT | os.environ,
        start_new_session=True,
    )


def _pipe() -> tuple[IO[bytes], IO[bytes]]:
    reader, writer = os.pipe()
    return os.fdopen(reader, "rb"), os.fdopen(writer, "wb")


class _Forked:
    """A worker from a template. It is no child of this process, but it is used as a `Popen` is."""

    def __init__(self, requests: socket.socket) -> None:
        self.returncode: int | None = None
        with ExitStack() as theirs, ExitStack() as ours:
            stdin, self.stdin = _pipe()
            self.stdout, stdout = _pipe()
            self.stderr, stderr = _pipe()
            self._numbers, numbers = _pipe()
            for pipe in (self.stdin, self.stdout, self.stderr, self._numbers):
                ours.enter_context(pipe)
            sent = [theirs.enter_context(pipe).fileno() for pipe in (stdin, stdout, stderr, numbers)]
            socket.send_fds(requests, [b"."], sent)
            theirs.close()
            if not (pid := self._next_number(START_SECONDS, if_closed=0)):
                raise ChildProcessError("the template gave no worker")
            self.pid = pid
            ours.pop_all()

    def poll(self, seconds: float = 0) -> int | None:
        """A worker whose parent was killed counts as killed too, and will be."""
        if self.returncode is None:
            self.returncode = self._next_number(seconds, if_closed=-signal.SIGKILL)
        return self.returncode

    def wait(self, timeout: float = 30) -> int:
        """Only a worker that has been killed, or is about to be, is waited for."""
        status = self.poll(timeout)
        self.returncode = -signal.SIGKILL if status is None else status
        self._numbers.close()
        return self.returncode

    def _next_number(self, seconds: float, if_closed: int) -> int | None:
        ready = select.poll()
        ready.register(self._numbers, select.POLLIN)
        if not ready.poll(1000 * seconds):
            return None
        data = os.read(self._numbers.fileno(), template.NUMBER.size)
        return template.NUMBER.unpack(data)[0] if data else if_closed


class _Template:
    def __init__(self, python: Path) -> None:
        self.conditions, self.is_used = _conditions(python), False
        self.requests, theirs = socket.socketpair()
        source = [inspect.getsource(template), f"serve({os.getpid()})"]
        try:
            with theirs:
                self.process = _run(python, source, theirs, subprocess.DEVNULL)
        except OSError:
            self.requests.close()
            raise
        self.guard = Guard(self.process)


def _conditions(python: Path) -> object:
    """What a process takes from this one when it starts. A folder may have been made again under the same name."""
    folder = Path().stat()
    variables = {name: value for name, value in os.environ.items() if name not in _IGNORED_VARIABLES}
    return python, folder.st_dev, folder.st_ino, variables


class _Templates:
    """Keeps one template for all the threads of this process."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._current: _Template | None = None

    def start(self, python: Path) -> _Template:
        with self._lock:
            current = self._current
            if not (current and current.conditions == _conditions(python) and current.process.poll() is None):
                self.stop()
                current = self._current = _Template(python)
            return current

    def fork(self, python: Path) -> _Forked | None:
        with self._lock, suppress(OSError):
            current = self.start(python)
            current.is_used = True
            return _Forked(current.requests)
        return None

    def stop(self) -> None:
        if current := self._current:
            self._current = None
            current.guard.stop()
            current.requests.close()

    def stop_if_unused(self) -> None:
        with self._lock:
            if self._current and not self._current.is_used:
                self.stop()

    def leave_to_parent(self) -> None:
        """A forked child of this process starts its own, and must not keep its parent's alive."""
        if self._current:
            self._current.requests.close()
            self._current.guard.disown()
        self._lock, self._current = threading.RLock(), None


_templates = _Templates()
stop_unused_template = _templates.stop_if_unused
atexit.register(_templates.stop)
os.register_at_fork(after_in_child=_templates.leave_to_parent)


@contextmanager
def head_start(target: str | None, python: str | Path | None, setup: object, cpp: object) -> Iterator[None]:
    """Within this, a template imports torch before a worker is asked for, if these options will need one."""
    try:
        if _CAN_FORK and not (setup or cpp) and target in (None, "torch", "spec_impl"):
            with suppress(UsageError, OSError):  # the usual start will meet the same error, and explain it
                _templates.start(interpreter(python) or Path(sys.executable))
        yield
    finally:
        stop_unused_template()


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
