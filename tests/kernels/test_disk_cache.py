"""Compiled code that is kept in SPEC_IMPL_CACHE."""

import ctypes

import pytest

from spec_impl.kernels.runtime import machine
from spec_impl.kernels.runtime.cuda.grid import GPU
from spec_impl.kernels.runtime.disk_cache import cached


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SPEC_IMPL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def returning(number):
    return f"define i32 @constant() {{ ret i32 {number} }}"


def result_in_a_new_engine(module, monkeypatch):
    """As a new process would get it."""
    engine = machine._engine.__wrapped__(machine.host())
    with monkeypatch.context() as patch:
        patch.setattr(machine, "_engine", lambda _: engine)
        patch.setattr(machine, "_addresses", {})
        return ctypes.CFUNCTYPE(ctypes.c_int)(machine.load_function(machine.host(), module, "constant"))()


def test_kept_code_runs_and_is_not_compiled_again(folder, monkeypatch):
    # An engine owns its target machine, and frees it.
    monkeypatch.setattr(machine, "_target", machine._target.__wrapped__)
    assert [result_in_a_new_engine(returning(number), monkeypatch) for number in (1, 2)] == [1, 2]
    monkeypatch.setattr(machine, "_optimised", None)
    assert [result_in_a_new_engine(returning(number), monkeypatch) for number in (1, 2)] == [1, 2]


def test_each_machine_has_its_own_code(folder):
    assert ".visible" not in machine.assembly(machine.host(), returning(1))
    assert ".visible" in machine.assembly(GPU, returning(1))


@pytest.mark.parametrize("length", [0, -1])
def test_a_file_that_was_cut_short_is_replaced(folder, length):
    cached("name", lambda: b"first")
    (folder / "name").write_bytes((folder / "name").read_bytes()[:length])
    assert cached("name", lambda: b"second") == b"second"
    assert cached("name", lambda: b"third") == b"second"


def test_a_folder_that_cannot_be_made_is_no_error(folder):
    folder.touch()
    assert cached("name", lambda: b"code") == b"code"


def test_nothing_is_kept_unless_a_folder_is_named(monkeypatch):
    monkeypatch.delenv("SPEC_IMPL_CACHE")
    assert [cached("name", lambda code=code: code) for code in (b"first", b"second")] == [b"first", b"second"]
