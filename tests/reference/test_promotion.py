"""The table of promotions, against two libraries' and the kernels'."""

import itertools

import numpy as np
import pytest
import torch

from spec_impl.formats import ADDED_SINCE_RELEASE_1, GROUPS, dtypes_named
from spec_impl.kernels.dtypes import ALL, name_of
from spec_impl.kernels.frontend.operands import promoted_dtype
from spec_impl.reference.promotion import can_promote, promoted, promoted_with_scalar, promotion_is_standard
from spec_impl.spec.catalog import Catalog

FORMATS = [fmt for group in ("bool", "integer", "float", "complex") for fmt in GROUPS[group]]


def array(fmt):
    return torch.ones(1, dtype=getattr(torch, fmt.name))


def test_every_pair_promotes_as_in_torch_and_the_standard_ones_as_in_numpy():
    for x, y in itertools.product(FORMATS, repeat=2):
        if not {x, y} & ADDED_SINCE_RELEASE_1:  # which torch does not promote
            assert promoted(x, y).name == name_of(torch.result_type(array(x), array(y))), (x, y)
        if promotion_is_standard(x, y):
            assert promoted(x, y).name == np.promote_types(x.name, y.name).name, (x, y)


def test_the_kernels_follow_the_whole_table():
    for x in FORMATS:
        for y in FORMATS:
            if can_promote(x, y):
                assert name_of(promoted_dtype("test", [array(x), array(y)], ALL)) == promoted(x, y).name, (x, y)
            else:
                with pytest.raises(TypeError, match="no dtype holds both uint64 and int"):
                    promoted_dtype("test", [array(x), array(y)], ALL)
        for kind in (bool, int, float, complex):
            assert name_of(promoted_dtype("test", [array(x), kind(1)], ALL)) == promoted_with_scalar(x, kind).name


def test_the_tables_of_the_rfc_are_the_reference_s():
    page = Catalog.load(about=["promotion"]).rfc_of("promotion").page
    arrays, scalars = (table for table in page.tables if table.header.cells[1] == "bool")
    columns = [dtypes_named(name)[0] for name in arrays.header.cells[1:]]
    for x, row in zip(columns, arrays.rows, strict=True):
        written = page.text.split("\n")[row.place.line - 1].split("|")[2:]
        for y, cell in zip(columns[: columns.index(x) + 1], map(str.strip, written), strict=False):
            assert dtypes_named(cell.strip("*")) == (promoted(x, y),) == (promoted(y, x),)
            assert cell.startswith("*") != promotion_is_standard(x, y)
    for kind, row in zip((int, float, complex), scalars.rows, strict=True):
        assert [dtypes_named(cell)[0] for cell in row.cells[1:]] == [promoted_with_scalar(x, kind) for x in columns]
