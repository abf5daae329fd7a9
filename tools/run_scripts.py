"""Run repro scripts in one build, each in a process of its own, and say what became of them.

That build's Python runs this file, as `run_scripts.py MODULE SCRIPT...`, so it imports nothing of opspec. The framework
is imported once, and each script gets a fork. SCRIPT.json then holds its outcome and a message.
"""

import gc
import importlib
import json
import os
import runpy
import signal
import sys
from pathlib import Path

_SECONDS = 60
_WORKER = runpy.run_path(str(Path(__file__).resolve().parents[1] / "spec_impl/targets/worker.py"))


def outcome_of(script: Path) -> tuple[str, str]:
    try:
        runpy.run_path(str(script), run_name="__main__")
    except (Exception, SystemExit) as error:
        # A script that accepts an exception exits from its handler.
        is_accepted = isinstance(error, SystemExit) and not error.code
        if (cause := error.__context__ if is_accepted else error) is None:
            return "passes", ""
        message = _WORKER["summary"](cause)
        if _WORKER["is_known_to_be_fatal"](cause):
            return "crashes", message
        if is_accepted:
            return "declines", message
        return "fails" if is_own_assertion(cause, script) else "raises", message
    return "passes", ""


def is_own_assertion(error: BaseException, script: Path) -> bool:
    """A framework may refuse a call with an assertion too."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    return isinstance(error, AssertionError) and bool(last and last.tb_frame.f_code.co_filename == str(script))


def main(module: str, scripts: list[Path]) -> None:
    importlib.import_module(module)
    gc.freeze()  # or each fork would copy the framework's objects as it ends
    for script in scripts:
        answer = script.with_suffix(".json")
        if not (child := os.fork()):
            signal.alarm(_SECONDS)
            answer.write_text(json.dumps(outcome_of(script)))
            return  # and ends as any program does, which may be where a corrupted heap shows
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status == -signal.SIGALRM:
            answer.write_text(json.dumps(["hangs", f"no answer in {_SECONDS} seconds"]))
        elif status or not answer.exists():
            ending = f"was killed by {signal.Signals(-status).name}" if status < 0 else f"ended with status {status}"
            answer.write_text(json.dumps(["crashes", f"the process {ending}"]))


if __name__ == "__main__":
    main(sys.argv[1], [Path(name) for name in sys.argv[2:]])
