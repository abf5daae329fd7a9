"""Results as Markdown, which reads as well in a terminal as on the page of benchmarks."""

import re
from collections.abc import Callable, Iterable, Sequence

from spec_impl.bench.cases import MEAN_TARGETS
from spec_impl.bench.names import COMPILED, COPY, OURS, PEERS, TORCH
from spec_impl.bench.operands import LAYOUTS
from spec_impl.bench.results import Results, Row, mean_ratio

_NONE = "–"


def sections(results: Results) -> dict[str, str]:
    """The setting, a table for each suite that was run, and a summary."""
    tables = {"dtypes": _by_layout, "casts": _by_layout, "first-call": _first_calls}
    found = {"setting": _setting(results)}
    for suite, rows in _grouped(results.rows, lambda row: row.suite).items():
        found[suite] = tables.get(suite, _by_case)(rows)
    return found | {"summary": _summary(results)} if results.groups() else found


def updated_page(page: str, results: Results) -> str:
    """The page, with each section that was measured put between its `<!-- bench: NAME -->` and `<!-- /bench -->`."""
    fresh = sections(results)

    def replace(found: re.Match[str]) -> str:
        return f"{found[1]}\n\n{fresh[found[2]]}\n\n{found[3]}" if found[2] in fresh else found[0]

    return re.sub(r"(<!-- bench: (\S+) -->).*?(<!-- /bench -->)", replace, page, flags=re.DOTALL)


def _setting(results: Results) -> str:
    lines = [
        f"{results.hardware}, torch {results.torch}.",
        f"Ratios are our time ÷ the peer's: the median of {results.rounds} rounds. Any brackets hold the quartiles.",
    ]
    if failed := [row for row in results.rows if TORCH in row.ratios and COMPILED in row.absent]:
        lines.append(f"{COMPILED} failed in {len(failed)} of the cases. The first error: {failed[0].absent[COMPILED]}")
    elif not any(COMPILED in row.ratios or COMPILED in row.absent for row in results.rows):
        lines.append(f"{COMPILED} was not timed. It needs `--compile`, and on a CPU a C++ compiler.")
    return "\n".join(lines)


def _by_case(rows: Sequence[Row]) -> str:
    cells = {
        "Kernel": [_title(row) for row in rows],
        "Size": [_size(row) for row in rows],
        "Time": [_duration(row.seconds[OURS]) for row in rows],
        "÷ fastest": [_with_spread(row) for row in rows],
        "Fastest": [row.fastest or _NONE for row in rows],
        **{f"÷ {peer}": [_number(row.ratio(peer)) for row in rows] for peer in (*PEERS, COPY)},
        "Target": [_targets(row) for row in rows],
    }
    filled = {heading: column for heading, column in cells.items() if set(column) != {_NONE}}
    return f"{_table(list(filled), zip(*filled.values(), strict=True))}\n\n{_means(rows)}"


def _means(rows: Sequence[Row]) -> str:
    means = []
    for peer in (None, *PEERS):
        if count := sum(row.ratio(peer) is not None for row in rows):
            means.append(f"{_number(mean_ratio(rows, peer))} beside {peer or 'the fastest peer'} (of {count})")
    return f"Geometric means: {', '.join(means) or _NONE}."


def _summary(results: Results) -> str:
    def line(group: str, rows: Sequence[Row]) -> list[str]:
        fastest, eager, copy = (_number(mean_ratio(rows, peer)) for peer in (None, TORCH, COPY))
        if group in MEAN_TARGETS and results.device == "cpu" and any(row.target for row in rows):
            eager += f", target {MEAN_TARGETS[group]:.2f}"
        wins = [
            f"{peer} {sum(row.fastest == peer for row in rows)} of {timed}"
            for peer in PEERS
            if (timed := sum(peer in row.ratios for row in rows))
        ]
        return [group, str(len(rows)), fastest, eager, copy, ", ".join(wins), _misses(rows), _slowest(rows)]

    groups = results.groups()
    headings = [
        "Kernels",
        "Cases",
        "÷ fastest",
        "÷ torch",
        "÷ copy",
        "Fastest, of the cases it had",
        "Missed",
        "Slowest",
    ]
    return _table(headings, map(line, groups, groups.values()))


def _by_layout(rows: Sequence[Row]) -> str:
    layouts = [layout for layout in LAYOUTS if any(row.layout == layout for row in rows)]

    def line(title: str, group: Sequence[Row]) -> list[str]:
        means = [mean_ratio(row for row in group if row.layout == layout) for layout in layouts]
        means += [mean_ratio(group, peer) for peer in (TORCH, COPY)]
        return [title, *map(_number, means), _misses(group), _slowest(group)]

    groups = {**_grouped(rows, lambda row: f"`{row.kernel}`"), "All": rows}
    headings = ["÷ fastest", *layouts, "÷ torch", "÷ copy", "Missed", "Slowest"]
    return f"{_table(headings, map(line, groups, groups.values()))}\n\n{_means(rows)}"


def _misses(rows: Sequence[Row]) -> str:
    judged = [row for row in rows if row.target and TORCH in row.ratios]
    return f"{sum(bool(row.missed) for row in judged)} of {len(judged)}" if judged else _NONE


def _slowest(rows: Sequence[Row]) -> str:
    row = max(rows, key=lambda row: row.ratio() or 0)
    return f"{_number(row.ratio())} × {row.fastest}: {_title(row)}, {_size(row)}" if row.fastest else _NONE


def _first_calls(rows: Sequence[Row]) -> str:
    lines = ([_title(row), *(f"{row.seconds[step]:.2f} s" for step in ("import", "call"))] for row in rows)
    return _table(["Kernel", "Import", "First call"], lines)


def _grouped(rows: Iterable[Row], key: Callable[[Row], str]) -> dict[str, Sequence[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return dict(groups)


def _title(row: Row) -> str:
    return f"`{row.kernel}`, {row.dtype}" + ("" if row.layout == LAYOUTS[0] else f", {row.layout}")


def _size(row: Row) -> str:
    return "×".join(map(str, row.odd_shape)) or f"2^{row.power}"


def _targets(row: Row) -> str:
    targets = (f"{limit:.2f} × {peer}{' missed' if peer in row.missed else ''}" for peer, limit in row.targets.items())
    return ", ".join(targets) or _NONE


def _number(ratio: float | None) -> str:
    return _NONE if ratio is None else f"{ratio:.3f}" if ratio < 0.01 else f"{ratio:.2f}"


def _with_spread(row: Row) -> str:
    return "{1} ({0}–{2})".format(*map(_number, row.ratios[row.fastest])) if row.fastest else _NONE


def _duration(seconds: float) -> str:
    return f"{seconds * 1e6:.1f} µs" if seconds < 1e-3 else f"{seconds * 1e3:.2f} ms"


def _table(headings: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    body = list(lines)
    widths = [max(map(len, column)) for column in zip(headings, *body, strict=True)]
    rule = ["-" * width for width in widths]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in (headings, rule, *body))
