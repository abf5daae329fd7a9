"""Carrying any callable to the target's process: a closure, a lambda, or a custom operator of torch."""

import inspect
import io
import sys
import sysconfig
from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from spec_impl.errors import UsageError
from spec_impl.targets.libraries import Library, UserFunction


@dataclass(frozen=True)
class Pickled(Library):
    """A library of one callable. `source` is the file that defines it, if there is one."""

    data: bytes = field(default=b"", repr=False)

    def loading(self) -> list[str]:
        return [
            f"import base64, pickle, sys; sys.path += {_import_folders()!r}",
            f"library = pickle.loads(base64.b64decode({b64encode(self.data).decode()!r}))[-1]",
        ]

    def places(self) -> str:
        return repr([str(self.source)])

    def version(self) -> str:
        return "''"


class _Carried(UserFunction):
    def selection(self) -> str:
        return "impl = library"


def carried(function: Callable[..., Any]) -> UserFunction:
    """A function at the top level of a file is found there, so that its repro runs the file as it is later."""
    plain: Any = inspect.unwrap(getattr(function, "_init_fn", function))
    name = getattr(plain, "__name__", type(plain).__name__)
    module = sys.modules.get(getattr(plain, "__module__", None) or "")
    path = Path(inspect.getfile(plain)).absolute() if inspect.isfunction(plain) else None
    path = path if path and path.is_file() else None
    # Running a script again would start its check again.
    if path and plain.__globals__.get(name) is function and plain.__module__ != "__main__":
        return UserFunction(Library(path), name)
    try:
        return _Carried(Pickled(path or "<python>", _dumps(function, module)), name)
    except Exception as error:  # an object that cannot be pickled may raise anything
        raise UsageError(
            f"`{name}` cannot be sent to the target's process: {error}",
            'keep what cannot be pickled out of it, or put it in a file and give "FILE.py:FUNC"',
        ) from None


def _dumps(function: Callable[..., Any], module: ModuleType | None) -> bytes:
    """The function's own module goes by value, with its custom operators, since a test may not be importable."""
    is_own = module is not None and not _is_installed(getattr(module, "__file__", None) or "")
    by_value = [sys.modules[__name__], *([module] if module and is_own else [])]
    operators = [item for item in _custom_operators().values() if inspect.getmodule(item._init_fn) in by_value]
    by_value = [item for item in by_value if item.__name__ not in cloudpickle.list_registry_pickle_by_value()]
    for item in by_value:
        cloudpickle.register_pickle_by_value(item)
    try:
        _Pickler(stream := io.BytesIO()).dump([*operators, function])
    finally:
        for item in by_value:
            cloudpickle.unregister_pickle_by_value(item)
    return stream.getvalue()


def _is_installed(path: str) -> bool:
    return path.startswith(tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")))


def _import_folders() -> list[str]:
    """Where this process finds the user's other modules."""
    folders = (Path(entry).absolute() for entry in sys.path)
    return [str(folder) for folder in dict.fromkeys(folders) if folder.is_dir() and not _is_installed(str(folder))]


def _custom_operators() -> dict[str, Any]:
    """Those that `torch.library.custom_op` has made, by their qualified names."""
    return dict(getattr(sys.modules.get("torch._library.custom_ops"), "OPDEFS", {}))


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """An operator lives in torch's dispatcher, so it is defined again from its parts."""

    def reducer_override(self, item: Any) -> Any:
        kind = type(item).__name__
        if kind == "CustomOpDef":
            parts = (item._abstract_fn, item._backward_fn, item._setup_context_fn)
            return _defined, (item._qualname, item._schema, item._init_fn, _kernels(item), *parts)
        if kind in ("OpOverloadPacket", "OpOverload"):
            name = getattr(item, "overloadpacket", item)._qualified_op_name
            return _looked_up, (str(item), _custom_operators().get(name))
        return super().reducer_override(item)


def _kernels(operator: Any) -> dict[str | None, Any]:
    """The function for each kind of device, without the wrapper that refers back to the operator."""
    return {
        device: inspect.getclosurevars(inspect.unwrap(kernel)).nonlocals["fn"]
        for device, kernel in operator._backend_fns.items()
    }


def _defined(name: str, schema: str, first: Any, kernels: Any, fake: Any, backward: Any, setup: Any) -> Any:
    import torch

    written = [item.name for item in torch._C.parse_schema(name + schema).arguments if item.is_write]
    operator = torch.library.custom_op(name, first, mutates_args=written, schema=schema)
    for device, kernel in kernels.items():
        operator.register_kernel(device, kernel)
    if fake:
        operator.register_fake(fake)
    if backward:
        operator.register_autograd(backward, setup_context=setup)
    return operator


def _looked_up(dotted: str, _definition: Any) -> Any:
    import operator

    import torch

    return operator.attrgetter(dotted)(torch.ops)
