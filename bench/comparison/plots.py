"""Latency and bandwidth by size, as SVG with both axes logarithmic."""

import math
from collections.abc import Callable
from html import escape

from .measure import FLOOR, WEFT
from .plan import size_name
from .report import Table, contestants

WIDTH, HEIGHT = 760, 420
LEFT, RIGHT, TOP, BOTTOM = 64, 590, 40, 370
PEER_COLOURS = ["#0072b2", "#56b4e9", "#009e73", "#cc79a7", "#e69f00", "#8c6d31"]

Curves = dict[str, list[tuple[int, float]]]


def page(width: int, height: int, font_size: int, parts: list[str]) -> str:
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}"'
        f' font-family="sans-serif" font-size="{font_size}">'
    )
    return "\n".join([head, '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"])


def text(x: float, y: float, words: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def polyline(points: list[tuple[float, float]], style: str) -> str:
    return f'<polyline points="{" ".join(f"{x:.1f},{y:.1f}" for x, y in points)}" fill="none" {style}/>'


def scale(low: float, high: float, start: float, end: float) -> Callable[[float], float]:
    return lambda value: start + (end - start) * math.log(value / low) / math.log(high / low)


def stroke(name: str, place: int) -> str:
    if name == FLOOR:
        return 'stroke="#555" stroke-width="1.5" stroke-dasharray="5 4"'
    if name == WEFT:
        return 'stroke="#d55e00" stroke-width="3"'
    return f'stroke="{PEER_COLOURS[place % len(PEER_COLOURS)]}" stroke-width="1.5"'


def draw(title: str, curves: Curves) -> str:
    sizes = sorted({size for curve in curves.values() for size, _ in curve})
    values = [value for curve in curves.values() for _, value in curve]
    decades = range(math.floor(math.log10(min(values))), math.floor(math.log10(max(values))) + 2)
    x = scale(sizes[0], sizes[-1], LEFT, RIGHT)
    y = scale(10.0 ** decades[0], 10.0 ** decades[-1], BOTTOM, TOP)

    parts = [
        text((LEFT + RIGHT) / 2, TOP - 16, title),
        text((LEFT + RIGHT) / 2, HEIGHT - 10, "Bytes in a message"),
    ]
    for value in (10.0**decade for decade in decades):
        parts.append(polyline([(LEFT, y(value)), (RIGHT, y(value))], 'stroke="#ddd"'))
        parts.append(text(LEFT - 8, y(value) + 4, f"{value:g}", "end"))
    for size in [sizes[0], *sizes[1::2]]:
        parts.append(polyline([(x(size), TOP), (x(size), BOTTOM)], 'stroke="#ddd"'))
        parts.append(text(x(size), BOTTOM + 18, size_name(size)))
    # Weft is drawn last, on top.
    for place, (name, curve) in reversed(list(enumerate(curves.items()))):
        level = TOP + 10 + 22 * place
        parts.append(polyline([(x(size), y(value)) for size, value in curve], stroke(name, place)))
        parts.append(polyline([(RIGHT + 16, level), (RIGHT + 44, level)], stroke(name, place)))
        parts.append(text(RIGHT + 52, level + 4, name, "start"))
    return page(WIDTH, HEIGHT, 13, parts)


def plots(table: Table) -> dict[str, str]:
    """By the end of the file's name. There are none unless latency was measured at several sizes."""
    rows = [row for row in table["rows"] if row["operation"] == "latency" and row["series"]]
    if len(rows) < 2:
        return {}
    latency = {
        name: [(row["size"], row["series"][name]["median"]) for row in rows if name in row["series"]]
        for name in contestants(table)
    }
    bandwidth = {
        name: [(size, size / time / 1000) for size, time in curve] for name, curve in latency.items()
    }
    return {
        "latency": draw(f"{table['title']}: microseconds one way (lower is better)", latency),
        "bandwidth": draw(f"{table['title']}: GB/s (higher is better)", bandwidth),
    }
