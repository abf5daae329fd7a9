import subprocess
import sys

import pytest
from checking import catalog

from spec_impl.explain.question import explain
from spec_impl.formats import typed


def line(run, start):
    (found,) = (text for text in run.out.splitlines() if text.strip().startswith(start))
    return " ".join(found.split())


@pytest.mark.parametrize(
    ("arguments", "exact", "result", "clause"),
    [
        ("floor_divide -7 2", "-4", "-4 bits 0xfffffffffffffffc", "floor_divide.integer"),
        ("floor_divide min -1 --dtype i8", "128", "-128 bits 0x80", "floor_divide.integer-overflow"),
        ("remainder 4 -2", "0", "0 bits 0x0000000000000000", "remainder.integer"),
        ("floor_divide -1 -inf", "0", "0.0 bits 0x00000000", "floor_divide.infinite-divisor"),
        ("copysign 1 -0.0", "-1", "-1.0 bits 0xbf800000", "copysign.from-zero"),
        ("sign -nan --dtype FP16", "-nan", "-nan bits 0xfe00", "sgn.nan"),
        ("sgn 3+4j --dout 1", "0.128 - 0.096j", "0.128-0.096j bits 0x3e03126f 0xbdc49ba6", "sgn.grad-complex"),
        ("isinf bits:0x7fc1 --dtype bf16", "False", "False bits 0x00", "isinf.nan"),
        ("astype -5 --to float4", "-5", "-4.0 bits 0xe", "astype.float4-nearest"),
        ("astype 3 --dtype float4 --to e8m0", "3", "4.0 bits 0x81", "astype.e8m0-nearest"),
        (
            "tensordot [4097,0] [4097,0] --axes 1 --dtype i32",
            "16785409",
            "16785409 bits 0x01002001",
            "tensordot.integer",
        ),
        ("tensordot [[1,2,3]] [[2],[5]] --dtype i8", "42", "42 bits 0x2a", "tensordot.size-one"),
    ],
)
def test_the_answer_and_its_clause(opspec, arguments, exact, result, clause):
    run = opspec("explain", *arguments.split())
    assert (run.status, run.err) == (0, "")
    assert (line(run, "exact"), line(run, "result")) == (f"exact {exact}", f"result {result}")
    assert line(run, "MUST").startswith(f"MUST {clause} accepts")


def test_tensordot_s_gradients_and_mismatch(opspec):
    run = opspec("explain", "tensordot", "[1+2j]", "[3+4j]", "--axes", "1", "--dout", "2")
    assert "exact    [6 - 8j]" in run.out
    assert "exact    [2 - 4j]" in run.out
    run = opspec("explain", "tensordot", "[1,2]", "[1,2,3]", "--axes", "1", "--target", "numpy")
    assert "tensordot.mismatch accepts an exception" in run.out
    assert line(run, "numpy").split()[2] == "right"


@pytest.mark.parametrize(
    ("arguments", "status", "verdict"),
    [
        ("floor_divide 1 0.1", 0, "right 9.0"),
        ("floor_divide -1 inf", 0, "variant -1.0 (python-infinities)"),
        ("floor_divide 1 0", 0, "variant 0 (fixed-value)"),
        ("floor_divide -1074786.75 0.2131219506263733", 0, "warn -5043061.0 (floor_divide.large-quotient-rounding)"),
        ("sgn 3e38+3e38j", 1, "wrong 0+1j (sgn.complex-finite)"),
        ("sgn 1 --dout 1", 0, "unsupported (NotImplementedError: numpy has no gradients)"),
    ],
)
def test_a_build_s_result_is_marked(opspec, arguments, status, verdict):
    run = opspec("explain", *arguments.split(), "--target", "numpy")
    assert (run.status, line(run, "numpy").split(" ", 2)[2]) == (status, verdict)


def test_all_takes_the_builds_that_are_installed(opspec):
    run = opspec("explain", "isnan", "nan", "--target", "all")
    assert run.status == 0
    assert [line(run, name).split()[2] for name in ("spec_impl", "torch", "numpy")] == ["right"] * 3


def test_markdown_links_to_the_site(opspec, monkeypatch):
    monkeypatch.setenv("OPSPEC_SITE", "https://example.org/opspec/")
    run = opspec("explain", "sgn", "nan", "--markdown", "--target", "numpy")
    assert "[`sgn.nan`](<https://example.org/opspec/specs/0002-sgn/#sgn.nan>)" in run.out
    assert "| `nan` | right |" in run.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("sng 1", "did you mean `sgn`"),
        ("floor_divide 1", "takes 2 values, not 1"),
        ("sgn 1 --dtpye f32", "did you mean `--dtype`"),
        ("sgn 1 --dtype float", "ambiguous"),
        ("copysign 1 2 --dtype int32", "not specified for int32"),
        ("isinf bits:0x7fc1", "add --dtype"),
        ("isinf 1.0 --dout 1", "no clause gives isinf a gradient"),
        ("sgn 1 --axes 1", "no axes"),
        ("copysign [1,2] [1,2,3]", "do not broadcast"),
        ("tensordot [1] [1]", "cannot contract 2 axes"),
        ("tensordot [1] [1] --axes [0,0]", "flat list"),
        ("tensordot [1] [1] --axes [[1],[0]]", "not different axes"),
        ("sgn 1 --target tocrh", "did you mean `torch`"),
        ("sgn 1 --target paddle", "install paddlepaddle"),
        ("sgn 1 --mode compiled", "add --target"),
    ],
)
def test_bad_usage(opspec, arguments, message):
    run = opspec("explain", *arguments.split())
    assert (run.status, run.out) == (2, "")
    assert message in run.err


def test_without_a_target_no_framework_is_imported():
    command = [sys.executable, "-X", "importtime", "-m", "spec_impl", "explain", "sgn", "-1"]
    imported = {
        line.split("|")[-1].strip()
        for line in subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    }
    assert "numpy" in imported
    assert not {"torch", "sympy", "z3"} & imported


@pytest.mark.parametrize(
    ("arguments", "lines"),
    [
        ("attention [[1],[1]] [[0],[0],[0]] [[0],[2],[4]] --set causal=true", ["[[0], [1]]", "bottom-right accepts"]),
        ("attention [[1]] [[0],[0]] [[2],[4]] [[0,-inf]]", ["exact    [[2]]"]),
        ("geglu -10 1", ["exact    -7.61985302416", "geglu.tail accepts"]),
        ("take [10,20] [2] --dtype f32", ["take.outside accepts an exception"]),
        ("group_norm [[1,3]] none [1,1] --set groups=1 --set eps=0", ["exact    [[0, 2]]"]),
        ("max_pool [[[1,1]]] --set window=[2] --dout 1", ["exact    [[[1, 0]]]", "grad-shared accepts"]),
        ("quantize_blocks [1,7.5] --set scheme=mxfp4", ["[1, 6]", "result   [1.0]", "error    [0, -1.5]"]),
        ("sort [[2],[1]] --axes 0", ["exact    [[1], [2]]"]),
    ],
)
def test_an_array_operator(opspec, arguments, lines):
    run = opspec("explain", *arguments.split())
    assert run.status == 0 and all(line in run.out for line in lines), run.out + run.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("top_k [1,2]", "top_k needs `k`"),
        ("cross_entropy [[1,2]] [0] --set reduction=avg", "does not specify `reduction=avg`"),
        ("avg_pool [[[1,2]]] --set window=[1] --set padding=1", "more than half the window"),
        ("linear [[1,2]] [[1,2,3]]", "linear has no result for these values"),
    ],
)
def test_a_call_that_an_array_operator_does_not_take(opspec, arguments, message):
    run = opspec("explain", *arguments.split())
    assert run.status == 2 and message in run.err


@pytest.mark.parametrize(("indices", "mark"), [("[1, 0]", "right"), ("[1, 1]", "wrong"), ("[0, 2]", "wrong")])
def test_a_build_is_marked_by_a_predicate(indices, mark):
    *_, answer = explain(catalog(), "top_k", ["[5, 5, 1]"], settings=["k=2"]).answers
    assert answer.mark(typed.read(indices, answer.fmt).ranks).word == mark


def test_a_cast_that_is_not_specified_names_those_that_are(opspec):
    run = opspec("explain", "astype", "1", "--dtype", "e8m0", "--to", "int8")
    assert run.status == 2
    assert "choose --to from float4_e2m1fn, float8_e8m0fnu, float8_e4m3fn" in run.err
