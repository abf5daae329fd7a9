"""RFC 30: the rules that hold an operator to its formula. `check/arrays` makes the calls, and applies them."""

from collections.abc import Callable

from spec_impl.check.rules.kinds import ByFormula, Check
from spec_impl.formats import FloatFormat
from spec_impl.oracle import has_formula
from spec_impl.spec.model import BY_ARRAY, Kind
from spec_impl.spec.signature import Signature

BIAS_LIMITS = {"formula_bias": 2.0, "fair_rounding": 0.25}  # in units of the roundoff


@Check[Callable[[], None]]
def allowance() -> None:
    """A variant of RFC 38. The bounds of formulas and of contractions apply it."""


def _has_floats(signature: Signature) -> bool:
    return has_formula(signature) and any(isinstance(fmt, FloatFormat) for fmt in signature.result_dtypes)


def _has_16_bits(signature: Signature) -> bool:
    """A contraction needs no formula, since its subscripts are one."""
    is_narrow = any(isinstance(fmt, FloatFormat) and fmt.bits == 16 for fmt in signature.result_dtypes)
    return is_narrow and (has_formula(signature) or signature.operator.kind is Kind.CONTRACTION)


@ByFormula.of(Kind.ROW, Kind.ARRAY, when=has_formula)
def formula_value() -> None:
    """Each element of a result is within twice its radius."""


@ByFormula.of(Kind.ROW, Kind.ARRAY, when=has_formula)
def formula_gradient() -> None:
    """The same for each gradient."""


@ByFormula.of(Kind.ROW, Kind.ARRAY, when=_has_floats)
def formula_finite() -> None:
    """An element that has a radius is finite."""


@ByFormula.of(*BY_ARRAY, when=_has_16_bits)
def formula_bias() -> None:
    """The errors of an output do not lean one way."""


@ByFormula.of(*BY_ARRAY, when=_has_16_bits)
def fair_rounding() -> None:
    """They do not even lean as far as those of a store that truncates."""


@Check[Callable[[], None]].of(Kind.ARRAY, when=lambda signature: bool(signature.operator.example))
def torch_unchanged() -> None:
    """After the last call of `compare`, the kernel's process still has torch's own functions."""
