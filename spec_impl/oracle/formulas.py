"""What an operator's formula accepts for a call. RFC 30 has the rule, and `enclosure` applies it to each step.

torch takes seconds to import, so that happens only when a formula is first used.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from spec_impl.allowances import NOTHING, Allowed
from spec_impl.calls import Call, Frame, Operand, Shape
from spec_impl.formats import DTYPES, FloatFormat, Format, Ranks, Real
from spec_impl.oracle.estimates import Numbers, as_numbers
from spec_impl.oracle.inputs import Operands
from spec_impl.oracle.reference import Function, ReferenceCodeError, StuckReferenceError, kind_of_value, reference_of
from spec_impl.oracle.watchdog import StuckError, watched
from spec_impl.spec.model import NAMED_RESULT, RESULT, Kind, Operator
from spec_impl.spec.signature import Signature

RADII = 2  # in a tolerance, since a good kernel rounds in other places than the formula does
_INDICES = "an index must be below the size that the RFC gives it, as in `indices: {target: C}`"
_AT_ONCE = 2**16  # elements of rows, whose steps then stay in the processor's cache


class Enclosed(NamedTuple):
    value: Numbers
    tolerance: Numbers


class OutsideDomainError(ReferenceCodeError):
    """The formula itself raises for a call, or is too large for it. Such a call is not sent."""


def formula_name(operator: Operator) -> str:
    """An array operator's reference is its formula. A row operator may have one beside its exact reference."""
    return operator.name if operator.kind is Kind.ARRAY else f"{operator.name}_formula"


def has_formula(signature: Signature) -> bool:
    operator = signature.operator
    if operator.kind is not Kind.ROW:
        return operator.kind is Kind.ARRAY
    is_own = bool(operator.reference and not operator.reference.is_borrowed)
    return is_own and signature.fmt.parts == 1 and formula_name(operator) in reference_of(operator).functions


def formula_call(
    signature: Signature, frame: Frame, operands: Mapping[str, Operand], keywords: Mapping[str, Any], through: int = 0
) -> Call:
    """An array operator's call, with the dtypes and shapes that its formula returns."""
    call, names = Call.of(signature, operands, (), keywords), signature.operator.outputs
    formula = _Formula(signature, call.settings)
    found = formula.run(_arrays(operands), formula.described)
    results = {NAMED_RESULT + name: item for name, item in zip(names, found, strict=False)}
    fmt, shape = found[through]
    return replace(call, shape=shape, result=fmt, frame=frame, results=results, through=through)


def require_formula(signature: Signature, frame: Frame, keywords: Mapping[str, Any]) -> None:
    """Raises unless the formula takes the plainest calls. Otherwise all such calls would be outside its domain."""
    operator = signature.operator

    def filled(number: int) -> dict[str, Operand]:
        operands = {}
        for name in frame.axes:
            fmt = signature.format_of(name)
            rank = fmt.part.round(Real(number)) if isinstance(fmt, FloatFormat) else fmt.part.zero + number
            rank = fmt.part.zero if name in operator.indices else min(rank, fmt.part.max_rank)
            operands[name] = Operand(fmt, np.full((1, *frame.shape_of(name), 1), rank))
        return operands

    operands = filled(100)  # which is too large for an index that was not declared as one
    call = formula_call(signature, frame, operands, keywords)
    enclose_call(signature, call)
    if not frame.form and operator.result not in ("same", call.result.name):
        message = f"{operator.place}: `{operator.name}` returns {call.result.name}, and `result` is {operator.result}"
        raise ReferenceCodeError(message, "leave out `result`, since the formula decides it")
    for name in operator.optional:
        formula_call(signature, frame, {**operands, name: replace(operands[name], passed="absent")}, keywords)
    with suppress(OutsideDomainError):
        if formula_call(signature, frame, filled(0), keywords).outputs != call.outputs:
            message = f"{operator.place}: the shape that `{operator.name}` returns depends on its operands' values"
            raise ReferenceCodeError(message, "give it a fixed shape, as `torch.where` does")


def enclose_call(signature: Signature, call: Call, allow: Allowed = NOTHING, name: str = "") -> dict[str, Enclosed]:
    """Each output of an array operator, for all the calls. `allow` names allowances of RFC 38.

    `name` is that of another formula in the reference, to use in place of the operator's own.
    """
    formula, each = _Formula.of(signature, call, name), []
    for number in range(len(call)):
        each.append(formula.enclose(_arrays(call.operands, number), call.gradients, call.through, allow))
    return {
        output: Enclosed(*(np.stack(arrays) for arrays in zip(*(own[place] for own in each), strict=True)))
        for place, output in enumerate(call.outputs)
    }


def formula_work(signature: Signature, call: Call) -> tuple[int, int] | None:
    """The steps of the formula on a call, and the elements in them. None if it does not take the call."""
    from spec_impl.enclosure.work import work_of

    formula = _Formula(signature, call.settings)
    try:
        work: tuple[int, int] = formula.run(_arrays(call.operands), partial(work_of, formula.function))
    except OutsideDomainError:
        return None
    return work


def depended_on(signature: Signature, call: Call, names: Sequence[str]) -> list[str]:
    """Those of the operands that have a gradient through the call's output."""
    from spec_impl.enclosure.running import Run

    formula, operands = _Formula(signature, call.settings), signature.operator.operands

    def reaches(name: str, tensors: list[Any]) -> bool:
        tensors[operands.index(name)].requires_grad_()
        return Run().follow(formula.function, tensors)[call.through].requires_grad

    return [name for name in names if formula.run(_arrays(call.operands), partial(reaches, name))]


def plain_results(signature: Signature, call: Call) -> dict[str, Numbers]:
    """What torch gives when it runs the formula on a call."""
    from spec_impl.enclosure import run_plainly

    formula = _Formula(signature, call.settings)
    results = formula.run(_arrays(call.operands), partial(run_plainly, formula.function))
    return {output: item.double().numpy() for output, item in zip(call.outputs, results, strict=True)}


def unrounded_results(signature: Signature, call: Call, name: str = "") -> dict[str, Numbers]:
    """Each output of a single call, or each gradient, when a formula is given its operands in float64."""
    import torch

    formula, operands = _Formula.of(signature, call, name), signature.operator.operands

    def work(tensors: list[Any]) -> list[Any]:
        tensors = [item.double() if item is not None and item.is_floating_point() else item for item in tensors]
        leaves = [tensors[operands.index(operand)].requires_grad_() for operand in call.gradients]
        returned = formula.function(*tensors[: len(operands)])
        outputs = list(returned) if call.results else [returned]
        if not leaves:
            return outputs
        return list(torch.autograd.grad((outputs[call.through] * tensors[-1]).sum(), leaves, materialize_grads=True))

    found = formula.run(_arrays(call.operands), work)
    return {output: _as_array(item.detach()) for output, item in zip(call.outputs, found, strict=True)}


def _as_array(tensor: Any) -> Numbers:
    return np.asarray((tensor.double() if tensor.is_floating_point() else tensor).numpy())


def evaluate(signature: Signature, call: Call, name: str, seed: int = 0, **others: Any) -> Any:
    """What a function of the reference returns for a single call. It may ask for `others` too, and be random."""
    import torch

    formula = _Formula(
        signature, {**call.settings, "fmt": signature.fmt, **others}, name=name, operands=tuple(call.operands)
    )

    def work(tensors: list[Any]) -> Any:
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(seed)
            return formula.function(*tensors)

    return formula.run(_arrays(call.operands), work)


def _arrays(operands: Mapping[str, Operand], number: int = 0) -> list[tuple[Format, Ranks] | None]:
    return [None if item.passed == "absent" else (item.fmt, item.ranks[number]) for item in operands.values()]


def enclose_rows(
    signature: Signature, gradients: Sequence[str], block: Operands, allow: Allowed = NOTHING
) -> dict[str, Enclosed]:
    """The result or the gradients for some rows, each as (rows, width). A `per_column` operand has one for each row."""
    first, formula, pieces = next(iter(block.values())), _Formula(signature, signature.arguments), []
    step = _AT_ONCE // first.shape[1] + 1
    for start in range(0, len(first), step):
        arrays: list[tuple[Format, Ranks] | None] = []
        for name, ranks in block.items():
            is_one_value = name == "dout" and signature.operator.gives != "row"
            some = ranks[start : start + step]
            arrays.append((signature.format_of(name), some[:, 0] if is_one_value else some))
        pieces.append(formula.enclose(arrays, gradients, allow=allow))
    found = {
        output: Enclosed(*(np.concatenate(arrays).reshape(len(first), -1) for arrays in zip(*each, strict=True)))
        for output, each in zip(gradients or [RESULT], zip(*pieces, strict=True), strict=True)
    }
    if signature.fmt.name == "uint64":  # which the formula has read as int64
        for item in found.values():
            item.tolerance[(first >= 0).any(axis=(1, 2))] = np.inf
    return found


class _Formula:
    def __init__(
        self,
        signature: Signature,
        settings: Mapping[str, object],
        again: Sequence[str] = (),
        name: str = "",
        operands: Sequence[str] = (),
    ) -> None:
        """The operands in `again` are the first one's array, so its gradient includes theirs."""
        operator = signature.operator
        self._signature, self._operator, self._settings, self._again = signature, operator, settings, again
        self._operands = operands or operator.operands
        if operator.example:
            self._found = Function(f"`{operator.name}`", operator.place, operator.operands, operator.example.formula)
        else:
            self._found = reference_of(operator).function(name or formula_name(operator), [*self._operands, *settings])

    @staticmethod
    def of(signature: Signature, call: Call, name: str) -> "_Formula":
        again = [operand for operand, item in call.operands.items() if item.passed == "again"]
        return _Formula(signature, call.settings, again, name)

    def function(self, *tensors: Any) -> Any:
        given = {**dict(zip(self._operands, tensors, strict=True)), **self._settings}
        given |= dict.fromkeys(self._again, tensors[0])
        return self._found.compute(*(given[name] for name in self._found.takes))

    def enclose(
        self,
        arrays: Sequence[tuple[Format, Ranks] | None],
        gradients: Sequence[str],
        through: int = 0,
        allow: Allowed = NOTHING,
    ) -> list[Enclosed]:
        """Returns an enclosure for each output, or for each of the `gradients`. The last array is then `dout`."""
        from spec_impl.enclosure import enclose, enclose_gradients

        def work(tensors: list[Any]) -> list[Enclosed]:
            if gradients:
                wanted = [self._operator.operands.index(name) for name in gradients]
                found = enclose_gradients(self.function, tensors[:-1], wanted, tensors[-1], through, allow)
            else:
                found = enclose(self.function, tensors, allow=allow)
            return [Enclosed(item.value.numpy(), (RADII * item.radius).numpy()) for item in found]

        enclosed: list[Enclosed] = self.run(arrays, work)
        return enclosed

    def run(self, arrays: Sequence[tuple[Format, Ranks] | None], work: Callable[[list[Any]], Any]) -> Any:
        """What `work` makes of the arrays as tensors. It takes one thread, since the target needs the other cores."""
        import torch

        from spec_impl.enclosure import UnknownStepError, to_tensor

        def tensor(fmt: Format, ranks: Ranks) -> Any:
            if self._operator.kind is Kind.ROW and not isinstance(fmt, FloatFormat):  # torch lacks many narrow kernels
                return to_tensor(as_numbers(fmt, ranks).view(np.int64), "int64")
            if fmt.part.bits < 8:  # which torch has only in pairs. float8 holds each of its values.
                return torch.from_numpy(as_numbers(fmt, ranks)).to(torch.float8_e4m3fn)
            return to_tensor(fmt.to_array(ranks), fmt.name)

        def on_one_thread() -> Any:
            threads = torch.get_num_threads()
            torch.set_num_threads(1)
            try:
                return work([None if item is None else tensor(*item) for item in arrays])
            finally:
                torch.set_num_threads(threads)

        try:
            return watched(on_one_thread, may_round=True)
        except ReferenceCodeError:
            raise
        except UnknownStepError as error:
            message = f"{self._found.place}: no bound can be derived from {self._found.title}: {error}"
            raise ReferenceCodeError(message, error.help) from None
        except (Exception, SystemExit) as error:
            shapes = ", ".join(str(item and item[1].shape[:-1]) for item in arrays)
            failure = self._found.failed(error, f"the shapes {shapes} in {self._signature.name}")
            kind = StuckReferenceError if isinstance(error, StuckError) else OutsideDomainError
            is_index = "out of bounds" in str(error) or "index out of range in" in str(error)
            raise kind(str(failure), _INDICES if is_index else failure.help) from None

    def described(self, tensors: list[Any]) -> list[tuple[Format, Shape]]:
        """The dtype and shape of each output."""
        from spec_impl.enclosure import run_plainly

        forms: list[tuple[Format, Shape]] = []

        def note_forms(*copies: Any) -> list[Any]:
            forms.extend(self._forms(self.function(*copies)))
            return []

        run_plainly(note_forms, tensors)
        return forms

    def _forms(self, returned: Any) -> list[tuple[Format, Shape]]:
        names = self._operator.outputs
        outputs = list(returned) if names and isinstance(returned, tuple | list) else [returned]
        dtypes = [str(getattr(item, "dtype", "")).removeprefix("torch.") for item in outputs]
        if len(outputs) != max(len(names), 1) or not set(dtypes) <= DTYPES.keys():
            found = f"a tuple of {len(returned)}" if isinstance(returned, tuple) else kind_of_value(returned)
            hint = f"return {len(names)} tensors" if names else "return one tensor, or name a tuple's in `outputs`"
            raise self._found.wrong_type(found, self._signature.name, hint)
        if (name := f"{self._operator.name}_dtypes") in reference_of(self._operator).functions:
            function = reference_of(self._operator).function(name, self._settings)
            dtypes = list(function.compute(*(self._settings[each] for each in function.takes)))
        return [(DTYPES[dtype], tuple(item.shape)) for dtype, item in zip(dtypes, outputs, strict=True)]
