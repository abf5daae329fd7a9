"""Checking entries, one after another, in a single worker."""

import atexit
import os
import sys
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache
from types import MappingProxyType
from unittest import mock

from checking import repro_fails, taken_as_steady, with_effort

from catalogue import entries
from spec_impl.budget import Effort
from spec_impl.check import check_task, plan
from spec_impl.results import FAULTS, Stage, merge
from spec_impl.spec.catalog import SPECS, Catalog
from spec_impl.spec.model import BY_ARRAY, BY_ELEMENT, SHARED
from spec_impl.targets.frameworks.torch import SpecImpl, Torch
from spec_impl.targets.libraries import UserFunction
from spec_impl.targets.options import make_target
from spec_impl.terms import Terms

SEED = int(os.environ.get("OPSPEC_TEST_SEED", 0))
BY_FORMULA = {f"conventions.{slug}" for slug in ("formula", "grad-formula", "finite", "bias", "fair-rounding")}
_ABOUT_LAYOUTS = {"call_forms", "conventions", "models", "views"}  # modules whose faults need certain sizes or views


@dataclass(frozen=True)
class _WithEntry(Torch):
    entry: UserFunction | None = None

    def definitions(self):
        return self.entry.definition()


class _Promoting(_WithEntry):
    """An entry for `promotion` stands in front of every operator, and is given the one to apply."""

    def expression(self, call):
        return f"impl({self.function(call.operator)}, x, y)"


class _InPlace(_WithEntry):
    """spec_impl, with an entry for its in-place method."""

    def expression(self, call):
        is_in_place = call.destination and call.destination.is_in_place
        return f"impl({', '.join(call.arguments())})" if is_in_place else SpecImpl().expression(call)

    def imports(self):
        return SpecImpl().imports()

    def lacks_symbols(self):
        return "the entry stands for a method"


class _InValues(_WithEntry):
    """The entry gets the inputs that a framework's function does, which are fewer than a user's function gets."""

    keywords = MappingProxyType({})

    def spell_call(self, call, arguments):
        return f"impl({', '.join(arguments)})"


class _BySymbol(_InPlace):
    """spec_impl, with an entry for each use of its symbol."""

    def expression(self, call):
        if not call.symbol:
            return super().expression(call)
        return f"{'x.copy_' if call.destination else ''}(impl({', '.join(call.arguments())}))"

    def lacks_destination(self, is_in_place):
        return "the entry stands for a symbol"

    def lacks_symbols(self):
        return ""


def _adapter(entry):
    if entry.function.name.startswith("symbol_"):
        return _BySymbol(entry=entry.function)
    if entry.operator == "promotion":
        return _Promoting(entry=entry.function)
    if entry.is_about_values:
        return _InValues(entry=entry.function, sends_views=False)
    return _InPlace(entry=entry.function) if entry.function.name.endswith("_") else Torch(impl=entry.function)


@cache
def results_of(entry):
    target = _target()
    target.adapter, target.terms = _adapter(entry), Terms(allow=(*entry.variants, *entry.allow.split()))
    lines = [
        f"USER_FILES = [{str(entry.function.library.path)!r}]",
        *target.adapter.imports(),
        *target.adapter.definitions(),
    ]
    assert target.evaluate("\n".join(lines), "None") is None
    with _with_enough_effort(entry), _shrinking(entry), taken_as_steady() if _is_pure(entry) else nullcontext():
        found = Stage(_until_caught(entry, target))
    merged = merge({}, SEED, [found], {result.key for result in found.results})
    return {result.clause: result for result in merged.results}


def failure(name, clause, dtype=None):
    """The result at `clause` of the entry whose function has this name."""
    (entry,) = [
        entry
        for entry in entries()
        if entry.function.name == name and clause in entry.breaks and dtype in (None, entry.dtype)
    ]
    return results_of(entry)[clause]


def passes_with_spec_impl(result):
    if result.op == "promotion":
        name = result.counterexample.call.partition("(")[0]
        return not repro_fails(result, (f"impl(torch.{name}, ", f"__import__('spec_impl').{name}("))
    if result.clause == "conventions.in-place":
        return not repro_fails(result, ("impl(", f"torch.Tensor.{result.op}_("))
    if result.clause.startswith("conventions.out") and _catalog().operator(result.op).kind not in BY_ELEMENT:
        copying = f"(lambda *given, out, **named: out.copy_(__import__('spec_impl').{result.op}(*given, **named)))("
        return not repro_fails(result, ("impl(", copying))
    if result.op == "geometric_mean":
        return not repro_fails(result, ("impl(", "__import__('catalogue.conventions').conventions.geometric_mean("))
    return not repro_fails(result, ("impl(", f"__import__('spec_impl').{result.op}("))


def _until_caught(entry, target):
    """Checks one setting of the parameters after another, and stops once a wrong entry has broken all its clauses."""
    results = []
    for task in _tasks(entry):
        results += check_task(target, _narrowed(entry, task), SEED).results
        broken = {result.clause for result in results if result.verdict in ("warn", *FAULTS)}
        if entry.breaks and entry.breaks <= broken and not entry.is_ordinary:
            break
    return results


def _is_pure(entry):
    """An entry that reads stale memory says so, and one that keeps state or races breaks a shared clause."""
    return entry.repeats and not any(name.startswith(f"{SHARED}.") for name in entry.breaks - BY_FORMULA)


def _with_enough_effort(entry):
    """An entry for an array operator gets what its module says that it needs.

    An elementwise entry gets a user's whole check, unless a light one must catch it: its fault is only in its values.
    """
    if entry.is_gross:
        return with_effort(Effort.QUICK, BY_ELEMENT)
    module = entry.function.library.path.stem
    is_easy = entry.breaks and _is_pure(entry) and not entry.is_about_values and module not in _ABOUT_LAYOUTS
    effort = getattr(sys.modules[f"catalogue.{module}"], "EFFORT", Effort.LIGHT)
    return with_effort(effort, {*BY_ARRAY, *BY_ELEMENT} if is_easy else BY_ARRAY)


def _shrinking(entry):
    """Each try encloses a formula anew, which for a long one takes most of a check's time."""
    is_brief = getattr(sys.modules[f"catalogue.{entry.function.library.path.stem}"], "SHRINKS_LITTLE", False)
    return mock.patch("spec_impl.check.shrinking._MOST_TRIES", 2) if is_brief else nullcontext()


def _tasks(entry):
    dtype, *to = entry.dtype.split(" to ")
    return plan(_catalog(), [entry.operator], [dtype], to)


def _narrowed(entry, task):
    """Leaves out the gradients unless they are the point."""
    clauses = [clause for clause in task.clauses if entry.gradients or not clause.is_about_gradient]
    clauses = [
        clause
        for clause in clauses
        if clause.operator != SHARED or not entry.is_about_values or clause.id in BY_FORMULA
    ]
    return replace(task, clauses=clauses, wanted=[clause for clause in clauses if clause in task.wanted])


@cache
def _catalog():
    """Our own row operators have clauses in place of the shared ones for axes, so an example's stands in."""
    return Catalog.load([SPECS.parent / "examples/rfcs/0002-geometric-mean.md"])


@cache
def _target():
    target = make_target("torch")
    atexit.register(target.kill)
    assert target.evaluate("torch.set_num_threads(1)", "None") is None
    return target
