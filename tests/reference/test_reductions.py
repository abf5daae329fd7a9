"""RFC 15's row operators against torch and its autograd, along the axes that the row kind takes them."""

import numpy as np
import pytest
import torch
from checking import catalog
from reference.samples import COMPLEX128, small_operand

from spec_impl.oracle import expected_of_rows, row_call
from spec_impl.spec.signature import Signature


def gaussian_integers(shape, seed=0):
    parts = np.random.default_rng(seed).integers(-9, 9, (2, *shape))
    return np.asarray(parts[0] + 1j * parts[1])


def assert_accepts_only(function, name, shape, keywords, **arguments):
    """The tables accept what `function` gives, and its gradient, and neither with one added to it."""
    signatures = Signature.all_of(catalog().operator(name), COMPLEX128)
    signature = next(item for item in signatures if item.arguments == arguments)
    x = torch.tensor(gaussian_integers(shape), requires_grad=True)
    out = function(x)
    dout = gaussian_integers(out.shape, 1)
    (gradient,) = torch.autograd.grad(out, x, torch.tensor(dout))
    call = row_call(signature, {"x": small_operand(x.numpy(force=True))}, keywords)
    for each, expected in ((call, out), (call.with_gradients(small_operand(dout), ["x"]), gradient)):
        ((output, accepted),) = expected_of_rows(signature, each, flushes=False).items()
        assert each.outputs[output][1] == expected.shape
        right, *wrong = (COMPLEX128.from_array(expected.numpy(force=True).ravel() + error) for error in (0, 1, 1j))
        assert accepted.holds(right).all()
        assert not any(accepted.holds(ranks).any() for ranks in wrong)


@pytest.mark.parametrize("shape", [(2, 3, 4), (2, 0, 1)])
@pytest.mark.parametrize("axis", [None, 1, -1, (2, 0)])
@pytest.mark.parametrize("keepdims", [False, True])
def test_sum(shape, axis, keepdims):
    assert_accepts_only(lambda x: x.sum(axis, keepdims), "sum", shape, {"axis": axis, "keepdims": keepdims})


@pytest.mark.parametrize("shape", [(2, 3, 4), (2, 0)])
@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("include_initial", [False, True])
def test_cumulative_sum(shape, axis, include_initial):
    def scan(x):
        return torch.cat([x.sum(axis, True) * 0, x] if include_initial else [x], axis).cumsum(axis)

    assert_accepts_only(scan, "cumulative_sum", shape, {"axis": axis}, include_initial=include_initial)
