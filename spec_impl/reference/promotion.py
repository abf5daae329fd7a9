"""RFC 16: the dtype in which operands of different dtypes meet."""

from spec_impl.formats import BOOL, DTYPES, GROUPS, FloatFormat, Format, IntFormat

_KINDS = (bool, int, float, complex)


def promoted(x: Format, y: Format) -> Format:
    """The smallest dtype of the higher kind that holds both. A bool or integer of a lower kind is ignored."""
    if not can_promote(x, y):
        raise TypeError(f"no dtype holds both {x.name} and {y.name}")
    kind = max(kind_of(x), kind_of(y), key=_KINDS.index)
    counted = [fmt for fmt in (x, y) if isinstance(fmt.part, FloatFormat) or kind_of(fmt) is kind]
    group = GROUPS[{bool: "bool", int: "integer", float: "float", complex: "complex"}[kind]]
    return min((fmt for fmt in group if all(_holds(fmt, other) for other in counted)), key=lambda fmt: fmt.part.bits)


def can_promote(x: Format, y: Format) -> bool:
    """False for uint64 beside a signed integer."""
    return not (DTYPES["uint64"] in (x, y) and {x, y} & set(GROUPS["signed"]))


def promoted_with_scalar(x: Format, kind: type) -> Format:
    """A Python scalar has a kind and no width. Only a higher kind changes the dtype."""
    if _KINDS.index(kind) <= _KINDS.index(kind_of(x)):
        return x
    return promoted(x, DTYPES[{int: "int64", float: "float32", complex: "complex64"}[kind]])


def promotion_is_standard(x: Format, y: Format) -> bool:
    """Whether the Array API has a rule. It has no 16-bit floats, and does not mix integers with anything else."""
    if isinstance(x.part, FloatFormat) and isinstance(y.part, FloatFormat):
        return min(x.part.bits, y.part.bits) >= 32
    return kind_of(x) is kind_of(y) and can_promote(x, y)


def kind_of(fmt: Format) -> type:
    return bool if fmt is BOOL else int if isinstance(fmt, IntFormat) else complex if fmt.parts == 2 else float


def _holds(wide: Format, narrow: Format) -> bool:
    this, that = wide.part, narrow.part
    if isinstance(this, FloatFormat) and isinstance(that, FloatFormat):
        return this.precision >= that.precision and this.min_exponent <= that.min_exponent
    assert isinstance(this, IntFormat) and isinstance(that, IntFormat)
    return this.least <= that.least and this.greatest >= that.greatest
