"""Which of a clause's inputs and calls were right and which were wrong, so that two reports can be compared in full.

Tries come in batches. A batch's key is a checksum of what was sent, so two reports that have a key in common have
those tries in common. Each try has a grade of one byte, and a greater grade is worse.
"""

import base64
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import msgspec
import numpy as np
from numpy.typing import NDArray

Grades = NDArray[np.uint8]

UNTRIED, RIGHT, REFUSED, WRONG = range(4)  # a wrong value gets more than WRONG by its distance
WRONG_KIND = 250  # a NaN or an infinity for a number, or the reverse
UNSTEADY = 255  # wrong, and not in the same way when the call was made again
BY_VERDICT = {"fail": WRONG, "error": 251, "timeout": 252, "crash": 253}

# In reports from before revision 7: one try for all calls whose destination partly overlaps an operand, and so races.
OVERLAPS = 0

_GRADES_PER_DOUBLING = 3
_MOST_LABELS = 48  # after which a batch takes no more
_SIZE_LIMIT = 64 << 20


@dataclass
class Batch:
    unit: str  # what a try is, as in "input" or "call"
    grades: bytes
    labels: dict[int, tuple[str, str]] = field(default_factory=dict)  # for some of the bad tries: the call, and its end
    # An input is sent in many calls, and `grades` has its worst. This has its best, or nothing if a try is one call.
    best: bytes = b""

    @property
    def array(self) -> Grades:
        return np.frombuffer(self.grades, np.uint8)


Tries = dict[int, Batch]


@dataclass(frozen=True)
class Loss:
    """The tries of one batch that have become worse in one way."""

    way: str  # "refused", "wrong" or "farther"
    unit: str
    count: int
    labels: list[tuple[str, str]]


def grades_of(steps: NDArray[np.float64]) -> Grades:
    """For wrong values, given their distances. One that is not finite stands for the wrong kind of value."""
    by_distance = WRONG + np.ceil(_GRADES_PER_DOUBLING * np.log2(np.fmin(steps, 2.0**64) + 1))
    return np.where(np.isfinite(steps), by_distance, WRONG_KIND).astype(np.uint8)


def add(tries: Tries, key: int, batch: Batch) -> None:
    """A try that is made twice keeps its worse grade."""
    known = tries.setdefault(key, batch)
    if known.grades != batch.grades and len(known.grades) == len(batch.grades):
        labels = known.labels if len(known.labels) >= _MOST_LABELS else known.labels | batch.labels
        tries[key] = Batch(known.unit, np.maximum(known.array, batch.array).tobytes(), labels, known.best)


def pack(tries: Tries) -> str:
    plain = {key: (batch.unit, batch.grades, batch.labels, batch.best) for key, batch in tries.items()}
    return base64.b64encode(zlib.compress(msgspec.msgpack.encode(plain))).decode() if tries else ""


def unpack(text: str) -> Tries:
    if not text:
        return {}
    try:
        data = zlib.decompressobj().decompress(base64.b64decode(text), _SIZE_LIMIT)
        plain = msgspec.msgpack.decode(data, type=dict[int, tuple[str, bytes, dict[int, tuple[str, str]], bytes]])
    except (ValueError, zlib.error, msgspec.DecodeError):
        raise ValueError("a record of tries is damaged") from None
    return {key: Batch(*fields) for key, fields in plain.items()}


def joined(first: str, second: str) -> str:
    if not (first and second):
        return first or second
    tries = unpack(first)
    for key, batch in unpack(second).items():
        add(tries, key, batch)
    return pack(tries)


def grades_in(tries: Tries) -> set[int]:
    return set(b"".join(batch.grades for batch in tries.values()))


def has_steady(tries: Tries, verdict: str = "fail") -> bool:
    """Whether some try gets this verdict, or a worse one, every time."""
    return any(BY_VERDICT[verdict] <= grade < UNSTEADY for grade in grades_in(tries))


def has_steady_value(tries: Tries) -> bool:
    """Whether some try gets the same wrong value every time."""
    return any(WRONG <= grade <= WRONG_KIND for grade in grades_in(without_races(tries)))


def races(tries: Tries) -> bool:
    return OVERLAPS in tries and max(tries[OVERLAPS].grades, default=UNTRIED) >= WRONG


def without_races(tries: Tries) -> Tries:
    return {key: batch for key, batch in tries.items() if key != OVERLAPS}


def in_any_run(tries: Tries) -> Tries:
    """The grades that a run with other calls would give too: an input's is only as bad as its best."""
    return {key: replace(batch, grades=batch.best or batch.grades) for key, batch in without_races(tries).items()}


def all_right(tries: Tries) -> Tries:
    """The same tries, as a run that found no fault would have them."""
    return {key: Batch(batch.unit, bytes([RIGHT]) * len(batch.grades)) for key, batch in tries.items()}


def losses(old: Tries, new: Tries, only_steady: bool) -> Iterator[Loss]:
    """Among the tries that both have. With `only_steady`, chance is no loss."""
    for batch, before, now in _pairs(old, new):
        is_steady = (now >= WRONG) & (now < UNSTEADY)
        is_wrong = is_steady if only_steady else now >= WRONG
        # The inputs after an exception or a crash are not tried, so another one among them shows only when it is first.
        is_uncovered = (before == UNTRIED) & is_steady & (now > WRONG_KIND) & (not only_steady)
        ways = {
            "wrong": (is_wrong & np.isin(before, (RIGHT, REFUSED))) | is_uncovered,
            "farther": is_steady & (before >= WRONG) & (now > before),
            "refused": (now == REFUSED) & ~np.isin(before, (UNTRIED, REFUSED)),
        }
        for way, lost in ways.items():
            if lost.any():
                labels = [label for place, label in batch.labels.items() if place in range(len(lost)) and lost[place]]
                yield Loss(way, batch.unit, int(lost.sum()), labels)


def has_known_fault(old: Tries, new: Tries) -> bool:
    """Whether some try is wrong in both."""
    return any(((before >= WRONG) & (now >= WRONG)).any() for _, before, now in _pairs(old, new))


def _pairs(old: Tries, new: Tries) -> Iterator[tuple[Batch, Grades, Grades]]:
    for key, batch in new.items():
        if key in old and len(old[key].grades) == len(batch.grades):
            yield batch, old[key].array, batch.array
