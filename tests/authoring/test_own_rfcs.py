"""What an author outside the project types."""

import pytest
from authoring.outside import table, write

from spec_impl.formats import DTYPES
from spec_impl.oracle import Inputs
from spec_impl.spec.tables import read_rfc

UNARY = "f: {operands: [x], dtypes: [float16]}"
IDENTITY = "def f(x): return x"


def covered(rfc):
    return [[item.ranges(DTYPES["float16"]) for item in row.classes] for clause in rfc.clauses for row in clause.rows]


def test_a_users_round_is_not_held_to_ours_because_another_row_says_exact(opspec, tmp_path):
    rows = [
        "`round.half` | MUST | 0.5 | 1",
        "`round.zero` | MUST | 0 | exact",
        "`round.open` | open | ≠ 0 and ≠ 0.5, NaN | any",
    ]
    rfc = write(tmp_path, "round: {operands: [x], dtypes: [float16]}", table("x | Result", *rows), "")
    rfc.write_text(rfc.read_text().replace("reference: mine.py\n", ""))
    assert opspec("test", rfc).status == 0


@pytest.mark.parametrize(
    "inside", ["> 0 and < 1 | ", "finite > 0 and < 1 | ", "> 0 | x < 1", "any | 0 < x < 1", "any | 1 > x and x > 0"]
)
def test_an_interval_covers_exactly_its_values(opspec, tmp_path, inside):
    def status(outside):
        rows = [f"`f.inside` | MUST | {inside} | > 0", f"`f.outside` | MUST | {outside}, NaN | | 0"]
        return opspec("test", write(tmp_path, UNARY, table("x | Where | Result", *rows), reference)).status

    reference = "def f(x): return x if 0 < x < 1 else 0"
    assert (status("≤ 0, ≥ 1"), status("≤ 0, > 1"), status("< 0, ≥ 1")) == (0, 1, 1)


@pytest.mark.parametrize(
    ("clean", "typed"),
    [
        ("±0", "+-0"),
        ("±0", "`±0`"),
        ("> 0, NaN", "`> 0`, `NaN`"),
        (", ", "，"),
        (">", "＞"),
        ("|", "｜"),
        ("number: ", "number："),
    ],
)
def test_a_page_as_people_type_it_reads_like_a_clean_one(tmp_path, clean, typed):
    rows = ["`f.zero` | MUST | ±0 | x", "`f.rest` | MUST | > 0, NaN | x", "`f.negative` | MUST | < 0 | x"]
    path = write(tmp_path, UNARY, table("x | Result", *rows), IDENTITY)
    expected, text = covered(read_rfc(path)), path.read_text()
    head, _, body = text.partition("\n---\n")
    assert clean in text
    path.write_text(text.replace(clean, typed) if clean not in body else f"{head}\n---\n{body.replace(clean, typed)}")
    assert covered(read_rfc(path)) == expected


def test_blank_lines_before_the_front_matter_move_no_line(tmp_path):
    path = write(tmp_path, UNARY, table("x | Result", "`f.value` | MUST | any | x"), IDENTITY)
    line = read_rfc(path).clauses[0].place.line
    path.write_text("\n \n" + path.read_text())
    assert read_rfc(path).clauses[0].place.line == line + 2


def test_the_work_of_testing_grows_with_the_rows_and_not_their_square(opspec, tmp_path, monkeypatch):
    def calls(count):
        rows = [f"`f.case-{n}` | MUST | ≥ {n} and < {n + 1} | exact" for n in range(count)]
        rows.append(f"`f.rest` | MUST | < 0, ≥ {count}, NaN | x")
        seen.clear()
        assert opspec("test", write(tmp_path, UNARY, table("x | Result", *rows), IDENTITY)).status == 0
        return len(seen)

    seen = []
    for name in ("covered_by", "accepted_by"):
        method = getattr(Inputs, name)
        monkeypatch.setattr(Inputs, name, lambda *arguments, method=method: seen.append(1) or method(*arguments))
    assert 0 < calls(80) <= 2 * calls(40)
