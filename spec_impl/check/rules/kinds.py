"""The kinds of check that a prose clause can name. Each is used as a decorator."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, Self, TypeVar

from numpy.random import Generator

from spec_impl.calls import Call
from spec_impl.check.elementwise.collected import Collected
from spec_impl.formats import Accepted, Index
from spec_impl.oracle import Estimate
from spec_impl.spec.model import Kind, Operator
from spec_impl.spec.signature import Signature
from spec_impl.targets.adapter import FullAdapter
from spec_impl.targets.replies import Reply

Function = TypeVar("Function")


@dataclass(frozen=True)
class Check(Generic[Function]):
    function: Function
    kinds: frozenset[Kind] = frozenset(Kind)  # of the operators that it can check
    needs: str = ""  # a parameter that they must declare
    when: Callable[[Signature], bool] = lambda _: True  # the signatures for which a shared clause with it holds

    @classmethod
    def of(
        cls, *kinds: Kind, needs: str = "", when: Callable[[Signature], bool] = lambda _: True
    ) -> Callable[[Function], Self]:
        return lambda function: cls(function, frozenset(kinds), needs, when)

    def suits(self, operator: Operator) -> bool:
        return operator.kind in self.kinds and (not self.needs or self.needs in operator.driven)


@dataclass(frozen=True)
class Breach:
    output: str
    got: str
    expected: str
    assertion: str  # source that is true once the fault is fixed
    before: str = ""  # a line that must run before the call
    variant: str = ""  # under which it is no fault
    is_clear: bool = True  # if not, a smaller call with this breach is no counterexample


class Answered(NamedTuple):
    signature: Signature
    call: Call
    number: int  # which of the calls the reply is to
    reply: Reply
    adapter: FullAdapter


class Monitor(Check[Callable[[Answered], Iterator[Breach]]]):
    """Looks at the reply to every call, whichever clause the call was made for."""


class DeviceMonitor(Monitor):
    """Looks at where the outputs are, so it has nothing to say on the default device."""


class Agreement(Check[Callable[[Collected], tuple[Index, Index]]]):
    """Picks pairs of an elementwise operator's results that must be equal."""


class Blame(Check[Callable[[], None]]):
    """Takes the blame when a call fails for its layout and not for its values."""


class FormBlame(Check[Callable[[], None]]):
    """Takes the blame when a user's function raises for a kind of call, and keeps the kinds that a target refuses."""


# What each flattened output accepts, given a call and whether the target flushes subnormals.
Expected = Callable[[Call, bool], Mapping[str, Accepted | Estimate]]


@dataclass(frozen=True)
class RuleCall:
    """A call that a prose clause asks for, and what it must give."""

    call: Call
    expected: Expected | None  # None if the call must raise
    # The target may refuse this kind of call, which it shows by refusing the probe.
    probe: Call | None = None
    # The same values in the plainest call. If that is wrong too, the fault is one of values, which a table reports.
    control: Call | None = None
    # Whether the result's dtype is what the clause is about. A wrong one then breaks it, and not the shared clause.
    judges_dtype: bool = False
    # Whether `expected` holds for any values, so that a failure can be tried on simpler ones.
    can_shrink: bool = False
    # Calls like a given one in smaller shapes, for which `expected` holds too.
    smaller: Callable[[Call], Iterable[Call]] | None = None
    may_raise: bool = False  # whether an exception is as good as the right values
    is_extension: bool = False  # whether the standard has the probe raise, so that any exception refuses it
    variants: Mapping[str, Expected] = field(default_factory=dict)  # what each accepts, by its name
    feature: str = ""  # the kind of call in a few words, for when the probe is refused
    monitor: Callable[[Answered], Iterator[Breach]] | None = None  # for what no single value can show

    @property
    def has_paired_control(self) -> bool:
        """Whether the control differs only in a scalar, so that its values pair off with the call's."""
        return bool(self.control and any(item.is_scalar for item in self.control.operands.values()))


class OwnCalls(Check[Callable[[Signature, Generator], Iterable[RuleCall]]]):
    """Makes its own calls, from the simplest."""


class ByFormula(Check[Callable[[], None]]):
    """Judges the calls that the driver for arrays makes, by what the operator's formula gives for them."""


class Writing(OwnCalls):
    """Its calls have destinations. An elementwise operator's driver makes them, so that it can send the whole pool."""


class InPlace(Writing):
    """The destination is the first operand, by a method such as `add_`."""


class Overlapping(Writing):
    """The destination has some of an operand's memory. Threads may race in such a call."""


class BySymbol(Check[Callable[[], None]]):
    """An elementwise operator's driver makes its calls, which are written as `x + y` is."""
