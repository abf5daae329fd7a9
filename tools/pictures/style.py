"""One look for the pictures: narrow enough for a phone, and light or dark with the page."""

import io
import re
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

PAPER, INK, QUIET, RULE = "#ffffff", "#1f2328", "#5a6270", "#d5dae1"
RIGHT, WRONG = "#1a5fb4", "#c2410c"
PALE_RIGHT, PALE_DOUBT, PALE_WRONG = "#dbe9fb", "#fbe8b0", "#f7b99a"
_IN_THE_DARK = {
    PAPER: "#1e2129",
    INK: "#e6e9ef",
    QUIET: "#a4acbb",
    RULE: "#3b4150",
    RIGHT: "#8ab8f5",
    WRONG: "#ff9d66",
    PALE_RIGHT: "#263c5c",
    PALE_DOUBT: "#46401f",
    PALE_WRONG: "#963f15",
}

WIDTH = 4.6  # inches
SETTINGS: Any = {
    "svg.fonttype": "none",  # text stays text
    "svg.hashsalt": "opspec",  # the same data give the same file
    "font.size": 11,
    "figure.facecolor": PAPER,
    "axes.facecolor": PAPER,
    "axes.edgecolor": QUIET,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.color": INK,
    "xtick.color": QUIET,
    "ytick.color": QUIET,
    "grid.color": RULE,
    "legend.frameon": False,
}
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def canvas(height: float) -> tuple[Figure, Axes]:
    figure = Figure((WIDTH, height), layout="constrained")
    return figure, figure.add_subplot()


def power(base: int, exponent: int) -> str:
    return f"{base}{str(exponent).translate(_RAISED)}" if exponent else "1"


def svg(figure: Figure, description: str) -> str:
    """Returns the figure's SVG, with each colour as a variable that the reader's theme sets."""
    file = io.StringIO()
    figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None, "Description": description})
    text = re.sub(r"font-family: [^;\"]+", "font-family: system-ui, sans-serif", file.getvalue())
    text = re.sub(r"(\d\.\d\d)\d+(?=[ \"\n])", r"\1", re.sub(r" +\n", "\n", text))
    for light in _IN_THE_DARK:
        text = text.replace(light, f"var(--{light[1:]}, {light})")
    dark = " ".join(f"--{light[1:]}: {colour};" for light, colour in _IN_THE_DARK.items())
    return text.replace("</style>", f" @media (prefers-color-scheme: dark) {{ svg {{ {dark} }} }}</style>", 1)
