"""NumPy, with the narrow floats of ml_dtypes where that is installed."""

from collections.abc import Sequence
from types import MappingProxyType

from spec_impl.calls import Call
from spec_impl.formats import Format
from spec_impl.targets.adapter import FullAdapter, as_carrier, is_narrow, refusal
from spec_impl.targets.frameworks.spelling import LAYERS, QUANTISERS, along_axis, lacking, option, passed_on, with_names
from spec_impl.views import TRAITS, Placement


class NumPy(FullAdapter):
    name = "numpy"
    module = "np"
    spellings = MappingProxyType(
        {
            "sgn": "np.sign",
            "bitwise_left_shift": "np.left_shift",
            "bitwise_right_shift": "np.right_shift",
            "astype": "{}.astype({})",
            "var": "np.var({x}, ddof={correction}{rest})",
            "std": "np.std({x}, ddof={correction}{rest})",
            "vector_norm": "np.linalg.vector_norm",
            "take_along_axis": "np.take_along_axis({x}, {indices}, {axis})",
        }
        | lacking(*QUANTISERS, *LAYERS, "top_k")
    )
    has_devices = False
    view_traits = frozenset(TRAITS) - {"conjugated"}
    sharing = "np.may_share_memory({array}, {memory})"
    overwriting = "{array}[...] = {values}"

    def imports(self) -> list[str]:
        return []

    def spell_call(self, call: Call, arguments: Sequence[str]) -> str:
        if call.operator == "cumulative_sum" and not call.keywords.get("include_initial"):  # which NumPy 2.1 added
            return f"np.cumsum({', '.join(item for item in arguments if not item.startswith('include_initial'))})"
        if call.operator == "index_add":  # which works in place, and returns None
            return with_names(call, f"(np.add.at(total := x.copy(), np.s_[{along_axis(call)}], source) or total)")
        if call.operator in ("sort", "argsort"):
            return _sort(call)
        return super().spell_call(call, arguments)

    def dtype(self, fmt: Format) -> str:
        return f'__import__("ml_dtypes").{fmt.name}' if is_narrow(fmt) else f'"{fmt.name}"'

    def load(self, array: str, fmt: Format) -> str:
        return f"{array}.view({self.dtype(fmt)})" if is_narrow(fmt) else array

    def view(self, memory: str, placement: Placement) -> str:
        strides = f"np.array({list(placement.strides)}, int) * {memory}.itemsize"
        return f"np.lib.stride_tricks.as_strided({memory}[{placement.offset}:], {placement.shape}, {strides})"

    def store(self, tensor: str, fmt: Format) -> str:
        return as_carrier(f"np.asarray({tensor})", fmt)


def _sort(call: Call) -> str:
    if option(call, "descending"):
        return refusal("it sorts only in ascending order")
    kind = ', kind="stable"' if option(call, "stable") else ""
    return f"np.{call.operator}(x{passed_on(call, 'axis')}{kind})"
