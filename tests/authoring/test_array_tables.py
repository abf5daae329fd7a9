"""An array operator's tables, forms and parameters, in a user's RFC."""

import numpy as np
import pytest
from authoring.outside import table, write
from checking import repro_fails

from spec_impl.authoring.validate import valid_catalog
from spec_impl.errors import UsageError
from spec_impl.generate import FormulaCalls
from spec_impl.results import summary
from spec_impl.spec.signature import Signature
from spec_impl.testing import check

DECLARATION = """{kind: array, operands: [x, shift], optional: [shift], dtypes: [float32],
    shapes: {x: [N, C], shift: [C]}, parameters: {flip: {default: false, values: [true]}}, forms: [{x: [B, N, C]}]}"""
REFERENCE = """
import torch
def formula(x, shift, flip):
    y = x * 2 if shift is None else x * 2 + shift
    return y.flip(-1) if flip else y
def unflipped(x, shift): return formula(x, shift, False)
def is_zero(x): return (x == 0).all()
def zeros(x): return {"x": x * 0}
def bad_shape(x): return torch.ones(7, 11, 13)
"""
ROWS = (
    "`*.zero` | SHOULD | all | `is_zero` | raises | `zeros`",
    "`*.flip` | MUST | all | flip = true and not `is_zero` | `formula` | ",
    "`*.unflipped` | variant | all | flip = true | `unflipped` | ",
)
KERNELS = """
def right(x, shift=None, flip=False):
    if x.numel() and not x.any():
        raise ValueError("all zeros")
    y = x * 2 if shift is None else x * 2 + shift
    return y.flip(-1) if flip else y
def never_raises(x, shift=None, flip=False):
    y = x * 2 if shift is None else x * 2 + shift
    return y.flip(-1) if flip else y
def never_flips(x, shift=None, flip=False): return right(x, shift)
def flips_short_rows(x, shift=None, flip=False): return right(x, shift, flip and x.size(-1) < 32)
def flips_only_forward(x, shift=None, flip=False):
    return right(x, shift, flip).detach() + (right(x, shift) - right(x, shift).detach()).nan_to_num()
def has_no_options(x): return right(x)
def takes_only_matrices(x, shift=None, flip=False):
    if x.ndim != 2:
        raise NotImplementedError("a matrix")
    return right(x, shift, flip)
"""
NAMES = [line[4:].partition("(")[0] for line in KERNELS.splitlines() if line.startswith("def ")]


def rfc(folder, names=("f",), rows=ROWS):
    reference = REFERENCE + "".join(f"{name} = formula\n" for name in names)
    declarations = "\n  ".join(f"{name}: {DECLARATION}" for name in names)
    return write(folder, declarations, table("Operators | Where | Result | Inputs", *rows), reference)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """For each kernel, by clause. They are checked as one library, since each check starts a torch."""
    folder = tmp_path_factory.mktemp("tables")
    (folder / "kernels.py").write_text(KERNELS)
    report = check(spec=rfc(folder, NAMES), impl=folder / "kernels.py", quick=True, jobs=1)
    by_operator = summary.grouped(report.results, lambda result: result.op)
    return {name: {item.clause.partition(".")[2]: item for item in own} for name, own in by_operator.items()}


def test_each_kernel_gets_its_verdicts(results):
    """This is one test, so that one process makes the check."""
    unusual = {
        name: {slug: item.verdict for slug, item in own.items() if item.verdict != "pass"}
        for name, own in results.items()
    }
    assert unusual["right"] == {}
    assert unusual["never_raises"] == {"zero": "warn"}
    assert unusual["never_flips"]["flip"] == "variant" and "fail" not in unusual["never_flips"].values()
    assert unusual["flips_short_rows"]["flip"] == "fail"  # a variant is taken in every call, or in none
    assert unusual["flips_only_forward"]["grad-formula"] == "fail"  # and by the gradient only if by the result
    assert all(repro_fails(item) for own in results.values() for item in own.values() if item.failed)

    assert unusual["has_no_options"] == {"flip": "unsupported"}
    assert {"shift", "flip=True"} <= {name for item in results["has_no_options"].values() for name in item.refused}
    assert unusual["takes_only_matrices"] == {}
    assert "x as [B, N, C]" in {name for item in results["takes_only_matrices"].values() for name in item.refused}


def test_sizes_meet_every_form_value_and_absence(tmp_path):
    operator = valid_catalog([rfc(tmp_path)], ["f"]).operator("f")
    (signature,) = Signature.all_of(operator, *operator.dtypes)
    items = FormulaCalls(signature, (), np.random.default_rng(0), is_judged=lambda _: True).chosen()
    layouts = [item.layout for item in items if max(item.layout.frame.sizes.values()) > 64]
    assert len({(item.frame.form, bool(item.keywords), item.absent) for item in layouts}) == 8


@pytest.mark.parametrize("seed", range(3))
def test_each_operand_is_strided_alone_in_another_form_with_a_dout_that_varies(tmp_path, seed):
    operator = valid_catalog([rfc(tmp_path)], ["f"]).operator("f")
    (signature,) = Signature.all_of(operator, *operator.dtypes)
    filled = FormulaCalls(signature, ("x", "shift"), np.random.default_rng(seed), is_judged=lambda _: True).filled()
    strided = [
        [name for name, operand in call.operands.items() if operand.view.steps]
        for item, call in filled
        if call and call.frame.form and len(call.gradients) == 2 and len(np.unique(call.operands["dout"].ranks)) > 4
    ]
    assert ["x"] in strided and ["shift"] in strided


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("`f.a` | MUST | | `is_zero` | any | ", "no call that was tried meets"),
        ("`f.a` | MUST | | `is_zero` | NaN | `zeros`", "`f.a` rejects what the formula gives"),
        ("`f.a` | MUST | | `bad_shape` | exact | ", r"mine.py:\d+: `bad_shape` returns the shape \(7, 11, 13\)"),
        ("`f.a` | MUST | | | exact | `is_zero`", r"mine.py:\d+: `is_zero` does not return new operands"),
        ("`f.a` | MUST | | | exact | Q = 4", "unknown size `Q`"),
        ("`f.a` | MUST | | | exact | zeros", "cannot read `zeros`"),
        ("`f.a` | MUST | | | satisfies `nothing` | ", "has no function `nothing`"),
    ],
)
def test_a_mistake_in_a_row_is_reported(tmp_path, row, message):
    with pytest.raises(UsageError, match=message):
        valid_catalog([rfc(tmp_path, rows=[row])], ["f"])
