"""Counterexamples: one call, what it gave, what it should have, and a script that shows it."""

import re
from dataclasses import replace
from functools import cached_property
from math import prod
from textwrap import indent
from typing import Any
from zlib import crc32

import numpy as np

from spec_impl.calls import Call, Destination, Operand, Shape
from spec_impl.check.assertions import assertion
from spec_impl.check.distances import error_of
from spec_impl.check.reach import reach_of
from spec_impl.formats import (
    Accepted,
    FloatFormat,
    Format,
    Ranks,
    RealFormat,
    accepted_bits,
    accepted_text,
    array_text,
    value_bits,
    value_text,
)
from spec_impl.results import RARE, Counterexample
from spec_impl.spec.model import RESULT
from spec_impl.targets import source
from spec_impl.targets.adapter import FullAdapter
from spec_impl.targets.replies import Trouble
from spec_impl.views import CONTIGUOUS, View

AMONG_OTHERS = "among other values"
_SHOWN_ELEMENTS = 12


class Writer:
    """Writes up a single call. Given a `position` in an elementwise result, it shows the operands' values there."""

    def __init__(self, adapter: FullAdapter, call: Call, why: str, position: int | None = None) -> None:
        self.adapter, self.call, self.why, self.position = adapter, call, why, position
        self._invocation = source.invocation(adapter, call)

    @cached_property
    def _operands(self) -> list[str]:
        """The lines that make the operands.

        They are slow to write for large arrays, and most failures are only counted.
        """
        return source.script(self.adapter, self.call)

    def wrong_value(
        self,
        output: str,
        element: int,
        got: Ranks,
        expected: Accepted,
        may_raise: bool = False,
        permitted: Accepted | None = None,
    ) -> Counterexample:
        """`got` is at `element` of the flattened output. The script accepts `permitted`, if that is wider."""
        fmt, shape = self.call.outputs[output]
        wanted = _expected(expected, may_raise)
        message = f"got {{got}}, expected {wanted['text']}"
        lines = [self._read(output, element), f"assert {assertion(permitted or expected)}, f{message!r}"]
        at = (
            f"at {[int(i) for i in np.unravel_index(element, shape)]}"
            if self.position is None and prod(shape) > 1
            else ""
        )
        example = self._write(_value(fmt, got), wanted, [*self._guarded(may_raise), *lines], output, at)
        off_by, error = error_of(expected, got)
        return replace(example, off_by=off_by, error=error, reach=reach_of(self.call, self.position, expected))

    def wrong_output(self, output: str, got: Ranks) -> Counterexample:
        """Writes up an output where several would be right. The script fails for as long as the call gives this one."""
        fmt, shape = self.call.outputs[output]
        data = f"{self.adapter.store(source.variable(output), fmt)}.tobytes()"
        test = f'__import__("zlib").crc32({data}) != {crc32(fmt.to_array(got).tobytes())}, "the same wrong output"'
        text = array_text(fmt, got.reshape(*shape, -1)) if len(got) <= _SHOWN_ELEMENTS else f"array of shape {shape}"
        return self.wrong_property(output, text, "an output for which the rule holds", test)

    def wrong_property(self, output: str, got: str, expected: str, test: str, before: str = "") -> Counterexample:
        lines = [*filter(None, [before]), *self._invocation, f"assert {test}"]
        return self._write({"text": got}, {"text": expected}, lines, output)

    def missing_exception(self, shape: Shape) -> Counterexample:
        lines = [*self._guarded(may_raise=True), 'raise AssertionError("the call did not raise")']
        example = self._write({"text": f"a result of shape {shape}"}, {"text": "an exception"}, lines, RESULT)
        return replace(example, reach=RARE)

    def trouble(self, trouble: Trouble, expected: Accepted | None = None, may_raise: bool = False) -> Counterexample:
        wanted = _expected(expected, may_raise) if expected else {"text": "a result"}
        # Reading the outputs makes a framework that works in the background finish.
        reads = [self.adapter.store(source.variable(name), fmt) for name, (fmt, _) in self.call.outputs.items()]
        lines = [*self._guarded(may_raise, trouble), *reads]
        # A build that no longer raises or crashes may still be wrong, so the script goes on to judge what it gives.
        output, (fmt, shape) = next(iter(self.call.outputs.items()))
        if expected and not expected.has_values:
            lines.append('raise AssertionError("the call did not raise")')
        elif expected and prod(shape) and self.position is not None and not self.call.gradients:
            message = f"got {{got}}, expected {wanted['text']}"
            lines += [self._read(output, self.position), f"assert {assertion(expected)}, f{message!r}"]
        else:
            lines.append(f"assert {self.adapter.shape(source.variable(output), fmt)} == {shape}")
        if trouble.kind == "timeout":
            seconds = 20 if self.adapter.mode == "eager" else 300
            lines = ["import faulthandler", f"faulthandler.dump_traceback_later({seconds}, exit=True)", *lines]
        return self._write({"text": trouble.message}, wanted, lines, next(iter(self.call.outputs)))

    def disagreement(self, other: "Writer", output: str, got: Ranks, first: Ranks) -> Counterexample:
        """This call gave `got` where `other` gave `first`, for the same input."""
        fmt = self.call.outputs[output][0]
        assert self.position is not None and other.position is not None
        lines = [*self._invocation, self._read(output, self.position), "first = got"]
        lines += [*other._operands, *other._invocation, other._read(output, other.position)]
        lines.append('assert repr(got) == repr(first), f"{first} and {got} differ"')
        both = _value(fmt, got)
        both["text"] += f", but {_value(fmt, first)['text']} {_where(other.call, other.position) or 'alone'}"
        return self._write(both, {"text": "the same value from both"}, lines, output)

    def _guarded(self, may_raise: bool, trouble: Trouble | None = None) -> list[str]:
        if not may_raise:
            return self._invocation
        body = indent("\n".join(self._invocation), "    ")
        handler = ["except Exception:"]
        if trouble and trouble.kind == "crash" and trouble.exception:  # it broke the device, or memory ran out
            words = re.split(r"\d", trouble.headline.partition(": ")[2])[0].strip()
            test = f"{words!r} in str(error)" if words else f"type(error).__name__ == {trouble.exception!r}"
            handler = ["except Exception as error:", f"    if {test}:", "        raise"]
        return ["try:", body, *handler, "    raise SystemExit(0)  # an exception is accepted"]

    def _read(self, output: str, element: int) -> str:
        return f"got = {source.values_of(self.adapter, output, self.call.outputs[output][0])}.item({element})"

    def _write(
        self, got: dict[str, str], expected: dict[str, str], lines: list[str], output: str, at: str = ""
    ) -> Counterexample:
        inputs = shown_inputs(self.call, self.position)
        call = self.call.spelled_for(output, {name: shown["text"] for name, shown in inputs.items()})
        script = "\n".join([*source.preamble(self.adapter), "", *self._operands, *lines]) + "\n"
        # Text does not show a NaN's payload, which is only unusual here if the failure needs it.
        payloads = [
            f"{name} has the bits {inputs[name]['bits']}"
            for name, operand in self.call.operands.items()
            if self.position is not None and _has_payload(operand.fmt.part, _shown(self.call, operand, self.position))
        ]
        where = ", ".join(filter(None, [at, _where(self.call, self.position), *payloads]))
        reach, features = reach_of(self.call, self.position), self.call.features
        return Counterexample(inputs, got, expected, script, call, where, self.why, reach=reach, features=features)


def in_words(call: Call, output: str = "", position: int | None = None, with_layout: bool = True) -> str:
    """A single call in one line, as a counterexample has it."""
    texts = {name: shown["text"] for name, shown in shown_inputs(call, position).items()}
    spelled = call.spelled_for(output or next(iter(call.outputs)), texts)
    where = _where(call, position).replace(f", {AMONG_OTHERS}", "") if with_layout else ""
    return f"{spelled}  [{where}]" if where else spelled


def wrong_end(fmt: Format, got: Ranks) -> str:
    return f"got {value_text(fmt, got.tolist())}"


def _where(call: Call, position: int | None) -> str:
    """The call's arrays in words, or nothing for the plainest."""
    notes = []
    if len(call.gradients) > 1:
        notes.append("with the gradients asked for together")
    notes += [
        f"{name} in {call.operands[name].fmt.name}"
        for name in call.own_dtypes
        if call.operands[name].passed != "absent"
    ]
    described = {name: _layout(item) for name, item in call.operands.items()}
    if position is None:
        notes += [f"{name} is {described[name]}" for name, item in call.operands.items() if _is_special(item)]
    elif len(set(described.values())) > 1:
        notes.append("when " + " and ".join(f"{name} is {layout}" for name, layout in described.items()))
    elif (layout := described.popitem()[1]) != "an array of 1":
        notes.append(f"{f'at element {position} of' if position else 'in'} {layout}")
    if position is not None and not all(_is_constant(item) for item in call.operands.values()):
        notes.append(AMONG_OTHERS)
    if call.tracked:
        notes.append(f"with a gradient required for {' and '.join(call.tracked)}")
    if call.is_repeated:
        notes.append(
            "after other calls on the same arrays"
            + (", and another forward and backward pass" if call.gradients else "")
        )
    if call.symbol:
        notes.append(f"written as {call.in_symbols()}")
    elif call.destination:
        notes.append(_destination(call.destination, call.shape))
    return ", ".join(notes)


def shown_inputs(call: Call, position: int | None) -> dict[str, dict[str, Any]]:
    """Returns the operands as a report has them.

    Given a `position` in an elementwise result, they are the values there.
    """
    return {name: _input(operand, _shown(call, operand, position)) for name, operand in call.operands.items()}


def _shown(call: Call, operand: Operand, position: int | None) -> Ranks:
    ranks: Ranks = operand.ranks[0]
    if position is not None:
        parts = operand.fmt.parts
        ranks = np.broadcast_to(ranks, (*call.shape, parts)).reshape(-1, parts)[position]
    return ranks


def _input(operand: Operand, ranks: Ranks) -> dict[str, Any]:
    fmt = operand.fmt
    flat = ranks.reshape(-1, fmt.parts)
    if len(flat) <= _SHOWN_ELEMENTS and len(flat):
        shown = {
            "text": array_text(fmt, ranks),
            "bits": ", ".join(value_bits(fmt, value) for value in flat.tolist()),
        }
    elif len(flat) and _is_constant(operand):
        shown = {"text": f"full({operand.shape}, {value_text(fmt, flat[0])})", "bits": value_bits(fmt, flat[0])}
    else:
        shown = {"text": f"array of shape {operand.shape}", "bits": ""}
    return shown | {"dtype": fmt.name, "shape": list(operand.shape), "layout": operand.layout}


def _is_special(operand: Operand) -> bool:
    return operand.layout != "contiguous"


def _is_constant(operand: Operand) -> bool:
    flat = operand.ranks.reshape(-1, operand.fmt.parts)
    return bool((flat == flat[:1]).all())


def _has_payload(fmt: RealFormat, ranks: Ranks) -> bool:
    return isinstance(fmt, FloatFormat) and bool((fmt.is_nan(ranks) & (fmt.magnitude(ranks) != fmt.quiet_nan)).any())


def _layout(operand: Operand) -> str:
    if operand.passed == "shared":
        return f"{_array(operand.shape, operand.view)} in the same memory"
    if operand.passed != "array":
        return {"scalar": "a Python scalar", "absent": "left out", "again": "the same array"}[operand.passed]
    return _array(operand.shape, operand.view)


def _array(shape: Shape, view: View) -> str:
    kind = "an array" if view == CONTIGUOUS else "a view"
    words = f"{kind} of {'×'.join(map(str, shape))}" if shape else f"a 0-d {kind.split()[1]}"
    details = [f"strides {view.place(shape).strides}"] if {*view.traits} - {"offset", "conjugated"} else []
    if view.offset:
        details.append(f"offset {view.offset}")
    if view.is_conjugated:
        details.append("lazy conjugation")
    return f"{words} with {' and '.join(details)}" if details else words


def _destination(destination: Destination, shape: Shape) -> str:
    if destination.is_in_place:
        return "in place"
    if destination.operand and not destination.view:
        return f"with out={destination.operand}"
    array = _array(shape, destination.view or CONTIGUOUS)
    return f"into {array} that overlaps {destination.operand}" if destination.operand else f"into {array}"


def _value(fmt: Format, ranks: Ranks) -> dict[str, str]:
    return {"text": value_text(fmt, ranks.tolist()), "bits": value_bits(fmt, ranks.tolist())}


def _expected(accepted: Accepted, may_raise: bool) -> dict[str, str]:
    return {"text": accepted_text(accepted, may_raise), "bits": accepted_bits(accepted)}
