"""Real checks of two builds, compared by way of the report's file."""

import json
import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import pytest
from checking import catalog, with_effort

from spec_impl.check import Request, prepare
from spec_impl.report.junit import to_junit
from spec_impl.report.markdown import to_markdown
from spec_impl.results import FAULTS, ChangeKind, compare, read_report, summary, to_json, updated
from spec_impl.stages import run_check
from spec_impl.sweep.share import Limits

KERNELS = Path(__file__).with_name("baseline_kernels.py")
NEW_FIELDS = ("fingerprint", "is_unsteady", "tries", "swept", "basic")
DTYPES = {"exp": "float32", "round": "float32"}


@cache
def json_of(kernel, seed=0, sweep=False, run=0):
    op = "bitwise_and" if kernel.startswith("bitwise") else kernel.split("_")[0]
    request = Request([op], [DTYPES.get(op, "int8")], target="numpy", impl=[f"{KERNELS}:{kernel}"])
    prepared = prepare(catalog(), request)
    tasks = [task for task in prepared.tasks if task.signature.variation in ("", "to int16", "to uint8", "decimals=3")]
    with with_effort():
        return to_json(prepared.described(run_check(prepared.target, tasks, seed, sweeps=Limits() if sweep else None)))


def as_of_0_2(text):
    document = json.loads(text) | {"revision": 4}
    for result in document["results"]:
        for name in NEW_FIELDS:
            result.pop(name, None)
    return json.dumps(document)


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "report.json").write_text(text)
        return read_report(tmp_path / "report.json")

    return read


def losses(comparison):
    """What the terminal says of them."""
    changes = [change for change in comparison.changes if change.kind.is_regression]
    return "\n".join(f"{item.kind.value}: {item.transition} {item.evidence.fields}" for item in changes)


LOSSES = [
    ("sgn", "sgn_without_strides", "no longer supported: refuses strides"),
    ("max_", "max_of_last_axis", "only the last axis"),
    ("astype", "astype_to_fewer", "no longer supported: refuses to uint8"),
    ("round_", "round_without_decimals", "no longer supported: refuses decimals=3"),
    ("max_up_to_4096", "max_up_to_256", "calls that had no fault"),
    ("matmul", "matmul_of_few_sizes", "declare a limit on sizes with --assume"),
    ("sgn_wrong_at_3", "sgn_all_wrong_without_strides", "worse: a new fault"),
    ("sgn_wrong_at_3", "sgn_all_wrong_without_strides", "refuses strides"),
    ("sgn_wrong_above_100", "sgn_wrong_at_3", "'input': 'sgn(3)"),
    ("sgn_wrong_at_3", "sgn_wrong_at_2", "1 input that had no fault"),
    ("sgn_wrong_at_77", "sgn_wrong_at_77_and_78", "sgn(78): got 7"),
    ("sgn_wrong_in_rank_2", "sgn_wrong_in_rank_5", "worse: a new fault"),
    ("sgn_raises_at_3", "sgn_raises_at_2", "sgn(2)"),
    ("sgn_widened_when_0d", "sgn_widened_when_empty", "shape (0,)"),
    ("max_wrong_when_long", "max_wrong_for_3", "worse: a new fault"),
    ("max_wrong_in_rank_3", "max_wrong_in_rank_5", "worse: a new fault"),
    ("exp_a_little_off", "exp_far_off", "worse: the known fault has grown"),
    ("exp_a_little_off_beside_a_nan", "exp_far_off_beside_a_nan", "exp(3.0): got -1e+30"),
]


@pytest.mark.parametrize(("old", "new", "words"), LOSSES)
def test_any_loss_fails(read, old, new, words):
    comparison = compare(read(json_of(old)), report := read(json_of(new)))
    assert comparison.fails_baseline and words in losses(comparison)
    assert not comparison.warning
    assert int(ElementTree.fromstring(to_junit(report, comparison)).get("failures"))
    assert not compare(report, report).changes


def test_the_evidence_is_of_the_loss_and_not_of_the_known_fault(read):
    comparison = compare(read(json_of("sgn_wrong_at_77")), report := read(json_of("sgn_wrong_at_77_and_78")))
    for text in (to_markdown(report, catalog(), comparison), to_junit(report, comparison)):
        assert "sgn(78)" in text and "sgn(77)" not in text


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("sgn_wrong_above_100", "sgn_wrong_above_110"),
        ("sgn_wrong_at_3_without_strides", "sgn_wrong_at_3"),
        ("max_of_last_axis", "max_"),
        ("exp_far_off", "exp_a_little_off"),
    ],
)
def test_a_gain_alone_passes(read, old, new):
    assert not compare(read(json_of(old)), read(json_of(new))).fails_baseline


def test_a_higher_limit_on_sizes_is_no_loss(read):
    comparison = compare(read(json_of("max_up_to_256")), read(json_of("max_up_to_4096")))
    assert comparison.changes and not losses(comparison)


def test_a_partly_rewritten_baseline_keeps_its_tries(read):
    first, other = read(json_of("sgn_wrong_above_100")), read(json_of("max_", seed=1))
    merged = read(to_json(updated(first, other, {result.key for result in other.results})))
    assert "sgn(3)" in losses(comparison := compare(merged, read(json_of("sgn_wrong_at_3"))))
    assert not comparison.warning and compare(merged, read(json_of("max_"))).warning


OTHER_INPUTS = {"0.2": lambda kernel: as_of_0_2(json_of(kernel)), "seed": lambda kernel: json_of(kernel, seed=1)}


@pytest.mark.parametrize("written", OTHER_INPUTS.values(), ids=OTHER_INPUTS)
class TestWithOtherInputs:
    @pytest.mark.parametrize(
        ("old", "new"),
        [
            ("sgn", "sgn_wrong_at_3"),
            ("sgn", "sgn_raises_at_3"),
            ("sgn", "sgn_without_strides"),
            ("sgn", "sgn_that_ignores_strides"),
            ("sgn", "sgn_widened_when_0d"),
            ("sgn_wrong_at_3", "sgn_all_wrong"),
            ("max_", "max_of_last_axis"),
            ("max_", "max_of_some_axis"),
            ("max_", "max_wrong_when_long"),
            ("astype", "astype_to_fewer"),
            ("exp_a_little_off", "exp_far_off"),
        ],
    )
    def test_a_loss_that_they_cannot_explain_fails(self, read, written, old, new):
        assert compare(read(written(old)), read(json_of(new))).has_regression

    @pytest.mark.parametrize(("old", "new"), [("sgn", "sgn_wrong_at_77"), ("sgn_wrong_at_3", "sgn")])
    def test_what_they_may_explain_asks_for_a_new_baseline(self, read, written, old, new):
        comparison = compare(read(written(old)), report := read(json_of(new)))
        assert {change.kind for change in comparison.changes} == {ChangeKind.UNCERTAIN}
        for text in (to_markdown(report, catalog(), comparison), to_junit(report, comparison)):
            assert "Write a new baseline" in text and "uncertain" in text

    @pytest.mark.parametrize(
        "kernel", ["sgn_wrong_at_3", "sgn_that_ignores_strides", "max_of_last_axis", "max_of_some_axis"]
    )
    def test_an_unchanged_kernel_passes(self, read, written, kernel):
        assert not compare(read(written(kernel)), read(json_of(kernel))).fails_baseline


@pytest.mark.parametrize(
    ("old", "new", "fails"), [("exp_right", "exp_a_little_off", False), ("sgn", "sgn_wrong_at_3", True)]
)
def test_a_cpp_baseline_of_0_2_may_have_been_computed_in_double(read, old, new, fails):
    reports = read(as_of_0_2(json_of(old))), read(json_of(new))
    assert compare(*reports).fails_baseline
    as_cpp = (replace(report, target=report.target | {"name": "cpp"}) for report in reports)
    assert compare(*as_cpp).fails_baseline == fails


def test_another_seed_finds_a_new_fault_beside_a_fix_and_no_fault_in_its_own_layouts(read):
    assert compare(read(json_of("sgn_wrong_above_100", seed=1)), read(json_of("sgn_wrong_at_3"))).has_regression
    for seeds in ((0, 1), (1, 0)):
        assert not compare(*(read(json_of("sgn_wrong_in_rank_5", seed=seed)) for seed in seeds)).fails_baseline


def test_a_sweep_is_compared_input_by_input(read):
    """The ordinary check sends few of the pairs."""
    known, moved, right = (f"bitwise_and{name}" for name in ("_wrong_once", "_wrong_elsewhere", ""))
    swept = {name: read(json_of(name, sweep=True)) for name in (known, moved)}
    assert "bitwise_and(-43, 90)" in losses(compare(swept[known], swept[moved]))
    assert not compare(swept[known], swept[known]).changes
    plain = read(json_of(known))
    assert not plain.has_faults
    assert not compare(plain, swept[known]).fails_baseline and not compare(swept[known], plain).fails_baseline
    assert compare(read(as_of_0_2(json_of(right, sweep=True))), swept[known]).has_regression


def test_calls_in_which_threads_race_are_one_fault(read):
    idle, busy = (read(json_of(f"sgn_overlapping_{load}")) for load in ("idle", "busy"))
    failures = [
        next(item.failed for item in side.results if item.clause == "conventions.out-overlap") for side in (idle, busy)
    ]
    assert failures[0] > failures[1] > 0
    assert not compare(busy, idle).changes and not compare(idle, busy).changes
    assert not compare(*(read(as_of_0_2(to_json(side))) for side in (busy, idle))).changes


RACY = ["sgn_racy", "max_racy", "matmul_racy", "sgn_raises_by_chance", "sgn_crashes_by_chance", "sgn_widened_by_chance"]


@pytest.mark.parametrize("kernel", RACY)
def test_a_failure_that_does_not_repeat_says_so_and_names_no_cause(read, kernel):
    report = read(json_of(kernel))
    faults = [result for result in report.results if result.verdict in FAULTS]
    assert faults and not list(summary.advice(report))
    for result in faults:
        assert result.is_unsteady and result.counterexample.repeats and not result.counterexample.needs
    assert "The cause is unknown" in to_markdown(report, catalog())
    run = subprocess.run([sys.executable, "-"], input=faults[0].counterexample.repro, capture_output=True, text=True)
    assert run.returncode and (run.returncode < 0 or "AssertionError" in run.stderr or "a race" in run.stderr)


def test_the_script_of_an_unwritten_result_does_not_trust_a_new_heap(read):
    (fault,) = [item for item in read(json_of("sgn_unwritten_zeros_when_long")).results if item.verdict == "fail"]
    assert "freed memory" in (script := fault.counterexample.repro)
    assert (
        "AssertionError" in subprocess.run([sys.executable, "-"], input=script, capture_output=True, text=True).stderr
    )


def test_its_script_passes_once_the_race_is_gone(read):
    example = next(item.counterexample for item in read(json_of("sgn_racy")).results if item.verdict == "fail")
    script = example.repro.replace("sgn_racy", "sgn")
    assert subprocess.run([sys.executable, "-"], input=script, text=True).returncode == 0


@pytest.mark.parametrize("kernel", [*RACY, "sgn_unwritten", "sgn_with_stale_memory", "sgn_racy_and_wrong_at_3"])
def test_an_unchanged_kernel_that_varies_passes(read, kernel, monkeypatch):
    first = read(json_of(kernel))
    monkeypatch.setenv("KERNEL_LUCK", "1")
    second = read(json_of(kernel, run=1))
    assert not compare(first, second).fails_baseline, losses(compare(first, second))
    assert not compare(second, first).fails_baseline, losses(compare(second, first))


def test_a_race_hides_no_steady_fault_and_a_new_race_fails(read):
    racy = read(json_of("sgn_racy"))
    assert "sgn(3)" in losses(compare(racy, read(json_of("sgn_racy_and_wrong_at_3"))))
    assert compare(read(json_of("sgn")), racy).has_regression
    stale = read(json_of("sgn_with_stale_memory"))
    assert compare(stale, read(json_of("sgn_with_stale_memory_and_wrong_at_3"))).has_regression
    assert compare(read(json_of("sgn_wrong_at_3")), read(json_of("sgn_racy_and_wrong_at_3"))).has_regression


@pytest.fixture
def with_luck(read, monkeypatch, tmp_path):
    def run(kernel, luck):
        monkeypatch.setenv("KERNEL_CALLS", str(tmp_path / f"calls {luck}"))
        monkeypatch.setenv("KERNEL_LUCK", str(luck))
        return read(json_of(kernel, run=luck))

    return run


@pytest.mark.parametrize(("kernel", "verdict"), [("sgn_mostly_crashes", "crash"), ("sgn_mostly_raises", "error")])
def test_a_kernel_that_fails_on_most_calls_names_no_cause_and_matches_itself(with_luck, kernel, verdict):
    lucky, unlucky = with_luck(kernel, 1), with_luck(kernel, 5)  # whose first call is answered, and whose is not
    faults = [result for result in lucky.results if result.verdict in FAULTS]
    assert {result.verdict for result in faults} == {verdict}
    assert all(result.counterexample.repeats for result in faults)
    assert not compare(lucky, unlucky).fails_baseline and not compare(unlucky, lucky).fails_baseline


def test_a_rare_crash_does_not_excuse_a_crash_on_every_call(read):
    assert compare(read(json_of("sgn_crashes_by_chance")), read(json_of("sgn_always_crashes"))).has_regression


def test_a_framework_that_raises_on_most_calls_has_not_refused(monkeypatch, tmp_path):
    monkeypatch.setenv("KERNEL_CALLS", str(tmp_path / "calls"))
    monkeypatch.setenv("KERNEL_LUCK", "5")
    monkeypatch.setenv("PYTHONPATH", str(KERNELS.parent))
    setup = "import numpy, baseline_kernels as k; k.sgn = numpy.sign; numpy.sign = k.sgn_mostly_raises"
    prepared = prepare(catalog(), Request(["sgn"], ["int8"], target="numpy", setup=[setup]))
    assert run_check(prepared.target, prepared.tasks, 0).has_faults


def test_a_stored_setting_cannot_add_a_line_to_the_output(read):
    report = read(json_of("sgn"))
    (note,) = compare(replace(report, target=report.target | {"device": "cpu\nNo change."}), report).notes
    assert "\n" not in note
