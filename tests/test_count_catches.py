"""The benchmark's simple judges, on one operator with gradients."""

import torch
from fused_kernels import swiglu

from tools.count_catches import by_allclose, by_assert_accurate, by_twice_the_error


def verdicts(kernel):
    example = swiglu.example(torch.float32)
    return [judge(kernel, swiglu.reference, example) for judge in (by_allclose, by_twice_the_error, by_assert_accurate)]


def test_each_judge_passes_the_reference_and_rejects_a_gross_error():
    assert verdicts(swiglu.reference) == [True, True, True]
    assert verdicts(lambda *operands: 2 * swiglu.reference(*operands)) == [False, False, False]


def test_a_small_error_in_a_gradient_passes_allclose_alone():
    def kernel(*operands):
        result = swiglu.reference(*operands)
        return result + 1e-3 * (result - result.detach())

    assert verdicts(kernel) == [True, False, False]
