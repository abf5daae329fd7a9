"""The `atol` and `rtol` that cover an operator's bounds on ordinary data, and where no single pair will do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, Context

import numpy as np

from spec_impl.explain.samples import Bounds, Sampler
from spec_impl.oracle import Numbers
from spec_impl.spec.catalog import Catalog
from spec_impl.spec.model import NAMED_RESULT, RESULT, Clause

_FEW = 16  # results, which may all be far from 0 by chance
_LOOSE = 10  # times an element's bound
_MOST_FITTED = 2**12  # elements that choose between pairs. Every pair covers them all.


@dataclass(frozen=True)
class Tolerance:
    """The `atol` and `rtol` of one output in one dtype. Both are None if no distance tells right from wrong."""

    label: str
    atol: float | None
    rtol: float | None
    caveat: str = ""  # why no single pair will do

    @property
    def figures(self) -> list[str]:
        """`atol` and `rtol`, as Python reads them."""
        numbers = (self.atol, self.rtol)
        return ["none" if number is None else f"{number:g}".replace("e-0", "e-") for number in numbers]


@dataclass(frozen=True)
class Tolerances:
    call: str  # with the operands' shapes
    data: str
    pairs: list[Tolerance]
    clauses: list[Clause]

    @staticmethod
    def of(samplers: Sequence[Sampler], catalog: Catalog) -> "Tolerances":
        """The samplers differ only in their dtypes."""
        usual = samplers[-1].with_telling_data()
        pairs, clauses = [], dict[str, Clause]()
        for sampler in samplers:
            signature = sampler.signature
            for output, bounds in replace(sampler, data=usual.data).bounds().items():
                label = signature.fmt.name + ("" if output == RESULT else f" {output.removeprefix(NAMED_RESULT)}")
                if signature.result.name == "float64":  # the expected value then has such an error too
                    bounds = bounds._replace(error=2 * bounds.error)
                pairs.append(fitted(label, bounds))
                clauses |= {name: catalog.clauses[name] for name in bounds.clauses}
        return Tolerances(_call_text(usual), _data_text(usual), pairs, list(clauses.values()))


def fitted(label: str, bounds: Bounds) -> Tolerance:
    is_bounded = np.isfinite(np.abs(bounds.value) + bounds.error)
    values, errors = bounds.value[is_bounded], bounds.error[is_bounded]
    if bounds.has_choices and np.count_nonzero(errors) <= len(errors) / 100:
        return Tolerance(label, None, None, "at a tie, or near one, several results are right")
    unbounded = f"{_share(~is_bounded)} of the results are left open or may overflow"
    if not is_bounded.any():
        return Tolerance(label, None, None, unbounded)
    atol, rtol = _narrowest(values, errors)
    if not is_bounded.all():
        return Tolerance(label, atol, rtol, f"{unbounded}, and this one is for the others")
    return Tolerance(label, atol, rtol, _caveat(np.abs(values), errors, atol + rtol * np.abs(values)))


def _narrowest(values: Numbers, errors: Numbers) -> tuple[float, float]:
    """Returns the pair that covers every element's bound, and exceeds the bounds by the least factor on average."""
    sizes = np.abs(values)
    if not (errors.any() and sizes.any()):
        return _rounded_up(errors.max()), 0
    # Results of both signs come nearer to 0 in a larger sample, and their errors need not shrink.
    may_cancel = len(sizes) < _FEW or values.min() < 0 < values.max()
    least = errors[sizes.argmin()] if may_cancel and sizes.min() > 1e-5 * sizes.max() else 0.0
    some = sizes[sizes > 0]
    some = some[:: len(some) // _MOST_FITTED + 1]

    def atol_beside(rtol: float) -> float:
        return float(max(least, (errors - rtol * sizes).max()))

    def width(rtol: float) -> float:
        """On a logarithmic scale. `rtol` alone is the simplest, so anything else must gain a little."""
        atol = atol_beside(rtol)
        return float(np.log(atol + rtol * some).mean()) + 0.15 * (atol > 0) + 0.1 * (atol > 0 and rtol > 0)

    with np.errstate(over="ignore"):
        shares = np.minimum(errors[sizes > 0] / sizes[sizes > 0], 1) * (1 + 1e-9)
    tried = np.geomspace(np.median(shares[shares > 0]) / 16, shares.max(), 64).tolist() if shares.any() else []
    rtol = _rounded_up(min([0.0, *tried, *np.quantile(shares, [0.9, 0.99])], key=width))
    return _rounded_up(atol_beside(rtol)), rtol


def _caveat(sizes: Numbers, errors: Numbers, accepted: Numbers) -> str:
    if np.mean(is_lost := errors > sizes) > 0.5:
        return f"the bound itself exceeds {_share(is_lost)} of the results, so test smaller sizes or a wider dtype"
    if np.mean(is_blind := (accepted >= sizes) & (sizes > 0)) > 0.5:
        return f"this one accepts 0 for {_share(is_blind)} of the results"
    if np.mean(is_loose := (accepted > _LOOSE * errors) & (sizes > 0)) > 0.25:
        return f"this one is over {_LOOSE} times the bound for {_share(is_loose)} of the results"
    return ""


def _share(mask: Numbers) -> str:
    return f"{mask.mean():.0%}" if mask.mean() >= 0.01 else "under 1%"


def _rounded_up(number: float) -> float:
    """Rounds up to one significant digit."""
    return float(Context(1, ROUND_CEILING).create_decimal(repr(float(number))))


def _call_text(sampler: Sampler) -> str:
    signature, frame = sampler.signature, sampler.frame
    operands = [f"{name}{list(frame.shape_of(name))}" for name in frame.axes]
    settings = {**sampler.keywords, **signature.keywords, **({"to": signature.to.name} if signature.to else {})}
    arguments = [*operands, *(f"{name}={value}" for name, value in settings.items())]
    return f"{signature.operator.name}({', '.join(arguments)})"


def _data_text(sampler: Sampler) -> str:
    names: dict[str, list[str]] = {}
    for name in sampler.frame.axes:
        names.setdefault(sampler.data_of(name), []).append(name)
    return "; ".join(f"{', '.join(own)} from {data}" for data, own in names.items())
