"""How much of a formula's outputs a check could judge. One that judged little must not look like a pass."""

from collections import defaultdict

from spec_impl.check.findings import Finding
from spec_impl.results import Result


class Coverage:
    def __init__(self) -> None:
        # For the ordinary calls and for the others: the share of each output that was not judged, in each call.
        self._unjudged: dict[bool, dict[str, list[float]]] = {True: defaultdict(list), False: defaultdict(list)}
        self._drawn = self._outside_domain = 0

    def note_call(self, is_in_domain: bool) -> None:
        self._drawn += 1
        self._outside_domain += not is_in_domain

    def note_finding(self, finding: Finding, is_ordinary: bool) -> None:
        if len(finding.got) and finding.clause.check in ("formula_value", "formula_gradient"):
            self._unjudged[is_ordinary][finding.output].append(finding.unjudged / len(finding.got))

    def close(self, result: Result, is_gradient: bool, is_specified: bool) -> None:
        for output, shares in (self._unjudged[True] or self._unjudged[False]).items():
            # An RFC's operator gets short ordinary calls too. A kernel of zeros fails those, whatever long sums hide.
            share = min(shares) if is_specified else sum(shares) / len(shares)
            if share > 0.5:
                what = f"the gradient for {output}" if is_gradient else output.partition(".")[2] or "the result"
                result.too_wide = f"{share:.0%} of {what}, on ordinary inputs"
        if 2 * self._outside_domain > self._drawn:
            result.refused["most calls"] = (
                f"the reference takes only {self._drawn - self._outside_domain} of those drawn"
            )
