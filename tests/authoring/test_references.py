"""An outside RFC's reference serves every command, and a fault in it is never a verdict."""

import json
from pathlib import Path

import pytest
from authoring.outside import kernel, table, write
from checking import with_effort

from spec_impl.budget import Effort
from spec_impl.oracle import watchdog

EXAMPLES = Path(__file__).parents[2] / "examples/rfcs"
LOGIT, MEAN = EXAMPLES / "0001-logit.md", EXAMPLES / "0002-geometric-mean.md"
UNARY = "f: {operands: [x], dtypes: [float32]}"
EXACT = table("x | Result", "`f.value` | MUST | any | exact")
ROW = "f: {kind: row, operands: [x], dtypes: [float32]}"


def failures(opspec, tmp_path, *arguments):
    report = tmp_path / "report.json"
    with with_effort(Effort.LIGHT):
        run = opspec("check", "--jobs", 1, "--json", report, *arguments)
    assert run.status < 2, run.err
    failed = {result["clause"] for result in json.loads(report.read_text())["results"] if result["verdict"] == "fail"}
    assert run.status == bool(failed)
    return failed


@pytest.mark.parametrize(
    ("rfc", "function", "broken"),
    [
        (LOGIT, "logit", set()),
        (LOGIT, "plain_logit", {"logit.inside", "logit.grad"}),
        (LOGIT, None, {"logit.inside"}),  # torch's own, through `calls`
        (MEAN, "geometric_mean", set()),
        (MEAN, "root_of_product", {"geometric_mean.positive", "geometric_mean.grad"}),
    ],
)
def test_the_examples(opspec, tmp_path, rfc, function, broken):
    target = ["--impl", EXAMPLES / f"kernels.py:{function}"] if function else ["--target", "torch"]
    assert failures(opspec, tmp_path, "--spec", rfc, "--dtype", "float32", *target) == broken


@pytest.mark.parametrize(
    ("rfc", "question", "answer"),
    [(LOGIT, ["logit", "0.25"], "-1.0986123"), (MEAN, ["geometric_mean", "[1, 2, 3]"], "1.8171206")],
)
def test_explain_and_vectors_use_it(opspec, rfc, question, answer):
    assert answer in opspec("explain", *question, "--spec", rfc, "--dtype", "float32").out
    run = opspec("vectors", question[0], "--spec", rfc, "--dtype", "float32", "--count", 20)
    assert {json.loads(line)["gradient"] for line in run.out.splitlines()} == {None, "x"}


def test_a_sigmoid_that_is_always_a_half_is_caught(opspec, tmp_path):
    rfc = write(tmp_path, UNARY, EXACT.replace("exact", "within 4 ULP"), "def f(x): return 1 / (1 + exp(-x))")
    assert failures(opspec, tmp_path, "--spec", rfc, *kernel(tmp_path, "lambda x: x * 0 + 0.5")) == {"f.value"}


def test_a_gradient_function_takes_the_place_of_the_derived_one(opspec, tmp_path):
    tables = EXACT + table("x | dout | Gradient for x", "`f.grad` | MUST | any | any | dout")
    rfc = write(tmp_path, UNARY, tables, "def f(x): return floor(x)")
    assert "`f.grad` contradicts the reference" in opspec("test", rfc).out
    write(tmp_path, UNARY, tables, "def f(x): return floor(x)\ndef f_grad_x(dout): return dout")
    assert opspec("test", rfc).status == 0


def test_an_operand_has_its_own_dtype(opspec, tmp_path):
    tables = table("x | n | Result", "`f.value` | MUST | any | any | exact")
    reference = "def f(x, n): return x * 2 ** max(min(n, 400), -400)"
    rfc = write(tmp_path, "f: {operands: [x, n], dtypes: {x: [float32], n: [int32]}}", tables, reference)
    assert not failures(
        opspec, tmp_path, "--spec", rfc, *kernel(tmp_path, "lambda x, n: np.ldexp(np.float32(x), np.int32(n))")
    )
    overflows = kernel(tmp_path, "lambda x, n: np.float32(x) * np.exp2(np.float32(n))", "other")
    assert failures(opspec, tmp_path, "--spec", rfc, *overflows) == {"f.value"}


def test_each_value_of_a_parameter_is_checked(opspec, tmp_path):
    operator = "f: {operands: [x], dtypes: [float32], parameters: {slope: {default: 0.5, values: [0.25]}}}"
    rfc = write(tmp_path, operator, EXACT, "def f(x, slope): return x * slope if x < 0 else x")
    right = kernel(tmp_path, "lambda x, slope=0.5: np.where(x < 0, x * slope, x)")
    assert not failures(opspec, tmp_path, "--spec", rfc, *right)
    ignores = kernel(tmp_path, "lambda x, slope=0.5: np.where(x < 0, x * 0.5, x)", "other")
    assert "slope=0.25" in opspec("check", "--spec", rfc, *ignores).out
    assert "-0.25" in opspec("explain", "f", "-1", "--spec", rfc, "--set", "slope=0.25").out


@pytest.mark.parametrize(
    ("gives", "reference", "right", "wrong"),
    [
        ("row", "[max(x[: n + 1]) for n in range(len(x))]", "np.maximum.accumulate(x, axis)", "np.sort(x, axis)"),
        ("index", "x.index(max(x))", "np.argmax(x, axis)", "x.shape[axis] - 1 - np.argmax(np.flip(x, axis), axis)"),
    ],
)
def test_a_row_may_give_a_row_or_an_index(opspec, tmp_path, gives, reference, right, wrong):
    operator = f"f: {{kind: row, gives: {gives}, operands: [x], dtypes: [int16], parameters: {{axis: one}}}}"
    tables = table("x | Result", "`f.value` | MUST | not empty | exact", "`f.open` | open | empty | any")
    rfc = write(tmp_path, operator, tables, f"def f(x): return {reference}")
    assert not failures(opspec, tmp_path, "--spec", rfc, *kernel(tmp_path, f"lambda x, axis: {right}"))
    assert "f.value" in failures(
        opspec, tmp_path, "--spec", rfc, *kernel(tmp_path, f"lambda x, axis: {wrong}", "other")
    )


FAULTS = {
    "missing": ("def g(x): return x", "mine.md:", "`f`"),
    "does not parse": ("def f(x:", "mine.py:2", "SyntaxError"),
    "cannot be loaded": ("import no_such_module", "mine.py:2", "no_such_module"),
    "needs more": ("def f(x, y): return x", "mine.py:2", "needs `y`"),
    "raises": ("def f(x):\n    assert x != 1\n    return x", "mine.py:3", "raises at x = 1.0"),
    "exits": ("def f(x):\n    raise SystemExit", "mine.py:3", "raises at x = "),
    "wrong type": ("def f(x): return 'one' if x == 1 else x", "mine.py:2", "type str at x = 1.0"),
    "no return": ("def f(x): x", "mine.py:2", "returns None at x = "),
    "rounds": ("import math\ndef f(x): return math.exp(x)", "mine.py:3", "use the functions of spec_impl.exact"),
    "never settles": ("def f(x): return x if x != 1 or sqrt(2) ** 2 < 2 else 0", "mine.py:2", "settles at x = 1.0"),
    "never ends": ("def f(x):\n    while x == 1: pass\n    return x", "mine.py:", "never settles at x = 1.0"),
    "sleeps": ("import time\ndef f(x):\n    if x == 1: time.sleep(600)\n    return x", "mine.py:4", "waited for 0.2 s"),
    "waits to load": ("import threading\nthreading.Event().wait()", "mine.py:3", "mine.py: it has run or waited"),
}
STUCK = ("never ends", "sleeps", "waits to load")


@pytest.mark.parametrize("command", ["test", "check", "explain", "vectors"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_gives_status_2_with_its_place_and_input(opspec, tmp_path, monkeypatch, fault, command):
    monkeypatch.setattr(watchdog, "TIME_LIMIT", 0.2 if fault in STUCK else 20)
    monkeypatch.setattr(watchdog, "_LOOK_SECONDS", 0.02)
    reference, place, cause = FAULTS[fault]
    rfc = write(tmp_path, UNARY, EXACT, reference)
    arguments = {"check": kernel(tmp_path, "lambda x: x"), "explain": ["f", "1"], "vectors": ["f"]}
    run = opspec(command, *([rfc] if command == "test" else [*arguments[command], "--spec", rfc]))
    message = " ".join(run.err.split())
    assert run.status == 2 and place in message and cause in message and "Traceback" not in message, run


def test_a_missing_file_is_named_at_its_line(opspec, tmp_path):
    rfc = write(tmp_path, UNARY, EXACT, "")
    (tmp_path / "mine.py").unlink()
    run = opspec("test", rfc)
    assert run.status == 2 and "mine.md:5" in run.err and "mine.py" in run.err


def test_a_fault_on_an_input_that_only_the_check_draws_is_no_verdict(opspec, tmp_path):
    rfc = write(tmp_path, ROW, EXACT, "def f(x):\n    assert len(x) < 100\n    return sum(x)")
    assert opspec("test", rfc).status == 0
    run = opspec("check", "--spec", rfc, *kernel(tmp_path, "lambda x: x.sum(-1)"))
    assert run.status == 2 and "mine.py:3" in run.err and "in all]" in " ".join(run.err.split())


def test_a_row_function_must_return_what_the_operator_gives(opspec, tmp_path):
    run = opspec("test", write(tmp_path, ROW, EXACT, "def f(x): return x"))
    assert run.status == 2 and "one number for the row" in run.err
