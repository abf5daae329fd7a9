"""torch, and spec_impl, which works on torch's tensors."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import ClassVar

from spec_impl.calls import Call
from spec_impl.formats import Format
from spec_impl.targets.adapter import FullAdapter, gradient_names, is_narrow, names_axes, refusal
from spec_impl.targets.frameworks import torch_float4
from spec_impl.targets.frameworks.spelling import lacking, with_names
from spec_impl.targets.frameworks.torch_calls import SPELLERS
from spec_impl.targets.frameworks.torch_float4 import is_packed
from spec_impl.targets.libraries import Wrapped
from spec_impl.version import VERSION
from spec_impl.views import TRAITS, Placement


class Torch(FullAdapter):
    name = module = "torch"
    spellings: ClassVar[Mapping[str, str]] = MappingProxyType(
        {
            "trunc_divide": 'torch.div({}, {}, rounding_mode="trunc")',
            "equal": "torch.eq",
            "astype": "{}.to({})",
            "cumulative_sum": "torch.cumsum",
            "bitwise_invert": "torch.bitwise_not",
            "silu": "torch.nn.functional.silu",
            "gelu": "torch.nn.functional.gelu",
            "softplus": "torch.nn.functional.softplus",
            "var": "torch.var({x}, correction={correction}{rest})",
            "std": "torch.std({x}, correction={correction}{rest})",
            "vector_norm": "torch.linalg.vector_norm",
            "cumulative_prod": "torch.cumprod",
            "max": "torch.amax",
            "min": "torch.amin",
            "layer_norm": "torch.nn.functional.layer_norm({x}, {x}.shape[-1:], {weight}, {bias}, {eps})",
            "rms_norm": "torch.nn.functional.rms_norm({x}, {x}.shape[-1:], {weight}, {eps})",
            "cross_entropy": "torch.nn.functional.cross_entropy",
            "group_norm": "torch.nn.functional.group_norm({x}, {groups}, {weight}, {bias}, {eps})",
            "batch_norm": "torch.nn.functional.batch_norm({x}, None, None, {weight}, {bias}, training=True, eps={eps})",
            "linear": "torch.nn.functional.linear",
            "take_along_axis": "torch.take_along_dim({x}, {indices}, dim={axis})",
            "index_add": "torch.index_add({x}, {axis}, {indices}, {source})",
            "sort": "torch.sort({x}, stable={stable}{rest}).values",
            "argsort": "torch.argsort({x}, stable={stable}{rest})",
            "top_k": "torch.topk({x}, {k}{rest})",
        }
        | lacking("swiglu", "geglu", "quantize_blocks", "dequantize_blocks")
    )
    keywords: ClassVar[Mapping[str, str]] = MappingProxyType({"axes": "dims", "axis": "dim", "keepdims": "keepdim"})
    # With `fullgraph`, what cannot be compiled raises, and never runs eagerly in silence.
    compiler = "torch.compile(fullgraph=True, dynamic=False)"
    view_traits = frozenset(TRAITS) - {"reversed"}
    # A tensor that is empty, or a zero gradient, has the address 0.
    sharing = "0 < {memory}.data_ptr() <= {array}.data_ptr() < {memory}.data_ptr() + {memory}.nbytes"
    overwriting = "{array}.data.copy_({values})"  # as an optimiser may, which leaves the version counter alone
    has_in_place: ClassVar[bool] = True

    def imports(self) -> list[str]:
        return ["import torch"]

    def spell_call(self, call: Call, arguments: Sequence[str]) -> str:
        if speller := SPELLERS.get(call.operator):
            return with_names(call, speller(call))
        lacks_axis = call.keywords.get("axis") is None
        if call.operator == "prod" and (names_axes(call) or (lacks_axis and call.keywords.keys() - {"dtype"})):
            return refusal("torch.prod takes one axis, or else no keyword but dtype")
        if call.operator == "logsumexp" and lacks_axis:
            return refusal("torch.logsumexp needs an axis")
        return super().spell_call(call, arguments)

    def dtype(self, fmt: Format) -> str:
        return f"torch.{fmt.name}{'_x2' if is_packed(fmt) else ''}"

    @property
    def _device(self) -> str:
        kind, _ = self.device_parts(gpu="cuda")
        return f'"{kind}{"".join(self.device.partition(":")[1:])}"'

    def load(self, array: str, fmt: Format) -> str:
        if is_packed(fmt):
            return f"pack_float4({array}, {self._device})"
        tensor = f"torch.from_numpy({array})"
        if is_narrow(fmt):
            tensor = f'torch.from_numpy({array}.view("int{fmt.part.bits}")).view(torch.{fmt.name})'
        return tensor if self.is_on_cpu else f"{tensor}.to({self._device})"

    def load_operand(self, array: str, call: Call, name: str) -> str:
        if is_packed(call.arrays[name].fmt) and (axis := torch_float4.packed_axis(call, name)) != -1:
            return f"pack_float4({array}, {self._device}, {axis})"
        return super().load_operand(array, call, name)

    def reversed(self, tensor: str, fmt: Format) -> str:
        if is_packed(fmt):
            return f"pack_float4(np.flip({self.store(tensor, fmt)}), {self._device}, {tensor}.packed_axis)"
        return super().reversed(tensor, fmt)

    def functions(self, call: Call) -> list[str]:
        return torch_float4.functions(call)

    def padded(self, expression: str, call: Call) -> str:
        name = next(iter(call.operands))
        return f"cast_in_pairs(lambda {name}: {expression}, {name})" if torch_float4.is_padded(call) else expression

    def cannot_hold(self, call: Call) -> str:
        return torch_float4.unpackable(call)

    def view(self, memory: str, placement: Placement) -> str:
        return f"{memory}.as_strided({placement.shape}, {placement.strides}, {placement.offset})"

    def store(self, tensor: str, fmt: Format) -> str:
        if is_packed(fmt):
            return f"unpack_float4({tensor})"
        if not self.is_on_cpu:  # a young back end may have little more than copies
            tensor += ".cpu()"
        # A zero gradient can be a ZeroTensor, which has no memory until it is cloned.
        if is_narrow(fmt):
            return f'{tensor}.clone().view(torch.int{fmt.part.bits}).numpy(force=True).view("{fmt.carrier}")'
        return f"{tensor}.clone().numpy(force=True)"

    def dtype_name(self, tensor: str, fmt: Format) -> str:
        name = f'str({tensor}.dtype).split(".")[-1]'
        return f'{name}.removesuffix("_x2")' if is_packed(fmt) else name

    def shape(self, tensor: str, fmt: Format) -> str:
        return f"unpacked_shape({tensor})" if is_packed(fmt) else super().shape(tensor, fmt)

    def track(self, expression: str, names: Sequence[str]) -> list[str]:
        return [*(f"{name}.requires_grad_()" for name in names), f"out = {expression}"]

    def differentiate(self, expression: str, call: Call) -> list[str]:
        backward = f"torch.autograd.grad(out, [{', '.join(call.gradients)}]"
        earlier = [
            "try:",
            f"    {backward}, dout.clone(), materialize_grads=True, retain_graph=True)",  # which may use its `dout` up
            "except RuntimeError as refusal:  # torch.compile may not keep its graph",
            '    if "donated buffers" not in str(refusal):',
            "        raise",
        ]
        return [
            *self.track(expression, call.gradients),
            *([self._second_forward(expression, call), *earlier] if call.is_repeated else []),
            f"{gradient_names(call)} = {backward}, dout, materialize_grads=True)",
        ]

    def _second_forward(self, expression: str, call: Call) -> str:
        others = [f"{self.reversed(name, call.operands[name].fmt)}.requires_grad_()" for name in call.gradients]
        return f"(lambda {', '.join(call.gradients)}: {expression})({', '.join(others)})  # on other values"


class Kernel(Torch):
    """The adapter for `compare`, in which a kernel must answer whatever its reference does."""

    may_decline = False
    compiler = ""  # the kernel is compiled alone, since the code that calls it cannot be

    @property
    def compiles_each_shape(self) -> bool:
        return self.is_compiled or (isinstance(self.impl, Wrapped) and self.impl.is_compiled)


class SpecImpl(Torch):
    name = module = "spec_impl"
    package = "opspec"
    spellings = keywords = MappingProxyType({})
    has_arrays = has_in_place = False

    def imports(self) -> list[str]:
        return ["import torch", "import spec_impl"]

    def spell_call(self, call: Call, arguments: Sequence[str]) -> str:
        return FullAdapter.spell_call(self, call, arguments)  # without torch's exceptions

    def version(self) -> str:
        return repr(VERSION)

    @property
    def why_bad_calls_are_unsent(self) -> str:
        return ""  # it checks indices from the host

    @staticmethod
    def location() -> Path:
        return Path(__file__).resolve().parents[3]
