"""RFC 24: bitwise and logical operators, and positive. Python's integers act as two's complement of unlimited width."""

from spec_impl.formats import Exact, Real, RealFormat


def bitwise_and(x: Real, y: Real) -> int:
    return int(x) & int(y)


def bitwise_or(x: Real, y: Real) -> int:
    return int(x) | int(y)


def bitwise_xor(x: Real, y: Real) -> int:
    return int(x) ^ int(y)


def bitwise_invert(x: Real, fmt: RealFormat) -> int:
    return logical_not(x) if fmt.name == "bool" else ~int(x)


def logical_and(x: Real, y: Real) -> bool:
    return bool(x) and bool(y)


def logical_or(x: Real, y: Real) -> bool:
    return bool(x) or bool(y)


def logical_xor(x: Real, y: Real) -> bool:
    return bool(x) != bool(y)


def logical_not(x: Real) -> bool:
    return not x


def positive(x: Exact) -> Exact:
    return x
