"""RFC 6: what each mask leaves of an infinity and of a NaN."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from ml_dtypes import bfloat16

from tools.pictures.style import INK, PALE_RIGHT, PAPER, QUIET, RIGHT, RULE, WRONG, canvas

INFINITY = 0x7F80
MASKS = {"The old mask": 0x7F80, "The new mask": 0x7FFF}
VALUES = {"−∞": -np.inf, "NaN": np.nan}
FIELDS = {"sign": (0, 1), "exponent": (1, 9), "fraction": (9, 16)}


class Example(NamedTuple):
    name: str
    bits: int
    answer: bool
    is_right: bool


class Outcome(NamedTuple):
    title: str
    mask: int
    examples: list[Example]
    wrong: int  # of all the bit patterns


def measure() -> list[Outcome]:
    every = np.arange(2**16, dtype=np.uint16)
    truth = np.isinf((every.astype(np.uint32) << 16).view(np.float32))
    patterns = {name: int(np.array(value, bfloat16).view(np.uint16)) for name, value in VALUES.items()}
    outcomes = []
    for title, mask in MASKS.items():
        answers = (every & mask) == INFINITY
        right = answers == truth
        examples = [Example(name, bits, bool(answers[bits]), bool(right[bits])) for name, bits in patterns.items()]
        outcomes.append(Outcome(title, mask, examples, int(np.sum(~right))))
    return outcomes


def draw(outcomes: list[Outcome]) -> Figure:
    figure, axes = canvas(3.3)
    axes.set(xlim=(-2.6, 21.2), ylim=(12.4, -1.2))
    axes.set_axis_off()
    for top, outcome in zip((0.0, 6.8), outcomes, strict=True):
        count = f"wrong on {outcome.wrong} inputs" if outcome.wrong else "right on every input"
        axes.text(-2.6, top - 0.3, f"{outcome.title}, 0x{outcome.mask:04X}: {count}", weight="bold", size=10.5)
        for name, (first, end) in FIELDS.items():
            axes.text((_left(first) + _left(end - 1) + 1) / 2, top + 0.95, name, ha="center", color=QUIET, size=10)
        _row(axes, top + 1.3, "mask", outcome.mask, kept=0, ink=INK)
        for place, example in zip((2.7, 4.0), outcome.examples, strict=True):
            _row(axes, top + place, example.name, example.bits, kept=outcome.mask, ink=QUIET)
            verdict = f"{'✓' if example.is_right else '✗'} {str(example.answer).lower()}"
            axes.text(17.4, top + place + 0.6, verdict, va="center", color=RIGHT if example.is_right else WRONG)
    return figure


def _left(position: int) -> float:
    """The fields stand a little apart."""
    return position + 0.4 * sum(position >= end for _, end in FIELDS.values())


def _row(axes: Axes, top: float, name: str, bits: int, kept: int, ink: str) -> None:
    """The bits that `kept` selects are shaded."""
    axes.text(-0.3, top + 0.6, name, ha="right", va="center", size=10)
    for position, (bit, is_kept) in enumerate(zip(f"{bits:016b}", map(int, f"{kept:016b}"), strict=True)):
        if kept:
            face, edge = (PALE_RIGHT, RIGHT) if is_kept else (PAPER, RULE)
            axes.add_patch(Rectangle((_left(position) + 0.06, top), 0.88, 1.1, fc=face, ec=edge, lw=0.6))
        axes.text(_left(position) + 0.5, top + 0.6, bit, ha="center", va="center", color=INK if is_kept else ink)
