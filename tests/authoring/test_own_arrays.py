"""A user's array operators: a declaration, a formula in torch, and no bound."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from authoring.outside import table, write
from checking import repro_fails

from spec_impl.authoring.template import ARRAY_TEMPLATE, TEMPLATE
from spec_impl.authoring.validate import valid_catalog
from spec_impl.errors import UsageError
from spec_impl.generate import ArrayLayouts, FormulaCalls
from spec_impl.oracle import as_numbers, enclose_call
from spec_impl.results import summary
from spec_impl.spec.signature import Signature
from spec_impl.testing import check

EXAMPLES = Path(__file__).parents[2] / "examples" / "rfcs"
PICK = "operands: [x, at], shapes: {x: [N, C], at: [N]}, indices: {at: C}, dtypes: {x: [float32], at: [int64]}"
PICKED = "x.gather(1, at[:, None])[:, 0]"
# For each operator: its declaration, its formula, a right kernel, a wrong one, and what the wrong one breaks.
OPERATORS = {
    "affine": (
        "operands: [x, w, b], shapes: {x: [..., K], w: [N, K], b: [N]}, optional: [b], dtypes: [float32]",
        "lambda x, w, b: torch.nn.functional.linear(x, w, b)",
        "lambda x, w, b=None: x @ w.T + (0 if b is None else b)",
        "lambda x, w, b=None: x @ w.T + (1 if b is None else b)",
        {"formula"},
    ),
    "gated": (
        "operands: [x, keep], shapes: {x: [..., 2*D], keep: [D]}, dtypes: {keep: [bool], x: [float32]}",
        "lambda x, keep: x.chunk(2, -1)[0].sigmoid() * x.chunk(2, -1)[1] * keep",
        "lambda x, keep: x[..., len(keep):] * x[..., :len(keep)].sigmoid() * keep",
        "lambda x, keep: x[..., len(keep):] * x[..., :len(keep)].sigmoid() * keep[0]",
        {"formula", "grad-formula"},
    ),
    "best": (
        "operands: [x], shapes: {x: [N, C]}, parameters: {k: [3]}, where: [C >= k], outputs: [values, at], "
        "dtypes: [float32]",
        "lambda x, k: x.topk(k)",
        "lambda x, k: [item[:, :k] for item in x.sort(descending=True, stable=True)]",
        "lambda x, k: (x.topk(k).values, x.topk(k).indices.flip(1))",
        {"formula"},
    ),
    "entropy": (
        "operands: [p], shapes: {p: [N, C]}, outputs: [total, copy], dtypes: [float32]",
        "lambda p: (-(p * p.log()).sum(1), p.clone())",
        "lambda p: (torch.special.entr(p).sum(1), p + 0)",
        "lambda p: (torch.special.entr(p).sum(1), p)",
        {"fresh-result"},
    ),
    "slide": (
        "operands: [x, w], shapes: {x: [N, 1, L], w: [1, 1, 3]}, where: [L >= 3], parameters: {stride: [[2]]}, "
        "dtypes: [float32]",
        "lambda x, w, stride: torch.conv1d(x, w, stride=stride)",
        "lambda x, w, stride: (x.unfold(2, 3, stride[0]) * w).sum(3)",
        "lambda x, w, stride: torch.conv1d(x, w.flip(2), stride=stride)",
        {"formula", "grad-formula"},
    ),
}


def rfc(folder, declaration, formula, tables=""):
    return write(folder, f"f: {{kind: array, {declaration}}}", tables, f"import torch\nf = {formula}")


def only_signature(spec):
    operator = valid_catalog([spec], ["f"]).operator("f")
    (signature,) = Signature.all_of(operator, *operator.dtypes)
    return signature


def test_right_kernels_pass_and_wrong_ones_are_caught(tmp_path):
    """They are checked as one library, since each check starts a torch."""
    names = [name + ending for name in OPERATORS for ending in ("_right", "_wrong")]
    rows = [(*row[:2], kernel) for row in OPERATORS.values() for kernel in row[2:4]]
    declarations = [f"{name}: {{kind: array, {row[0]}}}" for name, row in zip(names, rows, strict=True)]
    formulas, kernels = (
        "import torch\n" + "".join(f"{name} = {row[column]}\n" for name, row in zip(names, rows, strict=True))
        for column in (1, 2)
    )
    (tmp_path / "kernels.py").write_text(kernels)
    report = check(
        spec=write(tmp_path, "\n  ".join(declarations), "", formulas), impl=tmp_path / "kernels.py", quick=True
    )

    by_operator = summary.grouped(report.results, lambda result: result.op)
    for name, row in OPERATORS.items():
        assert {result.verdict for result in by_operator[f"{name}_right"]} == {"pass"}, name
        failed = [result for result in by_operator[f"{name}_wrong"] if result.failed]
        assert {result.clause for result in failed} == {f"conventions.{slug}" for slug in row[4]}, name
        assert all(map(repro_fails, failed)), name


def test_a_bound_that_is_too_wide_is_no_pass(opspec, tmp_path):
    """The bound for the second value is narrow, which must not hide the first."""
    declaration = "operands: [x], shapes: {x: [N, C]}, parameters: {shift: [1000, 0]}, dtypes: [bfloat16]"
    (tmp_path / "k.py").write_text("def f(x, shift): return x * 1")
    spec = rfc(tmp_path, declaration, "lambda x, shift: x + shift - shift")
    report, comment = tmp_path / "r.json", tmp_path / "r.md"
    options = ["check", "--spec", spec, "--impl", tmp_path / "k.py:f", "--quick", "--jobs", 1]
    run = opspec(*options, "--json", report, "--markdown", comment)
    assert run.status == 2 and "too wide for 100% of the result" in run.err
    assert "f  not-run" in run.out
    assert "not judged, since the derived bound is too wide" in run.out
    assert "not judged" in comment.read_text()
    (result,) = (item for item in json.loads(report.read_text())["results"] if "too_wide" in item)
    assert result["verdict"] == "not-run" and result["unjudged"] > 0
    assert opspec(*options, "--baseline", report).status == 0


def test_leading_axes_give_a_vector_several_rows(tmp_path):
    signature = only_signature(rfc(tmp_path, *OPERATORS["gated"][:2]))
    layouts = ArrayLayouts(signature, np.random.default_rng(0))
    assert signature.fmt.name == "float32" and len(layouts.plain.frame.shape_of("x")) == 2
    assert {len(layout.frame.shape_of("x")) for layout in layouts.for_values()} == {1, 2, 3, 4}


def test_an_array_that_is_given_twice_gets_both_gradients(tmp_path):
    spec = rfc(tmp_path, "operands: [x, y], shapes: {x: [N], y: [N]}, dtypes: [float32]", "lambda x, y: x + 2 * y")
    signature, rng = only_signature(spec), np.random.default_rng(0)
    calls = FormulaCalls(signature, ["x"], rng, is_judged=lambda _: True)
    call = calls.in_layout(replace(calls.layouts.plain, again="y"), ["x"])
    dout = as_numbers(signature.fmt, call.operands["dout"].ranks)
    assert (enclose_call(signature, call)["x"].value == 3 * dout).all()


@pytest.mark.parametrize(
    ("old", "new", "formula", "message"),
    [
        ("shapes: {x: [N, C], at: [N]}, ", "", PICKED, r"mine.md:7: .* needs `shapes`"),
        ("[N, C]", "[N, C-1]", PICKED, r"mine.md:7: cannot read the size `C-1`"),
        ("{at: C}", "{at: V}", PICKED, r"mine.md:7: unknown size `V`"),
        ("indices: {at: C}, ", "", PICKED, r"mine.py:3: `f` raises .* out of bounds"),
        ("indices", "where: [C < 0], indices", PICKED, r"mine.md:7: no small sizes meet"),
        ("indices", "result: bool, indices", PICKED, r"mine.md:7: `f` returns float32, and `result` is bool"),
        ("indices", "optional: [at], indices", PICKED, r"mine.py:3: `f` raises at the shapes .*, None"),
        ("", "", "(x, x)", r"mine.py:3: `f` returns a tuple of 2"),
        ("", "", "torch.rand_like(x)", r"mine.py:3: no bound can be derived .* is random"),
        ("", "", "x[x > 0]", r"mine.md:7: the shape that `f` returns depends on"),
    ],
)
def test_a_mistake_is_reported_with_its_place(tmp_path, old, new, formula, message):
    with pytest.raises(UsageError, match=message):
        valid_catalog([rfc(tmp_path, PICK.replace(old, new), f"lambda x, at: {formula}")], ["f"])


def test_a_mistake_in_a_row_operators_formula_is_reported(tmp_path):
    tables = table("x | Result", "`f.value` | MUST | any | exact")
    reference = "f = lambda x: sum(x)\nf_formula = lambda x: x.summ(-1)"
    spec = write(tmp_path, "f: {kind: row, operands: [x], dtypes: [int64]}", tables, reference)
    with pytest.raises(UsageError, match=r"mine.py:3: `f_formula` raises"):
        valid_catalog([spec], ["f"])


def test_a_table_has_no_column_for_an_operand(tmp_path):
    tables = table("x | at | Result", "`f.value` | MUST | any | any | exact")
    with pytest.raises(UsageError, match="unknown column `x`"):
        valid_catalog([rfc(tmp_path, PICK, f"lambda x, at: {PICKED}", tables)], ["f"])


def test_explain_takes_a_tuple_and_names_each_output(opspec, tmp_path):
    spec = rfc(tmp_path, *OPERATORS["slide"][:2])
    run = opspec("explain", "--spec", spec, "f", "[[[1,2,3,4,5]]]", "[[[1,0,1]]]", "--set", "stride=[2]")
    assert "exact    [[[4, 8]]]" in run.out
    run = opspec("explain", "--spec", EXAMPLES / "0003-token-loss.md", "token_loss", "[[0, -inf]]", "[0]")
    assert "loss of token_loss" in run.out and "lse of token_loss" in run.out


def test_new_starts_one_that_passes(opspec, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert opspec("new", "pick", "--array").status == 0
    assert "pass    0001-pick.md: 1 formula" in opspec("test", "0001-pick.md").out


def test_the_two_templates_pass_together(opspec):
    run = opspec("test", TEMPLATE, ARRAY_TEMPLATE)
    assert run.status == 0, run.out
