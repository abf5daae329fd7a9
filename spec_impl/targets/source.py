"""A call as Python source: a program for the worker, or lines for a script that stands alone."""

from math import prod
from textwrap import indent

import numpy as np

from spec_impl.calls import Call, Operand
from spec_impl.formats import FloatFormat, Format, Ranks, RealFormat, decode, part_bits, part_text, value_text
from spec_impl.spec.model import RESULT
from spec_impl.targets.adapter import Adapter, is_narrow

_LONGEST_LITERAL = 256  # elements; longer arrays are written as bytes
_MOST_RUNS = 8  # of equal values, in a long array that is written as such


def variable(output: str) -> str:
    return output if output == RESULT else f"grad_{output}"


def preamble(adapter: Adapter) -> list[str]:
    return ["import numpy as np", *adapter.imports(), *adapter.definitions()]


def program(adapter: Adapter, call: Call) -> str:
    """Defines `build`, from NumPy arrays to the framework's operands, and `run`, from those to the reply."""
    names = ", ".join(call.operands)
    build = [f"{name} = {_build(adapter, name, operand)}" for name, operand in call.operands.items()]
    outputs = {
        output: f"({adapter.dtype_name(variable(output), fmt)}, {variable(output)}.shape, {fmt.name!r}, "
        f"lambda: {adapter.store(variable(output), fmt)})"
        for output, (fmt, _) in call.outputs.items()
    }
    operands = {name: adapter.store(name, item.fmt) for name, item in call.operands.items() if item.layout != "scalar"}
    reply = ", ".join(
        "{" + ", ".join(f"{key!r}: {code}" for key, code in item.items()) + "}" for item in (outputs, operands)
    )
    return "\n".join(
        [
            *definition(adapter, call),
            f"def build({names}):",
            indent("\n".join([*build, f"return [{names}]"]), "    "),
            f"def run({names}):",
            indent("\n".join([*invocation(adapter, call), f"return {reply}"]), "    "),
        ]
    )


def script(adapter: Adapter, call: Call) -> list[str]:
    """The lines that make the call's operands. `call` is a single one."""
    lines = []
    for name, operand in call.operands.items():
        ranks = operand.ranks[0]
        values = ranks.reshape(-1, operand.fmt.parts)
        is_constant = len(values) and (values == values[0]).all()
        is_opaque = is_narrow(operand.fmt) and operand.layout != "scalar" and is_constant
        comment = f"  # {value_text(operand.fmt, values[0])}" if is_opaque else ""
        lines.append(f"{name} = {_build(adapter, _literal(operand), operand)}{comment}")
    return [*lines, *definition(adapter, call)]


def definition(adapter: Adapter, call: Call) -> list[str]:
    if adapter.mode == "eager":
        return []
    return [f"@{adapter.compiler}", f"def op({_parameters(call)}):", f"    return {adapter.expression(call)}"]


def invocation(adapter: Adapter, call: Call) -> list[str]:
    """The lines that set `out`, or `grad_x` and so on."""
    expression = adapter.expression(call) if adapter.mode == "eager" else f"op({_parameters(call)})"
    lines = adapter.differentiate(expression, call) if call.gradients else [f"{RESULT} = {expression}"]
    if adapter.impl and not call.gradients:
        lines.append(f'assert hasattr({RESULT}, "dtype"), f"{{type({RESULT}).__name__}} is not an array"')
    if call.dirty_heap:
        junk = adapter.load(f'np.full({call.shape}, 77, "{call.result.carrier}")', call.result)
        copies = 256 if 0 < prod(call.shape) <= 128 else 16  # a heap has many more small holes than large ones
        lines.insert(0, f"[{junk} for _ in range({copies})]  # freed memory that is not zero shows an unwritten result")
    return [*adapter.preparation(call), *lines]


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
    return ", ".join(name for name in call.operands if name != "dout")


def _build(adapter: Adapter, array: str, operand: Operand) -> str:
    match operand.layout if adapter.has_views or operand.layout == "scalar" else "contiguous":
        case "scalar":
            return array
        case "strided":
            return adapter.load(f"np.repeat({array}, 2)", operand.fmt) + "[::2]"
        case "offset":
            return adapter.load(f"np.insert({array}, 0, 0)", operand.fmt) + "[1:]"
        case "transposed":
            return adapter.transpose(adapter.load(f"{array}.T.copy()", operand.fmt))
    return adapter.load(array, operand.fmt)


def _literal(operand: Operand) -> str:
    if operand.layout == "scalar":
        return number(python_scalars(operand)[0])
    fmt, ranks, shape = operand.fmt, operand.ranks[0], operand.shape
    flat = ranks.reshape(-1, fmt.parts)
    if not len(flat):
        return f'np.zeros({shape}, "{fmt.carrier}")'
    is_constant = len(flat) > 1 and bool((flat == flat[0]).all())
    if is_constant and _has_literals(fmt, flat):
        return f'np.full({shape[0] if len(shape) == 1 else shape}, {_nested(fmt, flat[0])}, "{fmt.carrier}")'
    if len(flat) <= _LONGEST_LITERAL and _has_literals(fmt, flat):
        return f'np.array({_nested(fmt, ranks)}, "{fmt.carrier}")'
    starts = np.flatnonzero(np.r_[True, (flat[1:] != flat[:-1]).any(axis=1)])
    if len(starts) <= _MOST_RUNS and _has_literals(fmt, flat):
        runs = f'np.array({_nested(fmt, flat[starts])}, "{fmt.carrier}")'
        return f"np.repeat({runs}, {np.diff(starts, append=len(flat)).tolist()}).reshape({shape})"
    data = fmt.to_array(flat[:1] if is_constant else flat).tobytes().hex()
    return f'np.resize(np.frombuffer(bytes.fromhex("{data}"), "{fmt.carrier}"), {shape})'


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
