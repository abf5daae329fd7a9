"""Judging a kernel on an example that is too large to be sent as other calls are. It goes through a file."""

import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import torch

from spec_impl.accurate import judge_outputs
from spec_impl.allowances import advice, allowances_in
from spec_impl.inference.binding import Binding
from spec_impl.results import EVERYDAY, OTHER_SIZES, Counterexample, Result
from spec_impl.spec.model import Operator
from spec_impl.targets import source
from spec_impl.targets.replies import Trouble
from spec_impl.targets.target import Target

_JUDGED = 2**23  # elements of an output, after which no more pieces are taken
_SECONDS = 600


def check_as_it_is(target: Target, binding: Binding, operator: Operator, results: Mapping[str, Result]) -> None:
    """Adds to the results. After a failure the operands' file stays, since the repro reads it."""
    folder, result = Path(tempfile.mkdtemp(prefix="opspec-")), results["conventions.formula"]
    try:
        failure = _failure(target, binding, operator, folder, result)
    except BaseException:
        shutil.rmtree(folder)
        raise
    if operator.example and operator.example.tracked and (gradients := results.get("conventions.grad-formula")):
        gradients.refused["gradients at the example's sizes"] = "it is too large"
    if not failure:
        shutil.rmtree(folder)
        return
    (folder / "outputs.pt").unlink(missing_ok=True)
    result.worsen(*failure)
    for other in results.values():
        if example := other.counterexample:
            other.counterexample = replace(example, needs=[need for need in example.needs if need != OTHER_SIZES])


def _failure(
    target: Target, binding: Binding, operator: Operator, folder: Path, result: Result
) -> tuple[str, Counterexample] | None:
    operands = [tensor.detach() for tensor in binding.tensors.values()]
    torch.save(operands, folder / "operands.pt")
    invocation = "impl(*operands)" if operator.outputs else "[impl(*operands)]"
    lines = [
        f"operands = torch.load({str(folder / 'operands.pt')!r}, map_location={target.adapter.device!r})",
        f"outputs = {invocation}",
        "outputs = [item.detach().cpu() for item in outputs]",
    ]

    def written(got: str, expected: str, test: str = "", where: str = "") -> Counterexample:
        script = "\n".join([*source.preamble(target.adapter), "", *lines, test]) + "\n"
        call = f"{operator.name}({', '.join(f'array of shape {tuple(item.shape)}' for item in operands)})"
        return Counterexample(
            {},
            {"text": got},
            {"text": expected},
            script,
            call,
            where,
            "The example is judged as it is.",
            reach=EVERYDAY,
        )

    saving = f"torch.save(outputs, {str(folder / 'outputs.pt')!r}); del operands, outputs"
    if isinstance(trouble := target.ask(_SECONDS, "evaluate", "\n".join([*lines, saving]), "None"), Trouble):
        result.count(1, 1)
        return trouble.kind, written(trouble.message, "a result")
    got = torch.load(folder / "outputs.pt", mmap=True, weights_only=True)
    try:
        outputs, taken, fitting = judge_outputs(got, binding, operands, allowances_in(target.terms.allow), _JUDGED)
    except AssertionError as error:
        result.count(1, 1)
        forms = [(tuple(item.shape), item.dtype) for item in got]
        return "fail", written(
            str(error), "the reference's form", f"assert [(item.shape, item.dtype) for item in outputs] != {forms}"
        )

    if taken:
        result.variants = sorted({*result.variants, *taken})
        result.worsen("variant")
    for output in outputs:
        result.count(max(output.judged, output.wrong), output.wrong)
        result.unjudged += output.seen - output.judged
        if output.seen < output.got.numel():
            result.refused["the rest of the example"] = f"{output.seen / output.got.numel():.1%} of it was sampled"
        if 2 * output.judged < output.seen:
            result.too_wide = f"{1 - output.judged / output.seen:.0%} of {output.name}, on the example"
    for number, output in enumerate(outputs):
        if worst := output.worst:
            test = f"got = outputs[{number}][{tuple(worst.place)}].item()\n"
            test += f"assert got == (value := float('{worst.value!r}')) or abs(got - value) <= {worst.tolerance!r}, got"
            expected = f"{worst.value:.9g}, within {worst.tolerance:.3g}"
            example = written(f"{worst.got:.9g}", expected, test, f"{output.name} at {worst.place}")
            return "fail", replace(example, fits=advice(fitting, target.adapter.name)) if fitting else example
    return None
