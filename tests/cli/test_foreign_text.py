"""No text from a target can start a line of its own in a report, or steer the terminal."""

import pytest

LIBRARY = r"""
import types, numpy as np
FORGED = "1\nforged\t\x1b[2J\u2028"
__version__ = FORGED
globals()["helper" + FORGED] = lambda x: x

def sgn(x):
    return types.SimpleNamespace(dtype=types.SimpleNamespace(name=FORGED), shape=x.shape)

def negative(x):
    raise NotImplementedError("no\tway\x07" + FORGED)
"""


@pytest.mark.parametrize("arguments", ["check sgn negative --jobs 1", "explain sgn 1"])
def test_versions_names_and_reasons(opspec, tmp_path, arguments):
    (tmp_path / "mine.py").write_text(LIBRARY)
    setup = r"import numpy; numpy.__version__ = '2\nforged'"
    run = opspec(
        *arguments.split(), "--dtype", "int8", "--target", "numpy", "--setup", setup, "--impl", tmp_path / "mine.py"
    )
    assert run.status == 1 and r"1\nforged\t\x1b[2J" in run.out
    assert all(line.isprintable() and not line.lstrip().startswith("forged") for line in run.out.split("\n"))
