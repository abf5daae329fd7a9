"""Keeping account of one clause's tries, so that a later run can be compared with this one."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from spec_impl.calls import Call
from spec_impl.check.writer import in_words
from spec_impl.formats import Index, Ranks
from spec_impl.results import REVISION, Result, tries
from spec_impl.results.tries import RIGHT, UNSTEADY, WRONG, Batch, Grades
from spec_impl.spec.signature import Signature

Label = tuple[str, str]  # a call in words, and how it ended

_MOST_LABELLED_CALLS = 48
_MOST_LABELLED_INPUTS = 24  # of a batch's first, and as many of the others
# Every run makes many calls of each kind, so no run misses what goes wrong in this many and in this share of them.
_COMMON_CALLS, _COMMON_SHARE = 3, 1 / 3


class Ledger:
    def __init__(self, signature: Signature, seed: int) -> None:
        self._signature, self._seed = signature, seed
        self._tries: tries.Tries = {}
        self._right: tries.Tries = {}
        self._labels_left = _MOST_LABELLED_CALLS
        self._kinds: dict[str, list[str]] = {}  # for each form of call
        self._shares: defaultdict[str, dict[str, float]] = defaultdict(dict)  # by verdict or refusal, and by form
        self.basic: set[str] = set()  # the verdicts and refusals that any seed or version of opspec would find

    def key(self, name: str, *arrays: Ranks) -> int:
        """Returns the key of a try. Without the values that were sent, it holds only for one seed and revision."""
        key = zlib.crc32(f"{self._signature} {name} {'' if arrays else (self._seed, REVISION)}".encode())
        for array in arrays:
            key = zlib.crc32(np.ascontiguousarray(array).data, key)
        return key

    def key_of(self, call: Call, output: str = "") -> int:
        return self.key(f"{_form(call)} {output}", *(item.ranks for item in call.operands.values()))

    def note_call(
        self, call: Call, grade: int = RIGHT, end: str = "", shares: Mapping[str, float] | None = None
    ) -> None:
        """Enters how a call ended as a whole. Calls that differ only in their values are one try."""
        grades = np.array([grade], np.uint8)
        self.note_grades(self.key(_form(call)), call, grades, lambda _: (in_words(call.pick(0)), end))
        self.weigh(call, shares or {})

    def note_values(self, call: Call, grade: int = RIGHT, end: str = "") -> None:
        """Enters how a call ended, where its values may decide whether it raises."""
        self.note_grades(self.key_of(call), call, np.array([grade], np.uint8), lambda _: (in_words(call.pick(0)), end))

    def note_grades(self, key: int, call: Call, grades: Grades, label: Callable[[int], Label]) -> None:
        """Enters a grade for each part of one call."""
        worst = int(grades.max(initial=RIGHT))
        labels = {}
        if worst > RIGHT and self._labels_left:
            self._labels_left -= 1
            labels = {int(place): label(int(place)) for place in np.flatnonzero(grades > RIGHT)[:2]}
        tries.add(self._tries, key, Batch("call" if len(grades) == 1 else "input", grades.tobytes(), labels))

    def note_right(self, key: int, count: int) -> None:
        """Enters values that are all right. Only a broken clause keeps those, since any fault of another is new."""
        self._right[key] = Batch("call" if count == 1 else "input", bytes([RIGHT]) * count)

    def note_inputs(
        self, key: int, grades: Grades, label: Callable[[int], Label] | None = None, best: Grades | None = None
    ) -> None:
        """Each input has its worst grade in `grades`. Given its `best` too, a run with other calls can compare it."""
        if key in self._tries and len(self._tries[key].labels) >= _MOST_LABELLED_INPUTS:  # a sweep comes back often
            label = None
        wrong = np.flatnonzero(grades >= WRONG) if label else np.empty(0, np.intp)
        spread = wrong[:: len(wrong) // _MOST_LABELLED_INPUTS + 1]
        chosen: Index = np.union1d(wrong[:_MOST_LABELLED_INPUTS], spread)
        labels = [(place, label(place)) for place in chosen.tolist() if label]
        labels.sort(key=lambda item: len(item[1][0]))  # the simplest is shown
        least = bytes(len(grades)) if best is None else best.tobytes()
        tries.add(self._tries, key, Batch("input", grades.tobytes(), dict(labels), least))

    def note_text(self, text: str, grade: int, end: str) -> None:
        """Enters an input that is no array, such as an expression."""
        self.note_inputs(self.key(text), np.array([grade], np.uint8), lambda _: (text, end))

    def weigh(self, call: Call, shares: Mapping[str, float]) -> None:
        """`shares` says how much of the call had each verdict or refusal. Each form of call counts once."""
        if call.is_drawn:
            return
        form = _form(call)
        self._kinds[form] = _kinds(call)
        for name, share in shares.items():
            if share:
                self._shares[name][form] = max(share, self._shares[name].get(form, 0))

    def distrust(self, verdicts: Collection[str]) -> None:
        """The tries with these verdicts may have got them by chance."""
        grades = [tries.BY_VERDICT[name] for name in verdicts]
        self._tries = {key: _as_unsteady(batch, grades) for key, batch in self._tries.items()}
        self.basic -= set(verdicts)
        for name in verdicts:
            self._shares.pop(name, None)

    def close(self, result: Result) -> Result:
        """The result, with all that a comparison needs."""
        kept = self._right | self._tries if result.failed else self._tries
        if result.counterexample and result.counterexample.repeats and UNSTEADY not in tries.grades_in(kept):
            # Only the last test found that the fault does not repeat, so no try can be trusted to.
            kept = {key: _as_unsteady(batch, range(WRONG, UNSTEADY)) for key, batch in kept.items()}
        is_unsteady = UNSTEADY in tries.grades_in(kept) or bool(result.counterexample and result.counterexample.repeats)
        names = self.basic | {name for name in self._shares if self._is_common(name)}
        names = {name for name in names if name in result.refused or tries.has_steady(kept)}
        first = next(Signature.all_of(self._signature.operator, self._signature.fmt))
        is_first = first.variation == self._signature.variation and not first.to
        is_kept = result.level != "SHOULD" or tries.REFUSED in tries.grades_in(kept)
        return replace(
            result,
            tries=tries.pack(kept) if is_kept else "",
            is_unsteady=is_unsteady and result.level != "SHOULD",
            basic=sorted(("" if is_first else self._signature.variation, name) for name in names - {"warn"}),
        )

    def _is_common(self, name: str) -> bool:
        """A form of call that a target may refuse is given up at its first failure."""
        for kind, calls in Counter(kind for kinds in self._kinds.values() for kind in kinds).items():
            shares = [share for form, share in self._shares[name].items() if kind in self._kinds[form]]
            if len(shares) >= _COMMON_CALLS and sum(shares) >= _COMMON_SHARE * calls:
                return True
            if len(shares) == calls and (calls > 1 or kind.startswith("with ")):
                return True
        return False


def _as_unsteady(batch: Batch, grades: Sequence[int]) -> Batch:
    return replace(batch, grades=np.where(np.isin(batch.array, grades), np.uint8(UNSTEADY), batch.array).tobytes())


@lru_cache(maxsize=1)  # each clause that watches a call asks
def _form(call: Call) -> str:
    """Returns all of a call but its values, as text."""
    operands = [(name, item.fmt.name, item.shape, item.view, item.passed) for name, item in call.operands.items()]
    manner = call.gradients, call.tracked, call.is_repeated, call.destination, call.symbol
    return repr((call.operator, operands, dict(call.keywords), manner))


@lru_cache(maxsize=1)
def _kinds(call: Call) -> list[str]:
    """Returns the kinds of call that this one is, among those that every version of opspec sends."""
    first = call.first
    kinds = ["any", *call.features, f"size {min(call.size.bit_length() // 4, 4)}", f"rank {min(len(first.shape), 3)}"]
    kinds += call.traits
    if call.keywords.get("axis") not in (None, -1, len(first.shape) - 1):
        kinds.append("another axis than the last")
    if "axis" not in call.keywords and "keepdims" in call.keywords:
        kinds.append("with keepdims and no axis")
    return [*kinds, *(f"with {extra}" for extra in call.extras)]
