"""Results as a picture: every ratio to the fastest peer, on one logarithmic axis."""

import io

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from spec_impl.bench.results import Results, Row, mean_ratio

# These can be read on a light page and on a dark one, so the picture needs no background.
_INK, _POINT, _MEAN = "#808080", "#3d8fd1", "#e8762c"
_INKED = ("text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color")


def plot(results: Results, file_format: str) -> bytes:
    groups = results.groups() or _by_suite(results)
    picture = io.BytesIO()
    # Text as text keeps the file small.
    with rc_context({"svg.fonttype": "none", "font.size": 11, **dict.fromkeys(_INKED, _INK)}):  # type: ignore[arg-type]
        figure = Figure(figsize=(6, 1.4 + 0.36 * len(groups)), layout="constrained")
        figure.suptitle(results.hardware, fontsize="medium")
        figure.supxlabel(f"Time ÷ the fastest peer's (torch {results.torch}); left of 1 is faster", fontsize="medium")
        axes = figure.subplots()
        for line, rows in enumerate(groups.values()):
            heights = np.linspace(line - 0.3, line + 0.3, len(rows) + 2)[1:-1]
            axes.plot([row.ratio() or 1 for row in rows], heights, ".", color=_POINT, markersize=3)
            axes.plot([mean_ratio(rows) or 1] * 2, [line - 0.4, line + 0.4], color=_MEAN, linewidth=2.5)
        axes.set_yticks(range(len(groups)), list(groups))
        axes.set(xscale="log", ylim=(max(len(groups), 1) - 0.5, -0.5))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.axvline(1, color=_INK, linewidth=1)
        figure.savefig(picture, format=file_format, transparent=True)
    return picture.getvalue()


def _by_suite(results: Results) -> dict[str, list[Row]]:
    """For a run that has no line of the summary."""
    compared = [row for row in results.rows if row.fastest]
    return {
        suite: [row for row in compared if row.suite == suite] for suite in dict.fromkeys(r.suite for r in compared)
    }
