"""The command line: builds the programs, runs each group in its own cluster, and writes the results."""

import argparse
import json
import os
import platform
import re
import shlex
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

from .binaries import applications, imb
from .contestants import BENCH, Mpi, Weft, known_peers
from .heatmap import heat_maps
from .measure import WEFT, Session, resident, scaling, whole_jobs
from .plan import CHOSEN, Group
from .plots import plots
from .report import Table, markdown, overview, summarise
from .sweep import SWEEP

ROOT = BENCH.parent
PEERS = known_peers(Path(os.environ.get("PEERS", "/var/cache/weft-peers")))
GROUPS = CHOSEN | SWEEP
METHODS = {
    "resident": resident,
    "whole job": whole_jobs,
    "scaling": scaling,
    "imb": imb,
    "application": applications,
}


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text}: {error}") from None


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description="Runs one MPI program on Weft and on each peer, in turns, and compares them.",
        epilog="groups:\n" + "\n".join(f"  {name:15}{group.title}" for name, group in GROUPS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("groups", nargs="*", metavar="GROUP", help="default: all but those of the sweep")
    add("--sweep", action="store_true", help="run the sweep, and draw it as heat maps")
    add(
        "--cases",
        metavar="REGEX",
        type=pattern,
        default="",
        help="only cases such as 'latency/(8|1M)$'",
    )
    add(
        "--peers", metavar="A,B", help=f"'none', or some of {', '.join(PEERS)} (default: all installed)"
    )
    add(
        "--variant",
        metavar="NAME=VALUE,...",
        action="append",
        default=[],
        help="Weft with these settings, as a rival",
    )
    add("--rounds", type=positive, help="samples of each case (default: 3 to 41, by group)")
    add(
        "--slice",
        metavar="MS",
        type=positive,
        default=4,
        help="length of a sample (default: %(default)s)",
    )
    add(
        "--limit",
        metavar="S",
        type=positive,
        default=8,
        help="drop whoever takes longer for a sample (default: %(default)s)",
    )
    add("--rate", default="1gbit", help="of each link between emulated hosts (default: %(default)s)")
    add(
        "--prefix",
        type=Path,
        default=ROOT / "build/core",
        help="where Weft is (default: the build folder)",
    )
    add(
        "--out",
        type=Path,
        default=ROOT / "build/comparison",
        help="folder for results (default: build/comparison)",
    )
    add("--inside", metavar="GROUP", help=argparse.SUPPRESS)
    options = parser.parse_args()

    installed = [name for name, peer in PEERS.items() if peer.installed()]
    asked = options.peers.lower().replace(",", " ").split() if options.peers else installed
    options.peers = [name for name in asked if name != "none"]
    for kind, names, valid in (
        ("group", options.groups, list(GROUPS)),
        ("installed peer", options.peers, installed),
    ):
        for name in set(names) - set(valid):
            parser.error(f"no {kind} is named {name}; there are: {', '.join(valid) or 'none'}")
    for variant in options.variant:
        if not re.match(r"WEFT_\w+=", variant):
            parser.error(f"--variant {variant}: expected WEFT_NAME=VALUE")
    options.prefix, options.out = options.prefix.resolve(), options.out.resolve()
    if not (options.prefix / "bin/weftcc").exists():
        parser.error(f"Weft is not in {options.prefix}; build it, or give --prefix")
    named = [*options.groups, *(SWEEP if options.sweep else [])] or CHOSEN
    options.groups = [name for name in dict.fromkeys(named) if chosen(name, options).cases]
    if not options.groups:
        parser.error(f"no case matches {options.cases.pattern}")
    return options


def chosen(name: str, options: argparse.Namespace) -> Group:
    group = GROUPS[name]
    cases = [case for case in group.cases if options.cases.search(case.name)]
    return replace(group, cases=cases, rounds=options.rounds or group.rounds)


def line_up(group: Group, options: argparse.Namespace) -> dict[str, Mpi]:
    variants = dict(group.variants)
    for text in options.variant:
        pairs = (assignment.partition("=") for assignment in re.split(r",(?=WEFT_)", text))
        variants[text.replace("WEFT_", "").replace("TRANSPORT_", "")] = {
            key: value for key, _, value in pairs
        }
    contestants: dict[str, Mpi] = {WEFT: Weft(options.prefix)}
    contestants |= {
        name: Weft(options.prefix, settings=settings) for name, settings in variants.items()
    }
    wanted = [name for name in options.peers if group.peers is None or name in group.peers]
    return contestants | {name: PEERS[name] for name in wanted if PEERS[name].offers(group.layout)}


def program_of(name: str, options: argparse.Namespace) -> Path:
    return Path(options.out, "programs", name if name in PEERS else WEFT)


def measure(name: str, options: argparse.Namespace) -> Table:
    group = chosen(name, options)
    contestants = line_up(group, options)
    programs = {name: program_of(name, options) for name in contestants}
    session = Session(group, contestants, programs, options.slice * 1000, options.limit, options.rate)
    rows = [summarise(measured) for measured in METHODS[group.method](session)]
    return {
        "title": group.title,
        "versions": session.versions,
        "rows": rows,
        "mean_target": group.mean_target,
    }


def measure_in_cluster(name: str, options: argparse.Namespace) -> Table:
    """There the peers cannot dial out, and whatever they leave behind ends with the cluster."""
    hosts = GROUPS[name].layout.hosts
    limited = hosts and GROUPS[name].limited_links
    rig = {"RIG_NODES": str(max(hosts, 1))} | ({"RIG_RATE": options.rate} if limited else {})
    as_root = [] if os.geteuid() == 0 else ["unshare", "--map-root-user"]
    command = [*as_root, str(ROOT / "loopback-tests/rigs/with-hosts"), sys.executable, *sys.argv]
    result = subprocess.run([*command, "--inside", name], env=os.environ | rig, stdout=subprocess.PIPE)
    if result.returncode != 0:
        sys.exit(
            f"compare: the group {name} did not run; it needs root or user namespaces, and iproute2"
        )
    table: Table = json.loads(result.stdout)
    return table


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cpus = len(os.sched_getaffinity(0))
    return f"{model[1] if model else platform.machine()}, {cpus} CPUs, Linux {platform.release()}"


def write(tables: dict[str, Table], out: Path) -> None:
    command = shlex.join(["bench/compare", *sys.argv[1:]])
    versions = {name: text for table in tables.values() for name, text in table["versions"].items()}
    summary = {"command": command, "machine": machine(), "groups": tables}
    (out / "results.json").write_text(json.dumps(summary, indent=1) + "\n")
    head = [
        f"`{command}` on {machine()}.\n",
        *(f"- {name}: {versions[name]}" for name in [WEFT, *PEERS] if name in versions),
        "",
    ]
    swept = {name: table for name, table in tables.items() if name in SWEEP}
    parts = [*head, *map(markdown, tables.values()), overview(swept)]
    (out / "results.md").write_text("\n".join(parts))
    for suite, svg in heat_maps(swept).items():
        (out / f"sweep-{suite}.svg").write_text(svg)
    for name, table in tables.items():
        for kind, svg in plots(table).items():
            (out / f"{name}-{kind}.svg").write_text(svg)


def main() -> int:
    options = parse_arguments()
    if options.inside:
        json.dump(measure(options.inside, options), sys.stdout)
        return 0

    (options.out / "programs").mkdir(parents=True, exist_ok=True)
    builders = {
        program_of(name, options): mpi
        for group in options.groups
        for name, mpi in line_up(GROUPS[group], options).items()
    }
    for program, mpi in builders.items():
        mpi.build(program)

    tables = {}
    for name in options.groups:
        started = time.monotonic()
        table = measure_in_cluster(name, options)
        if table["rows"]:
            tables[name] = table
            print(markdown(table), flush=True)
            write(tables, options.out)
        outcome = (
            f"{time.monotonic() - started:.0f} s"
            if table["rows"]
            else "skipped: its program is not installed"
        )
        print(f"compare: {name}: {outcome}", file=sys.stderr)
    print(overview({name: table for name, table in tables.items() if name in SWEEP}), end="")
    print(f"compare: results are in {options.out}", file=sys.stderr)
    return int(any(row["verdict"] == "failed" for table in tables.values() for row in table["rows"]))
