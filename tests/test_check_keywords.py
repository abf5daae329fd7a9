"""The keywords of `spec_impl.testing.check` are the options of the command."""

import inspect
import subprocess
import sys

import numpy as np
import pytest

from spec_impl import testing
from spec_impl.cli import check as command
from spec_impl.errors import UsageError
from spec_impl.results import read_report

SMALL = {"target": "numpy", "dtype": "int8"}


def test_every_option_is_a_keyword():
    keywords = {*inspect.signature(testing.check).parameters, *inspect.signature(testing._prepared).parameters}
    assert set(inspect.signature(command.check).parameters) - {"context"} <= keywords


def test_files_and_a_baseline(tmp_path):
    def sgn(wrong):
        return lambda x: np.where(wrong(x), 7, np.sign(x)).astype(x.dtype)

    files = {name: str(tmp_path / name) for name in ("json", "junit", "markdown")}
    first = testing.check("sgn", impl=sgn(lambda x: x == 3), jobs=1, **files, **SMALL)
    assert not first.ok and read_report(tmp_path / "json").has_faults
    assert "sgn.positive" in (tmp_path / "junit").read_text() and "sgn.positive" in (tmp_path / "markdown").read_text()
    assert testing.check("sgn", impl=sgn(lambda x: x == 3), baseline=files["json"], **SMALL).ok
    assert not testing.check("sgn", impl=sgn(lambda x: abs(x) == 3), baseline=files["json"], **SMALL).ok


def test_jobs_in_a_script_with_no_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(
        "from spec_impl.testing import check\n"
        "print(check('negative', impl=lambda x: -x, target='numpy', dtype='int8,int16', jobs=2).ok)"
    )
    run = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("True\n", "")


@pytest.mark.parametrize("keywords", [{"jobs": 0}, {"seed": -1}, {"timeout": -1}, {"decide": 5}])
@pytest.mark.parametrize("function", [testing.check, testing.clause_tests])
def test_values_that_the_command_refuses(function, keywords):
    with pytest.raises(UsageError, match=next(iter(keywords))):
        function("sgn", **SMALL, **keywords)


def test_a_large_call_that_was_not_made_is_not_ok(monkeypatch):
    monkeypatch.setattr("spec_impl.sweep.large.available_memory", lambda: 2**20)
    with pytest.raises(UsageError, match="no large array was checked"):
        testing.check("sgn", large=True, **SMALL)
