"""A call as Python source: a program for the worker, or lines for a script that stands alone."""

from base64 import b64encode
from collections.abc import Mapping
from math import prod
from textwrap import indent
from zlib import compress

import numpy as np

from spec_impl.calls import DESTINATION, UNUSED, Call, Operand
from spec_impl.formats import FloatFormat, Format, Ranks, RealFormat, decode, part_bits, part_text, value_text
from spec_impl.spec.model import NAMED_RESULT, RESULT
from spec_impl.targets.adapter import FullAdapter, is_narrow, is_refusal
from spec_impl.targets.libraries import working_folder
from spec_impl.views import CONTIGUOUS

EARLIER = "earlier"  # the variable for what the earlier calls of a repeated one gave
OPERANDS = "the operands"  # among the devices of a reply
_EARLIER_CALLS = 4  # enough to come round a small pool of buffers
_LONGEST_LITERAL = 256  # elements; longer arrays are written as bytes
_PERIOD_TRIES = 32  # to write a long array as a shorter one repeated
_MOST_HEX_BYTES = 4096  # more are compressed
_MOST_RUNS = 8  # of equal values, in a long array that is written as such


def variable(output: str) -> str:
    is_result = output == RESULT or output.startswith(NAMED_RESULT)
    return output.replace(".", "_") if is_result else f"grad_{output}"


def values_of(adapter: FullAdapter, output: str, fmt: Format) -> str:
    """An output as a NumPy array that has its values, and not only its bits."""
    array = adapter.store(variable(output), fmt)
    if fmt.name == "bfloat16":
        return f'({array}.ravel().astype("uint32") << 16).view("float32")'
    return f'{array}.view("uint8")' if fmt.name == "bool" else array


def preamble(adapter: FullAdapter) -> list[str]:
    setup = [working_folder(), *adapter.setup] if adapter.setup else []
    return [*setup, "import numpy as np", *adapter.imports(), *adapter.placement(), *adapter.definitions()]


def memory_name(call: Call, name: str) -> str:
    """The variable for all the memory behind an operand, or behind the destination."""
    view = call.destination and call.destination.view if name == DESTINATION else call.operands[name].view
    return name if view in (None, CONTIGUOUS) else f"{name}_memory"


def program(adapter: FullAdapter, call: Call) -> str:
    """Defines `build`, from the memory of `call.arrays` to the framework's arrays, and `run`, from those to a reply."""
    arrays = call.arrays
    build = _assignments(adapter, call, {name: name for name in arrays})
    outputs = {
        output: f"({adapter.dtype_name(variable(output), fmt)}, {adapter.shape(variable(output), fmt)}, "
        f"{fmt.name!r}, lambda: {adapter.store(variable(output), fmt)})"
        for output, (fmt, _) in call.outputs.items()
    }
    memories = {
        name: adapter.store(memory_name(call, name), item.fmt) for name, item in arrays.items() if not item.is_scalar
    }
    reply = ", ".join(
        "{" + ", ".join(f"{key!r}: {code}" for key, code in item.items()) + "}"
        for item in (outputs, memories, sharing_tests(adapter, call), device_names(adapter, call))
    )
    return "\n".join(
        [
            *adapter.functions(call),
            *definition(adapter, call),
            f"def build({', '.join(arrays)}):",
            indent("\n".join([*(f"{name} = {code}" for name, code in build), f"return [{_names(build)}]"]), "    "),
            f"def run({_names(build)}):",
            indent("\n".join([*invocation(adapter, call), f"return {reply}"]), "    "),
        ]
    )


def script(adapter: FullAdapter, call: Call) -> list[str]:
    """The lines that make the call's operands. `call` is a single one."""
    literals = {name: _literal(operand.memory()) for name, operand in call.arrays.items()}
    lines = adapter.functions(call)
    for name, code in _assignments(adapter, call, literals):
        comment = ""
        if (operand := call.operands.get(name)) and is_narrow(operand.fmt) and not operand.is_scalar:
            values = operand.ranks.reshape(-1, operand.fmt.parts)
            if len(values) and (values == values[0]).all():  # the literal has only its bits
                comment = f"  # {value_text(operand.fmt, values[0])}"
        lines.append(f"{name} = {code}{comment}")
    return [*lines, *definition(adapter, call)]


def _is_wrapped(adapter: FullAdapter) -> bool:
    return adapter.is_compiled and bool(adapter.compiler)


def definition(adapter: FullAdapter, call: Call) -> list[str]:
    if not _is_wrapped(adapter):
        return []
    expression = adapter.expression(call)
    function = [f"def op({_parameters(call)}):", f"    return {expression}"]
    # A compiler may turn the adapter's refusal into an exception of its own, which would count as a fault.
    return function if is_refusal(expression) else [f"@{adapter.compiler}", *function]


def invocation(adapter: FullAdapter, call: Call) -> list[str]:
    """The lines that set `out`, or `grad_x` and so on."""
    expression = f"op({_parameters(call)})" if _is_wrapped(adapter) else adapter.expression(call)
    expression = adapter.padded(expression, call)
    if call.gradients:
        lines = adapter.differentiate(f"{expression}[{call.through}]" if call.results else expression, call)
    elif call.tracked:
        lines = adapter.track(expression, call.tracked)
    elif destination := call.destination:
        lines = [expression, f"{RESULT} = {destination.operand if destination.is_in_place else DESTINATION}"]
    else:
        lines = [f"{RESULT} = {expression}"]
    results = [] if call.gradients else list(map(variable, call.outputs))
    if len(results) > 1:
        lines.append(f"{', '.join(results)} = {RESULT}")
    if adapter.impl:
        lines += [f'assert hasattr({name}, "dtype"), f"{{type({name}).__name__}} is not an array"' for name in results]
    lines += adapter.evaluation([variable(output) for output in call.outputs])
    if call.is_repeated:
        lines = [*_earlier_calls(adapter, call, lines), *lines]
    if call.dirty_heap:
        junk = f'np.full({call.shape}, {UNUSED}, "{call.result.carrier}")'
        size = prod(call.shape)
        copies = 256 if 0 < size <= 128 else 16 if size <= 2**20 else 2  # a heap has more small holes than large ones
        tensors = f"[{adapter.load('junk.copy()', call.result)} for junk in [{junk}] * {copies}]"
        lines.insert(0, f"{tensors}  # freed memory that is not zero shows an unwritten result")
    return [*adapter.preparation(call), *lines]


def _earlier_calls(adapter: FullAdapter, call: Call, lines: list[str]) -> list[str]:
    """Their outputs are kept. The arrays hold other values meanwhile, which shows what a kernel remembers of them."""
    reversals = [
        adapter.overwriting.format(array=name, values=adapter.reversed(name, item.fmt))
        for name, item in call.arrays.items()
        if adapter.overwriting and not item.is_scalar and not item.view.repeats_elements
    ]
    kept = f"{EARLIER} += [{', '.join(map(variable, call.outputs))}]"
    loop = [f"for _ in range({_EARLIER_CALLS}):", *(indent(line, "    ") for line in [*lines, kept])]
    if call.gradients and adapter.sharing:  # a backward pass may use its `dout` up
        copy = adapter.load(f"np.array({adapter.store('last_dout', call.result)})", call.result)
        loop = ["last_dout = dout", loop[0], f"    dout = {copy}", *loop[1:], "dout = last_dout"]
    return [f"{EARLIER} = []", *reversals, *loop, *reversals]


def sharing_tests(adapter: FullAdapter, call: Call) -> dict[tuple[str, str], str]:
    """Returns source that tests whether an output shares memory with an operand, or with the earlier outputs."""
    if not adapter.sharing or call.destination:
        return {}
    memories = {name: memory_name(call, name) for name, item in call.operands.items() if item.passed == "array"}
    tests = {
        (output, name): adapter.sharing.format(array=variable(output), memory=memory)
        for output in call.outputs
        for name, memory in memories.items()
        if call.is_repeated or not call.gradients  # a gradient may be `dout` itself
    }
    if call.is_repeated:
        for output in call.outputs:
            test = adapter.sharing.format(array=variable(output), memory="kept")
            tests[output, EARLIER] = f"any({test} for kept in {EARLIER})"
    return tests


def device_names(adapter: FullAdapter, call: Call) -> dict[str, str]:
    """Source for the device of each output, and under `OPERANDS` for the one that they should be on."""
    array = next((name for name, item in call.operands.items() if item.passed == "array"), None)
    if adapter.why_devices_are_unseen or not array:
        return {}
    return {OPERANDS: adapter.device_name(array)} | {name: adapter.device_name(variable(name)) for name in call.outputs}


def python_scalars(operand: Operand) -> list[complex]:
    kind = bool if operand.fmt.name == "bool" else float if isinstance(operand.fmt.part, FloatFormat) else int
    values = [
        [kind(int(part) if kind is bool else part) for part in decode(operand.fmt, ranks).parts]
        for ranks in operand.ranks.tolist()
    ]
    return [complex(*parts) if len(parts) == 2 else parts[0] for parts in values]


def number(value: complex) -> str:
    """A Python number as source."""
    if isinstance(value, complex):
        return f"complex({number(value.real)}, {number(value.imag)})"
    return _with_constants(repr(value))


def _parameters(call: Call) -> str:
    return ", ".join(
        name for name, item in call.operands.items() if name != "dout" and item.passed in ("array", "scalar")
    )


def _names(assignments: list[tuple[str, str]]) -> str:
    return ", ".join(name for name, _ in assignments)


def _assignments(adapter: FullAdapter, call: Call, contents: Mapping[str, str]) -> list[tuple[str, str]]:
    """Each variable and its source, given the source of a NumPy array for the memory of each of `call.arrays`."""
    found = []
    for name, operand in call.arrays.items():
        memory = memory_name(call, name)
        content = contents[name]
        found.append((memory, content if operand.is_scalar else adapter.load_operand(content, call, name)))
        if memory != name:
            view = adapter.view(memory, operand.view.place(operand.shape))
            found.append((name, f"{view}.conj()" if operand.view.is_conjugated else view))
    for name, operand in call.operands.items():
        if operand.passed == "shared":
            memory = memory_name(call, next(iter(call.operands)))
            found.append((name, adapter.view(memory, operand.view.place(operand.shape))))
    if (destination := call.destination) and destination.overlaps:
        memory, own = memory_name(call, destination.operand), destination.view
        found.append((DESTINATION, adapter.view(memory, own.place(call.shape)) if own else destination.operand))
    return found


def _literal(operand: Operand) -> str:
    if operand.is_scalar:
        return number(python_scalars(operand)[0])
    fmt, ranks, shape = operand.fmt, operand.ranks[0], operand.shape
    flat = ranks.reshape(-1, fmt.parts)
    if not len(flat):
        return f'np.zeros({shape}, "{fmt.carrier}")'
    period = _period(flat)
    if period == 1 < len(flat) and _has_literals(fmt, flat[:1]):
        return f'np.full({shape[0] if len(shape) == 1 else shape}, {_nested(fmt, flat[0])}, "{fmt.carrier}")'
    if len(flat) <= _LONGEST_LITERAL and _has_literals(fmt, flat):
        return f'np.array({_nested(fmt, ranks)}, "{fmt.carrier}")'
    starts = np.flatnonzero(np.r_[True, (flat[1:] != flat[:-1]).any(axis=1)])
    if len(starts) <= _MOST_RUNS and _has_literals(fmt, flat[starts]):
        runs = f'np.array({_nested(fmt, flat[starts])}, "{fmt.carrier}")'
        return f"np.repeat({runs}, {np.diff(starts, append=len(flat)).tolist()}).reshape({shape})"
    if period <= _LONGEST_LITERAL and _has_literals(fmt, flat[:period]):
        return f'np.resize(np.array({_nested(fmt, flat[:period])}, "{fmt.carrier}"), {shape})'
    data = fmt.to_array(flat[:period]).tobytes()
    if len(data) > _MOST_HEX_BYTES:
        packed = (
            f'__import__("zlib").decompress(__import__("base64").b64decode("{b64encode(compress(data)).decode()}"))'
        )
    else:
        packed = f'bytes.fromhex("{data.hex()}")'
    return f'np.resize(np.frombuffer({packed}, "{fmt.carrier}"), {shape})'


def _period(flat: Ranks) -> int:
    """The length of a run that the values repeat, or else their number."""
    periods = 1 + np.flatnonzero((flat[1 : len(flat) // 2 + 1] == flat[0]).all(axis=1))
    for _ in range(_PERIOD_TRIES):
        if not len(periods):
            break
        differs = (flat[periods[0] :] != flat[: -periods[0]]).any(axis=1)
        if not differs.any():
            return int(periods[0])
        # The place that rules out this period rules out most others too.
        place = int(differs.argmax()) + periods[0]
        periods = periods[(periods > place) | (flat[place - periods] == flat[place]).all(axis=1)]
    return len(flat)


def _has_literals(fmt: Format, ranks: Ranks) -> bool:
    """Decimal text says everything about a value but a NaN's payload."""
    if is_narrow(fmt) or not isinstance(fmt.part, FloatFormat):
        return True
    return bool(np.isin(ranks[fmt.part.is_nan(ranks)], (fmt.part.quiet_nan, ~fmt.part.quiet_nan)).all())


def _nested(fmt: Format, ranks: Ranks) -> str:
    if ranks.ndim > 1:
        return "[" + ", ".join(_nested(fmt, item) for item in ranks) + "]"
    parts = [_part(fmt.part, rank) for rank in ranks.tolist()]
    return parts[0] if fmt.parts == 1 else f"complex({', '.join(parts)})"


def _part(fmt: RealFormat, rank: int) -> str:
    return part_bits(fmt, rank) if is_narrow(fmt) else _with_constants(part_text(fmt, rank))


def _with_constants(text: str) -> str:
    return text.replace("inf", "np.inf").replace("nan", "np.nan")
