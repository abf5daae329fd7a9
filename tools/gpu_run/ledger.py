"""The folder of a run: what has become of each step, the summary, and the archive of both."""

import io
import json
import tarfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from spec_impl.errors import UsageError
from spec_impl.files import write_atomically
from tools.gpu_run.running import Outcome, Part, Step

_NOT_REACHED = "not reached"
_MOST_NAMED = 12  # steps with one status, in one group of the summary


class Ledger:
    def __init__(self, folder: Path, setting: str, parts: Sequence[Part]) -> None:
        """`setting` names the device and the code. An earlier run in the folder is resumed, if it had the same."""
        self.folder, self.archive = folder, folder.with_name(f"{folder.name}.tar.gz")
        self._path, self._setting = folder / "outcomes.json", setting
        self._steps = [step for part in parts for step in part.steps]
        self._outcomes: dict[str, Outcome] = {}
        if self._path.exists():
            earlier = json.loads(self._path.read_text())
            if earlier["setting"] != setting:
                message = f"{folder} has a run on {earlier['setting']}, and this is {setting}"
                raise UsageError(message, "delete it, or choose another folder with --into")
            self._outcomes = {name: Outcome(*outcome) for name, outcome in earlier["outcomes"].items()}
        elif folder.exists() and any(folder.iterdir()):
            raise UsageError(f"{folder} has other files", "choose a new folder with --into")
        folder.mkdir(parents=True, exist_ok=True)
        self._save()

    def remaining(self, part: Part) -> Part:
        """Steps that have been tried come last, so that one which hangs cannot keep the others from their turn."""
        new = [step for step in part.steps if step.name not in self._outcomes]
        tried = [step for step in part.steps if step.name in self._outcomes]
        return part._replace(steps=[*new, *(step for step in tried if not self._outcomes[step.name].is_final)])

    def add(self, step: Step, outcome: Outcome) -> None:
        self._outcomes[step.name] = outcome
        self._save()

    def _save(self) -> None:
        write_atomically(self._path, json.dumps({"setting": self._setting, "outcomes": self._outcomes}))

    def _status(self, step: Step) -> str:
        return self._outcomes[step.name].status if step.name in self._outcomes else _NOT_REACHED

    def has_passed(self, steps: Sequence[Step]) -> bool:
        """Whether each group of these steps has tested something, and has passed all that it tests."""
        return all(set(statuses.values()) == {"passed"} for statuses in self._by_group(steps).values())

    def _by_group(self, steps: Sequence[Step]) -> dict[str, dict[str, str]]:
        groups: dict[str, dict[str, str]] = {step.group: {} for step in steps}
        for step in steps:
            if self._status(step) != "no tests":
                groups[step.group][step.subject] = self._status(step)
        return groups

    def summary(self) -> str:
        lines = [self._setting, ""]
        for group, statuses in self._by_group(self._steps).items():
            counts = Counter(statuses.values())
            lines.append(f"{group:<10}{counts.pop('passed', 0)} of {len(statuses)} passed")
            for status, count in counts.items():
                subjects = [subject for subject in statuses if statuses[subject] == status]
                named = ", ".join(subjects[:_MOST_NAMED]) + (", …" if count > _MOST_NAMED else "")
                lines.append(f"{'':<10}{count} {status}: {named}")
        lines += ["", "A step of `records` passes once it has recorded torch's verdicts, whatever they are."]
        lines.append("Every step passed." if self.has_passed(self._steps) else "NOT every step passed.")
        return "\n".join(lines) + "\n"

    def pack(self) -> None:
        """Writes the summary and the site's records, and then the archive of the whole folder."""
        write_atomically(self.folder / "summary.txt", self.summary())
        self._join_records()
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=3) as archive:
            for path in sorted(self.folder.rglob("[!.]*")):  # a hidden file is a step's draft, which may vanish
                archive.add(path, path.relative_to(self.folder.parent), recursive=False)
        write_atomically(self.archive, packed.getvalue())

    def _join_records(self) -> None:
        """Each step records one operator, and the site takes one file with the operators in order."""
        if paths := sorted(self.folder.glob("records/*/*.jsonl")):
            (self.folder / "results").mkdir(exist_ok=True)
            write_atomically(self.folder / "results" / paths[0].name, b"".join(map(Path.read_bytes, paths)))
