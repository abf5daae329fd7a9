import pytest
from hypothesis import given
from hypothesis import strategies as st
from spec.example import RFC, edited, saved

from spec_impl.errors import UsageError
from spec_impl.spec.catalog import Catalog
from spec_impl.spec.markdown import SpecError
from spec_impl.spec.tables import read_rfc

SECOND = RFC[RFC.index("| Clause | Level | x") : RFC.index("\n```")]


def meaning(path):
    rfc = read_rfc(path)
    operators = [(item.name, item.operands, item.dtypes, item.aliases) for item in rfc.operators]
    rows = [(item.id, item.level, row.dtypes, row.inputs, row.results) for item in rfc.clauses for row in item.rows]
    return rfc.number, rfc.status, operators, rows


def test_what_an_rfc_declares(tmp_path):
    rfc = read_rfc(saved(RFC, tmp_path))
    rows = [(item.slug, row.place.line, len(row.dtypes), row.formal) for item in rfc.clauses for row in item.rows]
    assert rows == [
        ("value", 13, 2, "x is > 0 → the result is −x"),
        ("value", 14, 2, "x is < 0 → the result is −x"),
        ("zero", 15, 2, "x is 0 → the result is 0"),
        ("nan", 16, 1, "x is NaN → the result is NaN"),
        ("zero-sign", 20, 1, "x is +0 → the result is −0"),
        ("zero-sign", 21, 1, "x is −0 → the result is +0"),
    ]
    assert (rfc.clauses[0].basis, rfc.clauses[0].basis_links) == ("IEEE 754", ("https://example.org/754",))


def test_without_a_dtypes_column_a_row_holds_where_its_cells_exist(tmp_path):
    text = """---
{number: 4, title: Division, status: draft, operators: {floor_divide: {operands: [x, y], dtypes: [integer, float]}}}
---
| Clause | Level | x | y | Result | Basis |
|---|---|---|---|---|---|
| `floor_divide.zero-by-zero` | MUST | ±0 | ±0 | NaN | Array API |
"""
    ((row,),) = (clause.rows for clause in read_rfc(saved(text, tmp_path)).clauses)
    assert [fmt.name for fmt in row.dtypes] == ["float16", "bfloat16", "float32", "float64"]


SAVED_OTHERWISE = {
    "byte order mark": ("\ufeff" + RFC, "utf-8"),
    "UTF-16": (RFC.replace("\n", "\r\n"), "utf-16"),
    "CRLF": (RFC.replace("\n", "\r\n"), "utf-8"),
    "tabs": (RFC.replace(" | ", "\t|\t").replace("  negative", "\tnegative").replace(": ", ":\t"), "utf-8"),
    "upper case": (RFC.upper(), "utf-8"),
    "lower case": (RFC.lower(), "utf-8"),
    "hyphens for minus": (RFC.replace("−", "-"), "utf-8"),
    "dashes for minus": (RFC.replace("−", "–"), "utf-8"),
    "decimal zeros": (RFC.replace("−0", "-0.0").replace("+0", "+0.0"), "utf-8"),
    "non-breaking spaces": (RFC.replace(" ", "\u00a0"), "utf-8"),
    "zero-width spaces": (RFC.replace("MUST", "MUST\u200b"), "utf-8"),
    "trailing spaces": (RFC.replace("\n", "  \n"), "utf-8"),
    "no padding": (RFC.replace(" |", "|").replace("| ", "|"), "utf-8"),
    "emphasis": (RFC.replace("MUST", "**MUST** <!-- why -->"), "utf-8"),
    "in a quote": (RFC.replace("\n|", "\n> |"), "utf-8"),
}


@pytest.mark.parametrize("name", SAVED_OTHERWISE)
def test_an_rfc_reads_the_same_however_it_was_typed(name, tmp_path):
    text, encoding = SAVED_OTHERWISE[name]
    assert meaning(saved(text, tmp_path, "other.md", encoding)) == meaning(saved(RFC, tmp_path))


FAULTS = [
    ("---\n", "", 1, "an RFC starts with front matter"),
    ("title: negative", "title: a: b", 3, "not YAML"),
    ("title: negative\n", "", 1, "`title` is missing"),
    ("title:", "titel:", 3, "unknown key `titel`"),
    ("number: 7", "number: true", 2, "`number` must be a number"),
    ("draft", "final", 4, "`status` cannot be `final`"),
    ("status: draft", "status: draft\nStatus: accepted", 5, "`status` is repeated"),
    ("[x]", "x", 6, "`operands` must be a list"),
    ("[x]", "[x, x]", 6, "different names"),
    ("[x]", "[basis]", 6, "`basis` cannot name"),
    ("[int8,", "[int7,", 6, "unknown dtype `int7`"),
    ("aliases: [neg]", "result: int", 6, "`result` cannot be `int`"),
    ("aliases: [neg]", "elementwise: false", 11, "only prose clauses"),
    ("| Dtypes |", "| Dtype |", 11, "unknown column `dtype`"),
    ("| Dtypes |", "| x |", 11, "the column `x` is repeated"),
    ("| Clause | Level | x", "| ID | Strength | x", 18, "no column `clause`"),
    (
        "| x | Result | Basis |\n|---|---|---|---|---|\n",
        "| Where | Result | Basis |\n|-|-|-|-|-|\n",
        18,
        "no column `x`",
    ),
    ("`negative.zero`", "`negative zero`", 15, "not a clause ID"),
    ("`negative.zero`", "~~`negative.zero`~~", 15, "not a clause ID"),
    ("`negative.zero`", "`negate.zero`", 15, "declares no operator `negate`"),
    ("`negative.zero`", "`negative.grad`", 15, "starts with `grad`"),
    ("`negative.zero`", "`negative.value`", 15, "already used at .*rfc.md:13"),
    ("`negative.zero`", "", 15, "no clause ID"),
    ("SHOULD", "MAY", 20, "`MAY` is not a level"),
    ("SHOULD", "open", 20, "an open row's result is `any`"),
    ("Algebra", "", 15, "has no basis"),
    ("MUST | float16", "MUST | float32", 16, "does not give this operator the dtype float32"),
    ("MUST | float16", "MUST | int8", 16, "holds for no dtype"),
    ("| NaN | NaN |", "| NaN | |", 16, "has no result"),
    ("| NaN | NaN |", "| | NaN |", 16, "a value is missing"),
    ("| NaN | NaN |", "| NaN | y |", 16, "cannot read `y`"),
    ("| NaN | NaN |", "| NaN | <del>NaN</del> |", 16, "cannot read"),
    ("| 0 | 0 |", "| 0,5 | 0 |", 15, "one number or two"),
    ("| 0 | 0 |", "| 0 | |x| |", 15, "8 cells, and the table 6"),
    ("| | | | < 0", "| | | < 0", 14, "5 cells, and the table 6"),
    ("| | | −0 | +0 | |\n", "| | | −0 | +0 | |\nSome prose.\n", 22, "and the table 5 columns"),
    # Each of these would otherwise leave a smaller RFC that is valid.
    ("| | | −0", "\n| | | −0", 22, "not part of a table"),
    ("| | | −0", "- | | | −0", 21, "not part of a table"),
    ("| | | −0", "<!-- note -->\n| | | −0", 22, "not part of a table"),
    ("| `negative.nan`", "\n| `negative.nan`", 17, "not part of a table"),
    ("\n|---|---|---|---|---|\n", "\n|---|---|---|---|\n", 18, "not part of a table"),
    ("\n|---|---|---|---|---|\n", "\n---\n", 18, "not part of a table"),
    (SECOND, "    " + SECOND.replace("\n", "\n    "), 18, "not part of a table"),
    (SECOND, "<details>\n" + SECOND, 19, "not part of a table"),
    (SECOND, "```text\n" + SECOND, 19, "not part of a table"),
    (SECOND, "<!-- unclosed\n" + SECOND, 19, "not part of a table"),
    (SECOND, "| a | b |\n|---|---|\n" + SECOND, 18, "no column `clause`"),
]


@pytest.mark.parametrize(("old", "new", "line", "cause"), FAULTS, ids=[fault[3] for fault in FAULTS])
def test_a_fault_is_reported_with_its_line_and_cause(old, new, line, cause, tmp_path):
    with pytest.raises(SpecError, match=rf"rfc\.md:{line}: .*{cause}"):
        Catalog([read_rfc(saved(edited(old, new), tmp_path))])


@pytest.mark.parametrize("wrapper", ["<!--\n{}-->\n", "```markdown\n{}```\n"])
def test_a_table_can_be_commented_out_or_quoted(wrapper, tmp_path):
    assert len(read_rfc(saved(edited(SECOND, wrapper.format(SECOND)), tmp_path)).clauses) == 3


@given(st.integers(0, RFC.index("```") - 1), st.sampled_from(["", *"\n|`-:[{*<>#\\ \t0x", "\n\n", "    "]))
def test_no_slip_of_one_key_loses_a_row_or_gives_a_traceback(tmp_path_factory, position, typed):
    path = saved(RFC[:position] + typed + RFC[position + (not typed) :], tmp_path_factory.getbasetemp(), "slip.md")
    try:
        rfc = read_rfc(path)
    except SpecError:
        return
    assert sum(len(clause.rows) for clause in rfc.clauses) == 6


LAUGHS = "[&a0 [x, x]" + "".join(f", &a{n + 1} [*a{n}, *a{n}]" for n in range(60)) + "]"
MONSTERS = {
    "larger than the limit of 1 MiB": RFC + "a" * 2**20,
    "limit of 10,000 lines": RFC + "- a\n" * 200_000,
    "not UTF-8": RFC + "\0",
    "nested too deeply here": RFC + "\n" + ">" * 100_000,
    "lists and quotes": RFC + "".join(f"\n{'  ' * depth}- a" for depth in range(500)),
    "front matter is nested too deeply": edited("[x]", "[" * 700),
    "must be a list of names": edited("[x]", LAUGHS),
    "row is longer than the limit": edited("Algebra", "[" * 500_000),
}


@pytest.mark.parametrize("cause", MONSTERS)
def test_a_monstrous_file_is_refused(cause, tmp_path):
    with pytest.raises(UsageError, match=cause):
        read_rfc(saved(MONSTERS[cause], tmp_path))


def test_an_added_rfc_replaces_only_one_that_it_overlaps(tmp_path):
    shared = "\n| Clause | Level | Rule | Check | Basis |\n|-|-|-|-|-|\n| `conventions.new` | MUST | A | `b` | C |\n"
    catalog = Catalog.load([path := saved(RFC.replace("negative", "sgn") + shared, tmp_path)])
    assert catalog.rfc_of("sgn").page.path == path
    assert {"sgn.value", "conventions.new", "conventions.dtype"} <= catalog.clauses.keys()
    assert "sgn.positive" not in catalog.clauses


@pytest.mark.parametrize("name", ["sgn", "Floor-Divide", " isnan"])
def test_a_question_about_one_operator_reads_few_rfcs(name):
    whole, some = Catalog.load(), Catalog.load(about=[name])
    assert len(some.rfcs) < len(whole.rfcs)
    assert some.clauses_of(some.operator(name).name) == whole.clauses_of(whole.operator(name).name)
    assert (some.specified, some.clauses_of("conventions")) == (whole.specified, whole.clauses_of("conventions"))


def test_every_name_of_an_operator_finds_its_rfc_and_any_other_word_finds_all():
    whole = Catalog.load()
    for name in (name for operator in whole.operators.values() for name in (operator.name, *operator.aliases)):
        assert Catalog.load(about=[name]).operator(name) is whole.operator(name)
    assert Catalog.load(about=["sgn", "float"]).rfcs == whole.rfcs
