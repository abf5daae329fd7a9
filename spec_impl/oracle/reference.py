"""Loading an RFC's reference, and calling its functions. What they do wrong is reported with a place and an input."""

import importlib
import inspect
import sys
import traceback
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from spec_impl import reference as own_references
from spec_impl.errors import UsageError
from spec_impl.exact.derivatives import gradient
from spec_impl.exact.enclosures import UnsettledError
from spec_impl.exact.numbers import PYTHON_REALS, Ball
from spec_impl.files import read_text
from spec_impl.formats import Complex, Real
from spec_impl.oracle.watchdog import StuckError, watched
from spec_impl.spec.markdown import SIZE_LIMIT, Place, short_name
from spec_impl.spec.model import RESULT, Kind, Operator, ReferenceName

_READY = {Real, Ball, bool}
_EXPECTED = "return a number of spec_impl.exact, a Python number or, for a condition, a bool"
_UNSETTLED = "give that input a case of its own, or write the formula so that nothing cancels there"
_STUCK = "look at that line for an endless loop, or for a sleep or a wait"


class ReferenceCodeError(UsageError):
    """A fault in a reference's code. Nothing can be judged without it, so it is never a verdict."""


class StuckReferenceError(ReferenceCodeError):
    """No row excuses this, as one may excuse an exception."""


class _WrongTypeError(Exception):
    pass


@dataclass(frozen=True, eq=False)
class Function:
    title: str  # how a message names it
    place: Place
    takes: tuple[str, ...]  # the names of its arguments, in order
    compute: Callable[..., Any]

    def each(self, arguments: Iterable[Sequence[Any]], describe: Callable[[int], str]) -> list[Any]:
        """The value for each set of arguments. `describe` gives the text of the set at a position."""
        values: list[Any] = []
        compute = self.compute

        def compute_all() -> None:
            for item in arguments:
                value = compute(*item)
                values.append(value if type(value) in _READY else _as_exact(value))

        try:
            watched(compute_all, progress=values.__len__)
        except (Exception, SystemExit) as error:
            raise self.failed(error, describe(len(values))) from None
        return values

    def failed(self, error: BaseException, at: str) -> ReferenceCodeError:
        place = _last_line_in(self.place.path, error) or self.place
        match error:
            case _WrongTypeError():
                return self.wrong_type(str(error), at)
            case UnsettledError():
                return ReferenceCodeError(f"{place}: {self.title} never settles at {at}: {error}", _UNSETTLED)
            case StuckError():
                return StuckReferenceError(f"{place}: {self.title} never settles at {at}: {error}", _STUCK)
        return ReferenceCodeError(f"{place}: {self.title} raises at {at}: {_summary(error)}")

    def wrong_type(self, found: str, at: str, help: str = _EXPECTED) -> ReferenceCodeError:
        return ReferenceCodeError(f"{self.place}: {self.title} returns {found} at {at}", help)


class Reference:
    """The functions of one RFC."""

    def __init__(self, names: Mapping[str, Any], path: Path | None) -> None:
        self.path = path
        self.functions = {name: item for name, item in names.items() if callable(item) and not name.startswith("_")}
        self._found: dict[tuple[str, ...], Function] = {}  # reading a signature takes longer than a small call does

    def place_of(self, name: str) -> Place:
        code = getattr(inspect.unwrap(self.functions[name]), "__code__", None)
        if code and self.path in (None, Path(code.co_filename)):
            return Place(Path(code.co_filename), code.co_firstlineno)
        return Place(self.path or Path(name), 1)  # it is imported from elsewhere

    def function(self, name: str, available: Collection[str]) -> Function:
        """Each parameter is given what has its name, so a function takes only what it needs."""
        if (key := (name, *available)) not in self._found:
            self._found[key] = self._bound(name, available)
        return self._found[key]

    def _bound(self, name: str, available: Collection[str]) -> Function:
        compute, place = self.functions[name], self.place_of(name)
        try:
            parameters = list(inspect.signature(compute).parameters.values())
        except ValueError:
            raise ReferenceCodeError(f"{place}: `{name}` has no parameters by name", "define it with `def`") from None
        named = [item for item in parameters if item.kind not in (item.VAR_POSITIONAL, item.VAR_KEYWORD)]
        for item in named:
            if item.name not in available and item.default is item.empty:
                message = f"{place}: `{name}` needs `{item.name}`, which this table does not have"
                raise ReferenceCodeError(message, f"it can take {', '.join(available)}")
        taken = [item for item in named if item.name in available]
        names = tuple(item.name for item in taken)
        if taken == parameters[: len(taken)] and all(item.kind is not item.KEYWORD_ONLY for item in taken):
            return Function(f"`{name}`", place, names, compute)
        return Function(f"`{name}`", place, names, lambda *values: compute(**dict(zip(names, values, strict=True))))

    def defines(self, operator: Operator, output: str) -> bool:
        return operator.name in self.functions or function_name(operator, output) in self.functions

    def function_for(self, operator: Operator, output: str, available: Collection[str]) -> Function:
        """The function for the result or for a gradient, which is derived unless the reference has its own."""
        if (name := function_name(operator, output)) in self.functions:
            return self.function(name, available)
        return _derived(self.function(operator.name, [item for item in available if item != "dout"]), operator, output)


def function_name(operator: Operator, output: str) -> str:
    return operator.name if output == RESULT else f"{operator.name}_grad_{output}"


def reference_of(operator: Operator) -> Reference:
    return load_reference(operator.reference) if operator.reference else Reference({}, None)


@lru_cache(maxsize=256)
def load_reference(name: ReferenceName) -> Reference:
    """This runs the reference's code."""
    if name.source is None:
        return Reference(own_references.functions(name.is_for_rows), None)
    path = name.source if isinstance(name.source, Path) else None
    try:
        source = read_text(path, SIZE_LIMIT) if path else ""
    except UsageError as error:
        raise ReferenceCodeError(f"{name.place}: the reference: {error}", "give a file beside the RFC") from None
    folder = str((path or name.place.path).parent)
    sys.path.append(folder)  # so that it can import the files beside it
    try:
        load = partial(_run_file, path, source) if path else partial(importlib.import_module, str(name.source))
        module = watched(load, may_round=True)
    except (Exception, SystemExit) as error:
        place = _last_line_in(path, error) or name.place
        shown = short_name(path) if path else name.source
        cause, hint = (str(error), _STUCK) if isinstance(error, StuckError) else (_summary(error), "")
        raise ReferenceCodeError(f"{place}: cannot load the reference {shown}: {cause}", hint) from None
    finally:
        sys.path.remove(folder)
    return Reference(vars(module), Path(module.__file__ or module.__name__))


def _run_file(path: Path, source: str) -> ModuleType:
    module = ModuleType(f"opspec_reference_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # where a dataclass looks for it
    exec(compile(source, path, "exec"), vars(module))
    return module


def _derived(forward: Function, operator: Operator, operand: str) -> Function:
    names = tuple(dict.fromkeys([*forward.takes, operand, "dout"]))
    position, count = names.index(operand), len(forward.takes)
    takes_row, gives_row = operator.kind is Kind.ROW, operator.gives == "row"

    def compute(*values: Any) -> Any:
        def formula(tracked: list[Any]) -> list[Any]:
            arguments = [*values[:position], tracked if takes_row else tracked[0], *values[position + 1 :]]
            result = _as_exact(forward.compute(*arguments[:count]))
            if isinstance(result, list) != gives_row:
                raise _WrongTypeError(kind_of_value(result))
            return [Real.of(item) if isinstance(item, bool) else item for item in (result if gives_row else [result])]

        x, dout = values[position], values[-1]
        found = gradient(formula, x if takes_row else [x], dout if gives_row else [dout])
        return found if takes_row else found[0]

    return Function(f"the gradient derived from {forward.title}", forward.place, names, compute)


def kind_of_value(value: object) -> str:
    """Returns the words by which a message names a value's type."""
    if isinstance(value, list):
        return f"a list of {len(value)}"
    if isinstance(value, Real | Complex):
        return "a number" if isinstance(value, Real) else "a complex number"
    return "None" if value is None else f"a value of type {type(value).__name__}"


def _as_exact(value: Any) -> Any:
    """A number or a bool as the oracle holds it, or a list of those."""
    if isinstance(value, Real | bool):
        return value
    if isinstance(value, Complex):
        return Complex(Real.of(value.real), Real.of(value.imag))
    if isinstance(value, list | tuple | Iterator):
        return [item if type(item) in _READY else _as_exact(item) for item in value]
    if isinstance(value, np.bool_ | np.integer):
        return _as_exact(value.item())
    if isinstance(value, (*PYTHON_REALS, complex)):
        return Complex.of(value) if isinstance(value, complex) else Real.of(value)
    raise _WrongTypeError(kind_of_value(value))


def _last_line_in(path: Path | None, error: BaseException) -> Place | None:
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        return Place(Path(error.filename), error.lineno)
    frames = traceback.walk_tb(error.__traceback__)
    lines = [line for frame, line in frames if Path(frame.f_code.co_filename) == path]
    return Place(path, lines[-1]) if path and lines else None


def _summary(error: BaseException) -> str:
    return traceback.format_exception_only(error)[-1].strip()[:500]
