"""`opspec explain --shape`, and the links of `--markdown`."""

import re
import subprocess

import numpy as np
import pytest
import torch
from checking import catalog
from torch.nn import functional

from spec_impl.explain.question import samplers_for
from spec_impl.explain.samples import Bounds
from spec_impl.explain.tolerances import Tolerances, fitted
from spec_impl.oracle import formulas
from spec_impl.spec import addresses


def derived(name, *shapes, dtype="float32", settings=()):
    return Tolerances.of(samplers_for(catalog(), name, shapes, dtype, settings=settings), catalog())


def in_tf32(x):
    return (x.view(torch.int32) & -(2**13)).view(torch.float32) if x.dtype == torch.float32 else x


@pytest.mark.parametrize(
    ("name", "dtype", "shapes", "right", "wrong"),
    [
        ("add", "bfloat16", [(64, 512)] * 2, torch.add, lambda x, y: (x + y).nextafter(x + y + 100)),
        ("exp", "float32", [(64, 512)], torch.exp, lambda x: x.exp() * 1.00001),
        ("gelu", "float32", [(64, 512)], functional.gelu, lambda x: functional.gelu(x, approximate="tanh")),
        ("softmax", "float32", [(8, 4096)], lambda x: x.softmax(-1), lambda x: x.half().softmax(-1)),
        ("softmax", "bfloat16", [(8, 512)], lambda x: x.softmax(-1), lambda x: (x * 1.05).softmax(-1)),
        ("sum", "float16", [(512, 256)], lambda x: x.sum(-1), lambda x: x[:, 1:].sum(-1)),
        (
            "rms_norm",
            "float32",
            [(64, 512), (512,)],
            lambda x, weight: functional.rms_norm(x, [512], weight, 1e-6),
            lambda x, weight: functional.rms_norm(x, [512], weight, 1e-3),
        ),
        ("matmul", "float32", [(64, 128), (128, 96)], torch.matmul, lambda x, y: in_tf32(x) @ in_tf32(y)),
        (
            "attention",
            "float16",
            [(1, 2, 128, 32)] * 3,
            functional.scaled_dot_product_attention,
            lambda q, k, v: functional.scaled_dot_product_attention(q, k[:, :, 1:], v[:, :, 1:]),
        ),
        (
            "conv",
            "float32",
            [(2, 8, 12, 12), (4, 8, 5, 5), (4,)],
            functional.conv2d,
            lambda x, weight, bias: functional.conv2d(in_tf32(x), in_tf32(weight), bias),
        ),
    ],
)
def test_torch_passes_with_the_pair_and_a_slightly_wrong_kernel_does_not(name, dtype, shapes, right, wrong):
    (pair,) = derived(name, *(",".join(map(str, shape)) for shape in shapes), dtype=dtype).pairs
    generator = torch.Generator().manual_seed(1)
    operands = [torch.randn(shape, generator=generator).to(getattr(torch, dtype)) for shape in shapes]
    expected = right(*(item.double() for item in operands))
    torch.testing.assert_close(right(*operands).double(), expected, atol=pair.atol, rtol=pair.rtol)
    with pytest.raises(AssertionError, match="not close"):
        torch.testing.assert_close(wrong(*operands).double(), expected, atol=pair.atol, rtol=pair.rtol)


def test_the_pair_follows_the_checker_s_bound(monkeypatch):
    (before,) = derived("linear", "8,256").pairs
    monkeypatch.setattr(formulas, "RADII", 10 * formulas.RADII)
    assert derived("linear", "8,256").pairs[0].atol == pytest.approx(10 * before.atol)


@pytest.mark.parametrize(("atol", "rtol"), [(0, 3e-5), (2e-3, 0), (1e-4, 1e-2)])
def test_a_pair_covers_every_bound_and_little_more(atol, rtol):
    values = np.append(np.random.default_rng(0).standard_normal(1000), 1e-9)
    errors = 0.99 * (atol + rtol * np.abs(values))
    pair = fitted("", Bounds(values, errors, ()))
    accepted = pair.atol + pair.rtol * np.abs(values)
    assert (errors <= accepted).all() and (accepted <= 2.1 * errors).all() and not pair.caveat


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("floor --shape 8,4096", "bfloat16 0 0 exact"),
        ("sum --shape 8,64 --dtype int32", "int32 0 0 exact"),
        ("astype --shape 8 --dtype f32 --to bf16", "float32 0 0.004"),
        ("log --shape 8 --dtype f32", "x from rand use"),
        ("divide --shape 8 --dtype f16", "x, y from 1 + rand"),
        ("sum --shape 64,3 --axes 0 --dtype f32", "sum(x[64, 3], axis=0) dtype atol rtol float32 0.0003 0"),
        (
            "matmul --shape 999999,128 --dtype f32",
            "matmul(x[999999, 128], y[128, 128]) dtype atol rtol float32 0.001 0",
        ),
        ("conv --shape 9999,3,224,224 --dtype f32", "weight[3, 3, 3, 3], bias[3]) dtype atol rtol float32 0.0003 0"),
        ("attention --shape 1,8,16,8 --shape 1,2,32,8 --dtype f32", "k[1, 2, 32, 8], v[1, 2, 32, 8])"),
        ("cumulative_sum --shape 8,512 --dtype f32", "no single pair will do: this one is over 10 times the bound"),
        ("prod --shape 8,1024 --dtype bf16", "no single pair will do: the bound itself exceeds 100% of the results"),
        ("top_k --shape 8,64 --set k=2 --dtype f32", "values 0 0 exact float32 indices none none no single pair"),
        ("clip --shape 8 --dtype f32", "of the results are left open"),
        ("exp --shape 8 --dtype f32 --markdown", "| float32 | 0 | 4e-6 |"),
    ],
)
def test_answers(opspec, arguments, words):
    run = opspec("explain", *arguments.split())
    assert run.status == 0 and words in " ".join(run.out.split())


def test_only_sizes_that_leave_the_bound_alone_are_cut():
    small, large = (derived("batch_norm", shape).pairs[0].atol for shape in ("4,9999,4,4", "256,9999,4,4"))
    assert large > 30 * small


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("exp", "--shape for the tolerances"),
        ("exp 1 --shape 8", "leave out the values"),
        ("exp --shape 8,-1", "cannot read the shape"),
        ("exp --shape 8,0", "is empty"),
        ("exp --shape 8 --shape 8", "at most 1 --shape"),
        ("exp --shape 8 --dtype complex64", "only for real dtypes"),
        ("add --shape 8 --shape 7", "do not broadcast"),
        ("sum --shape 8 --axes 3", "not different axes"),
        ("sum --shape 1,99999999", "too large"),
        ("layer_norm --shape 8,4 --shape 8", "weight must have the shape [4]"),
        ("matmul --shape 3,4 --shape 5,6", "cannot be contracted"),
        ("attention --shape 8,4096", "q is [..., H, L, D]"),
        ("attention --shape 1,8,32768,64 --set causal=true", "q [1, 1, 32768, 64]"),
        ("group_norm --shape 8,6,4 --set groups=4", "does not take x [8, 6, 4]"),
        ("group_norm --shape 8,6,4 --set groups=0", "must be 1 or more"),
        ("max_pool --shape 1,1,3,3 --set window=[5,5]", "has no bound here"),
    ],
)
def test_mistakes(opspec, arguments, message):
    run = opspec("explain", *arguments.split())
    assert run.status == 2 and message in run.err


@pytest.fixture
def no_settings(monkeypatch):
    for name in ("OPSPEC_SITE", "OPSPEC_REPOSITORY"):
        monkeypatch.delenv(name, raising=False)


def test_without_a_site_markdown_links_to_the_clause_s_line_at_this_commit(opspec, monkeypatch, no_settings):
    monkeypatch.setattr(addresses, "_source", lambda: ("git@example.org:team/opspec.git", "abc123"))
    run = opspec("explain", "sgn", "nan", "--markdown")
    start = re.escape("[`sgn.nan`](<https://example.org/team/opspec/blob/abc123/specs/0002-sgn.md?plain=1#L")
    line = int(re.search(rf"{start}(\d+)>\)", run.out)[1])
    assert "`sgn.nan`" in (addresses.SPECS / "0002-sgn.md").read_text("utf-8").split("\n")[line - 1]
    assert not run.err


def test_with_no_address_markdown_says_so_and_has_no_path(opspec, monkeypatch, no_settings):
    monkeypatch.setattr(addresses, "_source", lambda: ("/home/someone/opspec", "abc123"))
    run = opspec("explain", "sgn", "nan", "--markdown")
    assert re.search(r"`sgn.nan` \(`0002-sgn.md:\d+`\)", run.out) and "OPSPEC_SITE" in run.err


def test_the_repository_is_a_checkout_s_own_or_the_one_that_pip_recorded(tmp_path, monkeypatch, no_settings):
    for command in ("init -q", "remote add origin https://example.org/checkout"):
        subprocess.run(["git", *command.split()], cwd=tmp_path, check=True)
    (record := tmp_path / "lib/opspec-1.dist-info").mkdir(parents=True)
    (record / "direct_url.json").write_text('{"url": "https://example.org/pip", "vcs_info": {"commit_id": "abc"}}')
    monkeypatch.syspath_prepend(record.parent)
    for folder, name in [("specs", "checkout"), ("lib/specs", "pip")]:
        (tmp_path / folder).mkdir()
        monkeypatch.setattr(addresses, "SPECS", tmp_path / folder)
        assert addresses.repository() == f"https://example.org/{name}"
