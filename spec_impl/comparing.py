"""`compare`: the check of an array operator whose declaration is inferred from a reference and one example."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from spec_impl.check import Prepared, Request, completed, task_for
from spec_impl.errors import UsageError
from spec_impl.huge_example import check_as_it_is
from spec_impl.inference.binding import Binding
from spec_impl.inference.declaration import declared, matched_state, memory_order, tracked_in
from spec_impl.inference.kernel import wrapper
from spec_impl.results import EVERYDAY, Counterexample, Report, Result
from spec_impl.spec.catalog import Catalog
from spec_impl.spec.model import Operator
from spec_impl.spec.signature import Signature
from spec_impl.stages import run_check
from spec_impl.targets import patches, source
from spec_impl.targets.closures import carried, is_compiled
from spec_impl.targets.frameworks.torch import Kernel, Torch
from spec_impl.targets.libraries import Wrapped
from spec_impl.targets.options import make_target
from spec_impl.targets.replies import Trouble
from spec_impl.targets.target import Target
from spec_impl.terms import FEATURES, SIZES, Terms

_COMPILED_TIMEOUT = 300.0  # seconds for one call
_COMPILE = f"""if isinstance(impl, torch.nn.Module):
    impl.forward = {Torch.compiler}(impl.forward)
else:
    impl = {Torch.compiler}(impl)"""
_STATE = """{
    name: (tuple(item.shape), isinstance(item, torch.nn.Parameter))
    for name, item in [*impl.named_parameters(), *impl.named_buffers()]
} if isinstance(impl, torch.nn.Module) else None"""


@dataclass(frozen=True)
class Compared:
    prepared: Prepared
    binding: Binding

    @property
    def operator(self) -> Operator:
        return self.prepared.tasks[0].signature.operator

    def run(self, seed: int) -> Report:
        target, example = self.prepared.target, self.operator.example
        assert example

        def afterwards(results: list[Result]) -> None:
            by_clause = {result.clause: result for result in results}
            if example.is_huge:
                check_as_it_is(target, self.binding, self.operator, by_clause)
            if any(result.checked for result in results):  # alone, it must not look like a pass
                _check_patches(target, by_clause["conventions.torch-unchanged"])

        return run_check(target, self.prepared.tasks, seed, afterwards=afterwards)


def prepare_comparison(
    catalog: Catalog, request: Request, kernel: Wrapped, reference: Callable[..., Any], example: Sequence[Any]
) -> Compared:
    """The target has been started, so the caller must stop it. The kernel is loaded only there."""
    if not callable(reference):
        raise UsageError(f"the reference is {type(reference).__name__}, which cannot be called", "pass the function")
    terms = Terms.parse(
        catalog.variants,
        without=request.without,
        allow=request.allow,
        assume=request.assume,
        quick=request.quick,
        features=(*FEATURES, SIZES),
    )
    binding = Binding.of(reference, example, {})
    if request.mode == "compiled":
        kernel = replace(kernel, making=f"{kernel.making}\n{_COMPILE}", is_compiled=True)
    if kernel.is_compiled:  # past its limit, the compiler would run the function eagerly
        kernel = replace(kernel, making=f"{kernel.making}\ntorch._dynamo.config.recompile_limit = 1000")
    target = make_target(
        "torch",
        python=request.python,
        setup=request.setup,
        device=request.device,
        mode=request.mode,
        timeout=request.timeout or (_COMPILED_TIMEOUT if kernel.is_compiled else None),
        terms=terms,
    )
    target.adapter = Kernel(**vars(target.adapter))
    try:
        target.evaluate(patches.SNAPSHOT, "None")
        _load(target, "", kernel)
        theirs = target.evaluate("", _STATE) if isinstance(reference, nn.Module) else None
        state = matched_state(reference, theirs) if isinstance(theirs, dict) else {}
        binding = binding.with_state(state)
        tracked = [] if "gradients" in terms.without else tracked_in(binding)
        operator, binding = declared(binding, SIZES not in terms.without, tracked)
        orders = {name: order for name, item in binding.tensors.items() if (order := memory_order(item))}
        text = wrapper(binding, state, len(operator.outputs) or 1, orders if "strides" in terms.without else {})
        _load(target, operator.name, replace(kernel, wrapper=text))
        (signature,) = Signature.all_of(operator, *operator.dtypes)
        prepared = completed(catalog, request, Prepared(target, [task_for(catalog, signature)], {"impl": str(kernel)}))
    except BaseException:
        target.stop()
        raise
    return Compared(replace(prepared, specified=[operator.name]), binding)


def carried_kernel(kernel: Callable[..., Any]) -> Wrapped:
    if not callable(kernel):
        raise UsageError(f"the kernel is {type(kernel).__name__}, which cannot be called", "pass the function")
    function = carried(kernel)
    return Wrapped(function.library, function.name, function.selection(), is_compiled=is_compiled(kernel))


def device_of(example: Sequence[Any]) -> str:
    """Returns the example's device. A tensor that is on the CPU beside a GPU's, such as a scalar, goes there too."""
    tensors = (item for item in torch.utils._pytree.tree_leaves(example) if isinstance(item, Tensor))
    return next((str(item.device) for item in tensors if item.device.type != "cpu"), "cpu")


def _load(target: Target, operator: str, kernel: Wrapped) -> None:
    target.functions = {operator: kernel}
    target.turn_to(operator)


def _check_patches(target: Target, result: Result) -> None:
    names = target.evaluate("", patches.REPLACED)
    if isinstance(names, Trouble):  # a new process, after a crash, has no snapshot
        result.reason = "the kernel's process was lost"
        return
    result.count(1, bool(names))
    if names:
        load = source.preamble(target.adapter)
        script = ["import torch", patches.SNAPSHOT, *load, "# If it patches torch when it is called, call it here."]
        script.append(f"assert not (replaced := {patches.REPLACED}), replaced\n")
        got, expected = {"text": f"a replacement for {', '.join(names)}"}, {"text": "torch as it was"}
        why = "A kernel leaves torch alone."
        result.worsen("fail", Counterexample({}, got, expected, "\n".join(script), why=why, reach=EVERYDAY))
