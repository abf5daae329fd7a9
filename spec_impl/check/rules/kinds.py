"""The kinds of check. Each is used as a decorator."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar

from numpy.random import Generator

from spec_impl.check.accepted import Accepted
from spec_impl.check.inputs import Inputs, Signature
from spec_impl.formats import Mask
from spec_impl.targets.adapter import Adapter
from spec_impl.targets.calls import Call, Reply

if TYPE_CHECKING:
    from spec_impl.check.accepted import Index
    from spec_impl.check.observations import Observations

Function = TypeVar("Function", covariant=True)


@dataclass(frozen=True)
class Check(Generic[Function]):
    function: Function
    elementwise_only: ClassVar[bool] = False


@dataclass(frozen=True)
class Breach:
    output: str
    got: str
    expected: str
    assertion: str  # source that is true once the fault is fixed
    before: str = ""  # a line that must run before the call


class Monitor(Check[Callable[[Call, Reply, Adapter], Iterator[Breach]]]):
    """Looks at the reply to every call, whichever clause the call was made for."""


class Comparison(Check[Callable[["Observations"], "tuple[Index, Index]"]]):
    """Picks pairs of an elementwise operator's results that must be equal."""

    elementwise_only = True


class Blame(Check[Callable[[], None]]):
    """Takes the blame when an elementwise call fails for its layout and not for its values."""

    elementwise_only = True


class Alternatives(Check[Callable[[Inputs], Iterator[tuple[Mask, Inputs]]]]):
    """Under a variant, gives other inputs whose results are accepted too."""


@dataclass(frozen=True)
class Trial:
    call: Call
    # What each flattened output accepts, given a call like this one and whether the target flushes subnormals.
    # None if the call must raise.
    expected: Callable[[Call, bool], Mapping[str, Accepted]] | None
    # The target may refuse this kind of call, which it shows by refusing the probe.
    probe: Call | None = None
    # Whether the result's dtype is what the clause is about. A wrong one then breaks it, and not the shared clause.
    judges_dtype: bool = False


class Trials(Check[Callable[[Signature, Generator], Sequence[Trial] | Iterator[Trial]]]):
    """Makes its own calls, from the simplest, and says what each must give."""
