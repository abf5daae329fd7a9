"""RFC 15: matmul, whose stacks of matrices, vectors and single matrices are often three different kernels."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product

from numpy.random import Generator

from spec_impl.check import values
from spec_impl.check.accepted import Accepted
from spec_impl.check.inputs import Signature
from spec_impl.check.rules import draws
from spec_impl.check.rules.draws import Draw
from spec_impl.check.rules.kinds import Trial, Trials
from spec_impl.check.rules.sums import accepted_products, conjugated
from spec_impl.formats import Format, Ranks
from spec_impl.reference.reductions import matmul_gradient_products, matmul_products, matmul_shape
from spec_impl.reference.tensordot import Array
from spec_impl.spec.model import RESULT
from spec_impl.targets.calls import Call, Operand, Shape

Problem = tuple[Shape, Shape]

_SQUARE: Problem = ((2, 2), (2, 2))
_DOTS: list[Problem] = [((1, length), (length, 1)) for length in (1, 3)]
_MATRICES: list[Problem] = [((9, 19), (19, 5)), ((2, 3, 17), (2, 17, 3)), ((3, 67), (67, 1)), ((1, 259), (259, 1))]
_VECTORS: list[Problem] = [((3,), (3,)), ((3,), (3, 2)), ((2, 3), (3,)), ((2,), (2, 2, 2)), ((2, 2, 2), (2,))]


@Trials
def matmul_shapes(signature: Signature, rng: Generator) -> Iterator[Trial]:
    stacks: list[Shape] = [(), (1,), (4,)]
    batches: list[Problem] = [*product(stacks, stacks), ((2, 1), (3,)), ((1, 2), (2, 1))]
    for problem in [_SQUARE, ((3, 1), (1, 2)), *(((*x, 2, 3), (*y, 3, 2)) for x, y in batches)]:
        yield _trial(_call(signature.fmt, problem, draws.small_integers, rng))
    call = _call(signature.fmt, ((3, 4), (4, 2)), draws.small_integers, rng)
    for names in ("x", "y", "xy"):
        yield _trial(draws.in_layout(call, "transposed", names))


@Trials
def matmul_vectors(signature: Signature, rng: Generator) -> Iterator[Trial]:
    calls = [_call(signature.fmt, problem, draws.small_integers, rng) for problem in [*_VECTORS, ((1,), (1, 1))]]
    calls += [draws.in_layout(calls[0], "strided", "xy"), draws.in_layout(calls[2], "strided", "y")]
    for call in calls:
        yield Trial(call, expected_products, probe=calls[0])


@Trials
def matmul_integer(signature: Signature, rng: Generator) -> Iterator[Trial]:
    yield from _sums(signature.fmt, draws.INTEGER_DRAWS, rng)
    yield _trial(_call(signature.fmt, ((9, 2, 3), (9, 3, 2)), values.any_bits, rng))


@Trials
def matmul_bound(signature: Signature, rng: Generator) -> Iterator[Trial]:
    yield from _sums(signature.fmt, draws.FLOAT_DRAWS, rng)
    if signature.fmt.part.bits == 16:
        yield _trial(_call(signature.fmt, ((1, draws.LONG), (draws.LONG, 2)), draws.ones, rng))


@Trials
def matmul_non_finite(signature: Signature, rng: Generator) -> Iterator[Trial]:
    for problem in [*_DOTS, ((2, 3), (3, 2)), ((2, 1, 2), (2, 2, 2))]:
        yield _trial(draws.plant_non_finite(_call(signature.fmt, problem, draws.small_integers, rng, calls=16), rng))


@Trials
def matmul_empty(signature: Signature, rng: Generator) -> Iterator[Trial]:
    for problem in [*draws.EMPTY_MATRICES, ((3, 2, 0), (3, 0, 20)), ((0, 2, 3), (1, 3, 2))]:
        yield _trial(replace(_call(signature.fmt, problem, draws.ones, rng), dirty_heap=True))


@Trials
def matmul_mismatch(signature: Signature, rng: Generator) -> Iterator[Trial]:
    shapes: list[Shape] = [(), (1,), (2,), (2, 1), (1, 2), (2, 3), (2, 2, 2), (3, 2, 2)]
    for problem in product(shapes, shapes):
        if matmul_shape(*problem) is None:
            yield Trial(_call(signature.fmt, problem, draws.ones, rng), None)


@Trials
def matmul_gradient(signature: Signature, rng: Generator) -> Iterator[Trial]:
    def with_dout(problem: Problem, draw: Draw, gradients: str = "xy") -> Call:
        return draws.with_dout(_call(signature.fmt, problem, draw, rng), draw, rng, gradients)

    calls = [with_dout(_SQUARE, draws.ones), *(with_dout(_SQUARE, values.moderate, name) for name in "xy")]
    calls.append(with_dout(((2, 2, 3), (2, 3, 4)), values.moderate))
    # Each matrix's share of a broadcast gradient may be rounded, which small integers survive.
    calls += [with_dout(problem, draws.small_integers) for problem in [((2, 2, 3), (3, 2)), ((2, 1, 2, 2), (3, 2, 2))]]
    for call in calls:
        yield _trial(call, probe=calls[0])
    vectors = [with_dout(problem, draws.small_integers) for problem in _VECTORS]
    for call in vectors:
        yield _trial(call, probe=vectors[0])


def matmul_call(x: Operand, y: Operand) -> Call:
    return Call("matmul", {"x": x, "y": y}, x.fmt, matmul_shape(x.shape, y.shape) or ())


def factors(call: Call, output: str) -> tuple[Ranks, Ranks, Callable[[Array, Array], Array]]:
    """Two stacks of arrays, and the function from a pair of them to the terms of an output."""
    x, y = call.operands["x"], call.operands["y"]
    if output == RESULT:
        return x.ranks, y.ranks, matmul_products
    position = "xy".index(output)
    products = partial(matmul_gradient_products, shape=call.operands[output].shape, operand=position)
    return call.operands["dout"].ranks, conjugated(call.result, (y, x)[position].ranks), products


def expected_products(call: Call, flushes: bool) -> dict[str, Accepted]:
    return {output: accepted_products(call.result, *factors(call, output), flushes) for output in call.outputs}


def _sums(fmt: Format, kinds: list[Draw], rng: Generator) -> Iterator[Trial]:
    for problem in _DOTS:
        for draw in kinds:
            yield _trial(_call(fmt, problem, draw, rng, calls=16))
    for problem in _MATRICES:
        yield _trial(_call(fmt, problem, values.moderate, rng))


def _call(fmt: Format, problem: Problem, draw: Draw, rng: Generator, calls: int = 1) -> Call:
    return matmul_call(*(draws.operand(fmt, shape, draw, rng, calls) for shape in problem))


def _trial(call: Call, probe: Call | None = None) -> Trial:
    return Trial(call, expected_products, probe)
