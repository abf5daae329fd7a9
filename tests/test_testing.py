"""`check` from a program, and `clause_tests` in a user's own run of pytest."""

import os
import re
import subprocess
import sys
import threading

import numpy as np
import pytest
import torch
from checking import repro_fails

from spec_impl.errors import UsageError
from spec_impl.results import FAULTS
from spec_impl.testing import check, clause_tests

SUITE = """
import numpy as np
from spec_impl.testing import clause_tests

def sgn(x):
    return np.nan_to_num(np.sign(x))

options = dict(impl=sgn, target="numpy", dtypes="float32")
test_plain = clause_tests("sgn", **options)
test_known = clause_tests("sgn.nan", "sgn.positive", known_faults=["sgn.nan", "sgn.positive"], **options)
test_unloadable = clause_tests("sgn.nan", impl=__file__ + ":absent", target="numpy", known_faults="sgn.nan")
"""


def test_a_test_for_each_clause(tmp_path):
    (tmp_path / "test_mine.py").write_text(SUITE)
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""}
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-v", "--color=no"],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    outcomes = dict(re.findall(r"^test_mine.py::test_(\S+) (\w+)", run.stdout, re.MULTILINE))
    expected = {
        "plain[sgn.positive]": "PASSED",
        "plain[sgn:conventions.dtype]": "PASSED",
        "plain[sgn.nan]": "FAILED",
        "known[sgn.nan]": "XFAIL",
        "known[sgn.positive]": "FAILED",
        "unloadable[sgn.nan]": "FAILED",
    }
    assert outcomes.items() >= expected.items(), run.stdout
    assert "SKIPPED" in outcomes.values()  # NumPy has no gradients
    assert "sgn(nan)" in run.stdout and "import numpy as np" in run.stdout


def faults(report):
    return {result.clause: result for result in report.results if result.verdict in FAULTS}


def test_closures_are_judged_in_a_loop():
    def kernel(nan):
        return lambda x: np.where(np.isnan(x), np.array(nan, x.dtype), np.sign(x))

    right, wrong = (check("sgn", impl=kernel(nan), target="numpy", dtypes="float32") for nan in (np.nan, 0))
    assert right.ok and not wrong.ok
    assert list(faults(wrong)) == ["sgn.nan"] and repro_fails(faults(wrong)["sgn.nan"])


def test_a_closure_that_crashes_takes_only_its_own_process():
    report = check(
        "isinf.nan", impl=lambda x: os.abort() if np.isnan(x).any() else np.isinf(x), target="numpy", dtypes="float32"
    )
    assert not report.ok and [result.verdict for result in report.results] == ["crash"]


def test_a_report_in_which_nothing_was_judged_is_not_ok():
    assert not check("sgn.grad-complex", target="numpy", dtypes="complex64").ok


@pytest.mark.parametrize("through_torch_ops", [False, True])
def test_a_custom_operator_with_its_gradient(through_torch_ops):
    name = f"opspec_test{through_torch_ops:d}"

    @torch.library.custom_op(f"{name}::negative", mutates_args=())
    def negative(x: torch.Tensor) -> torch.Tensor:
        return -x

    negative.register_autograd(lambda context, dout: dout)
    report = check(impl=getattr(torch.ops, name).negative if through_torch_ops else negative, dtypes="float32")
    assert faults(report) and all(clause.startswith("negative.grad") for clause in faults(report))


LOCK = threading.Lock()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"impl": lambda x: LOCK and x}, "cannot be sent"), ({"known_faults": ["sgn.nam"]}, "did you mean `sgn.nan`")],
)
def test_a_mistake_stops_the_collection(arguments, message):
    with pytest.raises(UsageError, match=message):
        clause_tests("sgn", **arguments)
