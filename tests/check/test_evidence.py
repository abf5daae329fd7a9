"""A counterexample's values are exact, and its script rebuilds the call and accepts just what the clause does."""

import ast
import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from catalogue.running import failure
from checking import repro_fails

from spec_impl.calls import Call, Operand
from spec_impl.check import plan
from spec_impl.check.writer import Writer
from spec_impl.formats import DTYPES, Accepted, FloatFormat
from spec_impl.generate import values
from spec_impl.oracle import accepted_sums
from spec_impl.spec.catalog import Catalog
from spec_impl.spec.model import RESULT
from spec_impl.stages import run_check
from spec_impl.targets.frameworks.torch import Torch
from spec_impl.targets.options import make_target
from spec_impl.targets.replies import Trouble
from spec_impl.views import CONTIGUOUS, View

every_dtype = pytest.mark.parametrize("fmt", DTYPES.values(), ids=DTYPES)


def edges(fmt):
    """A row for each special value: zeros of both signs, subnormals, limits, and NaNs with payloads."""
    ranks = values.special(fmt.part)
    return np.stack([ranks, ranks[::-1]][: fmt.parts], axis=1)


def writer(fmt, ranks, view=CONTIGUOUS):
    """Of a call that returns its operand."""
    operand = Operand(fmt, ranks[None], view)
    return Writer(Torch(), Call("as_tensor", {"x": operand}, fmt, operand.shape), "")


def run(script):
    ast.parse(script, feature_version=(3, 9))
    namespace = {}
    exec(script, namespace)
    return namespace


def accepts(fmt, got, accepted):
    try:
        run(writer(fmt, got[None]).wrong_value(RESULT, 0, got, accepted).repro)
    except AssertionError:
        return False
    return True


@pytest.mark.parametrize("fmt", [fmt for fmt in DTYPES.values() if fmt.part.bits >= 8], ids=lambda fmt: fmt.name)
@pytest.mark.parametrize(
    ("shape", "view"),
    [
        ((), CONTIGUOUS),
        ((0, 2), CONTIGUOUS),
        ((3000,), View(steps=(2,))),
        ((5,), View(offset=1)),
        ((6, 4), View(order=(1, 0), pads=(2, 0))),
        ((2000,), CONTIGUOUS),
    ],
)
def test_a_script_rebuilds_every_bit(fmt, shape, view):
    ranks = np.resize(edges(fmt)[::-1], (*shape, fmt.parts))
    x = run(writer(fmt, ranks, view).trouble(Trouble("error", "")).repro)["x"]
    assert (x.shape, x.dtype) == (shape, getattr(torch, fmt.name))
    assert bytes(x.flatten().clone().untyped_storage()) == fmt.to_array(ranks).tobytes()


@pytest.mark.parametrize("name", ["bool", "int64", "bfloat16", "float32", "complex128"])
def test_a_script_rebuilds_python_scalars(name):
    fmt = DTYPES[name]
    for ranks in edges(fmt)[~fmt.part.is_nan(edges(fmt)).any(axis=1)]:
        call = Call("as_tensor", {"x": Operand(fmt, ranks[None], passed="scalar")}, DTYPES["float32"], ())
        x = run(Writer(Torch(), call, "").trouble(Trouble("error", "")).repro)["x"]
        rebuilt = torch.tensor([x], dtype=getattr(torch, name))
        assert bytes(rebuilt.untyped_storage()) == fmt.to_array(ranks[None]).tobytes()


@every_dtype
def test_a_script_accepts_what_the_checker_does(fmt):
    ranks = edges(fmt)
    rng = np.random.default_rng(0)
    for wanted in ranks:
        for ulps in (None, 1) if isinstance(fmt.part, FloatFormat) else (None,):
            accepted = Accepted.exactly(fmt, wanted[None, None], ulps)
            near = np.clip(wanted, fmt.part.ends[0] + 2, fmt.part.ends[1] - 2) + rng.choice([-2, -1, 1, 2])
            others = [near, fmt.part.negate(wanted)] if isinstance(fmt.part, FloatFormat) else [rng.choice(ranks)]
            for got in (wanted, *others):
                assert accepts(fmt, got, accepted) == accepted.holds(got[None])[0], (wanted, ulps, got)


def test_values_have_text_and_bits():
    found = failure("compares_with_zero", "copysign.from-zero").counterexample
    assert (found.inputs["y"]["text"], found.inputs["y"]["bits"]) == ("-0.0", "0x80000000")
    assert found.got == {"text": "1.0", "bits": "0x3f800000"}
    assert found.expected == {"text": "-1.0", "bits": "0xbf800000"}


def test_an_exception_is_listed_where_it_is_accepted():
    assert (
        failure("saturates", "floor_divide.integer-overflow").counterexample.expected["text"] == "-128 or an exception"
    )


def test_an_empty_result_beside_a_stale_zero_can_be_judged_as_flushed():
    empty = np.empty((0, 3, 2), object)
    assert len(accepted_sums(DTYPES["float32"], empty, flushes=True, extra=empty).low) == 0


def test_a_script_fails_where_one_row_of_a_clause_is_met_and_another_is_not(tmp_path):
    rows = ["`sqrt.sign` | MUST | any | any", " | | > 0 | > 0", " | | > 0 | x"]
    (path := tmp_path / "rfc.md").write_text(
        "---\nnumber: 1\ntitle: T\nstatus: draft\noperators:\n  sqrt: {operands: [x], dtypes: [float32]}\n---\n\n"
        "| Clause | Level | x | Result | Basis |\n|---|---|---|---|---|\n"
        + "".join(f"| {row} | {'Test' * (row == rows[0])} |\n" for row in rows)
    )
    (result,) = run_check(make_target("numpy"), plan(Catalog.load([path]), ["sqrt.sign"])).results
    assert result.verdict == "fail"
    assert repro_fails(result)


UNWRITTEN = """
import numpy as np

def relu(x):
    out = np.empty(x.shape, x.dtype)
    np.copyto(out, x, where=~(x < 0))
    return out

def tensordot(x, y, axes=2):
    out = np.tensordot(x, y, axes)
    return out if x.size else np.empty_like(out)
"""


@pytest.mark.parametrize("clause", ["relu.value", "tensordot.empty"])
def test_the_script_for_an_unwritten_zero_fills_the_heap_first(clause, opspec, tmp_path):
    """A new process has zeros where the checker's has leftovers, so the bare call might pass there."""
    (source := tmp_path / "kernels.py").write_text(UNWRITTEN)
    report = tmp_path / "report.json"
    opspec("check", clause, "--impl", source, "--target", "numpy", "--dtype", "float32", "--quick", "--json", report)
    (result,) = json.loads(report.read_text())["results"]
    script = result["counterexample"]["repro"]
    assert "got 77.0" in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
