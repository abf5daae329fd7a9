"""The measured error: its figure, `--ulp`, `--plot` and `diff`, and the estimates behind them."""

import json

import numpy as np
import pytest

from spec_impl.formats import DTYPES, Real, range_around
from spec_impl.oracle.exact_values import ExactValues

KERNELS = """
import numpy as np

def right(x):
    return np.tanh(x.astype(float)).astype(x.dtype)

def two_steps_out_at_a_half(x):
    return np.where(x == 0.5, right(x) + np.float16(2**-11), right(x))
"""


@pytest.fixture
def check(opspec, tmp_path):
    (tmp_path / "kernels.py").write_text(KERNELS)

    def run(function, *options):
        path, impl = tmp_path / f"{function}.json", f"{tmp_path / 'kernels.py'}:{function}"
        selection = ["tanh.value", "tanh.accuracy", "--dtype", "float16", "--target", "numpy", "--jobs", 1]
        done = opspec("check", *selection, "--impl", impl, "--json", path, *options)
        return done, json.loads(path.read_text())

    return run


def test_the_worst_error_its_plot_and_its_change(check, opspec, tmp_path):
    done, report = check("right", "--ulp", 0.5)
    assert done.status == 0 and 0.49 < report["accuracy"][0]["worst_ulp"] <= 0.5
    done, report = check("two_steps_out_at_a_half", "--plot", tmp_path / "plot.svg", "--exhaustive")
    (entry,) = report["accuracy"]
    got = float(np.float16(np.tanh(0.5))) + 2**-11
    assert entry["worst_ulp"] == pytest.approx((got - np.tanh(0.5)) * 2**12) and entry["exhaustive"]
    assert done.status == 0 and "at tanh(0.5)" in done.out
    assert "<svg" in (tmp_path / "plot.svg").read_text()
    changes = opspec("diff", tmp_path / "right.json", tmp_path / "two_steps_out_at_a_half.json")
    assert "less accurate: tanh in float16" in changes.out


@pytest.mark.parametrize(("limit", "status"), [(1, 1), (2.5, 0)])
def test_a_limit_takes_the_place_of_the_tolerances(check, limit, status):
    done, report = check("two_steps_out_at_a_half", "--ulp", limit)
    assert done.status == status
    assert {item["verdict"] for item in report["results"]} == ({"fail", "warn"} if status else {"pass"})


def test_a_row_has_its_error_as_a_share_of_the_bound(opspec, tmp_path):
    done = opspec("check", "mean.value", "--target", "numpy", "--dtype", "float64", "--json", tmp_path / "r.json")
    (entry,) = json.loads((tmp_path / "r.json").read_text())["accuracy"]
    assert 0 < entry["worst_share"] < 1 and f"{entry['worst_share']:.0%} of its bound" in done.out


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float32", "float64"])
def test_estimates_give_the_range_that_exact_arithmetic_does(name):
    fmt, rng = DTYPES[name], np.random.default_rng(0)
    centres = [fmt.decode(rank) for rank in rng.integers(fmt.min_rank, fmt.max_rank, 2000).tolist()]
    values = [
        centre * Real(1000 + step, 1000)
        for centre, step in zip(centres, rng.integers(2, size=2000).tolist(), strict=True)
    ]
    shares = (Real(int(top), 2 ** int(shift)) for top, shift in rng.integers(1, [8, fmt.precision + 4], (2000, 2)))
    distances = [abs(value) * share for value, share in zip(values, shares, strict=True)]
    known, where = ExactValues(fmt, len(values)), np.ones(len(values), bool)
    known.learn(where, values)
    accepted, is_certain = known.within(where, np.array([distance.estimate() for distance in distances]))
    assert is_certain.mean() > 0.5
    for at in np.flatnonzero(is_certain):
        assert (accepted.low[at, 0, 0], accepted.high[at, 0, 0]) == range_around(fmt, values[at], distances[at])
