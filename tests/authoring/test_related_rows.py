"""Rows whose elements are related show faults that rows of independent elements hide."""

import pytest

from authoring.outside import table, write

OPERATOR = "f: {kind: row, operands: [x], dtypes: [float32], parameters: {axis: one}}"
CLAUSES = table(
    "x | Result",
    "`f.value` | MUST | all > -20000 and < 20000 | within 64 ULP",
    "`f.open` | open | empty, some NaN, some ≥ 20000, some ≤ -20000 | any",
)
LOGSUMEXP = "from spec_impl.exact import exp, log\ndef f(x): return log(sum(map(exp, x)))"
KERNEL = """
import numpy as np
def f(x, axis):
    wide = x.astype("{dtype}")
    greatest = wide.max(axis, keepdims=True, initial=-np.inf)
    return (np.log(np.exp(wide - greatest).sum(axis)) + greatest.squeeze(axis)).astype(x.dtype)
"""


@pytest.mark.parametrize(("dtype", "status"), [("float32", 1), ("float64", 0)])
def test_a_logarithm_near_zero_needs_a_wider_sum(opspec, tmp_path, dtype, status):
    (kernel := tmp_path / "kernel.py").write_text(KERNEL.format(dtype=dtype))
    rfc = write(tmp_path, OPERATOR, CLAUSES, LOGSUMEXP)
    run = opspec("check", "f.value", "--spec", rfc, "--target", "numpy", "--impl", f"{kernel}:f")
    assert run.status == status, run.out + run.err
