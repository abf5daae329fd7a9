"""A user's `Adapter`, wrapped as the full one that the checker needs."""

import inspect
import runpy
import sys
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from spec_impl.calls import Call
from spec_impl.errors import UsageError
from spec_impl.formats import GROUPS, Format
from spec_impl.targets.adapter import FullAdapter, gradient_names, refusal
from spec_impl.targets.public import Adapter
from spec_impl.targets.replies import one_line

_HELP = "see `help(spec_impl.targets.Adapter)`"


@dataclass(frozen=True)
class Custom(FullAdapter):
    """A user's adapter. It keeps the class's place and not the class, which another job could not unpickle."""

    path: Path = Path()
    class_name: str = ""

    has_arrays = False

    @property
    def name(self) -> str:  # type: ignore[override]
        return one_line(getattr(_instance(self.path, self.class_name, self.device), "name", self.class_name))

    def files(self) -> list[Path]:
        return [self.path]

    def imports(self) -> list[str]:
        return list(self._ask("imports", kind=list))

    def version(self) -> str:
        return self._source("version")

    def load(self, array: str, fmt: Format) -> str:
        source = self._source("load", array, fmt.name)
        if fmt not in GROUPS["microscaling"]:
            return source
        # An adapter that is older than these dtypes may pass their bits on as uint8.
        is_right, lacking = f"{self.dtype_name('tensor', fmt)} == {fmt.name!r}", f"the adapter does not load {fmt.name}"
        return f"(lambda tensor: tensor if {is_right} else {refusal(lacking)})({source})"

    def store(self, tensor: str, fmt: Format) -> str:
        return self._source("store", tensor, fmt.name)

    def dtype(self, fmt: Format) -> str:
        return repr(fmt.name)

    def dtype_name(self, tensor: str, fmt: Format) -> str:
        return self._source("dtype_name", tensor)

    def device_name(self, tensor: str) -> str:
        try:
            return str(self._ask("device_name", tensor))
        except NotImplementedError:
            return ""

    def spell_call(self, call: Call, arguments: Sequence[str]) -> str:
        keywords = {**call.keywords, **({"dtype": call.to.name} if call.to else {})}
        return self._source("call", call.operator, call.fmt.name, replace(call, by_name=()).arguments(), keywords)

    def track(self, expression: str, names: Sequence[str]) -> list[str]:
        return [f"out = {refusal('an adapter cannot mark an operand as requiring a gradient')}"]

    def differentiate(self, expression: str, call: Call) -> list[str]:
        return [f"{gradient_names(call)} = {self._source('gradients', expression, list(call.gradients))}"]

    def _source(self, method: str, *arguments: object) -> str:
        try:
            source: str = self._ask(method, *arguments)
        except NotImplementedError as error:
            return f"({refusal(str(error) or f'the adapter does not have this {method}')})"
        try:
            compile(source, "<source>", "eval")
        except SyntaxError as error:
            raise UsageError(
                f"{self._title(method)} gave `{source}`, which is no expression: {error.msg}", _HELP
            ) from None
        return source

    def _ask(self, method: str, *arguments: object, kind: type = str) -> Any:
        function = getattr(_instance(self.path, self.class_name, self.device), method)
        try:
            answer = function(*arguments)
        except Exception as error:
            if isinstance(error, NotImplementedError) and kind is str:
                raise
            raise UsageError(f"{self._title(method)} raised {_described(error, self.path)}", _HELP) from None
        if not isinstance(answer, kind):
            wanted = "source as a string" if kind is str else "a list of lines"
            raise UsageError(f"{self._title(method)} returned {type(answer).__name__}, and not {wanted}", _HELP)
        return answer

    def _title(self, method: str) -> str:
        return f"{self.path.name}: `{self.class_name}.{method}`"


@cache
def _instance(path: Path, name: str, device: str) -> Adapter:
    sys.path.append(str(path.parent))
    try:
        kind = runpy.run_path(str(path)).get(name)
        is_adapter = inspect.isclass(kind) and issubclass(kind, Adapter)
        lacking = sorted(getattr(kind, "__abstractmethods__", ()))
        adapter: Adapter | None = kind() if kind and is_adapter and not lacking else None
    except (Exception, SystemExit) as error:
        raise UsageError(
            f"cannot load {path.name}: {_described(error, path)}", "the file runs in opspec's own process"
        ) from None
    if not is_adapter:
        raise UsageError(f"{path.name} has no class `{name}` that derives from spec_impl.targets.Adapter", _HELP)
    if not adapter:
        raise UsageError(
            f"{path.name}: `{name}` lacks {', '.join(f'`{method}`' for method in lacking)}",
            f"define {'it' if len(lacking) == 1 else 'them'}, and {_HELP}",
        )
    adapter.device = device
    return adapter


def _described(error: BaseException, path: Path) -> str:
    lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == str(path)]
    return f"{type(error).__name__}: {error}{f', at line {lines[-1]}' if lines else ''}"
