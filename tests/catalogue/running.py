"""Checking entries, one after another, in a single worker."""

import atexit
import os
from dataclasses import dataclass, replace
from functools import cache

from checking import catalog, repro_fails

from catalogue import entries
from spec_impl.check import run
from spec_impl.targets.adapter import UserFunction
from spec_impl.targets.frameworks.torch import Torch
from spec_impl.targets.options import make_target

SEED = int(os.environ.get("OPSPEC_TEST_SEED", 0))


@dataclass(frozen=True)
class _Promoting(Torch):
    """An entry for `promotion` stands in front of every operator, and is given the one to apply."""

    entry: UserFunction | None = None

    def definitions(self):
        return self.entry.definition()

    def expression(self, call):
        return f"impl({self.function(call.operator)}, x, y)"


@cache
def results_of(entry):
    target = _target()
    target.adapter = _Promoting(entry=entry.function) if entry.operator == "promotion" else Torch(impl=entry.function)
    assert target.evaluate("\n".join(target.adapter.definitions()), "None") is None
    return {result.clause: result for result in run.examine(target, _task(entry), SEED)}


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
    return not repro_fails(result, ("impl(", f"__import__('spec_impl').{result.op}("))


def _task(entry):
    """Leaves out the gradients unless they are the point, and the prose clauses that a wrong entry is not about."""
    dtype, *to = entry.dtype.split(" to ")
    (task,) = run.plan(catalog(), [entry.operator], [dtype], to)
    clauses = [clause for clause in task.clauses if entry.gradients or not clause.is_about_gradient]
    wanted = [clause for clause in clauses if clause in task.wanted]
    if not task.signature.operator.elementwise and any(name.startswith(entry.operator) for name in entry.breaks):
        wanted = [clause for clause in wanted if clause.id in entry.breaks]
    return replace(task, clauses=clauses, wanted=wanted)


@cache
def _target():
    target = make_target("torch")
    atexit.register(target.kill)
    assert target.evaluate("torch.set_num_threads(1)", "None") is None
    return target
