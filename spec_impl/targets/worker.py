"""The process that hosts a target.

This file's text is run by the interpreter that has the build, where nothing of opspec is installed. So it needs only
Python 3.9 and NumPy, and it knows no framework: it executes the source that it is sent. Messages are pickles of
built-in types, since NumPy's own pickles do not cross its major versions.
"""

from __future__ import annotations

import contextlib
import copy
import ctypes
import gc
import itertools
import linecache
import os
import pickle
import re
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

GREETING = b"\nopspec worker\n"
HEADER = 8  # bytes before each reply, which hold its length
_MOST_PROGRAMS = 256  # each view has one of its own
_FIRST_CALL = "the first call"  # among the controls
_CONTROL_TRIES = 100  # which must all fail, since a kernel may raise by chance
# These are only the messages that are known. After any other, the device is asked whether it still works.
_DEVICE_FAULT = re.compile(
    r"(?i:\b(CUDA|HIP)[ _]error)(?!.*NOT_SUPPORTED)|\b(cuda|hip)Error[A-Z]|Triton Error \[|illegal memory access"
)
_CALLED_FATAL = "SystemError: (Fatal)"  # Paddle's words for a fault in itself, which is no refusal
_NO_MEMORY = re.compile(
    r"out.?of.?memory|resource.?exhausted|not enough memory|bad_alloc|alloc_failed|ErrorMemoryAllocation"
    r"|(can't|cannot|could not|unable to|failed to|attempting to) allocate",
    re.IGNORECASE,
)


class Host:
    def __init__(self) -> None:
        self.globals: dict[str, Any] = {"__name__": "__main__"}
        self.programs: dict[object, dict[str, Any]] = {}
        self._mapped: dict[str, Any] = {}
        self._numbers = itertools.count()
        self._controls: dict[str, Callable[[], object]] = {}  # each has worked, and must still do so after an exception

    def evaluate(self, statements: str, expression: str) -> Iterator[object]:
        with lasting_objects():
            self._execute(statements, self.globals)
        self.programs.clear()  # each has a copy of the old globals
        yield eval(expression, self.globals)

    def add_control(self, expression: str) -> Iterator[object]:
        code = compile(expression, "<control>", "eval")
        eval(code, self.globals)
        self._controls[expression] = lambda: eval(code, self.globals)
        yield None

    def recall(self, key: object, source: str, operands: dict[str, Any]) -> Iterator[object]:
        """Takes a call that an earlier worker answered as a control, since this one's first may break the device."""
        program, given = self._program(key, source), next(each_call(operands))
        self._controls[_FIRST_CALL] = lambda: self._run(program, given)
        yield None

    def call(self, key: object, source: str, count: int, operands: dict[str, Any]) -> Iterator[object]:
        program = self._program(key, source)
        for given in itertools.islice(each_call(operands), count):
            outputs, after, sharing, devices = self._run(program, given)
            yield (
                {
                    name: (str(dtype), tuple(map(int, shape)), store().tobytes() if dtype == expected else None)
                    for name, (dtype, shape, expected, store) in outputs.items()
                },
                {name: array.tobytes() for name, array in after.items() if array.tobytes() != given[name].tobytes()},
                [pair for pair, is_shared in sharing.items() if is_shared],
                devices,
            )

    def repeat(
        self, operands: dict[str, Any], results: dict[str, Any], trials: list[Any], may_change: list[str]
    ) -> Iterator[object]:
        """Calls on arrays that repeat short ones. Replies for each whether the outputs repeat `results` likewise."""
        import numpy as np

        short = {name: unpacked(sent) for name, sent in operands.items()}
        wanted = {name: unpacked(sent) for name, sent in results.items()}
        longest = max(start + int(np.prod(stored)) for _, _, start, stored, _, _ in trials)
        inputs, answers = (
            {name: np.tile(array, longest // len(array) + 1) for name, array in arrays.items()}
            for arrays in (short, wanted)
        )
        for key, source, start, stored, shape, strides in trials:
            stop = start + int(np.prod(stored))
            given = {name: array[start:stop].reshape(stored) for name, array in inputs.items()}
            outputs, after, sharing, devices = self._run(self._program(key, source), given)
            is_right = not any(sharing.values()) and len(set(devices.values())) < 2
            is_right = is_right and all(same_bits(after[name], given[name]) for name in after if name not in may_change)
            for name, (dtype, found, expected, store) in outputs.items():
                answer = answers[name][start:]
                answer = np.lib.stride_tricks.as_strided(answer, shape, [answer.itemsize * step for step in strides])
                is_right = is_right and (dtype, tuple(found)) == (expected, shape) and same_bits(store(), answer)
            yield is_right

    def _run(self, program: dict[str, Any], given: dict[Any, Any]) -> Any:
        try:
            built = program["build"](*(item.copy() if hasattr(item, "copy") else item for item in given.values()))
        except Exception as error:
            raise UnbuildableError(self.describe(error)) from error
        answer = program["run"](*built)
        if _FIRST_CALL not in self._controls:
            kept = copy.deepcopy(given)
            self._controls[_FIRST_CALL] = lambda: self._run(program, kept)
        return answer

    def stream(
        self, key: object, source: str, path: str, dtypes: list[str], length: int, alone: bool
    ) -> Iterator[object]:
        """The operands and the result are the rows of a shared file. Replies with the elements that raised."""
        import numpy as np

        program = self._program(key, source)
        if path not in self._mapped:
            self._mapped = {path: np.asarray(np.memmap(path, np.uint8, "r+")).reshape(len(dtypes), -1)}
        *operands, result = (self._mapped[path][row].view(dtype)[:length] for row, dtype in enumerate(dtypes))
        step, raised = 1 if alone else length, []
        for start in range(0, length, step):
            try:
                outputs, *_ = self._run(program, dict(enumerate(row[start : start + step] for row in operands)))
                ((dtype, shape, expected, store),) = outputs.values()
                if dtype != expected or tuple(shape) != (step,):
                    raise UnbuildableError("the result has the wrong dtype or shape")
                result[start : start + step] = store()
            except Exception as error:
                if not alone or isinstance(error, UnbuildableError) or is_known_to_be_fatal(error):
                    raise
                raised.append(start)
        if raised and self.is_broken():
            raise RuntimeError("one of the calls raised an exception")
        yield raised

    def trouble(self, error: Exception) -> tuple[object, ...]:
        """The fields of the `Trouble` that an exception is. After a crash, the checker replaces this process."""
        text = str(error) if isinstance(error, UnbuildableError) else self.describe(error)
        kind = NotImplementedError if isinstance(error, NotImplementedError) else type(error)
        details = kind.__name__, bool(self.user_places(error)), is_out_of_memory(error)
        if is_known_to_be_fatal(error):
            return "crash", text, *details
        if self.is_broken():
            return "crash", f"{text}\nand after that, the device or the library no longer worked", *details
        return ("refused", text) if isinstance(error, UnbuildableError) else ("error", text, *details)

    def is_broken(self) -> bool:
        """Whether what has worked in this process no longer does."""
        return has_cuda_fault() or any(map(always_raises, self._controls.values()))

    def describe(self, error: BaseException) -> str:
        """The exception, and the line of the user's file that it came from."""
        text = re.sub(r" at 0x[0-9a-f]+>", ">", summary(error)[:2000])  # an address would differ from run to run
        return f"{text}\nat {places[-1]}" if (places := self.user_places(error)) else text

    def user_places(self, error: BaseException) -> list[str]:
        """The lines of the user's own files that the exception came through."""
        own = tuple(self.globals.get("USER_FILES", ()))
        places = ((frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__))
        return [f"{Path(file).name}:{line}" for file, line in places if file.startswith(own)]

    def _program(self, key: object, source: str) -> dict[str, Any]:
        if key not in self.programs:
            if len(self.programs) >= _MOST_PROGRAMS:
                linecache.cache.pop(self.programs.pop(next(iter(self.programs)))["__source__"], None)
            self.programs[key] = self._execute(source, dict(self.globals))
        return self.programs[key]

    def _execute(self, source: str, namespace: dict[str, Any]) -> dict[str, Any]:
        # Compilers that read a function's source look for it in the line cache.
        name = f"<opspec {next(self._numbers)}>"
        linecache.cache[name] = (len(source), None, (source + "\n").splitlines(keepends=True), name)
        namespace["__source__"] = name
        exec(compile(source, name, "exec"), namespace)
        return namespace


class UnbuildableError(Exception):
    pass


def with_causes(error: BaseException | None) -> list[BaseException]:
    """An exception, and those that led to it. A library may wrap a device's error in one of its own."""
    chain = []
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain


def summary(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(type(error), error)).strip()


def is_out_of_memory(error: BaseException) -> bool:
    """A kernel that declines a call may give memory as its reason, without having run out of it."""
    causes = (item for item in with_causes(error) if not isinstance(item, NotImplementedError))
    return any(isinstance(item, MemoryError) or _NO_MEMORY.search(summary(item)) for item in causes)


def is_known_to_be_fatal(error: BaseException) -> bool:
    messages = map(summary, with_causes(error))
    return is_out_of_memory(error) or any(_DEVICE_FAULT.search(text) or _CALLED_FATAL in text for text in messages)


def always_raises(function: Callable[[], object]) -> bool:
    for _ in range(_CONTROL_TRIES):
        with contextlib.suppress(Exception):
            function()
            return False
    return True


def has_cuda_fault() -> bool:
    """Asks NVIDIA's driver about each GPU that this process already uses, through whatever library."""
    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return False
    count, device, flags, is_used, context = (*(ctypes.c_int() for _ in range(4)), ctypes.c_void_p())
    driver.cuDeviceGetCount(ctypes.byref(count))
    for number in range(count.value):
        driver.cuDeviceGet(ctypes.byref(device), number)
        driver.cuDevicePrimaryCtxGetState(device, ctypes.byref(flags), ctypes.byref(is_used))
        # Each function gives 0 unless it fails.
        if is_used.value and (
            driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device)
            or driver.cuCtxPushCurrent_v2(context)
            or driver.cuCtxSynchronize()
            or driver.cuCtxPopCurrent_v2(ctypes.byref(context))
        ):
            return True
    return False


def each_call(operands: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The operands of each call in a stack of them."""
    stacks = {name: unpacked(sent) for name, sent in operands.items()}
    for number in itertools.count():
        yield {name: stack[number] if isinstance(stack, list) else stack[number, ...] for name, stack in stacks.items()}


def unpacked(sent: Any) -> Any:
    """A list of Python scalars, or an array."""
    import numpy as np

    return sent if isinstance(sent, list) else np.frombuffer(sent[2], sent[0]).reshape(sent[1])


def same_bits(this: Any, that: Any) -> bool:
    if this.dtype.kind == "c":
        return same_bits(this.real, that.real) and same_bits(this.imag, that.imag)
    return bool((this.view(f"u{this.itemsize}") == that.view(f"u{that.itemsize}")).all())


@contextlib.contextmanager
def lasting_objects() -> Iterator[None]:
    """An import makes a great many objects and frees none, so looking among them for garbage is wasted."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def keep_freed_memory() -> None:
    """glibc keeps blocks up to the largest that it has freed. Otherwise each long array is paged in anew."""
    bytes(30 << 20)


def tell_of_imports(send: Callable[[str], None]) -> None:
    """A first call may import for seconds, which the checker must not take for a hang."""
    under_way = sys.modules["_frozen_importlib"]._module_locks  # Python holds one for each module that it is importing
    while True:
        time.sleep(0.2)
        if under_way:
            send("importing")


def main() -> None:
    # Frameworks print, so the messages get descriptors of their own and standard output joins standard error.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    with contextlib.suppress(OSError):  # if memory runs out, Linux should kill the target and not the checker
        Path("/proc/self/oom_score_adj").write_text("1000")
    keep_freed_memory()
    warnings.simplefilter("ignore")

    worker = os.getpid()

    def send(*message: object) -> None:
        if os.getpid() != worker:  # the target forked, and its child returned too
            os._exit(0)
        data = pickle.dumps(message, protocol=4)
        replies.write(len(data).to_bytes(HEADER, "little") + data)
        replies.flush()

    replies.write(GREETING)
    replies.flush()
    threading.Thread(target=tell_of_imports, args=(send,), daemon=True).start()
    host = Host()
    with contextlib.suppress(EOFError):
        while True:
            method, *arguments = pickle.load(requests)
            try:
                for reply in getattr(host, method)(*arguments):
                    send("reply", reply)
            except Exception as error:
                send(*host.trouble(error))


if __name__ == "__main__":
    main()
