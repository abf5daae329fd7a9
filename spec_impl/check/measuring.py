"""From the errors of some results to the record of a report."""

from collections.abc import Callable
from typing import Any

import numpy as np

from spec_impl.calls import Call
from spec_impl.check.checker import Checker
from spec_impl.check.writer import shown_inputs
from spec_impl.formats import FloatFormat
from spec_impl.generate import Case
from spec_impl.oracle import ElementInputs, Errors, Judge, Returned, Variants, errors_of, floats_of, worst_share
from spec_impl.results import Accuracy, accuracy
from spec_impl.spec.model import RESULT


def output_name(output: str) -> str:
    return "result" if output == RESULT else f"grad_{output}"


def measure(
    checker: Checker, judge: Judge, returned: Returned, variants: Variants, call_of: Callable[[int], Call]
) -> Accuracy | None:
    """`call_of` gives the call for one input. An operator that never rounds has no record unless it errs."""
    errors = errors_of(judge, returned, variants)
    if not errors or not (errors.is_rounded or (errors.ulps > 0).any()):
        return None
    is_nan, ulps = np.isnan(errors.ulps), np.nan_to_num(errors.ulps)
    if not (counted := errors.is_normal & ~is_nan).any():
        return None
    worst = int(np.where(counted, ulps, -1).argmax())

    def shown(number: int) -> tuple[dict[str, dict[str, Any]], str]:
        call = call_of(number)
        inputs = shown_inputs(call, 0 if call.is_elementwise else None)
        return inputs, call.spelled_for(judge.output, {name: item["text"] for name, item in inputs.items()})

    inputs, call = shown(int(errors.index[worst]))
    # A row may cancel, and its error in ULP then says little.
    share = None if isinstance(judge.inputs, ElementInputs) else worst_share(judge, returned)
    return Accuracy(
        checker.signature.operator.name,
        checker.signature.fmt.name,
        output_name(judge.output),
        float(ulps[worst]),
        inputs,
        call=call,
        measured=int(errors.is_normal.sum()),
        correctly_rounded=int((errors.is_normal & errors.is_nearest).sum()),
        not_a_number=int((errors.is_normal & is_nan).sum()),
        worst_subnormal_ulp=float(ulps[~errors.is_normal].max(initial=0)),
        worst_share=share[0] if share else None,
        share_call=shown(share[1])[1] if share else "",
        curve=_curve(judge, errors),
    )


def measure_elements(checker: Checker, judge: Judge, returned: Returned, variants: Variants) -> None:
    inputs = judge.inputs
    assert isinstance(inputs, ElementInputs)
    if record := measure(checker, judge, returned, variants, lambda at: Case.plain(inputs, np.array([[at]])).call):
        checker.accuracy.append(record)


def _curve(judge: Judge, errors: Errors) -> list[tuple[float, float]]:
    inputs = judge.inputs
    if not (isinstance(inputs, ElementInputs) and isinstance(fmt := inputs.format_of(inputs.names[0]), FloatFormat)):
        return []
    ranks = inputs.columns[inputs.names[0]][errors.index, 0]
    size = fmt.magnitude(ranks)
    kept = errors.is_normal & ~np.isnan(errors.ulps) & (size > 0) & (size <= fmt.max_rank)
    values, ulps = floats_of(fmt, ranks[kept]), errors.ulps[kept]
    # Only the worst of each eighth of a binade can be the worst of a stretch, or nearly so.
    order = np.argsort(-ulps, kind="stable")
    chosen = order[np.unique(values[order].view(np.int64) >> 49, return_index=True)[1]]
    return accuracy.worst_by_stretch(zip(values[chosen].tolist(), ulps[chosen].tolist(), strict=True))
