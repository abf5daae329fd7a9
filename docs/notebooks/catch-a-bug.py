# %% [markdown]
# # Catch a bug in a kernel
#
# This notebook writes a complex `sgn` that passes an ordinary test, lets opspec find what is wrong with it, and fixes
# it. Every output below was produced when the site was built. To run it yourself, use
# `python docs/notebooks/catch-a-bug.py`, or open that file in Jupyter with jupytext.
#
# ## A kernel and its test
#
# The sign of a complex number is x/|x|, and that of 0 is 0. The kernel goes in a file, where opspec can load it.

# %%
import json
import runpy
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from spec_impl import reference
from spec_impl.formats import FLOAT32, Complex, Real

folder = TemporaryDirectory()
kernel = Path(folder.name, "kernel.py")
kernel.write_text("""
import numpy as np

def sgn(x):
    size = np.where(x == 0, 1, abs(x))
    return x.real / size + 1j * (x.imag / size)
""")
sgn = runpy.run_path(str(kernel))["sgn"]

# %% [markdown]
# The usual test compares it with a trusted function on random numbers, and it passes.

# %%
x = np.random.default_rng(0).standard_normal(200_000, np.float32).view(np.complex64)
assert np.allclose(sgn(x), np.sign(x))
print(f"{x.size:,} results agree with NumPy")

# %% [markdown]
# ## Check it against a clause
#
# A clause is one rule of the specification. `--impl` checks our function against
# [`sgn.complex-finite`](../../specs/0002-sgn/#sgn.complex-finite). The exit status is 1 if the clause is broken.

# %%
report = Path(folder.name, "report.json")


def check():
    command = [sys.executable, "-m", "spec_impl", "check", "sgn.complex-finite"]
    command += ["--target", "numpy", "--impl", f"{kernel}:sgn"]
    command += ["--dtype", "complex64", "--json", report]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        raise RuntimeError(done.stderr)
    print(done.stdout, end="")
    return done.returncode


assert check() == 1

# %% [markdown]
# ## See why
#
# The report holds that counterexample. opspec's reference computes exactly, with no overflow or underflow.
# So it can show what |x| should have been.

# %%
example = json.loads(report.read_text())["results"][0]["counterexample"]
value = np.complex64(example["inputs"]["x"]["text"])
exact = Complex(Real.of(float(value.real)), Real.of(float(value.imag)))
direction = reference.functions()["sgn"](exact)

print(f"|x|              {float(abs(exact)):.4g}")
print(f"|x| in float32   {float(FLOAT32.nearest(abs(exact))):.4g}")
print(f"sgn(x)           {complex(*map(float, direction.parts)):.4f}")

# %% [markdown]
# At either end of its range, float32 cannot hold |x|: it overflows, or it is subnormal and loses digits. Random test
# data never comes near those ends, but the checker tries them on purpose.
#
# The counterexample includes a script that needs only NumPy and the kernel. It fails until the kernel is fixed, so it
# can go into a bug report or a test suite.

# %%
print(example["repro"].replace(folder.name, "."))


# %%
def reproduce():
    script = [sys.executable, "-c", example["repro"]]
    done = subprocess.run(script, capture_output=True, text=True)
    return done.stderr.splitlines()[-1] if done.returncode else "passes"


print(reproduce())

# %% [markdown]
# ## Fix it
#
# Scaling x does not change its sign. So first multiply both parts by a power of two that brings the larger one near 1.
# That changes none of its digits.

# %%
kernel.write_text("""
import numpy as np

def sgn(x):
    _, exponent = np.frexp(np.maximum(abs(x.real), abs(x.imag)))
    real, imag = np.ldexp(x.real, -exponent), np.ldexp(x.imag, -exponent)
    size = np.where(x == 0, 1, np.hypot(real, imag))
    return real / size + 1j * (imag / size)
""")
assert check() == 0
assert reproduce() == "passes"
folder.cleanup()

# %% [markdown]
# That fixes one clause in one dtype. `opspec check sgn` tries them all: infinities, NaNs, signed zeros, real numbers
# and gradients. [Checking an operator](../../checking/) has the other options.
