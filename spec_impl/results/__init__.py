"""What a check finds: the report's model, its files, and the comparison of two."""

from spec_impl.results import accuracy, summary, tries
from spec_impl.results.accuracy import Accuracy
from spec_impl.results.changes import Change, Comparison, compare
from spec_impl.results.differences import ChangeKind
from spec_impl.results.json_file import read_report, to_json
from spec_impl.results.model import (
    BROKEN,
    FAULTS,
    OTHER_SIZES,
    REVISION,
    SHAPE,
    SOME_SHAPES,
    TROUBLES,
    VERDICTS,
    Counterexample,
    Distance,
    LargeCall,
    Report,
    Result,
    Stage,
    Sweep,
    merge,
    values_judged,
)
from spec_impl.results.records import (
    Build,
    Measurement,
    Record,
    Run,
    fingerprint,
    read_measurements,
    read_records,
    write_records,
)
from spec_impl.results.summary import Finding, grouped, printable
from spec_impl.results.updates import unconfirmed, updated

__all__ = [
    "BROKEN",
    "FAULTS",
    "OTHER_SIZES",
    "REVISION",
    "SHAPE",
    "SOME_SHAPES",
    "TROUBLES",
    "VERDICTS",
    "Accuracy",
    "Build",
    "Change",
    "ChangeKind",
    "Comparison",
    "Counterexample",
    "Distance",
    "Finding",
    "LargeCall",
    "Measurement",
    "Record",
    "Report",
    "Result",
    "Run",
    "Stage",
    "Sweep",
    "accuracy",
    "compare",
    "fingerprint",
    "grouped",
    "merge",
    "printable",
    "read_measurements",
    "read_records",
    "read_report",
    "summary",
    "to_json",
    "tries",
    "unconfirmed",
    "updated",
    "values_judged",
    "write_records",
]
