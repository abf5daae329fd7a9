"""What every form of a report shows: each operator's tally, and its failures grouped across dtypes."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, combinations
from typing import NamedTuple, TypeVar

from spec_impl.results.model import (
    BROKEN,
    EDGE,
    EVERYDAY,
    FAULTS,
    NOTABLE,
    ON_FORMULAS,
    OTHER_SIZES,
    RARE,
    REACHES,
    SHAPE,
    TROUBLES,
    VERDICTS,
    Counterexample,
    Distance,
    Report,
    Result,
)
from spec_impl.spec.wording import listed
from spec_impl.terms import FEATURES, SIZES, Terms

Key = TypeVar("Key", bound=Hashable)
Item = TypeVar("Item")

_MOST_PASSED_OVER = 20  # the JSON report has them all
_NO_CAUSE = "The cause is unknown, and need not be this input or layout"
_NAMES = re.compile(r"""'[^']*'|\[[^]]*\]|\b(?:u?int|b?float|complex|bool)\w*|\d""")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Finding:
    """One clause, broken in the same way in one or more dtypes."""

    results: list[Result]
    also: tuple[str, ...] = ()  # other clauses that are broken for the same cause
    elsewhere: tuple[str, ...] = ()  # other operators that break this shared clause for the same cause
    remarks: dict[str, str] = field(default_factory=dict)  # fields that a comparison adds

    @property
    def shown(self) -> Result:
        """Among the results of the widest reach, the one whose counterexample is the easiest to read."""

        def effort(result: Result) -> tuple[bool, int, int, bool]:
            example = result.counterexample
            length = len(example.call + example.where) // 8 if example else 10**6
            is_usual = result.dtype in ("float32", "int32", "complex64")
            return not example or bool(example.repeats), REACHES.index(result.reach), length, not is_usual

        return min(self.results, key=effort)

    @property
    def example(self) -> Counterexample | None:
        return self.shown.counterexample

    @property
    def subject(self) -> str:
        """The clause, and the operator too if the clause is a shared one."""
        clause, op = self.shown.clause, self.shown.op
        return clause if clause.startswith(f"{op}.") else f"{clause} of {op}"

    @property
    def fields(self) -> dict[str, str]:
        if not (example := self.example):
            return ({"reason": self.shown.reason} if self.shown.reason else {}) | self.remarks
        place = ", ".join(filter(None, [self.shown.dtype, example.where]))
        fields = self.remarks | {"repeats": example.repeats and f"no: {example.repeats}. {_NO_CAUSE}"}
        fields |= {"input": example.call and f"{example.call}  [{place}]", "got": example.got["text"]}
        fields |= {"expected": example.expected["text"], "error": example.off_by, "why": example.why}
        fields |= {"needs": _listed(example.needs), "fits": example.fits}
        also = [f"breaks {_listed(list(self.also))}"] if self.also else []
        fields["also"] = "; ".join([*also, f"in {_listed(list(self.elsewhere))}"] if self.elsewhere else also)
        return {label: text for label, text in fields.items() if text}

    @property
    def farthest(self) -> Distance | None:
        return max(filter(None, (result.farthest for result in self.results)), default=None)

    @property
    def rank(self) -> tuple[int, bool, int, float]:
        """The least matters the most. A wrong dtype or a stray write is as bad as any wrong value."""
        shown = self.shown
        error = shown.counterexample.error if shown.counterexample else None
        if error is None:
            error = float(shown.verdict != "warn")
        return REACHES.index(shown.reach), error < NOTABLE, VERDICTS.index(shown.verdict), -error

    @property
    def standing(self) -> str:
        """Its level and its reach."""
        return ", ".join(filter(None, [self.shown.level, self.shown.reach]))

    @property
    def extent(self) -> str:
        """How much is wrong. The checker seeks out the inputs that a clause is about, so this is no share of all."""
        farthest = self.farthest
        is_rounding = farthest and farthest.steps and not (farthest.is_categorical or farthest.is_discrete)
        return f"{self.share} tries wrong{f', up to {farthest} beyond the bound' if is_rounding else ''}"

    @property
    def dtypes(self) -> str:
        return ", ".join(dict.fromkeys(result.dtype for result in self.results))

    @property
    def share(self) -> str:
        failed, checked = (sum(getattr(result, name) for result in self.results) for name in ("failed", "checked"))
        return f"{failed:,} of {checked:,}"


def grouped(results: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for result in results:
        groups.setdefault(key(result), []).append(result)
    return groups


def findings(results: Iterable[Result]) -> list[Finding]:
    """One for each cause, from the widest reach."""
    return [
        replace(
            first,
            also=tuple(dict.fromkeys(item.shown.clause for item in others if item.shown.clause != first.shown.clause)),
            elsewhere=tuple(dict.fromkeys(item.shown.op for item in others if item.shown.op != first.shown.op)),
        )
        for first, *others in by_cause(results)
    ]


def by_cause(results: Iterable[Result]) -> list[list[Finding]]:
    """The broken clauses, in groups that each have one cause. What matters most is first, in each and among them."""
    broken = [result for result in results if result.verdict in BROKEN]
    groups = grouped(broken, lambda result: (result.op, result.clause, result.verdict))
    ordered = sorted(map(Finding, groups.values()), key=lambda finding: finding.rank)
    needed = {op: features_needed(own) for op, own in grouped(broken, lambda result: result.op).items()}

    def cause(finding: Finding) -> Hashable:
        op, features = finding.shown.op, needed[finding.shown.op]
        shared = [name for name in features if all(name in _features(result) for result in finding.results)]
        return (op, shared[0]) if shared else _cause(finding) or id(finding)

    causes = list(grouped(ordered, cause).values())
    wrong_gradients = {
        result.op
        for result in broken
        if result.verdict in FAULTS and result.reach == EVERYDAY and result.clause.startswith(f"{result.op}.grad")
    }
    return _joined(_joined(causes, _same_example), lambda group: _shared_cause(group, wrong_gradients))


def _joined(groups: list[list[Finding]], likeness: Callable[[list[Finding]], Hashable]) -> list[list[Finding]]:
    """A group whose likeness is None stays alone."""
    return [list(chain(*alike)) for alike in grouped(groups, lambda group: likeness(group) or id(group)).values()]


def _same_example(group: list[Finding]) -> Hashable:
    """A MUST and the SHOULD that tightens it often fail on one input."""
    result, example = group[0].shown, group[0].example
    return (
        (result.op, result.dtype, example.call, example.where, example.got["text"])
        if example and example.call
        else None
    )


def _shared_cause(group: list[Finding], wrong_gradients: set[str]) -> Hashable:
    """Operators that break one shared clause in the same way have their fault in shared code."""
    result, example = group[0].shown, group[0].example
    if len(group) > 1 or not example or result.clause.startswith(f"{result.op}.") or result.clause in ON_FORMULAS:
        return None
    if result.reach == EVERYDAY and result.clause == "conventions.dtype":
        return result.clause, result.dtype, example.got["text"]
    if result.reach == EVERYDAY and result.clause == "conventions.grad-broadcast" and result.op not in wrong_gradients:
        return result.clause, result.dtype  # the terms are right, so their sum is at fault
    is_unusual = result.reach == RARE or (result.reach == EDGE and example.needs and result.verdict not in TROUBLES)
    return (result.clause, result.verdict, result.reach, tuple(example.needs)) if is_unusual else None


def features_needed(results: Iterable[Result]) -> list[str]:
    """The fewest features of which each failure needs one. It is empty if some failure needs none."""
    failures = [set(_features(result)) for result in results if result.verdict in FAULTS]
    choices = (names for size in range(len(FEATURES) + 1) for names in combinations(FEATURES, size))
    return list(next((names for names in choices if not any(own.isdisjoint(names) for own in failures)), ()))


def _features(result: Result) -> list[str]:
    """A kernel that gives a gradient has promised one, so a wrong one is not for lack of the feature."""
    features = result.counterexample.features if result.counterexample else []
    return [name for name in features if name in FEATURES and (name != "gradients" or result.verdict == "error")]


def advice(report: Report) -> Iterator[str]:
    """A line for the kernels that fail only in calls which `--without` can leave out, or that answer no call."""
    needs = {op: features_needed(own) for op, own in grouped(report.results, lambda result: result.op).items()}
    is_users = "impl" in report.target or "setup" in report.target
    for features, names in grouped(needs, lambda op: tuple(needs[op])).items():
        if is_users and features and not set(features) & set(report.terms.require):
            option = Terms(tuple(name for name in (*FEATURES, SIZES) if name in (*features, *report.terms.without)))
            yield (
                f"Every failure of {_listed(names)} needs {' or '.join(features)}. "
                f"If the kernel does not promise that, check it with {option}."
            )
    by_operator = grouped(report.results, lambda result: result.op)
    unanswered = [op for op, own in by_operator.items() if worst(own) == "error" and not _was_answered(own)]
    if is_users and unanswered:
        yield (
            f"No call of {_listed(unanswered)} was answered. If the kernel needs certain shapes or parameters, "
            "declare them with --assume, as in --assume 'x.ndim == 2 and x.shape[-1] % 8 == 0'."
        )


def _was_answered(results: list[Result]) -> bool:
    return any(result.checked > result.failed for result in results)


def preface(report: Report) -> Iterator[str]:
    """What was checked and on which terms, where the title does not say."""
    faults = [result.counterexample for result in report.results if result.verdict in FAULTS]
    if faults and all(example and OTHER_SIZES in example.needs for example in faults):
        yield (
            "The kernel fails only at other sizes than the example's. If it does not promise those, "
            "say which it takes with --assume, or keep the example's with --without sizes."
        )
    if setup := report.target.get("setup"):
        yield f"setup: {setup}"
    if terms := str(report.terms):
        yield f"options: {terms}"
    if report.matched:
        names = (op if name == op else f"{name} as {op}" for op, name in report.matched.items())
        yield f"matched: {', '.join(names)}"
    if others := [name for name, reason in report.passed_over.items() if not reason]:
        more = f", and {len(others) - _MOST_PASSED_OVER} more" if len(others) > _MOST_PASSED_OVER else ""
        yield f"passed over: {', '.join(others[:_MOST_PASSED_OVER])}{more}"
    reasons = [f"passed over {name}: {reason}" for name, reason in report.passed_over.items() if reason]
    yield from reasons[:_MOST_PASSED_OVER]
    if report.target.get("name") == "cpp":
        yield "This judges the host's arithmetic. A device's compiler and instructions may give other results."
    if report.target.get("interpreter") == "triton":
        yield (
            "This ran in Triton's interpreter. On a GPU, tl.dot takes float32 as TF32, / and tl.sqrt are approximate, "
            "Hopper sums float8 products in 14 bits, and programs can race. The first three need "
            "--allow tf32, approximate-division and fp8-accumulator there."
        )


def _cause(finding: Finding) -> Hashable:
    """Failures of one output that need the same things of a call are one fault, whatever their values' classes."""
    result = finding.shown
    if finding.example and finding.example.repeats:  # chance decides which clause it breaks
        return result.op, result.verdict, "does not repeat"
    needs = {tuple(item.counterexample.needs if item.counterexample else ()) for item in finding.results}
    if () in needs or not finding.example:
        return None
    kinds = frozenset(need for each in needs for need in each)
    # A vector body can have several faults, but they seldom start at the same size.
    size = finding.example.where if kinds == {SHAPE} else ""
    return result.op, result.verdict, ".grad" in result.clause, kinds - {SHAPE}, size


def _listed(words: list[str]) -> str:
    return listed(words, "and") if words else ""


def worst(results: Iterable[Result]) -> str:
    """What is undecided anywhere, or has too wide a bound, has not passed."""
    results = list(results)
    verdict = min((result.verdict for result in results), key=VERDICTS.index)
    is_open = any(result.undecided or result.too_wide for result in results)
    return "not-run" if verdict in ("pass", "variant") and is_open else verdict


def tally(results: Iterable[Result]) -> str:
    """How many clauses have each verdict, taking a clause's worst across its dtypes."""
    counts = Counter(map(worst, grouped(results, lambda result: (result.op, result.clause)).values()))
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS if counts[verdict])


def variants(results: Iterable[Result]) -> dict[str, list[str]]:
    """The dtypes in which each variant was taken."""
    taken: dict[str, dict[str, None]] = {}
    for result in results:
        for name in result.variants:
            taken.setdefault(name, {})[result.dtype] = None
    return {name: list(dtypes) for name, dtypes in taken.items()}


class Gap(NamedTuple):
    """Dtypes, kinds of call or clauses of one operator that were not checked, for one reason."""

    subjects: tuple[str, ...]
    reason: str
    dtypes: tuple[str, ...] = ()  # if it holds for only some
    lacks_dtypes: bool = False  # whether the subjects are dtypes

    def __str__(self) -> str:
        if self.lacks_dtypes:
            return f"unsupported {', '.join(self.subjects)}: {self.reason}"
        some = f" (in {', '.join(self.dtypes)})" if self.dtypes else ""
        return f"not checked: {'; '.join(self.subjects)}{some}: {self.reason}"


def unchecked(results: list[Result]) -> Iterator[str]:
    """A line for each gap in the check of one operator, and one for the values that were not judged."""
    yield from map(str, gaps(results))
    yield from unjudged(results)


def gaps(results: list[Result]) -> Iterator[Gap]:
    by_dtype = grouped(results, lambda result: result.dtype)
    lacking = {dtype: group[0].reason for dtype, group in by_dtype.items() if worst(group) == "unsupported"}
    for dtypes in grouped(lacking, lambda dtype: _gist(lacking[dtype])).values():
        yield Gap(tuple(dtypes), lacking[dtypes[0]], lacks_dtypes=True)
    others = [result for result in results if result.dtype not in lacking]
    found = [(feature, reason, result) for result in others for feature, reason in result.refused.items()]
    named = {(result.dtype, reason) for _, reason, result in found}
    for result in others:
        if result.verdict in VERDICTS[-2:] and (result.dtype, result.reason) not in named:
            subject = "gradients" if ".grad" in result.clause and result.verdict == "unsupported" else result.clause
            found.append((subject, result.reason or "no result could be judged", result))
    for alike in grouped(found, lambda gap: _gist(gap[1])).values():
        some = tuple(dict.fromkeys(gap[2].dtype for gap in alike))
        is_everywhere = len(some) == len(by_dtype) - len(lacking)
        yield Gap(tuple(dict.fromkeys(gap[0] for gap in alike)), alike[0][1], () if is_everywhere else some)


def unjudged(results: list[Result]) -> Iterator[str]:
    if shares := list(_unjudged_shares(grouped(results, lambda result: result.dtype))):
        yield f"not judged, since the derived bound is too wide: {', '.join(shares)}"


def _unjudged_shares(by_dtype: dict[str, list[Result]]) -> Iterator[str]:
    for dtype, results in by_dtype.items():
        if unjudged := sum(result.unjudged for result in results):
            share = unjudged / (unjudged + sum(result.checked for result in results if result.clause in ON_FORMULAS))
            yield f"{f'{share:.0%}' if share >= 0.01 else 'under 1%'} of {dtype}"


def _gist(reason: str) -> str:
    """A framework's message without the names in it, since it refuses each dtype or operand in the same words."""
    keyword = re.search(r"keyword argument '\w+'", reason)
    return keyword[0] if keyword else _NAMES.sub("", reason)[:48]


def conclusion(report: Report) -> str:
    if not (report.checked or report.has_faults):
        return "Nothing was checked."
    broken = {(result.op, result.clause) for result in report.results if result.verdict in FAULTS}
    verdict = (
        f"{len(broken)} {'clause is' if len(broken) == 1 else 'clauses are'} broken" if broken else "No MUST is broken"
    )
    if report.has_undecided and not broken:
        verdict = "No MUST was seen to break, but a sweep left values undecided"
    if report.too_wide and not broken:
        verdict = "No MUST was seen to break, but a bound was too wide"
    if report.terms.is_quick:
        verdict += ", in a quick check"
    return f"{verdict}. {report.checked:,} {'value was' if report.checked == 1 else 'values were'} judged."


def coverage(report: Report, op: str) -> Iterator[str]:
    """A line for each of an operator's sweeps, and of its large calls."""
    skipped: dict[str, dict[str, None]] = {}
    own = [sweep for sweep in report.sweeps if sweep.op == op]
    for sweep in own:
        dtypes = f"{sweep.dtype} to {sweep.to}" if sweep.to else ", ".join(filter(None, [sweep.dtype, sweep.variation]))
        if sweep.reason:
            # A cast's source is named alone if the reason holds for all its destinations.
            is_shared = all(other.reason == sweep.reason for other in own if other.dtype == sweep.dtype)
            skipped.setdefault(sweep.reason, {})[sweep.dtype if is_shared else dtypes] = None
            continue
        counts = {
            "judged by the table": sweep.by_table,
            f"passed by the {sweep.screen} screen": sweep.screened,
            "audited": sweep.audited,
            "decided by the reference": sweep.decided,
            "open": sweep.open,
            "undecided": sweep.undecided,
        }
        shares = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
        audit = f", of which the screen had passed {sweep.audit_failed:,}" if sweep.audit_failed else ""
        yield f"swept {dtypes}, {sweep.inputs:,} inputs: {shares}; {sweep.failed:,} wrong{audit}"
    for reason, names in skipped.items():
        yield f"not swept ({reason}): {', '.join(names)}"
    for call in (call for call in report.large if call.op == op):
        detail = call.reason or (f"{call.differing:,} differ from a short array's" if call.differing else "")
        size = f" of {call.elements:,} {call.dtype}" if call.elements else ""
        purpose = "" if call.output == "result" else ", for the gradient"
        yield f"large array{size}{purpose}: {', '.join(filter(None, [call.verdict, detail]))}"


def printable(text: str) -> str:
    """Text from a target or a file, with control characters shown and not obeyed."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
