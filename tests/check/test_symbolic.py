"""The clauses about compilers, on real rules and wrong ones."""

import pytest
from catalogue.compilers import FOLD, REWRITE, SHORTCUTS, rule
from checking import catalog, repro_fails

from spec_impl.check import Checker, plan
from spec_impl.check.compilers import check_compiler
from spec_impl.targets.frameworks.numpy import NumPy
from spec_impl.targets.frameworks.torch import Torch
from spec_impl.targets.libraries import Library, UserFunction
from spec_impl.targets.options import make_target
from spec_impl.targets.symbolic import COMPILERS, Compiler, compiler_of


@pytest.fixture(scope="module")
def check():
    """Any rule can be hosted by a NumPy worker, which starts quickly."""

    def results_of(compiler):
        (task,) = plan(catalog(), [FOLD, REWRITE])
        checker = Checker(target, task.signature, task.wanted, seed=0)
        with pytest.MonkeyPatch.context() as patch:
            patch.setitem(COMPILERS, "numpy", compiler if isinstance(compiler, Compiler) else Compiler("a", compiler))
            check_compiler(checker, task.wanted)
        return {clause.id: result for clause, result in checker.results.items()}

    with make_target("numpy") as target:
        yield results_of


def verdicts(results):
    return results[FOLD].verdict, results[REWRITE].verdict


def test_our_rule_passes(check):
    assert verdicts(check(COMPILERS["spec_impl"])) == ("pass", "pass")


def test_torch_merges_divisions_that_it_must_not(check):
    results = check(COMPILERS["torch"])
    assert verdicts(results) == ("pass", "fail")
    assert results[REWRITE].counterexample.call == "(a // 2) // -2 at a = 1"
    assert repro_fails(results[REWRITE])
    assert not repro_fails(results[REWRITE], (COMPILERS["torch"].source, COMPILERS["spec_impl"].source))


@pytest.mark.parametrize("name", SHORTCUTS)
def test_a_wrong_rule_is_caught_and_its_script_shows_it(check, name):
    condition, shortcut, clause = SHORTCUTS[name]
    source = rule(condition, shortcut)
    results = check(source)
    assert {result.clause for result in results.values() if result.verdict != "pass"} == {clause}
    assert results[clause].verdict == "fail"
    assert repro_fails(results[clause])
    assert not repro_fails(results[clause], (source, COMPILERS["spec_impl"].source))


def test_giving_up_is_neither_a_fault_nor_a_pass(check):
    results = check(Compiler("a", "def div(x, y): return None", has_symbols=False))
    assert verdicts(results) == ("not-run", "unsupported")
    assert "unknown" in results[FOLD].reason


def test_rejecting_negative_data_is_an_error(check):
    result = check(Compiler("a", rule("x.is_negative", "[][0]"), has_symbols=False))[FOLD]
    assert result.verdict == "error"
    assert repro_fails(result)


def test_a_crash_is_a_verdict(check):
    assert verdicts(check(rule("x == -1", "__import__('os')._exit(3)")))[0] == "crash"


def test_an_absent_interface_is_unsupported(check):
    results = check("from numpy import FloorDiv as div")
    assert verdicts(results) == ("unsupported", "unsupported")
    assert "ImportError" in results[FOLD].reason


def test_only_a_frameworks_own_compiler_is_asked(tmp_path):
    assert compiler_of(Torch())
    assert not compiler_of(Torch(impl=UserFunction(Library(tmp_path / "mine.py"), "floor_divide")))
    assert not compiler_of(NumPy())


def test_the_command(opspec):
    result = opspec("check", FOLD, REWRITE, "--target", "torch")
    assert result.status == 1
    assert "(a // 2) // -2 at a = 1  [int64, in FloorDiv]" in result.out
