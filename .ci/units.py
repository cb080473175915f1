"""Meson's targets, each as one translation unit, for checks whose time goes into library headers."""

import json
import os
import shlex
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


@dataclass
class Unit:
    sources: list[Path]
    flags: list[str]


def configure(build: Path, *options: str) -> list[Unit]:
    """Configures a build, and gives each source once, however many targets have it."""
    again = ["--reconfigure"] if (build / "build.ninja").exists() else []
    setup = ["meson", "setup", *again, "-Db_pch=false", "-Db_ndebug=false", *options]
    subprocess.run([*setup, build, ROOT], check=True, stdout=subprocess.DEVNULL)

    targets: dict[tuple[str, ...], list[Path]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        first_flag = next(i for i, word in enumerate(words) if word.startswith("-"))
        flags = tuple(words[first_flag : words.index("-MD")])
        targets.setdefault(flags, []).append((build / entry["file"]).resolve())

    units = []
    seen: set[Path] = set()
    for flags, sources in sorted(targets.items(), key=lambda target: -len(target[1])):
        if new := [source for source in sources if source not in seen]:
            units.append(Unit(new, list(flags)))
            seen.update(new)
    return units


def check_all(
    name: str, build: Path, units: list[Unit], command: Callable[[Path, list[str]], list[str]]
) -> int:
    """Runs the command for each unit's joined file and flags, and returns an exit status."""

    def check(number: int, unit: Unit) -> bool:
        joined = build / f"unit{number}{unit.sources[0].suffix}"
        joined.write_text("".join(f'#include "{source}"\n' for source in unit.sources))
        result = subprocess.run(command(joined, unit.flags), cwd=build, capture_output=True, text=True)
        if result.returncode != 0:
            print(result.stdout or result.stderr, end="", flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(check, range(len(units)), units))
    print(f"{name}: {sum(results)} of {len(results)} units are clean")
    return 0 if results and all(results) else 1
