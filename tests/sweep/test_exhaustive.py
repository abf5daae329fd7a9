"""A sweep meets every input once, finds a fault at any one of them, and passes nothing that it did not judge."""

import json
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pytest
import torch
from checking import catalog, repro_fails

import spec_impl
from spec_impl.check import Checked, plan
from spec_impl.formats import DTYPES, Real
from spec_impl.oracle import Judge, Returned
from spec_impl.results import Result, Stage, merge, summary, to_json
from spec_impl.spec.model import FLUSH, RESULT
from spec_impl.stages import run_check
from spec_impl.sweep import screens, share
from spec_impl.sweep.blocks import Block, storage
from spec_impl.sweep.exhaustive import count_inputs, obstacle, sweep
from spec_impl.sweep.judging import case_of
from spec_impl.sweep.matrix import INPUTS_IN_A_JOB, matrix
from spec_impl.sweep.regions import regions
from spec_impl.sweep.share import Limits
from spec_impl.targets.options import make_target

PLANTED = Path(__file__).with_name("planted.py")
# With these, a pair of 8-bit operands takes the path of a pair of 16-bit ones, in two shares.
SCREENED = Limits(audited=256, unscreened=0, block=2**12, blocks_in_share=8)
SWEEPABLE = [task for task in plan(catalog()) if not obstacle(task)]
# One of the long sweeps of each operator, and of each kind of cast.
SCREENABLE = {
    f"{task.signature.operator.name}, {task.signature.to and task.signature.to.name}": task
    for task in SWEEPABLE
    if count_inputs(task.signature) > Limits.unscreened
}


def swept(function, op="floor_divide", dtype="int8", limits=SCREENED, variants=("fixed-value",), jobs=1):
    """The sweep alone, after an ordinary check that found nothing."""
    (task,) = plan(catalog(), [op], [dtype])
    results = [
        Result(clause.id, op, dtype, "pass", checked=1, level=clause.level, variants=list(variants))
        for clause in task.clauses
    ]
    target = make_target("numpy", impl=function and f"{PLANTED}:{function}")
    stage = sweep(target, [task], [Checked(results, frozenset(variants), "")], jobs=jobs, limits=limits)
    report = merge({}, 0, [Stage(results), stage], {result.key for result in results})
    (counts,) = report.sweeps
    parts = ("by_table", "screened", "audited", "decided", "undecided", "open")
    assert sum(getattr(counts, name) for name in parts) == counts.inputs
    return report, counts, {result.clause.removeprefix(f"{op}."): result for result in report.results}


@pytest.fixture
def some_dividends(monkeypatch):
    """Narrows a float16 sweep to the dividends from 1232 to 1235."""
    first = int(np.float16(1232).view("int16"))
    every = share.regions

    def narrowed(*arguments):
        inside = [region for region in every(*arguments) if first in region.box.axes[0]]
        return [replace(region, box=Block((range(first, first + 4), region.box.axes[1]))) for region in inside]

    monkeypatch.setattr(share, "regions", narrowed)
    return Limits(decided=300, block=2**16, blocks_in_share=2**16)


@pytest.mark.parametrize("task", SWEEPABLE, ids=lambda task: str(task.signature))
def test_regions_tile_the_inputs_and_pass_only_what_the_judge_does(task):
    signature, rng = task.signature, np.random.default_rng(0)
    found = regions(signature, task.clauses, frozenset())
    first, last = signature.fmt.ends
    assert sum(region.box.size for region in found) == (last + 1 - first) ** len(signature.operator.operands)
    tables, gots, passes = [], [], []
    for region in (region for region in found if not (region.needs_screen or region.is_open)):
        block = Block(tuple(axis[-3:] for axis in region.box.axes))
        table = block.table(np.arange(block.size))
        sent = np.stack([item.ravel() for item in np.broadcast_arrays(*block.operands(signature.fmt))], axis=1)
        assert (signature.fmt.from_array(sent)[..., 0] == table).all()
        guesses = np.stack([table[:, 0], ~table[:, 0], *np.full((3, block.size), [[0], [1], [-1]])])
        got = guesses[rng.integers(5, size=block.size), np.arange(block.size)].clip(*signature.result.ends)[:, None]
        tables.append(table)
        gots.append(got)
        passes.append(region.passes(block, signature.result.to_array(got).reshape(block.shape)).ravel())
    if tables:
        inputs, passed = case_of(signature, np.concatenate(tables)).inputs, np.concatenate(passes)
        seen = Returned(np.arange(len(passed)), np.concatenate(gots), np.zeros(len(passed), bool))
        marks = Judge(task.clauses, inputs, RESULT).mark(seen)
        assert (passed == ~np.any([item.wrong for item in marks.values()], axis=0)).all()


def test_pieces_hold_each_input_once():
    block = Block((range(-5, 2), range(3, 14)))
    for size in (1, 4, 11, 30, 100):
        pieces = list(block.pieces(size))
        assert max(piece.size for piece in pieces) <= size
        rows = np.concatenate([piece.table(np.arange(piece.size)) for piece in pieces])
        assert (rows == block.table(np.arange(block.size))).all()


def test_a_fault_at_one_pair():
    _, counts, results = swept("one_pair")
    assert (counts.inputs, counts.screen, counts.decided, counts.failed, counts.open) == (2**16, "spec_impl", 1, 1, 256)
    found = results["integer"]
    assert (found.verdict, found.failed, found.checked) == ("fail", 1, 1 + 2**16 - 257)
    assert found.counterexample.call == "floor_divide(-93, 37)"
    assert repro_fails(found)


def test_a_fault_at_one_pair_of_floats(some_dividends):
    _, counts, results = swept("one_half_pair", "remainder", "float16", some_dividends, ())
    assert (counts.inputs, counts.decided, counts.failed, counts.undecided) == (2**18, 1, 1, 0)
    assert results["value"].counterexample.call == "remainder(1234.0, 0.1)"
    # Only the reference can tell whether `divides` holds, so what the screen passed counts for no such clause.
    assert results["value"].checked <= 1 + counts.decided + counts.audited


def test_wrong_zeros_do_not_hide_another_fault(some_dividends):
    limits = replace(some_dividends, decided=40)
    _, counts, results = swept("zero_sign_and_one_half_pair", "remainder", "float16", limits, ())
    assert counts.decided == 40 and counts.undecided
    assert (results["value"].verdict, results["zero-sign"].verdict) == ("fail", "warn")
    assert (results["zero"].verdict, results["nan"].verdict) == ("not-run", "pass")


def test_flushing_needs_no_reference():
    _, counts, results = swept("flushes_but_once", "sgn", "float16", variants=[FLUSH])
    assert (counts.decided, counts.failed, counts.undecided) == (1, 1, 0)
    assert (results["positive"].failed, results["negative"].verdict) == (1, "pass")


def test_the_audit_catches_a_screen_with_the_same_fault(monkeypatch):
    monkeypatch.setattr(screens, "_function", lambda *_: lambda x, y: np.trunc(x / y))
    _, counts, results = swept("truncates")
    assert counts.decided == 0 and counts.failed == counts.audit_failed > 0
    assert results["integer"].verdict == "fail"


def test_what_is_undecided_does_not_pass(monkeypatch):
    monkeypatch.setattr(screens, "_function", lambda *_: lambda x, y: 0 * x * y)
    report, counts, results = swept(None, limits=replace(SCREENED, decided=100))
    assert (counts.decided, counts.failed) == (100, 0)
    assert (results["integer"].verdict, results["integer"].undecided) == ("not-run", counts.undecided)
    assert results["integer"].checked == 1 + 2**16 - 257 - counts.undecided
    assert summary.worst(report.results) == "not-run" and "undecided" in summary.conclusion(report)


@pytest.mark.parametrize(("function", "verdict"), [("raises_at_pair", "error"), ("crashes_at_pair", "crash")])
def test_trouble_at_one_pair(function, verdict):
    _, counts, results = swept(function, limits=replace(SCREENED, block=2**8, blocks_in_share=2**8))
    assert (counts.failed, counts.undecided) == (1, 0)
    assert results["integer"].verdict == verdict
    assert results["integer"].counterexample.call == "floor_divide(-93, 37)"


def test_each_input_that_must_raise_is_tried_alone():
    _, _, results = swept("forgets_to_raise", variants=())
    found = results["integer-by-zero"]
    assert (found.verdict, found.failed, found.checked) == ("fail", 1, 1 + 256)
    assert found.counterexample.call == "floor_divide(-93, 0)"


def test_an_exception_that_is_only_permitted_costs_nothing_where_the_target_does_not_raise():
    _, counts, _ = swept(None, "clip", limits=Limits(audited=256), variants=())
    assert (counts.inputs, counts.screened + counts.audited, counts.failed) == (2**24, 2**24, 0)


def test_a_target_that_raises_on_too_many_inputs_leaves_the_rest_undecided():
    _, counts, _ = swept("forgets_to_raise", limits=replace(SCREENED, alone=0), variants=())
    assert counts.undecided == 256


def test_jobs_do_not_change_the_report():
    limits = Limits(block=2**12, blocks_in_share=4)
    reports = [swept(None, "isnan", "float16", limits, (), jobs)[0] for jobs in (1, 2)]
    assert to_json(reports[0]) == to_json(reports[1])


def kernel(signature, block):
    fmt = signature.fmt
    operands = [
        torch.from_numpy(item.view(storage(fmt))).view(getattr(torch, fmt.name)) for item in block.operands(fmt)
    ]
    if signature.result.name == "float4_e2m1fn":  # each value fills a byte, of which one half is kept
        pairs = spec_impl.astype(operands[0].repeat_interleave(2), torch.float4_e2m1fn_x2)
        return pairs.view(torch.int8).numpy() & 15
    to = [getattr(torch, signature.to.name)] if signature.to else []
    out = getattr(spec_impl, signature.operator.name)(*operands, *to, **signature.keywords)
    return out.view(getattr(torch, storage(signature.result))).numpy()


def is_nearest(signature, block, got, target="spec_impl"):
    screen = screens.make_screen(signature, make_target(target).adapter)
    assert screen.name != target
    return screen.estimate(block, got).is_nearest


@pytest.mark.parametrize("target", ["spec_impl", "torch"])
@pytest.mark.parametrize("operator", ["remainder", "add", "multiply", "divide"])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_screen_passes_the_nearest_float_and_neither_neighbour(operator, dtype, target):
    signature = plan(catalog(), [operator], [dtype])[0].signature
    block = Block((range(20000, 20002), range(1, DTYPES[dtype].max_rank)))
    got = kernel(signature, block)
    assert is_nearest(signature, block, got, target).all()
    assert not any(is_nearest(signature, block, got + step, target).any() for step in (-1, 1))


@pytest.mark.parametrize("to", ["float8_e4m3fn", "float8_e5m2", "bfloat16", "int8", "uint64", "bool"])
def test_a_screen_passes_one_result_of_a_cast(to):
    (task,) = plan(catalog(), ["astype"], ["float16"], [to])
    for block in Block((range(0x7C00),)), Block((range(-0x7C00, 0),)):
        got = kernel(task.signature, block)
        assert is_nearest(task.signature, block, got).all()
        assert not is_nearest(task.signature, block, got ^ 1).any()


@pytest.mark.parametrize("to", ["float4_e2m1fn", "float8_e8m0fnu"])
def test_a_screen_passes_one_result_of_a_cast_to_a_format_that_lacks_some_values(to):
    (task,) = plan(catalog(), ["astype"], ["bfloat16"], [to])
    for block in Block((range(0x7F81),)), Block((range(-0x7F81, 0),)):
        with np.errstate(all="ignore"):
            got = block.operands(task.signature.fmt)[0].view("bfloat16").astype(to).view(np.uint8)
        assert is_nearest(task.signature, block, got).all()
        assert not any(is_nearest(task.signature, block, got + step).any() for step in np.uint8([1, 255]))


@pytest.mark.parametrize("task", SCREENABLE.values(), ids=SCREENABLE)
def test_every_long_sweep_has_a_screen_that_agrees_with_the_kernel(task):
    signature, fmt = task.signature, task.signature.fmt
    starts = fmt.round(Real(1001, 3, negative=True)), fmt.round(Real(3)), fmt.round(Real(99))
    block = Block(tuple(range(start, start + 9) for start in starts[: len(signature.operator.operands)]))
    if any(region.needs_screen for region in regions(signature, task.clauses, frozenset())):
        assert all(
            is_nearest(signature, block, kernel(signature, block), name).all() for name in ("spec_impl", "torch")
        )


def test_an_integer_power_has_a_screen_for_negative_exponents():
    (task,) = plan(catalog(), ["pow"], ["int16"])
    block = Block((range(-3, 0), range(-4, 0)))
    assert is_nearest(task.signature, block, kernel(task.signature, block)).all()


def test_estimates_find_the_worst_of_all_inputs_and_leave_none_undecided():
    tasks = plan(catalog(), ["tanh.value", "tanh.accuracy"], ["float16"])
    target = make_target("numpy", impl=f"{PLANTED}:tanh_slightly_low")
    by_estimates = run_check(target, tasks, sweeps=replace(SCREENED, decided=2**10))
    ((swept,), (found,)) = by_estimates.sweeps, by_estimates.accuracy
    assert (swept.screen, swept.undecided, swept.audit_failed) == ("float64", 0, 0) and found.exhaustive
    x = np.arange(0x400, 0x4400, dtype=np.uint16).view(np.float16).astype(float)
    exact = np.tanh(x)
    errors = np.abs((exact * (1 - 2.0**-11)).astype(np.float16) - exact) / 2.0 ** (np.floor(np.log2(exact)) - 10)
    assert found.worst_ulp == pytest.approx(errors[exact >= 2.0**-14].max())


def test_the_ci_matrix_has_every_sweep_once_in_few_short_jobs():
    jobs = []
    for entry in matrix(catalog()):
        names, _, to = entry["selection"].partition(" --to ")
        jobs.append([task.signature for task in plan(catalog(), names.split(), to=to.split()) if not obstacle(task)])
    assert sorted(map(str, chain(*jobs))) == sorted(str(task.signature) for task in SWEEPABLE)
    assert max(sum(map(count_inputs, job)) for job in jobs) <= INPUTS_IN_A_JOB
    assert len(jobs) <= 256  # the most that GitHub runs


def test_command(opspec, tmp_path):
    path, numpy = tmp_path / "report.json", ("--target", "numpy", "--jobs", 1, "--exhaustive")
    done = opspec("check", "isinf.nan", "--dtype", "float16,float64", *numpy, "--json", path)
    assert done.status == 0
    assert "swept float16, 65,536 inputs: 65,536 judged by the table; 0 wrong" in done.out
    assert "not swept (more than 2^32 inputs): float64" in done.out
    report = json.loads(path.read_text())
    assert [(item["clause"], item["verdict"]) for item in report["results"]] == [("isinf.nan", "pass")] * 2
    assert [item["inputs"] for item in report["sweeps"]] == [2**16, 0]


def test_a_cast_is_swept_for_each_destination(opspec):
    casts = ("astype", "--dtype", "int8", "--to", "uint8,float8_e5m2,complex64")
    done = opspec("check", *casts, "--target", "numpy", "--jobs", 1, "--exhaustive")
    assert done.status == 0
    assert "swept int8 to float8_e5m2, 256 inputs: 256 decided by the reference; 0 wrong" in done.out
    assert "not swept (a complex result): int8 to complex64" in done.out


@pytest.mark.parametrize("arguments", [("copysign", "--dtype", "float32"), ("tensordot",), ("copysign.grad-x",)])
def test_nothing_to_sweep(opspec, arguments):
    done = opspec("check", *arguments, "--exhaustive")
    assert done.status == 2 and "nothing can be swept" in done.err


def test_an_optional_argument_is_swept_only_where_the_reference_can_judge_every_input():
    tasks = plan(catalog(), ["round"], ["float16", "float32"])
    swept = {task.signature.name for task in tasks if not obstacle(task)}
    assert {"float16", "float16, decimals=3", "float32"} <= swept and "float32, decimals=3" not in swept


def test_an_argument_that_was_swept_is_not_listed_as_unchecked(opspec):
    run = opspec("check", "round", "--dtype", "int8", "--exhaustive", "--jobs", 1)
    assert "swept int8, decimals=-2" in run.out and "not checked: decimals" not in run.out
