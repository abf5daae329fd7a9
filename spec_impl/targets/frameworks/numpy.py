"""NumPy, with the narrow floats of ml_dtypes where that is installed."""

from types import MappingProxyType

from spec_impl.formats import Format
from spec_impl.targets.adapter import Adapter, as_carrier, is_narrow
from spec_impl.views import TRAITS, Placement


class NumPy(Adapter):
    name = "numpy"
    module = "np"
    spellings = MappingProxyType(
        {
            "sgn": "np.sign",
            "bitwise_left_shift": "np.left_shift",
            "bitwise_right_shift": "np.right_shift",
            "astype": "{}.astype({})",
        }
    )
    traits = frozenset(TRAITS) - {"conjugated"}
    sharing = "np.may_share_memory({array}, {memory})"
    overwriting = "{array}[...] = {values}"

    def imports(self) -> list[str]:
        return []

    def dtype(self, fmt: Format) -> str:
        return f'__import__("ml_dtypes").{fmt.name}' if is_narrow(fmt) else f'"{fmt.name}"'

    def load(self, array: str, fmt: Format) -> str:
        return f"{array}.view({self.dtype(fmt)})" if is_narrow(fmt) else array

    def view(self, memory: str, placement: Placement) -> str:
        strides = f"np.array({list(placement.strides)}, int) * {memory}.itemsize"
        return f"np.lib.stride_tricks.as_strided({memory}[{placement.offset}:], {placement.shape}, {strides})"

    def store(self, tensor: str, fmt: Format) -> str:
        return as_carrier(f"np.asarray({tensor})", fmt)
