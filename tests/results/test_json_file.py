import codecs
import json
from pathlib import Path

import pytest

from spec_impl.errors import UsageError
from spec_impl.results import read_report, to_json
from spec_impl.results.json_file import SIZE_LIMIT

STORED = Path(__file__).with_name("format-1.json")  # never written again: old reports must go on opening
MINIMAL = """{"format": 1,
 "target": {"name": "paddle", "version": "3.2.0", "device": "cpu", "mode": "eager"},
 "results": [{"clause": "isinf.nan", "op": "isinf", "dtype": "bfloat16", "verdict": "fail", "checked": 254,
   "failed": 254, "counterexample": {"inputs": {}, "got": {}, "expected": {}, "repro": "import paddle\\n..."}}]}"""


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    return len(whole) == len(part) and all(map(holds, whole, part)) if isinstance(part, list) else whole == part


def test_no_field_of_format_1_is_lost():
    assert holds(json.loads(to_json(read_report(STORED))), json.loads(STORED.read_text()))


def test_the_least_that_a_report_holds(opspec, tmp_path):
    (old := tmp_path / "old.json").write_text(MINIMAL)
    (new := tmp_path / "new.json").write_text(MINIMAL.replace('"fail"', '"pass", "from_the_future": []'))
    assert read_report(old).has_faults
    assert opspec("diff", old, new, "--markdown", tmp_path / "comment.md").status == 0
    assert opspec("diff", new, old, "--markdown", tmp_path / "comment.md").status == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_as_windows_saves_it(encoding, tmp_path):
    (path := tmp_path / "r.json").write_bytes(
        codecs.encode("\ufeff" + STORED.read_text().replace("\n", "\r\n"), encoding)
    )
    assert read_report(path) == read_report(STORED)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not JSON"),
        (MINIMAL[:150], r"r.json:3:\d+: this is not JSON"),
        ("[]", "Expected `object`"),
        ("[" * 100_000, "not an opspec report"),
        ("\0", "not UTF-8"),
        ('{"format": 2}', "has format 2"),
        ('{"format": 0}', r">= 1 - at `\$.format`"),
        ('{"format": true}', "Expected `int`, got `bool`"),
        ('{"format": 1}', "missing required field"),
        (MINIMAL.replace('"fail"', '"bad"'), r"'bad' - at `\$.results\[0\].verdict`"),
        (MINIMAL.replace('"checked"', '"tries": "eJw=", "checked"'), r"results\[0\]: a record of tries is damaged"),
        (MINIMAL.replace("254", "-1"), r"results\[0\].checked"),
        (MINIMAL.replace('"got": {}', '"got": {"text": 1}'), "Expected `str`, got `int`.*got.text"),
        (json.dumps(json.loads(MINIMAL) | {"results": json.loads(MINIMAL)["results"] * 2}), "repeats isinf.nan"),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_damage(text, message, tmp_path):
    (path := tmp_path / "r.json").write_text(text)
    with pytest.raises(UsageError, match=message) as caught:
        read_report(path)
    assert caught.value.help


def test_a_stored_version_cannot_add_a_line_to_the_title(tmp_path):
    (path := tmp_path / "r.json").write_text(MINIMAL.replace("3.2.0", r"3\nNo change."))
    assert read_report(path).title == r"paddle 3\nNo change. (cpu, eager)"


def test_the_size_limit(tmp_path):
    with (path := tmp_path / "r.json").open("wb") as file:
        file.truncate(SIZE_LIMIT + 1)
    with pytest.raises(UsageError, match="64 MiB"):
        read_report(path)
