"""RFC 38: what accelerators do by default. An *allowance* is a variant for that, which only `--allow` permits.

The bounds here take arrays of NumPy or of torch, since both the oracle and the enclosures apply them.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import combinations, pairwise
from typing import Any, NamedTuple

TF32 = "tf32"
NARROW_SUMS = "narrow-sums"
APPROXIMATE_DIVISION = "approximate-division"
FP8_ACCUMULATOR = "fp8-accumulator"

Allowed = frozenset[str]
NOTHING: Allowed = frozenset()

TF32_LOST_BITS = 13
TF32_UNIT = 2.0**-10  # the most that an operand loses, as a share of its size
FP8_UNIT = 2.0**-13  # the same for each addition in a float8 product

_BLOCK = 8  # products that a tensor core adds before it rounds
_MOST_BFLOAT16_SUMS = 8
_MOST_STRETCHES = 32


class _Allowance(NamedTuple):
    what: str  # in words that follow "fits"
    switches: dict[str, str]  # that turn it off, by the name of the target. A Triton kernel's target is torch.


_XLA_DIVISION = "XLA_FLAGS=--xla_backend_extra_options=-nvptx-prec-divf32=2"
# From the one with the narrowest bound, which is named if several fit.
_ALLOWANCES = {
    APPROXIMATE_DIVISION: _Allowance(
        "approximate division or square roots",
        {"torch": "tl.div_rn and tl.sqrt_rn in Triton", "jax": _XLA_DIVISION},
    ),
    FP8_ACCUMULATOR: _Allowance(
        "float8 products that are summed in 14 bits",
        {"torch": "use_fast_accum=False in torch, or tl.dot(..., max_num_imprecise_acc=32) in Triton"},
    ),
    TF32: _Allowance(
        "products in TF32",
        {
            "torch": "torch.backends.cuda.matmul.allow_tf32 = False and torch.backends.cudnn.allow_tf32 = False, "
            'or tl.dot(..., input_precision="ieee") in Triton',
            "jax": 'jax.config.update("jax_default_matmul_precision", "float32")',
            "tensorflow": "tf.config.experimental.enable_tensor_float_32_execution(False)",
        },
    ),
    NARROW_SUMS: _Allowance(
        "partial sums in 16 bits",
        {
            "torch": "False for allow_fp16_reduced_precision_reduction, allow_bf16_reduced_precision_reduction and "
            "allow_fp16_accumulation in torch.backends.cuda.matmul, or a float32 accumulator in Triton"
        },
    ),
}
ALLOWANCES: Allowed = frozenset(_ALLOWANCES)


def allowances_in(variants: Iterable[str]) -> Allowed:
    return ALLOWANCES.intersection(variants)


def choices(names: Collection[str]) -> list[Allowed]:
    """Returns each set of one or more of these allowances, from the one that permits least."""
    ordered = [name for name in _ALLOWANCES if name in names]
    return [frozenset(each) for size in range(len(ordered)) for each in combinations(ordered, size + 1)]


def advice(names: Allowed, target: str, option: str = "--allow {}") -> str:
    """Returns words that follow "fits": what the hardware does, how to permit that, and how to turn it off."""
    found = {name: item for name, item in _ALLOWANCES.items() if name in names}
    text = f"{' and '.join(item.what for item in found.values())}, as on a GPU. "
    text += f"To permit that, add {option.format(','.join(found))}"
    switches = [item.switches[target] for item in found.values() if target in item.switches]
    return f"{text}. To avoid it, use {'; and '.join(switches)}" if switches else text


def narrow_roundings(terms: Any, dtype: str) -> Any:
    """Returns how often a sum may be rounded to 16 bits before its last rounding, for an array of numbers of terms."""
    count = ((terms - 1) // _BLOCK).clip(min=0)
    return count.clip(max=_MOST_BFLOAT16_SUMS) if dtype == "bfloat16" else count


def running_error(roundings: Any, unit: float, reach: Any, sizes: Any) -> Any:
    """Returns the error of rounding a running sum that is at most `reach`, of terms whose sizes add up to `sizes`.

    If the terms have one sign, `reach` is `sizes`, and the errors may all add up. The more the terms cancel, the more
    their errors do.
    """
    by_chance = 4 * roundings**0.5 + roundings * (reach / sizes.clip(min=1e-300))
    return unit * reach * by_chance.clip(max=roundings)


def reach_of(length: int, sums: Callable[[slice], Any], sizes: Callable[[slice], Any]) -> Any:
    """Returns a bound on any sum of neighbouring terms. The functions add up a stretch of the terms, or their sizes."""
    first, *others = _stretches(length)
    running, longest = sums(first), sizes(first)
    high, low = running.clip(min=0), running.clip(max=0)
    for stretch in others:
        running = running + sums(stretch)
        high, low, longest = high.clip(min=running), low.clip(max=running), longest.clip(min=sizes(stretch))
    return high - low + longest


def _stretches(length: int) -> Iterator[slice]:
    count = min(length // _BLOCK + 1, _MOST_STRETCHES)
    return (slice(*ends) for ends in pairwise(length * number // count for number in range(count + 1)))
