"""`python -m spec_impl.sweep.matrix` prints the sweeps as the entries of a CI matrix."""

import json
from collections import Counter

from spec_impl.check import plan
from spec_impl.spec.catalog import Catalog
from spec_impl.sweep.exhaustive import count_inputs, obstacle

INPUTS_IN_A_JOB = 10 * 2**32  # a fast core sweeps 2^32 in about two minutes


def matrix(catalog: Catalog) -> list[dict[str, str]]:
    """Returns what each job selects, as arguments of `opspec check`. A cast is too long for one job."""
    operators: Counter[str] = Counter()
    casts: dict[str, Counter[str]] = {}  # the inputs for each destination
    for signature in (task.signature for task in plan(catalog) if not obstacle(task)):
        if signature.to:
            casts.setdefault(signature.operator.name, Counter())[signature.to.name] += count_inputs(signature)
        else:
            operators[signature.operator.name] += count_inputs(signature)
    selections = [" ".join(names) for names in _groups(operators)]
    for cast, destinations in casts.items():
        selections += (f"{cast} --to {','.join(names)}" for names in _groups(destinations))
    return [{"selection": selection} for selection in selections]


def _groups(inputs: Counter[str]) -> list[list[str]]:
    """Splits the names, in their order, into groups that each fill a job."""
    groups: list[list[str]] = []
    room = 0
    for name, count in inputs.items():
        if count > room:
            groups.append([])
            room = INPUTS_IN_A_JOB
        groups[-1].append(name)
        room -= count
    return groups


if __name__ == "__main__":
    print(json.dumps(matrix(Catalog.load())))
