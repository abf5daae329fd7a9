"""Reading `--assume`, and finding sizes that meet it."""

import pickle
import sys

import pytest

from spec_impl.assumptions import Array, Assumption, fitted
from spec_impl.errors import UsageError
from spec_impl.terms import Terms

FACTS = {"x": Array((3, 16)), "weight": None, "axis": 1, "eps": 1e-5, "approximate": "tanh"}
SIZES = (1, 3, 67, 129, 768, 1031, 11008, 128256)


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("x.ndim == 2 and x.shape[-1] % 8 == 0", True),
        ("1 < x.shape[0] < 3", False),
        ("x.shape[-1] & (x.shape[-1] - 1) == 0", True),
        ("x.numel() == x.size == len(x) * x.size(1) <= 2**6", True),
        ("x.shape[:-1] + (1,) == (3, 1) and x.dim() in [1, 2]", True),
        ("x.is_contiguous() and x.stride(0) == 1 << 4", True),
        ("weight is None or weight.ndim == 1", True),
        ("weight.ndim == 1", False),
        ("axis == x.ndim - 1 and x.shape[axis] == 16", True),
        ("axis == -1 or axis in (0, -2)", False),
        ("not eps > 1e-3 and approximate == 'tanh'", True),
        ("x.shape[2] > 0", False),
        ("x.ndim // 0 == 0", False),
        ("x.size ** x.size ** x.size > 0", False),
    ],
)
def test_what_holds(text, holds):
    assert pickle.loads(pickle.dumps(Assumption.parse(text))).holds(FACTS) is holds


def test_strides():
    contiguous = Assumption.parse("x.is_contiguous()")
    assert contiguous.holds({"x": Array((1, 4), (9, 1))})
    assert not contiguous.holds({"x": Array((2, 4), (9, 1))})


def test_names_and_numbers():
    assumption = Assumption.parse("K<=N and len(x.shape) < 2**5")
    assert (assumption.names, assumption.numbers) == ({"K", "N", "x"}, {2, 5, 32})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x.ndim = 2", "invalid syntax"),
        ("", "invalid syntax"),
        ("x.shap[0] == 1", "unknown attribute `shap`"),
        ("print(x)", "unknown function `print`"),
        ("all(n > 1 for n in x.shape)", "unknown function `all`"),
        ("[n for n in x.shape]", "is not allowed"),
        ("x.size < 9**9**9", "too large"),
        ("x.shape == (1,) * 10**12", "arithmetic needs numbers"),
        ("x or " * 200 + "x", "may have 500 characters"),
    ],
    ids=lambda text: text[:20],
)
def test_what_cannot_be_read(text, cause):
    with pytest.raises(UsageError, match=cause):
        Assumption.parse(text)


def test_deep_nesting_is_refused():
    limit = sys.getrecursionlimit()  # which some libraries raise
    sys.setrecursionlimit(1000)
    try:
        with pytest.raises(UsageError, match="nested too deeply"):
            Assumption.parse("-" * 490 + "x")
    finally:
        sys.setrecursionlimit(limit)


def fit(text, **sizes):
    assumption = Assumption.parse(text)
    return fitted(sizes, assumption.holds, assumption.numbers)


@pytest.mark.parametrize(
    ("text", "lengths"),
    [
        ("N % 8 == 0 and N <= 8192", [8, 8, 64, 128, 768, 1032, 8192, 8192]),
        ("N == 4096", [4096] * 8),
        ("N & (N - 1) == 0", [1, 4, 64, 128, 1024, 1024, 8192, 131072]),
        ("N % 48 == 0 and 100 < N < 1000", [144, 144, 144, 144, 768, 960, 960, 960]),
    ],
)
def test_only_the_size_that_must_change_does(text, lengths):
    assert [fit(text, M=5, N=size) for size in SIZES] == [{"M": 5, "N": length} for length in lengths]


def test_several_sizes():
    assert fit("M % 64 == K % 64 == N % 64 == 0", M=3, K=130, N=1000) == {"M": 64, "K": 128, "N": 1024}
    assert fit("K <= N and H % G == 0", K=9, N=20, H=14, G=4) == {"K": 9, "N": 20, "H": 16, "G": 4}
    assert fit("(M, N) == (128, 4096)", M=3, N=5) == {"M": 128, "N": 4096}
    assert fit("M % 2 == 0 and M % 2 == 1", M=3, N=5) is None


def test_terms_fit_many_unlike_conditions():
    terms = Terms(assume=("B == 1 and H == 12", "D in (64, 128) and S % 256 == 0 and T == S", "axis == 0"))
    sizes = {"B": 3, "H": 5, "D": 100, "S": 700, "T": 9}
    assert terms.fitted(sizes, dict) == {"B": 1, "H": 12, "D": 128, "S": 768, "T": 768}
