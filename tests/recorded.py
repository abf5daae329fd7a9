"""Made-up results, for the tests of the conformance pages."""

import re
from html import unescape

from spec.example import RFC, saved

from spec_impl.results import BROKEN, Build, Counterexample, Measurement, Record, Run, fingerprint
from spec_impl.spec.catalog import Catalog
from spec_impl.spec.tables import read_rfc

EXAMPLE = Counterexample({}, {"text": "1.0", "bits": "0x3c00"}, {"text": "-1.0"}, "assert 1 == -1\n", "negative(1.0)")


def catalog_of(folder, text=RFC):
    return Catalog([read_rfc(saved(text, folder))])


def record(clause, verdict, dtype="float16", build="paddle-3.0.0", mode="eager", **fields):
    if verdict in BROKEN:
        fields = {"checked": 10, "failed": 1, "counterexample": EXAMPLE} | fields
    run = Run(Build(*build.split("-")), mode=mode)
    return Record(clause.id, clause.operator, dtype, verdict, run=run, fingerprint=fingerprint(clause), **fields)


def measured(op, worst_ulp, dtype="float32", build="torch-1", **fields):
    return Measurement(op, dtype, worst_ulp=worst_ulp, call=f"{op}(2.0)", run=Run(Build(*build.split("-"))), **fields)


def words(html):
    return " ".join(unescape(re.sub(r'<span aria-hidden="true">.|<[^>]*>', " ", html)).split())
