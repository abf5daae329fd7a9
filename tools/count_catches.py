"""Count the wrong fused kernels that each way of testing catches, and the right ones that it rejects.

Run it as `python -m tools.count_catches [OPERATOR ...]`. The kernels are in tests/fused_kernels/.
"""

import sys
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from spec_impl.testing import assert_accurate, compare

Function = Callable[..., Any]
Example = Sequence[Any]

_KERNELS = "tests.fused_kernels"
_DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16}


class _InFloat64(TorchDispatchMode):  # type: ignore[no-untyped-call]
    """Keeps a reference wide through its own casts."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        def widened(item: Any) -> Any:
            return torch.float64 if isinstance(item, torch.dtype) and item.is_floating_point else item

        return func(*tree_map(widened, args), **tree_map(widened, kwargs or {}))


def observed(function: Function, example: Example) -> list[Tensor]:
    """All that one call shows: its results, its arguments afterwards, and its gradients."""
    copies = tree_map_only(Tensor, lambda item: item.detach().clone().requires_grad_(item.requires_grad), example)
    arguments = [item for item in tree_leaves(copies) if isinstance(item, Tensor)]
    results = [item for item in tree_leaves(function(*copies)) if item is not None]
    gradients: Sequence[Tensor] = []
    if tracked := [item for item in results if item.requires_grad]:
        # Eighths are exact in every dtype, so that each run gets the same values.
        douts = [torch.arange(item.numel()).mul(7919).remainder(17).sub(8).to(item.dtype) / 8 for item in tracked]
        douts = [dout.reshape(item.shape) for dout, item in zip(douts, tracked, strict=True)]
        gradients = torch.autograd.grad(tracked, [item for item in arguments if item.requires_grad], douts)
    return [item.detach() for item in (*results, *arguments, *gradients)]


def by_allclose(kernel: Function, reference: Function, example: Example) -> bool:
    pairs = zip(observed(kernel, example), observed(reference, example), strict=True)
    return all(torch.allclose(got, expected, atol=1e-2, rtol=1e-2) for got, expected in pairs)


def by_twice_the_error(kernel: Function, reference: Function, example: Example) -> bool:
    """FlashAttention's rule: the greatest error is at most twice that of the plain reference."""
    wide = tree_map_only(Tensor, lambda item: item.double() if item.is_floating_point() else item, example)
    with _InFloat64():  # type: ignore[no-untyped-call]
        true = observed(reference, wide)
    rows = zip(observed(kernel, example), observed(reference, example), true, strict=True)
    return all(_error(got, value) <= 2 * _error(plain, value) for got, plain, value in rows)


def _error(got: Tensor, value: Tensor) -> float:
    return float(torch.where(got == value, 0, got.double() - value.double()).abs().max())


def by_assert_accurate(kernel: Function, reference: Function, example: Example) -> bool:
    try:
        assert_accurate(observed(kernel, example), lambda *copies: observed(reference, copies), *example)
    except AssertionError:
        return False
    return True


def by_compare(kernel: Function, reference: Function, example: Example, quick: bool = False) -> bool:
    report = compare(kernel, reference, example, quick=quick)
    if not (report.ok or report.has_faults):
        raise RuntimeError(f"there is no verdict:\n{report}")
    return report.ok


# Each says whether a kernel passes.
JUDGES: dict[str, Callable[[Function, Function, Example], bool]] = {
    "`allclose` at 1e-2": by_allclose,
    "FlashAttention's rule": by_twice_the_error,
    "`assert_accurate`": by_assert_accurate,
    "`compare`, quick": partial(by_compare, quick=True),
    "`compare`": by_compare,
}


def main(operators: Sequence[str]) -> None:
    rejected: Counter[tuple[str, str, str]] = Counter()
    totals: Counter[str] = Counter()
    for name in operators or import_module(_KERNELS).OPERATORS:
        module = import_module(f"{_KERNELS}.{name}")
        for label, kernels in (("wrong", module.WRONG), ("right", module.RIGHT)):
            totals[label] += len(kernels)
            for kernel in kernels:
                for dtype in _DTYPES:
                    example = module.example(_DTYPES[dtype])
                    failed = [judge for judge in JUDGES if not JUDGES[judge](kernel, module.reference, example)]
                    rejected.update((judge, label, dtype) for judge in failed)
                    print(f"{name}.{kernel.__name__} is {label}, in {dtype} rejected by:", *failed, file=sys.stderr)
    columns = [(label, dtype) for label in totals for dtype in _DTYPES]
    print("| Rejected by", *(f"Of {totals[label]} {label}, {dtype}" for label, dtype in columns), sep=" | ", end=" |\n")
    print("|---|" + "--:|" * len(columns))
    for judge in JUDGES:
        print(f"| {judge}", *(rejected[judge, *column] for column in columns), sep=" | ", end=" |\n")


if __name__ == "__main__":
    main(sys.argv[1:])
