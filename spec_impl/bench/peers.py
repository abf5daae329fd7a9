"""A case as a call to make, for our kernel and for each peer. All but the copy allocate their result."""

import itertools
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import ml_dtypes
import numpy as np
import torch
from torch.nn import functional

from spec_impl.bench.cases import NORMALISERS, Case
from spec_impl.bench.layers import LAYERS
from spec_impl.bench.operands import NEW_SCALAR, Values, arranged
from spec_impl.kernels.dtypes import SIGNED_OF_SIZE, name_of
from spec_impl.kernels.operators import OPERATORS
from spec_impl.targets.adapter import FullAdapter
from spec_impl.targets.frameworks.numpy import NumPy
from spec_impl.targets.frameworks.torch import SpecImpl, Torch

Call = Callable[[], Any]

OURS, TORCH, COMPILED, NUMPY, COPY = "spec_impl", "torch", "torch.compile", "NumPy", "copy"

_VIEWS = ("real", "imag", "conj", "positive")  # ours give a new tensor, so torch's view is copied
# Where torch's quickest kernel for the same result has another name or other defaults.
_TORCH_ROWS: dict[str, Callable[..., torch.Tensor]] = {
    "var": partial(torch.var, correction=0),
    "std": partial(torch.std, correction=0),
    "vector_norm": torch.linalg.vector_norm,
    "cumulative_prod": torch.cumprod,
    "max": torch.amax,
    "min": torch.amin,
    "layer_norm": lambda x, weight, bias: functional.layer_norm(x, weight.shape, weight, bias),
    "rms_norm": lambda x, weight: functional.rms_norm(x, weight.shape, weight, 1e-6),
}


def calls_of(case: Case, peers: Sequence[str], device: torch.device) -> dict[str, Call]:
    """Our call, and that of each peer that has this kernel. They share their operands, and each has run once."""
    values = _values(case.values, case.power, case.dtype, device)
    if layer := LAYERS.get(case.operator):
        ours, operands = layer.ours, layer.operands(*arranged(values, 2, case.layout))
    else:
        ours, operands = _with_axis(OPERATORS[case.operator], SpecImpl, case), arranged(values, case.arity, case.layout)
        operands += [operands[0][0]] * NORMALISERS.get(case.operator, 0)
    calls = {OURS: _on_tensors(ours, case, operands)}
    result = calls[OURS]()
    makers: dict[str, Callable[..., Call]] = {
        TORCH: _eager,
        COMPILED: _compiled,
        NUMPY: _numpy,
        COPY: partial(_copy, result),
    }
    for peer in peers:
        try:
            call = makers[peer](case, operands)
            call()
        except (AttributeError, RuntimeError, TypeError):  # no such operator, dtype or device
            continue
        calls[peer] = call
    return calls


@lru_cache(maxsize=4)
def _values(values: Values, power: int, dtype: torch.dtype, device: torch.device) -> list[torch.Tensor]:
    """Drawing them takes longer than timing most kernels, and neighbouring cases share them."""
    return [x.to(device) for x in values(2**power, dtype, torch.Generator().manual_seed(0))]


def _function(adapter: type[FullAdapter], case: Case) -> Any:
    if adapter is Torch and case.operator in LAYERS:
        return LAYERS[case.operator].theirs
    if adapter is Torch and case.operator in _TORCH_ROWS:
        return _with_axis(_TORCH_ROWS[case.operator], adapter, case)
    function = eval(adapter.function(case.operator), {"np": np, "torch": torch})
    if case.operator == "astype":  # torch would return an operand that already has the dtype
        function = partial(torch.Tensor.to, copy=True)
    if adapter is Torch and case.operator in _VIEWS:
        return lambda x: function(x).clone()
    return _with_axis(function, adapter, case)


def _with_axis(function: Any, adapter: type[FullAdapter], case: Case) -> Any:
    return function if case.axis is None else partial(function, **{adapter.keywords.get("axis", "axis"): case.axis})


def _on_tensors(function: Callable[..., torch.Tensor], case: Case, operands: list[Any]) -> Call:
    if case.layout == NEW_SCALAR:
        first, scalars = operands[0], itertools.count(operands[1])
        return lambda: function(first, next(scalars))
    if not case.backward:
        return partial(function, *operands, *case.arguments)
    x = operands[0].detach().requires_grad_()
    result = function(x, *operands[1:], *case.arguments)
    dout = torch.full_like(result, 3)
    return lambda: torch.autograd.grad(result, x, dout, retain_graph=True)[0]


def _eager(case: Case, operands: list[Any]) -> Call:
    return _on_tensors(_function(Torch, case), case, operands)


def _compiled(case: Case, operands: list[Any]) -> Call:
    torch.compiler.reset()
    return _on_tensors(torch.compile(_function(Torch, case), fullgraph=True, dynamic=False), case, operands)


def _numpy(case: Case, operands: list[Any]) -> Call:
    if case.backward:
        raise NotImplementedError("NumPy has no gradients")
    function = _function(NumPy, case)
    return partial(function, *(_as_array(x) if isinstance(x, torch.Tensor) else x for x in operands), *case.arguments)


def _as_array(x: torch.Tensor) -> Any:
    if narrow := getattr(ml_dtypes, name_of(x.dtype), None):
        return x.view(SIGNED_OF_SIZE[x.itemsize]).numpy().view(narrow)
    return x.numpy()


def _copy(result: torch.Tensor, case: Case, operands: list[Any]) -> Call:
    """Read and write as many bytes in all as the kernel must, in memory that is there already."""
    tensors = [result, *(x for x in operands if isinstance(x, torch.Tensor))]
    if case.backward:  # `dout` is read too
        tensors.append(result)
    moved = sum((x[0] if x.stride(0) == 0 else x).nbytes for x in tensors)
    source, target = torch.ones(2, moved // 8, dtype=torch.int32, device=result.device)
    return partial(target.copy_, source)
