"""RFC 30: how far from a formula's value a correct kernel may be.

The formula is any function of torch tensors. It runs once, and each of its steps is repeated in float64 with a radius
beside each element. `tracing` follows the steps. Their rules are in `elementwise`, `sums` and `choices`, and
`composites` has the steps that are written in terms of others. `whole` and `pieces` are the ways in.
"""

from spec_impl.enclosure.constants import compared_constants
from spec_impl.enclosure.intervals import TooLargeError, UnknownStepError
from spec_impl.enclosure.pieces import enclose_in_pieces
from spec_impl.enclosure.running import run_plainly
from spec_impl.enclosure.whole import Enclosure, enclose, enclose_gradients, to_tensor

__all__ = [
    "Enclosure",
    "TooLargeError",
    "UnknownStepError",
    "compared_constants",
    "enclose",
    "enclose_gradients",
    "enclose_in_pieces",
    "run_plainly",
    "to_tensor",
]
