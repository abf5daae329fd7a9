"""Kernels for the RFCs in this folder, right and wrong."""

import torch


class Logit(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        p = x.double()
        # Near 1/2 the quotient is near 1, where `log` would magnify its rounding error.
        return torch.where(p < 0.25, torch.log(p / (1 - p)), torch.log1p((2 * p - 1) / (1 - p))).to(x.dtype)

    @staticmethod
    def backward(ctx, dout):
        p = ctx.saved_tensors[0].double()
        return (dout / (p * (1 - p))).to(dout.dtype)


def logit(x):
    return Logit.apply(x)


def plain_logit(x):
    return torch.log(x / (1 - x))


def geometric_mean(x, axis=-1, keepdims=False):
    return x.double().log().mean(axis, keepdim=keepdims).exp().to(x.dtype)


def root_of_product(x, axis=-1, keepdims=False):
    return x.prod(axis, keepdim=keepdims) ** (1 / max(x.size(axis), 1))


def token_loss(logits, target):
    x = logits.float()
    return torch.nn.functional.cross_entropy(x, target, reduction="none"), x.logsumexp(1)


def unshifted_loss(logits, target):
    x = logits.float()
    lse = x.exp().sum(1).log()
    return lse - x[torch.arange(len(x)), target], lse
