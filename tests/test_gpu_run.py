"""The runner of `make test-cuda`, on steps that take no time."""

import json
import signal
import tarfile

import psutil
import pytest
from checking import catalog

from spec_impl.errors import UsageError
from spec_impl.results import read_records
from tools.gpu_run import running, steps
from tools.gpu_run.__main__ import run
from tools.gpu_run.ledger import Ledger
from tools.gpu_run.packages import missing_packages
from tools.gpu_run.running import OUTPUT, ROOT, Part, Step

HANG = "import time; time.sleep(60)"


def step(subject, code="", group="checks"):
    """The code finds the path of its own files in `output`."""
    return Step(group, subject, ["-S", "-c", f"import os, sys; output = sys.argv[1]\n{code}", OUTPUT])


@pytest.fixture
def go(tmp_path):
    """Runs parts in one folder. It returns the exit status, and each step's status as the archive has it."""

    def go(*parts, jobs=2):
        status = run(parts, Ledger(tmp_path / "run", "a card", parts), jobs)
        with tarfile.open(tmp_path / "run.tar.gz") as archive:
            outcomes = json.load(archive.extractfile("run/outcomes.json"))["outcomes"]
        return status, {name.partition("/")[2]: outcome[0] for name, outcome in outcomes.items()}

    return go


@pytest.mark.parametrize(
    ("code", "status", "exit_status"),
    [
        ("print('3 passed')", "passed", 0),
        ("print('3 passed, 1 skipped')", "skipped", 1),
        ("sys.exit(2)", "failed", 1),
        ("sys.exit(5)", "failed", 1),
        ("os.kill(os.getpid(), 9)", "failed", 1),
    ],
)
def test_only_a_step_that_did_all_its_work_passes(go, code, status, exit_status):
    assert go(Part("one", 60, [step("good"), step("other", code)])) == (
        exit_status,
        {"good": "passed", "other": status},
    )


def test_a_file_with_no_tests_is_no_failure_but_no_pass_either(go):
    empty = Step("checks", "empty", ["-S", "-c", "raise SystemExit(5)", "pytest"])
    assert go(Part("one", 60, [empty])) == (1, {"empty": "no tests"})
    assert go(Part("one", 60, [empty, step("good")]))[0] == 0


def test_a_part_ends_at_its_limit_and_the_next_run_goes_on(go, tmp_path):
    once = step("once", "open(output, 'x')")
    first, second = Part("first", 60, [once]), Part("second", 0.2, [step("slow", HANG), step("late")], is_timing=True)
    assert go(first, second) == (1, {"once": "passed", "slow": "timed out"})
    summary = (tmp_path / "run/summary.txt").read_text()
    assert summary.startswith("a card") and "1 of 3 passed" in summary and "1 not reached: late" in summary

    after_late = step("slow", "open(output.replace('slow', 'late.log'))")
    second = second._replace(seconds=60, steps=[after_late, step("late")])
    assert go(first, second) == (0, dict.fromkeys(["once", "slow", "late"], "passed"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_steps_and_keeps_what_is_done(go, tmp_path, monkeypatch, number):
    monkeypatch.setattr(running, "_GRACE_SECONDS", 0.1)
    deaf = f"import signal; signal.signal(15, signal.SIG_IGN); print(os.getpid()); os.kill(os.getppid(), {int(number)})"
    parts = Part("first", 60, [step("good"), step("deaf", f"{deaf}\n{HANG}")]), Part("second", 60, [step("late")])
    usual = signal.signal(number, signal.default_int_handler)  # a background job inherits an ignored Ctrl-C
    try:
        assert go(*parts, jobs=1) == (128 + number, {"good": "passed", "deaf": "stopped"})
    finally:
        signal.signal(number, usual)
    assert not psutil.pid_exists(int((tmp_path / "run/checks/deaf.log").read_text()))


def test_steps_run_side_by_side_unless_they_measure_time(go):
    meet = "open(output, 'x')\nwhile not os.path.exists(output[:-1] + '{}'): pass"
    assert go(Part("checks", 5, [step("a", meet.format("b")), step("b", meet.format("a"))]))[0] == 0
    alone = "import time; os.mkdir(lock := output[:-1]); time.sleep(0.1); os.rmdir(lock)"
    assert go(Part("bench", 5, [step("c1", alone), step("c2", alone)], is_timing=True))[0] == 0


def test_the_records_of_the_operators_are_joined_into_the_sites_file(go, tmp_path):
    name = "torch-2.11.0-cuda-eager.jsonl"
    target = {"name": "torch", "version": "2.11.0+cu130", "device": "cuda", "mode": "eager"}

    def recording(op):
        header = {"format": 2, "op": op, "target": target, "seed": 0}
        line = {"clauses": {f"{op}.nan": "0"}, "dtypes": ["float32"], "verdict": "pass"}
        text = f"{json.dumps(header)}\n{json.dumps(line)}\n"
        return step(op, f"os.mkdir(output); open(output + '/{name}', 'w').write({text!r})", "records")

    go(Part("torch", 60, [recording("sgn"), recording("abs")]))
    assert [path.name for path in (tmp_path / "run/results").iterdir()] == [name]
    assert [record.clause for record in read_records(tmp_path / "run/results")] == ["abs.nan", "sgn.nan"]


def test_a_folder_of_another_run_or_of_other_files_is_refused(tmp_path):
    Ledger(tmp_path / "run", "one card", [])
    with pytest.raises(UsageError, match="has a run on one card, and this is another"):
        Ledger(tmp_path / "run", "another", [])
    with pytest.raises(UsageError, match="has other files"):
        Ledger(tmp_path, "one card", [])


def test_missing_and_old_packages_are_named(tmp_path):
    (path := tmp_path / "pyproject.toml").write_text(
        """[project]\ndependencies = ["numpy>=1.9", "psutil>=100; os_name != 'nt'", "no-such-package>=1"]"""
    )
    assert missing_packages(path) == [f"psutil>=100 ({psutil.__version__} is installed)", "no-such-package>=1"]
    assert missing_packages(ROOT / "pyproject.toml") == []


def test_the_parts_fit_their_time_and_cover_every_operator():
    parts = steps.parts(catalog(), "cuda")
    limits = [part.seconds + 20 for part in parts]  # to start, to stop and to pack
    assert max(limits) < 600 and sum(limits) <= 25 * 60
    names = [step.name for part in parts for step in part.steps]
    assert len(set(names)) == len(names)
    assert {f"{group}/{name}" for group in ("quick", "records") for name in catalog().operators} <= set(names)
