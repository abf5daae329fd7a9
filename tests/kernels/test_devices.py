"""The checker holds the host's kernels to the clauses. Every other way of running one must give the same numbers."""

import inspect

import pytest
import torch
from kernels.oracles import assert_same, random_bits

import spec_impl
from spec_impl.kernels.dtypes import ALL, INTEGERS, SIGNED_OF_SIZE
from spec_impl.kernels.frontend.decorator import RULES

dir(spec_impl)  # loads the operators
WIDEST = (torch.uint32, torch.uint64)


def calls():
    """Each operator in its first, last and widest unsigned dtypes, and each dtype cast from float64 and to float32."""
    for name, rule in RULES.items():
        for dtype in dict.fromkeys(
            [rule.dtypes[0], rule.dtypes[-1], *(each for each in WIDEST if each in rule.dtypes)]
        ):
            yield name, dtype, len(inspect.signature(rule.function).parameters), ()
    yield from (("astype", torch.float64, 1, (dtype,)) for dtype in ALL)
    yield from (("astype", dtype, 1, (torch.float32,)) for dtype in ALL if not dtype.is_complex)


def operand(dtype, seed):
    """Any bits, and then everyday numbers. No integer is 0, by which a division would raise."""
    everyday = torch.arange(1, 41).roll(seed) * (0.75 if dtype.is_floating_point else 1)
    if dtype == torch.bool:
        return random_bits(131, torch.int8, seed) > 0
    x = torch.cat([random_bits(91, dtype, seed), everyday.to(dtype)])
    if dtype in INTEGERS:
        bits = x.view(SIGNED_OF_SIZE[dtype.itemsize])
        bits[bits == 0] = 1
    return x


def results(device):
    for name, dtype, arity, arguments in calls():
        out = getattr(spec_impl, name)(*(operand(dtype, seed).to(device) for seed in range(arity)), *arguments).cpu()
        yield torch.view_as_real(out) if out.is_complex() else out


@pytest.fixture(scope="module")
def on_the_host():
    return list(results("cpu"))


@pytest.mark.parametrize(
    "device", ["baseline", "simulated-gpu", pytest.param("cuda", marks=pytest.mark.gpu)], indirect=True
)
def test_every_operator_gives_the_hosts_results(on_the_host, device):
    for got, expected in zip(results(device), on_the_host, strict=True):
        assert_same(got, expected)
