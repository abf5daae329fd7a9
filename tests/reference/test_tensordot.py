"""The contractions against NumPy and torch's autograd, where those are exact, and the summation bound."""

from fractions import Fraction
from itertools import product

import ml_dtypes
import numpy as np
import pytest
import torch
from checking import catalog
from reference.samples import COMPLEX128, each_float, exact, plain, small_operand

from spec_impl.oracle import contraction_call, contraction_of, totals
from spec_impl.reference import tensordot as rfc
from spec_impl.spec.signature import Signature

CASES = [
    ((), (), 0),
    ((2,), (), 0),
    ((2, 3), (2,), 0),
    ((3,), (3,), 1),
    ((2, 3, 4), (3, 4, 2), 2),
    ((2, 3), (2, 3), 2),
    ((2, 0), (0, 3), 1),
    ((0, 2), (2, 3), 1),
    ((2, 3), (4, 2), ([0], [-1])),
    ((2, 3, 4), (4, 5, 2), ([2, 0], [0, 2])),
    ((2, 3, 4, 2), (3, 2, 4), ([-2, 1], [2, 0])),
    ((2, 3), (2,), ([], [])),
]
SHAPES = [(), (1,), (2,), (0,), (2, 1), (3, 2), (2, 3), (2, 0), (0, 2), (1, 2, 2), (3, 2, 2), (0, 2, 2), (2, 1, 3, 2)]


def gaussian_integers(shape, seed=0):
    parts = np.random.default_rng(seed).integers(-9, 9, (2, *shape))
    return np.asarray(parts[0] + 1j * parts[1])


def contracted(name, shapes, **keywords):
    operands = [gaussian_integers(shape, seed) for seed, shape in enumerate(shapes)]
    (signature,) = Signature.all_of(catalog().operator(name), COMPLEX128)
    call = contraction_call(signature, *map(small_operand, operands), keywords)
    return operands, call, contraction_of(signature, call)


def assert_agrees(function, operands, call, contraction):
    """In the result and in both gradients."""
    leaves = [torch.tensor(array, requires_grad=True) for array in operands]
    out = function(*leaves)
    dout = gaussian_integers(out.shape, 2)
    gradients = torch.autograd.grad(out, leaves, torch.tensor(dout))
    backward = call.with_gradients(small_operand(dout), ["x", "y"])
    for each, output, expected in zip((call, backward, backward), ("out", "x", "y"), (out, *gradients), strict=True):
        assert each.outputs[output][1] == expected.shape
        assert list(map(plain, totals(contraction.terms(each, output)))) == expected.flatten().tolist()


@pytest.mark.parametrize(("x_shape", "y_shape", "axes"), CASES)
def test_tensordot(x_shape, y_shape, axes):
    pairs = rfc.paired_axes(axes, len(x_shape), len(y_shape))
    operands, call, contraction = contracted("tensordot", (x_shape, y_shape), axes=axes)
    assert list(map(plain, totals(contraction.terms(call, "out")))) == np.tensordot(*operands, axes).ravel().tolist()
    assert_agrees(lambda x, y: torch.tensordot(x, y, pairs), operands, call, contraction)


@pytest.mark.parametrize("size", [0, 3])
def test_size_one_is_expanded_first(size):
    def expanded(x, y):
        return torch.tensordot(x.expand(2, size, size), y.expand(size, size, 2), 2)

    assert_agrees(expanded, *contracted("tensordot", ((2, 1, size), (size, 1, 2)), axes=2))


def test_matmul():
    for shapes in product(SHAPES, repeat=2):
        operands, call, contraction = contracted("matmul", shapes)
        if contraction and not contraction.stretches:
            assert_agrees(torch.matmul, operands, call, contraction)
        else:
            with pytest.raises(ValueError, match=r"matmul|broadcast"):
                np.matmul(*operands)


@each_float
@pytest.mark.parametrize("n", [0, 1, 7, 300])
@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("flushes", [False, True])
def test_the_summation_bound_follows_its_wording(fmt, n, is_complex, flushes):
    bits = {"float16": (23, 11), "bfloat16": (23, 8), "float32": (24, None), "float64": (53, None)}[fmt.name]
    u, v = (Fraction(1, 2**count) if count else 0 for count in bits)
    info = ml_dtypes.finfo(fmt.name)
    total, eta = Fraction(22, 7), Fraction(2 * float(info.tiny) if flushes else float(info.smallest_subnormal))
    exponent, underflow = (3 * n, 4 * eta) if is_complex else (n, eta)
    expected = ((1 + u) ** exponent * (1 + v) - 1) * total + n * underflow
    assert rfc.summation_bound(n, exact(total), fmt, is_complex, flushes) == exact(expected)
