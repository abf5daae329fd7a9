"""Editing an expected output or a clause's result, in any RFC, is reported at that file and line."""

import doctest
from dataclasses import replace
from functools import cache

import pytest
from checking import catalog

from spec_impl.authoring.doctests import doctest_blocks, run_page
from spec_impl.authoring.validate import validate
from spec_impl.spec.catalog import Catalog, rfc_paths
from spec_impl.spec.markdown import Place, read_page
from spec_impl.spec.model import RESULT
from spec_impl.spec.signature import Signature
from spec_impl.spec.tables import read_rfc

# The nearest wrong result, where there is one. Others become 42.
SLIPS = {
    "true": "false",
    "false": "true",
    "raises": "0",
    "NaN": "±∞",
    "MIN or raises": "MAX or raises",
    "y": "x",
    **{name: f"−{name}" for name in ("1", "x", "dout", "abs(x)")},
    **{f"−{name}": name for name in ("1", "x", "dout", "abs(x)")},
    **{f"{this}{name}": f"{that}{name}" for name in ("0", "∞", "NaN") for this, that in ("+−", "−+")},
    "(x, any)": "(−x, any)",
    "(any, x)": "(any, −x)",
}
# One operator stands for those that share a line. A formula need have no value for an empty row, to contradict with.
LINES = {
    (row.place, row.output): (clause, row)
    for clause in Catalog.load().clauses.values()
    for row in clause.rows
    if clause.is_requirement and row.inputs and not (row.covers_empty and row.may_raise)
}
ROWS = list(LINES.values())
# An array operator's rows have no cells for inputs. Its SHOULDs may ask for more than its formula gives.
ARRAY_LINES = {
    row.place
    for clause in catalog().clauses.values()
    for row in clause.rows
    if clause.level == "MUST" and not row.inputs
}


def lines_of(path):
    return path.read_text(encoding="utf-8").split("\n")


def saved(lines, path):
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


@pytest.mark.parametrize("path", rfc_paths(), ids=lambda path: path.name)
def test_every_expected_output(path, tmp_path):
    lines, edited = lines_of(path), []
    for block in doctest_blocks(read_page(path)):
        for example in doctest.DocTestParser().get_examples(block.source):
            if example.want and not block.needs:
                first = block.place.line + 1 + example.lineno
                last = first + example.source.count("\n") + example.want.count("\n") - 1
                lines[last - 1] += "7"
                edited.append(Place(tmp_path / path.name, first))
    results = run_page(read_page(saved(lines, tmp_path / path.name)))
    assert edited
    assert [mismatch.place for result in results for mismatch in result.mismatches] == edited


@pytest.fixture(scope="module")
def spoilt(tmp_path_factory):
    """An RFC with every result of its requirements edited. Each row is then validated alone."""

    @cache
    def read(path):
        lines = lines_of(path)
        for row in (row for _, row in ROWS if row.place.path == path):
            line = row.place.line
            header = next(text for text in reversed(lines[:line]) if text.startswith("| Clause |"))
            heading = "Result" if row.output == RESULT else f"Gradient for {row.output}"
            column = [cell.strip() for cell in header.split("|")].index(heading)
            cells = lines[line - 1].split("|")
            is_bool = [fmt.name for fmt in row.dtypes] == ["bool"]
            cells[column] = SLIPS.get(cells[column].strip(), "true" if is_bool else "42")
            if cells[column - 2].strip() in ("float4_e2m1fn", "float8_e8m0fnu"):  # which have neither 42 nor ∞
                cells[column] = "4"
            lines[line - 1] = "|".join(cells)
        return read_rfc(saved(lines, tmp_path_factory.mktemp("rfc") / path.name))

    return read


@pytest.mark.parametrize(
    ("clause", "row"), ROWS, ids=[f"{row.place.path.name}:{row.place.line}:{row.output}" for _, row in ROWS]
)
def test_every_result(clause, row, spoilt):
    rfc, line = spoilt(row.place.path), row.place.line
    edited = next(item for item in rfc.clauses if item.id == clause.id)
    (edited_row,) = (item for item in edited.rows if (item.place.line, item.output) == (line, row.output))
    operator = next(item for item in rfc.operators if item.name == clause.operator)
    # For speed: one dtype at a time, and of the tables only this one. The gaps that leaves are no matter.
    held = [item for fmt in edited_row.dtypes for item in Signature.all_of(operator, fmt) if item.has(edited_row)]
    held.sort(key=lambda item: (-item.fmt.part.bits, item.to.part.bits, item.name) if item.to else ())
    prose = [item for item in rfc.clauses if item.check]
    # The operator keeps its sound rows, as after one slip, since they show where its function has edges.
    operator = replace(operator, clauses=catalog().operator(operator.name).clauses)
    narrowed = (
        replace(rfc, operators=(replace(operator, dtypes=dtypes),), clauses=(edited, *prose))
        for dtypes in ((item.fmt, item.to) if item.to else (item.fmt,) for item in held)
    )
    blame = f"{rfc.page.path}:{line}: `{clause.id}` contradicts the reference"
    assert any(str(fault).startswith(blame) for part in narrowed for fault in validate(part))


@pytest.mark.long
@pytest.mark.parametrize("path", sorted({place.path for place in ARRAY_LINES}), ids=lambda path: path.name)
def test_every_result_of_an_array_operator(path, tmp_path):
    lines, edited = lines_of(path), {place.line for place in ARRAY_LINES if place.path == path}
    for line in edited:
        header = next(text for text in reversed(lines[:line]) if text.startswith("| Clause |"))
        cells = lines[line - 1].split("|")
        cells[[cell.strip() for cell in header.split("|")].index("Result")] = "42"
        lines[line - 1] = "|".join(cells)
    faults = validate(read_rfc(saved(lines, tmp_path / path.name)))
    assert {int(str(fault).split(":")[1]) for fault in faults if "rejects what the formula" in str(fault)} == edited


def test_the_command_blames_the_edited_row_alone(opspec, tmp_path):
    lines = lines_of(next(path for path in rfc_paths() if "copysign" in path.name))
    line = next(number for number, text in enumerate(lines, 1) if text.startswith("| `copysign.nan` |"))
    lines[line - 1] = lines[line - 1].replace("| any | NaN |", "| any | y |")
    copy = saved(lines, tmp_path / "copy.md")
    run = opspec("test", copy)
    assert run.status == 1
    assert [text.split(": ")[0] for text in run.out.splitlines() if text.startswith(str(copy))] == [f"{copy}:{line}"]
