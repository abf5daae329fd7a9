"""`python -m spec_impl.sweep.matrix` prints the sweeps as the entries of a CI matrix."""

import json

from spec_impl.check import plan
from spec_impl.spec.catalog import Catalog
from spec_impl.sweep.exhaustive import count_inputs, obstacle
from spec_impl.sweep.share import Limits


def matrix(catalog: Catalog) -> list[dict[str, str]]:
    """A long sweep has an entry to itself, and an operator's short ones share one. So do a cast's destinations."""
    entries: dict[tuple[str, str], list[str]] = {}
    for signature in (task.signature for task in plan(catalog) if not obstacle(task)):
        is_long = count_inputs(signature) > Limits.unscreened
        entries.setdefault((signature.operator.name, signature.fmt.name if is_long else ""), []).append(
            signature.fmt.name
        )
    return [{"op": op, "dtypes": ",".join(dict.fromkeys(dtypes))} for (op, _), dtypes in entries.items()]


if __name__ == "__main__":
    print(json.dumps(matrix(Catalog.load())))
