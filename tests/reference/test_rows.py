"""The row operators' references, against float64 and against the gradients that their formulas give."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from spec_impl.exact import Real
from spec_impl.exact.derivatives import gradient
from spec_impl.reference import normalisers, products, selection, softmax, statistics

RNG = np.random.default_rng(0)
X, WEIGHT, BIAS, DOUT = (RNG.normal(size=4).round(2)[[0, 1, 2, 1, 3, 1]] for _ in range(4))
EPS = 0.125


def exact(numbers):
    """Equal numbers are one object, as the checker's are."""
    objects = {number: Real.of(number) for number in numbers.tolist()}
    return [objects[number] for number in numbers.tolist()]


def floats(value):
    return np.array([float(item) for item in (value if isinstance(value, list) else [value])])


x, weight, bias, dout, eps = *map(exact, (X, WEIGHT, BIAS, DOUT)), Real.of(EPS)
w, b = torch.tensor(WEIGHT), torch.tensor(BIAS)
# The reference, its own gradient if it has one, and torch's function.
CASES = {
    "mean": (statistics.mean, statistics.mean_grad_x, torch.mean),
    "var": (lambda x: statistics.var(x, 1), lambda *given: statistics.var_grad_x(*given, 1), torch.var),
    "std": (lambda x: statistics.std(x, 1), lambda *given: statistics.std_grad_x(*given, 1), torch.std),
    "vector_norm": (statistics.vector_norm, statistics.vector_norm_grad_x, torch.linalg.vector_norm),
    "prod": (products.prod, None, torch.prod),
    "cumulative_prod": (products.cumulative_prod, None, lambda x: x.cumprod(0)),
    "max": (selection.max, selection.max_grad_x, torch.amax),
    "min": (selection.min, selection.min_grad_x, torch.amin),
    "softmax": (softmax.softmax, softmax.softmax_grad_x, lambda x: x.softmax(0)),
    "log_softmax": (softmax.log_softmax, softmax.log_softmax_grad_x, lambda x: x.log_softmax(0)),
    "logsumexp": (softmax.logsumexp, softmax.logsumexp_grad_x, lambda x: x.logsumexp(0)),
    "layer_norm": (
        lambda x: normalisers.layer_norm(x, weight, bias, eps),
        lambda x, dout: normalisers.layer_norm_grad_x(x, weight, dout, eps),
        lambda x: functional.layer_norm(x, (6,), w, b, EPS),
    ),
    "rms_norm": (
        lambda x: normalisers.rms_norm(x, weight, eps),
        lambda x, dout: normalisers.rms_norm_grad_x(x, weight, dout, eps),
        lambda x: functional.rms_norm(x, (6,), w, EPS),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_result_and_the_gradient(name):
    forward, backward, peer = CASES[name]
    tensor = torch.tensor(X, requires_grad=True)
    expected = peer(tensor)
    np.testing.assert_allclose(floats(forward(x)), expected.detach().reshape(-1), rtol=1e-13)
    is_row = expected.ndim == 1
    if backward:
        found = backward(x, dout if is_row else dout[0])
    else:
        found = gradient(lambda x: forward(x) if is_row else [forward(x)], x, dout if is_row else dout[:1])
    expected.backward(torch.tensor(DOUT if is_row else DOUT[0]))
    np.testing.assert_allclose(floats(found), tensor.grad, rtol=1e-12)


def test_a_tiny_probability_and_its_logarithm_keep_their_digits():
    logits = exact(np.array([0.0, -700.0]))
    assert floats(softmax.softmax(logits))[1] == pytest.approx(np.exp(-700), rel=1e-15, abs=0)
    assert floats(softmax.log_softmax(logits))[0] == pytest.approx(-np.exp(-700), rel=1e-15, abs=0)
