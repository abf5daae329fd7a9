"""Time irrational references in float64, from an input's bits to its accepted bits, beside MPFR at a fixed 256 bits."""

import time
from collections.abc import Callable
from typing import Any

import gmpy2
import numpy as np

from spec_impl import exact
from spec_impl.check import collect_garbage_rarely
from spec_impl.exact.derivatives import gradient
from spec_impl.formats import FLOAT64, ONE, Accepted, decode_array

COUNT = 20_000
# Each takes the module whose functions it uses.
FORMULAS: dict[str, Callable[[Any, Any], Any]] = {
    "exp": lambda m, x: m.exp(x),
    "sin": lambda m, x: m.sin(x),
    "erf": lambda m, x: m.erf(x),
    "logit": lambda m, x: m.log(x / (1 - x)),
    "sigmoid": lambda m, x: 1 / (1 + m.exp(-x)),
    "gelu": lambda m, x: x * (1 + m.erf(x / m.sqrt(2))) / 2,
}


def rate(work: Callable[[], object]) -> float:
    """Values a second of processor time, in the best of three runs."""
    seconds = []
    for _ in range(3):
        start = time.process_time()
        work()
        seconds.append(time.process_time() - start)
    return COUNT / min(seconds)


def line(name: str, formula: Callable[[Any, Any], Any], inputs: Any) -> str:
    def decide(function: Callable[[Any], Any]) -> Accepted:
        return Accepted.rounded(FLOAT64, list(map(function, decode_array(FLOAT64, FLOAT64.from_array(inputs)))))

    values = rate(lambda: decide(lambda x: formula(exact, x)))
    gradients = rate(lambda: decide(lambda x: gradient(lambda at: [formula(exact, *at)], [x], [ONE])[0]))
    with gmpy2.context(precision=256):
        peer = rate(lambda: [float(formula(gmpy2, gmpy2.mpfr(x))) for x in inputs.tolist()])
    return f"| `{name}` | {round(values, -3):,.0f} | {peer / values:.1f} | {round(gradients, -3):,.0f} |"


def main() -> None:
    collect_garbage_rarely()  # as a check does
    inputs = np.random.default_rng(0).uniform(0, 1, COUNT)
    print("| Formula | Values a second | Time ÷ MPFR's | Gradients a second |\n|---|--:|--:|--:|")
    for name, formula in FORMULAS.items():
        print(line(name, formula, inputs))


if __name__ == "__main__":
    main()
