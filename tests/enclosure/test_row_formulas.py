"""Each row operator's formula, against its exact reference and against right and wrong kernels."""

import inspect
from functools import partial

import pytest
import torch
from torch.nn import functional as F

from spec_impl import reference
from spec_impl.enclosure import enclose, enclose_gradients
from spec_impl.formats import Real

FUNCTIONS = reference.functions(is_for_rows=True)
OPERATORS = [name.removesuffix("_formula") for name in FUNCTIONS if name.endswith("_formula")]
PARAMETERS = {"correction": 1, "eps": 0.125, "include_initial": True}


def call(function, given):
    return function(*(given[name] for name in inspect.signature(function).parameters))


def reals(tensor):
    return [Real.of(item) for item in tensor.tolist()] if tensor.ndim else Real.of(tensor.item())


def as_tensor(exact):
    return torch.tensor(
        [float(item) for item in exact] if isinstance(exact, list) else float(exact), dtype=torch.float64
    )


def share(found, enclosure):
    """Returns the greatest error, as a share of what is permitted."""
    errors = ((found.double() - enclosure.value).abs() / (2 * enclosure.radius)).nan_to_num(nan=torch.inf)
    return errors.masked_fill((found == enclosure.value) | enclosure.radius.isinf(), 0).max().item()


@pytest.mark.parametrize("name", OPERATORS)
def test_a_formula_is_its_operator_and_each_row_stands_alone(name):
    torch.manual_seed(0)
    formula = FUNCTIONS[f"{name}_formula"]
    names = inspect.signature(formula).parameters
    operands = {key: torch.randn(2, 5) for key in ("x", "weight", "bias") if key in names}
    keywords = {key: value for key, value in PARAMETERS.items() if key in names}
    operands["x"][1] = torch.tensor([torch.nan, 1e-40, 0, 1e38, -torch.inf])
    given = {key: reals(operand[0]) for key, operand in operands.items()}
    given |= {key: value if value is True else Real.of(value) for key, value in keywords.items()}

    (both,) = enclose(partial(formula, **keywords), list(operands.values()))
    (alone,) = enclose(partial(formula, **keywords), [operand[:1] for operand in operands.values()])
    torch.testing.assert_close(both.value[0].double(), as_tensor(call(FUNCTIONS[name], given)), rtol=1e-12, atol=0)
    torch.testing.assert_close(both.radius[0], alone.radius[0], rtol=1e-3, atol=1e-30)
    assert alone.radius.max() < 1e-4

    dout = torch.randn(both.value.shape)
    for position, key in enumerate(operands):
        if exact := FUNCTIONS.get(f"{name}_grad_{key}"):
            (gradient,) = enclose_gradients(partial(formula, **keywords), list(operands.values()), [position], dout)
            expected = as_tensor(call(exact, given | {"dout": reals(dout[0])}))
            torch.testing.assert_close(gradient.value[0], expected, rtol=1e-11, atol=0)


def mean_in_the_dtype(x):
    return x.double().mean(-1, keepdim=True).to(x.dtype)


def two_passes(x):
    return mean_in_the_dtype((x - mean_in_the_dtype(x)).square())[:, 0]


def welford(x):
    mean = squares = 0
    for count, item in enumerate(x.to(torch.promote_types(x.dtype, torch.float32)).T, start=1):
        deviation = item - mean
        mean = mean + deviation / count
        squares = squares + deviation * (item - mean)
    return (squares / x.shape[1]).to(x.dtype)


def softmax_in_the_dtype(x):
    powers = (x - x.detach().amax(-1, keepdim=True)).exp()
    return powers * powers.sum(-1, keepdim=True).reciprocal()


def layer_norm_in_the_dtype(x):
    deviations = x - mean_in_the_dtype(x)
    return deviations / (deviations.double().square().mean(-1, keepdim=True) + 1e-5).sqrt().to(x.dtype)


def without_weights(name):
    formula = FUNCTIONS[f"{name}_formula"]
    fills = {"layer_norm": [1, 0], "rms_norm": [1]}.get(name, [])
    return lambda x: formula(x, *(torch.full_like(x, fill) for fill in fills))


RIGHT = [
    ("cumulative_sum", lambda x: x.cumsum(-1)),
    ("mean", lambda x: x.sum(-1) / x.shape[1]),
    ("var", two_passes),
    ("var", welford),
    ("std", lambda x: two_passes(x).sqrt()),
    ("vector_norm", lambda x: x.norm(dim=-1)),
    ("softmax", softmax_in_the_dtype),
    ("log_softmax", lambda x: x.log_softmax(-1)),
    ("logsumexp", lambda x: x.logsumexp(-1)),
    ("layer_norm", layer_norm_in_the_dtype),
    ("layer_norm", lambda x: F.layer_norm(x, x.shape[1:])),
    ("rms_norm", lambda x: F.rms_norm(x, x.shape[1:], eps=1e-6)),
]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("name, kernel", RIGHT, ids=[name for name, _ in RIGHT])
def test_right_kernels_are_inside(name, kernel, dtype):
    torch.manual_seed(0)
    for length in (1, 2, 33):
        normal = torch.randn(8, length, dtype=torch.float64)
        kinds = [normal, normal + 100, normal * 1e-3, normal * 50, normal.relu(), normal[:, :1].expand(8, length)]
        x = torch.cat(kinds).to(dtype).requires_grad_()
        result = kernel(x)
        assert share(result, *enclose(without_weights(name), [x])) <= 1
        for dout in (torch.randn_like(result), torch.ones_like(result)):
            (gradient,) = torch.autograd.grad(result, x, dout, retain_graph=True)
            assert share(gradient, *enclose_gradients(without_weights(name), [x], [0], dout)) <= 1


def test_the_gradient_of_a_product_may_divide():
    torch.manual_seed(0)
    for length in (1, 9):
        x, dout = torch.randn(50, length), torch.randn(50)
        found = (x.prod(-1) * dout)[:, None] / x
        assert share(found, *enclose_gradients(without_weights("prod"), [x], [0], dout)) <= 1


@pytest.mark.parametrize(
    "name, dtype, row, kernel",
    [
        ("layer_norm", torch.bfloat16, [100, 101, 102, 103], torch.zeros_like),
        ("rms_norm", torch.float16, [300, -300], lambda x: x * ((x * x).mean() + 1e-6).rsqrt()),
        ("rms_norm", torch.float32, [0.1, -0.1], lambda x: x / (x.square().mean().sqrt() + 1e-6)),
        ("var", torch.float32, [10000, 10001, 10002], lambda x: (x * x).mean() - x.mean() ** 2),
        ("mean", torch.bfloat16, [1, 2, 4], lambda x: x.mean() * 1.025),
        ("softmax", torch.bfloat16, [1, 2, 4], lambda x: x.softmax(-1) * 1.05),
        ("sum", torch.bfloat16, [256, 1, 1, 1, 1], lambda x: sum(x[0])),
    ],
)
def test_wrong_kernels_are_outside(name, dtype, row, kernel):
    x = torch.tensor([row], dtype=dtype)
    assert share(kernel(x), *enclose(without_weights(name), [x])) > 1
