"""Made-up results, for the tests of the conformance pages."""

from dataclasses import replace

from spec.example import RFC, saved

from spec_impl.formats import DTYPES
from spec_impl.results import Build, Counterexample, Record, Run, fingerprint
from spec_impl.site.conformance.standings import BROKEN, Standings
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


def fifty_operators(folder):
    """20 clauses each, in ten builds, with about one cell in twenty broken."""
    rows = "".join(f"| `negative.case-{n}` | MUST | {n} | −x | Algebra |\n" for n in range(20))
    header = RFC.partition("| Clause")[0].replace("int8, float16", "float")
    text = f"{header}| Clause | Level | x | Result | Basis |\n|---|---|---|---|---|\n{rows}"
    catalog = Catalog(read_rfc(saved(text.replace("neg", f"op{n}_"), folder, f"{n}.md")) for n in range(50))
    builds = [f"{name}-1.0" for name in ("torch", "numpy", "jax", "tensorflow", "spec_impl")]
    builds += [f"paddle-3.{n}" for n in range(5)]
    verdicts = ["pass"] * 34 + ["unsupported"] * 4 + ["variant", "warn", "fail"]
    records = []
    for number, clause in enumerate(catalog.clauses.values()):
        dtypes = [name for name, fmt in DTYPES.items() if clause.holds_for(fmt)]
        for place, build in enumerate(builds):
            odd = record(clause, verdicts[(number + 7 * place) % len(verdicts)], dtypes[number % len(dtypes)], build)
            usual = record(clause, "pass", build=build)
            records += [odd if dtype == odd.dtype else replace(usual, dtype=dtype) for dtype in dtypes]
    return Standings(catalog, records)
