"""Recording results, and the files in results/."""

import re
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
from building import ROOT
from recorded import EXAMPLE, catalog_of
from spec.example import RFC, edited

from spec_impl.check import plan
from spec_impl.errors import UsageError
from spec_impl.results import Accuracy, Report, Result, fingerprint, read_measurements, read_records, write_records
from spec_impl.spec.catalog import Catalog
from tools.record_results import DTYPES, in_first_dtype

TARGET = {"name": "torch", "version": "2.13.0+cpu", "device": "cuda:1", "mode": "eager"}


def written(folder, *results):
    write_records(folder, Report(TARGET, list(results)), catalog_of(folder))
    return folder / "torch-2.13.0-cuda-eager.jsonl"


def test_results_come_back_and_like_ones_share_a_line(tmp_path):
    results = [Result("negative.value", "negative", dtype, "pass") for dtype in ("int8", "float16")]
    results.append(Result("negative.nan", "negative", "float16", "fail", 9, 2, counterexample=EXAMPLE))
    results[2:2] = [Result("negative.zero", "negative", dtype, "pass") for dtype in ("int8", "float16")]
    assert len(written(tmp_path, *results).read_text().splitlines()) == 3
    for read, result in zip(read_records(tmp_path), results, strict=True):
        result.fingerprint = fingerprint(catalog_of(tmp_path).clauses[result.clause])
        assert vars(result).items() <= vars(read).items()


def test_a_wrong_sign_comes_back_as_no_error_and_not_as_an_unknown_one(tmp_path):
    written(
        tmp_path, Result("negative.zero", "negative", "float16", "fail", counterexample=replace(EXAMPLE, error=0.0))
    )
    assert [item.counterexample.error for item in read_records(tmp_path)] == [0]


def test_an_error_comes_back_with_the_worst_of_its_curve(tmp_path):
    curve = [(1.0, 0.1), (1.001, 7.26), (sys.float_info.max, 0.5)]
    errors = [
        Accuracy("negative", "float16", output, 7.26, exhaustive=True, worst_share=0.0, curve=curve)
        for output in ("result", "grad_x")
    ]
    results = [Result("negative.nan", "negative", "float16", "pass")]
    write_records(tmp_path, Report(TARGET, results, accuracy=errors), catalog_of(tmp_path))
    (read,) = read_measurements(tmp_path)
    assert (read.key, read.worst_ulp, read.exhaustive, read.worst_share) == (errors[0].key, 7.26, True, 0)
    assert read.curve == [[1.0, 7.3], [1e308, 0.5]]


def test_release_1_s_files_open_and_move_whole_into_the_new_one(tmp_path):
    shutil.copytree(ROOT / "tests/release_1/results", tmp_path, dirs_exist_ok=True)
    before = list(read_records(tmp_path))
    assert ("sgn.nan", "float32", "fail") in {(item.clause, item.dtype, item.verdict) for item in before}
    results = [Result("negative.nan", "negative", "float16", "pass")]
    write_records(tmp_path, Report(TARGET | {"device": "cpu"}, results), catalog_of(tmp_path))
    assert [path.name for path in tmp_path.glob("torch*")] == ["torch-2.13.0-cpu-eager.jsonl"]
    assert [item for item in read_records(tmp_path) if item.op != "negative"] == before


def test_a_file_that_an_editor_has_saved_reads_the_same(tmp_path):
    path = written(tmp_path, Result("negative.nan", "negative", "float16", "pass"))
    before = list(read_records(tmp_path))
    path.write_text(path.read_text() + " \n\n", "utf-8-sig", newline="\r\n")
    assert list(read_records(tmp_path)) == before != []


def test_more_passing_values_change_nothing(tmp_path):
    few, many = (
        written(tmp_path, Result("negative.nan", "negative", "float16", "pass", n)).read_text() for n in (1, 9)
    )
    assert few == many


def test_messages_lose_folders_and_addresses_and_keep_bits(tmp_path):
    message = "<T at 0x7f01> 0x55d0c0ffee10 in /home/me/.venv/ops.py:3, see https://a.org/b/c: 0x7ff8000000000000 1 / 2"
    example = replace(EXAMPLE, got={"text": message})
    written(tmp_path, Result("negative.nan", "negative", "float16", "error", reason=message, counterexample=example))
    (read,) = read_records(tmp_path)
    tidy = "<T at 0x…> 0x… in …/ops.py:3, see https://a.org/b/c: 0x7ff8000000000000 1 / 2"
    assert read.reason == read.counterexample.got["text"] == tidy


@pytest.mark.parametrize(("old", "new"), [('"format":2', '"format":3'), ('"dtypes"', '"types"'), ("}", "")])
def test_a_file_that_cannot_be_read_is_named(tmp_path, old, new):
    path = written(tmp_path, Result("negative.nan", "negative", "float16", "pass"))
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(UsageError, match=r"eager\.jsonl(:\d)? is not a record"):
        list(read_records(tmp_path))


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("# RFC 7: negative\n", "# RFC 7: negative\n\nA new paragraph.\n", False),
        ("[IEEE 754](https://example.org/754)", "[C](https://example.org/c)", False),
        ("| > 0 | −x |", "|  >  0  |  −x  |", False),
        ("| 0 | 0 | Algebra", "| 0 | any | Algebra", False),
        ("| < 0 | −x |", "| < 0 | x |", True),
        ("| MUST | int8, float16 |", "| SHOULD | int8, float16 |", True),
        ("| MUST | int8, float16 |", "| MUST | int8 |", True),
    ],
)
def test_a_fingerprint_follows_only_what_the_clause_asks(tmp_path, old, new, changes):
    before, after = (catalog_of(tmp_path, text).clauses["negative.value"] for text in (RFC, edited(old, new)))
    assert (fingerprint(before) != fingerprint(after)) == changes


def test_the_recorder_replaces_only_what_it_checks(tmp_path):
    other = written(tmp_path, Result("negative.nan", "negative", "float16", "pass"))
    command = [sys.executable, ROOT / "tools/record_results.py", "numpy", "--op", "trunc", "--jobs", "1"]
    subprocess.run([*command, "--into", tmp_path], check=True, capture_output=True)
    new = [record for record in read_records(tmp_path) if record.run.build.name == "numpy"]
    assert other.exists()
    assert {record.op for record in new} == {"trunc"}
    assert {record.verdict for record in new if record.dtype == "float32"} - {"unsupported"} == {"pass"}
    assert {record.fingerprint for record in new} <= set(map(fingerprint, Catalog.load().clauses.values()))


def test_compiled_mode_is_recorded_in_one_dtype_of_every_operator():
    catalog, dtypes = Catalog.load(), DTYPES["compiled"]
    tasks = in_first_dtype(plan(catalog, list(catalog.operators), dtypes), dtypes)
    chosen = {(task.signature.operator.name, task.signature.fmt.name) for task in tasks}
    assert sorted(op for op, _ in chosen) == sorted(catalog.operators)
    assert {("add", "float32"), ("bitwise_and", "int32"), ("logical_not", "bool")} <= chosen


def test_every_build_of_the_makefile_is_recorded():
    builds = re.search(r"(?m)^BUILDS := (.*)", (ROOT / "Makefile").read_text())[1].split()
    recorded = {record.run.build for record in read_records(ROOT / "results")}
    assert set(builds) <= set(map(str, recorded))
    assert {"torch", "numpy", "spec_impl"} <= {build.name for build in recorded}


def test_the_recorded_files_are_small_and_belong_to_no_machine():
    paths = list(ROOT.glob("results/**/*.jsonl"))
    assert 0 < sum(path.stat().st_size for path in paths) < 12_000_000
    for path in paths:
        for line in path.read_bytes().splitlines():
            # A faint bias shows only in all of a call's random values, and a gradient has two arrays of them.
            is_bias = re.match(rb'{"clauses":{"conventions\.(bias|fair-rounding)"', line)
            assert len(line) < (350_000 if is_bias else 100_000), f"{path} has a script that is too long to use"
        assert not re.search(r"[ \"'(]/\w+/|site-packages|\b0x[0-9a-f]{12}\b", path.read_text("utf-8")), path
