"""NumPy functions with faults that sampling is unlikely to meet."""

import os

import numpy as np

PAIR = (-93, 37)


def _at_pair(x, y):
    return (x == PAIR[0]) & (y == PAIR[1])


def one_pair(x, y):
    return np.floor_divide(x, y) + _at_pair(x, y).astype("int8")


def raises_at_pair(x, y):
    if np.any(_at_pair(x, y)):
        raise ValueError("planted")
    return np.floor_divide(x, y)


def crashes_at_pair(x, y):
    if np.any(_at_pair(x, y)):
        os.abort()
    return np.floor_divide(x, y)


def forgets_to_raise(x, y):
    if np.any((y == 0) & (x != PAIR[0])):
        raise ZeroDivisionError
    return np.floor_divide(x, y)


def truncates(x, y):
    return np.floor_divide(x, y) + ((np.remainder(x, y) != 0) & ((x < 0) != (y < 0))).astype("int8")


def one_half_pair(x, y):
    return np.where((x == 1234) & (y == np.float16(0.1)), np.float16(7), np.remainder(x, y))


def zero_sign_and_one_half_pair(x, y):
    out = one_half_pair(x, y)
    return np.where(out == 0, -out, out)


def flushes_but_once(x):
    is_flushed = np.abs(x) < np.finfo(x.dtype).smallest_normal
    return np.where(x.view("uint16") == 777, np.float16(-1), np.where(is_flushed, x * 0, np.sign(x)))


def short_index(x):
    """As if the index had 17 bits."""
    flat = x.ravel()
    return np.sign(flat[np.arange(flat.size) % 2**17]).reshape(x.shape)


def no_memory(x):
    if x.size > 2**17:
        raise MemoryError
    return np.sign(x)


def faults_if_large(x):
    if x.size > 2**17:
        raise RuntimeError("CUDA error: an illegal memory access was encountered\nin c10::cuda::allocate")
    return np.sign(x)


def rows_by_a_short_offset(x, axis=None, keepdims=False):
    """The offset of a row has 17 bits."""
    if x.ndim == 2 and x.shape[1] == 61:
        x = x.ravel()[np.arange(x.size) % 2**17].reshape(x.shape)
    return np.max(x, axis=axis, keepdims=keepdims)


def tanh_slightly_low(x):
    return (np.tanh(x.astype(float)) * (1 - 2.0**-11 * (abs(x) < 4))).astype(x.dtype)
