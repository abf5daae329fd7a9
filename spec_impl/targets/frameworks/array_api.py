"""Any namespace that follows the Array API, such as array-api-strict. CuPy nearly does."""

from collections.abc import Sequence
from dataclasses import dataclass
from types import MappingProxyType

from spec_impl.calls import Call
from spec_impl.formats import Format
from spec_impl.targets.adapter import FullAdapter, is_narrow, refusal
from spec_impl.targets.frameworks.spelling import LAYERS, QUANTISERS, lacking

_HELPERS = """
def load(array):
    tensor = xp.asarray(array) if device is None else xp.asarray(array, device=device)
    if dtype_name(tensor) != array.dtype.name:
        raise NotImplementedError(f"{array.dtype.name} becomes {dtype_name(tensor)}")
    return tensor

def store(tensor):
    for keywords in ({"device": "cpu"}, {}):  # NumPy takes a device from 2.1 on
        try:
            return np.from_dlpack(tensor, **keywords)
        except (TypeError, AttributeError, BufferError):
            pass
    return np.asarray(tensor, dtype_name(tensor))

def dtype_name(tensor):
    names = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 complex128"
    known = [name for name in names.split() if hasattr(xp, name) and tensor.dtype == getattr(xp, name)]
    return known[0] if known else str(tensor.dtype)
"""


@dataclass(frozen=True)
class ArrayApi(FullAdapter):
    namespace: str = ""

    module = "xp"
    spellings = MappingProxyType(
        {"sgn": "xp.sign", "vector_norm": "xp.linalg.vector_norm"} | lacking(*QUANTISERS, *LAYERS, "index_add", "top_k")
    )

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.namespace

    def imports(self) -> list[str]:
        return [f"import {self.namespace} as xp", *_HELPERS.split("\n")]

    def placement(self) -> list[str]:
        """A device may be an object that only the namespace can make, so it is looked for among those listed."""
        if self.is_on_cpu:
            return ["device = None"]
        found = f'(item for item in xp.__array_namespace_info__().devices() if "{self.device}" in str(item).lower())'
        return [f'device = next({found}, "{self.device}")']

    def describe(self) -> dict[str, str]:
        # The standard has no name for the CPU, and the default device of some libraries is another.
        return super().describe() | ({"device": "default"} if self.is_on_cpu else {})

    def version(self) -> str:
        return f"getattr(__import__({self.namespace.partition('.')[0]!r}), '__version__', 'of unknown version')"

    def load(self, array: str, fmt: Format) -> str:
        return refusal("the Array API has no such dtype") if is_narrow(fmt) else f"load({array})"

    def store(self, tensor: str, fmt: Format) -> str:
        return f"store({tensor})"

    def dtype_name(self, tensor: str, fmt: Format) -> str:
        return f"dtype_name({tensor})"


class CuPy(ArrayApi):
    """It has NumPy's older signatures, and a current device in place of a `device` argument."""

    spellings = MappingProxyType(
        ArrayApi.spellings | {name: f"xp.{name}({{x}}, ddof={{correction}}{{rest}})" for name in ("var", "std")}
    )

    def placement(self) -> list[str]:
        if self.is_on_cpu:
            return ["device = None"]
        kind, number = self.device_parts(gpu="cuda")
        return ["device = None", f"xp.cuda.Device({number}).use()" if kind == "cuda" else refusal("it has only cuda")]

    def spell_call(self, call: Call, arguments: Sequence[str]) -> str:
        if call.operator == "clip":  # its bounds have no defaults
            arguments = [*arguments, "None", "None"][:3]
        return super().spell_call(call, arguments)

    def store(self, tensor: str, fmt: Format) -> str:
        return f"xp.asnumpy({tensor})"
