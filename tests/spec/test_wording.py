"""Every rule that a user meets is in plain words, and rewording one leaves stored results valid."""

import inspect
import re
from pathlib import Path

import pytest

from spec_impl.oracle.reference import load_reference
from spec_impl.results import fingerprint
from spec_impl.spec.catalog import Catalog
from spec_impl.spec.markdown import Place
from spec_impl.spec.model import ReferenceName
from spec_impl.spec.phrases import Phrase, Phrases
from spec_impl.spec.tables import read_rfc

CATALOG = Catalog.load()
RFC = """\
---
{{number: 1, title: f, status: draft, {reference} operators: {{f: {{operands: [x, y], dtypes: [{dtype}]}}}}}}
---
| Clause | Level | x | y | Where | Result | Basis |
|---|---|---|---|---|---|---|
| `f.rule` | MUST | {cells} | Custom |
"""
REFERENCE = '''\
from beside import limit as bound
raise SystemExit("reading an RFC must not run its reference")

def big(x):
    """Whether x is big.

    Otherwise: x is small.
    """

def odd(x):
    """NaN is involved."""

def half(x):
    """Half of x."""

def bare(x): ...
'''


@pytest.fixture
def clause_of(tmp_path):
    def read(cells, dtype="float32", source=REFERENCE, reference="reference: f.py,"):
        (tmp_path / "f.py").write_text(source)
        (tmp_path / "beside.py").write_text('def limit(x):\n    """A tenth of x."""')
        (tmp_path / "f.md").write_text(RFC.format(cells=cells, dtype=dtype, reference=reference), encoding="utf-8")
        return read_rfc(tmp_path / "f.md").clauses[0]

    return read


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ("any | sign + | | −abs(x)", "y is a value with its sign bit clear → the result is −|x|"),
        ("not NaN | not NaN | not x < y | true", "neither x nor y is NaN; x < y is false → the result is true"),
        ("≠ 0 | ≠ 0 | | any", "neither x nor y is 0 or NaN → the result may be anything"),
        ("< −0.25, qNaN | any | | raises", "x is less than −0.25, or is a quiet NaN → the call raises an exception"),
        ("±0, not finite | any | y ≥ 1e30 | 0", "x is ±0, infinite or NaN; y is at least 1e+30 → the result is 0"),
        ("not finite > 0 | any | | y", "x is not (finite and greater than 0) → the result is y"),
        ("any | any | `big` | `half`", "x is big → the result is half of x"),
        (
            "any | any | not `big` and not `odd` | 0",
            "x is small; it is not true that NaN is involved → the result is 0",
        ),
        (
            "any | any | | within `bound` of `half`",
            "any input → the result is no further from half of x than a tenth of x",
        ),
        ("any | any | not `bare` | `missing`", "not `bare` → the result is `missing`"),
    ],
)
def test_a_row_in_words(clause_of, cells, words):
    assert clause_of(cells).statements == [words]


@pytest.mark.parametrize(
    ("cell", "words"),
    [
        ("(NaN, any), (any, NaN)", "at least one part of x is NaN"),
        ("(±0, finite), (finite, ±0)", "one part of x is ±0, and the other is finite"),
        ("(±0, finite)", "the real part of x is ±0, and its imaginary part is finite"),
        ("(not NaN, not NaN)", "neither part of x is NaN"),
    ],
)
def test_a_complex_cell_in_words(clause_of, cell, words):
    (text,) = clause_of(f"{cell} | any | | (any, x)", "complex64").statements
    assert text == f"{words} → the imaginary part of the result is that of x"


@pytest.mark.parametrize(("dtype", "change"), [("float32", "(rounded to nearest if"), ("int8", "(wrapped around if")])
def test_exact_says_what_the_dtype_does_to_a_value(clause_of, dtype, change):
    assert change in clause_of("any | any | | exact", dtype).statements[0]


def test_a_borrowed_function_brings_its_words(clause_of):
    assert clause_of("any | any | `divides` | 0", reference="").statements[0].startswith("x is a whole multiple of y")


@pytest.mark.parametrize(("is_for_rows", "module"), [(False, "arithmetic"), (True, "softmax")])
def test_the_words_of_a_borrowed_function_are_those_of_the_one_that_runs(is_for_rows, module):
    name = ReferenceName(Place(Path("0001-mine.md"), 1), None, is_for_rows)
    functions, phrases = load_reference(name).functions, Phrases(name)
    assert functions["moderate_dout"].__module__.endswith(module)
    for word, function in functions.items():
        assert phrases.described(word) == (Phrase.of(inspect.getdoc(function)) if function.__doc__ else None), word


@pytest.mark.parametrize("source", ["def big(", "\0", "from f import big"])
def test_a_broken_reference_leaves_the_name(clause_of, source):
    assert clause_of("any | any | `big` | 0", source=source).statements == ["`big` → the result is 0"]


def test_a_docstring_is_not_part_of_a_fingerprint(clause_of):
    described, bare = (clause_of("any | any | `big` | 0", source=source) for source in (REFERENCE, ""))
    assert described.statements != bare.statements
    assert fingerprint(described) == fingerprint(bare)


@pytest.mark.parametrize(("name", "stored"), [("floor_divide.floor", "5297e4a0"), ("tensordot.bound", "bbd74698")])
def test_a_clause_keeps_the_fingerprint_that_records_hold(name, stored):
    assert CATALOG.clauses[name].statements != CATALOG.clauses[name].formal_statements
    assert fingerprint(CATALOG.clauses[name]) == stored


@pytest.mark.parametrize("rfc", CATALOG.rfcs, ids=lambda rfc: rfc.page.path.stem)
def test_our_rules_use_no_private_names(rfc):
    phrases = Phrases(rfc.reference)
    assert [name for clause in rfc.clauses for name in clause.functions if not phrases.described(name)] == []
    cited = [name for clause in rfc.clauses for name in re.findall(r"`([^`]+)`", clause.rule)]
    assert [name for name in cited if name in CATALOG.clauses or "_" in name] == []


def test_no_clause_that_wraps_a_sum_rests_on_the_array_api():
    """The standard has no rule for integer overflow."""
    for operator in ("add", "subtract", "multiply", "sum", "cumulative_sum", "tensordot", "matmul"):
        assert "Array API" not in CATALOG.clauses[f"{operator}.integer"].basis
