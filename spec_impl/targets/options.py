"""From what a user types to a target."""

import re
import shutil
from pathlib import Path

from spec_impl.errors import UsageError, unknown
from spec_impl.files import real_path, with_home
from spec_impl.targets.adapter import UserFunction
from spec_impl.targets.frameworks import adapter_named
from spec_impl.targets.target import Target

_MODES = ("eager", "compiled")


def make_target(
    name: str | None = None,
    *,
    python: str | Path | None = None,
    impl: str | None = None,
    device: str = "cpu",
    mode: str = "eager",
    timeout: float | None = None,
) -> Target:
    kind = adapter_named(("torch" if impl else "spec_impl") if name is None else name)
    device, mode = device.strip().lower().replace("gpu", "cuda"), mode.strip().lower()
    if not re.fullmatch(r"cpu|cuda(:\d{1,3})?", device):
        raise UsageError(f"unknown device `{device}`", "choose from cpu, cuda and cuda:N")
    if mode not in _MODES:
        raise unknown("mode", mode, _MODES)
    if mode == "compiled" and not kind.compiler:
        raise UsageError(f"{kind.name} has no compiled mode", "leave out --mode")
    if device != "cpu" and not kind.count_gpus:
        raise UsageError(f"{kind.name} runs on the CPU only", "leave out --device")
    adapter = kind(device, mode, None if impl is None else user_function(impl))
    return Target(adapter, interpreter(python), timeout)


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


def user_function(given: str) -> UserFunction:
    file, _, name = given.replace("::", ":").rpartition(":")
    if not file or not name.isidentifier():
        raise UsageError(f"`{given}` does not name a function", "write it as FILE.py:FUNC")
    path = real_path(with_home(file))
    if not path.is_file():
        raise UsageError(f"there is no file {file}", "give --impl as FILE.py:FUNC")
    return UserFunction(path, name)
