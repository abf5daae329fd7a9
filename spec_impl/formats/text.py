"""Values as people read them."""

from collections.abc import Sequence
from functools import lru_cache

from spec_impl.exact import Real
from spec_impl.formats.ranges import Accepted
from spec_impl.formats.records import Format, IntFormat, Ranks, RealFormat


@lru_cache(maxsize=1 << 16)
def part_text(fmt: RealFormat, rank: int) -> str:
    """The exact value where that is short, and otherwise the fewest digits that round back to it."""
    if isinstance(fmt, IntFormat):
        return str(rank != 0) if fmt.name == "bool" and rank <= 1 else str(rank - fmt.zero)
    value = fmt.decode(rank)
    if not value.is_finite:
        return repr(value)
    number = float(value)
    if len(repr(abs(number))) <= 10 or fmt.precision == 1:  # so few digits would round back that they would mislead
        return repr(number)
    shortened = (float(f"{number:.{digits}e}") for digits in range(17))
    return repr(next(short for short in shortened if fmt.round(Real.of(short)) == rank))


def value_text(fmt: Format, ranks: Sequence[int]) -> str:
    real, *imag = (part_text(fmt.part, int(rank)) for rank in ranks)
    if not imag:
        return real
    plus = "" if imag[0].startswith("-") else "+"
    return f"{real.removesuffix('.0')}{plus}{imag[0].removesuffix('.0')}j"


def part_bits(fmt: RealFormat, rank: int) -> str:
    pattern = rank ^ fmt.ends[1] if rank < 0 and not isinstance(fmt, IntFormat) else rank - fmt.zero
    return f"0x{pattern % (1 << fmt.bits):0{fmt.bits // 4}x}"


def value_bits(fmt: Format, ranks: Sequence[int]) -> str:
    return " ".join(part_bits(fmt.part, int(rank)) for rank in ranks)


def array_text(fmt: Format, ranks: Ranks, as_bits: bool = False) -> str:
    if ranks.ndim == 1:
        return (value_bits if as_bits else value_text)(fmt, ranks.tolist())
    return f"[{', '.join(array_text(fmt, item, as_bits) for item in ranks)}]"


def range_text(fmt: RealFormat, low: int, high: int) -> str:
    first, last = part_text(fmt, low), part_text(fmt, high)
    if (low, high) == fmt.ends:
        return "any"
    if low > high:
        is_every_nan = (first, last) == ("nan", "-nan")
        return "nan" if is_every_nan else f"outside {part_text(fmt, high + 1)} to {part_text(fmt, low - 1)}"
    if first == last:
        return "+nan" if first == "nan" and fmt.is_signed else first
    return "±0" if (first, last) == ("-0.0", "0.0") else f"{first} to {last}"


def accepted_text(accepted: Accepted, may_raise: bool = False) -> str:
    """What the first input accepts."""
    texts = []
    for ranges in accepted.alternatives():
        parts = [range_text(accepted.fmt.part, *ends) for ends in ranges]
        texts.append(parts[0] if len(parts) == 1 else f"({', '.join(parts)})")
    return " or ".join([*texts, "an exception"] if may_raise else texts)


def accepted_bits(accepted: Accepted) -> str:
    """The same, as bit patterns. `A..B` is every pattern from A up to B, read as unsigned integers."""
    texts = []
    for ranges in accepted.alternatives():
        parts = [_range_bits(accepted.fmt.part, *ends) for ends in ranges]
        if len(parts) > 1:
            parts = [f"({part})" if " or " in part else part for part in parts]
        texts.append(" ".join(parts))
    return " or ".join(texts)


def pattern_ranges(fmt: RealFormat, low: int, high: int) -> list[list[str]]:
    """A range of ranks as ranges of bit patterns, which a reader can compare as unsigned integers."""
    first, last = fmt.ends
    pieces = [(low, high)] if low <= high else [(low, last), (first, high)]
    by_sign = [
        piece for a, b in pieces for piece in ((max(a, fmt.zero), b), (a, min(b, fmt.zero - 1))) if piece[0] <= piece[1]
    ]
    return [sorted(part_bits(fmt, end) for end in piece) for piece in by_sign]


def _range_bits(fmt: RealFormat, low: int, high: int) -> str:
    joined: list[list[str]] = []
    for first, last in sorted(pattern_ranges(fmt, low, high)):
        if joined and int(joined[-1][1], 16) + 1 == int(first, 16):
            joined[-1][1] = last
        else:
            joined.append([first, last])
    return " or ".join(first if first == last else f"{first}..{last}" for first, last in joined)
