"""`out=`. Each rule that is torch's is run on torch too, so that the two cannot drift apart."""

import inspect
import warnings

import pytest
import torch
from kernels.oracles import assert_same
from torch.autograd import forward_ad

import spec_impl
from spec_impl.kernels import operators  # noqa: F401, which fills RULES
from spec_impl.kernels.frontend.decorator import RULES

with_torch = pytest.mark.parametrize("library", [torch, spec_impl], ids=["torch", "spec_impl"])

# Each takes a view of shape (4, 6) out of 100 elements.
DESTINATIONS = {
    "contiguous": lambda memory: memory[:24].view(4, 6),
    "offset": lambda memory: memory[3:27].view(4, 6),
    "transposed": lambda memory: memory[1:25].view(6, 4).T,
    "stepped": lambda memory: memory[:48].view(4, 12)[:, ::2],
    "padded": lambda memory: memory.view(10, 10)[1:5, 2:8],
    "interleaved": lambda memory: memory.as_strided((4, 6), (7, 4)),
}


def counting(*shape, **options):
    return torch.arange(1.0, 1 + torch.Size(shape).numel(), **options).reshape(shape)


@pytest.mark.parametrize("name", RULES)
def test_every_operator_writes_what_it_returns(name):
    rule, operator = RULES[name], getattr(spec_impl, name)
    dtype = next(dtype for dtype in (torch.float32, torch.int32, *rule.dtypes) if dtype in rule.dtypes)
    operands = [counting(5).roll(shift).to(dtype) for shift in range(len(inspect.signature(rule.function).parameters))]
    expected = operator(*operands)
    out = torch.zeros_like(expected)
    assert operator(*operands, out=out) is out
    assert_same(out, expected)
    assert "out" in inspect.signature(operator).parameters


@pytest.mark.parametrize("view", DESTINATIONS.values(), ids=DESTINATIONS)
@pytest.mark.parametrize("in_place", [False, True])
def test_a_view_is_filled_and_nothing_else_is_written(view, in_place, device):
    def memory_after(library):
        memory = counting(100, device=device)
        for _ in range(2):  # the second call finds the first's plan
            x = view(memory) if in_place else counting(6, 4, device=device).T
            library.subtract(x, counting(6, device=device), out=view(memory))
        return memory

    assert_same(memory_after(spec_impl), memory_after(torch))


@pytest.mark.parametrize("length", [1, 63, 64, 65, 4097, 300_001])
def test_out_may_be_every_operand(length, device):
    x = counting(length, device=device)
    expected = x * x
    assert torch.equal(spec_impl.multiply(x, x, out=x), expected)


@with_torch
def test_out_may_be_lazily_conjugated_or_negated(library):
    z = counting(3) * 1j
    assert library.add(z.conj(), 1, out=z).tolist() == [1 - 1j, 1 - 2j, 1 - 3j]
    library.add(counting(3) * 1j, 2, out=z.conj())
    assert z.tolist() == [2 - 1j, 2 - 2j, 2 - 3j]
    library.add(counting(3), 1, out=z.conj().imag)
    assert z.tolist() == [2 - 2j, 2 - 3j, 2 - 4j]


@with_torch
@pytest.mark.parametrize(
    "views",
    [
        lambda x: (x[:-1], x[1:]),
        lambda x: (x[1:], x[:-1]),
        lambda x: (x.view(3, 3).T, x.view(3, 3)),
        lambda x: (x[:3], x.view(3, 3)),
        lambda x: (x[4], x),
    ],
)
def test_a_dense_partial_overlap_is_refused(library, views):
    operand, out = views(memory := counting(9))
    library.add(operand.clone(), torch.zeros_like(out), out=torch.empty_like(out))  # a plan that must not excuse it
    with pytest.raises(RuntimeError, match="clone"):
        library.add(operand, torch.zeros_like(out), out=out)
    assert_same(memory, counting(9))


@pytest.mark.parametrize(
    "views",
    [
        lambda x: (x[:-2:2], x[2::2]),
        lambda x: (x[::2], x[1::2]),
        lambda x: (x[::2], x[100:600]),
        lambda x: (x[:1].expand(1000), x),
        lambda x: (x[:500], x[500:]),
    ],
)
def test_any_other_overlap_reads_the_operands_first(views, device):
    """torch accepts these too, but may read what it has just written."""
    operand, out = views(counting(1000, device=device))
    expected = operand + 0.5
    assert_same(spec_impl.add(operand, 0.5, out=out), expected)


@with_torch
def test_an_expanded_out_is_refused(library):
    with pytest.raises(RuntimeError, match="more than one element"):
        library.add(counting(3), 1, out=counting(1).expand(3))


def test_so_is_any_out_that_repeats_an_address():
    with pytest.raises(RuntimeError, match="more than one element"):
        spec_impl.add(counting(2, 2), 1, out=counting(3).unfold(0, 2, 1))


@with_torch
def test_an_empty_out_is_resized_in_silence(library):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        out = library.add(counting(2, 3).T, 1, out=torch.empty(0))
    assert (out.tolist(), out.stride()) == ([[2, 5], [3, 6], [4, 7]], (1, 3))


@with_torch
@pytest.mark.parametrize("shape", [(), (2,), (1, 3), (2, 3)])
@pytest.mark.parametrize(("name", "rest"), [("add", [0]), ("clip", [0, 9]), ("round", [])])
def test_another_is_resized_with_a_warning_at_the_callers_line(library, shape, name, rest):
    with pytest.warns(UserWarning, match="resized") as caught:
        out = getattr(library, name)(counting(3), *rest, out=torch.zeros(shape))
    assert (out.tolist(), caught[0].filename) == ([1, 2, 3], __file__)


@with_torch
def test_an_operand_is_not_resized(library):
    x = counting(3)
    with pytest.raises(RuntimeError, match="shape"):
        library.add(x, counting(2, 1), out=x)
    assert x.tolist() == [1, 2, 3]


KINDS = [torch.bool, torch.uint8, torch.int64, torch.float16, torch.float64, torch.complex64]


@pytest.mark.parametrize("to", KINDS, ids=str)
@pytest.mark.parametrize(
    ("name", "dtype"), [("less", torch.float32), ("add", torch.int32), ("add", torch.float32), ("add", torch.cdouble)]
)
def test_the_result_is_cast_where_torch_casts_it(name, dtype, to):
    def outcome(library):
        x, y = (counting(3) * 100.1).to(dtype), (counting(3).flip(0) * 70.3).to(dtype)
        try:
            return getattr(library, name)(x, y, out=torch.zeros(3, dtype=to)).tolist()
        except RuntimeError as error:
            return "cast" in str(error)

    assert outcome(spec_impl) == outcome(torch)


@with_torch
def test_out_takes_no_part_in_promotion(library):
    x = torch.tensor([100], dtype=torch.int8)
    assert library.add(x, x, out=torch.zeros(1, dtype=torch.int64)).item() == -56


def test_the_cast_rounds_once():
    above_a_tie = torch.tensor([1 + 2**-11 + 2**-40], dtype=torch.float64)
    assert spec_impl.abs(above_a_tie, out=torch.zeros(1, dtype=torch.float16)).item() == 1 + 2**-10


@with_torch
def test_autograd_is_refused(library):
    library.add(counting(3), 1, out=counting(3))  # a plan that must not excuse it
    for x, out in [(counting(3).requires_grad_(), counting(3)), (counting(3), counting(3).requires_grad_())]:
        with pytest.raises(RuntimeError, match="automatic differentiation"):
            library.add(x, 1, out=out)
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="forward"):
        library.add(forward_ad.make_dual(counting(3), counting(3)), 1, out=counting(3))


@with_torch
def test_what_needs_no_gradient_may_use_a_parameter(library):
    weights = torch.nn.Parameter(counting(3))
    assert library.less(weights, 2, out=torch.empty(3, dtype=torch.bool)).tolist() == [True, False, False]
    with torch.no_grad():
        library.add(weights, 1, out=weights)
    assert weights.tolist() == [2, 3, 4] and weights.is_leaf


@with_torch
@pytest.mark.parametrize("view", DESTINATIONS.values(), ids=DESTINATIONS)
@pytest.mark.parametrize("y", [1, True])  # a bool has no shortcut
def test_autograd_sees_that_a_saved_tensor_was_overwritten(library, view, y):
    memory = counting(100)
    loss = (counting(100).requires_grad_() * memory).sum()
    library.add(counting(4, 6), y, out=view(memory))
    assert memory._version == 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@with_torch
def test_an_inference_tensor_is_written_only_in_inference_mode(library):
    with torch.inference_mode():
        out = library.add(counting(3), 1, out=counting(3))
    assert out.tolist() == [2, 3, 4]
    with pytest.raises(RuntimeError, match="inference"):
        library.add(counting(3), 1, out=out)


@with_torch
def test_out_is_on_the_results_device(library):
    assert library.add(counting(3, device="meta"), 1, out=torch.empty(0, device="meta")).shape == (3,)
    with pytest.raises(RuntimeError, match="meta"):
        library.add(counting(3), 1, out=counting(3, device="meta"))


def test_out_is_a_dense_tensor():
    with pytest.raises(TypeError, match="add: expected a tensor as out, but got list"):
        spec_impl.add(counting(3), 1, out=[])
    with pytest.raises(NotImplementedError, match="only for dense ones"):
        spec_impl.add(counting(3), 1, out=counting(3).to_sparse())


def test_a_division_by_zero_leaves_out_as_it_was(device):
    x = torch.full((200,), 7, device=device)
    with pytest.raises(ZeroDivisionError):
        spec_impl.floor_divide(x, torch.arange(199, -1, -1, device=device), out=x)
    assert x.unique().tolist() == [7]


@pytest.mark.parametrize("view", [lambda x: x, lambda x: x.T])
def test_a_dense_out_needs_no_temporary(view):
    x, out = torch.ones(300, 300), view(torch.empty(300, 300))
    with torch.profiler.profile(profile_memory=True) as profile:
        spec_impl.remainder(x, 0.3, out=out)
        spec_impl.remainder(out, x, out=out)
    assert sum(max(event.self_cpu_memory_usage, 0) for event in profile.events()) < 100


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("name", ["contiguous", "transposed", "stepped"])
def test_a_compiled_graph_writes_out(name, dynamic):
    def update(x, out):
        return spec_impl.clip(spec_impl.round(x, 1, out=out), max=2, out=out)

    torch.compiler.reset()
    compiled = torch.compile(update, fullgraph=True, dynamic=dynamic, backend="aot_eager")
    memories = counting(100), counting(100)
    for function, memory in zip((update, compiled), memories, strict=True):
        function(counting(4, 6) / 7, DESTINATIONS[name](memory))
    assert_same(*memories)


def test_a_compiled_function_leaves_its_graph_to_resize():
    torch.compiler.reset()
    compiled = torch.compile(lambda x, out: spec_impl.add(x, 1, out=out), backend="aot_eager")
    compiled(counting(3), out := torch.empty(0))
    assert out.tolist() == [2, 3, 4]
