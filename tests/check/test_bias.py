"""A small error in every element, which a worst-case bound admits."""

import pytest
from checking import catalog, repro_fails, verdicts

from spec_impl import check
from spec_impl.results import FAULTS
from spec_impl.spec.model import Kind
from spec_impl.targets.frameworks.torch import Torch
from spec_impl.targets.options import make_target
from spec_impl.terms import Terms

CHOOSING = ("max", "min", "argmax", "argmin")
KINDS = (Kind.ROW, Kind.CONTRACTION)
OPERATORS = [name for name, item in catalog().operators.items() if item.kind in KINDS and name not in CHOOSING]
OPERATORS += ["attention", "group_norm", "conv"]  # which stand for the array operators that round
STORES = {
    "large": "(1.015 * {}).bfloat16()",
    "truncated": "({}.detach().view(torch.int32) & -(2**16)).view(torch.float32).bfloat16()",
    "nearest": "{}.bfloat16()",
}


@pytest.fixture(scope="module")
def target():
    with make_target("torch", terms=Terms(is_quick=True)) as running:
        yield running


def results_of(target, operator, store):
    class Stored(Torch):
        """torch's float32 kernel, with its result stored in bfloat16."""

        def expression(self, call):
            given = [name for name, item in call.operands.items() if item.passed == "array" and item.fmt == call.fmt]
            wide = ", ".join(f"{name}={name}.float()" for name in given)
            return STORES[store].format(f"(lambda {wide}: {super().expression(call)})()")

    target.adapter = Stored()
    task = check.plan(catalog(), [operator], ["bfloat16"])[0]
    clauses = [
        clause for clause in task.clauses if clause.check in ("formula_bias", "fair_rounding", "float_contraction")
    ]
    found = check.check_task(target, check.Task(task.signature, clauses, clauses), 0).results
    return {result.clause: result for result in found if result.clause.startswith("conventions")}


@pytest.mark.parametrize("operator", OPERATORS)
def test_a_common_factor_fails_and_a_store_that_truncates_warns(target, operator):
    large, truncated, nearest = (results_of(target, operator, store) for store in STORES)
    assert verdicts(large, *FAULTS) == {"conventions.bias"}
    assert verdicts(truncated, "warn", *FAULTS) == {"conventions.fair-rounding"}
    assert verdicts(nearest, "pass") == {"conventions.bias", "conventions.fair-rounding"}
    for result in (large["conventions.bias"], truncated["conventions.fair-rounding"]):
        assert repro_fails(result)
    assert len(large["conventions.bias"].counterexample.repro) < 100_000
    assert not repro_fails(large["conventions.bias"], ("1.015", "1.0"))
