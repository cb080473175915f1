"""What is compared: the groups of cases, and their targets."""

from dataclasses import dataclass, field
from typing import Literal

KIB = 1024
MIB = 1024 * KIB


@dataclass(frozen=True)
class Layout:
    """How a job is started. Ranks go round the emulated hosts, or with none run on the head."""

    ranks: int = 2
    transport: Literal["sm", "tcp"] = "sm"
    hosts: int = 0
    spawns: bool = False
    threads: bool = False  # Asks for MPI_THREAD_MULTIPLE.


@dataclass(frozen=True)
class Case:
    operation: str
    size: int = 0
    target: float | None = None  # The most that Weft's time may be, over that of the best rival.
    floors: tuple[str, ...] = ()  # The slowest of these bare mechanisms is the floor.

    @property
    def name(self) -> str:
        return f"{self.operation}/{size_name(self.size)}" if self.size else self.operation


@dataclass(frozen=True)
class Group:
    title: str
    cases: list[Case]
    layout: Layout = Layout()
    method: Literal["resident", "whole job", "scaling", "imb", "application"] = "resident"
    rounds: int = 11
    peers: tuple[str, ...] | None = None  # None is all of them.
    variants: dict[str, dict[str, str]] = field(
        default_factory=dict
    )  # Rivals that are Weft, set up otherwise.
    second_link: bool = False
    limited_links: bool = True  # Between emulated hosts.
    binary: str = ""  # Of the Intel MPI Benchmarks.
    mean_target: float | None = None  # For the geometric mean of the cases' ratios.


def size_name(size: int) -> str:
    return f"{size // MIB}M" if size >= MIB else f"{size // KIB}K" if size >= KIB else str(size)


def powers_of_two(first: int, last: int) -> list[int]:
    return [1 << bit for bit in range(first.bit_length() - 1, last.bit_length())]


def collectives(small: float, large: float, floors: tuple[str, ...] = ()) -> list[Case]:
    return [
        Case("barrier", 0, small, floors),
        Case("allreduce", 8, small, floors),
        Case("allreduce", MIB, large),
        Case("bcast", MIB, large),
        Case("alltoall", KIB, large),
    ]


def one_sided(window: str) -> list[Case]:
    sizes = [("put", 8), ("get", 8), ("fetch-add", 8), ("put", MIB), ("accumulate", 64 * KIB)]
    return [Case(f"{window}-{access}", size, 1.05) for access, size in [*sizes, ("fenced-put", 8)]]


TCP = Layout(transport="tcp")
CYCLIC = Layout(ranks=12, hosts=3)

CHOSEN = {
    "sm": Group(
        "Shared memory, 2 ranks",
        [Case("latency", 8, 0.75, ("line",)), Case("stream", 8, 0.5)]
        + [Case("latency", size, 1.0, ("line", "copy")) for size in powers_of_two(64, 16 * MIB)],
    ),
    "tcp": Group(
        "TCP on loopback, 2 ranks",
        [Case("latency", 8, 0.95, ("socket",)), Case("stream", 8, 0.2)]
        + [Case("latency", size, 1.0, ("socket",)) for size in powers_of_two(4 * KIB, 16 * MIB)],
        TCP,
    ),
    "coll2": Group("Collectives, 2 ranks", collectives(0.8, 1.0, ("line",))),
    "coll8": Group("Collectives, 8 ranks", collectives(0.8, 0.8), Layout(ranks=8), rounds=31),
    "hosts": Group(
        "3 hosts x 4 ranks, cyclic, limited links", [Case("allreduce", MIB, 0.9)], CYCLIC, rounds=7
    ),
    "rma-allocated": Group("Allocated windows, shared memory", one_sided("allocated"), mean_target=0.8),
    "rma-created": Group("Created windows, shared memory", one_sided("created"), mean_target=0.6),
    "rma-tcp": Group("Created windows, TCP on loopback", one_sided("created"), TCP, mean_target=0.8),
    "files": Group(
        "One file, written and read collectively",
        [
            Case(f"{way}-{pattern}", 4 * MIB, 1.1)
            for way in ("write", "read")
            for pattern in ("block", "runs-of-4K", "runs-of-40")
        ],
        rounds=7,
        mean_target=0.7,
    ),
    "empty2": Group("A whole empty job, 2 ranks", [Case("job", 0, 0.12)], method="whole job", rounds=7),
    "empty8": Group(
        "A whole empty job, 8 ranks", [Case("job", 0, 0.12)], Layout(ranks=8), "whole job", rounds=7
    ),
    "spawn": Group(
        "Spawning one process and exchanging a message",
        [Case("spawn", 8, 0.2)],
        Layout(ranks=1, spawns=True),
        rounds=7,
        peers=("mpich",),
    ),
    "hier": Group(
        "The hierarchy against tuned alone, 3 hosts x 4 ranks, cyclic, limited links",
        [Case("allreduce", MIB, 0.5), Case("bcast", MIB, 0.5)],
        CYCLIC,
        rounds=7,
        peers=(),
        variants={"tuned": {"WEFT_COLL": "tuned"}},
    ),
    "rails": Group(
        "Two limited links against one",
        [Case("one-way", 64 * MIB, 1 / 1.7)],
        Layout(hosts=2),
        rounds=3,
        peers=(),
        variants={"one-rail": {"WEFT_TRANSPORT_TCP_RAILS": "1"}},
        second_link=True,
    ),
    "idle-tcp": Group(
        "Shared memory with every transport loaded, against sm alone",
        [Case("latency", 8, 1.05), Case("stream", 8, 1.05)],
        rounds=41,
        peers=(),
        variants={"sm-alone": {"WEFT_TRANSPORT": "sm"}},
    ),
    "merge": Group(
        "A burst of small TCP sends, against one system call for each",
        [Case("stream", 8)],
        TCP,
        peers=(),
        variants={"unmerged": {"WEFT_TRANSPORT_TCP_MERGE": "0"}},
    ),
    "startup": Group(
        "An empty job of 250 ranks against one of 25",
        [Case("job"), Case("launcher-memory")],
        Layout(ranks=250),
        "scaling",
        rounds=3,
        peers=(),
    ),
}
