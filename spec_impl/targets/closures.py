"""Carrying any callable to the target's process.

The code of a file that starts a check is sent, with the globals that it uses, and that file does not run again. Any
other file of the user's is imported there, and then gets the plain values that its globals have here.
"""

import inspect
import io
import sys
import sysconfig
import threading
import traceback
from base64 import b64encode
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from spec_impl.errors import UsageError
from spec_impl.targets import rebuilding
from spec_impl.targets.libraries import Library, UserFunction

_FRAMEWORKS = ("spec_impl", "torch", "triton", "numpy")  # which are not the user's, even in a source tree
_PLAIN = ("NoneType", "bool", "int", "float", "complex", "str", "bytes", "dtype", "Tensor", "ndarray")
_scripts = {"__main__"}  # the modules that have started a check from their top level, and would do so again
_registry_lock = threading.Lock()  # cloudpickle has one list of the modules whose code it sends


@dataclass(frozen=True)
class Pickled(Library):
    """A library of one callable. `source` is the file that defines it, if there is one."""

    data: bytes = field(default=b"", repr=False)

    def loading(self) -> list[str]:
        return [
            f"import base64, importlib, io, pickle, sys; sys.path += {_import_folders()!r}",
            f"pickled = pickle.Unpickler(io.BytesIO(base64.b64decode({b64encode(self.data).decode()!r})))",
            "library, custom_operators, module_globals = pickled.load(), pickled.load(), pickled.load()",
            "for pair in module_globals.items(): vars(importlib.import_module(pair[0])).update(pair[1])",
        ]

    def places(self) -> str:
        return repr([str(self.source)])

    def version(self) -> str:
        return "''"


class _Carried(UserFunction):
    def selection(self) -> str:
        return "impl = library"


def carried(function: Callable[..., Any]) -> UserFunction:
    plain = _innermost(function)
    name = getattr(plain, "__name__", type(plain).__name__)
    code = getattr(getattr(plain, "forward", plain), "__code__", None)
    path = Path(code.co_filename).absolute() if code and Path(code.co_filename).is_file() else None
    stack = traceback.walk_stack(inspect.currentframe())
    frames = [(frame.f_globals.get("__name__", ""), frame.f_code.co_name) for frame, _ in stack]
    _scripts.update(module for module, place in frames if place == "<module>")
    try:
        try:  # a test's file could be imported, but each worker would then repeat all of its imports
            pickler = _Pickler(function, _scripts | {module for module, _ in frames})
        except Exception:
            pickler = _Pickler(function, _scripts)
    except Exception as error:  # an object that cannot be pickled may raise anything
        raise UsageError(
            f"`{name}` cannot be sent to the target's process: {error}",
            "keep what cannot be pickled out of it, or define it at the top level of a file that you import",
        ) from None
    if path and pickler.is_found_by_name(function) and not pickler.module_globals:  # which makes a plainer repro
        return UserFunction(Library(path), name)
    return _Carried(Pickled(path or "<python>", pickler.stream.getvalue()), name)


def is_compiled(function: Callable[..., Any]) -> bool:
    """Whether it is from `torch.compile`, or holds or names something that is."""
    seen, waiting = {}, [function]
    while waiting:
        if id(item := waiting.pop()) not in seen:
            if rebuilding.compiler_of(item):
                return True
            seen[id(item)] = item
            waiting += _callees(item)
    return False


def _callees(item: Any) -> list[Any]:
    if isinstance(item, partial):
        return [item.func, *item.args, *item.keywords.values()]
    if inspect.ismethod(item):
        return [item.__func__, item.__self__]
    if rebuilding.is_module(item):
        return [type(item), *item.children(), *vars(item).values()]
    if not (callable(item) and _is_users(str(getattr(item, "__module__", "")))):
        return []
    if inspect.isfunction(item):
        named = [item.__globals__.get(name) for name in item.__code__.co_names]
        return [*named, *rebuilding.closure_of(item).values()]
    if isinstance(item, type):
        return [getattr(item, name, None) for name in vars(item)] + list(item.__bases__)
    return [type(item), *getattr(item, "__dict__", {}).values()]


def _innermost(item: Any) -> Any:
    """What a callable is named after."""
    if isinstance(item, partial):
        return _innermost(item.func)
    if inspect.ismethod(item) and item.__name__ == "apply" and isinstance(item.__self__, type):
        return item.__self__
    if rebuilding.is_module(item):
        return item._orig_mod if rebuilding.compiler_of(item) else item
    inside = getattr(item, "__dict__", {})  # some objects make up any attribute that is asked for
    names = ["_init_fn", "__wrapped__", *(["fn"] if _home(type(item)).startswith("triton.") else [])]
    return next((_innermost(inside[name]) for name in names if callable(inside.get(name))), item)


@dataclass
class _Namespace:
    """Stands for a file's globals, to which cloudpickle adds those that each function uses."""

    original: dict[str, Any]

    def __reduce__(self) -> tuple[Any, ...]:
        return rebuilding.namespace, (self.original.get("__package__"), self.original.get("__file__"))


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles a callable, the custom operators in the modules that it sends, and the globals of those that it names."""

    def __init__(self, function: Callable[..., Any], callers: set[str]) -> None:
        self.stream = io.BytesIO()
        super().__init__(self.stream)
        self._callers = callers
        self._met: dict[str, bool] = {}  # for each module, whether its code is sent
        with _registry_lock, ExitStack() as self._registered:
            self._send_code_of(rebuilding)
            self.dump(function)
            self.dump([item for item in rebuilding.custom_operators().values() if self._met.get(_home(item._init_fn))])
            imported = [name for name, is_sent in self._met.items() if not is_sent and _is_users(name)]
            self.module_globals = {name: values for name in imported if (values := dict(self._globals_of(name)))}
            self.dump(self.module_globals)

    def reducer_override(self, item: Any) -> Any:
        if callable(item) or inspect.ismodule(item):
            self._meet(_home(_innermost(item)))
        if inspect.isfunction(item) and self._is_sent(item.__globals__.get("__name__", "__main__")):
            self.globals_ref.setdefault(id(item.__globals__), _Namespace(item.__globals__))
        file = str(vars(item).get("__file__")) if inspect.ismodule(item) else ""
        if file.endswith(tuple(EXTENSION_SUFFIXES)) and not _is_importable(item.__name__):
            return rebuilding.extension, (item.__name__, file)
        if recipe := rebuilding.reduction(item):
            if self.is_found_by_name(item):
                plain = _innermost(item)
                return getattr, (sys.modules[_home(plain)], plain.__name__)
            return recipe
        return super().reducer_override(item)

    def is_found_by_name(self, item: Any) -> bool:
        plain = _innermost(item)
        if not inspect.isfunction(plain) or self._is_sent(home := _home(plain)):
            return False
        return getattr(sys.modules.get(home), plain.__name__, None) is item

    def _is_sent(self, name: str) -> bool:
        return name == "__main__" or (_is_users(name) and (name in self._callers or not _is_importable(name)))

    def _meet(self, name: str) -> None:
        if name not in self._met:
            self._met[name] = self._is_sent(name)
            if self._met[name] and name in sys.modules:
                self._send_code_of(sys.modules[name])

    def _send_code_of(self, module: ModuleType) -> None:
        if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(module)
            self._registered.callback(cloudpickle.unregister_pickle_by_value, module)

    def _globals_of(self, module: str) -> Iterator[tuple[str, Any]]:
        """Yields the globals that the caller may have set: plain values, and functions that it has put there."""
        for name, item in list(getattr(sys.modules.get(module), "__dict__", {}).items()):
            is_planted = inspect.isfunction(item) and self._is_sent(_home(item))
            if not name.startswith("__") and (is_planted or _is_plain(item)):
                yield name, item


def _is_plain(item: Any, depth: int = 4) -> bool:
    if type(item) in (tuple, list, set, frozenset, dict):
        parts = [*item, *item.values()] if isinstance(item, dict) else item
        return depth > 0 and all(_is_plain(part, depth - 1) for part in parts)
    return type(item).__name__ in _PLAIN


def _home(item: Any) -> str:
    return item.__name__ if inspect.ismodule(item) else str(getattr(item, "__module__", None) or "builtins")


def _is_users(module: str) -> bool:
    package = module.partition(".")[0]
    if package in _FRAMEWORKS or package in sys.builtin_module_names:
        return False
    return not _is_installed(getattr(sys.modules.get(module), "__file__", None) or "")


def _is_importable(module: str) -> bool:
    """Whether an import would find it, if it were not loaded. pytest and `importlib` can load any file."""
    package = module.partition(".")[0]
    return module in sys.modules and any(finder.find_spec(package, None) for finder in sys.meta_path)


@cache
def _is_installed(path: str) -> bool:
    in_packages = not {"site-packages", "dist-packages"}.isdisjoint(Path(path).parts)
    return in_packages or path.startswith(sysconfig.get_path("stdlib"))


def _import_folders() -> list[str]:
    """Where this process finds the user's other modules."""
    folders = (Path(entry).absolute() for entry in sys.path)
    return [str(folder) for folder in dict.fromkeys(folders) if folder.is_dir() and not _is_installed(str(folder))]
