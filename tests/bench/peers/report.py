"""Tables in Markdown, and the plot."""

import math
import statistics
from collections.abc import Mapping

from .governors import Entrant
from .load import Figures

Results = Mapping[Entrant, list[Figures]]

PLOTTED = "Memory back, s"
TICKS = (0.01, 0.1, 1, 10, 100)
LEFT, DECADE, TOP, ROW = 170, 130, 64, 30
COLOURS = ("#0b62a4", "#d9730d")


def number(value: float) -> str:
    if value == int(value) or abs(value) >= 100:
        return f"{value:.0f}"
    return f"{value:.1f}" if abs(value) >= 10 else f"{value:.2f}" if abs(value) >= 0.1 else f"{value:.3f}"


def known(runs: list[Figures], title: str) -> list[float]:
    """Nothing, unless it happened in every run."""
    values = [value for run in runs if (value := run[title]) is not None]
    return values if len(values) == len(runs) else []


def cell(values: list[float]) -> str:
    if not values:
        return "never"
    low, middle, high = map(number, (min(values), statistics.median(values), max(values)))
    return middle if low == high else f"{middle} ({low} to {high})"


def table_head(run: Figures) -> str:
    return f"| Governor | Runs | {' | '.join(run)} |\n|{'---|' * (2 + len(run))}"


def table_row(entrant: Entrant, runs: list[Figures]) -> str:
    return f"| {entrant} | {len(runs)} | {' | '.join(cell(known(runs, title)) for title in runs[0])} |"


def position(seconds: float) -> float:
    return round(LEFT + DECADE * math.log10(max(seconds / TICKS[0], 1)), 1)


def text(x: float, y: float, words: object, anchor: str = "start", colour: str = "#222") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{words}</text>'


def marks(runs: list[Figures], y: float, colour: str) -> list[str]:
    values = known(runs, PLOTTED)
    if not values:
        return [text(position(TICKS[-1]) + 8, y + 4, "never", colour=colour)]
    lossy = any(run["Leaker killed"] or run["Siblings killed"] for run in runs)
    low, middle, high = map(position, (min(values), statistics.median(values), max(values)))
    return [
        f'<path d="M{low} {y}H{high}" stroke="{colour}" stroke-width="2"/>',
        f'<circle cx="{middle}" cy="{y}" r="4" stroke="{colour}" fill="{"#fff" if lossy else colour}"/>',
    ]


def plot(cases: Mapping[str, Results]) -> str:
    """The time until the memory is back, for each of the cases."""
    entrants = list(next(iter(cases.values())))
    width, bottom = position(TICKS[-1]) + 60, TOP + ROW * len(entrants)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + 30}" '
        'font-family="sans-serif" font-size="13"><rect width="100%" height="100%" fill="#fff"/>',
        text(LEFT, 22, "From the crossing until the leaker's memory is back: median and range"),
        text(position(TICKS[-1]), 46, "Hollow: a process was killed", "end"),
    ]
    for tick in TICKS:
        parts += [f'<path d="M{position(tick)} {TOP}V{bottom}" stroke="#ddd"/>']
        parts += [text(position(tick), bottom + 18, f"{tick} s", "middle")]
    for row, entrant in enumerate(entrants):
        parts += [text(LEFT - 14, TOP + ROW * row + 19, entrant, "end")]
    for index, (name, results) in enumerate(cases.items()):
        parts += [text(LEFT + 70 * index, 46, f"● {name}", colour=COLOURS[index])]
        for row, entrant in enumerate(entrants):
            parts += marks(results[entrant], TOP + ROW * row + 9 + 12 * index, COLOURS[index])
    return "\n".join([*parts, "</svg>\n"])
