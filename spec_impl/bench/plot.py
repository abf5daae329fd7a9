"""Results as a picture: every ratio to torch eager, on one logarithmic axis."""

import io
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from spec_impl.bench.operands import LAYOUTS
from spec_impl.bench.peers import TORCH
from spec_impl.bench.results import Results, Row

_MARKERS = "osD^v<>"


def plot(results: Results, file_format: str) -> bytes:
    headline, dtypes = ([row for row in results.of(suite) if row.ratio] for suite in ("headline", "dtypes"))
    panels = [(draw, rows) for draw, rows in ((_draw_headline, headline), (_draw_dtypes, dtypes)) if rows]
    lines = [len({row.kernel for row in rows}) + 4 for _, rows in panels] or [1]
    figure = Figure(figsize=(8, 1 + 0.28 * sum(lines)), layout="constrained")
    figure.suptitle(results.hardware, fontsize="medium")
    figure.supxlabel(f"Our time ÷ that of torch {results.torch}; left of 1 is faster", fontsize="medium")
    column = figure.subplots(len(lines), sharex=True, squeeze=False, height_ratios=lines)[:, 0]
    for axes, (draw, rows) in zip(column, panels, strict=False):
        labels = draw(axes, rows)
        axes.set_yticks(range(len(labels)), labels)
        axes.set(xscale="log", ylim=(len(labels) - 0.5, -0.5))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.tick_params(labelbottom=True)
        axes.axvline(1, color="black", linewidth=1)
        axes.grid(axis="x", which="both", alpha=0.2)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    picture = io.BytesIO()
    with rc_context({"svg.fonttype": "none"}):  # text as text keeps the file small
        figure.savefig(picture, format=file_format)
    return picture.getvalue()


def _draw_headline(axes: Any, rows: list[Row]) -> list[str]:
    labels = list(dict.fromkeys(f"{row.kernel}, {row.dtype}" for row in rows))
    for power, marker in zip(sorted({row.power for row in rows}), _MARKERS, strict=False):
        chosen = [row for row in rows if row.power == power]
        low, middle, high = zip(*(row.ratios[TORCH] for row in chosen), strict=True)
        heights = [labels.index(f"{row.kernel}, {row.dtype}") for row in chosen]
        (points,) = axes.plot(middle, heights, marker, label=f"2^{power} elements")
        axes.hlines(heights, low, high, color=points.get_color())
    axes.set_title("Headline kernels, with their quartiles", loc="left", fontsize="medium")
    return labels


def _draw_dtypes(axes: Any, rows: list[Row]) -> list[str]:
    labels = list(dict.fromkeys(row.kernel for row in rows))
    for number, (layout, marker) in enumerate(zip(LAYOUTS, _MARKERS, strict=False)):
        chosen = [row for row in rows if row.layout == layout]
        heights = [labels.index(row.kernel) + (number - 1.5) / 6 for row in chosen]
        axes.plot([row.ratio for row in chosen], heights, marker, markersize=3, label=layout)
    axes.set_title(f"A point for each dtype, at 2^{rows[0].power} elements", loc="left", fontsize="medium")
    return labels
