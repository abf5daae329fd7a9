import re

import pytest
from spec.example import RFC, edited, saved

from spec_impl.authoring.validate import validate
from spec_impl.spec.tables import read_rfc

SGN = """---
{number: 2, title: sgn, status: draft, operators: {sgn: {operands: [x], dtypes: [float32]}}}
---
| Clause | Level | x | Where | Result | Basis |
|---|---|---|---|---|---|
| `sgn.value` | MUST | any | | exact | Definition |
| `sgn.other` | SHOULD | > 0 | | 1 | Definition |
"""
BORROWS = SGN.replace("number: 2", "number: 1")  # not a copy of ours, so it has no reference of its own
THREE = """---
{number: 8, title: fma, status: draft, operators: {fma: {operands: [a, b, c], dtypes: [complex64]}}}
---
| Clause | Level | a | b | c | Result | Basis |
|---|---|---|---|---|---|---|
| `fma.all` | MUST | any | any | any | 0 | Test |
| `fma.narrow` | MUST | (1, 2) | (3, 4) | (5, 6) | 1 | Test |
"""
DIVISION = """---
{number: 4, title: floor_divide and remainder, status: draft,
 operators: {remainder: {operands: [x, y], dtypes: [int8]}}}
---
| Clause | Level | x | y | Result | Basis |
|---|---|---|---|---|---|
| `remainder.value` | MUST | any | ≠ 0 | exact | Test |
| `remainder.by-zero` | MUST | any | 0 | raises | Test |
"""
PROSE = "\n| Clause | Level | Rule | Check | Basis |\n|-|-|-|-|-|\n| `sgn.rule` | MUST | A | `result_dtyp` | B |\n"
GRADIENT = """
| Clause | Level | x | dout | Gradient for x | Basis |
|---|---|---|---|---|---|
| `sgn.grad` | MUST | > 0 | any | 0 | Test |
"""


def faults(text, folder):
    return [f"{fault} ({fault.help})" for fault in validate(read_rfc(saved(text, folder)))]


@pytest.mark.parametrize("text", [RFC, SGN, DIVISION], ids=["no reference", "reference", "raises"])
def test_valid_clauses(text, tmp_path):
    assert faults(text, tmp_path) == []


def test_an_operator_of_the_users_own_is_not_held_to_our_reference_of_that_name(tmp_path):
    step = SGN.replace("sgn", "round").replace("exact", "finite or not finite")
    assert faults(step, tmp_path) == []
    copy = re.sub(r"number: \d+, title: \w+", "number: 9, title: Rounding to an integer", step)
    assert "contradicts the reference" in faults(copy, tmp_path)[0]


CASES = {
    "gap": (edited("> 0", "> 1"), 13, "no clause of `negative` covers x = 1 in int8"),
    "gap beside a literal": (edited("> 0", "finite > 0"), 13, "covers x = inf in float16"),
    "variant fills no gap": (edited("MUST | float16", "variant | float16"), 13, "covers x = nan"),
    "gradient gap": (SGN + GRADIENT, 11, "covers the gradient for x at x = 0.0, dout = "),
    "two rows": (
        edited("| +0 | −0 |", "| +0 | 1 |"),
        20,
        r"`negative.zero-sign` contradicts `negative.zero` \(.*:15\)",
    ),
    "raises or not": (edited("| +0 | −0 |", "| +0 | raises |"), 20, "contradicts `negative.zero`"),
    "narrow row": (THREE, 7, r"contradicts `fma.all` .* at a = 1\+2j, b = 3\+4j, c = 5\+6j"),
    "reference": (edited("| 1 |", "| 0 |", SGN), 7, r"contradicts the reference at x = 1.0 .*the reference gives 1.0"),
    "no value": (edited("raises", "0", DIVISION), 8, "the reference gives no value"),
    "nothing exact": (edited("raises", "exact", DIVISION), 8, "in int8: an input has no exact result"),
    "idle row": (edited("> 0 | |", "> 0 | x < x |", SGN), 7, "no input that was tried meets"),
    "unknown function": (edited("| 1 |", "| `sng` |", BORROWS), 7, "unknown function `sng`"),
    "unknown check": (SGN + PROSE, 11, "unknown check `result_dtyp`.*did you mean `result_dtype`"),
    "other operands": (edited("> 0 | |", "> 0 | `divides` |", BORROWS), 7, "`divides` needs `y`"),
    "unsuitable": (
        edited("| exact", "| `floor_rounded_down`", DIVISION.replace("number: 4", "number: 1")),
        7,
        "cannot be evaluated in int8",
    ),
    "no reference": (SGN.replace("sgn", "mish"), 6, "needs a reference function `mish`"),
    "no requirement": (re.sub("MUST|SHOULD", "variant", RFC), 6, "has no MUST or SHOULD clause"),
}


@pytest.mark.parametrize("name", CASES)
def test_a_fault_is_reported_once_with_its_line_and_cause(name, tmp_path):
    text, line, cause = CASES[name]
    (fault,) = faults(text, tmp_path)
    assert re.search(rf"rfc\.md:{line}: .*{cause}", fault), fault
