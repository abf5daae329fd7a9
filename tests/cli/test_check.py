import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

NUMPY = ["--target", "numpy", "--jobs", "1"]
MINE = """
import numpy as np

right = np.sign
number = 3
def wrong_once(x): return np.where(x == -5, x, np.sign(x))
def wrong_twice(x): return np.where(x == -6, x, wrong_once(x))
def declines(x): raise NotImplementedError("not yet")
def unruly(x):
    if (x == -77).any(): raise ValueError(object())
    return wrong_once(x)
"""


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(MINE)


@pytest.fixture
def check(opspec):
    return lambda function, *options: opspec(
        "check", "sgn", *NUMPY, "--dtype", "int8", "--impl", f"mine.py:{function}", *options
    )


def results(name):
    return json.loads(Path(name).read_text())["results"]


def test_every_output(check):
    run = check("wrong_once", "--json", "r.json", "--junit", "r.xml", "--markdown", "r.md")
    assert run.status == 1
    assert all("sgn(-5)" in text for text in (run.out, *(path.read_text() for path in Path().glob("r.*"))))
    suites = ElementTree.parse("r.xml").getroot()
    assert (suites.get("tests"), suites.get("failures")) == (str(len(results("r.json"))), "1")


def test_the_seed_decides_the_report(check):
    for name, options in {"one": [], "two": ["--jobs", 2], "other": ["--seed", 1]}.items():
        check("unruly", "--dtype", "int32", "--json", name, *options)
    assert Path("one").read_bytes() == Path("two").read_bytes()
    assert results("one") != results("other")


def test_a_result_does_not_depend_on_what_else_is_selected(opspec):
    def selecting(*names):
        opspec("check", *names, *NUMPY, "--dtype", "int8", "--json", "r.json")
        return results("r.json")

    whole = selecting("sgn", "tensordot")
    for names in (["sgn.zero"], ["tensordot.empty", "conventions.dtype"]):
        assert all(result in whole for result in selecting(*names))


def test_a_baseline(check):
    check("wrong_once", "--dtype", "int16", "--json", "known.json")
    assert check("wrong_once", "--baseline", "known.json").status == 0
    for function, words in {"wrong_twice": "worse", "right": "Write it again", "declines": "no longer"}.items():
        run = check(function, "--baseline", "known.json")
        assert run.status == 1
        assert words in run.out


def test_nicknames(opspec):
    dtypes = ["--dtype", "bf16", "--dtype", "FP16", "--dtype", "torch.float32"]
    assert opspec("check", "sign.positive", *NUMPY, *dtypes, "--json", "r.json").status == 0
    assert [result["dtype"] for result in results("r.json")] == ["float16", "bfloat16", "float32"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("sng", "did you mean `sgn`"),
        ("sgn.nam", "did you mean `sgn.nan`"),
        ("--dtype flaot32", "did you mean `float32`"),
        ("--target troch", "did you mean `torch`"),
        ("--mode fast", "unknown mode"),
        ("--device tpu", "cannot use the device `tpu`"),
        ("sgn.nan --dtype int8", "choose from float"),
        ("--target numpy --device cuda", "CPU only"),
        ("--target numpy --mode compiled", "no compiled mode"),
        ("sgn --dtype int8 --target torch --device cuda:99", "cannot use the device `cuda:99`"),
        ("--python nowhere", "no Python interpreter"),
        ("--python=", "--python is empty"),
        ("--python mine.py --jobs 1", "cannot run"),
        ("--python false --jobs 1", "is not Python"),
        ("--impl=", "--impl is empty"),
        ("--impl mine.py", "no function in mine.py has the name of an operator"),
        ("--impl absent.py:sgn", "no file absent.py"),
        ("--impl mine.py:right", "which operator"),
        ("sgn isinf --impl mine.py:right", "one operator"),
        ("sgn --target numpy --jobs 2 --impl mine.py:absent", "no such function"),
        ("sgn --target numpy --jobs 1 --impl mine.py:number", "is not a function"),
        ("sgn --target numpy --jobs 1 --impl broken.py:sgn", "SyntaxError"),
        ("sgn --target numpy --dtype int8 --impl mine.py:declines", "nothing was checked: NotImplementedError"),
        ("--cpp absent.cpp", "no file"),
        ("--cpp mine.py", "cannot run the C++ compiler"),
        ("--cpp mine.py --target torch", "a target of its own"),
        ("--cxxflags -O3", "needs --cpp"),
        ("--baseline absent.json", "cannot read"),
        ("--baseline mine.py", "not JSON"),
        # The interpreter would fail, so these are found before the run.
        ("--python false --json absent/r.json", "cannot write"),
        ("--python false --junit .", "is a folder"),
        ("--python false --markdown " + "long" * 100, "cannot write"),
        ("--python false --json r --junit r", "named twice"),
        ("sgn --python false --impl mine.py:right --json mine.py", "named twice"),
    ],
    ids=lambda text: text[:60],
)
def test_bad_input(opspec, monkeypatch, arguments, message):
    monkeypatch.setenv("CXX", "no-such-compiler")
    Path("broken.py").write_text("def sgn(x)\n")
    run = opspec("check", *arguments.split())
    assert run.status == 2
    assert message in run.err and "help: " in run.err and "Traceback" not in run.err


def test_a_cast_is_checked_for_the_chosen_destinations_and_a_baseline_must_share_them(opspec, tmp_path):
    path, cast = tmp_path / "report.json", ("check", "astype", "--target", "numpy", "--dtype", "float64", "--jobs", 1)
    assert opspec(*cast, "--to", "half,int8", "--json", path).status == 0
    verdicts = {result["clause"]: result["verdict"] for result in json.loads(path.read_text())["results"]}
    assert (verdicts["astype.rounds-once"], verdicts["astype.saturates"]) == ("pass", "warn")
    assert "astype.to-bool" not in verdicts
    refused = opspec(*cast, "--to", "int8", "--baseline", path)
    assert refused.status == 2 and "give --to float16,int8" in refused.err
    assert opspec("check", "sgn", "--to", "int8").status == 2


def test_each_function_is_checked_when_impl_is_repeated(opspec):
    Path("two.py").write_text("import numpy as np\nsgn = np.abs\nfloor = np.floor")
    run = opspec("check", "--impl", "two.py:sgn", "--impl", "two.py:floor", "--dtype", "float32", *NUMPY)
    assert run.status == 1
    assert "fail sgn.negative" in run.out and re.search(r"(?m)^floor +pass", run.out)
