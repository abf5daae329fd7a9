import json

import pytest

from spec_impl.site.search import with_clause_words
from spec_impl.spec.catalog import Catalog


@pytest.fixture(scope="module")
def entries():
    catalog = Catalog.load()
    locations = ["kernels/#sgn.nan", *(f"specs/page/#{name}" for name in catalog.clauses)]
    index = {"config": {"fields": {}}, "docs": [{"location": place, "title": "", "text": ""} for place in locations]}
    return json.loads(with_clause_words(json.dumps(index), catalog))["docs"]


@pytest.mark.parametrize(
    ("query", "found", "not_found"),
    [
        ("negative zero", "copysign.from-zero", "copysign.value"),
        ("bf16 isinf", "isinf.nan", "isinf.complex"),
        ("sign nan", "sgn.nan", "sgn.zero"),
        ("mod int_min", "remainder.integer-overflow", "floor_divide.integer-overflow"),
        ("division exception", "floor_divide.integer-by-zero", "floor_divide.by-zero"),
        ("backward infinity", "copysign.grad-x-infinite", "copysign.grad-x"),
        ("梯度 复制符号", "copysign.grad-x", "copysign.value"),
        ("溢出 paddle.floor_divide", "floor_divide.integer-overflow", "floor_divide.nan"),
        ("denormal", "conventions.flush-subnormals", "conventions.dtype"),
    ],
)
def test_a_clause_has_the_words_of_its_rows(entries, query, found, not_found):
    words = {entry["title"]: f"{entry['about']} {entry['scope']}".split() for entry in entries[1:]}
    assert set(query.split()) <= set(words[found])
    assert not set(query.split()) <= set(words[not_found])


def test_other_entries_are_left_alone(entries):
    assert entries[0] == {"location": "kernels/#sgn.nan", "title": "", "text": ""}
