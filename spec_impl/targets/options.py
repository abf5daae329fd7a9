"""From what a user types to a target."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from spec_impl.errors import UsageError, unknown
from spec_impl.files import real_path, with_home
from spec_impl.targets.adapter import FullAdapter
from spec_impl.targets.custom import Custom
from spec_impl.targets.frameworks import adapter_named
from spec_impl.targets.frameworks.array_api import ArrayApi, CuPy
from spec_impl.targets.launch import interpreter
from spec_impl.targets.libraries import UserFunction, named_by
from spec_impl.targets.target import Target
from spec_impl.terms import DEFAULT_TERMS, Terms

_MODES = ("eager", "compiled")


def make_target(
    name: str | None = None,
    *,
    python: str | Path | None = None,
    impl: str | UserFunction | None = None,
    setup: Sequence[str] = (),
    device: str = "cpu",
    mode: str = "eager",
    timeout: float | None = None,
    terms: Terms = DEFAULT_TERMS,
) -> Target:
    """Returns a target that is not yet started. `impl` must name one function, and not a whole library."""
    function = named_by(impl) if isinstance(impl, str) else impl
    assert function is None or isinstance(function, UserFunction)
    device, mode = device.strip().lower(), mode.strip().lower()
    if not re.fullmatch(r"[a-z]\w*(:\d{1,3})?", device, re.ASCII):
        raise UsageError(f"`{device}` is not the name of a device", "write it as the framework does: cuda, mps, npu:0")
    if mode not in _MODES:
        raise unknown("mode", mode, _MODES)
    if not all(code.strip() for code in setup):  # an unset shell variable must not check the wrong kernels
        raise UsageError("--setup is empty", 'give it Python code, such as "import my_plugin"')
    kind = _kind_of(("torch" if impl or setup else "spec_impl") if name is None else name.strip())
    if isinstance(kind, type):  # our own adapters have one name for it, so that baselines agree
        device = re.sub(r"^gpu\b", "cuda", device)
    adapter = kind(device, mode, function, tuple(setup), "strides" not in terms.without)
    if adapter.is_compiled and not adapter.compiler:
        raise UsageError(f"{adapter.name} has no compiled mode", "leave out --mode")
    if not (adapter.is_on_cpu or adapter.has_devices):
        raise UsageError(f"{adapter.name} runs on the CPU only", "leave out --device")
    return Target(adapter, interpreter(python), timeout, terms=terms)


def _kind_of(name: str) -> Callable[..., FullAdapter]:
    place, _, last = name.replace("::", ":").rpartition(":")
    if place.lower().replace("_", "-") == "array-api":
        if not all(part.isidentifier() for part in last.split(".")):
            raise UsageError(f"`{last}` is not the name of a module", "write it as in array-api:array_api_strict")
        return partial(CuPy if last == "cupy" else ArrayApi, namespace=last)
    if not (place or name.lower().endswith(".py")):
        return adapter_named(name)
    if not (place and last.isidentifier()):
        raise UsageError(f"`{name}` does not name a class", "give --target as FILE.py:CLASS")
    if not (path := real_path(with_home(place))).is_file():
        raise UsageError(f"there is no file {place}", "give --target as FILE.py:CLASS")
    return partial(Custom, path=path, class_name=last)
