"""`assert_accurate`: holds a result that the caller already has to its torch reference, by RFC 30."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from math import inf
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from spec_impl.allowances import ALLOWANCES, NOTHING, Allowed, advice, allowances_in, choices
from spec_impl.check import BIAS_LIMITS, REUSES_DOUT, TRUNCATING, Leaning, can_show_bias, leaning
from spec_impl.errors import UsageError, showing_help
from spec_impl.formats import DTYPES, FloatFormat, Format
from spec_impl.oracle import RADII, Estimate, around
from spec_impl.terms import Terms

if TYPE_CHECKING:
    from torch import Tensor

    from spec_impl.enclosure import Enclosure


def assert_accurate(
    out: Any, reference: Callable[..., Any], /, *args: Any, allow: str | Iterable[str] = (), **kwargs: Any
) -> None:
    """Raises AssertionError unless `out` is what `reference(*args, **kwargs)` gives, up to the rounding of its steps.

    `out` is a tensor or a tuple of them, on any device. `reference` is a function in plain torch, or a module. It runs
    on the CPU, and nothing that it is given is changed. `allow` names variants that are off by default, such as
    `tf32`. Where no verdict is possible, as for a random step or a bound that would accept zeros, this raises
    `UsageError`.
    """
    __tracebackhide__ = True
    with showing_help():
        known = dict.fromkeys([REUSES_DOUT, *ALLOWANCES], True)
        allowed = allowances_in(Terms.parse(known, allow=[allow] if isinstance(allow, str) else allow).allow)
        verdict = judge_outputs(_tensors(out, "`out`"), *_as_formula(reference, args, kwargs), allowed)
        if faults := [fault for output in verdict.outputs if (fault := output.fault())]:
            if verdict.fitting:
                faults.append(f"This fits {advice(verdict.fitting, 'torch', 'allow={!r}')}.")
            raise AssertionError("\n".join(faults))
        for output in verdict.outputs:
            output.require_judged()


def _tensors(result: Any, what: str) -> list["Tensor"]:
    import torch

    leaves = [item for item in torch.utils._pytree.tree_leaves(result) if item is not None]
    others = [item for item in leaves if not isinstance(item, torch.Tensor)]
    if others or not leaves:
        raise UsageError(
            f"{what} is {type((others or [result])[0]).__name__}", "it must be a tensor or a tuple of them"
        )
    return leaves


def _as_formula(reference: Any, args: Any, kwargs: Any) -> tuple[Callable[..., Any], list["Tensor"]]:
    """Returns a function of tensors alone, and those tensors: the arguments, and then a module's own."""
    import torch

    from spec_impl.inference.binding import Binding, state_of

    if not callable(reference):
        hint = "pass the function itself, and then its arguments: `assert_accurate(out, reference, x)`"
        raise UsageError(f"the reference is {type(reference).__name__}, which cannot be called", hint)
    binding = Binding.of(reference, args, kwargs).with_state(state_of(reference))
    has_autograd = torch.is_grad_enabled()

    def formula(*copies: "Tensor") -> list["Tensor"]:
        for copy, (name, given) in zip(copies, binding.tensors.items(), strict=True):
            if given.requires_grad and given.is_leaf and name not in binding.state:  # it may return gradients
                copy.requires_grad_()
        with torch.set_grad_enabled(has_autograd):
            return _tensors(binding.returned(copies), "the reference's result")

    return formula, [tensor.detach() for tensor in binding.tensors.values()]


class Verdict(NamedTuple):
    outputs: list["JudgedOutput"]
    taken: Allowed = NOTHING  # the allowances that the outputs need, of those that were given
    fitting: Allowed = NOTHING  # further ones, which would explain every fault


def judge_outputs(
    got: Sequence["Tensor"],
    formula: Callable[..., Any],
    operands: Sequence["Tensor"],
    allowed: Allowed = NOTHING,
    most_elements: float = inf,
) -> Verdict:
    """Holds each tensor to an output of `formula(*operands)`. A wrong count, shape or dtype raises AssertionError.

    A large call is judged in pieces, until they have covered `most_elements` of some output.
    """
    judged = cache(partial(_judged, got, formula, operands, most_elements))

    def passes(allow: Allowed) -> bool:
        return not any(output.fault() for output in judged(allow))

    if passes(NOTHING):
        return Verdict(judged(NOTHING))
    if passes(allowed):
        taken = next(filter(passes, choices(allowed)))
        return Verdict(judged(taken), taken)
    if passes(ALLOWANCES):
        further = next(names for names in choices(ALLOWANCES - allowed) if passes(allowed | names))
        if all(2 * output.judged >= output.seen for output in judged(allowed | further)):
            return Verdict(judged(allowed), fitting=further)
    return Verdict(judged(allowed))


def _judged(
    got: Sequence["Tensor"],
    formula: Callable[..., Any],
    operands: Sequence["Tensor"],
    most_elements: float,
    allow: Allowed,
) -> list["JudgedOutput"]:
    from spec_impl.enclosure import enclose_in_pieces, run_plainly

    names = [f"output {number}" for number in range(len(got))] if len(got) > 1 else ["the output"]
    outputs = list(map(JudgedOutput, names, got))
    plain = cache(lambda: run_plainly(formula, operands))
    for piece in enclose_in_pieces(formula, operands, allow):
        if len(piece.shapes) != len(outputs):
            raise AssertionError(f"`out` has {len(outputs)} tensors, and the reference returns {len(piece.shapes)}")
        for number, output in enumerate(outputs):
            output.require_form(piece.shapes[number], piece.enclosures[number].dtype)
            output.judge(piece.places[number], piece.enclosures[number], lambda at=number: plain()[at])  # type: ignore[misc]
        if any(output.seen >= most_elements for output in outputs):
            break
    if allow & TRUNCATING and any(output.leaning for output in outputs):
        # A bias is looked for in the first piece, which is the same under any allowances.
        usual, wider = (next(enclose_in_pieces(formula, operands, names)) for names in (NOTHING, allow & TRUNCATING))
        for output, before, after in zip(outputs, usual.enclosures, wider.enclosures, strict=True):
            if output.leaning and output.leaning.is_within((RADII * (after.radius - before.radius)).numpy()):
                output.leaning = None
    return outputs


class WrongElement(NamedTuple):
    times: float  # its error, in tolerances
    place: list[int]
    got: float
    value: float
    tolerance: float

    def __str__(self) -> str:
        text = f"  at {self.place}: got {self.got!r}, and the true value is {self.value!r}"
        if self.times == inf:
            return text
        distance = f"{abs(self.got - self.value):.3g} away"
        return (
            f"{text}\n  that is {distance}, {self.times:.3g} times the {self.tolerance:.3g} that rounding can explain"
        )


@dataclass
class JudgedOutput:
    """One output, and what its pieces have shown."""

    name: str
    got: "Tensor"
    seen: int = 0  # elements that had a bound, however wide
    judged: int = 0  # those of them for which it was narrow enough to tell something
    wrong: int = 0
    worst: WrongElement | None = None
    leaning: Leaning | None = None

    @property
    def fmt(self) -> Format:
        name = str(self.got.dtype).removeprefix("torch.")
        if name not in DTYPES:
            raise UsageError(f"{self.name} is {name}, which has no rules", "convert both results to float32")
        return DTYPES[name]

    def require_form(self, shape: Sequence[int], dtype: object) -> None:
        if self.got.shape != shape:
            raise AssertionError(f"{self.name} has shape {list(self.got.shape)}, and the reference's has {list(shape)}")
        if self.got.dtype != dtype:
            raise AssertionError(f"{self.name} is {self.got.dtype}, and the reference's is {dtype}")

    def judge(self, place: tuple[slice, ...], enclosure: "Enclosure", plain: Callable[[], "Tensor"]) -> None:
        got, fmt = self.got.detach()[place].cpu(), self.fmt
        value, tolerance = enclosure.value.flatten().numpy(), (RADII * enclosure.radius).flatten().numpy()
        if not len(value):
            return
        if isinstance(fmt, FloatFormat):
            estimate = Estimate(fmt, value, tolerance)
            self.judged += int(np.count_nonzero(estimate.is_informative))
            if not self.seen and can_show_bias(estimate, got.shape):
                self.leaning = _bias(got, estimate, lambda: plain()[place])
        else:
            self.judged += int(np.count_nonzero(tolerance == 0))
        self.seen += len(value)
        suspects = np.flatnonzero(enclosure.outside(got, RADII).flatten().numpy())
        if not len(suspects):
            return
        # The checker has the last word, since it accepts the nearest float too.
        items = got.flatten()[suspects]
        wrong = suspects[~around(fmt, value[suspects], tolerance[suspects]).holds(_ranks(fmt, items))]
        if len(wrong):
            self.wrong += len(wrong)
            with np.errstate(all="ignore"):
                errors = np.abs(got.flatten()[wrong].double().numpy() - value[wrong])
                times = np.nan_to_num(errors / tolerance[wrong], nan=np.inf, posinf=np.inf)
            at = wrong[times.argmax()]
            index = [part.start + int(own) for part, own in zip(place, np.unravel_index(at, got.shape), strict=True)]
            found = WrongElement(times.max(), index, got.flatten()[at].item(), value[at].item(), tolerance[at].item())
            if self.worst is None or found.times > self.worst.times:
                self.worst = found

    def fault(self) -> str:
        if self.wrong:
            return f"{self.name} is wrong in {self.wrong:,} of {self.seen:,} elements. The worst is\n{self.worst}"
        if found := self.leaning:
            explained = f"where rounding can explain {found.room / found.total:.2%}"
            return f"{self.name} is biased: it has {found.description}, {explained}"
        return ""

    def require_judged(self) -> None:
        if 2 * self.judged < self.seen:
            message = f"{1 - self.judged / self.seen:.0%} of {self.name} cannot be judged"
            raise UsageError(
                f"{message}: there the reference's own rounding may exceed its value, or it may overflow or be NaN",
                "use shorter sums or other inputs, or cast to float32 in the reference where the kernel does",
            )


def _ranks(fmt: Format, tensor: "Tensor") -> Any:
    import torch

    if isinstance(fmt, FloatFormat):  # NumPy lacks some of these
        tensor = tensor.view(getattr(torch, f"int{fmt.bits}"))
    return fmt.from_array(tensor.numpy())


def _bias(got: "Tensor", estimate: Estimate, plain: Callable[[], "Tensor"]) -> Leaning | None:
    """Finds a breach of `conventions.bias`, which holds for ordinary inputs.

    These inputs are taken as ordinary if the true values differ, and the reference's own errors do not lean.
    """
    limit, sample = BIAS_LIMITS["formula_bias"], estimate.value[:: len(estimate.value) // 2**10 | 1]
    found = leaning(got.double().numpy(), estimate, limit)
    if not found or 2 * len(np.unique(sample[sample != 0])) < np.count_nonzero(sample):
        return None
    return None if leaning(plain().detach().double().numpy(), estimate, limit / 2) else found
