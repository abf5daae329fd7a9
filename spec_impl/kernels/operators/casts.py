"""astype. Every kernel casts its operands as it reads them, so this one has only to copy."""

import torch

from spec_impl.kernels.dtypes import ALL, E8M0, FLOAT4, FLOAT8S, FLOATS, name_of
from spec_impl.kernels.frontend import float4
from spec_impl.kernels.frontend.elementwise import round_to
from spec_impl.kernels.frontend.operands import Operand, prepare
from spec_impl.kernels.frontend.registry import export

_MICROSCALING = (FLOAT4, E8M0)
_ANY = (*ALL, *_MICROSCALING)
_REAL_FLOATS = (*_MICROSCALING, *FLOAT8S, *FLOATS)


@export
def astype(
    x: Operand, dtype: torch.dtype, /, *, copy: bool = True, device: torch.device | str | None = None
) -> torch.Tensor:
    """x in another dtype, and on `device` if one is given. With `copy=False`, an x that has both is returned itself.

    A cast to a float rounds once. Overflow gives ∞, or NaN in float8_e4m3fn. A float that becomes an integer is
    truncated and saturates, and NaN gives 0. An integer wraps. A complex number can become only a complex number or a
    bool. The gradient is `dout`, cast back.

    float4_e2m1fn_x2 and float8_e8m0fnu are cast to and from floats only. float4 holds two values in each element, so a
    cast to it halves the last axis, and a cast from it doubles that. It saturates, gives 0 for NaN, and has no
    gradient. float8_e8m0fnu gives NaN for overflow, zero and negative numbers.
    """
    if not isinstance(dtype, torch.dtype):
        raise TypeError(f"astype: expected a torch dtype, but got {dtype!r}")
    if dtype not in _ANY:
        raise NotImplementedError(
            f"astype: not implemented to {name_of(dtype)}, only to {', '.join(map(name_of, _ANY))}"
        )
    (source,), _ = prepare("astype", (x,), _REAL_FLOATS if dtype in _MICROSCALING else _ANY, exact=True)
    if source.is_complex() and not (dtype.is_complex or dtype == torch.bool):
        raise TypeError(f"astype: {name_of(dtype)} would lose the imaginary part; cast x.real, x.imag or abs(x)")
    if source.dtype in _MICROSCALING and dtype not in _REAL_FLOATS:
        raise NotImplementedError(f"astype: not implemented from {name_of(source.dtype)} to {name_of(dtype)}")
    result = _converted(source, dtype) if copy or source.dtype != dtype else source
    return result if device is None else result.to(device)


def _converted(x: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    if x.dtype == FLOAT4 and dtype == FLOAT4:
        return round_to(torch.uint8, x.detach().view(torch.uint8)).view(FLOAT4)
    if x.dtype == FLOAT4:
        return float4.unpack(x) if dtype == torch.bfloat16 else round_to(dtype, float4.unpack(x))
    return float4.pack("astype", x) if dtype == FLOAT4 else round_to(dtype, x)
