"""The process that imports torch once, and forks each worker that needs it.

The build's interpreter runs this file's text, and then that of `worker.py`, which only the forked workers reach. So no
code of the user's runs here. Nor does any operator, since a fork cannot use the threads or the GPU that one starts.
"""

import contextlib
import gc
import importlib
import os
import signal
import socket
import struct
import sys

NUMBER = struct.Struct("i")  # a worker's process ID, and later its exit status


def serve(caller: int) -> None:
    """Each request is four pipes: a new worker's standard streams, and one for the numbers. Returns in that worker."""
    if os.getppid() != caller:  # a wrapper may have put this in a container, whose process IDs mean nothing outside
        sys.exit()
    requests = socket.socket(fileno=os.dup(0))
    load("numpy", "torch")
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that no child needs to be waited for
    is_first = True
    while pipes := socket.recv_fds(requests, 1, 4)[1]:
        if not is_first:  # a process that needs only one worker does not pay for this
            with contextlib.suppress(ImportError):
                load("torch.fx.experimental.symbolic_shapes")  # as the first gradient would, with all of SymPy
        is_first = False
        if not os.fork():
            requests.close()
            become_worker(*pipes)
            return
        for pipe in pipes:
            os.close(pipe)
    os._exit(0)


def load(*modules: str) -> None:
    """The collector leaves their objects alone from now on, or each worker would copy the pages that hold them."""
    gc.disable()
    try:
        for module in modules:
            importlib.import_module(module)
    finally:
        gc.freeze()
        gc.enable()


def become_worker(stdin: int, stdout: int, stderr: int, numbers: int) -> None:
    """Forks again. The parent stays to tell how the worker ends, so a worker does not depend on its template."""
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if worker := os.fork():
        try:
            for pipe in (0, stdin, stdout, stderr):
                os.close(pipe)
            os.write(numbers, NUMBER.pack(os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])))
        finally:
            os._exit(0)
    os.setsid()
    os.write(numbers, NUMBER.pack(os.getpid()))
    os.close(numbers)
    for standard, pipe in enumerate((stdin, stdout, stderr)):
        os.dup2(pipe, standard)
        os.close(pipe)
    importlib.invalidate_caches()
    sys.modules["torch"].default_generator.seed()  # Python seeds its own generator after a fork
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
