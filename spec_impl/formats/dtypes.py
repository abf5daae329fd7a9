"""The dtypes, and the names that people call them by."""

from spec_impl.errors import unknown
from spec_impl.formats.records import ComplexFormat, FloatFormat, Format, IntFormat

BOOL = IntFormat("bool", 8, 0, 1)
FLOAT32 = FloatFormat("float32", 32, 24)
FLOAT64 = FloatFormat("float64", 64, 53)
_E2M1 = FloatFormat("float4_e2m1fn", 4, 2, has_infinity=False, has_nan=False)
_E8M0 = FloatFormat("float8_e8m0fnu", 8, 1, has_infinity=False, has_zero=False, is_signed=False)

_SIGNED = tuple(IntFormat(f"int{bits}", bits, -(1 << bits - 1), (1 << bits - 1) - 1) for bits in (8, 16, 32, 64))
_UNSIGNED = tuple(IntFormat(f"uint{bits}", bits, 0, (1 << bits) - 1) for bits in (8, 16, 32, 64))

GROUPS: dict[str, tuple[Format, ...]] = {
    "bool": (BOOL,),
    "signed": _SIGNED,
    "unsigned": _UNSIGNED,
    "integer": (*_SIGNED, *_UNSIGNED),
    "microscaling": (_E2M1, _E8M0),
    "float8": (FloatFormat("float8_e4m3fn", 8, 4, has_infinity=False), FloatFormat("float8_e5m2", 8, 3)),
    "float": (FloatFormat("float16", 16, 11), FloatFormat("bfloat16", 16, 8), FLOAT32, FLOAT64),
    "complex": (ComplexFormat("complex64", FLOAT32), ComplexFormat("complex128", FLOAT64)),
}
DTYPES: dict[str, Format] = {fmt.name: fmt for group in GROUPS.values() for fmt in group}
# What opspec 0.1 wrote, such as a baseline or an RFC, knows nothing of these.
ADDED_SINCE_RELEASE_1: frozenset[Format] = frozenset([*_UNSIGNED[1:], *GROUPS["microscaling"]])

NICKNAMES = {
    "half": "float16",
    "single": "float32",
    "double": "float64",
    "bf16": "bfloat16",
    "long": "int64",
    "c64": "complex64",
    "cfloat": "complex64",
    "c128": "complex128",
    "cdouble": "complex128",
    "e2m1": "float4_e2m1fn",
    "fp4": "float4_e2m1fn",
    "float4": "float4_e2m1fn",
    "float4_e2m1fn_x2": "float4_e2m1fn",
    "e8m0": "float8_e8m0fnu",
    "e4m3": "float8_e4m3fn",
    "e4m3fn": "float8_e4m3fn",
    "e5m2": "float8_e5m2",
    **{f"{prefix}{bits}": f"float{bits}" for prefix in ("f", "fp") for bits in (16, 32, 64)},
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}


def are_partners(source: Format, to: Format) -> bool:
    """Whether a cast between the two is specified. The formats of block scaling have only real floats as partners."""
    pair = (source, to)
    return all(isinstance(fmt, FloatFormat) for fmt in pair) or not any(fmt in GROUPS["microscaling"] for fmt in pair)


def dtypes_named(name: str) -> tuple[Format, ...]:
    """The dtype or group that `name` means: `float32`, `FP16`, `torch.bfloat16`, `complex`."""
    plain = name.strip().lower().rpartition(".")[2].rstrip("_")
    plain = NICKNAMES.get(plain, plain)
    if plain in DTYPES:
        return (DTYPES[plain],)
    if plain in GROUPS:
        return GROUPS[plain]
    raise unknown("dtype", name, DTYPES | GROUPS)
