"""Each framework's compile-time `floor_divide`, as source. The frameworks' interfaces are private, and may be gone.

The source defines `div(x, y)`: what the compiler concludes about the quotient. That is a sympy expression or, from a
compiler that shows no symbols, a number or None for unknown.
"""

from dataclasses import dataclass

from spec_impl.targets.adapter import FullAdapter


@dataclass(frozen=True)
class Compiler:
    name: str
    source: str
    has_symbols: bool = True  # whether `div` takes and returns sympy's expressions, or only numbers


_SPEC_IMPL = """\
from spec_impl.symbolic.inference import Known, infer_floor_divide

def div(x, y):
    return infer_floor_divide(Known([], [x]), Known([], [y])).data[0]
"""

_TORCH = "from torch.utils._sympy.functions import FloorDiv as div\n"

# Python can only ask whether Paddle's conclusion equals given numbers, so a symbolic one cannot be read.
_PADDLE = """\
import paddle
from paddle.base.libpaddle import pir

def div(x, y):
    paddle.enable_static()
    try:
        program, passes = paddle.static.Program(), pir.PassManager()
        with paddle.static.program_guard(program):
            out = paddle.floor_divide(paddle.full([1], x, "int64"), paddle.full([1], y, "int64"))
        pir.infer_symbolic_shape_pass(passes, program)
        passes.run(program)
    finally:
        paddle.disable_static()
    known = pir.get_shape_constraint_ir_analysis(program).get_shape_or_data_for_var(out)
    try:
        guesses = ([x // y], [x // y + 1], [x // y - 1], [])
        return next((data[0] if data else None for data in guesses if known.is_equal([1], data)), "another value")
    except ValueError:  # it is not a number
        return None
"""

COMPILERS = {
    "spec_impl": Compiler("infer_floor_divide", _SPEC_IMPL),
    "torch": Compiler("FloorDiv", _TORCH),
    "paddle": Compiler("shape inference", _PADDLE, has_symbols=False),
}


def compiler_of(adapter: FullAdapter) -> Compiler | None:
    """A user's function is a kernel, and the framework's compiler is no part of it."""
    return None if adapter.impl else COMPILERS.get(adapter.name)
