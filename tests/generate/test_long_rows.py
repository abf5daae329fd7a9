import pytest
from checking import catalog

from spec_impl.check import plan
from spec_impl.generate import longest_rows


@pytest.mark.parametrize(
    ("name", "kinds"), [("cumulative_prod", ["mostly_ones"]), ("softmax", ["ends_stand_out", "mostly_ones"])]
)
def test_the_longest_row_is_of_values_whose_results_stay_short(name, kinds):
    ((length, draws),) = longest_rows(plan(catalog(), [name], ["float32"])[0].signature, "out")
    assert length > 2**16
    assert [draw.__name__ for draw in draws] == kinds
