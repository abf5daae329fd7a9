"""The reader here follows docs/vectors.md, and uses nothing of spec_impl."""

import json
from functools import partial

import numpy as np
import pytest

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def array(item):
    kind = np.dtype(item["dtype"])
    bits = np.array([int(text, 16) for text in item["bits"]], f"u{kind.itemsize // (2 if kind.kind == 'c' else 1)}")
    return bits.view(kind).reshape(item["shape"])


def holds(rule, result):
    if result is None or not rule["accept"]:
        return rule["raises"] if result is None else rule["accept"] == []
    elements = result.reshape(-1).view(f"u{result.real.itemsize}").reshape(result.size, -1).tolist()
    return all(
        any(
            all(int(low, 16) <= part <= int(high, 16) for part, (low, high) in zip(parts, ranges, strict=True))
            for ranges in choices
        )
        for parts, choices in zip(elements, rule["accept"], strict=True)
    )


def broken(function, lines, variants=(), gradient=None):
    failed = set()
    for line in (line for line in lines if line["gradient"] == gradient):
        try:
            result = np.asarray(function(*map(array, line["inputs"].values()), **line["keywords"]))
        except (ValueError, ZeroDivisionError):
            result = None
        taken = [rule for rule in line["rules"] if rule["clause"].partition(".")[2] in variants]
        rules = taken or [rule for rule in line["rules"] if rule["level"] == "MUST"]
        failed |= {rule["clause"] for rule in rules if not holds(rule, result)}
    return failed


@pytest.fixture
def export(opspec, tmp_path):
    def lines(*arguments):
        assert opspec("vectors", *arguments, "-o", tmp_path / "vectors.jsonl").status == 0
        return [json.loads(line) for line in (tmp_path / "vectors.jsonl").read_text().splitlines()]

    return lines


def test_floats_tell_right_from_wrong_and_one_variant_from_another(export):
    lines = export("floor_divide", "--dtype", "float32")
    assert not broken(np.floor_divide, lines, ["python-infinities"])
    assert broken(np.floor_divide, lines) == {"floor_divide.infinite-dividend", "floor_divide.infinite-divisor"}
    assert not broken(lambda x, y: np.floor(x / y), lines, ["rounded-quotient"])
    assert broken(lambda x, y: np.floor(x / y), lines) == {"floor_divide.floor"}
    assert broken(lambda x, y: np.floor(x * (1 / y)), lines, ["rounded-quotient"])


def test_integers_and_exceptions(export):
    lines = export("remainder", "--dtype", "int32", "--count", "300")
    assert not broken(lambda x, y: np.int32(int(x) % int(y)), lines)
    assert broken(np.fmod, lines) == {"remainder.integer", "remainder.integer-by-zero"}


def test_complex_numbers(export):
    lines = export("sgn", "--dtype", "complex64", "--count", "500")
    assert not broken(lambda x: np.sign(x.astype("complex128")).astype("complex64"), lines)
    assert broken(np.sign, lines) == {"sgn.complex-finite"}


def test_gradients(export):
    lines = export("copysign.grad-x", "--dtype", "float32", "--count", "500")
    assert not broken(lambda x, y, dout: dout * (np.copysign(x, y) / x), lines, gradient="x")
    assert broken(lambda x, y, dout: dout * np.copysign(x, y) / x, lines, gradient="x") == {"copysign.grad-x"}


def test_contractions(export):
    lines = export("tensordot", "--dtype", "int32")
    assert not broken(np.tensordot, lines)
    through_floats = broken(lambda x, y, axes: np.tensordot(x / 1, y / 1, axes).astype("int32"), lines)
    assert "tensordot.integer" in through_floats


def test_a_small_file_still_has_every_clause_and_is_repeatable(export, opspec):
    arguments = ("copysign", "--dtype", "bfloat16", "--count", "1")
    clauses = {rule["clause"] for line in export(*arguments) for rule in line["rules"]}
    assert {"copysign.from-nan", "copysign.nan-sign", "copysign.grad-x-infinite", "copysign.grad-y"} <= clauses
    assert (
        opspec("vectors", *arguments).out
        == opspec("vectors", *arguments).out
        != opspec("vectors", *arguments, "--seed", 1).out
    )


def test_lines_that_flushing_changes_are_marked(export):
    lines = export("copysign.value", "--dtype", "float32", "--count", "400")

    def flushing(x, y):
        return np.copysign(np.where(abs(x) < np.finfo("f4").tiny, np.float32(0), x), y)

    assert broken(flushing, lines)
    assert not broken(flushing, [line for line in lines if not line["subnormal"]])


def test_clauses_without_vectors(opspec):
    assert opspec("vectors", "conventions.dtype", "--dtype", "bool").status == 2


def test_an_array_operator_has_rules_from_its_formula_and_its_tables(export):
    lines = export("take", "--dtype", "float32")
    inside = [line for line in lines if not any(rule["clause"] == "take.outside" for rule in line["rules"])]
    assert 0 < len(inside) < len(lines) and any(line["gradient"] for line in lines)
    assert not broken(np.take, inside)
    assert broken(partial(np.take, mode="clip"), inside) == {"take.negative"}
    assert "conventions.formula" in broken(lambda x, indices, axis: np.take(x, indices // 2, axis), inside)


def test_a_line_says_which_output_it_is_for_and_lacks_an_absent_operand(export):
    assert {line["element"] for line in export("top_k", "--dtype", "int32")} == {0}  # the indices have a predicate
    operands = {tuple(line["inputs"]) for line in export("linear", "--dtype", "float32") if not line["gradient"]}
    assert operands == {("x", "weight"), ("x", "weight", "bias")}
