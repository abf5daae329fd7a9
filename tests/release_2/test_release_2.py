"""What users wrote or stored with 0.2 still works. The other files in this folder never change."""

import json
from pathlib import Path

import pytest
import torch

import spec_impl
from spec_impl.spec.catalog import Catalog

HERE = Path(__file__).parent


def check(opspec, target, *arguments):
    options = ["--dtype", "float32", "--jobs", 1, "--target", target, "--baseline", HERE / f"{target}-baseline.json"]
    return opspec("check", *arguments, *options)


@pytest.mark.parametrize(("target", "selection"), [("numpy", "matmul mean tanh"), ("torch", "sgn softmax")])
def test_an_unchanged_build_passes_and_is_asked_for_a_new_baseline(opspec, target, selection):
    run = check(opspec, target, *selection.split())
    assert run.status == 0, run.out + run.err
    assert "Write a new baseline" in run.out.splitlines()[-1]


def test_a_loss_still_fails(opspec, tmp_path):
    (tmp_path / "k.py").write_text("import numpy as np\ntanh = lambda x: np.where(x == 3, -x, np.tanh(x))")
    run = check(opspec, "numpy", "tanh", "--impl", tmp_path / "k.py:tanh")
    assert run.status == 1 and "broken tanh.value" in run.out


def test_a_users_row_rfc_passes_a_right_kernel_and_catches_a_wrong_one(opspec, tmp_path):
    (tmp_path / "k.py").write_text(
        "import numpy as np\n"
        "def right(x, axis=-1, keepdims=False):\n"
        "    return np.exp(np.log(x.astype('float64')).mean(axis, keepdims=keepdims)).astype(x.dtype)\n"
        "def wrong(x, axis=-1, keepdims=False):\n"
        "    return np.nan_to_num(right(x, axis, keepdims))\n"
    )
    rfc = HERE / "0002-geometric-mean.md"
    options = ["check", "--spec", rfc, "--target", "numpy", "--quick", "--impl"]
    assert opspec("test", rfc).status == 0
    assert opspec(*options, tmp_path / "k.py:right").status == 0
    assert "fail geometric_mean.nan" in opspec(*options, tmp_path / "k.py:wrong").out


def stored_vectors():
    return [json.loads(line) for line in (HERE / "softmax.jsonl").read_text().splitlines()]


def bits_of(line):
    """What our own softmax gives for a line, or None if it raises."""
    x, *dout = (
        torch.tensor([int(text, 16) for text in item["bits"]], dtype=torch.uint16)
        .view(torch.bfloat16)
        .view(item["shape"])
        for item in line["inputs"].values()
    )
    try:
        out = spec_impl.softmax(x.requires_grad_(), **line["keywords"])
    except (IndexError, ValueError):
        return None
    found = torch.autograd.grad(out, x, dout)[0] if line["gradient"] else out
    return found.detach().contiguous().view(torch.uint16).ravel().tolist()


def test_its_vectors_name_todays_clauses_and_accept_todays_kernel():
    clauses = Catalog.load(about=["softmax"]).clauses
    for line in stored_vectors():
        bits = bits_of(line)
        for rule in line["rules"]:
            assert clauses[rule["clause"]].level == rule["level"]
            if bits is None:
                assert rule["raises"], line
                continue
            for got, choices in zip(bits, rule["accept"], strict=True):
                assert any(int(low, 16) <= got <= int(high, 16) for ((low, high),) in choices), line


def test_todays_vectors_have_its_fields_and_its_clauses(opspec):
    def fields(lines):
        return {name for line in lines for part in (line, line["inputs"]["x"], *line["rules"]) for name in part}

    def clauses(lines):
        return {rule["clause"] for line in lines for rule in line["rules"]}

    lines = list(map(json.loads, opspec("vectors", "softmax", "--dtype", "bfloat16", "--count", 10).out.splitlines()))
    assert {line["format"] for line in lines} == {1}
    assert fields(stored_vectors()) <= fields(lines) and clauses(stored_vectors()) <= clauses(lines)
