"""The operators under torch's compilers, tracers and transforms."""

import inspect

import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing._internal.two_tensor import TwoTensor

import spec_impl
from spec_impl.kernels.frontend.decorator import RULES
from spec_impl.kernels.operators import OPERATORS
from spec_impl.kernels.runtime.kernel import Kernel, Stored, outcome_of

# test_quantisation.py has the same tests for the operators that take no float64.
UNQUANTISED = [name for name in OPERATORS if "quantize" not in name and name != "scaled_matmul"]
DIFFERENTIABLE = [name for name in UNQUANTISED if (RULES[name].gradients if name in RULES else name[:3] != "arg")]
# Each operator as a function of its tensors alone.
FUNCTIONS = OPERATORS | {
    "astype": lambda x: spec_impl.astype(x, torch.complex128),
    "cumulative_sum": lambda x: spec_impl.cumulative_sum(x, axis=-1, include_initial=True),
    "cumulative_prod": lambda x: spec_impl.cumulative_prod(x, axis=0, include_initial=True),
    "matmul": lambda x, y: spec_impl.matmul(x, y.mT),
    "sum": lambda x: spec_impl.sum(x, axis=0),
    "attention": lambda q, k, v, mask: spec_impl.attention(q, k, v, mask[:, :2], causal=True, scale=0.01),
    "rope": lambda x, cos, sin: spec_impl.rope(x.mT, cos[0, :, None], sin[0, 0]),
    "cross_entropy": lambda x, y: spec_impl.cross_entropy(x, y.argmax(-1), ignore_index=0, label_smoothing=0.1),
    "group_norm": lambda x, weight, bias: spec_impl.group_norm(x, 1, weight[0], bias[0]),
    "batch_norm": lambda x, weight, bias: spec_impl.batch_norm(x.mT, weight[:, 0], bias[:, 0]),
    "conv": lambda x, weight: spec_impl.conv(x[None], weight[None], padding=1),
    "max_pool": lambda x: spec_impl.max_pool(x[None], (2,), stride=1),
    "avg_pool": lambda x: spec_impl.avg_pool(x[None], (2,), stride=1),
    "where": lambda x, y: spec_impl.where(x > y, x, y),
    "take": lambda x, y: spec_impl.take(x, y.argmax(-1), axis=1),
    "take_along_axis": lambda x, y: spec_impl.take_along_axis(x, y.argsort(-1)),
    "index_add": lambda x, source: spec_impl.index_add(x, source.argmax(0), source, axis=1),
    "top_k": lambda x: spec_impl.top_k(x, 2).values,
}
FUSED_LAYERS = ("attention", "rope", "cross_entropy", "group_norm", "batch_norm")
INTO_DOMAIN = {
    **dict.fromkeys(["sqrt", "rsqrt", "log", "log2", "log10", "log1p", "acosh", "pow"], lambda x: abs(x) / 9 + 1.5),
    **dict.fromkeys(["asin", "acos", "atanh"], lambda x: x / 50),
}


def normal(*shape, dtype=torch.float64, seed=0):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(seed))


def operands_of(name, *batch):
    """Transposed matrices, in the last dtype that the operator has among the widest."""
    dtypes = RULES[name].dtypes if name in RULES else [torch.float64]
    dtype = next(dtype for dtype in (torch.complex128, torch.float64, torch.int64, torch.bool) if dtype in dtypes)
    parameters = inspect.signature(RULES[name].function if name in RULES else FUNCTIONS[name]).parameters.values()
    count = sum(parameter.default is parameter.empty for parameter in parameters)
    source = torch.promote_types(dtype, torch.float64)
    operands = [(normal(*batch, 3, 2, dtype=source, seed=seed) * 9).to(dtype).mT for seed in range(count)]
    return list(map(INTO_DOMAIN[name], operands)) if name in INTO_DOMAIN and dtype.is_floating_point else operands


def model(x, y, n):
    z = spec_impl.remainder(x, y) + spec_impl.copysign(y, -0.0) + spec_impl.floor_divide(x=n, y=3)
    return spec_impl.tensordot(z * spec_impl.isfinite(x), spec_impl.remainder(y, 0.1), ([1], [0]))


def model_inputs(rows=3, columns=4):
    x, y = normal(columns, rows).T.requires_grad_(), normal(columns, seed=1).requires_grad_()
    return x, y, torch.arange(columns, dtype=torch.int8)


def with_gradients(function, x, y, n):
    result = function(x, y, n)
    return result, *torch.autograd.grad(result.sum(), (x, y))


@pytest.mark.parametrize("name", RULES)
def test_opcheck(name):
    operands = [x.requires_grad_(name in DIFFERENTIABLE) for x in operands_of(name)]
    torch.library.opcheck(getattr(torch.ops.opspec, name), (operands[0].dtype, *operands))


@pytest.mark.parametrize("dtype", [torch.int32, torch.float32], ids=str)
def test_opcheck_of_the_contraction(dtype):
    left, right = (x.to(dtype).requires_grad_(dtype.is_floating_point) for x in (normal(3, 2).T * 9, normal(3, 4) * 9))
    torch.library.opcheck(torch.ops.opspec.matmul, (dtype, left, right))


@pytest.mark.parametrize(("name", "initial"), [("var", None), ("softmax", None), ("cumulative_prod", 1.0)])
def test_opcheck_of_rows(name, initial):
    x = normal(3, 2, 4).permute(2, 0, 1).requires_grad_()
    torch.library.opcheck(getattr(torch.ops.opspec, name), (x.dtype, [-2], 0.0, initial, x))


def test_a_compiled_model_of_rows_gives_the_eager_results_at_any_size():
    def block(x, weight, n):
        attention = spec_impl.softmax(spec_impl.layer_norm(x, weight, weight), axis=0)
        return spec_impl.logsumexp(spec_impl.rms_norm(attention), axis=1) * spec_impl.prod(x) + spec_impl.argmax(n)

    compiled = torch.compile(block, backend="aot_eager", fullgraph=True, dynamic=True)
    for inputs in (model_inputs(), model_inputs(5, 7)):
        torch.testing.assert_close(with_gradients(compiled, *inputs), with_gradients(block, *inputs))


def test_the_operators_that_may_wait_for_a_gpu_are_kept_out_of_cuda_graphs():
    for name, rule in RULES.items():
        operands = (Stored(rule.dtypes[0]),) * len(operands_of(name))
        may_fail = outcome_of(Kernel(rule.function, rule.dtypes[0], operands)).failure is not None
        assert (torch.Tag.cudagraph_unsafe in getattr(torch.ops.opspec, name).default.tags) == may_fail, name


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_gradcheck_with_batched_gradients(name):
    operands = [x.requires_grad_() for x in operands_of(name)]
    assert torch.autograd.gradcheck(FUNCTIONS[name], operands, check_batched_grad=True)


@pytest.mark.parametrize("name", FUSED_LAYERS)
def test_gradients_of_a_layer_inside_and_outside_vmap(name):
    """Each operand in turn is the only one that is batched."""
    operator, operands = FUNCTIONS[name], operands_of(name)
    gradients = torch.func.grad(lambda *xs: operator(*xs).square().sum(), tuple(range(len(operands))))
    for position, stack in enumerate(operands_of(name, 2)):
        axes = tuple(0 if each == position else None for each in range(len(operands)))
        *calls, mapped = ([*operands[:position], x, *operands[position + 1 :]] for x in (*stack, stack))
        expected = [torch.stack(each) for each in zip(*(gradients(*call) for call in calls), strict=True)]
        torch.testing.assert_close(torch.vmap(gradients, axes)(*mapped), expected)
        tracked = [x.clone().requires_grad_() for x in mapped]
        outside = torch.autograd.grad(
            torch.vmap(operator, axes)(*tracked).square().sum(), tracked, materialize_grads=True
        )
        torch.testing.assert_close(outside, [x.sum_to_size(own.shape) for x, own in zip(expected, mapped, strict=True)])


@pytest.mark.parametrize("name", FUSED_LAYERS)
def test_a_layer_without_memory_or_autograd_or_a_second_derivative(name):
    operator, operands = FUNCTIONS[name], [x.requires_grad_() for x in operands_of(name)]
    expected = operator(*operands).mul_(1)
    with FakeTensorMode() as mode:
        fake = operator(*map(mode.from_tensor, operands))
    for other in (fake, operator(*(x.to("meta") for x in operands))):
        assert (other.shape, other.stride()) == (expected.shape, expected.stride())
    with torch.inference_mode():
        assert torch.equal(operator(*operands), expected)
    gradient, *others = torch.autograd.grad(expected.square().sum(), operands, create_graph=True, allow_unused=True)
    with pytest.raises(NotImplementedError, match="second derivatives"):
        (others[0] if name == "rope" else gradient).sum().backward()


def test_a_compiled_model_of_layers_gives_the_eager_results_at_any_size():
    def block(x, weight, n):
        heads = spec_impl.rope(x.expand(2, -1, -1), weight[::2], weight[1::2])
        mixed = spec_impl.attention(heads, x[None], x[None], weight[:1], causal=True)
        gated = spec_impl.swiglu(spec_impl.batch_norm(mixed.mT, weight), spec_impl.group_norm(heads.mT, 2, weight))
        return spec_impl.cross_entropy(spec_impl.geglu(gated[0], gated[1], "tanh"), n.long() % 3)

    compiled = torch.compile(block, backend="aot_eager", fullgraph=True, dynamic=True)
    for inputs in (model_inputs(3, 4), model_inputs(5, 8)):
        torch.testing.assert_close(with_gradients(compiled, *inputs), with_gradients(block, *inputs))


def test_one_compiled_graph_gives_the_eager_results_at_any_size():
    compiled = torch.compile(model, backend="aot_eager", fullgraph=True, dynamic=True)
    for inputs in (model_inputs(), model_inputs(5, 7)):
        torch.testing.assert_close(with_gradients(compiled, *inputs), with_gradients(model, *inputs))


def test_inductor_finds_the_strides_that_it_was_promised(tool):
    def chain(x, y):  # of our kernels alone, so that there is no C++ to wait for
        return spec_impl.copysign(spec_impl.copysign(x, y), x.detach())

    tool("g++")
    x, y = operands_of("copysign")
    results = [function(x.requires_grad_(), y) for function in (torch.compile(chain, fullgraph=True), chain)]
    torch.testing.assert_close(*((result, *torch.autograd.grad(result, x, y)) for result in results))


def test_each_operator_compiles_by_itself():
    for name in UNQUANTISED:
        operator = FUNCTIONS[name]
        compiled = torch.compile(operator, backend="eager", fullgraph=True)
        assert torch.equal(compiled(*operands_of(name)), operator(*operands_of(name)))


@pytest.mark.parametrize(
    "scalars",
    [
        [0.1, 1 + 2**-11 + 2**-40, *np.linspace(-1, 1, 10).tolist()],  # more than torch would compile one by one
        [3, 5, 2049],
        [np.float64(0.1), np.float64(1 + 2**-11 + 2**-40)],
        [np.int32(3), np.int32(2049)],
    ],
    ids=["floats", "integers", "np.float64", "np.int32"],
)
def test_a_compiled_call_follows_a_scalar_that_changes(scalars):
    torch.compiler.reset()
    x, compiled = torch.ones(2).half(), torch.compile(spec_impl.copysign, backend="aot_eager", fullgraph=True)
    for scalar in scalars:
        assert torch.equal(compiled(scalar, x), spec_impl.copysign(scalar, x))


def test_compiled_division_by_zero_raises():
    compiled = torch.compile(lambda x: spec_impl.floor_divide(x, 0), backend="aot_eager", fullgraph=True)
    with pytest.raises(ZeroDivisionError):
        compiled(torch.tensor([1]))


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace", "ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize(
    "record",
    [
        make_fx,
        lambda f: make_fx(f, pre_dispatch=True),
        pytest.param(
            lambda f: lambda *inputs: torch.jit.trace(f, inputs),
            marks=pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="this torch has no torch.jit.trace"),
        ),
    ],
    ids=["make_fx", "pre_dispatch", "jit"],
)
def test_a_recording_keeps_the_kernels(record):
    inputs = [x.detach() for x in model_inputs()]
    model(*inputs)  # so that there is a shortcut to refuse
    others = [x * 3 for x in inputs]
    assert torch.equal(record(model)(*inputs)(*others), model(*others))


@pytest.mark.parametrize("name", UNQUANTISED)
def test_vmap_is_a_loop(name):
    operator, (first, *rest) = FUNCTIONS[name], operands_of(name, 4)
    torch.testing.assert_close(torch.vmap(operator)(first, *rest), torch.stack([*map(operator, first, *rest)]))
    rest = [x[0] for x in rest]
    batched = torch.vmap(lambda x: operator(x, *rest), in_dims=2)(first.movedim(0, 2))
    torch.testing.assert_close(batched, torch.stack([operator(x, *rest) for x in first]))


def test_nested_vmap_over_operands_of_different_ranks():
    x, y = torch.arange(24).view(2, 3, 4), torch.tensor([3, -5])
    assert torch.equal(torch.vmap(spec_impl.floor_divide)(x, y), x // y[:, None, None])
    dots = torch.vmap(lambda a: torch.vmap(lambda b: spec_impl.tensordot(a, b, 1))(x[1]))(x[0])
    assert torch.equal(dots, x[0] @ x[1].T)


def test_gradients_inside_and_outside_vmap():
    x, y, n = model_inputs()
    xs = torch.stack([x, x * 3]).detach()
    expected = torch.stack([with_gradients(model, x.requires_grad_(), y, n)[2] for x in xs.clone()])

    def loss(y, x):
        return model(x, y, n).sum()

    def batch_loss(y):
        return torch.vmap(loss, in_dims=(None, 0))(y, xs).sum()

    torch.testing.assert_close(torch.vmap(torch.func.grad(loss), in_dims=(None, 0))(y, xs), expected)
    torch.testing.assert_close(torch.func.jacrev(loss)(y, xs[0]), expected[0])
    torch.testing.assert_close(torch.func.grad(batch_loss)(y), expected.sum(0))
    torch.testing.assert_close(torch.autograd.grad(batch_loss(y), y)[0], expected.sum(0))


def test_missing_derivatives_raise_on_every_route():
    x = normal(3)

    def loss(y):
        return spec_impl.remainder(x, y).sum()

    with pytest.raises(NotImplementedError, match=r"^remainder: forward-mode"):
        torch.func.jacfwd(loss)(x)
    with pytest.raises(NotImplementedError, match=r"^remainder: second derivatives"):
        torch.func.jacrev(torch.func.grad(loss))(x)
    with torch.autograd.forward_ad.dual_level(), pytest.raises(NotImplementedError, match=r"^sgn: forward-mode"):
        torch.ops.opspec.sgn(x.dtype, torch.autograd.forward_ad.make_dual(x, x))


def test_fake_tensors_get_the_real_layout():
    x = torch.ones(2, 3, 4).permute(1, 2, 0)
    with FakeTensorMode() as mode:
        fake = spec_impl.copysign(0.5, mode.from_tensor(x))
        on_gpu = spec_impl.floor_divide(7, torch.empty(3, device="cuda"))
    assert (fake.shape, fake.stride(), on_gpu.device.type) == (x.shape, spec_impl.copysign(0.5, x).stride(), "cuda")


@pytest.mark.parametrize("name", RULES)
def test_a_kernel_may_be_traced_for_the_first_time_among_fake_tensors(name):
    arity = len(operands_of(name))
    outcome_of.cache_clear()
    with FakeTensorMode():
        for dtype in RULES[name].dtypes:
            assert OPERATORS[name](*[torch.empty(3, dtype=dtype)] * arity).shape == (3,)


def test_a_tensor_subclass_sees_the_call():
    result = spec_impl.floor_divide(TwoTensor(torch.tensor([7]), torch.tensor([-7])), 2)
    assert (result.a.item(), result.b.item()) == (3, -4)
