"""The kinds of check that a prose clause can name. Each is used as a decorator."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Generic, Self, TypeVar

from numpy.random import Generator

from spec_impl.calls import Call
from spec_impl.check.elementwise.collected import Collected
from spec_impl.formats import Accepted, Index
from spec_impl.spec.model import Kind, Operator
from spec_impl.spec.signature import Signature
from spec_impl.targets.adapter import Adapter
from spec_impl.targets.replies import Reply

Function = TypeVar("Function")


@dataclass(frozen=True)
class Check(Generic[Function]):
    function: Function
    kinds: frozenset[Kind] = frozenset(Kind)  # of the operators that it can check
    needs: str = ""  # a parameter that they must declare

    @classmethod
    def of(cls, *kinds: Kind, needs: str = "") -> Callable[[Function], Self]:
        return lambda function: cls(function, frozenset(kinds), needs)

    def suits(self, operator: Operator) -> bool:
        return operator.kind in self.kinds and (not self.needs or self.needs in operator.driven)


@dataclass(frozen=True)
class Breach:
    output: str
    got: str
    expected: str
    assertion: str  # source that is true once the fault is fixed
    before: str = ""  # a line that must run before the call


class Monitor(Check[Callable[[Call, Reply, Adapter], Iterator[Breach]]]):
    """Looks at the reply to every call, whichever clause the call was made for."""


class Agreement(Check[Callable[[Collected], tuple[Index, Index]]]):
    """Picks pairs of an elementwise operator's results that must be equal."""


class Blame(Check[Callable[[], None]]):
    """Takes the blame when a call fails for its layout and not for its values."""


@dataclass(frozen=True)
class RuleCall:
    """A call that a prose clause asks for, and what it must give."""

    call: Call
    # What each flattened output accepts, given a call like this one and whether the target flushes subnormals.
    # None if the call must raise.
    expected: Callable[[Call, bool], Mapping[str, Accepted]] | None
    # The target may refuse this kind of call, which it shows by refusing the probe.
    probe: Call | None = None
    # The same values in the plainest call. If that is wrong too, the fault is one of values, which a table reports.
    control: Call | None = None
    # Whether the result's dtype is what the clause is about. A wrong one then breaks it, and not the shared clause.
    judges_dtype: bool = False
    # Whether `expected` holds for any values, so that a failure can be tried on simpler ones.
    can_shrink: bool = False


class OwnCalls(Check[Callable[[Signature, Generator], Iterable[RuleCall]]]):
    """Makes its own calls, from the simplest."""
