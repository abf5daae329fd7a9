"""The benchmark's arithmetic, cases and output. No test depends on how long anything takes."""

import json
import platform
import subprocess
import sys
from dataclasses import replace

import pytest
import torch

from spec_impl.bench import cases, run, tables
from spec_impl.bench.first_call import first_call
from spec_impl.bench.names import COMPILED, COPY, NUMPY, OURS, TORCH
from spec_impl.bench.peers import calls_of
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


def row(suite, dtype, ratio, target=None, others=None):
    ratios = ({TORCH: ratio} if ratio else {}) | (others or {})
    quartiles = {peer: [value] * 3 for peer, value in ratios.items()}
    return Row(suite, "sgn", dtype, "contiguous", 20, target, {OURS: 2e-4}, quartiles)


def section(name, rows):
    return tables.sections(Results("a CPU", "2", 3, rows))[name]


def first_line(table):
    headings, _, line = ([cell.strip() for cell in text.split("|")[1:-1]] for text in table.splitlines()[:3])
    return dict(zip(headings, line, strict=True))


def only(suite, operator, powers=(), **fields):
    chosen = (case for _, case in cases.select([suite], [operator], powers))
    return next(case for case in chosen if case == case._replace(**fields))


def agreeing_peers(case):
    calls, _ = calls_of(case, [TORCH, NUMPY], CPU)
    for peer, call in calls.items():
        theirs = torch.from_numpy(call()) if peer == NUMPY else call()
        torch.testing.assert_close(calls[OURS](), theirs, check_dtype=peer != NUMPY, msg=f"{case.title}: {peer}")
    return set(calls) - {OURS}


def test_a_slow_start_and_an_interruption_do_not_move_the_ratio():
    clock, costs = FakeClock(), iter([100, 1, 1, 50, 1, 1, 1])
    times = interleave({"a": lambda: clock.spend("a", next(costs)), "b": lambda: clock.spend("b", 4)}, 5, clock)
    assert ratio_quartiles(times["a"], times["b"]) == [0.25] * 3
    assert "".join(clock.calls[4:]) == "ab" + "ba" + "ab" + "ba" + "ab"


def test_a_quick_call_is_not_charged_for_the_caches_that_another_emptied():
    clock = FakeClock()

    def call(name):
        clock.spend(name, 2**-8 if clock.calls[-1:] == [name] else 2**-4)

    times = interleave({"a": lambda: call("a"), "b": lambda: call("b")}, 3, clock)
    assert times == {"a": [2**-8] * 3, "b": [2**-8] * 3}


@pytest.mark.parametrize("layout", ["broadcast", "scalar", "transposed", "stepped"])
def test_the_peers_compute_the_same_thing_in_each_layout(layout):
    assert agreeing_peers(only("layouts", "floor_divide", [7], layout=layout)) == {TORCH, NUMPY}


def test_each_operator_is_timed_beside_the_same_operator_of_each_peer():
    chosen = [case for _, case in cases.select(["operators", "casts", "reductions", "layers", "contraction"], [], [6])]
    by_operator = {case.operator: case for case in chosen if not case.backward}
    by_operator |= {case.operator: case for case in chosen if case.dtype == torch.float32 and not case.backward}
    by_operator["astype"] = only("casts", "astype", dtype=torch.float32, arguments=(torch.int32,))
    assert set(by_operator) == set(OPERATORS)
    peers = {name: agreeing_peers(case._replace(power=6)) for name, case in by_operator.items()}
    assert all(TORCH in found for found in peers.values())
    assert all(NUMPY in peers[name] for name in ("exp", "real", "astype", "var", "cumulative_prod", "take", "sort"))


@pytest.mark.parametrize(("operator", "count"), [("layer_norm", 3), ("index_add", 2), ("rope", 1)])
def test_a_backward_pass_gives_each_gradient_that_training_needs(operator, count):
    case = only("shapes", operator, power=10, backward=True)
    assert agreeing_peers(case) == {TORCH}
    assert len(calls_of(case, [], CPU)[0][OURS]()) == count


def test_a_step_runs_both_passes():
    case = only("calls", "tanh")
    assert agreeing_peers(case) == {TORCH}
    assert calls_of(case, [], CPU)[0][OURS]().min() > 0  # the gradient, since half of the results are negative


def test_an_odd_shape_is_used_and_the_copy_moves_as_many_bytes():
    calls, _ = calls_of(only("shapes", "softmax", odd_shape=(37, 4099)), [COPY], CPU)
    assert calls[OURS]().shape == (37, 4099)
    assert calls[COPY]().nbytes == calls[OURS]().nbytes


def test_every_dtype_of_every_elementwise_operator_is_timed():
    timed = {(case.operator, case.dtype) for _, case in cases.select(["dtypes"], [], [])}
    rules = [rule for name, rule in RULES.items() if name not in ("swiglu", "geglu")]  # which are among the layers
    assert timed == {(rule.name, dtype) for rule in rules for dtype in rule.dtypes}


@pytest.mark.parametrize("dtype", [torch.uint16, torch.uint32, torch.uint64], ids=str)
def test_dtypes_in_which_torch_computes_little_can_be_timed(dtype):
    for _, case in cases.select(["dtypes"], ["abs", "clip", "floor_divide", "bitwise_left_shift"], [6]):
        if case.dtype == dtype:
            assert {OURS, NUMPY, COPY} <= set(calls_of(case, [TORCH, NUMPY, COPY], CPU)[0])


def test_the_ratio_is_to_the_fastest_peer_which_the_copy_is_not():
    timed = replace(row("layers", "int8", 0.4, 0.5, {COMPILED: 2, NUMPY: 0.1, COPY: 9}), other_targets={COMPILED: 1})
    cells = first_line(section("layers", [timed]))
    assert (cells["÷ fastest"], cells["Fastest"]) == ("2.00 (2.00–2.00)", COMPILED)
    assert (cells["÷ torch"], cells["÷ copy"]) == ("0.40", "9.00")
    assert cells["Target"] == "0.50 × torch, 1.00 × torch.compile missed"


def test_the_mean_leaves_out_what_no_peer_has_and_a_miss_is_counted():
    rows = [row("dtypes", "int8", 0.125, 1.1), row("dtypes", "int16", 2, 1.1), row("dtypes", "int32", None, 1.1)]
    cells = first_line(section("dtypes", rows))
    assert (cells["contiguous"], cells["Missed"]) == ("0.50", "1 of 2")
    assert cells["Slowest"] == "2.00 × torch: `sgn`, int16, 2^20"


def test_the_summary_counts_a_case_once_and_says_which_peers_it_had():
    rows = [row("dtypes", "int8", 0.125, 1.1, {NUMPY: 8}), row("dtypes", "int16", 2, 1.1), row("operators", "int16", 2)]
    cells = first_line(section("summary", [*(replace(each, group="Signs") for each in rows), row("calls", "bool", 9)]))
    assert (cells["Cases"], cells["÷ fastest"], cells["÷ torch"]) == ("2", "4.00", "0.50")
    assert cells["Fastest, of the cases it had"] == "torch 1 of 2, NumPy 1 of 1"


def test_the_summary_suite_has_no_case_twice():
    chosen = [case for _, case in cases.select(["summary"], [], [])]
    assert len(chosen) == len(set(chosen))
    assert {case.operator for case in chosen} == set(OPERATORS) - {"astype", "matmul", "tensordot"}


def test_targets_depend_on_the_kernel_and_the_device():
    gpu = torch.device("cuda")
    assert cases.targets_of(only("elementary", "log"), CPU) == {TORCH: 2, COPY: 2.2}
    assert cases.targets_of(only("layers", "rope"), CPU) == {TORCH: 0.5, COMPILED: 1}
    assert cases.targets_of(only("layers", "rope"), gpu) == cases.targets_of(only("layers", "rope", [26]), CPU) == {}
    assert cases.targets_of(only("elementary", "log", [26]), gpu) == {TORCH: 1.5}


def test_the_output_says_when_torch_compile_was_not_timed(monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("no C++ compiler\nand advice")

    monkeypatch.setattr(torch, "compile", fail)
    monkeypatch.setattr(torch.compiler, "reset", lambda: None)  # which would import the compiler
    settings = [
        tables.sections(run.run(cases.select(["calls"], ["add"], []), "cpu", 2, compiled))["setting"]
        for compiled in (False, True)
    ]
    assert "torch.compile was not timed" in settings[0]
    assert settings[1].endswith("torch.compile failed in 1 of the cases. The first error: no C++ compiler")


@pytest.mark.long
def test_a_compiled_backward_pass_can_be_repeated():
    calls, absent = calls_of(only("shapes", "layer_norm", power=10, backward=True), [COMPILED], CPU)
    assert not absent
    torch.testing.assert_close(calls[OURS](), calls[COMPILED]())


@pytest.mark.long
def test_a_first_call_is_timed_in_a_process_of_its_own():
    assert set(first_call(only("first-call", "sgn"), CPU)) == {"import", "call"}


def test_the_new_scalar_changes_at_each_call():
    calls, _ = calls_of(only("calls", "multiply"), [TORCH], CPU)
    first = calls[OURS]()
    torch.testing.assert_close(first, calls[TORCH]())
    assert not torch.equal(first, calls[OURS]())


def test_a_page_keeps_its_prose_and_the_tables_that_were_not_measured():
    kept = "<!-- bench: layouts -->\nold\n<!-- /bench -->\n"
    page = f"Before\n<!-- bench: headline -->\nstale\n<!-- /bench -->\nBetween\n{kept}"
    updated = tables.updated_page(page, Results("a CPU", "2", 3, [row("headline", "int8", 0.4, 0.35)]))
    assert "stale" not in updated
    assert "0.35 × torch missed" in updated
    assert updated.startswith("Before\n")
    assert updated.endswith(f"<!-- /bench -->\nBetween\n{kept}")


def test_one_run_writes_the_table_the_json_the_page_and_the_plot(opspec, tmp_path):
    data, page, plot = (tmp_path / name for name in ("bench.json", "bench.md", "bench.svg"))
    page.write_text("<!-- bench: setting --><!-- /bench -->")
    options = "--size", 3, "--size", 4, "--rounds", 2, "--json", data, "--page", page, "--plot", plot
    ran = opspec("bench", "sgn", "--suite", "headline", "--suite", "summary", *options)
    assert ran.status == 0
    rows = json.loads(data.read_text())["rows"]
    assert [row["power"] for row in rows if row["suite"] == "headline"] == [3, 4]
    assert {row["suite"] for row in rows} == {"headline", "operators"}
    assert all(torch.__version__ in text for text in (ran.out, page.read_text(), plot.read_text()))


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
    ran = opspec("bench", *arguments)
    assert (ran.status, message in ran.err) == (2, True)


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
