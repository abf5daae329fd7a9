"""torch has float4 only in pairs: two neighbours in a byte, the first in the low four bits.

The checker has one value in a byte, as NumPy and JAX do. This source packs the operands and unpacks the results.
"""

from spec_impl.calls import Call
from spec_impl.formats import Format
from spec_impl.views import CONTIGUOUS

# Both operands of a product are packed along the axis that it sums. Any other array is packed along its last.
_AXES = {("scaled_matmul", "y"): 0}

_PACKING = """\
def pack_float4(codes, device, axis=-1):  # two in a byte; an odd one out is repeated
    rows = np.atleast_1d(codes).swapaxes(axis, -1)
    rows = np.concatenate([rows, rows[..., -1:]], -1) if rows.shape[-1] % 2 else rows
    pairs = (rows[..., 0::2] | rows[..., 1::2] << 4).swapaxes(axis, -1).copy()
    tensor = torch.from_numpy(pairs).to(device).view(torch.float4_e2m1fn_x2)
    tensor.unpacked_shape, tensor.packed_axis = codes.shape, axis
    return tensor
def unpacked_shape(tensor):
    if tensor.dtype != torch.float4_e2m1fn_x2 or not tensor.ndim:
        return tuple(tensor.shape)
    return getattr(tensor, "unpacked_shape", (*tensor.shape[:-1], 2 * tensor.shape[-1]))
def unpack_float4(tensor):
    shape, axis = unpacked_shape(tensor), getattr(tensor, "packed_axis", -1)
    pairs = np.atleast_1d(tensor.view(torch.uint8).cpu().numpy()).swapaxes(axis, -1)
    rows = np.stack([pairs & 15, pairs >> 4], -1).reshape(*pairs.shape[:-1], 2 * pairs.shape[-1])
    return rows[..., : shape[axis] if shape else 1].swapaxes(axis, -1).reshape(shape).copy()"""

_PADDING = """\
def cast_in_pairs(cast, x):
    shape = unpacked_shape(x)
    if shape and shape[-1] % 2 == 0:
        return cast(x)
    if x.dtype != torch.float4_e2m1fn_x2:
        x = torch.cat([torch.atleast_1d(x), torch.atleast_1d(x)[..., -1:]], -1)
    out = cast(x)
    if out.dtype != torch.float4_e2m1fn_x2:
        return out[..., :-1].reshape(shape)
    out.unpacked_shape = shape
    return out"""


def is_packed(fmt: Format) -> bool:
    return fmt.part.bits < 8


def packed_axis(call: Call, name: str) -> int:
    return _AXES.get((call.operator, name), -1)


def has_packed(call: Call) -> bool:
    formats = [call.result, *(item.fmt for item in call.operands.values()), *(fmt for fmt, _ in call.results.values())]
    return any(map(is_packed, formats))


def is_padded(call: Call) -> bool:
    """Whether the call is a cast, which can take any shape since an element more changes no other."""
    return bool(call.to) and has_packed(call)


def functions(call: Call) -> list[str]:
    """The lines that define what the call's other lines use."""
    if not has_packed(call):
        return []
    return [*_PACKING.splitlines(), *(_PADDING.splitlines() if is_padded(call) else [])]


def unpackable(call: Call) -> str:
    """What the call has that pairs cannot hold, in words. It is empty if the call can be made."""
    if not has_packed(call):
        return ""
    if call.destination or any(item.is_scalar for item in call.operands.values() if call.to or is_packed(item.fmt)):
        return "float4 with a Python scalar or a destination"
    operands = {name: item for name, item in call.operands.items() if is_packed(item.fmt) and item.passed != "absent"}
    if any(item.view != CONTIGUOUS for item in operands.values()):
        return "views of float4"
    arrays = [(item.shape, packed_axis(call, name)) for name, item in operands.items()]
    arrays += [(shape, -1) for fmt, shape in [(call.result, call.shape), *call.results.values()] if is_packed(fmt)]
    is_odd = any(not shape or shape[axis] % 2 for shape, axis in arrays)
    return "float4 along an axis of odd length" if is_odd and not is_padded(call) else ""
