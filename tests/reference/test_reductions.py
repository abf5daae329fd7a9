"""RFC 15's reference against NumPy and torch's autograd, on numbers small enough that those are exact."""

from itertools import product

import numpy as np
import pytest
import torch
from reference.samples import exact, plain

from spec_impl.reference import reductions as rfc
from spec_impl.reference.tensordot import totals

SHAPES = [(), (1,), (2,), (0,), (2, 1), (3, 2), (2, 3), (2, 0), (0, 2), (1, 2, 2), (3, 2, 2), (0, 2, 2), (2, 1, 3, 2)]


def gaussian_integers(shape, seed=0):
    parts = np.random.default_rng(seed).integers(-9, 9, (2, *shape))
    return np.asarray(parts[0] + 1j * parts[1])


def exactly(function, *arrays, **keywords):
    operands = (np.fromiter(map(exact, array.ravel().tolist()), object).reshape(array.shape) for array in arrays)
    result = function(*operands, **keywords)
    return np.array([plain(value) for value in result.flat], complex).reshape(result.shape)


def autograd(function, arrays, dout):
    operands = [torch.tensor(array, requires_grad=True) for array in arrays]
    return [item.numpy(force=True) for item in torch.autograd.grad(function(*operands), operands, torch.tensor(dout))]


def assert_same(got, expected):
    np.testing.assert_array_equal(got, np.asarray(expected), strict=True)


@pytest.mark.parametrize("shape", [(2, 3, 4), (2, 0, 1)])
@pytest.mark.parametrize("axis", [None, 1, -1, (2, 0)])
@pytest.mark.parametrize("keepdims", [False, True])
def test_sum(shape, axis, keepdims):
    x, keywords = gaussian_integers(shape), {"axis": axis, "keepdims": keepdims}
    assert_same(out := exactly(rfc.sum, x, **keywords), x.sum(**keywords))
    dout = gaussian_integers(out.shape, 1)
    (gradient,) = autograd(lambda x: x.sum(axis, keepdims), [x], dout)
    assert_same(exactly(rfc.sum_gradient, dout, shape=shape, **keywords), gradient)


@pytest.mark.parametrize("shape", [(2, 3, 4), (2, 0)])
@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("include_initial", [False, True])
def test_cumulative_sum(shape, axis, include_initial):
    def scan(x):
        return torch.cat([x.sum(axis, True) * 0] * include_initial + [x], axis).cumsum(axis)

    x, keywords = gaussian_integers(shape), {"axis": axis, "include_initial": include_initial}
    assert_same(out := exactly(rfc.cumulative_sum, x, **keywords), scan(torch.tensor(x)).numpy())
    dout = gaussian_integers(out.shape, 1)
    assert_same(exactly(rfc.cumulative_sum_gradient, dout, **keywords), *autograd(scan, [x], dout))


def test_matmul():
    for shapes in product(SHAPES, repeat=2):
        operands = [gaussian_integers(shape, seed) for seed, shape in enumerate(shapes)]
        if (shape := rfc.matmul_shape(*shapes)) is None:
            with pytest.raises(ValueError, match=r"matmul|broadcast"):
                np.matmul(*operands)
            continue
        assert_same(exactly(rfc.matmul, *operands), np.matmul(*operands))
        dout = gaussian_integers(shape, 2)
        for operand, gradient in enumerate(autograd(torch.matmul, operands, dout)):
            other, keywords = operands[1 - operand].conj(), {"shape": shapes[operand], "operand": operand}
            got = exactly(lambda *a, **k: totals(rfc.matmul_gradient_products(*a, **k)), dout, other, **keywords)
            assert_same(got, gradient)
