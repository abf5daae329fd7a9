"""The benchmark's arithmetic, cases and output. No test depends on how long anything takes."""

import json
import platform
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from spec_impl.bench import cases, tables
from spec_impl.bench.peers import COPY, NUMPY, OURS, TORCH, calls_of
from spec_impl.bench.results import Results, Row
from spec_impl.bench.timing import interleave, ratio_quartiles
from spec_impl.kernels.frontend.decorator import RULES
from spec_impl.kernels.operators import OPERATORS

CPU = torch.device("cpu")


class FakeClock:
    def __init__(self):
        self.now, self.calls = 0.0, []

    def __call__(self):
        return self.now

    def spend(self, name, seconds):
        self.calls.append(name)
        self.now += seconds


def row(suite, dtype, ratio, target=None):
    return Row(suite, "sgn", dtype, "contiguous", 20, target, {OURS: 2e-4}, {TORCH: [ratio] * 3} if ratio else {})


def test_a_slow_start_and_an_interruption_do_not_move_the_ratio():
    clock, costs = FakeClock(), iter([100, 1, 1, 50, 1, 1, 1])
    times = interleave({"a": lambda: clock.spend("a", next(costs)), "b": lambda: clock.spend("b", 4)}, 5, clock)
    assert ratio_quartiles(times["a"], times["b"]) == [0.25] * 3
    assert "".join(clock.calls[4:]) == "ab" + "ba" + "ab" + "ba" + "ab"


@pytest.mark.parametrize(
    "case",
    [case for _, case in cases.select(["headline", "layouts"], [], [7])],
    ids=lambda case: f"{case.title}, {case.layout}",
)
def test_the_peers_compute_the_same_thing(case):
    calls = calls_of(case._replace(power=8 if case.arguments else 7), [TORCH, NUMPY, COPY], CPU)
    assert set(calls) == {OURS, TORCH, COPY} | (set() if case.backward else {NUMPY})
    torch.testing.assert_close(calls[OURS](), calls[TORCH]())
    if NUMPY in calls:
        np.testing.assert_allclose(calls[OURS](), calls[NUMPY](), rtol=1e-6)


def test_each_operator_is_timed_beside_the_same_operator_of_torch():
    chosen = [case for _, case in cases.select(["operators", "casts", "reductions", "layers"], [], [6])]
    by_operator = {case.operator: case for case in chosen}
    by_operator |= {case.operator: case for case in chosen if case.dtype == torch.float32}
    assert set(by_operator) == set(OPERATORS) - {"tensordot"}
    for case in by_operator.values():
        calls = calls_of(case._replace(power=6, layout="contiguous"), [TORCH], CPU)
        torch.testing.assert_close(calls[OURS](), calls[TORCH](), msg=case.title)


def test_every_dtype_of_every_elementwise_operator_is_timed():
    timed = {(case.operator, case.dtype) for _, case in cases.select(["dtypes"], [], [])}
    rules = [rule for name, rule in RULES.items() if name not in ("swiglu", "geglu")]  # which are among the layers
    assert timed == {(rule.name, dtype) for rule in rules for dtype in rule.dtypes}


@pytest.mark.parametrize("dtype", [torch.uint16, torch.uint32, torch.uint64], ids=str)
def test_dtypes_in_which_torch_computes_little_can_be_timed(dtype):
    for _, case in cases.select(["dtypes"], ["abs", "clip", "floor_divide", "bitwise_left_shift"], [6]):
        if case.dtype == dtype:
            assert {OURS, NUMPY, COPY} <= set(calls_of(case, [TORCH, NUMPY, COPY], CPU))


def test_the_mean_leaves_out_what_torch_lacks_and_a_miss_is_counted():
    rows = [row("dtypes", "int8", 0.125, 1.1), row("dtypes", "int16", 2, 1.1), row("dtypes", "int32", None, 1.1)]
    table, mean = tables.sections(Results("a CPU", "2", 3, rows))["dtypes"].split("\n\n")
    assert mean == "The geometric mean of all 2 ratios is 0.50."
    assert [cell.strip() for cell in table.splitlines()[2].split("|")[1:-1]] == [
        "`sgn`",
        "0.50",
        "1 of 2",
        "2.00: int16",
    ]


def test_the_summary_has_a_line_for_each_group():
    rows = [row("dtypes", "int8", 0.125, 1.1), row("dtypes", "int16", 2, 1.1), row("dtypes", "int32", None, 1.1)]
    rows = [*(replace(each, group="Signs") for each in rows), row("headline", "int8", 9)]
    _, _, line = tables.sections(Results("a CPU", "2", 3, rows))["summary"].splitlines()
    assert [cell.strip() for cell in line.split("|")[1:-1]] == ["Signs", "2^20", "2", "0.50", "1", "2.00: `sgn`, int16"]


def test_the_new_scalar_changes_at_each_call():
    calls = calls_of(cases.select(["calls"], ["multiply"], [])[0][1], [TORCH], CPU)
    first = calls[OURS]()
    torch.testing.assert_close(first, calls[TORCH]())
    assert not torch.equal(first, calls[OURS]())


def test_a_page_keeps_its_prose_and_the_tables_that_were_not_measured():
    kept = "<!-- bench: layouts -->\nold\n<!-- /bench -->\n"
    page = f"Before\n<!-- bench: headline -->\nstale\n<!-- /bench -->\nBetween\n{kept}"
    updated = tables.updated_page(page, Results("a CPU", "2", 3, [row("headline", "int8", 0.4, 0.35)]))
    assert "stale" not in updated
    assert "0.35 missed" in updated
    assert updated.startswith("Before\n")
    assert updated.endswith(f"<!-- /bench -->\nBetween\n{kept}")


def test_one_run_writes_the_table_the_json_the_page_and_the_plot(opspec, tmp_path):
    data, page, plot = (tmp_path / name for name in ("bench.json", "bench.md", "bench.svg"))
    page.write_text("<!-- bench: setting --><!-- /bench -->")
    options = "--size", 3, "--size", 4, "--rounds", 2, "--json", data, "--page", page, "--plot", plot
    run = opspec("bench", "sgn", *options)
    assert run.status == 0
    rows = json.loads(data.read_text())["rows"]
    assert [row["power"] for row in rows if row["suite"] == "headline"] == [3, 4]
    assert {row["suite"] for row in rows} == {"headline", "operators", "layouts", "dtypes", "gradients", "first-call"}
    assert all(torch.__version__ in text for text in (run.out, page.read_text(), plot.read_text()))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sng"], "unknown operator"),
        (["--suite", "layout"], "unknown suite"),
        (["isnan", "--suite", "contraction"], "none of those operators"),
        (["--device", "tpu"], "unknown device"),
        (["--device", "cuda:99"], "cannot use"),
        (["--plot", "ratios.gif"], "cannot tell the format"),
        (["--json", "no/such/folder.json"], "cannot write"),
        (["--page", "plain.md"], "marks no table"),
    ],
)
def test_bad_usage(arguments, message, opspec, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "plain.md").write_text("Prose")
    run = opspec("bench", *arguments)
    assert (run.status, message in run.err) == (2, True)


@pytest.mark.long
@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it is glibc that keeps freed memory")
def test_memory_does_not_grow_with_the_cases():
    script = """
import psutil
from spec_impl.bench import cases, run

chosen = [item for item in cases.select(["dtypes"], ["add", "subtract"], []) if item[1].dtype.itemsize == 4]
sizes = []
for part in (chosen[:1], chosen * 3):
    run.run(part, "cpu", rounds=2, compiled=False)
    sizes.append(psutil.Process().memory_info().rss >> 20)
print(sizes[1] - sizes[0])
"""
    mebibytes = int(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout)
    assert mebibytes < 300
