"""A report as JUnit XML, with a suite for each operator and a test for each clause and dtype."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from spec_impl.results import FAULTS, Change, ChangeKind, Comparison, Finding, Report, Result, grouped, printable

_COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def to_junit(report: Report, comparison: Comparison | None = None) -> str:
    """Against a baseline, the tests that fail are those that make the command fail."""
    changed = [(result, change) for change in (comparison.changes if comparison else ()) for result in change.new]
    changes = {result.key: change.of(result.key) for result, change in reversed(changed)}  # the most pressing
    root = Element("testsuites", name=printable(f"opspec: {report.title}"))
    # A crash on open inputs that is gone has a change, and no result in the report.
    everything = {result.key: result for result in report.results} | {result.key: result for result, _ in changed}
    for operator, results in grouped(everything.values(), lambda result: result.op).items():
        suite = SubElement(root, "testsuite", name=operator)
        for result in results:
            case = SubElement(suite, "testcase", classname=f"{operator}.{result.dtype}", name=result.clause)
            change = changes.get(result.key)
            if outcome := _outcome(result, change, comparison):
                tag, message = outcome
                finding = change.evidence if change else Finding([result])
                SubElement(case, tag, message=printable(message)).text = _details(finding) or None
            elif result.verdict != "pass":
                note = f"{result.verdict} {', '.join(result.variants)}\n{_details(Finding([result]))}"
                SubElement(case, "system-out").text = note
    if comparison and comparison.warning:
        case = SubElement(SubElement(root, "testsuite", name="baseline"), "testcase", classname="baseline")
        case.set("name", "is up to date")
        SubElement(case, "skipped", message=comparison.warning)
    for element in (root, *root):
        element.set("tests", str(len(element.findall(".//testcase"))))
        for attribute, tag in _COUNTED.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    del root.attrib["skipped"]  # Jenkins' schema forbids it there
    for element in (root, *root, *root.iter("testcase")):
        element.set("time", "0")  # readers need one, and a report must not differ from run to run
    indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + tostring(root, encoding="unicode") + "\n"


def _outcome(result: Result, change: Change | None, comparison: Comparison | None) -> tuple[str, str] | None:
    if change and change.kind.fails_baseline:
        return "failure", f"{change.kind.value}: {change.transition}"
    if change and change.kind is ChangeKind.UNCERTAIN:
        return "skipped", f"{change.kind.value}: {change.transition}"
    if result.verdict in FAULTS:
        if comparison:
            is_known = any(old.key == result.key and old.verdict in FAULTS for old in comparison.old.results)
            return "skipped", f"{result.verdict}, {'as in' if is_known else 'and newer than'} the baseline"
        return "failure" if result.verdict == "fail" else "error", f"{result.verdict}: {Finding([result]).extent}"
    if result.verdict in ("unsupported", "not-run"):
        return "skipped", ": ".join(filter(None, [result.verdict, result.reason]))
    return None


def _details(finding: Finding) -> str:
    if not (finding.example or finding.remarks):
        return ""
    lines = [f"{label}: {text}" for label, text in finding.fields.items()]
    return printable("\n".join([*lines, "", finding.example.repro if finding.example else ""]))
