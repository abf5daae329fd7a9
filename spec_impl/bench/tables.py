"""Results as Markdown, which reads as well in a terminal as on the page of benchmarks."""

import re
from collections.abc import Callable, Iterable, Sequence
from statistics import geometric_mean

from spec_impl.bench.operands import LAYOUTS
from spec_impl.bench.peers import COMPILED, COPY, NUMPY, OURS, TORCH
from spec_impl.bench.results import Results, Row, mean_ratio

_NONE = "–"


def sections(results: Results) -> dict[str, str]:
    """The setting, a table for each suite that was run, and a summary."""
    tables = {
        "headline": _beside_peers,
        "calls": _beside_peers,
        "operators": _with_means,
        "rows": _by_dtype,
        "layers": _by_dtype,
        "layouts": _by_size,
        "dtypes": _by_layout,
        "casts": _by_layout,
        "gradients": _by_dtype,
        "contraction": _beside_peers,
        "reductions": _by_dtype,
        "worst-case": _beside_peers,
        "first-call": _first_calls,
    }
    setting = (
        f"{results.hardware}, torch {results.torch}.\n"
        f"Ratios are our time ÷ the peer's: the median of {results.rounds} rounds. Any brackets hold the quartiles."
    )
    found = {"setting": setting} | {
        suite: table(rows) for suite, table in tables.items() if (rows := results.of(suite))
    }
    return found | {"summary": _summary(results)} if results.groups() else found


def updated_page(page: str, results: Results) -> str:
    """The page, with each section that was measured put between its `<!-- bench: NAME -->` and `<!-- /bench -->`."""
    fresh = sections(results)

    def replace(found: re.Match[str]) -> str:
        return f"{found[1]}\n\n{fresh[found[2]]}\n\n{found[3]}" if found[2] in fresh else found[0]

    return re.sub(r"(<!-- bench: (\S+) -->).*?(<!-- /bench -->)", replace, page, flags=re.DOTALL)


def _beside_peers(rows: Sequence[Row]) -> str:
    columns: dict[str, Callable[[Row], str]] = {
        "Kernel": _title,
        "Size": lambda row: f"2^{row.power}",
        "Time": lambda row: _duration(row.seconds[OURS]),
        "÷ torch": _with_spread,
        "Target": lambda row: f"{row.target:.2f}{' missed' if row.is_miss else ''}" if row.target else _NONE,
    }
    cells = {heading: [cell(row) for row in rows] for heading, cell in columns.items()}
    for peer in (COMPILED, NUMPY, COPY):
        cells[f"÷ {peer}"] = [_number(row.ratios[peer][1] if peer in row.ratios else None) for row in rows]
    filled = {heading: column for heading, column in cells.items() if set(column) != {_NONE}}
    return _table(list(filled), zip(*filled.values(), strict=True))


def _with_means(rows: Sequence[Row]) -> str:
    means = []
    for peer in (TORCH, COMPILED):
        if ratios := [row.ratios[peer][1] for row in rows if peer in row.ratios]:
            means.append(f"Beside {peer}, the geometric mean of {len(ratios)} is {_number(geometric_mean(ratios))}.")
    return f"{_beside_peers(rows)}\n\n{' '.join(means)}"


def _summary(results: Results) -> str:
    def line(group: str, rows: Sequence[Row]) -> list[str]:
        worst = max(rows, key=lambda row: row.ratio or 0)
        where = _title(worst) if worst.layout == LAYOUTS[0] else f"{_title(worst)}, {worst.layout}"
        missed = str(sum(row.is_miss for row in rows)) if any(row.target for row in rows) else _NONE
        mean, power = _number(mean_ratio(rows)), f"2^{rows[0].power}"
        return [group, power, str(len(rows)), mean, missed, f"{_number(worst.ratio)}: {where}"]

    groups = results.groups()
    headings = ["Kernels", "Size", "Cases", "Geometric mean", "Over their target", "Slowest"]
    return _table(headings, map(line, groups, groups.values()))


def _by_size(rows: Sequence[Row]) -> str:
    return _crossed(rows, lambda row: f"{_title(row)}, {row.layout}", lambda row: f"2^{row.power}")


def _by_dtype(rows: Sequence[Row]) -> str:
    return _crossed(rows, lambda row: f"`{row.kernel}`", lambda row: row.dtype)


def _crossed(rows: Sequence[Row], line: Callable[[Row], str], column: Callable[[Row], str]) -> str:
    lines = ([title, *map(_with_spread, group)] for title, group in _grouped(rows, line).items())
    return _table(["÷ torch", *_grouped(rows, column)], lines)


def _by_layout(rows: Sequence[Row]) -> str:
    layouts = [layout for layout in LAYOUTS if any(row.layout == layout for row in rows)]

    def line(title: str, group: Sequence[Row]) -> list[str]:
        means = (mean_ratio(row for row in group if row.layout == layout) for layout in layouts)
        worst = max(group, key=lambda row: row.ratio or 0)
        where = [worst.kernel, worst.dtype] if group is rows else [worst.dtype]
        if len(layouts) > 1:
            where.append(worst.layout)
        misses = f"{sum(row.is_miss for row in group)} of {sum(row.ratio is not None for row in group)}"
        return [title, *map(_number, means), misses, f"{_number(worst.ratio)}: {', '.join(where)}"]

    groups = {**_grouped(rows, lambda row: f"`{row.kernel}`"), "All": rows}
    sizes = " and ".join(f"2^{power}" for power in sorted({row.power for row in rows}))
    headings = [f"÷ torch at {sizes}", *layouts, "Missed", "Worst"]
    compared = sum(row.ratio is not None for row in rows)
    mean = f"The geometric mean of all {compared} ratios is {_number(mean_ratio(rows))}."
    return f"{_table(headings, map(line, groups, groups.values()))}\n\n{mean}"


def _first_calls(rows: Sequence[Row]) -> str:
    lines = ([_title(row), *(f"{row.seconds[step]:.2f} s" for step in ("import", "call"))] for row in rows)
    return _table(["Kernel", "Import", "First call"], lines)


def _grouped(rows: Iterable[Row], key: Callable[[Row], str]) -> dict[str, Sequence[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return dict(groups)


def _title(row: Row) -> str:
    return f"`{row.kernel}`, {row.dtype}"


def _number(ratio: float | None) -> str:
    return _NONE if ratio is None else f"{ratio:.3f}" if ratio < 0.01 else f"{ratio:.2f}"


def _with_spread(row: Row) -> str:
    return "{1} ({0}–{2})".format(*map(_number, row.ratios[TORCH])) if row.ratio else _NONE


def _duration(seconds: float) -> str:
    return f"{seconds * 1e6:.1f} µs" if seconds < 1e-3 else f"{seconds * 1e3:.2f} ms"


def _table(headings: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    body = list(lines)
    widths = [max(map(len, column)) for column in zip(headings, *body, strict=True)]
    rule = ["-" * width for width in widths]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in (headings, rule, *body))
