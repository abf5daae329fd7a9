"""The user's functions, and the source that loads them in the target's process."""

from dataclasses import dataclass
from pathlib import Path

from spec_impl.errors import UsageError
from spec_impl.files import real_path, with_home

_TORCH_OPS = "torch.ops."
_FORMS = "give --impl as FILE.py, MODULE or torch.ops.NAMESPACE, with `:FUNC` for one function"

# For each public function: the module that it was imported from, or nothing if the library made it.
_LISTING = """{{
    name: home if is_imported and not home.startswith({owner!r}) else ""
    for name in dir(library)
    if not name.startswith("_")
    for item in [getattr(library, name, None)]
    if callable(item) and not isinstance(item, type)
    for home in [str(getattr(item, "__module__", ""))]
    for is_imported in [getattr(sys.modules.get(home), str(getattr(item, "__name__", name)), None) is item]
}}"""


def working_folder() -> str:
    """A line that lets the user's modules be imported. It comes last, so a source tree hides no installed build."""
    return f"import sys; sys.path.append({str(Path.cwd())!r})"


@dataclass(frozen=True)
class Library:
    source: Path | str  # a file, or the dotted name of a module or of a namespace in `torch.ops`

    def __str__(self) -> str:
        if not isinstance(self.source, Path):
            return self.source
        return self.source.parent.name if self.source.stem == "__init__" else self.source.name

    @property
    def path(self) -> Path | None:
        return self.source if isinstance(self.source, Path) else None

    @property
    def is_torch_ops(self) -> bool:
        return not self.path and str(self).startswith(_TORCH_OPS)

    def loading(self) -> list[str]:
        """Lines that set `library`. A file in a package is imported, so that its relative imports work."""
        if self.is_torch_ops:
            return ["import torch", f"library = {self}"]
        root, module = self._place()
        search = f"import sys; sys.path.insert(0, {str(root)!r})" if root else working_folder()
        if module:
            return [search, f"import importlib; library = importlib.import_module({module!r})"]
        return [search, f"import runpy, types; library = types.SimpleNamespace(**runpy.run_path({str(self.path)!r}))"]

    def listing(self) -> str:
        """Source for a dictionary of its public functions, with the module of each that it only imports."""
        if not self.is_torch_ops:
            return _LISTING.format(owner=self._place()[1] or "<run_path>")
        prefix = f"{str(self).removeprefix(_TORCH_OPS)}::"
        names = f"(name for name in torch._C._dispatch_get_all_op_names() if name.startswith({prefix!r}))"
        return f"{{name[{len(prefix)}:].partition('.')[0]: '' for name in sorted({names})}}"

    def places(self) -> str:
        """Source for a list of the files and folders that hold its code."""
        if self.path or self.is_torch_ops:
            return repr([str(self.path.parent if self._place()[1] else self.path)] if self.path else [])
        return "list(getattr(library, '__path__', [getattr(library, '__file__', None) or '<built in>']))"

    def version(self) -> str:
        """Source for its version, or for its package's. That is empty if it has none."""
        package = "" if self.is_torch_ops else self._place()[1].partition(".")[0]
        owner = f"__import__({package!r})" if package else "library"
        return f"str(vars({owner}).get('__version__', ''))"

    def _place(self) -> tuple[Path | None, str]:
        """The folder from which it is imported, and its module's name. A file outside a package has no such name."""
        if not self.path:
            return None, str(self)
        root, names = self.path.parent, [self.path.stem]
        while (root / "__init__.py").exists() and root != root.parent:
            root, names = root.parent, [root.name, *names]
        return root, ".".join(names).removesuffix(".__init__") if len(names) > 1 else ""


@dataclass(frozen=True)
class UserFunction:
    library: Library
    name: str

    def __str__(self) -> str:
        return f"{self.library}:{self.name}"

    def selection(self) -> str:
        """A line that sets `impl`, given `library`."""
        return f"impl = library.{self.name}"

    def definition(self) -> list[str]:
        return [*self.library.loading(), self.selection()]


@dataclass(frozen=True)
class Wrapped(UserFunction):
    """A callable that is made or found by `making`, and called through `wrapper`. Both are source."""

    making: str  # which sets `impl`
    wrapper: str = ""  # which defines `impl` in terms of `kernel`
    is_compiled: bool = False

    def selection(self) -> str:
        return f"{self.making}\nkernel = impl\n\n{self.wrapper}" if self.wrapper else self.making


class LostFunction(UserFunction):
    """A function that a baseline has and the library no longer does. Its clauses must show as unsupported."""

    def selection(self) -> str:
        return f"def impl(*_, **__): raise NotImplementedError('the library has no function for {self.name}')"


def named_by(given: str) -> Library | UserFunction:
    """What `--impl` names."""
    place, colon, name = given.strip().replace("::", ":").rpartition(":")
    if not colon or not name.isidentifier():
        place, name = given.strip(), ""
    if place.startswith(_TORCH_OPS) and place.count(".") == 3 and not name:
        place, _, name = place.rpartition(".")
    is_module = all(part.isidentifier() for part in place.split(".")) and not place.lower().endswith(".py")
    path = real_path(with_home(place))
    if place and (path / "__init__.py").is_file() and not is_module:
        path /= "__init__.py"
    if not (is_module or path.is_file()):
        raise UsageError(f"there is no file {place}" if place else "--impl is empty", _FORMS)
    library = Library(path if path.is_file() else place)
    return UserFunction(library, name) if name else library
