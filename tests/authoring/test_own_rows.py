"""The rows that a user's row operator gets: ones whose elements are related, and long ones."""

import pytest
from authoring.outside import kernel, table, write
from checking import with_effort

OPERATOR = "f: {kind: row, operands: [x], dtypes: [float32], parameters: {axis: one}}"
CLAUSES = table(
    "x | Result",
    "`f.value` | MUST | all > -20000 and < 20000 | within 4096 ULP",
    "`f.open` | open | empty, some NaN, some ≥ 20000, some ≤ -20000 | any",
)
LOGSUMEXP = "from spec_impl.exact import exp, log\ndef f(x): return log(sum(map(exp, x)))"
KERNEL = """
import numpy as np
def f(x, axis):
    wide = x.astype("{dtype}")
    if not x.shape[axis]:
        return x.sum(axis)
    rising = np.sort(np.moveaxis(wide, axis, -1))
    others = np.exp(rising[..., :-1] - rising[..., -1:]).sum(-1)
    return np.asarray(rising[..., -1] + np.log1p(others)).astype(x.dtype)
"""


@pytest.mark.parametrize(("dtype", "status"), [("float32", 1), ("float64", 0)])
def test_a_logarithm_near_zero_needs_a_wider_sum(opspec, tmp_path, dtype, status):
    """The kernel loses that much only where the greatest element and the logarithm cancel."""
    (source := tmp_path / "kernel.py").write_text(KERNEL.format(dtype=dtype))
    rfc = write(tmp_path, OPERATOR, CLAUSES, LOGSUMEXP)
    run = opspec("check", "f.value", "--spec", rfc, "--target", "numpy", "--impl", f"{source}:f", "--quick")
    assert run.status == status, run.out + run.err


@pytest.mark.parametrize(("total", "is_spared"), [("sum(x)", True), ("total", False)])
def test_a_quadratic_reference_is_spared_the_longest_rows(opspec, tmp_path, total, is_spared):
    operator = "f: {kind: row, gives: row, operands: [x], dtypes: [int16], parameters: {axis: one}}"
    clauses = table("x | Result", "`f.value` | MUST | any | exact")
    rfc = write(
        tmp_path, operator, clauses, f"def f(x):\n    total = sum(x)\n    return [{total} - each for each in x]"
    )
    right = "lambda x, axis: x.sum(axis, x.dtype, keepdims=True) - x"
    with with_effort():
        run = opspec("check", "--spec", rfc, *kernel(tmp_path, right))
    assert run.status == 0, run.out + run.err
    assert ("the longest rows" in run.out) == is_spared
