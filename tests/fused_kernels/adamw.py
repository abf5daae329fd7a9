"""One AdamW step. Updates the parameter and both moments in place, and returns them."""

import math

import torch

from .tiles import randn, splits

LR, BETA1, BETA2, EPS, DECAY = 0.01, 0.9, 0.999, 1e-8, 0.1
BLOCK = 1024


def reference(param, grad, m, v, step):
    g = grad.float()
    new_m = BETA1 * m.float() + (1 - BETA1) * g
    new_v = BETA2 * v.float() + (1 - BETA2) * g * g
    update = new_m / (1 - BETA1**step) / (new_v.sqrt() / math.sqrt(1 - BETA2**step) + EPS)
    return param.copy_(param.float() * (1 - LR * DECAY) - LR * update), m.copy_(new_m), v.copy_(new_v)


def example(dtype):
    param, grad, m, v = randn((16384,), (16384,), (16384,), (16384,), dtype=dtype)
    return param, grad, m, v.square(), 10


def corrected_root(v, correction):
    return v.sqrt() * correction**-0.5 + EPS


def run(param, grad, m, v, step, denominator=corrected_root):
    g = grad.float()
    new_m = torch.add(BETA1 * m.float(), g, alpha=1 - BETA1)
    new_v = torch.addcmul(BETA2 * v.float(), (1 - BETA2) * g, g)
    update = LR / (1 - BETA1**step) * new_m / denominator(new_v, 1 - BETA2**step)
    return param.copy_(param.float() * (1 - LR * DECAY) - update), m.copy_(new_m), v.copy_(new_v)


def eps_inside_root(param, grad, m, v, step):
    """Adds eps under the root, which damps the step where gradients are small."""
    return run(param, grad, m, v, step, lambda v, correction: (v / correction + EPS).sqrt())


def step_off_by_one(param, grad, m, v, step):
    """Counts the step up again before the bias corrections."""
    return run(param, grad, m, v, step + 1)


def moments_updated_in_copies(param, grad, m, v, step):
    """Makes the moments contiguous first, so the update of a strided one is lost."""
    run(param, grad, m.contiguous(), v.contiguous(), step)
    return param, m, v


def last_block_overlaps(param, grad, m, v, step):
    """Moves a partial last block back to fit, so the elements in the overlap are stepped twice."""
    done = len(param) // BLOCK * BLOCK
    run(param[:done], grad[:done], m[:done], v[:done], step)
    if done < len(param):
        run(param[-BLOCK:], grad[-BLOCK:], m[-BLOCK:], v[-BLOCK:], step)
    return param, m, v


def folded_scalars(param, grad, m, v, step):
    """Folds the bias corrections into two scalars, and uses multiply-adds."""
    return run(param, grad, m, v, step)


def chunked(param, grad, m, v, step):
    """Steps one chunk at a time, and corrects eps in the place of the root."""
    grad = grad.expand_as(param)
    for part in splits(len(param), 8):
        run(param[part], grad[part], m[part], v[part], step, lambda v, c: (v.sqrt() + EPS * c**0.5) * c**-0.5)
    return param, m, v


WRONG = [eps_inside_root, step_off_by_one, moments_updated_in_copies, last_block_overlaps]
RIGHT = [folded_scalars, chunked]
