"""The sweep's ratios as SVG: a row for each operation, and a column for each layout and size."""

import math

from .plan import size_name
from .plots import page, text
from .report import Table
from .sweep import LAYOUTS, SIZES

CELL_WIDTH, CELL_HEIGHT, GAP = 32, 17, 10
LEFT, TOP = 140, 62
# Colours that most eyes tell apart, at full strength for a factor of three.
FASTER, SLOWER, FULL_STRENGTH = (67, 147, 195), (214, 96, 77), 3


def colour(ratio: float) -> str:
    strength = min(abs(math.log(ratio, FULL_STRENGTH)), 1)
    full = FASTER if ratio < 1 else SLOWER
    return "#" + "".join(f"{round(255 + (part - 255) * strength):02x}" for part in full)


def label_of(ratio: float) -> str:
    return f"{ratio:.2f}".lstrip("0") if ratio < 10 else f"{ratio:.0f}"


def cell(x: float, y: float, ratio: float) -> str:
    box = f'<path d="M{x} {y}h{CELL_WIDTH}v{CELL_HEIGHT}H{x}" fill="{colour(ratio)}"/>'
    return box + text(x + CELL_WIDTH / 2, y + CELL_HEIGHT - 5, label_of(ratio))


def draw(suite: str, tables: dict[str, Table]) -> str:
    """`tables` are by layout. A call that has no size stands with the shortest."""
    operations = list(dict.fromkeys(row["operation"] for one in tables.values() for row in one["rows"]))
    block = len(SIZES) * CELL_WIDTH + GAP
    parts = [text(4, 16, f"{suite}: Weft's time over the best peer's (blue is faster)", "start")]
    for line, operation in enumerate(operations, 1):
        parts.append(text(LEFT - 6, TOP + line * CELL_HEIGHT - 5, operation, "end"))
    for place, (layout, table) in enumerate(tables.items()):
        left = LEFT + place * block
        parts.append(text(left + (block - GAP) / 2, TOP - 24, layout))
        for column, size in enumerate(SIZES):
            parts.append(text(left + (column + 0.5) * CELL_WIDTH, TOP - 6, size_name(size)))
        for row in table["rows"]:
            if row["ratio"]:
                x = left + SIZES.index(max(row["size"], SIZES[0])) * CELL_WIDTH
                y = TOP + operations.index(row["operation"]) * CELL_HEIGHT
                parts.append(cell(x, y, row["ratio"]))
    return page(LEFT + len(tables) * block, TOP + len(operations) * CELL_HEIGHT + GAP, 11, parts)


def heat_maps(tables: dict[str, Table]) -> dict[str, str]:
    """One for each suite."""
    suites = dict.fromkeys(name.partition("-")[0] for name in tables)
    return {
        suite: draw(
            suite,
            {place: tables[name] for place in LAYOUTS if (name := f"{suite}-{place}") in tables},
        )
        for suite in suites
    }
