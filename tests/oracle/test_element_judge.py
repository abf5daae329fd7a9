"""Tables, variants and flushing, on a few inputs and with no target."""

import numpy as np
import pytest
from checking import catalog

from spec_impl.check import plan
from spec_impl.generate import values
from spec_impl.oracle import PREFERRED, ElementInputs, Judge, Returned, errors_of, flushing, permitted
from spec_impl.spec.model import FLUSH, RESULT

TINY = 2.0**-140  # subnormal in float32
NAN, INF = float("nan"), float("inf")


def judged(operator, dtype, inputs, results, output=RESULT, permits=lambda _: True):
    """Returns a judge of the inputs, each a tuple of operands, and the results as a target's."""
    task = plan(catalog(), [operator], [dtype])[0]
    signature = task.signature
    table = np.array([values.ranks_of(signature.fmt, line) for line in inputs])
    elements = ElementInputs.from_table(signature, signature.operator.names_for(output), table)
    returned = Returned.values(np.arange(len(table)), values.ranks_of(signature.result, results)[:, None])
    return Judge(task.clauses, elements, output, permits), returned


def broken(judge, returned, variants=PREFERRED):
    marked = judge.mark(returned, variants)
    return [{clause.slug for clause in marked if marked[clause].wrong[at]} for at in range(len(returned))]


def chosen(judge, returned):
    return judge.choose_variants(returned, np.ones(len(returned), int))


def test_a_wrong_result_breaks_only_the_clause_that_covers_its_input():
    judge, returned = judged("sgn", "float32", [(3,), (3,), (-3,), (NAN,), (NAN,)], [1, -1, 1, -NAN, 0])
    assert broken(judge, returned) == [set(), {"positive"}, {"negative"}, set(), {"nan"}]


@pytest.mark.parametrize(
    ("steps", "clauses"), [(5, set()), (-6, {"accuracy"}), (16, {"accuracy"}), (-17, {"accuracy", "value"})]
)
def test_a_tolerance_ends_at_its_last_step(steps, clauses):
    judge, returned = judged("tanh", "float32", [(0.75,)], [np.tanh(0.75)])
    returned.got[:] += steps
    assert broken(judge, returned) == [clauses]
    assert errors_of(judge, returned, PREFERRED).ulps[0] == pytest.approx(abs(steps), abs=0.5)


def test_float16_may_underflow_early_but_not_late():
    judge, returned = judged("exp", "float16", [(-10,), (-53.375,), (-53.375,)], [0, 0, 1.2e-4])
    assert broken(judge, returned) == [set(), set(), {"underflow"}]


def test_a_gradient_that_nearly_overflows_should_be_finite():
    inputs = [(1024.25, 1), (1024.25, 1), (1024.75, 1)]
    judge, returned = judged("exp2", "float64", inputs, [2**1023.25 * (2 * np.log(2)), INF, 0], "x")
    assert broken(judge, returned) == [set(), {"grad-steep"}, set()]


def test_an_exception_is_right_only_where_a_row_accepts_it():
    judge, returned = judged("floor_divide", "int32", [(1, 0), (1, 2)], [0, 0])
    returned.raised[:] = True
    assert judge.may_raise.tolist() == [True, False]
    assert broken(judge, returned) == [set(), {"integer"}]


def test_a_variant_is_taken_for_all_inputs_or_for_none():
    inputs = [(20.5,), (21,), (21.5,)]
    judge, returned = judged("softplus", "float64", inputs, [20.5, 21, np.logaddexp(21.5, 0)])
    assert chosen(judge, returned) == {"threshold"}
    assert [bool(clauses) for clauses in broken(judge, returned, frozenset({"threshold"}))] == [False, False, True]
    assert chosen(*judged("softplus", "float64", inputs, [20.5, *np.logaddexp([21, 21.5], 0)])) == PREFERRED


@pytest.mark.parametrize(
    ("inputs", "result", "variants"),
    [
        ((TINY, 2.0**100), 0, {FLUSH}),  # an operand
        ((2.0**-70, 2.0**-70), 0, {FLUSH}),  # the result
        ((TINY, 2.0**100), 2.0**-40, set()),
        ((TINY, 2.0**100), 1, set()),
        ((2.0**-60, 2.0**-60), 0, set()),
    ],
)
def test_flushing_is_named_only_where_it_explains_a_result(inputs, result, variants):
    assert chosen(*judged("multiply", "float32", [inputs], [result])) == variants


def test_a_variant_that_is_not_permitted_is_never_chosen():
    assert chosen(*judged("multiply", "float32", [(TINY, 1)], [0], permits=lambda _: False)) == PREFERRED


def test_flushing_excuses_no_normal_result():
    judge, returned = judged("multiply", "float32", [(TINY, 1), (2, 3)], [0, 0])
    assert [bool(clauses) for clauses in broken(judge, returned, frozenset({FLUSH}))] == [False, True]
    assert flushing.holds_flushed(permitted(judge, flushes=False), returned.got).tolist() == [True, False]
