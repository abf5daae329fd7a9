"""The terms of a check: which kinds of call are left out or required, and which variants and errors are permitted."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from spec_impl.errors import UsageError, unknown

FEATURES = ("strides", "broadcast", "scalars", "0-d", "empty", "gradients", "in-place", "out")
LAYOUT_FEATURES = ("strides", "broadcast", "0-d", "empty")  # those that do not change how a call is written


@dataclass(frozen=True)
class Terms:
    without: tuple[str, ...] = ()
    require: tuple[str, ...] = ()
    variants: tuple[str, ...] | None = None  # None permits them all
    ulp: float | None = None  # a limit on the error, in place of the clauses' tolerances
    is_quick: bool = False

    @staticmethod
    def parse(
        without: Iterable[str],
        require: Iterable[str],
        variants: Iterable[str] | None,
        known: Collection[str],
        ulp: float | None = None,
    ) -> "Terms":
        """From lists as a user types them. `known` are the names of the variants."""
        left_out, required = (_chosen("feature", names, FEATURES) for names in (without, require))
        if both := [name for name in left_out if name in required]:
            raise UsageError(f"`{both[0]}` is both left out and required", "give it to --without or to --require")
        if ulp is not None and not 0.5 <= ulp < math.inf:
            raise UsageError(f"--ulp cannot be {ulp:g}", "give 0.5 or more, since rounding alone costs that much")
        if variants is None:
            return Terms(left_out, required, None, ulp)
        permitted = _chosen("variant", variants, ["none", *sorted(known)])
        return Terms(left_out, required, tuple(name for name in permitted if name != "none"), ulp)

    def requires(self, features: Collection[str]) -> bool:
        """Whether a call with these may not be refused. With one that is not required, that may be the reason."""
        return bool(features) and all(name in self.require for name in features)

    def permits(self, variant: str) -> bool:
        return self.variants is None or variant in self.variants

    def __str__(self) -> str:
        """As options of the command. It is empty for the default terms."""
        variants = () if self.variants is None else self.variants or ("none",)
        options = {"without": self.without, "require": self.require, "variants": variants}
        options["ulp"] = () if self.ulp is None else (f"{self.ulp:g}",)
        return " ".join(f"--{option} {','.join(names)}" for option, names in options.items() if names)


DEFAULT_TERMS = Terms()


def _chosen(kind: str, texts: Iterable[str], choices: Collection[str]) -> tuple[str, ...]:
    """In the order of `choices`, so that two spellings of the same terms are equal."""
    by_letters = {_letters(choice): choice for choice in choices}
    names = [name.strip() for text in texts for name in text.split(",") if name.strip()]
    if strange := [name for name in names if _letters(name) not in by_letters]:
        raise unknown(kind, strange[0], choices)
    return tuple(choice for letters, choice in by_letters.items() if letters in map(_letters, names))


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))
