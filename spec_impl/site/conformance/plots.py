"""Small plots of error against input. They are inline SVG, which takes its colours from the page."""

import math
import re
from collections.abc import Iterable

from spec_impl.results import Build, Measurement
from spec_impl.results.accuracy import position

_WIDTH, _HEIGHT = 340, 70
_LEFT, _TOP, _BOTTOM = 34, 6, 56
_GAP = 14  # between the negative inputs and the positive
_LEAST, _MOST = 1 / 8, 100  # ULP. An error outside these is drawn at the edge, and a greater one in red.
# Each is shown if those before it leave room.
_TICKS = {1: "1", 1e30: "1e30", 1e-30: "1e−30", 100: "100", 0.01: "0.01", 1e4: "1e4", 1e-4: "1e−4"}
_CHARACTER = 6  # the width of one in a label, at most
_RING = 3.5


def plots(measurements: Iterable[Measurement]) -> dict[Build, str]:
    """They share both axes, so that they can be compared."""
    curves = {item.run.build: _worst_first(item) for item in measurements if item.curve}
    if not curves:
        return {}
    axes = _Axes([point for curve in curves.values() for point in curve])
    frame = axes.frame()
    opening = f'<svg class="plot" viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="Error against input">'
    return {build: f"{opening}{frame}{axes.bars(own)}{axes.ring(*own[0])}</svg>" for build, own in curves.items()}


def _worst_first(item: Measurement) -> list[tuple[float, float]]:
    """The curve, after the point of the figure itself. A sweep may have found that at an input that the curve lacks."""
    first = re.match(r"\w+\((-?[\d.]+(?:e[+-]?\d+)?)[,)]", item.call)
    if first and 0 < abs(float(first[1])) < math.inf:
        return [(float(first[1]), item.worst_ulp), *item.curve]
    return sorted(item.curve, key=lambda point: -point[1])


class _Axes:
    def __init__(self, points: list[tuple[float, float]]) -> None:
        self._signs = sorted({math.copysign(1, value) for value, _ in points})
        sizes = [abs(value) for value, _ in points]
        self._sizes = min(*sizes, 0.5), max(*sizes, 2)
        self._ceiling = min(max(2, *(error for _, error in points)), _MOST)

    def bars(self, curve: Iterable[tuple[float, float]]) -> str:
        paths = {"plot__bars": "", "plot__bars plot__beyond": ""}
        for value, error in sorted(curve, key=lambda point: point[0]):
            look = "plot__bars plot__beyond" if error > _MOST else "plot__bars"
            paths[look] += f"M{self._x(value):.0f} {_BOTTOM}V{self._y(error):.1f}"
        return "".join(f'<path class="{look}" d="{path}"/>' for look, path in paths.items() if path)

    def ring(self, value: float, error: float) -> str:
        place = f'cx="{self._x(value):.0f}" cy="{self._y(error):.1f}" r="{_RING}"'
        return f'<circle class="plot__worst" {place}><title>The worst, at {value:.6g}</title></circle>'

    def frame(self) -> str:
        top = f"≥{_MOST}" if self._ceiling == _MOST else f"{round(self._ceiling, 1 if self._ceiling < 10 else 0):g}"
        parts = [
            f'<path class="plot__axis" d="M{_LEFT} {_BOTTOM}H{_WIDTH}"/>',
            f'<path class="plot__half" d="M{_LEFT} {self._y(0.5):.1f}H{_WIDTH}"/>',
            f'<text class="plot__error" x="{_LEFT - 4}" y="{self._y(0.5) + 3:.0f}">0.5</text>',
            f'<text class="plot__error" x="{_LEFT - 4}" y="{_TOP + 3}">{top}</text>',
        ]
        taken: list[tuple[float, float]] = []  # the middle of each label, and half its width
        for size in (size for size in _TICKS if self._sizes[0] <= size <= self._sizes[1]):
            for sign in self._signs:
                label = f"{'−' if sign < 0 else ''}{_TICKS[size]}"
                x, half = self._x(sign * size), (len(label) + 1) * _CHARACTER / 2
                if x + half <= _WIDTH and all(abs(x - other) >= half + its_half for other, its_half in taken):
                    taken.append((x, half))
                    parts.append(f'<text x="{x:.0f}" y="{_HEIGHT - 3}">{label}</text>')
        return "".join(parts)

    def _x(self, value: float) -> float:
        least, greatest = map(position, self._sizes)
        along = (position(abs(value)) - least) / (greatest - least)
        half = self._signs.index(math.copysign(1, value))
        width = (_WIDTH - _LEFT) / len(self._signs)
        return _LEFT + _GAP / 2 + half * width + (1 - along if value < 0 else along) * (width - _GAP)

    def _y(self, error: float) -> float:
        height = math.log(min(max(error, _LEAST), self._ceiling) / _LEAST) / math.log(self._ceiling / _LEAST)
        return _BOTTOM - 1 - height * (_BOTTOM - 1 - _TOP)
