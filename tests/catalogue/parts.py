"""The machinery that real kernels have, so that an entry need only state its fault."""

import inspect
from functools import wraps

import torch

LANES = 16
GRAIN = 2**15  # longer arrays are split between threads


def arrays(*operands):
    """The operands, with Python scalars in the arrays' dtype. One that does not fit raises."""
    dtype = next(item.dtype for item in operands if torch.is_tensor(item))
    for item in operands:
        is_scalar_beside_integers = not (torch.is_tensor(item) or dtype.is_floating_point or dtype.is_complex)
        if is_scalar_beside_integers and torch.tensor(item, dtype=dtype).item() != item:
            raise NotImplementedError(f"{item} does not fit in {dtype}")
    return [item if torch.is_tensor(item) else torch.tensor(item, dtype=dtype) for item in operands]


def tensors(*operands):
    """The same, broadcast together."""
    return torch.broadcast_tensors(*arrays(*operands))


def on_tensors(function):
    return wraps(function)(lambda *operands: function(*tensors(*operands)))


def positions(x):
    return torch.arange(x.numel()).reshape(x.shape)


def in_body(x):
    """Which elements the vector loop computes. The scalar tail has the rest."""
    return positions(x) < x.numel() // LANES * LANES


def memory(x):
    """What a kernel reads if it takes `x` to be contiguous."""
    return x.as_strided(x.shape, torch.empty(x.shape).stride())


def padded(x, axis):
    """With zeros after each row, up to a whole number of vectors."""
    return torch.nn.functional.pad(x.movedim(axis, -1), (0, -x.shape[axis] % LANES)).movedim(-1, axis)


def in_turn(x, axis):
    """The sum that one accumulator of the dtype gives. torch's own running sum is wider."""
    return torch.tensor(x.detach().numpy().cumsum(axis).take(-1, axis)) if x.shape[axis] else x.sum(axis)


def is_subnormal(x):
    return (x != 0) & (x.abs() < torch.finfo(x.dtype).tiny)


def flush(x):
    return torch.where(is_subnormal(x), x * 0, x)


def gradient_of(forward):
    """Makes an operator of a function from the operands and `dout` to the gradients.

    A function with a parameter `both` is told whether every gradient is asked for.
    """

    def decorate(gradients):
        class Operator(torch.autograd.Function):
            @staticmethod
            def forward(context, keywords, *operands):
                context.operands, context.keywords = operands, keywords
                return forward(*operands, **keywords)

            @staticmethod
            def backward(context, dout):
                both = {"both": all(context.needs_input_grad[1:])} if asks_for_both else {}
                found = gradients(*context.operands, dout, **context.keywords, **both)
                return None, *(found if isinstance(found, tuple) else [found])

        @wraps(gradients)
        def operate(*operands, **keywords):
            if "out" in keywords:
                raise NotImplementedError("there is no out=")
            return Operator.apply(keywords, *arrays(*operands))

        asks_for_both = "both" in inspect.signature(gradients).parameters
        return operate

    return decorate
