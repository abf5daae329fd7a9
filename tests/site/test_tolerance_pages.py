"""The worked tolerances on the operators' pages, and the symbols of every page."""

import inspect
import re
from html import unescape

import pytest
import torch
from checking import catalog
from recorded import words

from spec_impl.site.operators.tolerances import read_worked, tolerances
from spec_impl.spec.model import BY_ARRAY
from tools.tolerances import column, example_of, script

STALE = "run `python -m tools.tolerances`"
# One of each way to a bound. The long tests have the others.
QUICK = ("add", "exp", "sum", "softmax", "layer_norm", "matmul", "attention", "conv", "top_k")
SCRIPTS = {name: own for name, own in read_worked().items() if "script" in own}
EACH = [name if name in QUICK else pytest.param(name, marks=pytest.mark.long) for name in SCRIPTS]
# torch's float32 sqrt is not always correctly rounded, which breaks `sqrt.rounding`.
RIGHT_IN_TORCH = [name for name, own in SCRIPTS.items() if "float32" in own["columns"][0]["pairs"] and name != "sqrt"]
# Each symbol that several pages use, and the places that define it.
DEFINED_AT = {
    "γ": ["0025-statistics/#bounds"],
    "ω": ["0025-statistics/#bounds"],
    "η": ["0025-statistics/#bounds", "0001-conventions/#rounding"],
    "u": ["0025-statistics/#bounds", "0001-conventions/#rounding"],
    "κ": ["0029-normalisers/#bounds"],
    "σ": ["0025-statistics/#decision"],
    "μ": ["0025-statistics/#decision"],
    "ε": ["0032-gates-and-losses/#decision"],
}


def test_every_rounded_or_array_operator_has_numbers_or_is_said_to_be_exact():
    operators = catalog().operators
    examples = {name: list(item.shapes) for name in operators if (item := example_of(operators[name]))}
    assert {name: [item["shape"] for item in own["columns"]] for name, own in read_worked().items()} == examples, STALE
    for operator in operators.values():
        rounds = any(row.has_tolerance and row.output == "out" for item in operator.clauses for row in item.rows)
        if operator.kind in BY_ARRAY or rounds:
            section = "\n".join(tolerances(operator))
            assert "atol=" in section or "No single pair" in section, operator.name
    assert "float32 atol=0, rtol=2e-5 atol=0, rtol=7e-5" in words("".join(tolerances(operators["softmax"])))


@pytest.mark.parametrize("name", QUICK)
def test_a_sample_of_the_stored_numbers_is_current(name):
    stored = read_worked()[name]["columns"][0]
    found = column(catalog(), catalog().operators[name], stored["shape"], "bfloat16")
    assert found["pairs"].items() <= stored["pairs"].items(), STALE


@pytest.mark.long
@pytest.mark.parametrize("name", read_worked())
def test_all_the_stored_numbers_are_current(name):
    for stored in read_worked()[name]["columns"]:
        assert column(catalog(), catalog().operators[name], stored["shape"]) == stored, STALE


@pytest.mark.parametrize("name", EACH)
def test_the_script_on_a_page_runs(name):
    source = read_worked()[name]["script"]
    assert source == script(catalog(), catalog().operators[name]), STALE
    torch.manual_seed(0)
    exec(source, {})


@pytest.mark.long
@pytest.mark.parametrize("name", RIGHT_IN_TORCH)
def test_torch_passes_with_each_pair_that_has_no_caveat(name):
    worked, names = read_worked()[name], {}
    torch.manual_seed(0)
    exec(worked["script"].partition("\nout = ")[0], names)
    reference = names["reference"]
    for dtype, (atol, rtol, caveat) in worked["columns"][0]["pairs"].items():
        given = [names[operand] for operand in inspect.signature(reference).parameters]
        narrow = [item.to(getattr(torch, dtype)) if item.is_floating_point() else item for item in given]
        expected = reference(*(item.double() if item.is_floating_point() else item for item in narrow))
        if not caveat:
            got = reference(*narrow).double()
            torch.testing.assert_close(got, expected.double(), atol=float(atol), rtol=float(rtol), msg=dtype)


def test_no_page_uses_a_symbol_that_it_does_not_define_or_link(site):
    """Σ and π are everyone's. An operator's page defines its own."""
    undefined, seen = [], set()
    for path in site.rglob("index.html"):
        html = path.read_text("utf-8").partition("<article")[2].partition("</article>")[0]
        prose = unescape(re.sub(r"(?s)<pre.*?</pre>|<[^>]*>", "", html))
        used = set(re.findall(r"[Α-Ωα-ω]|(?<=[\d·])u\b|\bu(?=·)", prose)) - {"Σ", "π"}
        seen |= used
        for symbol in used:
            places = DEFINED_AT.get(symbol, [])
            is_defined = f'id="symbol-{symbol}"' in html or any(item.startswith(path.parent.name) for item in places)
            is_linked = any(f'{item}"' in html for item in [*places, f"#symbol-{symbol}"])
            is_explained = is_linked or f"where {symbol} is" in prose
            if not (is_defined or (is_explained and path.parent.parent.name != "operators")):
                undefined.append(f"{symbol} in {path.parent.relative_to(site)}")
    assert not undefined and seen >= DEFINED_AT.keys()
