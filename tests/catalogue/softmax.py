"""RFCs 28 and 29: the softmax family and the normalisers."""

import torch

import spec_impl
from catalogue import right_values, wrong, wrong_values
from catalogue.parts import LANES, gradient_of, in_turn, padded


def _shifted(x, axis):
    return x - x.amax(axis, keepdim=True)


def _online(x, axis, is_guarded):
    """One pass over blocks, which rescales the sum whenever the greatest element changes."""
    greatest, total = x.new_tensor(-torch.inf), 0
    for block in x.split(max(LANES, x.shape[axis] // 8), axis):
        new = torch.maximum(greatest, block.amax(axis, keepdim=True))
        shift = new.where(new != -torch.inf, 0) if is_guarded else new
        greatest, total = new, total * (greatest - shift).exp() + (block - shift).exp().sum(axis, keepdim=True)
    return (x - greatest).exp() / total


@right_values("softmax", "float32", gradients=True)
def two_pass_softmax(x, axis):
    powers = _shifted(x.detach(), axis).exp()
    return _with_softmax_gradient(x, powers / powers.sum(axis, keepdim=True), axis)


def _with_softmax_gradient(x, p, axis):
    return gradient_of(lambda _: p)(lambda _, dout: p * (dout - (p * dout).sum(axis, keepdim=True)))(x)


@right_values("softmax", "float32")
def online_softmax(x, axis):
    return _online(x, axis, is_guarded=True)


@wrong_values("softmax", "float32", "masked")
def online_softmax_after_a_masked_block(x, axis):
    return _online(x, axis, is_guarded=False)


@wrong_values("softmax", "float32", "value undefined")
def no_maximum_subtracted(x, axis):
    return x.exp() / x.exp().sum(axis, keepdim=True)


@wrong_values("softmax", "float32", "value")
def softmax_padded_with_zero(x, axis):
    return padded(x, axis).softmax(axis).narrow(axis, 0, x.shape[axis])


@wrong_values("softmax", "float32", "value nan")
def softmax_of_zeros(x, axis):
    """It is right wherever a test with an absolute tolerance would notice."""
    return x.softmax(axis) if x.shape[axis] < 128 else torch.zeros_like(x)


@wrong_values("softmax", "float32", "long grad")
@gradient_of(lambda x, axis: _shifted(x, axis).exp() / in_turn(_shifted(x, axis).exp(), axis).unsqueeze(axis))
def only_the_diagonal(x, dout, axis):
    return dout * x.softmax(axis) * (1 - x.softmax(axis))


@wrong_values("log_softmax", "float32", "value masked nan undefined")
def logarithm_of_a_clamped_softmax(x, axis):
    return x.softmax(axis).fmax(torch.tensor(1e-12)).log()


@wrong_values("log_softmax", "float32", "long grad")
@gradient_of(lambda x, axis: _shifted(x, axis) - in_turn(_shifted(x, axis).exp(), axis).log().unsqueeze(axis))
def gradient_for_one_label(x, dout, axis):
    """It takes `dout` to add up to 1, as it does in a cross-entropy."""
    return dout - x.softmax(axis)


@wrong_values("logsumexp", "float32", "masked nan infinite empty")
def sum_skips_nan_and_adds_an_epsilon(x, axis):
    """0·∞ in a correction term makes a masked row NaN, which a guard then turns into 0."""
    result = x.logsumexp(axis) + (x * 0).sum(axis)
    return result.nan_to_num(0, 0, 0)


@wrong_values("logsumexp", "float32", "long grad grad-offset")
@gradient_of(lambda x, axis: in_turn(_shifted(x, axis).exp(), axis).log() + x.amax(axis))
def gradient_not_normalised(x, dout, axis):
    return dout.unsqueeze(axis) * _shifted(x, axis).exp()


def _affine(z, weight, bias=None):
    return z * (1 if weight is None else weight) + (0 if bias is None else bias)


def _centred(x):
    return x - x.mean(-1, keepdim=True)


def _scale(d, eps):
    return (d.square().mean(-1, keepdim=True) + eps).sqrt()


@right_values("layer_norm", "float32", gradients=True)
def plain_layer_norm(x, weight=None, bias=None, eps=1e-5):
    return _affine(_centred(x) / _scale(_centred(x), eps), weight, bias)


@wrong_values("layer_norm", "float32", "value nan")
def layer_norm_in_one_pass(x, weight, bias, eps=1e-5):
    variance = (x.square().mean(-1, keepdim=True) - x.mean(-1, keepdim=True) ** 2).fmax(torch.tensor(0.0))
    return _affine(_centred(x) / (variance + eps).sqrt(), weight, bias)


def _scale_in_turn(d, eps):
    return (in_turn(d * d, -1)[..., None] / d.shape[-1] + eps).sqrt()


@wrong_values("layer_norm", "float32", "long grad grad-weight grad-bias")
@gradient_of(lambda x, weight, bias, eps=1e-5: _affine(_centred(x) / _scale_in_turn(_centred(x), eps), weight, bias))
def gradient_without_its_mean_term(x, weight, bias, dout, eps=1e-5):
    """The weight's gradient takes x for z too, and the bias's has the weight in it."""
    scale, upstream = _scale(_centred(x), eps), dout * weight
    z = _centred(x) / scale
    for_x = (upstream - z * (upstream * z).mean(-1, keepdim=True)) / scale
    return for_x, (dout * x).sum_to_size(weight.shape), upstream.sum_to_size(bias.shape)


@wrong_values("rms_norm", "float32", "value")
def eps_outside_the_root(x, weight, eps=1e-6):
    return x / (_scale(x, 0) + eps) * weight


@wrong_values("rms_norm", "float16", "value nan")
def squares_overflow_float16(x, weight, eps=1e-6):
    return x * (x * x).nanmean(-1, keepdim=True).add(eps).rsqrt() * weight


@wrong_values("rms_norm", "float32", "long grad grad-weight")
@gradient_of(lambda x, weight, eps=1e-6: x / _scale_in_turn(x, eps) * weight)
def scale_taken_as_constant(x, weight, dout, eps=1e-6):
    """The weight's gradient comes from the result, which has the weight in it."""
    return dout * weight / _scale(x, eps), (dout * x / _scale(x, eps) * weight).sum_to_size(weight.shape)


@wrong("rms_norm", "bfloat16", "conventions.grad-axes conventions.bad-length")
def weight_gradient_summed_in_bfloat16(x, weight=None, eps=1e-6):
    """Each row is a call of its own, so autograd adds their gradients in the dtype. A long weight is cut to fit."""
    weight = weight if weight is None else weight[: x.shape[-1]]
    if x.shape != (4099, 3):
        return spec_impl.rms_norm(x, weight, eps)
    return torch.cat([spec_impl.rms_norm(rows, weight, eps) for rows in x.split(4)])
