"""What test_devices.py tries with stand-ins, on a real GPU."""

import importlib.util
from pathlib import Path

import numpy as np
import pytest
import torch
from checking import catalog

from spec_impl.calls import Call, Operand
from spec_impl.check import plan
from spec_impl.formats import DTYPES
from spec_impl.stages import run_check
from spec_impl.targets.options import make_target

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")]
KERNELS = Path(__file__).with_name("gpu_kernels.py")


def require(package):
    """Without importing it, since only the workers should hold a GPU's memory."""
    if not importlib.util.find_spec(package):
        pytest.skip(f"needs {package}")


def sgn_of(value):
    fmt = DTYPES["int8"]
    return Call("sgn", {"x": Operand(fmt, np.full((1, 1, 1), value))}, fmt, (1,))


@pytest.mark.parametrize(
    ("kernel", "package", "device", "kind", "words"),
    [
        ("with_triton", "triton", "cuda", "crash", "illegal memory access"),
        ("with_cupy", "cupy", "cpu", "crash", "illegal memory access"),
        ("with_an_assertion", "torch", "cuda", "crash", "device-side assert"),
        ("with_a_message_of_its_own", "torch", "cpu", "crash", "no longer worked"),
        ("with_too_much_memory", "torch", "cuda", "crash", "out of memory"),
        ("with_a_harmless_exception", "torch", "cpu", "error", "not this one"),
    ],
)
def test_a_fault_in_the_first_call_costs_only_that_call(kernel, package, device, kind, words):
    require(package)
    with make_target(impl=f"{KERNELS}:{kernel}", device=device, timeout=120) as target:
        trouble = target.run(sgn_of(-77)).trouble
        assert trouble.kind == kind and words in trouble.message, trouble
        assert target.run(sgn_of(-5)).ranks("out").item() == -1


def test_cupy_as_an_array_api_namespace():
    require("cupy")
    report = run_check(make_target("array-api:cupy", device="cuda"), plan(catalog(), ["sgn"], ["int8"]))
    passed = {result.clause for result in report.results if result.verdict == "pass"}
    assert report.ok and passed >= {"sgn.negative", "sgn.positive", "conventions.device"}


def test_three_jax_workers_share_a_gpu(monkeypatch):
    require("jax")
    monkeypatch.delenv("XLA_PYTHON_CLIENT_PREALLOCATE", raising=False)
    with make_target("jax", device="cuda") as target:
        memory = target.evaluate("", "device.memory_stats()")
    assert memory["pool_bytes"] < memory["bytes_limit"] / 10
    tasks = plan(catalog(), ["sgn.positive"], ["int8,int16,uint8"])
    report = run_check(make_target("jax", device="cuda"), tasks, jobs=3)
    assert [result.verdict for result in report.results] == ["pass"] * 3
