"""How the trials of promotion are blamed, beyond what the catalogue shows."""

from checking import check_task, verdicts

from spec_impl.targets.options import make_target
from spec_impl.testing import check


def test_a_wrong_dtype_breaks_only_the_clause_about_it_and_the_report_names_both_operands():
    with make_target("numpy") as target:
        results = check_task(target, "promotion", "int32")
    assert verdicts(results, "warn", "fail") == {"promotion.other-pairs"}
    assert results["promotion.other-pairs"].counterexample.why.endswith("Here x is int32 and y is float16.")


def test_one_function_is_judged_on_its_own_operator_alone(tmp_path):
    (tmp_path / "mine.py").write_text("def add(x, y):\n    return x + y\n")
    (result,) = check("promotion.arrays", target="numpy", impl=f"{tmp_path / 'mine.py'}:add", dtype="int32").results
    assert result.verdict == "pass" and result.checked
    assert set(result.refused) == {"less", "maximum"}
