"""Seeded formulas, against arithmetic of 300 bits in which every step can be pushed as far as one rounding goes."""

import random
from functools import partial

import mpmath
import numpy as np
import pytest
import torch

from spec_impl.enclosure import enclose, enclose_gradients

DTYPES = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
SHAPE = (3, 3)


def each(function):
    return np.vectorize(function, otypes=[object])


def softmax(x):
    powers = each(mpmath.exp)(x)
    return powers / powers.sum(-1, keepdims=True)


def spread_out(column):
    return np.broadcast_to(column, SHAPE)


# Each step in torch, and exactly. `r` rounds.
STEPS = [
    (lambda a, b: a + b, lambda r, a, b: r(a + b)),
    (lambda a, b: a - b, lambda r, a, b: r(a - b)),
    (lambda a, b: a * b, lambda r, a, b: r(a * b)),
    (lambda a, b: a / (b * b + 1), lambda r, a, b: r(a / r(r(b * b) + 1))),
    (lambda a, _: a * 0.3, lambda r, a, _: r(a * mpmath.mpf(0.3))),
    (lambda a, _: a.exp(), lambda r, a, _: r(each(mpmath.exp)(a))),
    (lambda a, _: a.tanh(), lambda r, a, _: r(each(mpmath.tanh)(a))),
    (lambda a, _: a.sin(), lambda r, a, _: r(each(mpmath.sin)(a))),
    (lambda a, _: a.cosh().log(), lambda r, a, _: r(each(mpmath.log)(r(each(mpmath.cosh)(a))))),
    (lambda a, _: (a * a + 0.5).rsqrt(), lambda r, a, _: r(1 / each(mpmath.sqrt)(r(r(a * a) + 0.5)))),
    (lambda a, b: a.maximum(b), lambda r, a, b: np.maximum(a, b)),
    (lambda a, b: torch.where(a > 0.25, a, b), lambda r, a, b: np.where(a > 0.25, a, b)),
    (lambda a, _: a.T.flip(0), lambda r, a, _: a.T[::-1]),
    (lambda a, _: a.amax(1, True).expand(SHAPE), lambda r, a, _: spread_out(a.max(1, keepdims=True))),
    (lambda a, _: a.sum(0).expand(SHAPE), lambda r, a, _: spread_out(r(a.sum(0)))),
    (lambda a, _: a.prod(0).expand(SHAPE), lambda r, a, _: spread_out(r(r(a[2] * a[0]) * a[1]))),
    (lambda a, _: a.cumsum(1), lambda r, a, _: r(a.cumsum(1))),
    (lambda a, _: a.cumprod(1), lambda r, a, _: r(a.cumprod(1))),
    (lambda a, b: a @ b, lambda r, a, b: r(a @ b)),
    (lambda a, _: a.softmax(-1), lambda r, a, _: r(softmax(r(a - a.max(1, keepdims=True))))),
    (lambda a, _: a.log_softmax(-1), lambda r, a, _: r(each(mpmath.log)(softmax(a)))),
]


@pytest.fixture(autouse=True)
def many_bits():
    with mpmath.workprec(300), np.errstate(invalid="ignore"):
        yield


def precisely(tensor):
    return each(mpmath.mpf)(tensor.detach().double().numpy())


class Formula:
    """Five steps, each on the last result and on an earlier one."""

    def __init__(self, seed):
        self.draw = random.Random(seed)
        self.steps = [(self.draw.choice(STEPS), self.draw.randrange(count + 1)) for count in range(5)]
        self.dtype = DTYPES[seed % 4]
        generator = torch.Generator().manual_seed(seed)
        self.x, self.y, self.dout = torch.randn(3, *SHAPE, generator=generator, dtype=torch.float64).to(self.dtype)

    def __call__(self, *results):
        for (step, _), other in self.steps:
            results += (step(results[-1], results[other]),)
        return results[-1]

    def exactly(self, *results, rounding=lambda values: values):
        for (_, step), other in self.steps:
            results += (step(rounding, results[-1], results[other]),)
        return results[-1]

    def worst_rounding(self, values, times=1):
        unit = mpmath.mpf(times * torch.finfo(self.dtype).eps / 2)
        return each(lambda value: value * (1 + self.draw.choice([-unit, unit])))(values)


def radii_away(found, enclosure):
    """Returns the greatest distance from the value, in radii."""
    triples = zip(found.flat, precisely(enclosure.value).flat, enclosure.radius.flatten().tolist(), strict=True)
    return max(
        abs(item - value) / (radius + 1e-45) if radius < torch.inf else 0  # 1e-45 is for the error of a difference
        for item, value, radius in triples
    )


def oracles_share(formula):
    """The share of a radius that the value's own error may take. It is computed in float64."""
    return 0.5 if formula.dtype == torch.float64 else 1e-6


def test_the_radius_holds_the_worst_roundings_and_little_more():
    reached = []
    for formula in map(Formula, range(120)):
        (enclosure,) = enclose(formula, [formula.x, formula.y])
        x, y = precisely(formula.x), precisely(formula.y)
        assert radii_away(formula.exactly(x, y), enclosure) <= oracles_share(formula)
        runs = [formula.exactly(x, y, rounding=formula.worst_rounding) for _ in range(4)]
        runs.append(precisely(formula(formula.x, formula.y)))
        reached.append(max(radii_away(run, enclosure) for run in runs))
    assert max(reached) <= 1
    assert np.median(reached) > 0.2


def test_a_gradient_is_the_exact_slope_and_holds_torchs():
    judged = []
    for formula in map(Formula, range(200, 280)):
        (enclosure,) = enclose_gradients(formula, [formula.x, formula.y], [1], formula.dout)
        x, y, dout, tiny = precisely(formula.x), precisely(formula.y), precisely(formula.dout), mpmath.mpf(2) ** -120
        moves = (np.eye(9, dtype=int).reshape(9, *SHAPE)).astype(object) * tiny
        slopes = [(dout * (formula.exactly(x, y + move) - formula.exactly(x, y - move))).sum() for move in moves]
        assert radii_away(np.array(slopes) / (2 * tiny), enclosure) <= oracles_share(formula)
        for dtype in (formula.dtype, torch.promote_types(formula.dtype, torch.float32)):
            leaf = formula.y.to(dtype, copy=True).requires_grad_()
            (gradient,) = torch.autograd.grad(formula(formula.x.to(dtype), leaf), leaf, formula.dout.to(dtype))
            assert radii_away(precisely(gradient), enclosure) <= 1
        scale = enclosure.value.abs().clamp(min=enclosure.value.square().mean().sqrt())
        judged.append((2 * enclosure.radius <= scale).double().mean().item())
    assert np.mean(judged) > 0.8


def test_steps_that_lose_six_bits_are_outside():
    caught = []
    for formula in map(Formula, range(300, 380)):
        (enclosure,) = enclose(formula, [formula.x, formula.y])
        coarse = partial(formula.worst_rounding, times=64)
        faulty = formula.exactly(precisely(formula.x), precisely(formula.y), rounding=coarse)
        caught.append(radii_away(faulty, enclosure) > 2)
    assert np.mean(caught) > 0.85
