"""The example library's row kernels, which take too long in Triton's interpreter for the guide's test to check them."""

from pathlib import Path

import pytest
import torch

import spec_impl

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.skipif(torch.cuda.is_available(), reason="the example then wants its tensors on the GPU")
def test_results_and_gradients_are_those_of_our_kernels(monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")  # as the example does, but undone afterwards
    monkeypatch.syspath_prepend(EXAMPLES)
    library = pytest.importorskip("triton_kernels")
    x, dout = torch.randn(2, 3, 5, 7, generator=torch.Generator().manual_seed(0)) - 3
    weight = torch.linspace(-1, 2, 7, requires_grad=True)
    for name, argument in (("softmax", 1), ("rms_norm", weight)):
        results = (getattr(module, name)(x.requires_grad_(), argument) for module in (library, spec_impl))
        torch.testing.assert_close(
            *((y, *torch.autograd.grad(y, (x, weight), dout, materialize_grads=True)) for y in results)
        )
