"""Measured error against the input, as a picture."""

import importlib.util
import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from spec_impl.errors import UsageError
from spec_impl.results import Accuracy, Report, grouped, printable
from spec_impl.results.accuracy import position

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FORMATS = ("svg", "png")
_MOST_PANELS = 24


def require_plottable(path: Path) -> None:
    if _format(path) not in _FORMATS:
        raise UsageError(f"cannot tell which kind of picture {path.name} is", "end its name in .svg or .png")
    if not importlib.util.find_spec("matplotlib"):
        raise UsageError("--plot needs matplotlib", "install it, or opspec's extra `plot`")


def to_picture(report: Report, path: Path) -> bytes:
    """A panel for each output of each operator. If there are many, those with the largest errors."""
    import matplotlib
    from matplotlib.figure import Figure

    panels = list(
        grouped((item for item in report.accuracy if item.curve), lambda item: (item.op, item.output)).values()
    )
    if not panels:
        raise UsageError(
            "there is nothing to plot: no result was rounded", "select a real, rounded, elementwise operator"
        )
    worst = sorted(panels, key=lambda records: -max(item.worst_ulp for item in records))[:_MOST_PANELS]
    panels = [records for records in panels if records in worst]
    columns = min(len(panels), 2)
    rows = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(6.4 * columns, 3.4 * rows + 0.4), layout="constrained")
    figure.suptitle(printable(report.title), parse_math=False)
    for number, records in enumerate(panels, start=1):
        _draw(figure.add_subplot(rows, columns, number), records)
    with matplotlib.rc_context({"svg.hashsalt": "opspec", "svg.fonttype": "none"}):
        figure.savefig(
            picture := io.BytesIO(), format=_format(path), metadata={"Date": None} if _format(path) == "svg" else None
        )
    return picture.getvalue()


def _draw(axes: "Axes", records: Sequence[Accuracy]) -> None:
    for record in records:
        errors = [min(max(error, 1 / 16), 1e18) for _, error in record.curve]
        label = f"{record.dtype}: {record.figure}"
        axes.plot([position(value) for value, _ in record.curve], errors, ".", markersize=4, label=label)
    ticks = [sign * size for sign in (-1, 1) for size in (1e-30, 0.01, 1, 100, 1e30)]
    axes.set_xticks(
        list(map(position, ticks)), [f"{tick:g}".replace("-", "−").replace("+", "") for tick in ticks], fontsize=7
    )
    axes.axhline(0.5, color="grey", linewidth=0.6, linestyle="--")
    axes.set(title=f"{records[0].op}, {records[0].subject}", yscale="log", ylabel="worst error in ULP")
    axes.set_xlabel(next(iter(records[0].inputs), "x"))
    axes.legend(fontsize=8)


def _format(path: Path) -> str:
    return path.suffix.lower().removeprefix(".")
