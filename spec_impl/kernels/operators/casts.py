"""astype. Every kernel casts its operands as it reads them, so this one has only to copy."""

import torch

from spec_impl.kernels.dtypes import ALL, name_of
from spec_impl.kernels.frontend.elementwise import round_to
from spec_impl.kernels.frontend.operands import Operand, prepare
from spec_impl.kernels.frontend.registry import export


@export
def astype(
    x: Operand, dtype: torch.dtype, /, *, copy: bool = True, device: torch.device | str | None = None
) -> torch.Tensor:
    """x in another dtype, and on `device` if one is given. With `copy=False`, an x that has both is returned itself.

    A cast to a float rounds once. Overflow gives ∞, or NaN in float8_e4m3fn. A float that becomes an integer is
    truncated and saturates, and NaN gives 0. An integer wraps. A complex number can become only a complex number or a
    bool. The gradient is `dout`, cast back.
    """
    if not isinstance(dtype, torch.dtype):
        raise TypeError(f"astype: expected a torch dtype, but got {dtype!r}")
    if dtype not in ALL:
        raise NotImplementedError(
            f"astype: not implemented to {name_of(dtype)}, only to {', '.join(map(name_of, ALL))}"
        )
    (source,), _ = prepare("astype", (x,), ALL, exact=True)
    if source.is_complex() and not (dtype.is_complex or dtype == torch.bool):
        raise TypeError(f"astype: {name_of(dtype)} would lose the imaginary part; cast x.real, x.imag or abs(x)")
    result = round_to(dtype, source) if copy or source.dtype != dtype else source
    return result if device is None else result.to(device)
