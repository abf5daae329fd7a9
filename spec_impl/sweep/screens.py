"""The screen: a second implementation, fast and not trusted, that estimates the exact values in 64 bits.

An estimate is taken to be right to `MARGIN`. The audit tests that, and the exact reference decides whatever lies that
close to a bound or to the greatest error.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import ml_dtypes  # noqa: F401  (teaches NumPy the narrow floats' names)
import numpy as np

from spec_impl.formats import BOOL, FloatFormat, IntFormat, Mask
from spec_impl.generate import is_approximated
from spec_impl.oracle import reference_of, ulp_of
from spec_impl.spec.model import Kind, Operator
from spec_impl.spec.signature import Signature
from spec_impl.sweep.blocks import Array, Block, storage
from spec_impl.targets.adapter import FullAdapter
from spec_impl.targets.frameworks.numpy import NumPy
from spec_impl.targets.frameworks.torch import SpecImpl, Torch

MARGIN = 2.0**-44  # relative, which is 2^-20 ULP in float32

_CACHED = 2**15  # wide values that stay in the processor's cache, through all the steps
# By the names that a report has for them.
_LIBRARIES: dict[str, type[FullAdapter]] = {"float64": Torch, "spec_impl": SpecImpl, "numpy": NumPy}
# Where a library's function is slow, raises, loses a tail, has a threshold, or takes a parameter.
_FORMULAS = {
    ("numpy", "floor_divide"): "lambda x, y: np.floor(x / y)",
    ("numpy", "trunc_divide"): "lambda x, y: np.trunc(x / y)",
    ("numpy", "pow"): "lambda x, y: x ** (y & 1) * (abs(x) == 1) if y.max() < 0 else x**y",
    ("float64", "gelu"): "lambda x: x * torch.erfc(x * -0.5**0.5) / 2",
    ("float64", "gelu approximate='tanh'"): "lambda x: x * torch.sigmoid((8 / torch.pi)**0.5 * (x + 0.044715 * x**3))",
    ("float64", "softplus"): "lambda x: torch.logaddexp(x, x.new_zeros(()))",
}


@dataclass(frozen=True, eq=False)
class Estimated:
    """What the screen says of each input of a flattened block."""

    values: Array
    errors: Array  # in ULP, if the result is a float. It is NaN beside a NaN.
    is_nearest: Mask  # whether the result is surely the correctly rounded one


def choose_screen(signature: Signature, adapter: FullAdapter | None = None) -> str:
    """Returns the name of the library that is fastest at the operator, or nothing. A kernel is never its own screen."""
    reference = signature.operator.reference
    if reference and not (reference.is_borrowed or str(reference.source).startswith("spec_impl.")):
        return ""  # a user's operator may share a name with ours and nothing else
    name = "float64" if is_approximated(signature) else "numpy" if isinstance(adapter, SpecImpl) else "spec_impl"
    return "" if signature.keywords and (name, _title(signature)) not in _FORMULAS else name


class Screen:
    def __init__(self, signature: Signature, name: str) -> None:
        self.name, self._fmt, self._result = name, signature.fmt.part, signature.result.part
        self._function, self._is_approximated = _function(signature, name), is_approximated(signature)
        self._wide = "float64" if isinstance(self._fmt, FloatFormat) else "int64"
        if _depends_on_format(signature.operator) and not self._is_approximated:
            self._wide = self._fmt.name

    def estimate(self, block: Block, got: Array) -> Estimated:
        values, errors, is_nearest = np.empty(block.shape), np.zeros(block.shape), np.ones(block.shape, bool)
        first, *others = (item.view(self._fmt.name) for item in block.operands(self._fmt))
        bits, step = got.reshape(block.shape).view(storage(self._result)), max(1, _CACHED * len(first) // block.size)
        with np.errstate(all="ignore"):
            others = [item.astype(self._wide) for item in others]
            for piece in (slice(start, start + step) for start in range(0, len(first), step)):
                values[piece] = own = self._function(first[piece].astype(self._wide), *others)
                if isinstance(self._result, IntFormat):
                    is_nearest[piece] = self._integers(self._result, own) == bits[piece]
                    continue
                if not (self._result.has_nan and self._result.has_zero):
                    values[piece] = _within(self._result, own)
                # Most floats are tiny or huge, and most functions are then x or a constant.
                results = bits[piece].view(self._result.name).astype(float)
                if not np.array_equal(results.view(np.int64), values[piece].view(np.int64)):
                    errors[piece], is_nearest[piece] = self._compare(self._result, results, bits[piece], values[piece])
        return Estimated(values.ravel(), errors.ravel(), is_nearest.ravel())

    def _integers(self, fmt: IntFormat, values: Array) -> Array:
        """An integer wraps. A float saturates, which NumPy leaves to the processor."""
        if fmt is BOOL:
            return values.astype(bool, copy=False)
        if isinstance(self._fmt, IntFormat):
            return values.astype(np.int64, copy=False).astype(fmt.name)
        whole = np.where(np.isnan(values), 0, np.maximum(values, fmt.least)).astype(fmt.name)
        return np.where(values >= fmt.greatest, fmt.greatest, whole)

    def _compare(self, fmt: FloatFormat, got: Array, bits: Array, values: Array) -> tuple[Array, Mask]:
        # What overflows counts as one step more than the largest float.
        beyond = float(fmt.largest) + float(ulp_of(fmt, np.array([np.inf]))[0])
        if not fmt.has_infinity:
            got = np.where(np.isnan(got), values * np.inf, got)
        errors = np.abs(got.clip(-beyond, beyond) - values.clip(-beyond, beyond)) / ulp_of(fmt, values)
        if self._is_approximated:
            is_near = errors < 0.5 - MARGIN * 2**fmt.precision
        else:  # a correctly rounded float64 has the ties that the exact value has
            is_even = bits & 1 == 0 if fmt.precision > 1 else got > values  # of one bit, only the carry is even
            is_near = (errors < 0.5) | ((errors == 0.5) & is_even)
        is_near &= np.signbit(got) == np.signbit(values)
        return errors, is_near if is_near.all() else is_near | (np.isnan(got) & np.isnan(values))


def _within(fmt: FloatFormat, values: Array) -> Array:
    """What stands for each value in a format that lacks NaN, or else a zero and a sign."""
    if not fmt.has_nan:
        return np.where(np.isnan(values), 0, values).clip(-float(fmt.largest), float(fmt.largest))
    return np.where(values > 0, np.maximum(values, float(fmt.smallest_normal)), np.nan)


def make_screen(signature: Signature, adapter: FullAdapter) -> Screen | None:
    """An RFC that names no reference may declare an operator or a dtype that the library lacks."""
    if not (name := choose_screen(signature, adapter)):
        return None
    ones = Block((range(1, 2),) * len(signature.operator.operands))
    try:
        screen = Screen(signature, name)
        screen.estimate(ones, np.zeros(1, signature.result.carrier))
    except (AttributeError, TypeError, NotImplementedError):
        return None
    return screen


def _function(signature: Signature, name: str) -> Callable[..., Array]:
    if signature.operator.kind is Kind.CAST:
        return np.asarray
    source = _FORMULAS.get((name, _title(signature))) or _LIBRARIES[name].function(signature.operator.name)
    names: dict[str, Any] = {"np": np}
    exec("\n".join(_LIBRARIES[name]().imports()), names)
    return partial(_on_tensors, eval(source, names)) if "torch" in names else eval(source, names)


def _on_tensors(function: Callable[..., Any], *arrays: Array) -> Array:
    """Runs a function of torch in one thread.

    The other jobs have the other cores, and threads that wait for one take several times as long.
    """
    import torch

    threads, dtype = torch.get_num_threads(), getattr(torch, arrays[0].dtype.name)
    torch.set_num_threads(1)
    try:
        out = function(*(torch.from_numpy(item.view(f"int{8 * item.itemsize}")).view(dtype) for item in arrays))
    finally:
        torch.set_num_threads(threads)
    return np.asarray(out.double() if out.is_floating_point() else out)


def _depends_on_format(operator: Operator) -> bool:
    """Whether the exact result depends on the dtype, as `nextafter`'s does. If so, it is no rounded wider result."""
    reference = reference_of(operator).functions.get(operator.name)
    return reference is not None and operator.kind is not Kind.CAST and "fmt" in inspect.signature(reference).parameters


def _title(signature: Signature) -> str:
    return f"{signature.operator.name} {signature.variation}".strip()
