"""An adapter spells a call in a framework's own Python.

It makes source code and runs nothing. The worker executes that code, and a report's `repro` script is put together
from the same lines, so the script does what the check did. Arrays enter and leave as NumPy arrays of `fmt.carrier`.

`FullAdapter` has all that the checker can ask. A user writes the small `public.Adapter`, which `custom` wraps.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import ClassVar

from spec_impl.calls import DESTINATION, Call
from spec_impl.formats import DTYPES, Format
from spec_impl.targets.libraries import UserFunction
from spec_impl.views import Placement, Trait


@dataclass(frozen=True)
class FullAdapter(ABC):
    device: str = "cpu"
    mode: str = "eager"
    impl: UserFunction | None = None
    setup: tuple[str, ...] = ()  # the user's code, which runs before anything else
    sends_views: bool = True

    name: ClassVar[str]
    package: ClassVar[str] = ""  # what to install, if that is not `name`
    module: ClassVar[str]  # how the code refers to the framework
    # For operators that are not `module.operator`: a function, or a whole call with `{}` for each argument. In place of
    # those, a call may name its operands and parameters, as in `{eps}`, and end with `{rest}` for the other keywords.
    spellings: ClassVar[Mapping[str, str]] = MappingProxyType({})
    keywords: ClassVar[Mapping[str, str]] = MappingProxyType({})  # those that are not spelled as in the Array API
    compiler: ClassVar[str] = ""  # the decorator for compiled mode
    has_devices: ClassVar[bool] = True  # other than the CPU
    view_traits: ClassVar[frozenset[Trait]] = frozenset()  # what its views can be
    # True if `{array}` starts inside `{memory}`. It is empty if arrays never change, so that sharing does no harm.
    sharing: ClassVar[str] = ""
    overwriting: ClassVar[str] = ""  # a statement that gives `{array}` the `{values}` of another, if one is known
    has_arrays: ClassVar[bool] = True  # of its own, whose operators such as `+` it defines
    has_in_place: ClassVar[bool] = False  # methods such as `Tensor.add_`
    may_decline: ClassVar[bool] = True  # a kind of call, by raising NotImplementedError
    is_scalar: ClassVar[bool] = False  # whether the code under test sees one element at a time

    @abstractmethod
    def imports(self) -> list[str]: ...

    @abstractmethod
    def load(self, array: str, fmt: Format) -> str:
        """A tensor with the bits of a NumPy array. A cast would put the framework's own faults into the input."""

    @abstractmethod
    def store(self, tensor: str, fmt: Format) -> str:
        """A NumPy array with the bits of a tensor."""

    def load_operand(self, array: str, call: Call, name: str) -> str:
        """The same as `load`, for one of `call.arrays`."""
        return self.load(array, call.arrays[name].fmt)

    def functions(self, call: Call) -> list[str]:
        """Lines that define what `load`, `store` and `padded` use for this call."""
        return []

    def padded(self, expression: str, call: Call) -> str:
        """The call's expression, with whatever makes its operands fit the way that the framework stores them."""
        return expression

    def cannot_hold(self, call: Call) -> str:
        """What the call has that the framework's arrays cannot hold, in words. Such a call is not sent."""
        return ""

    def differentiate(self, expression: str, call: Call) -> list[str]:
        """Lines that set `grad_NAME` for each of the call's gradients, in torch's convention, given `dout`."""
        return [f'raise NotImplementedError("{self.name} has no gradients")']

    def track(self, expression: str, names: Sequence[str]) -> list[str]:
        """Lines that set `out` as in training, where these operands require a gradient."""
        return [f'raise NotImplementedError("{self.name} has no gradients")', f"out = {expression}"]

    def view(self, memory: str, placement: Placement) -> str:
        """A view of a tensor that has one axis."""
        raise NotImplementedError(f"{self.name} has no views")

    def reversed(self, tensor: str, fmt: Format) -> str:
        """A new tensor with the elements in the opposite order."""
        return self.load(f"np.array(np.flip({self.store(tensor, fmt)}))", fmt)

    def preparation(self, call: Call) -> list[str]:
        """Lines that run before each call."""
        return []

    def evaluation(self, variables: Sequence[str]) -> list[str]:
        """Lines that make a lazy framework compute its outputs, so that an exception comes from the call."""
        return []

    def placement(self) -> list[str]:
        """Lines that choose the device, after the imports."""
        return []

    def definitions(self) -> list[str]:
        """Lines that load the user's code."""
        return self.impl.definition() if self.impl else []

    def files(self) -> list[Path]:
        """The user's, which no command may write over."""
        return []

    def describe(self) -> dict[str, str]:
        about = {"name": self.name, "device": self.device, "mode": self.mode}
        return about | {"setup": "\n".join(self.setup)} if self.setup else about

    def device_name(self, tensor: str) -> str:
        """The device that a tensor is on. It is empty if the framework's tensors do not say."""
        return f"str({tensor}.device)"

    def version(self) -> str:
        return f"{self.module}.__version__"

    def dtype_name(self, tensor: str, fmt: Format) -> str:
        """The name of the dtype of a tensor that should have `fmt`."""
        return f"{tensor}.dtype.name"

    def shape(self, tensor: str, fmt: Format) -> str:
        """The shape of a tensor that should have `fmt`, counted in values."""
        return f"tuple({tensor}.shape)"

    def dtype(self, fmt: Format) -> str:
        return f"{self.module}.{fmt.name}"

    def expression(self, call: Call) -> str:
        if call.symbol:
            return call.in_symbols()
        expression = self._plain_expression(call)
        if not call.destination:
            return expression
        if not call.destination.is_in_place:
            return f"{expression[:-1]}, out={DESTINATION})"
        function, _, arguments = expression.partition("(")
        return f"{self.module}.Tensor.{function.rpartition('.')[2]}_({arguments}"

    def lacks_destination(self, is_in_place: bool) -> str:
        """Why no call is made in place, or else with `out=`. It is empty if such calls are made."""
        if self.is_scalar:
            return "the target has only scalar functions"
        if not self.sharing:
            return f"{self.name} is not known to write into a given array"
        if self.is_compiled:
            return "such calls are checked in eager mode only"
        if is_in_place and self.impl:
            return "--impl gives functions, so there are no in-place methods to call"
        return f"{self.name} has no in-place methods" if is_in_place and not self.has_in_place else ""

    def lacks_symbols(self) -> str:
        """Why no call is written as `x + y` is. It is empty if such calls are made."""
        if self.is_scalar or self.impl or not self.has_arrays:
            return "the target offers only functions, so there is no array class to test"
        return "such calls are checked in eager mode only" if self.is_compiled else ""

    def _plain_expression(self, call: Call) -> str:
        arguments = self.arguments(call)
        if self.impl:
            return f"impl({', '.join(arguments)})"
        if dotted := call.functions.get(self.name):
            return f"{self._resolved(dotted)}({', '.join(arguments)})"
        return self.spell_call(call, arguments)

    def spell_call(self, call: Call, arguments: Sequence[str]) -> str:
        """A framework that has the operator under several names overrides this, and chooses by the call."""
        spelling = self.spellings.get(call.operator, "")
        if is_refusal(spelling):
            return spelling
        if "{x}" not in spelling:
            return self.spell(call.operator, arguments)
        stand_ins = {"absent": "None", "again": next(iter(call.operands))}
        named = {name: stand_ins.get(item.passed, name) for name, item in call.operands.items()}
        rest = (self._keyword(*item) for item in call.keywords.items() if f"{{{item[0]}}}" not in spelling)
        values = {name: repr(value) for name, value in call.settings.items()}
        return spelling.format(**named, **values, rest="".join(f", {keyword}" for keyword in rest))

    def _resolved(self, dotted: str) -> str:
        """A name that starts outside the framework, such as SciPy's, is imported where it is used."""
        imported = {"np", *(line.split()[-1] for line in self.imports() if line.startswith("import "))}
        return dotted if dotted.partition(".")[0] in imported else f'__import__("pkgutil").resolve_name("{dotted}")'

    def arguments(self, call: Call) -> list[str]:
        return [
            *call.arguments(),
            *([self.dtype(call.to)] if call.to else []),
            *(self._keyword(*item) for item in call.keywords.items()),
        ]

    def _keyword(self, keyword: str, value: object) -> str:
        """A user's function takes the RFC's keywords, whatever the framework. A call gives a dtype by its name."""
        spelling = keyword if self.impl else self.keywords.get(keyword, keyword)
        return f"{spelling}={self.dtype(DTYPES[str(value)]) if keyword == 'dtype' else repr(value)}"

    @classmethod
    def spell(cls, operator: str, arguments: Sequence[str]) -> str:
        spelling = cls.spellings.get(operator, f"{cls.module}.{operator}")
        return spelling.format(*arguments) if "{}" in spelling else f"{spelling}({', '.join(arguments)})"

    @classmethod
    def function(cls, operator: str) -> str:
        """The operator as a function, for code that calls it in its own process."""
        spelling = cls.spellings.get(operator, f"{cls.module}.{operator}")
        names = [f"a{number}" for number in range(spelling.count("{}"))]
        return f"lambda {', '.join(names)}: {spelling.format(*names)}" if names else spelling

    @property
    def traits(self) -> frozenset[Trait]:
        """The traits of the views that it is sent."""
        return self.view_traits if self.sends_views else frozenset()

    @property
    def has_views(self) -> bool:
        return bool(self.traits)

    @property
    def is_compiled(self) -> bool:
        return self.mode == "compiled"

    @property
    def compiles_each_shape(self) -> bool:
        return self.is_compiled

    @property
    def is_users(self) -> bool:
        """Whether the user wrote what is called, so that only NotImplementedError declines a call."""
        return bool(self.impl) or self.is_scalar

    @property
    def why_devices_are_unseen(self) -> str:
        """It is empty if each reply says which device its arrays are on."""
        if self.is_on_cpu:
            return "the operands are on the default device"
        return "" if self.device_name("out") else f"the arrays of {self.name} do not name their device"

    @property
    def why_bad_calls_are_unsent(self) -> str:
        """It is empty if the target is sent calls that should raise, such as one with an index out of range."""
        return "" if self.is_on_cpu else "on a device, a check of an index ends the process"

    @property
    def is_on_cpu(self) -> bool:
        return self.device == "cpu"

    def device_parts(self, gpu: str) -> tuple[str, str]:
        """The device's kind and number. `gpu` is the framework's word for what a user may call `cuda` or `gpu`."""
        kind, _, number = self.device.partition(":")
        return gpu if kind in ("cuda", "gpu") else kind, number or "0"


def is_narrow(fmt: Format) -> bool:
    """Whether NumPy lacks the dtype, so that its values travel as unsigned integers."""
    return fmt.carrier != fmt.name


def as_carrier(array: str, fmt: Format) -> str:
    """A NumPy array in the dtype in which its values travel."""
    return f'{array}.view("{fmt.carrier}")' if is_narrow(fmt) else array


def is_tanh_form(call: Call) -> bool:
    """Whether `gelu` is called in its tanh form, which most frameworks choose with a bool."""
    return call.keywords.get("approximate") == "tanh"


def names_axes(call: Call) -> bool:
    """Whether `axis` is a tuple, as against an integer or None."""
    return isinstance(call.keywords.get("axis"), tuple)


def gradient_names(call: Call) -> str:
    return "[" + ", ".join(f"grad_{name}" for name in call.gradients) + "]"


def refusal(reason: str) -> str:
    """An expression that declines a call."""
    return f"exec({f'raise NotImplementedError({reason!r})'!r})"


def is_refusal(expression: str) -> bool:
    return "raise NotImplementedError(" in expression
