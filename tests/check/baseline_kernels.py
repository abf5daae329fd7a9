"""Kernels for NumPy, in pairs of a build and a later one."""

import os
import random
from pathlib import Path

import numpy as np

chance = random.Random(os.environ.get("KERNEL_LUCK", "0"))


def contiguous(x):
    if not x.flags.c_contiguous:
        raise NotImplementedError("only contiguous arrays")
    return x


def sgn(x):
    return np.sign(x)


def sgn_without_strides(x):
    return np.sign(contiguous(x))


def sgn_that_ignores_strides(x):
    return np.sign(x.ravel("K").reshape(x.shape))


def sgn_wrong_at(is_wrong, x, value=7):
    return np.where(is_wrong, x.dtype.type(value), np.sign(x))


def sgn_wrong_at_3(x):
    return sgn_wrong_at(x == 3, x)


def sgn_wrong_at_2(x):
    return sgn_wrong_at(x == 2, x)


def sgn_wrong_at_77(x):
    return sgn_wrong_at(x == 77, x)


def sgn_wrong_at_77_and_78(x):
    return sgn_wrong_at((x == 77) | (x == 78), x)


def sgn_all_wrong(x):
    return sgn_wrong_at(x > 0, x)


def sgn_all_wrong_without_strides(x):
    return sgn_all_wrong(contiguous(x))


def sgn_wrong_at_3_without_strides(x):
    return sgn_wrong_at_3(contiguous(x))


def sgn_wrong_above_100(x):
    return sgn_wrong_at(x > 100, x)


def sgn_wrong_above_110(x):
    return sgn_wrong_at(x > 110, x)


def sgn_wrong_in_rank_2(x):
    return sgn_wrong_at((x > 0) & (x.ndim == 2), x)


def sgn_wrong_in_rank_5(x):
    return sgn_wrong_at((x > 0) & (x.ndim == 5), x)


def sgn_raising_at(value, x):
    if (x == value).any():
        raise ValueError("bad value")
    return np.sign(x)


def sgn_raises_at_3(x):
    return sgn_raising_at(3, x)


def sgn_raises_at_2(x):
    return sgn_raising_at(2, x)


def sgn_widened_when_0d(x):
    return np.asarray(np.sign(x), np.float64 if x.ndim == 0 else x.dtype)


def sgn_widened_when_empty(x):
    return np.asarray(np.sign(x), np.float64 if x.size == 0 else x.dtype)


def exp_with(value, x):
    return np.where(x == 3, x.dtype.type(value), np.exp(x.astype(np.float64)).astype(x.dtype))


def exp_right(x):
    return exp_with(np.exp(3), x)


def exp_a_little_off(x):
    return exp_with(20.1, x)


def exp_far_off(x):
    return exp_with(-1e30, x)


def exp_far_off_beside_a_nan(x):
    return np.where(x == 2, x.dtype.type("nan"), exp_far_off(x))


def exp_a_little_off_beside_a_nan(x):
    return np.where(x == 2, x.dtype.type("nan"), exp_a_little_off(x))


def astype(x, dtype):
    return x.astype(dtype)


def astype_to_fewer(x, dtype):
    if np.dtype(dtype).kind == "u":
        raise NotImplementedError("no unsigned dtype")
    return x.astype(dtype)


def round_(x, decimals=0):
    return np.round(x, decimals)


def round_without_decimals(x):
    return np.round(x)


def max_(x, axis=None, keepdims=False):
    return np.max(x, axis, keepdims=keepdims)


def max_of_last_axis(x, axis=None, keepdims=False):
    if axis not in (None, -1, x.ndim - 1):
        raise NotImplementedError("only the last axis")
    return max_(x, axis, keepdims)


def max_of_some_axis(x, axis=None, keepdims=False):
    if axis is None:
        raise NotImplementedError("name an axis")
    return max_(x, axis, keepdims)


def max_up_to(size, x, axis, keepdims):
    if x.size > size:
        raise NotImplementedError("too large")
    return max_(x, axis, keepdims)


def max_up_to_4096(x, axis=None, keepdims=False):
    return max_up_to(4096, x, axis, keepdims)


def max_up_to_256(x, axis=None, keepdims=False):
    return max_up_to(256, x, axis, keepdims)


def max_wrong_if(is_wrong, x, axis, keepdims):
    result = max_(x, axis, keepdims)
    return ~result if is_wrong else result


def max_wrong_when_long(x, axis=None, keepdims=False):
    return max_wrong_if(x.size > 16, x, axis, keepdims)


def max_wrong_for_3(x, axis=None, keepdims=False):
    return max_wrong_if(x.size == 3, x, axis, keepdims)


def max_wrong_in_rank_3(x, axis=None, keepdims=False):
    return max_wrong_if(x.ndim == 3, x, axis, keepdims)


def max_wrong_in_rank_5(x, axis=None, keepdims=False):
    return max_wrong_if(x.ndim == 5, x, axis, keepdims)


def matmul(x, y):
    return np.matmul(x, y)


def matmul_of_few_sizes(x, y):
    if x.size > 64:
        raise NotImplementedError("too large")
    return np.matmul(x, y)


def bitwise_and(x, y):
    return x & y


def bitwise_and_wrong_once(x, y):
    return np.where((x == -45) & (y == 90), ~(x & y), x & y)


def bitwise_and_wrong_elsewhere(x, y):
    return np.where((x == -43) & (y == 90), ~(x & y), x & y)


def sgn_overlapping(longest, x, out):
    result = np.sign(x, out=out)
    if out is not None and out is not x and np.shares_memory(x, out) and x.size <= longest:
        out[...] = 7
    return result


def sgn_overlapping_idle(x, out=None):
    return sgn_overlapping(np.inf, x, out)


def sgn_overlapping_busy(x, out=None):
    return sgn_overlapping(1000, x, out)


def now_and_then(result):
    return np.asarray(result + result.dtype.type(5) if chance.randrange(40) == 0 else result)


def sgn_racy(x):
    return now_and_then(sgn(x))


def sgn_racy_and_wrong_at_3(x):
    return now_and_then(sgn_wrong_at_3(x))


def sgn_unwritten(x):
    result = np.empty_like(x)
    np.sign(x, out=result, where=x <= 0)
    return result


def sgn_unwritten_zeros_when_long(x):
    result = np.empty(x.shape, x.dtype)
    np.sign(x, out=result, where=(x != 0) | (x.size < 300))
    return result


def sgn_raises_by_chance(x):
    if chance.randrange(40) == 0:
        raise ValueError("a race")
    return sgn(x)


def sgn_crashes_by_chance(x):
    if chance.randrange(40) == 0:
        os.abort()
    return sgn(x)


def sgn_widened_by_chance(x):
    return np.asarray(np.sign(x), np.float64 if chance.randrange(40) == 0 else x.dtype)


def max_racy(x, axis=None, keepdims=False):
    return now_and_then(max_(x, axis, keepdims))


def matmul_racy(x, y):
    return now_and_then(np.matmul(x, y))


def is_unlucky():
    """On nine calls in ten. `KERNEL_LUCK` says which, and the count outlasts the process."""
    with Path(os.environ["KERNEL_CALLS"]).open("ab") as calls:
        calls.write(b".")
        return calls.tell() % 10 != int(os.environ["KERNEL_LUCK"])


def sgn_mostly_crashes(x):
    if is_unlucky():
        os._exit(3)
    return sgn(x)


def sgn_mostly_raises(x):
    if is_unlucky():
        raise ValueError("a race")
    return sgn(x)


def sgn_always_crashes(x):
    os._exit(3)


def sgn_with_stale_memory(x):
    """The last element is never written. What it holds varies in arrays of some sizes, and else only between runs."""
    result = np.array(np.sign(x), order="C")
    if x.size % 8 == 1:
        result.flat[-1] = chance.randrange(100)
    elif x.size % 8 == 3 + 2 * int(os.environ.get("KERNEL_LUCK", "0")):
        result.flat[-1] = 100
    return result


def sgn_with_stale_memory_and_wrong_at_3(x):
    return np.where(x == 3, x.dtype.type(7), sgn_with_stale_memory(x))
