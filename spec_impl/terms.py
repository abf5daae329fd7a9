"""The terms of a check: which kinds of call are left out or required, and which variants and errors are permitted."""

import math
import shlex
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

from spec_impl.assumptions import Assumption, Facts, Sizes, fitted
from spec_impl.errors import UsageError, unknown

FEATURES = ("strides", "broadcast", "scalars", "0-d", "empty", "gradients", "in-place", "out")
SIZES = "sizes"  # what `compare` can do without, too
LAYOUT_FEATURES = ("strides", "broadcast", "0-d", "empty")  # those that do not change how a call is written


@dataclass(frozen=True)
class Terms:
    without: tuple[str, ...] = ()
    require: tuple[str, ...] = ()
    variants: tuple[str, ...] | None = None  # None permits them all
    ulp: float | None = None  # a limit on the error, in place of the clauses' tolerances
    is_quick: bool = False
    assume: tuple[str, ...] = ()  # conditions that every call meets
    allow: tuple[str, ...] = ()  # variants that are off by default

    @staticmethod
    def parse(
        known: Mapping[str, bool],
        *,
        without: Iterable[str] = (),
        require: Iterable[str] = (),
        variants: Iterable[str] | None = None,
        allow: Iterable[str] = (),
        assume: Iterable[str] = (),
        ulp: float | None = None,
        quick: bool = False,
        features: Collection[str] = FEATURES,
    ) -> "Terms":
        """Reads the options as a user types them. `known` says of each variant whether it is off by default."""
        left_out, required = (_chosen("feature", names, features) for names in (without, require))
        if both := [name for name in left_out if name in required]:
            raise UsageError(f"`{both[0]}` is both left out and required", "give it to --without or to --require")
        if ulp is not None and not 0.5 <= ulp < math.inf:
            raise UsageError(f"--ulp cannot be {ulp:g}", "give 0.5 or more, since rounding alone costs that much")
        permitted = tuple(
            name for name in _chosen("variant", variants or (), ["none", *sorted(known)]) if name != "none"
        )
        if off := [name for name in permitted if known[name]]:
            raise UsageError(f"the variant `{off[0]}` is off by default", "give it to --allow")
        allowed = _chosen("variant", allow, sorted(known))
        if on := [name for name in allowed if not known[name]]:
            hint = f"--allow takes {', '.join(sorted(filter(known.get, known)))}"
            raise UsageError(f"the variant `{on[0]}` is permitted by default", hint)
        assumed = tuple(sorted({Assumption.parse(text).text for text in assume}))
        return Terms(left_out, required, None if variants is None else permitted, ulp, quick, assumed, allowed)

    @cached_property
    def assumptions(self) -> tuple[Assumption, ...]:
        return tuple(part for text in self.assume for part in Assumption.parse(text).parts())

    def holds(self, facts: Facts) -> bool:
        """Whether the assumptions do. One that names what a call lacks, such as `axis`, is about other operators."""
        return _hold(self.assumptions, facts)

    def fitted(self, sizes: Sizes, facts_for: Callable[[Sizes], Facts]) -> dict[str, int] | None:
        """The nearest sizes that meet the assumptions. These are added one by one, as each seldom needs much change."""

        def hold(assumptions: Iterable[Assumption], sizes: Sizes) -> bool:
            return _hold(assumptions, facts_for(sizes))

        found = dict(sizes)
        for count in range(len(self.assumptions)):
            so_far = self.assumptions[: count + 1]
            nearest = fitted(found, partial(hold, so_far), {number for item in so_far for number in item.numbers})
            if nearest is None:
                return None
            found = nearest
        return found

    def requires(self, features: Collection[str]) -> bool:
        """Whether a call with these may not be refused. With one that is not required, that may be the reason."""
        return bool(features) and all(name in self.require for name in features)

    def permits(self, variant: str) -> bool:
        """Whether a variant that is on by default is permitted."""
        return self.variants is None or variant in self.variants

    def __str__(self) -> str:
        """Returns the terms as options of the command, which is nothing for the default ones."""
        variants = () if self.variants is None else self.variants or ("none",)
        options = {"without": self.without, "require": self.require, "variants": variants, "allow": self.allow}
        options["ulp"] = () if self.ulp is None else (f"{self.ulp:g}",)
        words = [f"--{option} {','.join(names)}" for option, names in options.items() if names]
        words += [f"--assume {shlex.quote(text)}" for text in self.assume]
        return " ".join([*words, "--quick"] if self.is_quick else words)


DEFAULT_TERMS = Terms()


def _hold(assumptions: Iterable[Assumption], facts: Facts) -> bool:
    return all(item.holds(facts) for item in assumptions if item.names <= facts.keys())


def _chosen(kind: str, texts: Iterable[str], choices: Collection[str]) -> tuple[str, ...]:
    """Returns the names in the order of `choices`, so that two spellings of the same terms are equal."""
    by_letters = {_letters(choice): choice for choice in choices}
    names = [name.strip() for text in texts for name in text.split(",") if name.strip()]
    if strange := [name for name in names if _letters(name) not in by_letters]:
        raise unknown(kind, strange[0], choices)
    return tuple(choice for letters, choice in by_letters.items() if letters in map(_letters, names))


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))
