"""How one result differs from its earlier self, and whether the kernel is surely the cause.

Two other things can be: other inputs, from another seed or version of opspec, and chance, if a fault does not repeat.
"""

from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property

from spec_impl.results import tries
from spec_impl.results.model import FAULTS, SOME_SHAPES, Counterexample, Result
from spec_impl.spec.model import SHARED

_LAYOUTS = f"{SHARED}.layouts"  # which a large call is judged by
_UNJUDGED = ("unsupported", "not-run")
_FIRST_WITH_REFUSALS = 4  # the revision from which a report lists them
_FIRST_WITH_CUDA = 5  # the revision from which C++ is read as CUDA code
_GROSS = 8  # times as large a share of wrong tries, which no change of inputs explains
_LOST = {
    "wrong": "that had no fault",
    "farther": "on which the known fault is worse",
    "refused": "that had an answer",
}


class ChangeKind(Enum):
    """From the most to the least pressing."""

    BROKEN = "broken"
    WORSE = "worse"
    DROPPED = "no longer supported"
    UNDECIDED = "undecided"
    FIXED = "fixed"
    UNCERTAIN = "uncertain"
    BETTER = "better"
    NOTED = "changed"

    @property
    def is_regression(self) -> bool:
        return self in (ChangeKind.BROKEN, ChangeKind.WORSE, ChangeKind.DROPPED, ChangeKind.UNDECIDED)

    @property
    def fails_baseline(self) -> bool:
        """A fixed fault fails too, or the baseline would go on excusing its return."""
        return self.is_regression or self is ChangeKind.FIXED


@dataclass(frozen=True)
class Difference:
    kind: ChangeKind
    summary: str = ""  # in place of the two verdicts
    fields: dict[str, str] = field(default_factory=dict)  # the evidence, as a finding's fields
    has_example: bool = True  # whether a counterexample shows this, and not a fault that was known
    is_about_calls: bool = False  # whether it is one change, in however many clauses


@dataclass(frozen=True)
class Setting:
    """What the two runs were like for one operator and dtype."""

    other_inputs: str  # why they may not have had the same, if so
    old_revision: int
    is_same_revision: bool
    old_dtypes: list[str]
    siblings: list[tuple[Result, Result]]  # each clause's old and new result
    was_unsteady: bool  # whether the operator had a fault that does not repeat, in any dtype
    is_unsteady: bool
    is_cpp: bool
    is_rounded: bool  # whether either run measured an error
    has_extra: bool  # a sweep or a large call that the old run lacks
    lacks_extra: bool
    has_both_sweeps: bool  # and the old one left nothing undecided
    has_large_loss: bool  # whether more results of a large call differ
    has_longer_loss: bool  # whether a sweep or a large call that both ran found more wrong


class Pair:
    """One clause in one dtype, in both runs."""

    def __init__(self, old: Result | None, new: Result, setting: Setting) -> None:
        self.is_listed, self.new, self.setting = old is not None, new, setting
        self.old = old or Result(new.clause, new.op, new.dtype)
        self.is_amended = is_amended(self.old, new)
        self.old_tries, self.new_tries = tries.unpack(self.old.tries), tries.unpack(new.tries)

    def differences(self) -> list[Difference]:
        """A fix does not hide a loss, and a loss of one kind does not hide one of another."""
        by_verdict = self._of_verdict()
        others: list[Difference | None] = []
        if self.old.verdict not in _UNJUDGED and self.new.verdict not in _UNJUDGED:
            others.append(self._of_refusals())
        is_worse = by_verdict and by_verdict.kind.is_regression
        if self.old.verdict in FAULTS and self.new.verdict in FAULTS and not is_worse:
            others.append(self._of_fault())
        found = [item for item in others if item]
        found = [*filter(None, [by_verdict]), *found] or [*filter(None, [self._of_counts()])]
        doubt = self._doubt_of_build()
        return [_unless(doubt, item) if item.kind.is_regression else item for item in found]

    def _doubt_of_build(self) -> str:
        """CUDA's overloads round differently, and let more files compile."""
        setting = self.setting
        is_affected = setting.is_rounded or self.old.verdict == "unsupported"
        was_host_code = setting.is_cpp and setting.old_revision < _FIRST_WITH_CUDA and not setting.is_same_revision
        return "opspec now reads C++ as CUDA code" if was_host_code and is_affected else ""

    def _of_verdict(self) -> Difference | None:
        was, now, setting = self.old.verdict, self.new.verdict, self.setting
        if now in FAULTS and self.old.is_milder_than(now):
            kind = ChangeKind.WORSE if was in FAULTS else ChangeKind.BROKEN
            return _unless(self._doubt_of_fault(), Difference(kind))
        if now in _UNJUDGED:
            if was in _UNJUDGED:
                return None
            if self.new.undecided:
                return Difference(ChangeKind.UNDECIDED)
            # A clause is not run after a crash or an exception, which has a result of its own.
            is_chance = setting.was_unsteady and setting.is_unsteady
            doubt = self._chance(is_chance) or setting.other_inputs if now == "not-run" else ""
            return _unless(doubt, Difference(ChangeKind.DROPPED, has_example=False))
        if was in FAULTS and now not in FAULTS:
            return _unless(self._doubt_of_gain(), Difference(ChangeKind.FIXED))
        if not self.is_listed:
            return None if now == "pass" else Difference(ChangeKind.NOTED)
        if was == now:
            return None
        if was in _UNJUDGED:
            return Difference(ChangeKind.BETTER if now == "pass" else ChangeKind.NOTED)
        if was in FAULTS:
            return _unless(self._doubt_of_gain(), Difference(ChangeKind.BETTER))
        return Difference(ChangeKind.BETTER if self.new.is_milder_than(was) else ChangeKind.NOTED)

    def _doubt_of_fault(self) -> str:
        """Why the new verdict, which is worse, may not be from a change in the kernel."""
        new, setting = self.new, self.setting
        is_steady = tries.has_steady(tries.without_races(self.new_tries), new.verdict)
        if setting.was_unsteady and (new.is_unsteady or self._races) and not is_steady:
            return self._chance(True)
        if self._may_be_unwritten:
            return self._chance(True)
        if self.is_amended:
            return setting.other_inputs
        if setting.has_extra and max(tries.grades_in(self.new_tries), default=0) < tries.BY_VERDICT[new.verdict]:
            return "the old run had no such sweep or large call"
        if not (self.is_listed or setting.is_same_revision) and setting.siblings:
            return "the clause may be newer than the old report"
        is_basic = any(self.old.is_milder_than(name) for name in self._basic if name in FAULTS) and not new.is_unsteady
        return "" if is_basic or setting.has_longer_loss else setting.other_inputs

    def _doubt_of_gain(self) -> str:
        setting = self.setting
        if setting.lacks_extra and not tries.has_steady(self.old_tries, self.old.verdict):
            return "the old run had a sweep or a large call, and this one has not"
        return self._chance(setting.was_unsteady or setting.is_unsteady) or setting.other_inputs

    def _chance(self, is_unsteady: bool) -> str:
        return f"{self.new.op} has a fault that does not repeat" if is_unsteady else ""

    @cached_property
    def _basic(self) -> set[str]:
        """The verdicts and refusals that the old run would have met too. It may have lacked a variation."""
        known = {"", *(f"to {name}" for name in self.setting.old_dtypes)}
        names = {name for variation, name in self.new.basic if self.setting.is_same_revision or variation in known}
        return names if self.old.fingerprint else names - {SOME_SHAPES}  # which 0.2 did not list

    @cached_property
    def _losses(self) -> list[tries.Loss]:
        old, new, setting = self.old, self.new, self.setting
        if self.is_amended or not old.fingerprint:  # which came with the tries
            return []
        # A report keeps no tries for a stage that found nothing wrong.
        before = self.old_tries or ({} if setting.other_inputs or old.refused else tries.all_right(self.new_tries))
        after = tries.in_any_run(self.new_tries) if setting.other_inputs else self.new_tries
        found = list(tries.losses(before, after, setting.was_unsteady))
        if setting.has_both_sweeps and not (setting.other_inputs or setting.was_unsteady):
            swept = tries.unpack(new.swept)
            found += tries.losses(tries.all_right(swept) | tries.unpack(old.swept), swept, only_steady=False)
        return found

    def _of_refusals(self) -> Difference | None:
        setting = self.setting
        if setting.old_revision < _FIRST_WITH_REFUSALS:
            return None
        names = [name for name in self.new.refused if name not in self.old.refused and not self._is_in_a_gain(name)]
        if setting.other_inputs:  # which may bring a known refusal to another clause
            names = [name for name in names if not any(name in old.refused for old, _ in setting.siblings)]
        if self.old_tries and (lost := [item for item in self._losses if item.way == "refused"]):
            reason = self.new.refused[names[0]] if names else next(iter(self.new.refused.values()), "")
            summary = f"refuses {'; '.join(names) or 'more calls'}"
            return _of_calls(ChangeKind.DROPPED, summary, _evidence(lost) | {"reason": reason})
        if not names:
            return None
        certain = [name for name in names if name in self._basic and not self.is_amended]
        doubt = "" if certain else setting.other_inputs
        names = certain if certain and setting.other_inputs else names
        lost = list(tries.losses(tries.all_right(self.new_tries), self.new_tries, only_steady=False))
        labels = [label for item in lost if item.way == "refused" for label in item.labels]
        fields = {"such as": labels[0][0]} if labels and names == list(self.new.refused) else {}
        fields["reason"] = self.new.refused[names[0]]
        return _unless(doubt, _of_calls(ChangeKind.DROPPED, f"refuses {'; '.join(names)}", fields))

    def _is_in_a_gain(self, name: str) -> bool:
        """Whether these calls are a part of what the old run refused as a whole, so that it never made them."""
        for old, new in self.setting.siblings:
            gained = old.refused.keys() - new.refused.keys()
            if any(whole in name for whole in gained if whole != name):
                return True
            has_gained = old.verdict == "unsupported" != new.verdict or any("gradient" in whole for whole in gained)
            if has_gained and ".grad" in old.clause and "with gradients" in name:
                return True
        return False

    def _of_fault(self) -> Difference | None:
        """For a clause that is broken in both runs."""
        if lost := [item for item in self._losses if item.way != "refused"]:
            return _unless(self._chance(self._may_be_unwritten), self._of_tries(lost))
        if self._is_chance or self.is_amended:
            return None
        if self.setting.has_large_loss and self.new.clause == _LAYOUTS:
            return self._worse("more results of a large call are wrong")
        return self._of_variations() or (self._of_totals() if self._has_same_tries else self._of_gross_change())

    def _of_tries(self, lost: list[tries.Loss]) -> Difference:
        way = "wrong" if any(item.way == "wrong" for item in lost) else "farther"
        lost = [item for item in lost if item.way == way]
        is_shown = not (tries.has_known_fault(self.old_tries, self.new_tries) or self.old.swept)
        is_shown |= any(_is_of(self.new.counterexample, call) for item in lost for call, _ in item.labels)
        evidence = _evidence(lost)
        if is_shown:
            evidence.pop("such as", "")
        summary = "a new fault beside the known one" if way == "wrong" else "the known fault has grown"
        return Difference(ChangeKind.WORSE, summary, evidence, is_shown)

    def _of_variations(self) -> Difference | None:
        old, new = self.old.variations, self.new.variations
        names = [name for name in new if new[name] in FAULTS and old.get(name) not in FAULTS]
        if not (names and old) or self.setting.has_extra:
            return None
        is_basic = any(item in names and name in self._basic and name in FAULTS for item, name in self.new.basic)
        return _unless(
            "" if is_basic else self.setting.other_inputs, self._worse(f"broken with {'; '.join(names)} too")
        )

    def _of_totals(self) -> Difference | None:
        return self._worse() if self.new.failed > self.old.failed else self._of_distance()

    def _of_distance(self) -> Difference | None:
        was, now = self.old.farthest, self.new.farthest
        return self._worse(f"off by up to {was} → {now}") if was and now and now > was else None

    def _of_gross_change(self) -> Difference | None:
        """Only that, or another result of the very same call, is beyond what other inputs can do."""
        old, new, other_inputs = self.old, self.new, self.setting.other_inputs
        if self.setting.has_extra or (self.old_tries and not other_inputs):
            return None
        was, now = _seen(old.counterexample), _seen(new.counterexample)
        if was != now and was[:2] == now[:2] and (farther := self._of_distance()):
            return farther
        if self._has_spread:
            return _unless("" if self._basic & set(FAULTS) else other_inputs, self._worse())
        # Two records of tries have been compared already, as far as they can be.
        is_new = other_inputs and was != now and not self.old_tries and self._basic & set(FAULTS)
        return _unless(other_inputs, self._worse("fails on another input")) if is_new else None

    def _worse(self, summary: str = "") -> Difference:
        is_new = _seen(self.old.counterexample) != _seen(self.new.counterexample)
        return Difference(ChangeKind.WORSE, summary, has_example=is_new)

    @property
    def _has_spread(self) -> bool:
        """From a few tries to most."""
        old, new = self.old, self.new
        return 2 * new.failed > new.checked and new.failed * old.checked > _GROSS * old.failed * new.checked

    @property
    def _may_be_unwritten(self) -> bool:
        """Memory that is never written may hold one wrong value throughout a run, and the right one in the next run.

        The sign is that some of the old run's wrong values repeated, and others did not. Then a loss is sure only
        if an input is now wrong in every call.
        """
        if self.new.verdict != "fail" or self._has_spread:
            return False
        unsteady = [tries.unpack(old.tries) for old, _ in self.setting.siblings if old.is_unsteady]
        if not any(map(tries.has_steady_value, unsteady)):
            return False
        always = tries.in_any_run({key: batch for key, batch in self.new_tries.items() if batch.best})
        before = tries.in_any_run(self.old_tries) or tries.all_right(always)
        return not any(item.way == "wrong" for item in tries.losses(before, always, only_steady=True))

    @property
    def _is_chance(self) -> bool:
        return self.setting.was_unsteady or self.setting.is_unsteady or self._races

    @cached_property
    def _races(self) -> bool:
        """A report without tries shows that only in its counterexample."""
        example = self.old.counterexample
        if not self.old_tries and example and "that overlaps" in example.where:
            return True
        return tries.races(self.old_tries) or tries.races(self.new_tries)

    @property
    def _has_same_tries(self) -> bool:
        """The number judged says nothing after a crash, a hang or an exception, since each takes inputs away."""
        setting, old, new = self.setting, self.old, self.new
        if setting.other_inputs or setting.has_extra or setting.lacks_extra or old.verdict != new.verdict:
            return False
        return old.checked == new.checked or (new.verdict not in ("fail", "warn") and not self.old_tries)

    def _of_counts(self) -> Difference | None:
        """What is left is no loss."""
        old, new, setting = self.old, self.new, self.setting
        if self._has_same_tries and old.failed != new.failed and not self._is_chance:
            return Difference(ChangeKind.BETTER if new.failed < old.failed else ChangeKind.NOTED)
        gained = [name for name in old.refused if name not in new.refused]
        if gained and not (setting.other_inputs or self._is_chance or new.verdict in _UNJUDGED):
            return _of_calls(ChangeKind.BETTER, f"now takes {'; '.join(gained)}", {})
        if self.is_listed and new.verdict == "variant" and old.variants != new.variants:
            return Difference(ChangeKind.NOTED)
        return None


def is_amended(old: Result, new: Result) -> bool:
    """Whether the clause asks for something else now. A report of 0.2 does not say."""
    return bool(old.fingerprint and new.fingerprint) and old.fingerprint != new.fingerprint


def _unless(doubt: str, difference: Difference) -> Difference:
    if not doubt:
        return difference
    fields = difference.fields | {"doubt": f"it looks {difference.kind.value}, but {doubt}"}
    return replace(difference, kind=ChangeKind.UNCERTAIN, fields=fields)


def _of_calls(kind: ChangeKind, summary: str, fields: dict[str, str]) -> Difference:
    return Difference(kind, summary, fields, has_example=False, is_about_calls=True)


def _evidence(lost: list[tries.Loss]) -> dict[str, str]:
    """Inputs say more than the calls that they were in, and they come first."""
    unit = lost[0].unit
    count = sum(item.count for item in lost if item.unit == unit)
    fields = {"lost": f"{count:,} {unit}{'s' if count > 1 else ''} {_LOST[lost[0].way]}"}
    if labels := [label for item in lost for label in item.labels]:
        fields["such as"] = ": ".join(filter(None, labels[0]))
    return fields


def _is_of(example: Counterexample | None, label: str) -> bool:
    return example is not None and label in (example.call, f"{example.call}  [{example.where}]")


def _seen(example: Counterexample | None) -> tuple[str, ...]:
    return (example.call, example.where, example.got["text"]) if example else ()
