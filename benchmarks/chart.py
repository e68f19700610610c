"""The headline figures as bars, in SVG."""

import statistics

from benchmarks.targets import Result

_PANELS = (
    ("billing", "runs_per_s", "Exactly-once billing, runs a second (bare- has no scheduler)"),
    ("drain", "runs_per_s", "Drain with one worker, runs a second (more is better)"),
    ("burst", "p99_lag_ms", "10,000 due at once, p99 start lag in ms (less is better)"),
    ("idle", "median_lag_ms", "One idle schedule, median start lag in ms (less is better)"),
)
_OURS = ("pgsched", "asyncpg", "session")  # how the names of its contenders begin
_WIDTH, _LEFT, _LONGEST, _ROW = 760, 150, 470, 22


def draw(results: dict[str, Result]) -> str:
    """A bar is the median, and its line runs from the lowest round to the highest."""
    shapes, y = [], 0
    for scenario, figure, title in _PANELS:
        if (result := results.get(scenario)) is None:
            continue
        bars = {name: values for name in result.samples if (values := result.values(name, figure))}
        if not bars:
            continue
        unit = _LONGEST / max(map(max, bars.values()))
        y += 32
        shapes.append(f'<text x="16" y="{y}" font-weight="bold">{title}</text>')
        medians = {name: statistics.median(values) for name, values in bars.items()}
        for name in sorted(bars, key=medians.__getitem__, reverse=figure == "runs_per_s"):
            y += _ROW
            middle = medians[name]
            low, high = _LEFT + min(bars[name]) * unit, _LEFT + max(bars[name]) * unit
            colour = "#2563eb" if name.startswith(_OURS) else "#a8b0bb"
            label = "more than " * result.was_cut_off(name) + f"{middle:,.{int(middle < 100)}f}"
            shapes += [
                f'<text x="{_LEFT - 8}" y="{y}" text-anchor="end">{name}</text>',
                f'<rect x="{_LEFT}" y="{y - 12}" width="{max(1, middle * unit):.1f}" height="15" '
                f'fill="{colour}"/>',
                f'<path d="M{low:.1f} {y - 4.5}H{high:.1f}" stroke="#111"/>',
                f'<text x="{high + 6:.1f}" y="{y}">{label}</text>',
            ]
        y += 8
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {y + 12}" role="img" '
            'font-family="sans-serif" font-size="13" fill="#111">',
            "<title>pgsched beside its peers</title>",
            '<rect width="100%" height="100%" fill="#fff"/>',
            *shapes,
            "</svg>\n",
        ]
    )
