"""Which of the user's functions stands for which operator."""

import difflib
import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from spec_impl.errors import UsageError
from spec_impl.spec.catalog import Catalog
from spec_impl.targets.libraries import Library, UserFunction

_MOST_NAMED = 12  # functions in an error


@dataclass
class Matches:
    catalog: Catalog
    functions: dict[str, UserFunction] = field(default_factory=dict)  # by operator
    passed_over: dict[str, str] = field(default_factory=dict)  # a function, and why if it looks like an operator

    def add_function(self, function: UserFunction) -> None:
        if not (operator := self._operator_of(function.name)):
            raise no_such_operator(self.catalog, function)
        if (other := self.functions.setdefault(operator, function)) != function:
            raise UsageError(f"{other} and {function} both implement {operator}", "check one at a time")

    def add_library(self, library: Library, listing: Mapping[str, str]) -> None:
        """`listing` has the module from which each function was imported, if it was."""
        own: dict[str, str] = {}
        # Of several names for one operator, the library's own function comes first, and then the RFC's name.
        for name in sorted(listing, key=lambda name: (bool(listing[name]), name not in self.catalog.operators)):
            if not (operator := self._operator_of(name)):
                if not listing[name]:
                    self.passed_over[name] = ""
            elif listing[name].partition(".")[0].lstrip("_") in sys.stdlib_module_names:
                self.passed_over[name] = f"it is imported from {listing[name]}"
            elif own.setdefault(operator, name) != name:
                self.passed_over[name] = f"{own[operator]} is checked in its place"
            else:
                self.add_function(UserFunction(library, name))
        for name in listing:
            near = self.passed_over.get(name) == "" and _nearest(name, self.catalog)
            if near and near not in self.functions:
                self.passed_over[name] = f"its name is near {near}"
        if not own:
            raise self._nothing_in(library, [name for name in listing if name in self.passed_over])

    def _operator_of(self, name: str) -> str:
        operator = self.catalog.by_name.get(name.lower())
        return operator.name if operator and operator.operands else ""

    def _nothing_in(self, library: Library, names: list[str]) -> UsageError:
        has = f"It has {_some(names)}" if names else "It has no public function"
        near = {name: operator for name in names if (operator := _nearest(name, self.catalog))}
        name, operator = next(iter(near.items()), ("FUNC", "OP"))
        hint = f"name a function after its operator, or run `opspec check {operator} --impl {library}:{name}`"
        if library.is_torch_ops and not names:
            hint = "import the module that registers its operators with --setup"
        return UsageError(f"no function in {library} has the name of an operator. {has}", hint)


def no_such_operator(catalog: Catalog, function: UserFunction) -> UsageError:
    near = _nearest(function.name, catalog)
    naming = f"run `opspec check {near or 'OP'} --impl {function}`"
    hint = f"if it is {near}, {naming}" if near else f"if `opspec list` has it under another name, {naming}"
    return UsageError(
        f"which operator does `{function.name}` implement? None has that name",
        f"{hint}. `opspec new` starts an RFC for a new operator",
    )


def _nearest(name: str, catalog: Catalog) -> str:
    """The operator whose name is a part of this one, as in `fast_floor_divide`, or is nearly it."""
    words = f"_{re.sub(r'(?<=[a-z])(?=[A-Z])', '_', name).lower()}_"
    parts = sorted((known for known in catalog.by_name if f"_{known}_" in words), key=len, reverse=True)
    found = [*difflib.get_close_matches(name.lower(), catalog.by_name, n=1, cutoff=0.85), *parts]
    return catalog.by_name[found[0]].name if found else ""


def _some(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(names[:_MOST_NAMED]) + (", …" if len(names) > _MOST_NAMED else "")
