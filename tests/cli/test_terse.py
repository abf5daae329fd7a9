"""A passing check is a line or two for each operator, and says once what it did not check."""

from spec_impl.report.terminal import report_text
from spec_impl.results import Accuracy, Report, Result
from spec_impl.spec.catalog import Catalog

OPERATORS = ["exp", "log", "sin", "cos", "tanh"]


def passing():
    def refused(op):
        reasons = {"out=": f"TypeError: {op}() got an unexpected keyword argument 'out'" + ", really" * 30}
        return reasons | ({"strides": "no views"} if op == "sin" else {})

    results = [
        Result(f"{op}.value", op, "float32", "pass", 10, variants=["a"], refused=refused(op)) for op in OPERATORS
    ]
    errors = [
        Accuracy(op, dtype, output, worst, call=f"{op}(1.5)")
        for op in OPERATORS
        for dtype, output, worst in [("float16", "result", 0.5), ("float32", "result", 2), ("float32", "grad_x", 9)]
    ]
    return Report({"name": "mine", "version": "1", "device": "cpu", "mode": "eager"}, results, accuracy=errors)


def test_the_default_is_short():
    lines = report_text(passing(), Catalog.shared()).splitlines()
    assert len(lines) == 2 * len(OPERATORS) + 5
    assert lines[3].strip() == "worst error 2.00 ULP, in float32, at exp(1.5); variant a"
    assert lines[-3] == "not checked: out=; strides (sin). --verbose says where and why."


def test_verbose_has_the_rest_within_the_same_width():
    text = report_text(passing(), Catalog.shared(), is_verbose=True)
    assert text.count("unexpected keyword argument 'out'") == text.count("9.00 ULP") == len(OPERATORS)
    assert max(map(len, text.splitlines())) <= 120
