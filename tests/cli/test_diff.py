import json
from pathlib import Path

import pytest

STORED = Path(__file__).parents[1] / "results" / "format-1.json"


@pytest.fixture
def edited(tmp_path):
    """The stored report, in which only sgn.nan fails, with other fields for one clause."""

    def write(name, **fields):
        report = json.loads(STORED.read_text())
        next(result for result in report["results"] if result["clause"] == name).update(fields)
        (tmp_path / "new.json").write_text(json.dumps(report))
        return tmp_path / "new.json"

    return write


@pytest.mark.parametrize(
    ("clause", "fields", "status", "words"),
    [
        ("sgn.nan", {}, 0, "No change."),
        ("sgn.nan", {"verdict": "pass", "failed": 0, "counterexample": None}, 0, "fixed sgn.nan in float32"),
        ("sgn.nan", {"failed": 10**6}, 1, "worse sgn.nan"),
        ("sgn.positive", {"verdict": "crash"}, 1, "broken sgn.positive in float32: pass → crash"),
        ("sgn.positive", {"verdict": "unsupported"}, 1, "no longer supported"),
        ("sgn.positive", {"verdict": "warn"}, 0, "pass → warn"),
        ("sgn.positive", {"dtype": "float64"}, 0, "1 results of format-1.json are not in new.json"),
    ],
)
def test_changes(opspec, edited, clause, fields, status, words):
    run = opspec("diff", STORED, edited(clause, **fields))
    assert run.status == status
    assert words in run.out


def test_a_fix_shows_what_was_wrong(opspec, edited, tmp_path):
    fixed = edited("sgn.nan", verdict="pass", failed=0, counterexample=None)
    run = opspec("diff", STORED, fixed, "--markdown", tmp_path / "comment.md")
    assert "sgn(nan)" in run.out and "sgn(nan)" in (tmp_path / "comment.md").read_text()


def test_bad_input(opspec, tmp_path):
    (other := tmp_path / "other.json").write_text(STORED.read_text().replace("float32", "float64"))
    cases = {"in common": [other], "cannot read": [tmp_path], "named twice": [other, "--markdown", other]}
    for message, arguments in cases.items():
        run = opspec("diff", STORED, *arguments)
        assert run.status == 2
        assert message in run.err and "help: " in run.err
