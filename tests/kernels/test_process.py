"""The package among its neighbours: imports, threads, forks and floating-point modes."""

import builtins
import inspect
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import spec_impl
from spec_impl.kernels.operators.ordering import TopK
from spec_impl.kernels.operators.quantisation import Blocks
from spec_impl.kernels.runtime.cpu import pages, threads

LONG = torch.arange(-100_000, 100_000)


def run_python(code):
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)


def test_the_package_and_the_reference_load_without_torch():
    run_python(
        "import sys; from spec_impl import reference; assert not {'torch', 'spec_impl.kernels'} & {*sys.modules}"
    )


def test_the_public_names_are_documented_functions():
    names = [name for name in dir(spec_impl) if not name.startswith("_")]
    assert [name for name in names if not hasattr(builtins, name)] == spec_impl.__all__
    assert {"sgn", "tensordot"} <= set(spec_impl.__all__)
    assert not hasattr(spec_impl, "no_such_operator")
    for name in names:
        function = getattr(spec_impl, name)
        result = {"top_k": TopK, "quantize_blocks": Blocks}.get(name, torch.Tensor)
        assert (function.__name__, inspect.signature(function).return_annotation) == (name, result)
        assert function.__doc__
        assert pickle.loads(pickle.dumps(function)) is function
    assert spec_impl.floor_divide(y=2, x=-7).item() == -4


def test_meta_tensors_get_a_shape_and_a_dtype():
    x = torch.ones(2, 3, dtype=torch.int16, device="meta")
    results = spec_impl.remainder(x, 0), spec_impl.tensordot(x, x.T, 1), spec_impl.tensordot(x, 0.5, 0)
    described = [(result.is_meta, result.shape, result.dtype) for result in results]
    assert described == [(True, (2, 3), torch.int16), (True, (2, 2), torch.int16), (True, (2, 3), torch.float32)]


def test_the_thread_count_is_read_at_each_call(three_threads, monkeypatch):
    teams, parallel = [], threads._openmp_parallel
    if not parallel:
        pytest.skip("torch has no OpenMP runtime here")
    monkeypatch.setattr(threads, "_openmp_parallel", lambda *call: (teams.append(call[2]), parallel(*call)))
    for count in (3, 1, 2):
        torch.set_num_threads(count)
        spec_impl.sgn(LONG), spec_impl.sgn(LONG[:100])
    assert teams == [3, 2]


@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
def test_forked_data_loader_workers(three_threads):
    spec_impl.sgn(LONG)  # which starts this process's threads
    loader = torch.utils.data.DataLoader(
        range(2, 6),
        collate_fn=lambda batch: spec_impl.remainder(LONG.int(), batch[0]),
        num_workers=2,
        multiprocessing_context="fork",
        timeout=60,
    )
    assert all(torch.equal(batch, LONG % y) for y, batch in zip(range(2, 6), loader, strict=True))


def test_a_result_large_enough_for_huge_pages():
    result = spec_impl.sgn(torch.tensor([-3], dtype=torch.int8).expand(pages.LARGE_BYTES + 1))
    assert (result.min(), result.max()) == (-1, -1)


@pytest.mark.parametrize("openmp", [True, False], ids=["openmp", "pool"])
def test_several_callers_each_with_several_threads(openmp, three_threads, monkeypatch):
    if not openmp:
        monkeypatch.setattr(threads, "_openmp_parallel", None)
    divisors = range(2, 10)
    with ThreadPoolExecutor(4) as callers:
        results = list(callers.map(lambda y: spec_impl.floor_divide(LONG, y), divisors))
    assert all(torch.equal(result, LONG // y) for result, y in zip(results, divisors, strict=True))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_compiles_and_runs_on_several_threads():
    run_python(
        """
import os, signal, torch, spec_impl
torch.set_num_threads(2)
x = torch.full((200_000,), -7)
spec_impl.sgn(x)
if os.fork() == 0:
    signal.alarm(60)
    os._exit(set(spec_impl.remainder(x, x[0] + 10).tolist()) != {2})
assert os.wait()[1] == 0
"""
    )


def test_subnormals_survive_set_flush_denormal_which_stays_set():
    x, y = torch.tensor([7, 4], dtype=torch.int32).view(torch.float32)
    if not torch.set_flush_denormal(True):
        pytest.skip("this CPU cannot flush subnormals")
    try:
        result, flushed = spec_impl.remainder(x, y), x + y
    finally:
        torch.set_flush_denormal(False)
    assert (result.view(torch.int32).item(), flushed.item()) == (3, 0)


def test_without_torchs_private_functions_the_results_are_the_same():
    run_python(
        """
import operator, torch, spec_impl

def missing(path):
    raise AttributeError(path)

found, operator.attrgetter = operator.attrgetter, missing
import spec_impl.kernels.private
operator.attrgetter = found

x = torch.tensor([-7.0, 7.0], requires_grad=True)
result = spec_impl.sum(spec_impl.multiply(spec_impl.remainder(x, 3), x))
assert (result.item(), torch.autograd.grad(result, x)[0].tolist()) == (-7, [-5, 8])
assert torch.vmap(spec_impl.isnan)(x).tolist() == [False, False]
assert not spec_impl.kernels.frontend.shortcut.PLANS
"""
    )
