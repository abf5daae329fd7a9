"""Breaking any kernel, on a part of its inputs, fails a clause of that kernel and of no other."""

import pytest
from checking import catalog, check_task, sharing_pools, taken_as_steady, verdicts, with_effort

import spec_impl
from spec_impl.budget import Effort
from spec_impl.check import Checker, plan
from spec_impl.check.elementwise import driver
from spec_impl.kernels.frontend.decorator import RULES
from spec_impl.spec.model import Kind
from spec_impl.targets.options import make_target

dir(spec_impl)  # loads the operators

BREAK = """
from spec_impl.kernels.frontend import decorator
from spec_impl.kernels.frontend.elementwise import negated_gradient, upstream_gradient, zero_gradient
from spec_impl.kernels.trace.primitives import where

def break_kernel(name, gradient):
    getattr(spec_impl, name)
    rule = decorator.RULES[name]
    right = rule.function if gradient is None else rule.gradients[gradient]

    def broken(*operands):
        stand_ins = {zero_gradient: operands[0].constant(0), upstream_gradient: operands[-1]}
        stand_ins[negated_gradient] = -operands[-1]
        value = stand_ins[right] if right in stand_ins else right(*operands)
        is_broken = operands[0] > (0.5 if operands[0].dtype.is_floating_point else 4)
        return where(is_broken, ~value if value.dtype == torch.bool else value.constant(42), value)

    broken.__signature__, broken.__name__ = __import__("inspect").signature(right), f"broken_{right.__name__}"
    if gradient is None:
        rule = rule._replace(function=broken)
    else:
        rule = rule._replace(gradients=(*rule.gradients[:gradient], broken, *rule.gradients[gradient + 1 :]))
    setattr(spec_impl, name, decorator.on_tensors(rule._replace(name=f"broken_{name}_{gradient}")))
"""
# What is only for bools or complex numbers has no order to choose the inputs by.
BY_ELEMENT = [catalog().operators[name] for name in RULES if catalog().operators[name].kind is Kind.ELEMENTWISE]
ORDERED = [item.name for item in BY_ELEMENT if any(fmt.name in ("float32", "int32") for fmt in item.dtypes)]
KERNELS = [(name, gradient) for name in ORDERED for gradient in [None, *range(len(RULES[name].gradients))]]


@pytest.fixture(scope="module")
def target():
    with make_target("spec_impl") as target:
        assert target.evaluate(BREAK, "None") is None
        yield target


@pytest.mark.long
@pytest.mark.parametrize(("name", "gradient"), KERNELS)
def test_a_broken_kernel_fails_its_own_clauses(target, name, gradient, monkeypatch):
    assert target.evaluate("", f"break_kernel({name!r}, {gradient})") is None
    operator = catalog().operators[name]
    output = "out" if gradient is None else operator.operands[gradient]
    dtype = "float32" if any(fmt.name == "float32" for fmt in operator.dtypes) else "int32"
    rows = {clause.id: clause.rows for clause in catalog().clauses_of(name) if clause.is_requirement and clause.rows}
    task = plan(catalog(), [name], [dtype])[0]
    with with_effort(Effort.QUICK, [operator.kind]):  # even those few inputs must show a fault as large as this
        checker = Checker(target, task.signature, task.clauses, seed=0)
    monkeypatch.setattr(driver, "wrong_value", lambda *_: None)  # the catalogue tests the counterexamples
    # The result and the gradients are separate kernels, so breaking one says nothing about the other.
    with sharing_pools(), taken_as_steady():
        assert not driver.check_tables(checker, ["out"] if gradient is None else list(operator.operands))
    results = {clause.id: result for clause, result in checker.results.items() if clause.id in rows}
    failed = verdicts(results, "fail", "warn")
    levels = {clause.level for clause in task.clauses if any(row.output == output for row in clause.rows)}
    assert verdicts(results, "fail" if "MUST" in levels else "warn")
    assert not verdicts(results, "error", "crash")
    assert all(any(row.output == output for row in rows[clause]) for clause in failed)


def test_a_broken_integer_contraction_fails_its_clause(target):
    broken = "right = spec_impl.tensordot\nspec_impl.tensordot = lambda *a, **k: right(*a, **k) & ~(1 << 20)"
    assert target.evaluate(broken, "None") is None
    assert "tensordot.integer" in verdicts(check_task(target, "tensordot", "int32"), "fail")
