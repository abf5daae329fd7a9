"""From what a caller passed to tensors, and the dtype to compute in. torch.compile traces all of this."""

import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.compiler import is_dynamo_compiling

from spec_impl.kernels.dtypes import ALL, FLOAT8S, HALVES, INTEGERS, SIGNED_OF_SIZE, WIDE_UNSIGNED, name_of
from spec_impl.kernels.frontend.elementwise import round_to

Scalar = bool | int | float | complex
Operand = torch.Tensor | Scalar

_KINDS = (bool, int, float, complex)
_WIDEST = (torch.bool, torch.int64, torch.float64, torch.complex128)  # of each kind


def prepare(
    name: str, operands: Sequence[Operand], accepted: Sequence[torch.dtype], exact: bool = False
) -> tuple[Sequence[torch.Tensor], torch.dtype]:
    """Check the operands and find their common dtype.

    Tensors keep their own dtype, since a kernel converts as it reads. Scalars become 0-d tensors, rounded to the common
    dtype unless they are to stay `exact`.
    """
    values, dtype = checked(name, operands, accepted)
    return as_tensors(name, values, dtype, exact), dtype


def checked(
    name: str, operands: Sequence[Operand], accepted: Sequence[torch.dtype]
) -> tuple[Sequence[Operand], torch.dtype]:
    """The operands as tensors and Python numbers, and their common dtype."""
    tensors = [x for x in operands if isinstance(x, torch.Tensor)]
    for tensor in tensors:
        check_storage(name, tensor)
    if len(tensors) == len(operands):
        dtype, device = tensors[0].dtype, tensors[0].device
        for other in tensors[1:]:
            if other.dtype != dtype or other.device != device:
                break
        else:  # the usual call, which has nothing to promote or move
            check_dtype(name, dtype, accepted)
            return tensors, dtype

    values = [x if isinstance(x, torch.Tensor) else _as_scalar(name, x) for x in operands]
    dtype = promoted_dtype(name, values, accepted)
    check_devices(name, tensors)
    return values, dtype


def as_tensors(name: str, values: Sequence[Operand], dtype: torch.dtype, exact: bool) -> list[torch.Tensor]:
    tensors = [x for x in values if isinstance(x, torch.Tensor)]
    if len(tensors) == len(values):
        return tensors
    home = "cpu" if tensors else None  # scalars alone go to the default device
    return [x if isinstance(x, torch.Tensor) else _as_tensor(name, x, dtype, home, exact) for x in values]


def promoted_dtype(name: str, operands: Sequence[Operand], accepted: Sequence[torch.dtype]) -> torch.dtype:
    """The dtype that the operands are converted to, which must be one that the operator accepts."""
    tensors = [x for x in operands if isinstance(x, torch.Tensor)]
    for tensor in tensors:
        if tensor.dtype not in ALL or tensor.dtype in FLOAT8S:  # which torch does not promote
            check_dtype(name, tensor.dtype, accepted)
    dtype = _common_dtype(name, tensors, [_as_scalar(name, x) for x in operands if not isinstance(x, torch.Tensor)])
    check_dtype(name, dtype, accepted)
    return dtype


def can_cast(source: torch.dtype, to: torch.dtype) -> bool:
    """torch.can_cast, which torch.compile cannot trace: a cast may narrow, but not go to a lower kind."""
    return _kind(source) <= _kind(to)


def check_storage(name: str, tensor: torch.Tensor) -> None:
    if tensor.layout != torch.strided or tensor.is_nested:
        kind = "nested" if tensor.is_nested else tensor.layout
        raise NotImplementedError(f"{name}: not implemented for {kind} tensors, only for dense ones")
    if not (tensor.is_cpu or tensor.is_cuda or tensor.is_meta):
        raise NotImplementedError(f"{name}: not implemented for device {tensor.device}, only for cpu and cuda")


def check_dtype(name: str, dtype: torch.dtype, accepted: Sequence[torch.dtype]) -> None:
    if dtype not in accepted:
        listed = ", ".join(map(name_of, accepted))
        raise NotImplementedError(f"{name}: not implemented for {name_of(dtype)}, only for {listed}")


def _as_scalar(name: str, value: Any) -> Scalar:
    if isinstance(value, _KINDS):
        return value
    if is_dynamo_compiling() and isinstance(value, np.ndarray) and value.ndim == 0:
        return _traced_numpy_scalar(torch.as_tensor(value))
    number = value.item() if isinstance(value, (np.number, np.bool_)) else value
    if not isinstance(number, _KINDS):
        raise TypeError(f"{name}: expected a tensor or a Python number, but got {type(value).__name__}")
    return number


def _traced_numpy_scalar(scalar: torch.Tensor) -> Scalar:
    """torch.compile shows a NumPy scalar as a 0-d array, and must be told the range of a narrow integer's value."""
    number = scalar.item()
    if scalar.dtype in INTEGERS:
        for holds in (number >= torch.iinfo(scalar.dtype).min, number <= torch.iinfo(scalar.dtype).max):
            torch._check(holds)  # type: ignore[no-untyped-call]
    return number


def check_devices(name: str, tensors: Sequence[torch.Tensor]) -> None:
    # As in torch, a 0-d CPU tensor may join tensors of any device.
    devices = [x.device for x in tensors if x.dim() or not x.is_cpu]
    for other in devices[1:]:
        if other != devices[0]:
            raise RuntimeError(f"{name}: expected all tensors on the same device, but got {devices[0]} and {other}")


def _common_dtype(name: str, tensors: Sequence[torch.Tensor], scalars: Sequence[Scalar]) -> torch.dtype:
    """The Array API's promotion where it has one, and torch's elsewhere."""
    dtypes = [x.dtype for x in tensors]
    if any(dtype in HALVES for dtype in dtypes):
        # The Array API has no 16-bit floats, and in torch a 0-d tensor does not widen others of its kind.
        kind = max(map(_kind, dtypes))
        dtypes = [x.dtype for x in tensors if x.dim() and _kind(x.dtype) == kind] or dtypes
    dtype = torch.bool
    for other in sorted(dtypes, key=_kind, reverse=True):  # a float goes first, since it joins any two integers
        dtype = _promoted_pair(name, dtype, other)
    for scalar in scalars:
        if (kind := _scalar_kind(scalar)) > _kind(dtype):
            real = dtype if dtype.is_floating_point else torch.get_default_dtype()
            dtype = (torch.bool, torch.int64, real, torch.promote_types(real, torch.complex64))[kind]
    return dtype


def _promoted_pair(name: str, x: torch.dtype, y: torch.dtype) -> torch.dtype:
    if x not in WIDE_UNSIGNED and y not in WIDE_UNSIGNED:
        return torch.promote_types(x, y)
    if _kind(x) != _kind(y):
        return x if _kind(x) > _kind(y) else y
    if x.is_signed == y.is_signed:
        return x if x.itemsize > y.itemsize else y
    signed, unsigned = (x, y) if x.is_signed else (y, x)
    if unsigned == torch.uint64:
        raise TypeError(f"{name}: no dtype holds both uint64 and {name_of(signed)}; cast one of them")
    return SIGNED_OF_SIZE[max(signed.itemsize, 2 * unsigned.itemsize)]


def _kind(dtype: torch.dtype) -> int:
    """The position in _KINDS of the Python type that matches a dtype."""
    return 3 if dtype.is_complex else 2 if dtype.is_floating_point else 0 if dtype == torch.bool else 1


def _scalar_kind(scalar: Scalar) -> int:
    return [isinstance(scalar, python_type) for python_type in _KINDS].index(True)


def _as_tensor(name: str, scalar: Scalar, dtype: torch.dtype, device: str | None, exact: bool) -> torch.Tensor:
    if isinstance(scalar, int):
        limits = torch.iinfo(dtype if dtype in INTEGERS else torch.int64)
        if not limits.min <= scalar <= limits.max:
            scalar = _large_integer_as_float(name, scalar, dtype)
    widest = torch.complex128 if dtype.is_complex else _WIDEST[_scalar_kind(scalar)]
    if widest == torch.int64 and dtype == torch.uint64:
        widest = dtype
    if isinstance(scalar, float) and is_dynamo_compiling():
        # As an operand of arithmetic it becomes an input of the graph. torch.tensor would compile each value anew.
        tensor = (torch.ones((), dtype=torch.float64, device=device) * scalar).to(widest)
    else:
        tensor = torch.tensor(scalar, dtype=widest, device=device)
    return tensor if exact or widest == dtype else round_to(dtype, tensor)


def _large_integer_as_float(name: str, integer: int, dtype: torch.dtype) -> float:
    if dtype in INTEGERS or abs(integer) > sys.float_info.max:
        limit = dtype if dtype in INTEGERS else torch.float64
        raise OverflowError(f"{name}: the Python integer {integer} does not fit in {name_of(limit)}")
    if dtype.to_real() == torch.float64:
        return float(integer)
    # Keep 53 bits and set the last if any are lost, so that the rounding to the dtype sees no false tie.
    lost = integer.bit_length() - sys.float_info.mant_dig
    return math.ldexp(integer >> lost | (integer % 2**lost != 0), lost)
