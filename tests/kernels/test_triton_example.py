"""The example library's row kernels, which take too long in Triton's interpreter for the guide's test to check them."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

EXAMPLES = Path(__file__).parents[2] / "examples"

# Triton chooses its interpreter when it is first imported, which torch.compile does too. So this needs a new process.
COMPARISON = """
import triton_kernels, spec_impl, torch

x, dout = torch.randn(2, 3, 5, 7, generator=torch.Generator().manual_seed(0)) - 3
weight = torch.linspace(-1, 2, 7, requires_grad=True)
for name, argument in (("softmax", 1), ("rms_norm", weight)):
    results = (getattr(module, name)(x.requires_grad_(), argument) for module in (triton_kernels, spec_impl))
    torch.testing.assert_close(
        *((y, *torch.autograd.grad(y, (x, weight), dout, materialize_grads=True)) for y in results)
    )
"""


@pytest.mark.skipif(not find_spec("triton"), reason="needs Triton")
@pytest.mark.skipif(torch.cuda.is_available(), reason="the example then wants its tensors on the GPU")
def test_results_and_gradients_are_those_of_our_kernels():
    done = subprocess.run([sys.executable, "-c", COMPARISON], cwd=EXAMPLES, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
