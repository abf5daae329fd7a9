"""Any callable reaches the target's process, from a test, a script, a notebook or a module."""

import functools
import importlib.util
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import torch
from torch import nn

from spec_impl.errors import UsageError
from spec_impl.targets.closures import carried, is_compiled
from spec_impl.targets.options import make_target

SCALE = 2.0
X = "torch.tensor([-1.0, 2.0], requires_grad=True)"
RESULTS = f"[item.tolist() for x in [{X}] for out in [impl(x)] for item in (out, *torch.autograd.grad(out.sum(), x))]"


def scaled(x, offset=0.0):
    return x * SCALE + offset


@functools.cache
def factor():
    return SCALE


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(2, 2)

    def forward(self, x):
        return scaled(self.linear(x))

    def twice(self, x):
        return self(self(x))


class Odd(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return scaled(x)

    @staticmethod
    def backward(context, dout):
        return 7 * dout


def shifted(offset):
    return lambda x: x + offset


def marking(graph, inputs, options):
    """A back end whose results show that it has run, and with which options."""
    return lambda *operands: [out + options["mark"] for out in graph(*operands)]


def in_worker(kernel, expression=RESULTS):
    with make_target(impl=carried(kernel)) as target:
        return target.evaluate("", expression)


def here(kernel):
    return eval(RESULTS, {"torch": torch, "impl": kernel})


KERNELS = {
    "function": scaled,
    "closure": shifted(torch.ones(2)),
    "cache": lambda x: x * factor(),
    "partial": functools.partial(scaled, offset=3.0),
    "module": Layer(),
    "module of torch": nn.Sequential(nn.Tanh(), Layer()),
    "method": Layer().twice,
    "apply": Odd.apply,
    "builtin": functools.partial(torch.softmax, dim=0),
    "gelu": nn.functional.gelu,
    "function of torch": nn.functional.silu,
    "method of a tensor": torch.Tensor.exp,
    "operator": torch.ops.aten.sin.default,
}


@pytest.mark.parametrize("name", KERNELS)
def test_a_kernel_gives_what_it_does_here(name, monkeypatch):
    monkeypatch.setitem(globals(), "SCALE", 5.0)
    assert in_worker(KERNELS[name], f"{RESULTS}, 'pytest' in sys.modules") == (here(KERNELS[name]), False)
    assert not is_compiled(KERNELS[name])


def test_compiled_kernels_keep_their_settings(monkeypatch):
    monkeypatch.setitem(globals(), "SCALE", 1.5)
    settings = {"backend": marking, "options": {"mark": 100}, "fullgraph": True}
    in_place = Layer()
    in_place.compile(**settings)
    function, module = torch.compile(scaled, **settings), torch.compile(nn.Sequential(Layer()), **settings)
    kernels = [function, module, in_place, functools.partial(function, offset=1), lambda x: module(x)]
    assert all(map(is_compiled, [*kernels, nn.Sequential(module), module.forward]))
    breaks = torch.compile(lambda x: print(x), backend="eager", fullgraph=True)
    inductor = torch.compile(scaled, mode="max-autotune", dynamic=True)
    with make_target(impl=carried(lambda: (kernels, breaks, inductor))) as target:
        found = target.evaluate("kernels, breaks, inductor = impl()", f"[{RESULTS} for impl in kernels]")
        assert found == list(map(here, kernels)) and all(min(out) > 90 for out, _ in found)
        assert "Unsupported" in target.evaluate("", f"breaks({X})").message
        assert target.evaluate("", "inductor.get_compiler_config()['max_autotune']") is True
        assert target.evaluate("", f"{__name__!r} in sys.modules") is False


SCRIPT = """
from spec_impl.targets.closures import carried
from spec_impl.targets.options import make_target

open("has run", "x").close()  # which raises the second time
SCALE = 2

def scaled(x):
    return x * SCALE

class Layer:
    def __call__(self, x):
        return scaled(x)

SCALE = 3
for kernel in (scaled, Layer()):
    with make_target("numpy", impl=carried(kernel)) as target:
        print(target.evaluate("", "impl(5)"))
"""


@pytest.mark.parametrize("command", [["mine.py"], ["-c", "exec(open('mine.py').read())"], ["-c", "import mine"]])
def test_a_file_that_starts_a_check_runs_once(command, tmp_path):

    (tmp_path / "mine.py").write_text(SCRIPT)
    run = subprocess.run([sys.executable, *command], cwd=tmp_path, capture_output=True, text=True)
    assert run.stdout.split() == ["15", "15"], run.stderr


@pytest.fixture
def imported(tmp_path, monkeypatch):
    """Makes a module of the user's from its source."""
    monkeypatch.syspath_prepend(tmp_path)

    def load(source):
        (tmp_path / "carried_kernels.py").write_text(source)
        return importlib.import_module("carried_kernels")

    yield load
    sys.modules.pop("carried_kernels", None)


def test_an_imported_module_keeps_the_globals_that_the_caller_has_changed(imported):
    module = imported(
        "import threading\nLOCK, SIZES = threading.Lock(), {'block': 1}\n"
        "def helper(x): return x\ndef kernel(x):\n with LOCK: return helper(x) * SIZES['block']"
    )
    module.SIZES["block"], module.helper = 64, lambda x: x + 1
    assert in_worker(module.kernel, "impl(1)") == in_worker(lambda x: module.kernel(x), "impl(1)") == 128


@pytest.mark.parametrize("constants", ["", "SIZE = 1\n"])
def test_the_repro_of_an_imported_function_runs_its_file_as_it_is_later(imported, constants):
    module = imported(f"{constants}def kernel(): return 'wrong'")
    function = carried(module.kernel)
    Path(module.__file__).write_text("def kernel(): return 'put right'")
    with make_target(impl=function) as target:
        assert target.evaluate("", "impl()") == "put right"


def test_an_extension_that_no_import_finds(tmp_path):
    import cmath

    if not hasattr(cmath, "__file__"):
        pytest.skip("this Python has cmath built in")
    spec = importlib.util.spec_from_file_location("absent.cmath", shutil.copy(cmath.__file__, tmp_path))
    extension = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(extension)
    assert in_worker(lambda: (extension.sqrt(-4), extension.__file__), "impl()") == (2j, spec.origin)


def test_what_cannot_be_pickled_is_named():
    lock = threading.Lock()
    with pytest.raises(UsageError, match=r"cannot be sent .*lock"):
        carried(lambda x: lock and x)
