"""Each kind of step, and what the tracing promises."""

import subprocess
import sys
from math import inf, nan

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from spec_impl.enclosure import (
    TooLargeError,
    UnknownStepError,
    compared_constants,
    enclose,
    enclose_gradients,
    to_tensor,
    tracing,
)
from spec_impl.enclosure.composites import COMPOSITES
from spec_impl.enclosure.intervals import RULES

ROWS, IMAGES, HEADS = (4, 6), (2, 4, 6, 6), (1, 2, 6, 4)
LABELS = torch.tensor([0, 2, 2, 1])


def plain_attention(q, k, v):
    scores = (q @ k.mT * 0.3).masked_fill(torch.ones(6, 6, dtype=torch.bool).triu(1), -inf)
    powers = (scores - scores.amax(-1, keepdim=True)).exp()
    return powers / powers.sum(-1, keepdim=True) @ v


def through_views(x):
    y = x * 3
    y[0] += 1
    y.T[1] = 0.1
    return y.relu_()


LAYERS = {
    "attention": (plain_attention, [HEADS] * 3),
    "fused attention": (lambda *qkv: F.scaled_dot_product_attention(*qkv, is_causal=True), [HEADS] * 3),
    "in place": (through_views, [ROWS]),
    "cross entropy": (lambda x: F.cross_entropy(x * 3, LABELS, ignore_index=1), [ROWS]),
    "linear": (lambda *operands: F.gelu(F.linear(*operands)), [ROWS, (3, 6), (3,)]),
    "convolution": (lambda *operands: F.conv2d(*operands, padding=1, groups=2), [IMAGES, (4, 2, 3, 3), (4,)]),
    "max pool": (lambda x: F.max_pool2d(x * 3, 3, 2, 1, ceil_mode=True), [IMAGES]),
    "average pool": (lambda x: F.avg_pool2d(x, 3, 2, 1), [IMAGES]),
    "adaptive pool": (lambda x: F.adaptive_avg_pool2d(x, 4), [IMAGES]),
    "batch norm": (lambda x, *affine: F.batch_norm(x, None, None, *affine, training=True), [IMAGES, (4,), (4,)]),
    "layer norm": (lambda x: F.layer_norm(x, (6,)), [ROWS]),
    "index_add": (lambda x, y: x.index_add(0, LABELS, y)[LABELS], [ROWS, ROWS]),
    "embedding": (lambda x: F.embedding(LABELS, x * 3), [ROWS]),
    "topk": (lambda x: (x * 3).topk(2).values, [ROWS]),
    "group norm": (lambda x, *affine: F.group_norm(x * 3, 2, *affine), [IMAGES, (4,), (4,)]),
    "variance": (lambda x: (x * 3 + 1).var(1), [ROWS]),
    "adaptive maximum": (lambda x: F.adaptive_max_pool2d(x, (4, 5)), [IMAGES]),
    "indexed maximum": (lambda x: F.max_pool3d(x, 3, 1, return_indices=True)[0], [IMAGES]),
    "interpolation": (lambda x: F.interpolate(x, (12, 5), mode="bilinear"), [IMAGES]),
    "median": (lambda x: (x * 3).median(1).values, [ROWS]),
    "cummax": (lambda x: (x * 3).cummax(1).values, [ROWS]),
    "logcumsumexp": (lambda x: (x * 3).logcumsumexp(1), [ROWS]),
    "atan2": (lambda x, y: torch.atan2(x * 3, y * 3) + torch.hypot(x * 3, y), [ROWS, ROWS]),
    "scattered mean": (lambda x, y: x.scatter_reduce(0, LABELS[:, None].expand(ROWS), y, "mean"), [ROWS, ROWS]),
    "scattered maximum": (lambda x, y: x.scatter_reduce(0, LABELS[:, None].expand(ROWS), y, "amax"), [ROWS, ROWS]),
    "masks": (lambda x, y: x.masked_scatter(y > 0, x.masked_select(y > 0) * y[y > 0]), [ROWS, ROWS]),
    "bags": (lambda x: F.embedding_bag(LABELS, x * 3, torch.tensor([0, 3]), mode="sum"), [ROWS]),
    "distances": (lambda x, y: torch.cdist(x.float(), y.float()) + F.pdist(x.float())[:4], [ROWS, ROWS]),
    "sampling": (lambda x, at: F.grid_sample(x.float(), at.float() / 2, align_corners=False), [IMAGES, (2, 3, 3, 2)]),
    "huber loss": (lambda x, y: F.huber_loss(x, y, reduction="none", delta=0.7), [ROWS, ROWS]),
    "no dropout": (lambda x: F.dropout(torch.native_dropout(x * 3, 0.5, False)[0], 0), [ROWS]),
    "sort": (lambda x: F.pad((x * 3).sort(0).values, (1, 1), value=0.1), [ROWS]),
}


def is_inside(found, enclosure):
    is_near = (found.double() - enclosure.value).abs() <= 2 * enclosure.radius
    return bool((is_near | (found == enclosure.value) | enclosure.radius.isinf()).all())


def only(function, *operands):
    (enclosure,) = enclose(function, operands)
    return enclosure


def half(*numbers):
    return torch.tensor(numbers, dtype=torch.bfloat16)


@pytest.mark.parametrize("dtype, fault", [(torch.bfloat16, 1.5), (torch.float32, 1.001)], ids=str)
@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_holds_torchs_kernels_and_no_scaled_ones(name, dtype, fault):
    function, shapes = LAYERS[name]
    torch.manual_seed(1)
    operands = [torch.randn(shape).to(dtype).requires_grad_() for shape in shapes]
    # On a CPU without AVX-512, torch sums the gradient of a bfloat16 convolution in 16 bits.
    result = function(*map(torch.Tensor.float, operands)).to(dtype) if name == "convolution" else function(*operands)
    dout = torch.randn_like(result)
    enclosures = enclose(function, operands) + enclose_gradients(function, operands, range(len(shapes)), dout)
    for found, enclosure in zip([result, *torch.autograd.grad(result, operands, dout)], enclosures, strict=True):
        assert (found.dtype, found.shape, found.shape) == (
            enclosure.dtype,
            enclosure.value.shape,
            enclosure.radius.shape,
        )
        assert is_inside(found, enclosure)
        assert not is_inside(found * fault, enclosure)


def test_gelu_has_room_near_zero_for_the_error_that_its_rfc_permits():
    x = torch.tensor([-0.00246, 1e-5])
    assert is_inside((F.gelu(x.double()) * (1 + 2**-21)).float(), only(F.gelu, x))


NO_RULE = {
    "rand randn randperm": "random",
    "_fft_c2r _fft_r2c": "complex",
    "_embedding_bag": "`embedding_bag` is replaced before it gets there",
    "nonzero _local_scalar_dense": "the tracing follows these itself",
}


def test_each_core_operator_has_a_rule_a_decomposition_or_a_reason():
    missing = set()
    for name in torch._C._dispatch_get_all_op_names():
        packet, _, overload = name.removeprefix("aten::").partition(".")
        if (
            name.startswith("aten::")
            and torch.Tag.core in (op := getattr(getattr(torch.ops.aten, packet), overload or "default")).tags
        ):
            has_parts = packet in COMPOSITES or tracing._is_alias(op) or tracing._decomposition(op)
            is_random = torch.Tag.nondeterministic_seeded in op.tags and packet != "native_dropout"
            if is_random or not (tracing._described(op)[2] or packet in RULES or has_parts):
                missing.add(packet)
    assert missing == set(" ".join(NO_RULE).split())


@pytest.mark.parametrize("is_fused", [True, False])
def test_the_gradient_of_attention_may_read_the_stored_output(is_fused):
    torch.manual_seed(0)
    *qkv, dout = (torch.randn(1, 512, 2, 128).bfloat16() * scale for scale in (0.1, 0.1, 1, 1))
    formula = F.scaled_dot_product_attention if is_fused else lambda q, k, v: (q @ k.mT * 128**-0.5).softmax(-1) @ v
    (found,) = torch.autograd.grad(F.scaled_dot_product_attention(qkv[0].requires_grad_(), *qkv[1:]), qkv[0], dout)
    (enclosure,) = enclose_gradients(formula, qkv, [0], dout)
    assert is_inside(found, enclosure)
    assert not is_inside(found * 1.25, enclosure)


def test_only_the_backward_pass_of_attention_may_find_a_probability_above_1():
    def formula(q, k, v):
        return (q.float() @ k.float().mT * 32**-0.5).softmax(-1).to(v.dtype) @ v

    q, k, v, dout = (torch.full((12, 32), value, dtype=torch.bfloat16) for value in (-(2**22), 1.85, 1, 1))
    # The scores are near −4e7, where one step of float32 multiplies a probability by e⁴.
    again = torch.full((12, 12), 4.0).exp().T @ dout.float()
    (gradient,) = enclose_gradients(formula, [q, k, v], [2], dout)
    assert not gradient.outside(again, radii=1).any()
    assert only(formula, q, k, v).outside(again, radii=2).all()
    (gradient,) = enclose_gradients(formula, [q * 2**-22, k, v], [2], dout)
    assert gradient.outside(gradient.value * 1.05, radii=2).all()


def test_the_gradient_of_gelu_has_room_near_zero():
    x = torch.linspace(-0.05, 0.05, 9999).requires_grad_()
    (found,) = torch.autograd.grad(F.gelu(x).sum(), x)
    (enclosure,) = enclose_gradients(F.gelu, [x], [0], torch.ones_like(x))
    assert not enclosure.outside(found, radii=1).any()
    assert enclosure.outside(found * 1.00001, radii=2).all()


@pytest.mark.parametrize("kind", [torch.nn.LSTM, torch.nn.GRU])
def test_a_recurrent_module_is_a_formula(kind):
    torch.manual_seed(0)
    module, x = kind(4, 4), torch.randn(5, 2, 4)
    enclosure = only(lambda x: module(x)[0], x)
    assert is_inside(module(x)[0], enclosure)
    assert not is_inside(module(x)[0] * 1.001, enclosure)


def test_batch_norm_may_scale_before_it_subtracts():
    def normalise(x):
        return F.batch_norm(x, torch.tensor([100.0]), torch.tensor([3.0]))

    x = torch.linspace(99.9, 100.1, 50)[:, None]
    assert is_inside(normalise(x), only(normalise, x))


def test_a_near_tie_in_routing_loses_only_its_own_token():
    def experts(x):
        out, chosen = torch.zeros_like(x), (x * 3).topk(1).indices
        for expert in range(3):
            tokens, _ = torch.where(chosen == expert)
            out.index_add_(0, tokens, x[tokens] * (expert + 2))
        return out

    x = torch.stack([half(1, 2, 0), half(1, 1.0078125, 0), half(5, 2, 0)])
    enclosure = only(experts, x)
    assert enclosure.radius.isinf().any(1).tolist() == [False, True, False]
    assert is_inside(experts(x), enclosure)


def test_what_an_unsure_mask_may_change_has_no_bound():
    def split(x):
        out, mask = torch.zeros_like(x), x * 3 > 3
        out[mask], out[~mask] = 7, 0
        return out, x[mask][:1], x * len(x[mask])

    written, first, counted = enclose(split, [half(0, 1, 2)])
    assert written.radius.tolist() == [0, inf, 0]
    assert first.radius.isinf().all()
    assert counted.radius.isinf().tolist() == [False, True, True]


def test_small_whole_numbers_are_not_rounded():
    assert only(lambda x: ((x * 3).round() + 5).clamp(0, 9).to(torch.int8), half(1, 0.5)).radius.round(
        decimals=9
    ).tolist() == [0, 1]
    assert only(lambda x: x.round() + 255, half(0, 2)).radius[1] >= 1


def test_a_module_is_a_formula():
    torch.manual_seed(0)
    module, x = torch.nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval(), torch.randn(2, 4, 8)
    assert is_inside(module(x), only(module, x))
    assert not is_inside(module(x) * 1.01, only(module, x))


def test_a_cast_demands_its_precision():
    x = half(1, 3, 7)
    plain = (x + 100) - 100.5
    assert is_inside(plain, only(lambda x: (x + 100) - 100.5, x))
    assert not is_inside((x + 1000) - 1000, only(lambda x: ((x.float() + 1000) - 1000).bfloat16(), x))


def test_a_scalar_keeps_its_digits_in_float64():
    x = torch.ones(1, dtype=torch.float64)
    assert not is_inside(x * torch.tensor(0.1), only(lambda x: x * 0.1, x))


def test_the_backward_pass_may_read_an_output_as_stored():
    x, dout = half(3.0), half(1.0)
    (enclosure,) = enclose_gradients(lambda x: x.float().tanh().bfloat16(), [x], [0], dout)
    assert is_inside(1 - x.tanh().float() ** 2, enclosure)
    assert not is_inside(half(0.04), enclosure)


def test_a_wide_interval_is_not_judged_by_its_slope():
    enclosure = only(lambda x: (x * 1.5 - 1000).exp(), half(668))
    assert enclosure.value + enclosure.radius > np.exp(2 + 2)


def test_a_mask_is_exact():
    x = torch.tensor([-inf, 1.0, 2.0])
    probabilities, logarithms = enclose(lambda x: ((x * 0.3).softmax(0), (x * 0.3).log_softmax(0)), [x])
    assert (probabilities.value[0], probabilities.radius[0]) == (0, 0)
    assert (logarithms.value[0], logarithms.radius[0]) == (-inf, 0)


def test_a_logit_far_above_the_rest_keeps_its_probability():
    assert only(lambda x: (x * 3).softmax(0), half(400, 300)).radius.max() < 0.02


@pytest.mark.parametrize(
    "function, x",
    [
        (lambda x: x * x, torch.tensor([300.0]).half()),
        (lambda x: x * x, torch.tensor([1e200], dtype=torch.float64)),
        (lambda x: (x * x).tanh(), torch.tensor([1e30])),
        (torch.sum, torch.tensor([3e38, -3e38, 3e38])),
        (torch.prod, torch.tensor([1e30, 0, 1e30])),
        (lambda x: 1 / (x * 3 - 3.01), half(1)),
        (lambda x: (x * 1.5).tan(), half(1.047)),
        (torch.log, half(-1)),
        (torch.sign, half(nan)),
    ],
)
def test_anything_goes_after_an_overflow_a_pole_or_a_nan(function, x):
    assert (only(function, x).radius == inf).all()


def test_the_variance_of_a_constant_row_has_a_root():
    assert 0 < only(lambda x: (x - x.mean()).square().mean().sqrt(), half(100, 100, 100)).radius < 1


def test_a_subnormal_may_be_flushed_except_in_float16():
    assert is_inside(torch.zeros(1), only(lambda x: x * 1e30, torch.tensor([1e-40])))
    assert not is_inside(torch.zeros(1), only(lambda x: x * 1024, torch.tensor([1e-6]).half()))


def test_only_the_products_that_are_not_zero_are_counted():
    one_hot = F.one_hot(torch.tensor(5), 10_000).float()
    assert only(torch.dot, one_hot * 3, torch.ones(10_000)).radius < 1e-6


def test_a_narrow_accumulator_fits_only_when_asked_for():
    x = half(256, 1, 1, 1, 1)
    assert is_inside(sum(x), *enclose(torch.sum, [x], allow=frozenset(["bfloat16-accumulator"])))
    assert not is_inside(sum(x), only(torch.sum, x))


def test_a_choice_is_unsure_only_where_intervals_overlap():
    x = torch.stack([half(1, 1.0078125, 0), half(1, 2, 0)])
    assert only(lambda x: x.argmax(1), x).radius.tolist() == [0, 0]
    assert only(lambda x: (x * 3).argmax(1), x).radius.tolist() == [inf, 0]
    assert only(lambda x: (x * 3).argsort(1), x).radius.tolist() == [[0, inf, inf], [0, 0, 0]]
    assert only(lambda x: torch.arange(3.0)[(x * 3).argmax(1)], x).radius.tolist() == [inf, 0]
    assert only(lambda x: torch.where(x * 3 > 3, 5.0, 1.0), x).radius[1].tolist() == [4, 0, 0]
    (gradient,) = enclose_gradients(lambda x: (x * 3).amax(1), [x], [0], half(1, 1))
    assert gradient.radius.isinf().any(1).tolist() == [True, False]


def test_only_a_stable_sort_decides_a_tie():
    x = torch.tensor([1, 1, 0])
    assert only(lambda x: x.argsort(stable=True), x).radius.tolist() == [0, 0, 0]
    assert only(lambda x: x.topk(1).indices, x).radius.tolist() == [inf]


def test_a_branch_in_python_on_an_unsure_value_loses_everything():
    def branching(x):
        return x if (x * 3).sum() > 3 else -x

    assert (only(branching, half(2)).radius, only(branching, half(1)).radius) == (0, inf)


def test_integers_are_exact_and_wrap():
    enclosure = only(torch.sum, torch.tensor([2**62, 2**62, 1]))
    assert (enclosure.value.item(), enclosure.radius.item()) == (1 - 2**63, 0)


def test_operands_are_not_changed_and_an_unused_one_has_no_gradient():
    x = torch.ones(2)
    assert only(lambda x: x.mul_(2), x).value.tolist() == [2, 2]
    used, unused = enclose_gradients(lambda x, _, y: (y, -x), [x, None, x], [0, 2], x, through=1)
    assert (x.tolist(), used.value.tolist(), unused.value.tolist()) == ([1, 1], [-1, -1], [0, 0])


@pytest.mark.parametrize(
    "function, error, words",
    [
        (F.dropout, UnknownStepError, "bernoulli.* is random"),
        (torch.lgamma, UnknownStepError, "aten.lgamma"),
        (lambda x: x * x.sum().item(), UnknownStepError, "out of torch"),
        (lambda x: torch.tensor((x * 3).tolist()), UnknownStepError, "out of torch"),
        (lambda x: torch.from_numpy(np.exp(x.numpy())), UnknownStepError, "NumPy"),
        (lambda x: x[:1].expand(2**20, 1) + x[:1].expand(2**20), TooLargeError, "aten.add"),
        (lambda x: x @ x[:2], RuntimeError, "size"),
    ],
)
def test_what_cannot_be_followed_is_refused(function, error, words):
    with pytest.raises(error, match=words):
        enclose(function, [torch.ones(3)])


def test_a_refusal_names_the_line_and_says_what_to_do():
    def noisy(x):
        return torch.nn.Dropout()(x)

    with pytest.raises(UnknownStepError, match=f"random, at .*test_steps.py:{noisy.__code__.co_firstlineno + 1}$") as e:
        enclose(noisy, [torch.ones(3)])
    assert "eval()" in e.value.help


def test_a_refusal_in_the_backward_pass_names_the_forward_line(monkeypatch):
    def wave(x):
        return x.sin()

    monkeypatch.delitem(RULES, "cos")
    with pytest.raises(UnknownStepError, match=f"aten.cos.* gradient of .*py:{wave.__code__.co_firstlineno + 1}$"):
        enclose_gradients(wave, [torch.ones(3)], [0], torch.ones(3))


@pytest.mark.parametrize(
    "function, constants",
    [
        (lambda x: torch.where(x > 0.25, x * 7, 9.0).clamp(-3, max=4), {0.25, -3, 4}),
        (lambda x: torch.min(x, torch.tensor(0.5)) * (x == x.max()), {0.5}),
        (lambda x: F.softplus(x, threshold=15) + F.threshold(x, 2, 8) + F.hardtanh(x), {15, 2, -1, 1}),
        (lambda x: F.cross_entropy(x, x[:, 0].long(), ignore_index=5), {5}),
        (lambda x: x.relu() * (torch.arange(6) < 3), {0}),
    ],
)
def test_the_constants_that_the_data_meets_are_found(function, constants):
    assert compared_constants(function, [torch.ones(ROWS)]) == constants


def test_bits_become_a_tensor():
    assert to_tensor(np.array([0x3FC0], np.uint16), "bfloat16").tolist() == [1.5]


def test_the_row_formulas_import_no_compiler():
    script = """
import inspect, sys, torch
from spec_impl import reference
from spec_impl.enclosure import enclose, enclose_gradients

for name, formula in reference.functions().items():
    if name.endswith("_formula"):
        operands = [torch.ones(2, 3).half() for key in inspect.signature(formula).parameters if key in "x weight bias"]
        (result,) = enclose(formula, operands)
        enclose_gradients(formula, operands, [0], result.value.half())
assert not {"sympy", "torch._dynamo"} & set(sys.modules)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
