"""From samples to medians, ratios and verdicts, and from those to a table."""

from statistics import geometric_mean, median, quantiles
from typing import TypedDict

from .jobs import Sample
from .measure import FLOOR, WEFT, Measured

FLOOR_MARGIN = 1.05
SAME_DISTANCE = 1.5


class Series(TypedDict):
    median: float
    spread: float  # The interquartile range over the median.
    values: list[float]
    lines: list[float]


class Row(TypedDict):
    case: str
    operation: str
    size: int
    unit: str
    series: dict[str, Series]
    failures: dict[str, str]
    best: str | None
    ratio: float | None
    floor_ratio: float | None
    target: float | None
    verdict: str


class Table(TypedDict):
    title: str
    versions: dict[str, str]
    rows: list[Row]
    mean_target: float | None


def series(samples: list[Sample]) -> Series:
    values = [sample.value for sample in samples]
    low, middle, high = quantiles(values, method="inclusive") if len(values) > 1 else values * 3
    lines = [sample.line for sample in samples]
    return {
        "median": middle,
        "spread": round((high - low) / middle, 3),
        "values": values,
        "lines": lines,
    }


def paired_ratio(ours: list[Sample], theirs: list[Sample]) -> float:
    """The median ratio within a round, over the rounds that had the cores as far apart for both."""
    pairs = list(zip(ours, theirs, strict=False))
    alike = [(a, b) for a, b in pairs if max(a.line, b.line) <= SAME_DISTANCE * min(a.line, b.line)]
    return median(a.value / b.value for a, b in (alike if len(alike) >= 3 else pairs))


def judge(ratio: float | None, floor_ratio: float | None, target: float | None) -> str:
    if ratio is None or target is None:
        return ""
    if ratio <= target:
        return "met"
    return "at floor" if floor_ratio is not None and floor_ratio <= FLOOR_MARGIN else "missed"


def summarise(measured: Measured) -> Row:
    case, samples = measured.case, measured.samples
    failed = WEFT in measured.failures
    ratios = {
        name: paired_ratio(samples[WEFT], theirs)
        for name, theirs in samples.items()
        if name != WEFT and not failed
    }
    floor_ratio = ratios.pop(FLOOR, None)
    best = max(ratios, key=lambda name: ratios[name], default=None)
    ratio = ratios[best] if best else None
    return {
        "case": case.name,
        "operation": case.operation,
        "size": case.size,
        "unit": "KiB" if case.operation == "launcher-memory" else "us",
        "series": {name: series(samples[name]) for name in sorted(samples)},
        "failures": measured.failures,
        "best": best,
        "ratio": ratio,
        "floor_ratio": floor_ratio,
        "target": case.target,
        "verdict": "failed" if failed else judge(ratio, floor_ratio, case.target),
    }


def figure(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def contestants(table: Table) -> list[str]:
    """Weft first and the floor last."""
    names = {name for row in table["rows"] for name in [*row["series"], *row["failures"]]}
    return sorted(names, key=lambda name: (name != WEFT, name == FLOOR, name))


def cell(row: Row, name: str) -> str:
    if name not in row["series"]:
        return "failed" if name in row["failures"] else ""
    own = row["series"][name]
    return f"{figure(own['median'])} ±{own['spread'] / 2:.0%}"


def aligned(grid: list[list[str]]) -> list[str]:
    """The lines of a table. Columns are padded, so that it also reads well in a terminal."""
    columns = [column for column in zip(*grid, strict=True) if any(column[1:])]
    padded = []
    for head, *cells in columns:
        width = max(map(len, [head, *cells]))
        padded.append(
            [head.rjust(width), "-" * (width - 1) + ":", *(text.rjust(width) for text in cells)]
        )
    return [f"| {' | '.join(line)} |" for line in zip(*padded, strict=True)]


def overview(tables: dict[str, Table]) -> str:
    """A line for each group, with its mean and its worst case."""
    grid = [["Group", "Cases", "First in", "Geometric mean", "Worst"]]
    for name, table in tables.items():
        if ratios := {row["case"]: row["ratio"] for row in table["rows"] if row["ratio"]}:
            worst = max(ratios, key=lambda case: ratios[case])
            first = sum(ratio < 1 for ratio in ratios.values())
            mean = geometric_mean(ratios.values())
            grid.append(
                [name, str(len(ratios)), str(first), f"{mean:.2f}", f"{ratios[worst]:.2f}, {worst}"]
            )
    return "".join(f"{line}\n" for line in aligned(grid))


def markdown(table: Table) -> str:
    names = contestants(table)
    grid = [["Case", *names, "Best rival", "Ratio", "To floor", "Target", "Verdict"]]
    for row in table["rows"]:
        numbers = [row["ratio"], row["floor_ratio"], row["target"]]
        grid.append(
            [f"{row['case']}, {row['unit']}", *(cell(row, name) for name in names), row["best"] or ""]
            + ["" if number is None else f"{number:.2f}" for number in numbers]
            + [row["verdict"]]
        )
    lines = aligned(grid)

    failures = {name: why for row in table["rows"] for name, why in row["failures"].items()}
    notes = [f"\n{name}: {why}" for name, why in failures.items()]
    ratios = [row["ratio"] for row in table["rows"] if row["ratio"]]
    if ratios and (target := table["mean_target"]):
        mean = geometric_mean(ratios)
        notes.append(f"\nGeometric mean {mean:.2f}, with target {target}: {judge(mean, None, target)}.")
    distances = [
        line for row in table["rows"] for own in row["series"].values() for line in own["lines"] if line
    ]
    if len(distances) > 1:
        low, *_, high = quantiles(distances, n=10, method="inclusive")
        notes.append(
            f"\nA cache line crossed in {figure(median(distances))} us"
            f" ({figure(low)} to {figure(high)} in four samples of five)."
        )
    return "\n".join([f"### {table['title']}\n", *lines, *notes]) + "\n"
