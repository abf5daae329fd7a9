"""A case as a call to make, for our kernel, for each peer and for the copy. All but the copy allocate their result."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import ml_dtypes
import numpy as np
import torch
from torch._functorch import config as autograd_config
from torch.nn import functional

from spec_impl.bench.cases import NORMALISERS, Case
from spec_impl.bench.layers import LAYERS
from spec_impl.bench.names import COMPILED, COPY, NUMPY, OURS, TORCH
from spec_impl.bench.operands import NEW_SCALAR, Values, arranged
from spec_impl.kernels.dtypes import SIGNED_OF_SIZE, name_of
from spec_impl.kernels.operators import OPERATORS
from spec_impl.targets.adapter import FullAdapter
from spec_impl.targets.frameworks.numpy import NumPy
from spec_impl.targets.frameworks.torch import SpecImpl, Torch

Call = Callable[[], Any]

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


def calls_of(case: Case, peers: Sequence[str], device: torch.device) -> tuple[dict[str, Call], dict[str, str]]:
    """Our call and each peer's, and why any peer has none. The calls share their operands, and each has run once."""
    values = _values(case.values, math.prod(case.shape), case.dtype, device)
    if layer := LAYERS.get(case.operator):
        ours, operands = layer.ours, layer.operands(*arranged(values, 2, case.shape, case.layout))
    else:
        ours = _with_axis(OPERATORS[case.operator], SpecImpl, case)
        operands = arranged(values, case.arity, case.shape, case.layout)
        operands += [values[1][: case.shape[-1]]] * NORMALISERS.get(case.operator, 0)
    calls, absent = {OURS: _on_tensors(ours, case, operands)}, {}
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
        except (AttributeError, RuntimeError, TypeError, ValueError) as error:  # no such operator, dtype or compiler
            absent[peer] = str(error).strip().partition("\n")[0]
        else:
            calls[peer] = call
    return calls, absent


@lru_cache(maxsize=4)
def _values(values: Values, size: int, dtype: torch.dtype, device: torch.device) -> list[torch.Tensor]:
    """Drawing them takes longer than timing most kernels, and neighbouring cases share them."""
    return [x.to(device) for x in values(size, dtype, torch.Generator().manual_seed(0))]


def _function(adapter: type[FullAdapter], case: Case) -> Any:
    if layer := LAYERS.get(case.operator):
        return layer.theirs if adapter is Torch else layer.numpy
    if adapter is Torch and case.operator in _TORCH_ROWS:
        return _with_axis(_TORCH_ROWS[case.operator], adapter, case)
    if case.operator in ("var", "std"):  # NumPy's, which its adapter spells with their arguments
        return _with_axis(getattr(np, case.operator), adapter, case)
    function = eval(adapter.function(case.operator), {"np": np, "torch": torch})
    if case.operator == "astype":  # torch would return an operand that already has the dtype
        function = partial(torch.Tensor.to, copy=True) if adapter is Torch else np.ndarray.astype
    if adapter is Torch and case.operator in _VIEWS:
        return lambda x: function(x).clone()
    if adapter is NumPy and case.operator in ("real", "imag", "round"):  # which may return a view, or the operand
        return lambda x: result.copy() if np.may_share_memory(result := function(x), x) else result
    return _with_axis(function, adapter, case)


def _with_axis(function: Any, adapter: type[FullAdapter], case: Case) -> Any:
    return function if case.axis is None else partial(function, **{adapter.keywords.get("axis", "axis"): case.axis})


def _on_arrays(function: Callable[..., Any], case: Case, operands: list[Any]) -> Call:
    if case.layout == NEW_SCALAR:
        first, scalars = operands[0], itertools.count(operands[1])
        return lambda: function(first, next(scalars))
    return partial(function, *operands)


def _on_tensors(function: Callable[..., torch.Tensor], case: Case, operands: list[Any]) -> Call:
    operands = [*operands, *case.arguments]
    if not (case.backward or case.is_step):
        return _on_arrays(function, case, operands)
    count = LAYERS[case.operator].trained if case.operator in LAYERS else len(operands)
    leaves: list[torch.Tensor] = []
    for position, x in enumerate(operands[:count]):
        if isinstance(x, torch.Tensor) and x.is_floating_point():
            operands[position] = x.detach().requires_grad_()
            leaves.append(operands[position])

    def step() -> torch.Tensor | None:
        leaves[0].grad = None
        function(*operands).sum().backward()  # type: ignore[no-untyped-call]
        return leaves[0].grad

    if case.is_step:
        return step
    result = function(*operands)
    dout = torch.randn(result.shape, generator=torch.Generator().manual_seed(0)).to(result)
    return partial(torch.autograd.grad, result, leaves, dout, retain_graph=True, allow_unused=True)


def _eager(case: Case, operands: list[Any]) -> Call:
    return _on_tensors(_function(Torch, case), case, operands)


def _compiled(case: Case, operands: list[Any]) -> Call:
    torch.compiler.reset()
    function = torch.compile(_function(Torch, case), fullgraph=True, dynamic=case.layout == NEW_SCALAR)
    # A backward pass is repeated, so it may not overwrite what the forward pass kept.
    with autograd_config.patch(donated_buffer=False):
        call = _on_tensors(function, case, operands)
        call()
    return call


def _numpy(case: Case, operands: list[Any]) -> Call:
    if case.backward or case.is_step:
        raise NotImplementedError("NumPy has no gradients")
    if case.operator in ("matmul", "tensordot") and (case.dtype.is_floating_point or case.dtype.is_complex):
        raise NotImplementedError("the threads of NumPy's BLAS spin after a call, and would slow the next peer")
    if not (function := _function(NumPy, case)):
        raise NotImplementedError(f"NumPy has no {case.operator}")
    return _on_arrays(function, case, [_for_numpy(x) for x in (*operands, *case.arguments)])


def _for_numpy(x: Any) -> Any:
    if isinstance(x, torch.dtype):
        return np.dtype(getattr(ml_dtypes, name_of(x), name_of(x)))
    if isinstance(x, torch.Tensor):
        return (x if x.is_complex() else x.view(SIGNED_OF_SIZE[x.itemsize])).numpy().view(_for_numpy(x.dtype))
    return x


def _copy(result: Any, case: Case, operands: list[Any]) -> Call:
    """`torch.neg`, on as many bytes in all as the operands and the results have."""
    results = result if case.backward else [result]
    tensors = [x for x in (*results, *operands) if isinstance(x, torch.Tensor)]
    moved = sum((x[0] if x.dim() and x.stride(0) == 0 else x).nbytes for x in tensors)
    source, target = torch.ones(2, moved // 8, device=tensors[0].device)
    return partial(torch.neg, source, out=target)  # a new result may be on fresh pages, which cost several times more
