"""Screens: second implementations, fast and not trusted, whose agreement with the target spares the exact reference."""

import inspect
from collections.abc import Callable
from functools import cache

import ml_dtypes  # noqa: F401  (teaches NumPy the narrow floats' names)
import numpy as np

from spec_impl.formats import BOOL, FloatFormat, Index, IntFormat, RealFormat
from spec_impl.oracle import reference_of
from spec_impl.spec.model import Kind, Operator
from spec_impl.spec.signature import Signature
from spec_impl.sweep.blocks import Array, Block, storage
from spec_impl.targets.adapter import FullAdapter
from spec_impl.targets.frameworks.numpy import NumPy
from spec_impl.targets.frameworks.torch import SpecImpl

# Where NumPy's own function is slow or missing. These are as good, since the operands are far narrower than float64.
_FORMULAS = {
    "floor_divide": "lambda x, y: np.floor(x / y)",
    "trunc_divide": "lambda x, y: np.trunc(x / y)",
    # NumPy raises for a negative integer exponent.
    "pow": "lambda x, y: x ** (y & 1) * (abs(x) == 1) if y.dtype.kind == 'i' and y.max() < 0 else x**y",
}
_CACHED = 2**16  # wide values that stay in the processor's cache


def is_ours(operator: Operator) -> bool:
    """A user's operator may share a name with ours and nothing else."""
    reference = operator.reference
    return not reference or reference.is_borrowed or str(reference.source).startswith("spec_impl.")


def choose_screen(signature: Signature, adapter: FullAdapter) -> str:
    """The name of a screen that has the operator, or nothing. A kernel is never its own screen."""
    fmt = signature.fmt.part
    if signature.keywords or not is_ours(signature.operator):  # a screen knows no parameters
        return ""
    for name in [NumPy.name] if isinstance(adapter, SpecImpl) else _SCREENS:
        try:
            _SCREENS[name](signature, Block((range(1, 2),) * len(signature.operator.operands)), fmt)
        except (AttributeError, TypeError, NotImplementedError):
            continue
        return name
    return ""


def disagreements(screen: str, signature: Signature, block: Block, got: Array) -> list[Index]:
    """Where the screen does not give the target's result. All NaNs are alike.

    Zeros of unlike signs come in a list of their own. There may be millions, which must not crowd out the others.
    """
    fmt = signature.result.part
    ours, theirs = (item.view(storage(fmt)) for item in (_SCREENS[screen](signature, block, signature.fmt.part), got))
    positions = np.flatnonzero(ours != theirs)
    if not isinstance(fmt, FloatFormat):
        return [positions]
    ours, theirs = (item.ravel()[positions] & fmt.ends[1] for item in (ours, theirs))
    are_zeros, are_nans = np.maximum(ours, theirs) == 0, np.minimum(ours, theirs) > fmt.last_number
    return [positions[are_zeros], positions[~(are_zeros | are_nans)]]


def _kernel(signature: Signature, block: Block, fmt: RealFormat) -> Array:
    import torch

    import spec_impl

    function, dtype = getattr(spec_impl, signature.operator.name), getattr(torch, fmt.name)
    operands = [torch.from_numpy(item.view(storage(fmt))).view(dtype) for item in block.operands(fmt)]
    out = function(*operands, *([getattr(torch, signature.to.name)] if signature.to else []))
    bits: Array = out.view(getattr(torch, storage(signature.result.part))).numpy()
    return bits


def _wide_numpy(signature: Signature, block: Block, fmt: RealFormat) -> Array:
    function, result = _numpy_function(signature.operator), signature.result.part
    out = np.empty(block.shape, result.name)
    step = max(1, _CACHED * len(out) // out.size)
    wide = fmt.name if depends_on_format(signature.operator) else "float64" if isinstance(fmt, FloatFormat) else "int64"
    with np.errstate(all="ignore"):
        first, *others = (item.view(fmt.name).astype(wide) for item in block.operands(fmt))
        for start in range(0, len(out), step):
            values = function(first[start : start + step], *others)
            if signature.to and isinstance(fmt, FloatFormat) and isinstance(result, IntFormat) and result is not BOOL:
                values = _saturated(values, result)
            elif result.name == "float16" and values.dtype == "float64":
                # NumPy takes tens of times longer over a cast that overflows.
                values = np.multiply(values, np.inf, out=values, where=np.abs(values) >= 2**16)
            out[start : start + step] = values
    return out


def depends_on_format(operator: Operator) -> bool:
    """Whether the exact result depends on the dtype, as `nextafter`'s does. If so, it is no rounded wider result."""
    reference = reference_of(operator).functions.get(operator.name)
    return reference is not None and operator.kind is not Kind.CAST and "fmt" in inspect.signature(reference).parameters


def _saturated(values: Array, fmt: IntFormat) -> Array:
    """NumPy leaves a float that is out of an integer's range to the processor."""
    whole = np.where(np.isnan(values), 0, np.maximum(values, fmt.least)).astype("int64" if fmt.is_signed else "uint64")
    return np.where(values >= fmt.greatest, fmt.greatest, whole)


@cache
def _numpy_function(operator: Operator) -> Callable[..., Array]:
    source = "np.copy" if operator.kind is Kind.CAST else _FORMULAS.get(operator.name) or NumPy.function(operator.name)
    function: Callable[..., Array] = eval(source, {"np": np})
    return function


_SCREENS = {SpecImpl.name: _kernel, NumPy.name: _wide_numpy}
