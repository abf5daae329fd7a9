"""A child process that cannot outlive its parent, however the parent ends and whatever the child is doing."""

import contextlib
import os
import signal
import subprocess
from typing import Protocol

# Nothing is ever written to the guard, so `read` returns when the system closes the dead parent's end of the pipe.
_SCRIPT = 'read line; kill -s KILL -- "-$0"'


class Leader(Protocol):
    pid: int

    def poll(self) -> int | None: ...

    def wait(self) -> int: ...


class Guard:
    """Kills the process group that `leader` leads, once this process has gone.

    A thread in the child could not do that while the child holds the GIL, and a parent-death signal is only on Linux.
    """

    def __init__(self, leader: Leader) -> None:
        self._leader = leader
        # In a session of its own, it misses the signals that are sent to the parent's group.
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", _SCRIPT, str(leader.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def kill(self) -> None:
        """Kills the group now. It is safe from another thread, since it waits for nothing."""
        with contextlib.suppress(OSError):
            os.killpg(self._leader.pid, signal.SIGKILL)

    def stop(self) -> None:
        """Kills the group and the guard, and waits for both."""
        self.kill()
        with self._shell:
            self._shell.kill()
        self._leader.wait()

    def disown(self) -> None:
        """A forked child calls this, since its copy of the pipe would keep the group alive after the parent."""
        with self._shell:  # neither is a child of this process, so each seems to have ended
            self._leader.poll()


def cause_of_death(status: int) -> str:
    if status >= 0:
        return f"the process exited with status {status}"
    return f"the process died of signal {-status} ({signal.strsignal(-status)})"
