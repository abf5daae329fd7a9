"""Small plots of error against input. They are inline SVG, which takes its colours from the page."""

import math
from collections.abc import Iterable

from spec_impl.results import Build, Measurement
from spec_impl.results.accuracy import position

_WIDTH, _HEIGHT = 340, 70
_LEFT, _TOP, _BOTTOM = 34, 5, 56
_GAP = 14  # between the negative inputs and the positive
_LEAST, _MOST = 1 / 8, 100  # ULP. An error outside these is drawn at the edge, and a greater one in red.
# Each is shown if those before it leave room.
_TICKS = {1: "1", 1e30: "1e30", 1e-30: "1e−30", 100: "100", 0.01: "0.01", 1e4: "1e4", 1e-4: "1e−4"}
_LABEL_WIDTH = 30


def plots(measurements: Iterable[Measurement]) -> dict[Build, str]:
    """They share both axes, so that they can be compared."""
    drawn = [item for item in measurements if item.curve]
    if not drawn:
        return {}
    axes = _Axes([point for item in drawn for point in item.curve])
    frame = axes.frame()
    opening = f'<svg class="plot" viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="Error against input">'
    return {item.run.build: f"{opening}{frame}{axes.bars(item.curve)}</svg>" for item in drawn}


class _Axes:
    def __init__(self, points: list[tuple[float, float]]) -> None:
        self._signs = sorted({math.copysign(1, value) for value, _ in points})
        sizes = [abs(value) for value, _ in points]
        self._sizes = min(*sizes, 0.5), max(*sizes, 2)
        self._ceiling = min(max(2, *(error for _, error in points)), _MOST)

    def bars(self, curve: Iterable[tuple[float, float]]) -> str:
        paths = {"plot__bars": "", "plot__bars plot__beyond": ""}
        for value, error in curve:
            look = "plot__bars plot__beyond" if error > _MOST else "plot__bars"
            paths[look] += f"M{self._x(value):.0f} {_BOTTOM}V{self._y(error):.1f}"
        return "".join(f'<path class="{look}" d="{path}"/>' for look, path in paths.items() if path)

    def frame(self) -> str:
        top = f"≥{_MOST}" if self._ceiling == _MOST else f"{self._ceiling:.2g}"
        parts = [
            f'<path class="plot__axis" d="M{_LEFT} {_BOTTOM}H{_WIDTH}"/>',
            f'<path class="plot__half" d="M{_LEFT} {self._y(0.5):.1f}H{_WIDTH}"/>',
            f'<text class="plot__error" x="{_LEFT - 4}" y="{self._y(0.5) + 3:.0f}">0.5</text>',
            f'<text class="plot__error" x="{_LEFT - 4}" y="{_TOP + 3}">{top}</text>',
        ]
        taken: list[float] = []
        for size in (size for size in _TICKS if self._sizes[0] <= size <= self._sizes[1]):
            for sign in self._signs:
                x = min(max(self._x(sign * size), _LEFT), _WIDTH - _LABEL_WIDTH / 2)
                if all(abs(x - other) >= _LABEL_WIDTH for other in taken):
                    taken.append(x)
                    parts.append(f'<text x="{x:.0f}" y="{_HEIGHT - 3}">{"−" if sign < 0 else ""}{_TICKS[size]}</text>')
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
