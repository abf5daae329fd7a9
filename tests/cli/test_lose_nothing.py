"""No command overwrites one of its inputs, or drops stored results."""

import json
import shutil
from pathlib import Path

import pytest

from spec_impl.spec import catalog

TESTS = Path(__file__).parents[1]
NUMPY = "--target numpy --jobs 1"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.py").write_text(
        "import numpy as np\n"
        "def sgn(x): return np.sign(x)\n"
        "def wrong(x): return np.where(x == -5, x, np.sign(x))\n"
        "def declines(x): raise NotImplementedError\n"
    )


@pytest.fixture
def run(opspec):
    return lambda arguments: opspec(*arguments.split())


def stored():
    return json.loads(Path("b.json").read_text())


@pytest.mark.parametrize("link", [None, Path.symlink_to, Path.hardlink_to], ids=["itself", "symbolic", "hard"])
@pytest.mark.parametrize(
    ("arguments", "victim"),
    [
        ("vectors mine --spec 0001-mine.md --output", "0001-mine.md"),
        ("vectors mine --spec 0001-mine.md --output", "mine.py"),
        ("vectors sgn --output", "own/0002-sgn.md"),
        (f"check {NUMPY} --spec 0001-mine.md --markdown", "0001-mine.md"),
        (f"check {NUMPY} --impl k.py:sgn --junit", "k.py"),
        (f"check sgn {NUMPY} --baseline a.json --junit", "a.json"),
        (f"check sgn {NUMPY} --baseline a.json --json a.json --markdown", "a.json"),
        (f"check sgn {NUMPY} --json", "own/0002-sgn.md"),
        (f"check sgn {NUMPY} --python page.md --json", "page.md"),
        ("diff a.json b.json --markdown", "a.json"),
        ("diff a.json b.json --markdown", "b.json"),
        ("diff a.json b.json --markdown", "own/0002-sgn.md"),
        ("bench sgn --page page.md --json", "page.md"),
        ("bench sgn --json", "own/0002-sgn.md"),
    ],
)
def test_an_output_that_is_an_input_is_refused(run, tmp_path, monkeypatch, arguments, victim, link):
    Path("own").mkdir()
    for path in catalog.rfc_paths()[:2]:
        shutil.copy(path, "own")
    run("new mine")
    monkeypatch.setattr(catalog, "SPECS", tmp_path / "own")
    for name in ("a.json", "b.json"):
        shutil.copy(TESTS / "results" / "format-1.json", name)
    Path("page.md").write_text("<!-- bench: setting --><!-- /bench -->")
    before = Path(victim).read_bytes()
    if link:
        link(Path("other"), victim)
    refused = run(f"{arguments} {'other' if link else victim}")
    assert (refused.status, "named twice" in refused.err) == (2, True)
    assert Path(victim).read_bytes() == before


def test_a_cpp_file_and_what_it_includes_are_inputs(run, tool):
    tool("c++")
    Path("k.h").write_text("bool isinf_float32(float x) { return false; }")
    Path("k.cpp").write_text('#include "k.h"')
    Path("other").hardlink_to("k.cpp")
    assert "named twice" in run("check --cpp k.cpp --json other").err
    assert "is source code" in run("check --cpp k.cpp --json k.h").err


@pytest.mark.parametrize(("baseline", "status"), [("", 2), ("--baseline b.json", 1)])
def test_a_check_of_nothing_writes_nothing(run, baseline, status):
    check = f"check sgn {NUMPY} --dtype int8 --json b.json --junit b.xml"
    run(check)
    before = {path: path.read_bytes() for path in Path().glob("b.*")}
    assert run(f"{check} --markdown b.md --impl k.py:declines {baseline}").status == status
    assert {path: path.read_bytes() for path in Path().glob("b.*")} == before


@pytest.mark.parametrize("narrowed", ["sgn", "sgn.negative", "sgn isinf --dtype int8", "astype --dtype int8 --to bool"])
def test_a_narrowed_update_of_an_unchanged_build_changes_no_byte(run, narrowed):
    run(f"check sgn isinf astype {NUMPY} --dtype int8,uint8 --to bool --exhaustive --json b.json")
    before = Path("b.json").read_bytes()
    dtypes = "" if "--dtype" in narrowed else "--dtype int8,uint8"
    assert run(f"check {narrowed} {dtypes} {NUMPY} --exhaustive --baseline b.json --json ./b.json").status == 0
    assert Path("b.json").read_bytes() == before


def test_other_destinations_are_refused_and_the_baseline_stays(run):
    check = f"check astype {NUMPY} --dtype int8 --json b.json"
    run(f"{check} --to bool,int16")
    before = stored()
    assert (run(f"{check} --to bool --baseline b.json").status, stored()) == (2, before)


def test_a_fix_is_recorded_and_the_other_faults_stay(run):
    check = f"check sgn {NUMPY} --baseline b.json --impl"
    run(f"check sgn {NUMPY} --dtype int8,int16 --impl k.py:wrong --json b.json")
    Path("link").symlink_to("b.json")
    assert run(f"{check} k.py:sgn --dtype int8 --json link").status == 1
    assert [result["dtype"] for result in stored()["results"] if result["verdict"] == "fail"] == ["int16"]
    assert run(f"{check} k.py:sgn --dtype int8").status == 0
    assert run(f"{check} k.py:wrong --dtype int16").status == 0
    assert run(f"{check} k.py:wrong --dtype int8").status == 1


def is_within(old, new):
    """A later version may add fields, at any depth."""
    return all(is_within(value, new[key]) for key, value in old.items()) if isinstance(old, dict) else old == new


def test_a_baseline_of_release_1_is_updated_in_part(run):
    shutil.copy(TESTS / "release_1" / "numpy-baseline.json", "b.json")
    before = stored()
    assert run(f"check isinf {NUMPY} --dtype int8,uint16 --seed 3 --baseline b.json --json b.json").status == 0
    after = {(result["op"], result["clause"], result["dtype"]): result for result in stored()["results"]}
    for result in before["results"]:
        if (result["op"], result["dtype"]) != ("isinf", "int8"):
            assert is_within(result, after[result["op"], result["clause"], result["dtype"]])
    assert (stored()["revision"], stored()["seed"], stored()["updates"][0]["origin"]["seed"]) == (1, 0, 3)
    assert run(f"check isinf floor_divide {NUMPY} --dtype int8,uint16 --baseline b.json").status == 0
    # The update has added uint16, so a fault there is no longer excused.
    Path("k.py").write_text("def isinf(x): return x == 1")
    assert run(f"check {NUMPY} --impl k.py:isinf --dtype uint16 --baseline b.json").status == 1
