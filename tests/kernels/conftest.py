import pytest
import torch

from spec_impl.kernels.frontend import shortcut
from spec_impl.kernels.runtime import cpu, cuda, launch, machine
from spec_impl.kernels.runtime.cpu import scatter
from spec_impl.kernels.runtime.cuda import driver
from spec_impl.kernels.runtime.rows import launch as row_launch
from spec_impl.kernels.runtime.rows.layout import Appetite


@pytest.fixture
def fresh_plans():
    forget_plans()
    yield
    forget_plans()


@pytest.fixture
def three_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


def forget_plans():
    launch.plan.cache_clear()
    launch.plan_into.cache_clear()
    row_launch.plan.cache_clear()
    shortcut.PLANS.clear()


@pytest.fixture
def short_segments(monkeypatch, fresh_plans):
    """Split rows of a few hundred elements, as far longer ones are split."""
    for module in (cpu.rows, cuda.rows):
        monkeypatch.setattr(module, "_APPETITE", Appetite(tasks=12, elements=64))


@pytest.fixture
def fake_driver(monkeypatch, fresh_plans):
    """Send CPU tensors down the CUDA path, to a driver that simulates the grid."""
    pytest.importorskip("cuda.bindings")
    from kernels import fake_gpu

    fake = fake_gpu.FakeDriver()
    monkeypatch.setattr(driver, "_api", lambda: fake)
    monkeypatch.setattr(driver, "assembly", fake_gpu.recording_assembly)
    monkeypatch.setattr(driver, "current_stream", lambda index: 70 + (index or 0))
    monkeypatch.setitem(launch.BACKENDS, "cpu", cuda)
    yield fake
    for cached in (driver._primary_context, cuda.elementwise._program, cuda.matmul._program, cuda.rows._program):
        cached.cache_clear()


@pytest.fixture
def baseline_cpu(monkeypatch, fresh_plans):
    """Compile for the oldest CPU of this architecture: on x86-64, one without FMA, SSE4.1 or F16C."""
    host = machine.host()
    baseline = machine.Machine(host.triple, "x86-64" if host.is_x86 else "generic")
    for module in (cpu.elementwise, cpu.matmul, cpu.rows, scatter):
        monkeypatch.setattr(module, "host", lambda: baseline)


@pytest.fixture(params=["cpu", "baseline", "simulated-gpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    """Each way of running a kernel, as the device to put its tensors on."""
    if request.param == "cuda":
        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA GPU")
        return "cuda"
    if fixture := {"baseline": "baseline_cpu", "simulated-gpu": "fake_driver"}.get(request.param):
        request.getfixturevalue(fixture)
    return "cpu"
