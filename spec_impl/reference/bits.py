"""RFC 24: bitwise and logical operators, and positive. Python's integers act as two's complement of unlimited width."""

from spec_impl.formats import Exact, Real, RealFormat


def bitwise_and(x: Real, y: Real) -> int:
    """The bits that are set in both x and y."""
    return int(x) & int(y)


def bitwise_or(x: Real, y: Real) -> int:
    """The bits that are set in x or in y."""
    return int(x) | int(y)


def bitwise_xor(x: Real, y: Real) -> int:
    """The bits that are set in just one of x and y."""
    return int(x) ^ int(y)


def bitwise_invert(x: Real, fmt: RealFormat) -> int:
    """x with each bit flipped."""
    return logical_not(x) if fmt.name == "bool" else ~int(x)


def logical_and(x: Real, y: Real) -> bool:
    """True where both x and y are."""
    return bool(x) and bool(y)


def logical_or(x: Real, y: Real) -> bool:
    """True where x or y is."""
    return bool(x) or bool(y)


def logical_xor(x: Real, y: Real) -> bool:
    """True where just one of x and y is."""
    return bool(x) != bool(y)


def logical_not(x: Real) -> bool:
    """True where x is false."""
    return not x


def positive(x: Exact) -> Exact:
    """x itself."""
    return x
