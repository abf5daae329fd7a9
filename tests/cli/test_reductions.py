"""`explain` and `vectors` on RFC 15's operators, whose clauses are prose."""

import json

import pytest


@pytest.mark.parametrize(
    ("arguments", "exact", "ruling"),
    [
        ("sum [100,100] --axes 0 --dtype i8", "200", "sum.integer accepts 200"),
        ("sum [200,100] --dtype u8", "300", "sum.integer accepts 300"),
        ("sum [[],[]] --axes [1]", "[0, 0]", "sum.empty accepts [0, 0]"),
        ("sum [inf,-inf]", "nan", "sum.non-finite accepts nan"),
        ("sum [[1,2],[3,4]] --axes 1 --dout [5,6]", "[[5, 5], [6, 6]]", "sum.grad accepts [[5.0, 5.0], [6.0, 6.0]]"),
        ("cumsum [2048,1,1] --dtype f16", "[2048, 2049, 2050]", "cumulative_sum.bound accepts"),
        ("cumulative_sum [0,0] --dout [1,2]", "[3, 2]", "cumulative_sum.grad accepts"),
        ("matmul [[1,2]] [3,4]", "[11]", "matmul.integer accepts [11]"),
        ("matmul [[1j]] [[[3]],[[4]]] --dout 1", "[[7 + 0j]]", "matmul.grad accepts"),
    ],
)
def test_the_answer_and_its_clause(opspec, arguments, exact, ruling):
    run = opspec("explain", *arguments.split())
    assert (run.status, run.err) == (0, "")
    assert f"exact    {exact}\n" in run.out
    assert ruling in run.out


@pytest.mark.parametrize("arguments", ["sum [1] --axes [0,-1]", "cumsum [1] --axes 1", "matmul [1] [1,2]"])
def test_calls_that_must_raise(opspec, arguments):
    assert "accepts an exception" in opspec("explain", *arguments.split()).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("sum [1] --axes 0.5", "cannot read the axes"),
        ("sum [1] --dout 1 --dtype i32", "needs a float or complex dtype"),
        ("sum [1,2] --dout [1,2]", "the result's shape"),
        ("cumsum [[1]]", "choose it with --axes"),
        ("cumsum 1", "0-d"),
        ("matmul [1] [1] --axes 1", "no choice of axes"),
    ],
)
def test_bad_usage(opspec, arguments, message):
    run = opspec("explain", *arguments.split())
    assert run.status == 2
    assert message in run.err


def test_vectors_give_a_dtype_by_its_name(opspec):
    lines = [json.loads(line) for line in opspec("vectors", "sum.cast", "--dtype", "float32").out.splitlines()]
    pairs = {(line["keywords"]["dtype"], line["output"]["dtype"]) for line in lines}
    assert pairs == {(name, name) for name in ("float32", "float64", "int64")}


def test_explain_gives_a_normalisers_answer_and_bound(opspec):
    done = opspec("explain", "rms_norm", "[3, 4]", "--set", "eps=0.125", "--dtype", "float32")
    assert done.status == 0 and "0.8443" in done.out and "rms_norm.value" in done.out
    done = opspec("explain", "layer_norm", "[3, 4]", "[1, 2, 3]")
    assert done.status == 2 and "weight must have the shape (2,)" in done.err
