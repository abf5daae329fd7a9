"""Faults that break a device, and memory that runs out, with stand-ins on the CPU. test_gpu.py has the real ones."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from checking import catalog, check_task, verdicts

from spec_impl.calls import Call, Operand
from spec_impl.check import plan
from spec_impl.errors import UsageError
from spec_impl.formats import DTYPES
from spec_impl.results import FAULTS
from spec_impl.stages import run_check
from spec_impl.sweep.share import Limits
from spec_impl.targets.options import make_target

ILLEGAL = 'RuntimeError("CUDA error: an illegal memory access was encountered")'
UNKNOWN = 'RuntimeError("status 9")'
NO_MEMORY = 'RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")'
DRIVER = """
int fault;
int cuDeviceGetCount(int *count) { *count = 2; return 0; }
int cuDeviceGet(int *device, int number) { *device = number; return 0; }
int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) { *active = device == 1; return 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { return device != 1; }
int cuCtxPushCurrent_v2(void *context) { return 0; }
int cuCtxPopCurrent_v2(void **context) { return 0; }
int cuCtxSynchronize(void) { return fault; }
"""


@pytest.fixture(autouse=True)
def cupy(tmp_path, monkeypatch):
    shutil.copy(Path(__file__).with_name("fake_cupy.py"), tmp_path / "cupy.py")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)


def numpy_with(function, condition, act, **options):
    """NumPy as a framework, whose exceptions may be refusals, with one function that misbehaves."""
    setup = f"""
import cupy, os, numpy as np
def once(): return not os.path.exists("done") and not os.mkdir("done")
def changed(x, *others, right=np.{function}, **keywords):
    if np.any({condition}):
        {act}
    return right(x, *others, **keywords)
np.{function} = changed
"""
    return make_target("numpy", setup=[setup], **options)


def sgn_of(value):
    fmt = DTYPES["int8"]
    return Call("sgn", {"x": Operand(fmt, np.full((1, 1, 1), value))}, fmt, (1,))


def results_of(target, operator="sgn", dtype="int8"):
    with target:
        return check_task(target, operator, dtype)


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (ILLEGAL, "crash"),
        ('RuntimeError("cudaErrorIllegalAddress: oh")', "crash"),
        ('RuntimeError("CUDA_ERROR_LAUNCH_FAILED: unspecified launch failure")', "crash"),
        ('RuntimeError("Triton Error [CUDA]: misaligned address")', "crash"),
        ('RuntimeError("Triton Error [HIP]:  Code: 700")', "crash"),
        (f"NotImplementedError() from {ILLEGAL}", "crash"),
        (NO_MEMORY, "crash"),
        (f"NotImplementedError() from {NO_MEMORY}", "crash"),
        ("MemoryError()", "crash"),
        ('SystemError("(Fatal) Null autograd_meta")', "crash"),
        ('RuntimeError("RESOURCE_EXHAUSTED: while running")', "crash"),
        ('RuntimeError("DefaultCPUAllocator: can\'t allocate memory")', "crash"),
        ('RuntimeError("CUDA error: CUBLAS_STATUS_NOT_SUPPORTED when calling `cublasGemmEx`")', "error"),
        ('NotImplementedError("such rows would run out of memory")', "error"),
        (UNKNOWN, "error"),
    ],
)
def test_known_messages(error, kind):
    with numpy_with("sign", "x == 7", f"raise {error}") as target:
        worker = target.start()
        assert target.run(sgn_of(7)).trouble.kind == kind
        assert worker.alive == (kind == "error")
        assert not target.run(sgn_of(1)).trouble


@pytest.mark.parametrize("error", [ILLEGAL, NO_MEMORY])
@pytest.mark.parametrize(("operator", "function"), [("sgn", "sign"), ("max", "max"), ("matmul", "matmul")])
def test_a_fault_in_the_first_call_alone_is_a_crash_and_the_run_goes_on(error, operator, function):
    results = results_of(numpy_with(function, "once()", f"raise {error}"), operator)
    assert len(verdicts(results, "crash")) == 1 and verdicts(results, "pass")


@pytest.mark.parametrize("error", [ILLEGAL, NO_MEMORY])
def test_a_fault_is_not_the_exception_that_a_clause_wants(error):
    act = f"""
        try: right(x, *others, **keywords)
        except ValueError: raise {error} from None"""
    results = results_of(numpy_with("matmul", "True", act), "matmul")
    assert verdicts(results, "crash") == {"matmul.mismatch"}


def test_a_crash_that_only_a_long_array_meets_once_is_kept():
    results = results_of(numpy_with("sign", "np.size(x) > 2**20 and once()", f"raise {NO_MEMORY}"), dtype="int32")
    assert verdicts(results, *FAULTS) == {"conventions.layouts"}
    assert "out of memory" in results["conventions.layouts"].counterexample.got["text"]


@pytest.mark.parametrize(("function", "value"), [("sign", -77), ("sign", 1), ("asarray", -77)])
def test_the_device_is_asked_whether_it_works(function, value):
    setup = f"""
import cupy
def changed(x, right=cupy.{function}):
    values = getattr(x, "values", x)
    return cupy.break_device({UNKNOWN}) if values.dtype == "int8" and (values == {value}).any() else right(x)
cupy.{function} = changed
"""
    with make_target("array-api:cupy", setup=[setup]) as target:
        assert target.run(sgn_of(value)).trouble.kind == "crash"
        results = check_task(target, "sgn", "int8")
    assert verdicts(results, "crash") == {"sgn.negative" if value < 0 else "sgn.positive"}
    assert results["sgn.zero"].verdict == "pass"


def test_a_kernel_that_moves_its_operands_to_a_device_itself():
    act = f"cupy.break_device({UNKNOWN}) if np.any(x == -77) else cupy.asarray(x)"
    results = results_of(numpy_with("sign", "True", act))
    assert verdicts(results, *FAULTS) == verdicts(results, "crash") == {"sgn.negative"}
    assert "no longer worked" in results["sgn.negative"].counterexample.got["text"]


@pytest.mark.parametrize(("fault", "kind"), [(700, "crash"), (0, "error")])
def test_the_driver_is_asked_even_if_no_call_has_worked(tool, fault, kind):
    Path("driver.c").write_text(DRIVER)
    subprocess.run([tool("cc"), "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-odriver.so", "driver.c"], check=True)
    act = f'import ctypes; ctypes.c_int.in_dll(ctypes.CDLL("./driver.so"), "fault").value = {fault}; raise {UNKNOWN}'
    with numpy_with("sign", "True", act) as target:
        assert target.run(sgn_of(1)).trouble.kind == kind


@pytest.mark.parametrize("act", [f"raise {NO_MEMORY}", f"cupy.break_device({UNKNOWN})"])
def test_a_sweep_does_not_take_a_fault_for_a_permitted_exception(act):
    setup = f"""
import cupy, numpy as np
def floor_divide(*operands):
    x, y = map(cupy._host, operands)
    if np.size(x) == np.size(y) == 1 and (x, y) == (93, 0): {act}
    if np.any(y == 0): raise ZeroDivisionError
    return cupy.ndarray(x // y)
cupy.floor_divide = floor_divide
"""
    tasks = plan(catalog(), ["floor_divide"], ["uint8"])
    assert not run_check(make_target("array-api:cupy", setup=[setup]), tasks).has_faults
    report = run_check(make_target("array-api:cupy", setup=[setup]), tasks, sweeps=Limits())
    (crash,) = [result for result in report.results if result.verdict in FAULTS]
    assert (crash.verdict, crash.counterexample.call) == ("crash", "floor_divide(93, 0)")


@pytest.mark.parametrize(("given", "seen"), [(None, "false"), ("true", "true")])
def test_workers_claim_no_gpu_memory_in_advance_unless_told_to(monkeypatch, given, seen):
    monkeypatch.delenv("TF_FORCE_GPU_ALLOW_GROWTH", raising=False)
    monkeypatch.delenv("XLA_PYTHON_CLIENT_PREALLOCATE", raising=False)
    if given:
        monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", given)
    with make_target("numpy", setup=["import os; at_first = dict(os.environ)"]) as target:
        environment = target.evaluate("", "at_first")
    assert (environment["XLA_PYTHON_CLIENT_PREALLOCATE"], environment["TF_FORCE_GPU_ALLOW_GROWTH"]) == (seen, "true")


@pytest.mark.parametrize(("operator", "dtype"), [("sgn", "int8"), ("clip", "int8"), ("var", "float32")])
def test_cupy_is_called_by_its_own_signatures(operator, dtype):
    results = run_check(make_target("array-api:cupy", device="cuda:1"), plan(catalog(), [operator], [dtype])).results
    reasons = [reason for item in results for reason in (item.reason, *item.refused.values())]
    assert any(item.clause == "conventions.device" and item.verdict == "pass" for item in results)
    assert not any(item.verdict == "error" for item in results) and not any("argument" in text for text in reasons)


@pytest.mark.parametrize("device", ["cuda:2", "mps"])
def test_a_device_that_cupy_lacks(device):
    with make_target("array-api:cupy", device=device) as target, pytest.raises(UsageError, match="cannot use the"):
        target.start()


@pytest.mark.parametrize("namespace", ["array_api_strict", "numpy"])
def test_the_array_api_adapter_needs_no_device_argument_in_numpy(namespace):
    setup = "import numpy, array_api_strict; numpy.from_dlpack = lambda x, /, new=numpy.from_dlpack: new(x)"
    results = results_of(make_target(f"array-api:{namespace}", setup=[setup]))
    assert results["sgn.negative"].verdict == "pass" and not verdicts(results, *FAULTS)
